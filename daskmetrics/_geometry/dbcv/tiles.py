"""DBCV's trees and separations for distances that have no kernel, a tile at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.features import dense, slabs
from daskmetrics._core.labels import mixed
from daskmetrics._distances.base import Distance
from daskmetrics._engine.worker import stop_if_cancelled, tracked
from daskmetrics._geometry.dbcv.separation import InternalRows
from daskmetrics._geometry.dbcv.trees import (
    Trees,
    by_coordinates,
    densest_first,
    in_stages,
    per_step,
    steps,
    without_leaves,
)
from daskmetrics._groups.gathered import Gathered
from daskmetrics._kernels import Array
from daskmetrics._kernels.dbcv.spanning_trees import core_distances, grow_tree, round_off
from daskmetrics.errors import InputError

_ROUNDING = 1e-12  # by which a distance between equal rows may miss 0
_MOST_ROWS_OF_ONE_TILE = 1024
_TILE_SIDE, _MOST_VALUES = 512, 2**19
_LOOKUP_SECONDS = 1e-8  # for a distance that is at hand

Distances = Callable[[slice], Array]
"""Gives the distances from some rows of a cluster to all its rows."""


def _checked(distance: Distance, tile: Array, rows: Array, columns: Array) -> Array:
    """Refuses invalid distances. `rows` and `columns` are positions in the input."""
    if not (valid := np.isfinite(tile) & (tile >= -_ROUNDING)).all():
        row, column = np.argwhere(~valid)[0]
        raise InputError(
            f"The {distance.name} distance between rows {rows[row]:,} and {columns[column]:,} is "
            f"{tile[row, column]:g}. DBCV needs distances that are finite and not negative, so "
            "leave such rows out, or choose another distance."
        )
    return np.where(tile > 0, tile, 0.0).astype(np.float64, copy=False)


def _within(distance: Distance, X: Array, positions: Array, rows: slice) -> Array:
    tile = distance.dbcv_tile(X[rows], X)
    np.fill_diagonal(tile[:, rows], 0)
    return _checked(distance, tile, positions[rows], positions)


@dataclass(frozen=True)
class _Cluster:
    """Unless ties go by order, its rows are sorted by their features or by a hash of them."""

    positions: Array
    distances: Distances
    seconds: float
    """How long it takes for one distance."""


def _from_features(distance: Distance, by_order: bool, rows: Gathered) -> _Cluster:
    if not distance.accepts_nan:
        rows.check_finite()
    X = distance.dbcv_rows(rows.X)
    order = np.arange(len(X)) if by_order else by_coordinates(X)
    positions, seconds = rows.positions[order], distance.dbcv_seconds(X.shape[1])
    distances = partial(_within, distance, X[order], positions)
    if len(X) > _MOST_ROWS_OF_ONE_TILE:
        return _Cluster(positions, distances, seconds)
    matrix = np.empty((len(X), len(X)))
    for some in steps(len(X), seconds):
        stop_if_cancelled()
        matrix[some] = distances(some)
    return _Cluster(positions, matrix.__getitem__, _LOOKUP_SECONDS)


def _hash(row: Array) -> int:
    stop_if_cancelled()
    return int(mixed(row.astype(np.float64).view(np.uint64)).sum())


def _from_matrix(distance: Distance, by_order: bool, rows: Gathered) -> _Cluster:
    X = dense(rows.X)
    order = np.arange(len(X))
    if not by_order:
        order = np.argsort(np.fromiter(map(_hash, X), np.uint64), kind="stable")
    positions = rows.positions[order]
    matrix = X[np.ix_(order, positions)]
    if (faulty := abs(matrix.diagonal()) > 100 * np.finfo(matrix.dtype).eps).any():
        raise InputError(
            f"The precomputed X has a non-zero diagonal in row {positions[faulty].min():,}. Pass "
            "distances, not similarities, and clear the diagonal with np.fill_diagonal(X, 0)."
        )
    np.fill_diagonal(matrix, 0)
    matrix = _checked(distance, matrix, positions, positions)
    if (faulty := abs(matrix - matrix.T) > 1e-3 * matrix.max()).any():
        row, column = positions[np.argwhere(faulty)[0]]
        raise InputError(
            f"The precomputed X has two different distances between rows {row:,} and {column:,}. "
            "DBCV needs a symmetric matrix, such as (X + X.T) / 2."
        )
    return _Cluster(positions, matrix.__getitem__, _LOOKUP_SECONDS)


def _cores(power: int, cluster: _Cluster) -> Array:
    cores = np.empty(n := len(cluster.positions))
    for rows in tracked(list(slabs(n, n, min(_MOST_VALUES, per_step(cluster.seconds))))):
        tile = cluster.distances(rows)
        # A duplicate that rounding has moved would pass for an extreme density.
        apart = tile > _ROUNDING * tile.max(axis=1, keepdims=True)
        cores[rows] = core_distances(np.where(apart, tile, 0.0), power)
    return cores


def _spanning_tree(cluster: _Cluster, by_order: bool, cores: Array) -> Trees:
    order = densest_first(cores, by_order)
    n, row, cores = len(order), 0, cores[order]
    edges, parents, outside = np.full((n, 3), np.inf), np.zeros(n, np.int64), np.ones(n, bool)
    for some in tracked(steps(n, cluster.seconds)):
        for _ in range(some.start, some.stop):
            own = cluster.distances(slice(order[row], order[row] + 1))[0, order]
            if not by_order:
                round_off(own)
            row = grow_tree(row, own, cores, by_order, edges, parents, outside)
    internal, longest = without_leaves(parents, edges[:, 0], by_order)
    return Trees.of(longest, cluster.positions[order[internal]], cores[internal])


def tiled_tree(distance: Distance, power: int, by_order: bool, place: int, rows: Gathered) -> Trees:
    cluster = (_from_matrix if distance.is_matrix else _from_features)(distance, by_order, rows)
    stages = partial(_cores, power), partial(_spanning_tree, cluster, by_order)
    tree: Trees = in_stages(cluster, *stages)
    return tree


def _reachabilities(
    distance: Distance,
    tile: Array,
    skipped: Array,
    positions: tuple[Array, Array],
    cores: tuple[Array, Array],
) -> Array:
    """Raises each distance to its rows' core distances, or to infinity if it is skipped."""
    tile[skipped] = 0
    tile = _checked(distance, tile, *positions)
    np.maximum(tile, cores[0][:, None], out=tile)
    np.maximum(tile, cores[1], out=tile)
    tile[skipped] = np.inf
    return tile


