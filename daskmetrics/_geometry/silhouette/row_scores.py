"""Each row's silhouette, from its mean distances to clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.features import dense, slabs
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.pairwise import DistanceSums
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._kernels import Array
from daskmetrics._kernels.bounds import nearest_other
from daskmetrics.errors import InputError


@dataclass(frozen=True)
class RowScores:
    own: Array
    values: Array
    nearest: Array
    scales: Array
    """The greater of the two mean distances, or 0 for a row that is alone."""
    n_distances: float = 0.0

    @classmethod
    def of(
        cls, sizes: Array, own: Array, rows: Array, clusters: Array, means: Array, cost: float = 0.0
    ) -> Self:
        """Scores rows by their mean distances to clusters. A row's own cluster includes it."""
        return cls.of_nearest(sizes, own, *nearest_other(rows, clusters, means, own), cost)

    @classmethod
    def of_nearest(
        cls,
        sizes: Array,
        own: Array,
        inside: Array,
        outside: Array,
        nearest: Array,
        cost: float = 0.0,
    ) -> Self:
        """The same from the mean distances to only the own and the nearest other cluster."""
        n_others = sizes[own] - 1
        inside *= (n_others + 1) / np.maximum(n_others, 1)
        larger = np.maximum(inside, outside)
        defined = (n_others > 0) & (larger > 0)
        values = np.divide(outside - inside, larger, out=np.zeros(len(own)), where=defined)
        return cls(own, values, nearest, np.where(defined, larger, 0.0), cost)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([np.empty(0, np.int32), *(part.own for part in parts)]),
            np.concatenate([np.empty(0), *(part.values for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.nearest for part in parts)]),
            np.concatenate([np.empty(0), *(part.scales for part in parts)]),
            sum(part.n_distances for part in parts),
        )


def score_sums(moments: Moments, wanted: Wanted, found: DistanceSums) -> RowScores:
    clusters = wanted.clusters
    means = found.sums / moments.sizes[clusters]
    cost = float(np.diff(wanted.starts) @ moments.sizes.astype(np.float64))
    return RowScores.of(moments.sizes, wanted.queries.own, wanted.rows, clusters, means, cost)


@dataclass(frozen=True)
class Precomputed:
    """Silhouettes from rows of a distance matrix."""

    sizes: Array
    columns: Array
    """The scored rows' numbers, in order of cluster."""

    def score(self, queries: Queries) -> RowScores:
        k, parts = len(self.sizes), []
        for slab in slabs(len(queries.own), queries.X.shape[1]):
            some = queries.select(slab)
            m, distances = len(some.own), dense(some.X)
            _check_distances(distances, some.positions, self.columns)
            starts = np.cumsum(self.sizes) - self.sizes
            sums = np.add.reduceat(distances[:, self.columns], starts, axis=1, dtype=np.float64)
            rows, clusters = np.indices((m, k), np.int32).reshape(2, -1)
            means, cost = (sums / self.sizes).ravel(), float(m * len(self.columns))
            parts.append(RowScores.of(self.sizes, some.own, rows, clusters, means, cost))
        return RowScores.join(parts)


def _check_distances(distances: Array, positions: Array, columns: Array) -> None:
    used = distances[:, columns]
    diagonal = distances[np.arange(len(positions)), positions]
    faults = {
        "a negative, missing or infinite distance": ~((used >= 0) & np.isfinite(used)).all(axis=1),
        "a non-zero diagonal": abs(diagonal) > 100 * np.finfo(distances.dtype).eps,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(
                f"The precomputed X has {fault} in row {positions[rows.argmax()]:,}. Pass "
                "distances, not similarities, and clear the diagonal with np.fill_diagonal(X, 0)."
            )
