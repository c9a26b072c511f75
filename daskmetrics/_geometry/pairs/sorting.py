"""Sums of distances that add up from single columns, by sorting those. docs/design.md says how."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.features import CACHED_VALUES, slabs
from daskmetrics._core.labels import encode
from daskmetrics._core.table import pack
from daskmetrics._distances.base import ByColumns
from daskmetrics._engine.worker import tracked
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._geometry.pairs.tiles import no_shared_column
from daskmetrics._kernels import Array
from daskmetrics._kernels.sorted_columns import add_differences, add_mismatches

_SETS_AT_ONCE = 32
_SORTING, _PER_CLUSTER = 1200, 16
"""What a row of a tile's side costs, and a query for each cluster, in Manhattan distances."""


def n_distances_like(n_queries: float, n_members: float, k: int, side: int) -> float:
    """So many distances take as long as sorting does, in tiles of this side."""
    n_panels, n_blocks = -(-n_queries // side), -(-n_members // side)
    return n_panels * n_members * _SORTING + n_blocks * n_queries * (_SORTING + _PER_CLUSTER * k)


@dataclass(frozen=True)
class _Patterns:
    """The ways in which rows have gaps."""

    present: Array
    """For each pattern, 1 for a column that it has."""
    of_rows: Array

    @classmethod
    def of(cls, X: Array, averages: bool) -> Self:
        if not averages or not (gaps := np.isnan(X)).any():
            return cls(np.ones((1, X.shape[1])), np.zeros(len(X), np.int32))
        bits = np.packbits(gaps, axis=1)
        keys = bits.view(f"V{bits.shape[1]}").ravel()
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        return cls(1.0 - gaps[firsts], places)


def add_by_sorting(
    rule: ByColumns, queries: Queries, members: Queries, weights: Array, sums: Array
) -> None:
    """`sums` has a row for each cluster.

    The members of a cluster that have the same gaps form a *set*. A query's distances to all of a
    set have one divisor, so its columns can be summed first.
    """
    if np.array_equal(queries.positions, members.positions):
        members = queries  # whose columns are then sorted once
    asking, asked = (_Patterns.of(side.X, rule.averages) for side in (queries, members))
    cells, sets = encode(pack(members.own, asked.of_rows))
    room = np.empty((3, _SETS_AT_ONCE))
    reuses = members is queries or len(cells) > _SETS_AT_ONCE  # else keeping them wastes memory
    column = members.columns.__getitem__ if reuses else members.column
    for some in tracked(list(slabs(len(cells), 1, _SETS_AT_ONCE))):
        found = np.zeros((len(queries), some.stop - some.start))
        for place in tracked(range(len(rule.scales))):
            sides = queries.columns[place], column(place), sets, weights, some.start
            if place in rule.categorical:
                add_mismatches(*sides, room, found)
            else:
                add_differences(*sides, rule.scales[place], room, found)
        np.maximum(found, 0, out=found)
        if rule.averages:
            shared = asking.present @ asked.present[cells[some] & 0xFFFFFFFF].T
            if not shared.all():
                pattern, own = np.argwhere(shared == 0)[0]
                row, other = (
                    (asking.of_rows == pattern).argmax(),
                    (sets == some.start + own).argmax(),
                )
                raise no_shared_column(queries.positions[row], members.positions[other])
            found /= shared if len(shared) == 1 else shared[asking.of_rows]
        clusters, starts = np.unique(cells[some] >> 32, return_index=True)
        if len(starts) < found.shape[1]:
            found = np.add.reduceat(found, starts, axis=1)
        for rows in slabs(len(found), len(clusters), CACHED_VALUES):
            sums[clusters, rows] += found[rows].T
