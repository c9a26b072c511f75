"""What a listing says of each cluster, or class: its size, and how the other side divides it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.columns import Column, Columns, Coverage
from daskmetrics._core.labels import union
from daskmetrics._core.table import Table, commonest, merge_tables, total_by
from daskmetrics._kernels import Array
from daskmetrics._tables.mixtures import Mixtures

MAX_LISTED = 10_000
"""The most clusters that are listed for a split table, and in a saved report."""

BEST_CLASS = Column(
    name="best_class", kind="label", meaning="The true class with most of its rows."
)
BEST_CLUSTER = Column(
    name="best_cluster", kind="label", meaning="The cluster with most of its rows."
)
PURITY = Column(name="purity", kind="share", meaning="The share of its rows in that class.")
COVERAGE = Column(name="coverage", kind="share", meaning="The share of its rows in that cluster.")
PARTS = Column(
    name="parts",
    kind="count",
    meaning="How many classes occur in it.",
    meaning_for_classes="How many clusters it occurs in.",
)
MERGE_ERROR = Column(
    name="merge_error",
    kind="share",
    meaning="Its share of all the mixing of classes.",
    worse="higher",
    precedence=6,
)
SPLIT_ERROR = Column(
    name="split_error",
    kind="share",
    meaning="Its share of all the splitting of classes.",
    worse="higher",
    precedence=6,
)
SECOND_CLASS = Column(
    name="second_class", kind="label or none", meaning="The class with most of its other rows."
)
SECOND_CLUSTER = Column(
    name="second_cluster", kind="label or none", meaning="The cluster with most of its other rows."
)
SECOND_SHARE = Column(
    name="second_share",
    kind="share",
    meaning="The share of its rows in that second class.",
    meaning_for_classes="The share of its rows in that second cluster.",
)
ABSORBED_BY = Column(
    name="absorbed_by",
    kind="label or none",
    meaning="Another class, which has more rows in its best cluster than it has.",
)
OF_CLUSTERS = BEST_CLASS, PURITY, PARTS, MERGE_ERROR, SECOND_CLASS, SECOND_SHARE
OF_CLASSES = BEST_CLUSTER, COVERAGE, PARTS, SPLIT_ERROR, SECOND_CLUSTER, SECOND_SHARE


def leading_cells(table: Table) -> tuple[Array, Array]:
    """Finds the cell of each row's largest part, and its fullest other cell or -1.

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
    """How the other side divides each cluster, in order of label. Singletons are left out."""

    mixtures: Mixtures
    leading: Table
    """The two leading cells of each."""
    parts: Array

    @classmethod
    def of(cls, table: Table, by_true: bool = True) -> Self:
        table = table.in_order() if by_true else table.in_order().transposed()
        if (singles := table.singles()[0]).any():
            table = table.select(~singles[table.rows])[0]
        parts = total_by(table.rows, table.n_parts(), table.shape[0])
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

    def columns(self, by_true: bool, mixed: float | None = None) -> Columns:
        """`mixed` is the sum of the entropies over all clusters, if these are only some."""
        best, share, parts, error, second, second_share = OF_CLASSES if by_true else OF_CLUSTERS
        (firsts, seconds), sizes = leading_cells(self.leading), self.mixtures.sizes
        others = self.leading.shown().pred_labels[self.leading.columns]
        mixed = self.mixtures.entropies.sum() if mixed is None else mixed
        values = {
            best: others[firsts],
            share: self.mixtures.largest / sizes,
            parts: self.parts,
            error: self.mixtures.entropies / (mixed or 1),
            second: np.where(seconds < 0, np.array(None), others[seconds].astype(object)),
            second_share: np.append(self.leading.counts, 0)[seconds] / sizes,
        }
        return Columns(self.mixtures.labels, sizes, values, Coverage.COUNTED)
