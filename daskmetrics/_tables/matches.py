"""What a listing says of each cluster, or class: its size, and how the other side divides it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.labels import union
from daskmetrics._core.table import Table, merge_tables, total_by
from daskmetrics._kernels import Array
from daskmetrics._tables.overlap import Mixtures

MAX_LISTED = 10_000
"""Of a split table, and in a saved report."""
_COLUMNS = {
    True: ("class", "best_cluster", "coverage", "split_error", "second_cluster"),
    False: ("cluster", "best_class", "purity", "merge_error", "second_class"),
}


def commonest(groups: Array, others: Array, counts: Array, k: int) -> Array:
    """For each group, the other index of its fullest cell: the first if tied, and -1 if none."""
    most, chosen = np.zeros(k, np.int64), np.full(k, np.iinfo(np.int64).max)
    np.maximum.at(most, groups, counts)
    fullest = counts == most[groups]
    np.minimum.at(chosen, groups[fullest], others[fullest])
    return np.where(most > 0, chosen, -1)


def leading_cells(table: Table) -> tuple[Array, Array]:
    """For each row, the cell of its largest part, and the fullest other one or -1.

    A cell of singletons has only parts of one row, but may well be where most of the others went.
    """
    rows, cells, k = table.rows, np.arange(len(table.cells)), table.shape[0]
    best, rest = commonest(rows, cells, table.part_sizes(), k), table.counts.copy()
    rest[best] = 0
    return best, commonest(rows, cells, rest, k)


def faults(sizes: Array, second_shares: Array) -> Array:
    """The rows of the second part, times their share. Scattered errors add little to that."""
    weighted: Array = sizes * second_shares**2
    return weighted


def worst_rows(table: Table, mixtures: Mixtures, among: Array) -> Array:
    """Marks up to `MAX_LISTED` of the marked rows of a table."""
    if np.count_nonzero(among) <= MAX_LISTED:
        return among
    seconds = np.append(table.counts, 0)[leading_cells(table)[1]]
    weights = np.where(among, faults(mixtures.sizes, seconds / mixtures.sizes), -1)
    rivals = np.flatnonzero(weights >= np.partition(weights, -MAX_LISTED)[-MAX_LISTED])
    order = np.lexsort([-key[rivals] for key in (mixtures.sizes, mixtures.entropies, weights)])
    return np.bincount(rivals[order[:MAX_LISTED]], minlength=len(among)) > 0


def _leading(table: Table) -> Table:
    best, second = leading_cells(table)
    return table.select(np.sort(np.append(best, second[second >= 0])))[0]


@dataclass(frozen=True)
class Matches:
    """In order of label. Singletons are not listed."""

    mixtures: Mixtures
    leading: Table
    """The two leading cells of each."""
    parts: Array

    @classmethod
    def of(cls, table: Table, by_true: bool = True) -> Self:
        table = table.in_order() if by_true else table.in_order().transposed()
        if (singles := table.singles()[0]).any():
            table = table.select(~singles[table.rows])[0]
        parts = total_by(table.rows, table.counts // table.part_sizes(), table.shape[0])
        return cls(Mixtures.of_side(table), _leading(table), parts)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Join records of disjoint sets of cells."""
        mixtures = Mixtures.merge([part.mixtures for part in parts])
        groups = np.concatenate(union([part.mixtures.labels for part in parts])[1])
        n_parts = total_by(groups, np.concatenate([p.parts for p in parts]), len(mixtures.labels))
        return cls(mixtures, _leading(merge_tables([part.leading for part in parts])), n_parts)

    def worst(self) -> Self:
        kept = worst_rows(self.leading, self.mixtures, np.ones(len(self.parts), bool))
        leading = self.leading.select(kept[self.leading.rows])[0]
        return type(self)(self.mixtures.select(kept), leading, self.parts[kept])

    def columns(self, by_true: bool, mixed: float) -> dict[str, Array]:
        """`mixed` is the sum of the entropies over all clusters, listed or not."""
        own, best, share, error, second = _COLUMNS[by_true]
        (firsts, seconds), sizes = leading_cells(self.leading), self.mixtures.sizes
        others = self.leading.shown().pred_labels[self.leading.columns]
        return {
            own: self.mixtures.labels,
            "size": sizes,
            best: others[firsts],
            share: self.mixtures.largest / sizes,
            "parts": self.parts,
            error: self.mixtures.entropies / (mixed or 1),
            second: np.where(seconds < 0, np.array(None), others[seconds].astype(object)),
            "second_share": np.append(self.leading.counts, 0)[seconds] / sizes,
        }
