"""One minus the cosine of the angle between two rows. With weights, SciPy computes it."""

from collections.abc import Mapping
from typing import Any

from daskmetrics._core.block import Features
from daskmetrics._core.features import are_zero, unit_rows
from daskmetrics._distances.base import Distance
from daskmetrics._distances.by_scipy import SciPyDistance
from daskmetrics._kernels import Array


class Cosine(SciPyDistance):
    """It is half the squared distance of unit rows. A row of zeros is at 1 from all others."""

    names = ("cosine",)
    list_position = 2
    follows_from_moments = True
    moments_of_unit_rows = True

    @classmethod
    def create(cls, name: str, options: Mapping[str, Any]) -> Distance:
        return SciPyDistance(name, options) if options else cls(name)

    def dbcv_rows(self, X: Features) -> Array:
        rows: Array = unit_rows(super().dbcv_rows(X))
        return rows

    def dbcv_tile(self, first: Array, second: Array) -> Array:
        # Unlike 1 - x·y, this keeps the digits of small angles.
        tile = SciPyDistance("sqeuclidean").tile(first, second) / 2
        tile[are_zero(first)] = 1
        tile[:, are_zero(second)] = 1
        return tile
