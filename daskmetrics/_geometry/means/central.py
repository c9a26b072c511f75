"""The row that is nearest to each cluster's centre, and so shows best what the cluster is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskmetrics._core.block import Block, renumbered
from daskmetrics._core.columns import Column
from daskmetrics._core.features import joined_fields
from daskmetrics._core.labels import vocabulary
from daskmetrics._kernels import Array

CENTRAL_ROW = Column(
    name="central_row", kind="label", meaning="The id, or number, of its row nearest the centre."
)


@dataclass(frozen=True)
class CentralRows:
    """They are in order of cluster. Of equally near rows, the earliest is taken."""

    clusters: Array
    distances: Array
    names: Array

    @classmethod
    def of(cls, k: int, own: Array, distances: Array, block: Block) -> Self:
        least = _least(k, own, distances)
        # One bound for all clusters rules out most rows, far quicker than one for each.
        bound = np.abs(least[least < np.inf]).max(initial=0) * (1 + 1e-8)
        rows = np.flatnonzero(distances <= bound)
        rows = rows[_nearest(k, own[rows], _rounded(distances[rows]))]
        return cls(own[rows], _rounded(distances[rows]), block.names_at(rows))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        joined = cls(**joined_fields(parts))
        rows = _nearest(joined.clusters.max(initial=0) + 1, joined.clusters, joined.distances)
        return cls(joined.clusters[rows], joined.distances[rows], joined.names[rows])

    def at(self, positions: Array) -> Self:
        return replace(self, names=renumbered(self.names, positions))

    def shown(self) -> Array:
        return vocabulary(self.names.tolist())


def _least(k: int, own: Array, distances: Array) -> Array:
    np.minimum.at(least := np.full(k, np.inf), own, distances)
    return least


def _nearest(k: int, own: Array, distances: Array) -> Array:
    rows = np.flatnonzero(distances == _least(k, own, distances).take(own))
    return rows[np.unique(own[rows], return_index=True)[1]]


def _rounded(distances: Array) -> Array:
    """To nine digits, so that rounding breaks no tie, as that between the two rows of a pair."""
    bits = np.ascontiguousarray(distances, np.float64).view(np.int64) + 2**21
    bits &= -(2**22)
    return bits.view(np.float64)
