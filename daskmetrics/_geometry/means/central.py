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
        distances = _rounded(distances)
        rows = _nearest(k, own, distances)
        return cls(own[rows], distances[rows], block.names_at(rows))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        joined = cls(**joined_fields(parts))
        rows = _nearest(joined.clusters.max(initial=0) + 1, joined.clusters, joined.distances)
        return cls(joined.clusters[rows], joined.distances[rows], joined.names[rows])

    def at(self, positions: Array) -> Self:
        return replace(self, names=renumbered(self.names, positions))

    def shown(self) -> Array:
        return vocabulary(self.names.tolist())


def _nearest(k: int, own: Array, distances: Array) -> Array:
    np.minimum.at(least := np.full(k, np.inf), own, distances)
    rows = np.flatnonzero(distances == least.take(own))
    return rows[np.unique(own[rows], return_index=True)[1]]


def _rounded(distances: Array) -> Array:
    """To nine digits, so that rounding breaks no tie, as that between the two rows of a pair."""
    bits = np.ascontiguousarray(distances, np.float64).view(np.int64) + 2**21
    bits &= -(2**22)
    return bits.view(np.float64)
