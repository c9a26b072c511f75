"""The sparse contingency table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.labels import SMALL, Labels, Vocabulary, among, encode, in_order, union
from daskmetrics._core.makeup import LARGEST, ROWS, of_whole_rows, pooled
from daskmetrics._core.singletons import NO_SINGLETONS, Singletons, joint
from daskmetrics._kernels import Array, counting
from daskmetrics._kernels.matching import match_rows
from daskmetrics.errors import LimitError

_DENSE_CELLS = 1 << 21


@dataclass(frozen=True)
class Table:
    """How many rows carry each pair of labels. No cell, row or column is empty."""

    true_labels: Vocabulary
    pred_labels: Vocabulary
    cells: Array
    """`row << 32 | column`, ascending."""
    counts: Array
    """They are sums of weights if rows have those, and floats if any is a fraction."""
    singletons: Singletons = NO_SINGLETONS
    """A row or column with such a label stands for all its singletons, and takes no more room."""
    makeup: Array | None = None
    """If rows have weights, it tells more of each cell. See `makeup.py`."""

    @property
    def rows(self) -> Array:
        return self.cells >> 32

    @property
    def columns(self) -> Array:
        return self.cells & 0xFFFFFFFF

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.true_labels), len(self.pred_labels)

    @property
    def n(self) -> Any:
        """The sum of the counts, as an int unless those are fractional."""
        return self.counts.sum().item()

    @property
    def is_fractional(self) -> bool:
        return self.counts.dtype.kind == "f"

    @property
    def row_counts(self) -> Array:
        """How many rows each cell has, whatever they weigh."""
        return self.counts if self.makeup is None else self.makeup[:, ROWS].astype(np.int64)

    @property
    def n_rows(self) -> int:
        return int(self.row_counts.sum())

    def unweighted(self) -> "Table":
        return self if self.makeup is None else replace(self, counts=self.row_counts, makeup=None)

    def fractional(self) -> "Table":
        """The same table, in the form that it would have if some weight were a fraction."""
        makeup = of_whole_rows(self.counts) if self.makeup is None else self.makeup
        return replace(self, counts=self.counts.astype(np.float64, copy=False), makeup=makeup)

    def with_cells(self, cells: Array, chosen: Array | slice, **labels: Any) -> "Table":
        """It moves the `chosen` cells, with all that is known of them, to other places."""
        makeup = None if self.makeup is None else self.makeup[chosen]
        return replace(self, cells=cells, counts=self.counts[chosen], makeup=makeup, **labels)

    def true_sizes(self) -> Array:
        return total_by(self.rows, self.counts, len(self.true_labels))

    def pred_sizes(self) -> Array:
        return total_by(self.columns, self.counts, len(self.pred_labels))

    def singles(self) -> tuple[Array, Array]:
        """Which rows, and which columns, stand for singletons."""
        return among(self.true_labels, self.singletons[0]), among(
            self.pred_labels, self.singletons[1]
        )

    def rows_with(self, labels: Singletons) -> tuple[int, int]:
        """How many rows carry one of some true labels, and how many one of some predicted ones."""
        true, pred = among(self.true_labels, labels[0]), among(self.pred_labels, labels[1])
        return (
            int(self.row_counts[true[self.rows]].sum()) if true.any() else 0,
            int(self.row_counts[pred[self.columns]].sum()) if pred.any() else 0,
        )

    def single_cells(self) -> Array:
        """Which cells hold singletons of either side."""
        rows, columns = self.singles()
        single: Array = rows[self.rows] | columns[self.columns]
        return single

    def part_sizes(self) -> Array:
        """For each cell, the most rows that share both their class and their cluster."""
        if not any(self.singletons):
            return self.counts
        largest = self.makeup[:, LARGEST] if self.is_fractional and self.makeup is not None else 1
        return np.where(self.single_cells(), largest, self.counts)

    def n_parts(self) -> Array:
        """For each cell, how many sets of rows share both their class and their cluster."""
        if self.is_fractional:
            return np.where(self.single_cells(), self.row_counts, 1)
        parts: Array = self.counts // self.part_sizes()
        return parts

    @property
    def n_clusters(self) -> int:
        """A singleton counts once, whatever it weighs."""
        singles = self.singles()[1]
        n_alone = self.row_counts[singles[self.columns]].sum() if singles.any() else 0
        return int(np.count_nonzero(~singles) + n_alone)

    def shown(self) -> "Table":
        """The table with labels that people can read. It must be in order already."""
        true, pred = (
            reserved.shown(labels) if alone else labels
            for labels, alone in zip(
                (self.true_labels, self.pred_labels), self.singletons, strict=True
            )
        )
        return replace(self, true_labels=true, pred_labels=pred)

    def transposed(self) -> "Table":
        order = np.argsort(cells := pack(self.columns, self.rows))
        return self.with_cells(
            cells[order],
            order,
            true_labels=self.pred_labels,
            pred_labels=self.true_labels,
            singletons=(self.singletons[1], self.singletons[0]),
        )

    def in_order(self) -> "Table":
        """The table with its labels as sorted arrays, which is how people see them."""
        true, rows = in_order(self.true_labels, np.arange(self.shape[0], dtype=np.int32))
        pred, columns = in_order(self.pred_labels, np.arange(self.shape[1], dtype=np.int32))
        if true is self.true_labels and pred is self.pred_labels:
            return self
        return replace(_renumbered(self, rows, columns), true_labels=true, pred_labels=pred)

    def select(self, cells: Array) -> tuple["Table", Array, Array]:
        """The table of some cells, and the rows and columns of this one that it has."""
        chosen = self.cells[cells]
        (rows, down), (columns, across) = encode(chosen >> 32), encode(chosen & 0xFFFFFFFF)
        selected = self.with_cells(
            pack(down, across),
            cells,
            true_labels=self.true_labels[rows],
            pred_labels=self.pred_labels[columns],
        )
        return selected, rows, columns

    def sparse(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix((self.counts, (self.rows, self.columns)), shape=self.shape)

    def best_matching(self, weights: Array) -> Array:
        """The cells, at most one in each row and column, whose `weights` have the greatest sum."""
        starts = np.searchsorted(self.rows, np.arange(self.shape[0] + 1))
        cells = match_rows(starts, self.columns, weights.astype(np.float64), self.shape[1])
        return cells[cells >= 0]


def total_by(groups: Array, values: Array, n_groups: int) -> Array:
    """Sums by group in the values' own type; `np.bincount` would pass integers through floats."""
    totals = np.zeros(n_groups, values.dtype)
    np.add.at(totals, groups, values)
    return totals


