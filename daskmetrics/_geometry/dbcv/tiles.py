"""DBCV's trees and separations for distances that have no kernel, a tile at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.features import dense, joined_fields, slabs
from daskmetrics._core.labels import mixed
from daskmetrics._distances.base import Distance
from daskmetrics._geometry.dbcv.trees import densest_first, without_leaves
from daskmetrics._groups.gathered import Gathered
from daskmetrics._kernels import Array
from daskmetrics._kernels.spanning_trees import core_distances, grow_tree, round_off
from daskmetrics.errors import InputError

_ROUNDING = 1e-12  # by which a distance between equal rows may miss 0
_MOST_ROWS_OF_ONE_TILE = 1024
_TILE_SIDE = 512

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


def _from_features(distance: Distance, by_order: bool, rows: Gathered) -> tuple[Array, Distances]:
    """Gives a cluster's positions and distances, sorted by the features unless `by_order`."""
    if not distance.accepts_nan:
        rows.check_finite()
    X = distance.dbcv_rows(rows.X)
    order = np.arange(len(X)) if by_order else np.lexsort(X.T)
    positions = rows.positions[order]
    distances = partial(_within, distance, X[order], positions)
    if len(X) > _MOST_ROWS_OF_ONE_TILE:
        return positions, distances
    return positions, distances(slice(None)).__getitem__


def _from_matrix(distance: Distance, by_order: bool, rows: Gathered) -> tuple[Array, Distances]:
    """Gives a cluster's positions and distances, sorted by a hash of rows unless `by_order`."""
    X = dense(rows.X)
    order = np.arange(len(X))
    if not by_order:
        hashes = [mixed(row.astype(np.float64).view(np.uint64)).sum() for row in X]
        order = np.argsort(hashes, kind="stable")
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
    return positions, matrix.__getitem__


def _cores(distances: Distances, n: int, power: int) -> Array:
    cores = np.empty(n)
    for rows in slabs(n, n):
        tile = distances(rows)
        # A duplicate that rounding has moved would pass for an extreme density.
        apart = tile > _ROUNDING * tile.max(axis=1, keepdims=True)
        cores[rows] = core_distances(np.where(apart, tile, 0.0), power)
    return cores


def _spanning_tree(
    distances: Distances, order: Array, cores: Array, by_order: bool
) -> tuple[Array, Array]:
    """Gives each row's parent and the edge to it. These and `cores` follow `order`."""
    n, row = len(order), 0
    edges, parents, outside = np.full((n, 3), np.inf), np.zeros(n, np.int64), np.ones(n, bool)
    for _ in range(n):
        own = distances(slice(order[row], order[row] + 1))[0, order]
        if not by_order:
            round_off(own)
        row = grow_tree(row, own, cores, by_order, edges, parents, outside)
    return parents, edges[:, 0]


@dataclass(frozen=True)
class TiledTrees:
    """What is kept of some clusters' spanning trees. The fields are those of `Trees`."""

    sparseness: Array
    n_internal: Array
    positions: Array
    cores: Array

    @classmethod
    def of(cls, distance: Distance, power: int, by_order: bool, place: int, rows: Gathered) -> Self:
        arrange = _from_matrix if distance.is_matrix else _from_features
        positions, distances = arrange(distance, by_order, rows)
        cores = _cores(distances, len(positions), power)
        order = densest_first(cores, by_order)
        parents, weights = _spanning_tree(distances, order, cores[order], by_order)
        internal, longest = without_leaves(parents, weights, by_order)
        kept = order[internal]
        return cls(np.array([longest]), np.array([len(kept)]), positions[kept], cores[kept])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**joined_fields(parts))


@dataclass(frozen=True)
class Piece:
    """Internal rows on their way to a shard."""

    shard: int
    places: Array
    """Their places among all internal rows."""
    X: Array

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        places = np.concatenate([part.places for part in parts])
        return cls(parts[0].shard, places, np.concatenate([part.X for part in parts]))


@dataclass(frozen=True)
class InternalPairs:
    """Takes the internal rows of all clusters past each other, to find the separations."""

    distance: Distance
    n_clusters: int
    positions: Array
    """The positions of all internal rows, ascending."""
    cores: Array
    owners: Array
    run_length: int
    shards: Sequence[tuple[int, int]]
    """Each has two runs of that many internal rows, or one run twice."""

    @classmethod
    def of(cls, distance: Distance, trees: TiledTrees, run_length: int) -> Self:
        k, order = len(trees.n_internal), np.argsort(trees.positions)
        owners = np.repeat(np.arange(k, dtype=np.int32), trees.n_internal)
        n_runs = -(-len(owners) // run_length)
        shards = [(first, second) for second in range(n_runs) for first in range(second + 1)]
        return cls(
            distance=distance,
            n_clusters=k,
            positions=trees.positions[order],
            cores=trees.cores[order],
            owners=owners[order],
            run_length=run_length,
            shards=shards,
        )

    def _places_in(self, block: Block) -> Array:
        span, _ = block.find(self.positions)
        return np.arange(span.start, span.stop)

    def _reachabilities(self, tile: Array, rows: Array, columns: Array) -> Array:
        """Raises each distance to its rows' core distances, or to infinity within a cluster."""
        together = self.owners[rows, None] == self.owners[columns]
        tile[together] = 0
        tile = _checked(self.distance, tile, self.positions[rows], self.positions[columns])
        np.maximum(tile, self.cores[rows, None], out=tile)
        np.maximum(tile, self.cores[columns], out=tile)
        tile[together] = np.inf
        return tile

    def separate_in_matrix(self, block: Block) -> Array:
        """Each cluster's separation, as far as some rows of a distance matrix show it."""
        least, places = np.full(self.n_clusters, np.inf), self._places_in(block)
        columns = np.arange(len(self.positions))
        for slab in slabs(len(places), block.features.shape[1]):
            rows = places[slab]
            tile = dense(block.features[block.find(self.positions[rows])[1]])[:, self.positions]
            reach = self._reachabilities(tile, rows, columns)
            np.minimum.at(least, self.owners[rows], reach.min(axis=1))
        return least

    def split(self, key: str, block: Block, shards: range) -> list[Piece]:
        places, pieces = self._places_in(block), []
        for shard in shards:
            own = places[np.isin(places // self.run_length, self.shards[shard])]
            X = self.distance.dbcv_rows(block.features[block.find(self.positions[own])[1]])
            pieces.append(Piece(shard, own, X))
        return pieces

    def separate(self, piece: Piece) -> Array:
        """Each cluster's separation, as far as the two runs of a shard show it."""
        least = np.full(self.n_clusters, np.inf)
        runs = piece.places // self.run_length
        first, second = (np.flatnonzero(runs == run) for run in self.shards[piece.shard])
        for down in slabs(len(first), 1, _TILE_SIDE):
            for across in slabs(len(second), 1, _TILE_SIDE):
                ours, theirs = first[down], second[across]
                rows, columns = piece.places[ours], piece.places[theirs]
                tile = self.distance.dbcv_tile(piece.X[ours], piece.X[theirs])
                reach = self._reachabilities(tile, rows, columns)
                np.minimum.at(least, self.owners[rows], reach.min(axis=1))
                np.minimum.at(least, self.owners[columns], reach.min(axis=0))
        return least


def least_of(parts: Sequence[Array]) -> Array:
    least: Array = np.min(parts, axis=0)
    return least
