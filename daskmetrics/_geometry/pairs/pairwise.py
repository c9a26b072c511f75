"""Sums of distances from some rows to whole clusters, gathered one block of members at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.features import is_dense, slabs
from daskmetrics._distances.base import Distance
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.candidates import Bounds
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import MANHATTAN, PRODUCTS, SQUARES
from daskmetrics._kernels.moments import group_rows
from daskmetrics._kernels.sparse_tiles import sum_sparse_distances
from daskmetrics._kernels.tiles import sum_distances
from daskmetrics.errors import InputError

_FEW_FEATURES = 4  # up to here, subtracting beats products
_SPARSE_MEMBERS = 1024  # whose values stay in cache
_MOST_ENTRIES = 2**19


@dataclass(frozen=True)
class DistanceSums:
    """One entry for each of `Wanted.rows`."""

    sums: Array
    extremes: Array | None
    """The least and the greatest distance."""


def merge_sums(parts: Sequence[DistanceSums]) -> DistanceSums:
    """From the sums to different members."""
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

    def want(self, queries: Queries) -> Wanted:
        if self.bounds is None or not len(queries):
            return Wanted.everything(queries, self.moments.k)
        ((wanted, _),) = self.bounds.wanted(queries)
        return wanted

    def want_in_runs(self, queries: Queries) -> Iterator[tuple[Wanted, Array]]:
        """Few enough at a time for a task. With the variance of the squared distances, if known."""
        if self.bounds:
            yield from self.bounds.wanted(queries, _MOST_ENTRIES)
            return
        for run in slabs(len(queries), self.moments.k, _MOST_ENTRIES):
            wanted = Wanted.everything(queries.select(run), self.moments.k)
            yield wanted, np.broadcast_to(np.nan, len(wanted.rows))

    def measure(self, wanted: Wanted, block: Block) -> DistanceSums:
        """The sums of distances to the block's rows."""
        found = self.nothing_yet(wanted)
        self.add(wanted, found, Queries.of(self.moments.labels, block))
        return found

    def nothing_yet(self, wanted: Wanted) -> DistanceSums:
        size = len(wanted.rows)
        extremes = np.tile([np.inf, 0.0], (size, 1)) if self.track_extremes else None
        return DistanceSums(np.zeros(size), extremes)

    def takes_segments(self, X: Features) -> bool:
        """Otherwise every query meets every member."""
        return is_dense(X) and self.distance.is_plain("euclidean", "manhattan")

    def add(
        self,
        wanted: Wanted,
        found: DistanceSums,
        members: Queries,
        weights: Array | None = None,
        segments: Array | None = None,
        mirror: tuple[Array, Array] | None = None,
    ) -> None:
        """`mirror` is the members' own entries and sums, which the distances then count for too.
        Both sides must be in order of cluster for that."""
        if not len(members) or not len(wanted.rows):
            return
        k, weights = self.moments.k, np.ones(len(members)) if weights is None else weights
        order, starts = group_rows(members.own, k, None)
        if not self.takes_segments(members.X):
            by_kernel = self.distance.is_plain("euclidean", "manhattan")
            back = mirror[1].reshape(k, len(members)) if mirror else None
            add = self._add_sparse if by_kernel else self._add_tiles
            add(wanted.queries, found, members.select(order), weights[order], back)
            return
        method = PRODUCTS if self.moments.d > _FEW_FEATURES else SQUARES
        method = MANHATTAN if self.distance.metric == "manhattan" else method
        centres = self.centres(members.X.dtype)
        sum_distances(
            wanted.queries.X,
            wanted.rows,
            wanted.segments if segments is None else segments,
            (members.X, weights, order, starts),
            centres if method == PRODUCTS else np.zeros_like(centres),
            found.sums,
            found.extremes,
            mirror or (wanted.rows[:0], found.sums[:0]),
            method,
        )

    def centres(self, given: np.dtype[Any]) -> Array:
        """In the precision in which rows of the given type are compared."""
        if given != np.float32 or self.track_extremes:  # then one distance decides the score
            return self.moments.centres
        return self._narrow_centres

    @cached_property
    def _narrow_centres(self) -> Array:
        """In float32, unless squares would leave its range."""
        moments = self.moments
        lengths = np.sqrt(moments.scatters), np.sqrt(moments.variances), abs(moments.centres).max(1)
        scales = np.concatenate(lengths)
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
        """Every query against `members`, which are in order of cluster."""
        shape, manhattan = (self.moments.k, len(queries)), self.distance.metric == "manhattan"
        extremes = None if found.extremes is None else found.extremes.reshape(*shape, 2)
        sums = found.sums.reshape(shape)
        mirror = (queries.own[:0], sums) if back is None else (queries.own, back)
        for slab in slabs(len(members), 1, _SPARSE_MEMBERS):
            X, own = members.X[slab], members.own[slab]
            left, right, turned = ((s.data, s.indices, s.indptr) for s in (queries.X, X, X.tocsc()))
            results = sums, extremes, (*mirror, slab.start)
            sum_sparse_distances(left, right, turned, own, weights[slab], *results, manhattan)

    def _add_tiles(
        self,
        queries: Queries,
        found: DistanceSums,
        members: Queries,
        weights: Array,
        back: Array | None,
    ) -> None:
        """The same for a distance that has no kernel."""
        sums = found.sums.reshape(self.moments.k, len(queries))
        side = max(16, min(512, (1 << 21) // self.moments.d))
        for columns in slabs(len(members), 1, side):
            targets = members.select(columns)
            clusters, starts = np.unique(targets.own, return_index=True)
            for rows in slabs(len(queries), 1, side):
                tile = self.distance.tile(queries.X[rows], targets.X)
                tile[queries.positions[rows, None] == targets.positions] = 0
                self._check(tile, queries.positions[rows], targets.positions)
                if back is not None:
                    sources, firsts = np.unique(queries.own[rows], return_index=True)
                    back[sources, columns] += np.add.reduceat(tile, firsts, axis=0)
                tile *= weights[columns]
                sums[clusters, rows] += np.add.reduceat(tile, starts, axis=1).T

    def _check(self, tile: Array, rows: Array, columns: Array) -> None:
        if not np.isfinite(tile).all():
            row, column = np.argwhere(~np.isfinite(tile))[0]
            raise InputError(
                f"The {self.distance.name} distance between rows {rows[row]:,} and "
                f"{columns[column]:,} of X is {tile[row, column]}. Leave out such rows, or choose "
                "another distance."
            )
        if callable(self.distance.metric) and tile.min() < -max(1e-12, 1e-7 * tile.max()):
            row, column = np.unravel_index(tile.argmin(), tile.shape)
            raise InputError(
                f"{self.distance.name} gives {tile.min():.3g} for rows {rows[row]:,} and "
                f"{columns[column]:,} of X, but a distance is never negative. If it is a "
                "similarity, subtract it from its greatest value."
            )

    def with_estimate(self, covariance: Array) -> Self:
        """Fix the option that the distance would otherwise estimate anew from each tile."""
        option = self.distance.estimated_option
        scales = np.sqrt(covariance.diagonal())
        singular = not scales.all() or (
            option == "VI"
            and np.linalg.matrix_rank(covariance / np.outer(scales, scales)) < len(scales)
        )
        if singular:
            raise InputError(
                f"The {self.distance.name} distance is undefined, since some features of X are "
                f"constant or depend on others. Drop them, or pass {option}."
            )
        estimate = scales**2 if option == "V" else np.linalg.inv(covariance)
        options = {**self.distance.options, str(option): estimate}
        return replace(self, distance=Distance(self.distance.metric, options))
