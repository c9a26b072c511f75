"""Sums of distances without a kernel: every query meets every member, a tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskmetrics._core.features import slabs
from daskmetrics._distances.base import Distance
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


class _Edge(NamedTuple):
    """The rows along one side of a tile."""

    span: slice
    rows: Queries
    weights: Array | None
    starts: Array
    """Where each cluster begins, if the rows are in order of cluster."""
    clusters: Array


def _edges(rows: Queries, weights: Array | None) -> Iterator[_Edge]:
    d = rows.X.shape[1]
    for span in slabs(len(rows), 1, max(16, min(256 if d <= 64 else 512, (1 << 21) // d))):
        own = rows.own[span]
        starts = np.flatnonzero(np.append(True, own[1:] != own[:-1]))
        some = None if weights is None else weights[span]
        yield _Edge(span, rows.select(span), some, starts, own[starts])


@dataclass(frozen=True)
class Tiles:
    distance: Distance
    weights: Array | None
    """Those of the members."""
    query_weights: Array | None

    def add(
        self, queries: Queries, members: Queries, order: Array, sums: Array, back: Array | None
    ) -> None:
        """`sums` has a row for each cluster, and `order` sorts the members by cluster.

        `back` takes the members' sums of the same distances. Both sides must be sorted for that.
        """
        weights = None if self.weights is None else self.weights[order]
        targets = list(_edges(members.select(order), weights))
        if self.distance.is_symmetric and np.array_equal(queries.positions, members.positions):
            own = np.zeros_like(sums)
            for number, target in enumerate(targets):
                for source in targets[number:]:
                    self._add_tile(source, target, own, None if source is target else own)
            sums[:, order] += own
            return
        for source in _edges(queries, self.query_weights):
            for target in targets:
                self._add_tile(source, target, sums, back)

    def _add_tile(self, source: _Edge, target: _Edge, sums: Array, back: Array | None) -> None:
        rows, columns = source.rows.positions, target.rows.positions
        tile = self.distance.tile(source.rows.X, target.rows.X)
        if source is target:
            np.fill_diagonal(tile, 0)
        elif back is None:  # else the two sides share no row
            tile[np.intersect1d(rows, columns, return_indices=True)[1:]] = 0
        weighted = tile if target.weights is None else tile * target.weights
        found = np.add.reduceat(weighted, target.starts, axis=1)
        if self.distance.may_be_negative or not np.isfinite(found).all():
            self._check(tile, rows, columns)
        sums[target.clusters, source.span] += found.T
        if back is not None:
            weighted = tile if source.weights is None else tile * source.weights[:, None]
            back[source.clusters, target.span] += _sum_runs_of_rows(weighted, source.starts)

    def _check(self, tile: Array, rows: Array, columns: Array) -> None:
        if not np.isfinite(tile).all():
            row, column = np.argwhere(~np.isfinite(tile))[0]
            if self.distance.takes_tables:
                raise no_shared_column(rows[row], columns[column])
            raise InputError(
                f"The {self.distance.name} distance between rows {rows[row]:,} and "
                f"{columns[column]:,} of X is {tile[row, column]}. Leave out such rows, or choose "
                "another distance."
            )
        if self.distance.may_be_negative and tile.min() < -max(1e-12, 1e-7 * tile.max()):
            row, column = np.unravel_index(tile.argmin(), tile.shape)
            raise InputError(
                f"{self.distance.name} gives {tile.min():.3g} for rows {rows[row]:,} and "
                f"{columns[column]:,} of X, but a distance is never negative. If it is a "
                "similarity, subtract it from its greatest value."
            )


def no_shared_column(row: int, other: int) -> InputError:
    return InputError(
        f"Rows {row:,} and {other:,} of X have a value in no common column, so they have no "
        "distance. Fill in such rows, or give them a label that ignore_pred leaves out."
    )


def _sum_runs_of_rows(tile: Array, starts: Array) -> Array:
    """`reduceat` goes down each column, which is slow for long runs."""
    if 16 * len(starts) > len(tile):
        return np.add.reduceat(tile, starts, axis=0)
    return np.array([run.sum(axis=0) for run in np.split(tile, starts[1:])])