def pack(rows: Array, columns: Array) -> Array:
    cells = np.left_shift(rows, 32, dtype=np.int64)
    cells |= columns
    return cells


def tabulate(true: Labels, pred: Labels, keep: Array | None = None) -> Table:
    """The table of one block."""
    if len(true.keys) >= SMALL and (table := _tabulate_dense(true, pred, keep)):
        return table
    (true_labels, rows), (pred_labels, columns) = true.encode(keep), pred.encode(keep)
    if len(rows) < SMALL:
        return Table(
            true_labels, pred_labels, *_count_few(rows, columns, len(true_labels), len(pred_labels))
        )
    if table := _tabulate_dense(Labels(rows, true_labels), Labels(columns, pred_labels), None):
        return table
    cells = pack(rows, columns)
    cells.sort()
    cells, counts = counting.count_runs(cells)
    if 2 * len(cells) < len(rows):  # a view would keep the whole buffer alive
        cells, counts = cells.copy(), counts.copy()
    return Table(true_labels, pred_labels, cells, counts)


def _count_few(rows: Array, columns: Array, height: int, width: int) -> tuple[Array, Array]:
    if height * width > len(rows):
        return np.unique(pack(rows, columns), return_counts=True)
    counts = np.bincount(rows * width + columns)
    filled = counts.nonzero()[0]
    return pack(*np.divmod(filled, width)), counts[filled]


def _tabulate_dense(true: Labels, pred: Labels, keep: Array | None) -> Table | None:
    if not (counted := count_in_ranges(counting.count_dense, (true, pred), keep)):
        return None
    dense, (true_labels, pred_labels) = counted
    filled = np.nonzero(dense)
    return Table(true_labels, pred_labels, pack(*filled), dense[filled].astype(np.int64))