@dataclass(frozen=True)
class TiledMeeting:
    """It measures every pair of internal rows of different clusters."""

    distance: Distance

    def cut(self, rows: InternalRows) -> list[InternalRows]:
        seconds = self.distance.dbcv_seconds(rows.X.shape[1])
        return rows.runs(min(_TILE_SIDE, math.isqrt(per_step(seconds)) + 1))

    def meet(self, ours: InternalRows, theirs: InternalRows, least: Array) -> None:
        first, second = self.distance.dbcv_rows(ours.X), self.distance.dbcv_rows(theirs.X)
        tile = self.distance.dbcv_tile(first, second)
        if not self.distance.is_symmetric:
            tile = np.minimum(tile, self.distance.dbcv_tile(second, first).T)
        rows, columns = ours.owners(), theirs.owners()
        reach = _reachabilities(
            self.distance,
            tile,
            rows[:, None] >= columns,
            (ours.positions, theirs.positions),
            (ours.cores, theirs.cores),
        )
        np.minimum.at(least, rows, reach.min(axis=1))
        np.minimum.at(least, columns, reach.min(axis=0))


@dataclass(frozen=True)
class MatrixPairs:
    """The internal rows of a precomputed matrix. They take no more room than a few of its rows."""

    distance: Distance
    n_clusters: int
    positions: Array
    """The positions of all internal rows, ascending."""
    cores: Array
    owners: Array

    @classmethod
    def of(cls, distance: Distance, trees: Trees) -> Self:
        k, order = len(trees.n_internal), np.argsort(trees.positions)
        owners = np.repeat(np.arange(k, dtype=np.int32), trees.n_internal)
        return cls(distance, k, trees.positions[order], trees.cores[order], owners[order])

    def separate(self, block: Block) -> Array:
        """Each cluster's separation, as far as some rows of the matrix show it."""
        least, (span, own) = np.full(self.n_clusters, np.inf), block.find(self.positions)
        places = np.arange(span.start, span.stop)
        for slab in slabs(len(places), block.features.shape[1]):
            stop_if_cancelled()
            rows = places[slab]
            reach = _reachabilities(
                self.distance,
                dense(block.features[own[slab]])[:, self.positions],
                self.owners[rows, None] == self.owners,
                (self.positions[rows], self.positions),
                (self.cores[rows], self.cores),
            )
            np.minimum.at(least, self.owners[rows], reach.min(axis=1))
        return least


def least_of(parts: Sequence[Array]) -> Array:
    least: Array = np.min(parts, axis=0)
    return least
