"""Sums of distances from some rows to whole clusters, gathered one block of members at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.features import is_dense, slabs
from daskmetrics._distances.base import ByColumns, Distance
from daskmetrics._engine.blas import single_threaded_blas
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.candidates import Bounds
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._geometry.pairs.sorting import add_by_sorting
from daskmetrics._geometry.pairs.tiles import Tiles
from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import MANHATTAN, PRODUCTS
from daskmetrics._kernels.compiler import prefers_numpy
from daskmetrics._kernels.moments import group_rows
from daskmetrics._kernels.sparse_tiles import sum_sparse_distances
from daskmetrics._kernels.tiles import sum_distances

_SPARSE_MEMBERS = 1024  # whose values stay in cache
_MOST_ENTRIES = 2**19


@dataclass(frozen=True)
class DistanceSums:
    """The arrays have one entry for each of `Wanted.rows`."""

    sums: Array
    extremes: Array | None
    """The least and the greatest distance."""


def merge_sums(parts: Sequence[DistanceSums]) -> DistanceSums:
    """Adds up the same queries' sums of distances to different members."""
    ends = [part.extremes for part in parts if part.extremes is not None]
    extremes = None
    if ends:
        extremes = np.stack([reduce(np.minimum, ends)[:, 0], reduce(np.maximum, ends)[:, 1]], 1)
    return DistanceSums(reduce(np.add, [part.sums for part in parts]), extremes)


@dataclass(frozen=True)
class Pairwise:
    """How distances are summed for one clustering."""

    moments: Moments
    distance: Distance
    bounds: Bounds | None = None
    track_extremes: bool = False
    by_columns: ByColumns | None = None
    """If it is given, columns are sorted in place of pairs."""

    def relative_weights(self, rows: Queries) -> Array | None:
        """They average 1 in each cluster, so a sum of distances over its size is still the mean."""
        if rows.weights is None:
            return None
        weights: Array = rows.weights / (self.moments.masses / self.moments.sizes)[rows.own]
        return weights

    def want(self, queries: Queries) -> Wanted:
        if self.bounds is None or not len(queries):
            return Wanted.everything(queries, self.moments.k)
        ((wanted, _),) = self.bounds.wanted(queries)
        return wanted

    def want_in_runs(self, queries: Queries) -> Iterator[tuple[Wanted, Array]]:
        """Yields as many entries at a time as a task can hold.

        With them comes each entry's variance of squared distances, or NaN if that is unknown.
        """
        if self.bounds:
            yield from self.bounds.wanted(queries, _MOST_ENTRIES)
            return
        for run in slabs(len(queries), self.moments.k, _MOST_ENTRIES):
            wanted = Wanted.everything(queries.select(run), self.moments.k)
            yield wanted, np.broadcast_to(np.nan, len(wanted.rows))

    def measure(self, wanted: Wanted, block: Block) -> DistanceSums:
        """The sums of distances to the block's rows."""
        found = self.zero_sums(wanted)
        self.add(wanted, found, Queries.of(self.moments.labels, block))
        return found

    def zero_sums(self, wanted: Wanted) -> DistanceSums:
        size = len(wanted.rows)
        extremes = np.tile([np.inf, 0.0], (size, 1)) if self.track_extremes else None
        return DistanceSums(np.zeros(size), extremes)

    def _method(self, X: Features) -> int | None:
        """Tiles serve a small job too, unless it needs what only the kernels do."""
        if prefers_numpy() and is_dense(X) and not (self.bounds or self.track_extremes):
            return None
        return self.distance.kernel_method(self.moments.d)

    def takes_segments(self, X: Features) -> bool:
        """Whether the dense kernel applies. Without it, every query meets every member."""
        return is_dense(X) and self._method(X) is not None

    def add(
        self,
        wanted: Wanted,
        found: DistanceSums,
        members: Queries,
        *,
        weights: Array | None = None,
        segments: Array | None = None,
        mirror: tuple[Array, Array] | None = None,
    ) -> None:
        """Adds the distances from the wanted queries to `members` into `found`.

        `mirror` is the members' own entries and sums, which the distances then count for too.
        Both sides must be in order of cluster for that.
        """
        if not len(members) or not len(wanted.rows):
            return
        k, method = self.moments.k, self._method(members.X)
        weights = self.relative_weights(members) if weights is None else weights
        query_weights = self.relative_weights(wanted.queries) if mirror else None
        if self.by_columns:
            weights = np.ones(len(members)) if weights is None else weights
            add_by_sorting(
                self.by_columns, wanted.queries, members, weights, found.sums.reshape(k, -1)
            )
            return
        order, starts = group_rows(members.own, k)
        back = (
            mirror[1].reshape(k, len(members))
            if mirror and not self.takes_segments(members.X)
            else None
        )
        if method is None:
            sums, tiles = found.sums.reshape(k, -1), Tiles(self.distance, weights, query_weights)
            with single_threaded_blas():  # a tile is too small for its threads
                tiles.add(wanted.queries, members, order, sums, back)
            return
        weights = np.ones(len(members)) if weights is None else weights
        if not is_dense(members.X):
            self._add_sparse(wanted.queries, found, members.select(order), weights[order], back)
            return
        centres = self.centres(members.X.dtype)
        sum_distances(
            wanted.queries.X,
            wanted.rows,
            wanted.segments if segments is None else segments,
            (members.X, weights, order, starts),
            centres if method == PRODUCTS else np.zeros(centres.shape, centres.dtype),
            found.sums,
            found.extremes,
            mirror or (wanted.rows[:0], found.sums[:0]),
            None if query_weights is None else query_weights.astype(centres.dtype),
            method,
        )

    def centres(self, given: np.dtype[Any]) -> Array:
        """The clusters' centres, in the precision in which rows of the given type are compared."""
        if given != np.float32 or self.track_extremes:  # then one distance decides the score
            return self.moments.centres
        return self._narrow_centres

    @cached_property
    def _narrow_centres(self) -> Array:
        """The centres are in float32, unless squares would leave its range."""
        moments = self.moments
        greatest = np.maximum(moments.centres.max(axis=1), -moments.centres.min(axis=1))
        scales = np.concatenate(
            [np.sqrt(moments.variances * moments.sizes), np.sqrt(moments.variances), greatest]
        )
        in_range = (scales == 0) | ((scales > 1e-12) & (scales < 1e15))
        return moments.centres.astype(np.float32) if in_range.all() else moments.centres

    def _add_sparse(
        self,
        queries: Queries,
        found: DistanceSums,
        members: Queries,
        weights: Array,
        back: Array | None,
    ) -> None:
        """Takes every query past the sparse `members`, which are in order of cluster."""
        shape = self.moments.k, len(queries)
        extremes = None if found.extremes is None else found.extremes.reshape(*shape, 2)
        sums = found.sums.reshape(shape)
        mirror_clusters, mirror_sums = (
            (queries.own[:0], sums) if back is None else (queries.own, back)
        )
        query_weights = self.relative_weights(queries)
        query_weights = queries.masses if query_weights is None else query_weights
        for slab in slabs(len(members), 1, _SPARSE_MEMBERS):
            X = members.X[slab]
            sum_sparse_distances(
                _compressed(queries.X),
                _compressed(X),
                _compressed(X.tocsc()),
                members.own[slab],
                weights[slab],
                sums,
                extremes,
                (mirror_clusters, mirror_sums, slab.start, query_weights),
                self._method(X) == MANHATTAN,
            )


def _compressed(X: Features) -> tuple[Array, Array, Array]:
    return X.data, X.indices, X.indptr
