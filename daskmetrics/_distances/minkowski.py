"""The p-norm of the rows' difference."""

from collections.abc import Mapping
from typing import Any

from daskmetrics._distances.base import Distance
from daskmetrics._distances.by_scipy import SciPyDistance
from daskmetrics._distances.euclidean import EUCLIDEAN
from daskmetrics._distances.manhattan import Manhattan


class Minkowski(SciPyDistance):
    names = ("minkowski",)

    @classmethod
    def create(cls, name: str, options: Mapping[str, Any]) -> Distance:
        """Without weights, the powers 1 and 2 are distances that have kernels."""
        power = options.get("p", 2)
        if options.keys() <= {"p"} and power in (1, 2):
            return Manhattan("manhattan") if power == 1 else EUCLIDEAN
        return cls(name, options)