def count_in_ranges(
    kernel: Callable[..., bool], sides: Sequence[Labels], keep: Array | None
) -> tuple[Array, list[Vocabulary]] | None:
    """Dense counts with an axis for each labeling, and its labels, if all ranges are narrow."""
    n = len(sides[0].keys)
    # A sample usually finds the ranges and saves a pass; the kernel notices when it does not.
    for step in (n // 4093 | 1, 1):
        kept = slice(None) if keep is None else keep[::step]
        samples = [side.keys[::step][kept] for side in sides]
        if not len(samples[0]):
            continue
        lows = [sample.min() for sample in samples]
        shape = [int(s.max()) - int(low) + 1 for s, low in zip(samples, lows, strict=True)]
        if math.prod(shape) > min(_DENSE_CELLS, 4 * n):
            return None
        dense = np.zeros(shape, np.uint32)  # a block has fewer than 2**31 rows
        if kernel(*(side.keys for side in sides), *lows, keep, dense):
            labels = []
            for axis, (side, low) in enumerate(zip(sides, lows, strict=True)):
                used = np.einsum(dense, [*range(dense.ndim)], [axis]) > 0
                dense = dense if used.all() else dense.compress(used, axis)
                labels.append(side.name(np.flatnonzero(used).astype(side.keys.dtype) + low))
            return dense, labels
    return None


def check_total(total: float) -> None:
    if total >= 2**63:
        raise LimitError("A contingency table holds fewer than 2**63 rows, or so much weight.")


def merge_tables(tables: Sequence[Table]) -> Table:
    """The table of all the tables' rows."""
    if len(tables) == 1:
        return tables[0]
    check_total(sum(table.n for table in tables if not table.is_fractional))
    true_labels, row_maps = union([table.true_labels for table in tables])
    pred_labels, column_maps = union([table.pred_labels for table in tables])
    return merge_cells(
        tables,
        row_maps,
        column_maps,
        true_labels=true_labels,
        pred_labels=pred_labels,
        singletons=joint([table.singletons for table in tables]),
    )


def merge_cells(
    tables: Sequence[Table], rows: Sequence[Array], columns: Sequence[Array], **labels: Any
) -> Table:
    """The joint table, given its `labels` and each table's places among those."""
    tables = [_renumbered(*each) for each in zip(tables, rows, columns, strict=True)]
    if any(table.makeup is not None for table in tables):
        cells, places = encode(np.concatenate([table.cells for table in tables]), in_runs=True)
        counts = total_by(places, np.concatenate([table.counts for table in tables]), len(cells))
        makeups = [of_whole_rows(t.counts) if t.makeup is None else t.makeup for t in tables]
        makeup = pooled(places, np.concatenate(makeups), len(cells))
        return Table(cells=cells, counts=counts, makeup=makeup, **labels)
    parts = [(table.cells, table.counts) for table in tables]
    del tables
    while len(parts) > 1:
        parts.append(_merge_cells(*parts.pop(0), *parts.pop(0)))
    return Table(cells=parts[0][0], counts=parts[0][1], **labels)


def _renumbered(table: Table, rows: Array, columns: Array) -> Table:
    """It keeps the old labels. Only between an array and `Texts` does the cells' order change."""
    ascending = all((places[1:] > places[:-1]).all() for places in (rows, columns))
    if ascending and (not len(rows) or (rows[-1] + 1, columns[-1] + 1) == table.shape):
        return table
    if len(table.cells) < SMALL:
        cells = pack(rows[table.rows], columns[table.columns])
    else:
        cells = np.empty_like(table.cells)
        counting.renumber_cells(table.cells, rows, columns, cells)
    order = slice(None) if ascending else np.argsort(cells)
    return table.with_cells(cells[order], order)


def _merge_cells(
    left: Array, left_counts: Array, right: Array, right_counts: Array
) -> tuple[Array, Array]:
    if np.array_equal(left, right):
        return left, left_counts + right_counts
    size = len(left) + len(right)
    if size < SMALL:
        cells, groups = np.unique(np.concatenate([left, right]), return_inverse=True)
        return cells, total_by(groups, np.concatenate([left_counts, right_counts]), len(cells))
    cells, counts = np.empty(size, np.int64), np.empty(size, np.int64)
    filled = counting.merge_counts(left, left_counts, right, right_counts, cells, counts)
    return cells[:filled], counts[:filled]


def commonest(groups: Array, others: Array, counts: Array, k: int) -> Array:
    """For each group, the other index of its fullest cell: the first if tied, and -1 if none."""
    most, chosen = np.zeros(k, counts.dtype), np.full(k, np.iinfo(np.int64).max)
    np.maximum.at(most, groups, counts)
    fullest = counts == most[groups]
    np.minimum.at(chosen, groups[fullest], others[fullest])
    return np.where(most > 0, chosen, -1)
