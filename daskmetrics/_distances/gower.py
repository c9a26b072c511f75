"""The distance of Gower (1971), for tables of numbers, categories and gaps."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from daskmetrics._distances.base import ByColumns, Distance
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class Gower(Distance):
    """It is the mean, over the columns that both rows have, of |x − y| / range or of x ≠ y."""

    categorical: Collection[int] = ()
    scales: Array | None = None

    names = ("gower",)
    list_position = 4
    accepts_nan = True
    takes_tables = True

    def for_columns(self, categorical: Collection[int]) -> Distance:
        return replace(self, categorical=tuple(categorical))

    def with_ranges(self, ranges: Array) -> Distance:
        scales = 1 / np.where(ranges > 0, ranges, 1)
        scales[list(self.categorical)] = 1  # codes differ by 1 or more
        return replace(self, scales=scales)

    def by_columns(self, n_features: int) -> ByColumns:
        scales = np.ones(n_features) if self.scales is None else self.scales
        return ByColumns(scales, self.categorical, averages=True)

    def between(self, first: Array, second: Array) -> Array:
        assert self.scales is not None
        sums, term = np.zeros((2, len(first), len(second)))
        for left, right, scale in zip(first.T.copy(), second.T.copy(), self.scales, strict=True):
            np.abs(np.subtract.outer(left, right, out=term), out=term)
            term *= scale
            sums += np.fmax(np.minimum(term, 1, out=term), 0, out=term)  # a gap adds 0
        shared = (~np.isnan(first)).astype(float) @ ~np.isnan(second).T
        with np.errstate(invalid="ignore"):
            distances: Array = sums / shared
        return distances
