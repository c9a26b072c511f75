"""Sums of distances from some rows to whole clusters, gathered one block of members at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from daskmetrics._kernels import Array, tiles
from daskmetrics._kernels.moments import group_rows
from daskmetrics._stats.block import Block, Features
from daskmetrics._stats.candidates import Bounds
from daskmetrics._stats.distances import Distance
from daskmetrics._stats.features import is_dense, slabs, stack
from daskmetrics._stats.moments import Moments
from daskmetrics.errors import InputError

_FEW_FEATURES = 4  # up to here, subtracting beats BLAS


@dataclass(frozen=True)
class Queries:
    """Rows whose distances are wanted."""

    X: Features
    own: Array
    positions: Array

    @classmethod
    def of(cls, labels: Array, block: Block) -> Self:
        return cls(block.X, block.codes(labels), block.positions)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            stack([part.X for part in parts]),
            np.concatenate([part.own for part in parts]),
            np.concatenate([part.positions for part in parts]),
        )

    def select(self, rows: Array | slice) -> Self:
        return type(self)(self.X[rows], self.own[rows], self.positions[rows])


@dataclass(frozen=True)
class Wanted:
    """For each cluster, the queries that need their distances to its members."""

    queries: Queries
    rows: Array
    starts: Array

    @property
    def clusters(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))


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
        m, k = len(queries.own), self.moments.k
        if self.bounds is None or not m:
            return Wanted(queries, np.tile(np.arange(m, dtype=np.int32), k), np.arange(k + 1) * m)
        pairs = zip(*self.bounds.candidates(queries.X, queries.own), strict=True)
        rows, clusters = map(np.concatenate, pairs)
        order, starts = group_rows(clusters, k)
        return Wanted(queries, rows[order], starts)

    def measure(self, wanted: Wanted, block: Block) -> DistanceSums:
        """The sums of distances to the block's rows."""
        size = len(wanted.rows)
        extremes = np.tile([np.inf, 0.0], (size, 1)) if self.track_extremes else None
        found = DistanceSums(np.zeros(size), extremes)
        codes, X = block.codes(self.moments.labels), block.X
        if not len(codes) or not len(wanted.rows):
            return found
        members, starts = group_rows(codes, self.moments.k)
        if not (is_dense(X) and self.distance.is_plain("euclidean", "manhattan")):
            self._add_tiles(
                wanted.queries, found, Queries(X, codes, block.positions).select(members)
            )
            return found
        centres = self.moments.centres.astype(self._precision(X))
        wants = wanted.queries.X, wanted.rows, wanted.starts[:-1], wanted.starts[1:]
        arguments = *wants, X, members, starts, centres, found.sums, found.extremes
        manhattan = self.distance.metric == "manhattan"
        if manhattan or X.shape[1] <= _FEW_FEATURES:
            tiles.sum_by_differences(*arguments, manhattan)
        else:
            tiles.sum_by_products(*arguments)
        return found

    def _precision(self, X: Array) -> type[np.floating]:
        """The input's, unless one distance decides the score or squares would leave float32."""
        if X.dtype != np.float32 or self.track_extremes:
            return np.float64
        moments = self.moments
        lengths = np.sqrt(moments.scatters), np.sqrt(moments.variances), abs(moments.centres).max(1)
        scales = np.concatenate(lengths)
        in_range = (scales == 0) | ((scales > 1e-12) & (scales < 1e15))
        return np.float32 if in_range.all() else np.float64

    def _add_tiles(self, queries: Queries, found: DistanceSums, members: Queries) -> None:
        """Every query against `members`, which are in order of cluster."""
        k, m = self.moments.k, len(queries.own)
        sums = found.sums.reshape(k, m)
        stays_sparse = not is_dense(members.X) and self.distance.is_plain("euclidean", "manhattan")
        side = 1024 if stays_sparse else max(16, min(512, (1 << 21) // self.moments.d))
        for columns in slabs(len(members.own), 1, side):
            targets = members.select(columns)
            clusters, starts = np.unique(targets.own, return_index=True)
            for rows in slabs(m, 1, side):
                tile = self.distance.tile(queries.X[rows], targets.X)
                tile[queries.positions[rows, None] == targets.positions] = 0
                self._check(tile, queries.positions[rows], targets.positions)
                sums[clusters, rows] += np.add.reduceat(tile, starts, axis=1).T
                if found.extremes is not None:
                    for end, pick in enumerate((np.minimum, np.maximum)):
                        held = found.extremes.reshape(k, m, 2)[:, rows, end]
                        held[clusters] = pick(held[clusters], pick.reduceat(tile, starts, axis=1).T)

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
