"""Totals and extremes over all pairs of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.table import total_by
from daskmetrics._geometry.pairs.pairwise import DistanceSums
from daskmetrics._geometry.pairs.queries import Wanted
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class Extents:
    sizes: Array
    inside: Array
    """For each cluster, the sum of distances over ordered pairs of its rows."""
    outside: Array
    """For each cluster, the sum of distances from its rows to all others."""
    diameter: float
    """The greatest distance within a cluster."""
    gap: float
    """The least distance between two clusters."""

    @classmethod
    def of(cls, sizes: Array, wanted: Wanted, found: DistanceSums) -> Self:
        assert found.extremes is not None
        own = wanted.queries.own[wanted.rows]
        inside = wanted.clusters == own
        return cls(
            sizes,
            total_by(own[inside], found.sums[inside], len(sizes)),
            total_by(own[~inside], found.sums[~inside], len(sizes)),
            float(found.extremes[inside, 1].max(initial=0)),
            float(found.extremes[~inside, 0].min(initial=np.inf)),
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(
            parts[0].sizes,
            np.asarray(sum(part.inside for part in parts)),
            np.asarray(sum(part.outside for part in parts)),
            max(part.diameter for part in parts),
            min(part.gap for part in parts),
        )
