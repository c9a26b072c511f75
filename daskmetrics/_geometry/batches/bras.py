"""BRAS from the moments of unit rows in each cell, which is one batch within one label.

Twice the cosine distance is the squared distance of unit rows, plus 1 for each zero row. So a row's
mean distance to a cell, or to a whole label, follows from their moments.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.features import are_zero, slabs, squared_norms, unit_rows
from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import BATCH
from daskmetrics._core.table import Table, pack, tabulate, total_by
from daskmetrics._geometry.means.moments import Moments, block_moments
from daskmetrics._kernels import Array

_ROUNDING = 1e-14  # rows that are closer than this, in the mean, all have one direction


def count_cells(block: Block) -> Table:
    """Counts the rows of each label in each batch."""
    block = block.without_singletons()
    return tabulate(block.pred, block.columns[BATCH], block.keep)


def _by_cell(table: Table, block: Block) -> Block:
    """Relabels the block so that the cells of `table` are its clusters."""
    block = block.without_singletons()
    labels = block.codes(table.true_labels)
    batches = replace(block, pred=block.columns[BATCH]).codes(table.pred_labels)
    return replace(block, pred=Labels(block.spread_out(pack(labels, batches), 0)))


def cell_moments(table: Table, block: Block) -> Moments:
    return block_moments(unit=True, block=_by_cell(table, block))


def _sum_distances(moments: Moments, X: Features, zero: Array, own: Array) -> Array:
    """Twice the sum of cosine distances from each unit row to the other rows of its `own` set."""
    squares = moments.squares_to_means(X, np.arange(len(own), dtype=np.int32), own)
    sums: Array = moments.sizes[own] * squares + moments.scatters[own] + moments.zero_rows[own]
    sums[zero] = 2 * (moments.sizes[own[zero]] - 1)
    return sums


@dataclass(frozen=True)
class BatchMoments:
    table: Table
    """Its rows are the labels and its columns the batches, both in order."""
    cells: Moments

    @cached_property
    def _labels(self) -> Moments:
        """Pools the cells of each label."""
        cells, owners = self.cells, self.table.rows
        firsts = np.unique(owners, return_index=True)[1]
        sizes, means = self.table.true_sizes(), cells.centres + cells.residuals
        centres = np.add.reduceat(means * cells.sizes[:, None], firsts) / sizes[:, None]
        between = cells.sizes * squared_norms(means - centres[owners])
        return Moments(
            labels=self.table.true_labels,
            sizes=sizes,
            centres=centres,
            residuals=np.zeros_like(centres),  # unit rows are never far from the origin
            scatters=np.add.reduceat(cells.scatters + between, firsts),
            zero_rows=np.add.reduceat(cells.zero_rows, firsts),
            block_sizes=cells.block_sizes,
        )

    def sum_silhouettes(self, block: Block) -> Array:
        """Each label's sum of |s| over the block's rows."""
        block = _by_cell(self.table, block)
        cells = block.codes(self.cells.labels)
        labels, values = self.table.rows[cells].astype(np.int32), np.empty(len(cells))
        for rows in slabs(len(cells), min(self.cells.d, 512)):
            values[rows] = self._silhouettes(unit_rows(block.X[rows]), cells[rows], labels[rows])
        return total_by(labels, abs(values), self.table.shape[0])

    def _silhouettes(self, X: Features, cells: Array, labels: Array) -> Array:
        zero = are_zero(X)
        to_cell = _sum_distances(self.cells, X, zero, cells)
        to_label = _sum_distances(self._labels, X, zero, labels)
        n_inside = self.cells.sizes[cells] - 1
        n_outside = self._labels.sizes[labels] - self.cells.sizes[cells]
        inside = to_cell / np.maximum(n_inside, 1)
        outside = np.maximum(to_label - to_cell, 0) / np.maximum(n_outside, 1)
        larger = np.maximum(inside, outside)
        defined = (n_inside > 0) & (larger > _ROUNDING)
        values: Array = np.divide(outside - inside, larger, np.zeros(len(cells)), where=defined)
        return values
