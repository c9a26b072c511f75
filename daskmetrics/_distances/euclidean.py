"""The Euclidean distance and its square. With options such as weights, SciPy computes them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from daskmetrics._core.features import squared_norms
from daskmetrics._distances.base import Distance
from daskmetrics._distances.by_scipy import SciPyDistance
from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import PRODUCTS, SQUARES

_FEW_FEATURES = 4  # up to here, subtracting beats products
_TOO_CLOSE = 1e-4  # a square, as a share of a row's squared distance from the origin
_MOST_SUBTRACTED = 2**20


class Euclidean(SciPyDistance):
    names = ("euclidean",)
    aliases: ClassVar[Mapping[str, str]] = {"l2": "euclidean"}
    list_position = 0
    has_bounds = True
    has_zones = True
    ignores_origin = True

    @classmethod
    def create(cls, name: str, options: Mapping[str, Any]) -> Distance:
        if options.keys() == {"squared"}:
            return SquaredEuclidean("sqeuclidean") if options["squared"] else cls(name)
        return SciPyDistance(name, options) if options else cls(name)

    def between(self, first: Array, second: Array) -> Array:
        """Products give the squares. Those that are mostly rounding error are taken directly."""
        d, origin = first.shape[1], second[len(second) // 2]
        left, right = np.ones((len(first), d + 2)), np.ones((len(second), d + 2))
        left[:, d] = squared_norms(np.subtract(first, origin, out=left[:, :d]))
        right[:, d + 1] = squared_norms(np.subtract(second, origin, out=right[:, :d]))
        right[:, :d] *= -2
        squares: Array = left @ right.T
        floors = _TOO_CLOSE * left[:, d, None]
        if squares.min() < floors.max():
            rows, columns = np.divmod(close := np.flatnonzero(squares < floors), len(second))
            if len(close) * d > _MOST_SUBTRACTED:
                return super().between(first, second)
            squares.put(close, squared_norms(first[rows] - second[columns]))
        return np.sqrt(squares, out=squares)

    def kernel_method(self, n_features: int) -> int:
        return PRODUCTS if n_features > _FEW_FEATURES else SQUARES

    def has_dbcv_kernels(self, *, by_order: bool) -> bool:
        return True


class SquaredEuclidean(SciPyDistance):
    names = ("sqeuclidean",)
    list_position = 1
    follows_from_moments = True
    ignores_origin = True

    @classmethod
    def create(cls, name: str, options: Mapping[str, Any]) -> Distance:
        return SciPyDistance(name, options) if options else cls(name)

    def has_dbcv_kernels(self, *, by_order: bool) -> bool:
        """By default DBCV squares the Euclidean distance, so the two give the same score."""
        return not by_order

    def from_euclidean(self, lengths: Array) -> Array:
        return lengths**2


EUCLIDEAN = Euclidean("euclidean")
