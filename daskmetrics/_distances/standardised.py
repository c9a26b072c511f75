"""The distances that weigh the features by their variances or covariances.

SciPy would estimate those anew from each tile, so they are estimated once from all rows.
"""

from dataclasses import replace

import numpy as np

from daskmetrics._distances.base import Distance
from daskmetrics._distances.by_scipy import SciPyDistance
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


class StandardisedEuclidean(SciPyDistance):
    names = ("seuclidean",)

    @property
    def needs_covariance(self) -> bool:
        return "V" not in self.options

    def with_covariance(self, covariance: Array) -> Distance:
        scales = np.sqrt(covariance.diagonal())
        if not scales.all():
            raise _undefined(self.name, option="V")
        return replace(self, options={**self.options, "V": scales**2})


class Mahalanobis(SciPyDistance):
    names = ("mahalanobis",)

    @property
    def needs_covariance(self) -> bool:
        return "VI" not in self.options

    def with_covariance(self, covariance: Array) -> Distance:
        scales = np.sqrt(covariance.diagonal())
        if not scales.all():
            raise _undefined(self.name, option="VI")
        if np.linalg.matrix_rank(covariance / np.outer(scales, scales)) < len(scales):
            raise _undefined(self.name, option="VI")
        return replace(self, options={**self.options, "VI": np.linalg.inv(covariance)})

    def dbcv_seconds(self, n_features: int) -> float:
        return super().dbcv_seconds(n_features**2)


def _undefined(name: str, option: str) -> InputError:
    return InputError(
        f"The {name} distance is undefined, since some features of X are "
        f"constant or depend on others. Drop them, or pass {option}."
    )
