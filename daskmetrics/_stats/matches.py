"""What a listing says of each cluster, or class: its size, and how the other side divides it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._stats.labels import union
from daskmetrics._stats.overlap import Mixtures
from daskmetrics._stats.table import Table, total_by

MAX_LISTED = 10_000
"""Of a split table, and in a saved report."""


def commonest(groups: Array, others: Array, counts: Array, k: int) -> Array:
    """For each group, the other index of its fullest cell: the first if tied, and -1 if none."""
    most, chosen = np.zeros(k, np.int64), np.full(k, np.iinfo(np.int64).max)
    np.maximum.at(most, groups, counts)
    fullest = counts == most[groups]
    np.minimum.at(chosen, groups[fullest], others[fullest])
    return np.where(most > 0, chosen, -1)


@dataclass(frozen=True)
class Matches:
    """In order of label."""

    mixtures: Mixtures
    best: Array
    """The other side's label that has most of the rows."""
    parts: Array

    @classmethod
    def of(cls, table: Table, by_true: bool = True) -> Self:
        table = table.in_order()
        sides = [(table.true_labels, table.rows), (table.pred_labels, table.columns)]
        (labels, groups), (other_labels, others) = sides if by_true else sides[::-1]
        best = other_labels[commonest(groups, others, table.counts, len(labels))]
        return cls(Mixtures.of(labels, groups, table.counts), best, np.bincount(groups))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Join records of disjoint sets of cells."""
        mixtures = Mixtures.merge([part.mixtures for part in parts])
        groups = np.concatenate(union([part.mixtures.labels for part in parts])[1])
        names, others = union([part.best for part in parts])
        largest, k = np.concatenate([part.mixtures.largest for part in parts]), len(mixtures.labels)
        best = names[commonest(groups, np.concatenate(others), largest, k)]
        return cls(mixtures, best, total_by(groups, np.concatenate([p.parts for p in parts]), k))

    def worst(self) -> Self:
        kept = self.mixtures.worst(MAX_LISTED)
        return type(self)(self.mixtures.select(kept), self.best[kept], self.parts[kept])

    def columns(self, by_true: bool, mixed: float) -> dict[str, Array]:
        """`mixed` is the sum of the entropies over all clusters, listed or not."""
        names = ("cluster", "size", "best_class", "purity", "parts", "merge_error")
        if by_true:
            names = ("class", "size", "best_cluster", "coverage", "parts", "split_error")
        labels, sizes, entropies, _, largest = vars(self.mixtures).values()
        values = labels, sizes, self.best, largest / sizes, self.parts, entropies / (mixed or 1)
        return dict(zip(names, values, strict=True))
