"""Some rows from the parts of a cluster, or class, that disagree with most of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.features import joined_fields
from daskmetrics._core.labels import Labels, locate
from daskmetrics._core.schema import IDS
from daskmetrics._core.table import Table
from daskmetrics._kernels import Array
from daskmetrics._tables.matches import leading_cells


@dataclass(frozen=True)
class Examples:
    owners: Array
    ranks: Array
    """Random, but lower in the second part than in the smaller ones."""
    rows: Array
    """They are ids if the rows have them, and otherwise positions."""

    def first(self, most: int) -> Self:
        chosen = _first(self.owners, self.ranks, most)
        return type(self)(self.owners[chosen], self.ranks[chosen], self.rows[chosen])

    @classmethod
    def merge(cls, most: int, parts: Sequence[Self]) -> Self:
        return cls(**joined_fields(parts)).first(most)

    def by_label(self, labels: Array) -> dict[Any, list[Any]]:
        found, names = dict[Any, list[Any]](), labels.tolist()
        for owner, row in zip(self.owners.tolist(), self.rows.tolist(), strict=True):
            found.setdefault(names[owner], []).append(row)
        return found


def _first(owners: Array, ranks: Array, most: int) -> Array:
    order = np.lexsort((ranks, owners))
    ordered = owners[order]
    return order[np.arange(len(order)) - np.searchsorted(ordered, ordered) < most]


def _places(labels: Labels, known: Array) -> Array:
    coded = labels.coded()
    return np.append(locate(coded.names, known), np.int32(-1))[coded.keys]


def pick_examples(leading: Table, by_true: bool, most: int, block: Block) -> Examples:
    """Picks misplaced rows for the labels in `leading.true_labels`.

    A row without a true label counts as misplaced anywhere.
    """
    assert block.true is not None
    own, other = (block.true, block.pred) if by_true else (block.pred, block.true)
    owners = _places(own, leading.true_labels)
    rows = np.flatnonzero((owners >= 0) & (True if block.keep is None else block.keep))
    owners, others = owners[rows], _places(other.take(rows), leading.pred_labels)
    best, second = (np.append(leading.columns, -2)[cells] for cells in leading_cells(leading))
    wrong = (others != best[owners]) | leading.singles()[1][best][owners]
    rows, owners, minor = rows[wrong], owners[wrong], (others != second[owners])[wrong]
    ranks = block.row_hashes()[rows] >> np.uint64(1) | minor.astype(np.uint64) << np.uint64(63)
    chosen = _first(owners, ranks, most)
    names = (block.columns.get(IDS) or Labels(block.all_positions())).take(rows[chosen]).in_order()
    return Examples(owners[chosen], ranks[chosen], np.array(names, object))
