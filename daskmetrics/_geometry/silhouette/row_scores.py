"""Each row's silhouette, by each exact route."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.features import CACHED_VALUES, are_zero, dense, is_dense, slabs, unit_rows
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.candidates import Bounds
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
        inside, outside, nearest = nearest_other(rows, clusters, means, own)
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
class Squared:
    """Squared Euclidean and cosine silhouettes, which follow from the moments alone.

    Twice the cosine distance is the squared distance of unit rows, plus 1 for each zero row.
    """

    moments: Moments
    on_unit_rows: bool
    bounds: Bounds

    @classmethod
    def of(cls, moments: Moments, *, on_unit_rows: bool, sparse: bool) -> Self:
        variances = (moments.scatters + moments.zero_rows) / moments.sizes
        return cls(moments, on_unit_rows, Bounds.for_squares(moments, variances, sparse=sparse))

    def score(self, queries: Queries) -> RowScores:
        if not is_dense(queries.X):
            return self._score(queries)
        d = self.moments.d
        parts = slabs(len(queries.own), d, max(CACHED_VALUES, 256 * d))
        return RowScores.join([self._score(queries.select(slab)) for slab in parts])

    def _score(self, queries: Queries) -> RowScores:
        sizes, own = self.moments.sizes, queries.own
        X = unit_rows(queries.X) if self.on_unit_rows else queries.X
        zero = are_zero(X) if self.on_unit_rows else np.zeros(len(own), bool)
        parts = []
        for rows, clusters, _ in self.bounds.candidates(X, own):
            means = self.moments.squares_to_means(X, rows, clusters)
            means += self.bounds.variances[clusters]
            # A zero row is at distance 1 from every row but itself.
            itself = np.where(clusters == own[rows], 1 / sizes[clusters], 0.0)
            means = np.where(zero[rows], 2 * (1 - itself), means)
            slab = own[rows[0] : rows[-1] + 1]
            parts.append(RowScores.of(sizes, slab, rows - rows[0], clusters, means))
        return RowScores.join(parts)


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
