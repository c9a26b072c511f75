"""A user's function of two rows, about which nothing is assumed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from daskmetrics._distances.base import Distance
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


def name_of(function: Callable[..., float]) -> str:
    return getattr(function, "__name__", type(function).__name__)


@dataclass(frozen=True, kw_only=True)
class FunctionDistance(Distance):
    function: Callable[..., float]

    is_symmetric = False
    accepts_nan = True
    may_be_negative = True

    @classmethod
    def of(cls, function: Callable[..., float], options: Mapping[str, Any]) -> Self:
        return cls(name_of(function), options, function=function)

    def identity(self) -> NoReturn:
        raise InputError(
            "A checkpoint cannot tell whether a callable distance has changed. Name the "
            "distance, or run without a checkpoint."
        )

    def between(self, first: Array, second: Array) -> Array:
        from scipy.spatial.distance import cdist

        distances: Array = cdist(first, second, self.function, **self.options)
        return distances

    def effort(self, n_features: int, *, sparse: bool) -> float:
        return 1000.0

    def dbcv_seconds(self, n_features: int) -> float:
        return 1e-5
