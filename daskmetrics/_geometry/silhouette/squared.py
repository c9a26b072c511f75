"""Squared Euclidean and cosine silhouettes, which follow from the moments alone.

Twice the cosine distance is the squared distance of unit rows, plus 1 for each zero row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from daskmetrics._core.block import Features
from daskmetrics._core.features import CACHED_VALUES, are_zero, is_dense, squared_norms, unit_rows
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.means.screens import Screen, Screens
from daskmetrics._geometry.pairs.candidates import Bounds
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._kernels import Array
from daskmetrics._kernels.bounds import nearest_other
from daskmetrics._kernels.moments import group_rows
from daskmetrics._kernels.nearest_means import find_nearest

Found = tuple[Array, Array, Array]
"""Each row's mean square to its own cluster, the least to another, and that other."""


@dataclass(frozen=True)
class Squared:
    moments: Moments
    on_unit_rows: bool
    variances: Array
    """What each cluster adds to the squared distance to its mean."""
    screens: Screens

    @classmethod
    def of(cls, moments: Moments, *, on_unit_rows: bool) -> Self:
        variances = (moments.scatters + moments.zero_rows) / moments.masses
        return cls(moments, on_unit_rows, variances, Screens(moments, variances))

    def score(self, queries: Queries) -> RowScores:
        X, own = queries.X, queries.own
        itself = np.minimum(queries.masses, 1) / self.moments.masses[own]
        # A zero row is at distance 1 from every row but itself. The search leaves it at that.
        found = 2 * (1 - itself), np.full(len(own), 2.0), (own == 0).astype(np.int32)
        rows = np.flatnonzero(~are_zero(X)) if self.on_unit_rows else np.arange(len(own))
        (self._search_dense if is_dense(X) else self._search_sparse)(queries, rows, found)
        return RowScores.of_nearest(self.moments.peers, queries, *found)

    def _features(self, queries: Queries, rows: Array) -> Features:
        return unit_rows(queries.X[rows]) if self.on_unit_rows else queries.X[rows]

    @cached_property
    def _residuals_matter(self) -> Array:
        """The others change a mean square by under 1e-15 of itself."""
        matter: Array = squared_norms(self.moments.residuals) > 1e-30 * self.variances
        return matter

    def _search_dense(self, queries: Queries, rows: Array, found: Found) -> None:
        inside, outside, nearest = found
        means = self.moments.centres, self.moments.residuals, self.variances, self._residuals_matter

        def finish(screen: Screen, some: Array) -> Array:
            X, own = self._features(queries, some), queries.own[some]
            screened = screen.bound(X, self.screens.origin, own)
            inside[some], outside[some], nearest[some], left = find_nearest(X, own, means, screened)
            return left

        if self.moments.centres.size > CACHED_VALUES:  # a cluster's rows try the same means
            rows = rows[group_rows(queries.own[rows], self.moments.k)[0]]
        self.screens.search(rows, finish)

    @cached_property
    def _sparse_bounds(self) -> Bounds:
        return Bounds.for_sparse_squares(self.moments, self.variances)

    def _search_sparse(self, queries: Queries, rows: Array, found: Found) -> None:
        inside, outside, nearest = found
        X, own = self._features(queries, rows), queries.own[rows]
        for places, clusters, _ in self._sparse_bounds.candidates(X, own):
            means = self.moments.squares_to_means(X, places, clusters) + self.variances[clusters]
            slab = slice(places[0], places[-1] + 1)
            some = rows[slab]
            inside[some], outside[some], nearest[some] = nearest_other(
                places - places[0], clusters, means, own[slab]
            )
