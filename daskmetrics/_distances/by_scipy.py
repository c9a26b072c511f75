"""The distances that SciPy computes, a tile at a time."""

from collections.abc import Mapping
from typing import Any, ClassVar

from daskmetrics._distances.base import Distance
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


class SciPyDistance(Distance):
    """SciPy also checks the options, when it computes the first tile."""

    names: ClassVar[tuple[str, ...]] = (
        "braycurtis",
        "canberra",
        "chebyshev",
        "correlation",
        "hamming",
        "jensenshannon",
    )
    aliases: ClassVar[Mapping[str, str]] = {"matching": "hamming"}

    @classmethod
    def create(cls, name: str, options: Mapping[str, Any]) -> Distance:
        return cls(name, options)

    @property
    def scipy_name(self) -> str:
        return self.name

    def between(self, first: Array, second: Array) -> Array:
        from scipy.spatial.distance import cdist

        try:
            distances: Array = cdist(first, second, self.scipy_name, **self.options)
        except (TypeError, ValueError) as error:
            if not self.options:
                raise
            raise InputError(
                f"The {self.scipy_name} distance does not take the options "
                f"{', '.join(self.options)} as given. Check their names and shapes against "
                "scipy.spatial.distance.cdist."
            ) from error
        return distances


class BooleanDistance(SciPyDistance):
    """Any value but 0 counts as true."""

    names = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
    list_position = 20
    dtype = bool
    has_own_units = True
