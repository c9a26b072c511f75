"""The Euclidean distance and its square. With options such as weights, SciPy computes them."""

from collections.abc import Mapping
from typing import Any, ClassVar

from daskmetrics._distances.base import Distance
from daskmetrics._distances.by_scipy import SciPyDistance
from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import PRODUCTS, SQUARES

_FEW_FEATURES = 4  # up to here, subtracting beats products


class Euclidean(SciPyDistance):
    names = ("euclidean",)
    aliases: ClassVar[Mapping[str, str]] = {"l2": "euclidean"}
    list_position = 0
    has_bounds = True
    has_zones = True

    @classmethod
    def create(cls, name: str, options: Mapping[str, Any]) -> Distance:
        if options.keys() == {"squared"}:
            return SquaredEuclidean("sqeuclidean") if options["squared"] else cls(name)
        return SciPyDistance(name, options) if options else cls(name)

    def kernel_method(self, n_features: int) -> int:
        return PRODUCTS if n_features > _FEW_FEATURES else SQUARES

    def has_dbcv_kernels(self, *, by_order: bool) -> bool:
        return True


class SquaredEuclidean(SciPyDistance):
    names = ("sqeuclidean",)
    list_position = 1
    follows_from_moments = True

    @classmethod
    def create(cls, name: str, options: Mapping[str, Any]) -> Distance:
        return SciPyDistance(name, options) if options else cls(name)

    def has_dbcv_kernels(self, *, by_order: bool) -> bool:
        """By default DBCV squares the Euclidean distance, so the two give the same score."""
        return not by_order

    def from_euclidean(self, lengths: Array) -> Array:
        return lengths**2


EUCLIDEAN = Euclidean("euclidean")
