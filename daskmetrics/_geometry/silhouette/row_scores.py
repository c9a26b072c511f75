"""Each row's silhouette, from its mean distances to clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.features import dense, slabs
from daskmetrics._geometry.pairs.pairwise import DistanceSums, Pairwise
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._geometry.silhouette.sampling import Census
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
    insides: Array
    """The mean distance to all of the own cluster, which is least for its medoid."""
    n_distances: float = 0.0

    @classmethod
    def of(
        cls,
        peers: Array,
        queries: Queries,
        rows: Array,
        clusters: Array,
        means: Array,
        cost: float = 0.0,
    ) -> Self:
        """Scores rows by their mean distances to clusters. A row's own cluster includes it."""
        return cls.of_nearest(
            peers, queries, *nearest_other(rows, clusters, means, queries.own), cost
        )

    @classmethod
    def of_nearest(
        cls,
        peers: Array,
        queries: Queries,
        inside: Array,
        outside: Array,
        nearest: Array,
        cost: float = 0.0,
    ) -> Self:
        """The same from the mean distances to only the own and the nearest other cluster."""
        own, masses = queries.own, peers[queries.own]
        others = masses - (1 if queries.weights is None else np.minimum(queries.weights, 1))
        to_others = inside * (masses / np.where(others > 0, others, 1))
        larger = np.maximum(to_others, outside)
        defined = (others > 0) & (larger > 0)
        values = np.divide(outside - to_others, larger, out=np.zeros(len(own)), where=defined)
        return cls(own, values, nearest, np.where(defined, larger, 0.0), inside, cost)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([np.empty(0, np.int32), *(part.own for part in parts)]),
            np.concatenate([np.empty(0), *(part.values for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.nearest for part in parts)]),
            np.concatenate([np.empty(0), *(part.scales for part in parts)]),
            np.concatenate([np.empty(0), *(part.insides for part in parts)]),
            sum(part.n_distances for part in parts),
        )


def score_sums(pairwise: Pairwise, wanted: Wanted, found: DistanceSums) -> RowScores:
    clusters, moments = wanted.clusters, pairwise.moments
    means = found.sums / moments.sizes[clusters]
    cost = (
        0.0
        if pairwise.by_columns
        else float(np.diff(wanted.starts) @ moments.sizes.astype(np.float64))
    )
    return RowScores.of(moments.peers, wanted.queries, wanted.rows, clusters, means, cost)


@dataclass(frozen=True)
class Precomputed:
    """Silhouettes from rows of a distance matrix."""

    census: Census

    def score(self, queries: Queries) -> RowScores:
        census, parts = self.census, []
        assert census.rows is not None
        k, starts = len(census.sizes), np.cumsum(census.sizes) - census.sizes
        for slab in slabs(len(queries.own), queries.X.shape[1]):
            some = queries.select(slab)
            m, distances = len(some.own), dense(some.X)
            _check_distances(distances, some.positions, census.rows)
            used = distances[:, census.rows]
            used = used if census.row_weights is None else used * census.row_weights
            sums = np.add.reduceat(used, starts, axis=1, dtype=np.float64)
            rows, clusters = np.indices((m, k), np.int32).reshape(2, -1)
            means, cost = (sums / census.masses).ravel(), float(m * len(census.rows))
            parts.append(RowScores.of(census.peers, some, rows, clusters, means, cost))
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
