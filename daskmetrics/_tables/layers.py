"""A contingency table with its counts divided by a third label: a group, or a random fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from daskmetrics._core.block import N_FOLDS, Block
from daskmetrics._core.labels import SMALL, Labels, Vocabulary, locate, union
from daskmetrics._core.makeup import LARGEST, pooled
from daskmetrics._core.table import Table, count_in_ranges, merge_cells, pack
from daskmetrics._core.texts import Texts
from daskmetrics._core.weights import are_alone, weigh
from daskmetrics._kernels import Array, counting
from daskmetrics._tables.counts import Counts, Whole


@dataclass(frozen=True)
class Layers:
    counts: Counts
    split: Table | None
    """Its rows are the layers and its columns the cells of the whole. None if it grew too large."""

    @classmethod
    def of(cls, layers: Labels, block: Block) -> Self:
        assert block.true is not None
        true, pred, keep = block.true, block.pred, block.keep
        if (
            block.all_weights is None
            and len(layers.keys) >= SMALL
            and (counted := count_in_ranges(counting.count_layers, (true, pred, layers), keep))
        ):
            dense, (true_labels, pred_labels, names) = counted  # a full cell's layers stay in cache
            totals = np.einsum("ijk->ij", dense).astype(np.int64)
            filled = np.nonzero(totals)
            whole = Table(true_labels, pred_labels, pack(*filled), totals[filled], block.singletons)
            places = np.cumsum(totals > 0) - 1
            entries, counts = counting.list_filled(dense.reshape(-1, len(names)).T, places)
            return cls(Whole(whole), Table(names, whole.cells, entries, counts))
        (true_labels, rows), (pred_labels, columns) = true.encode(keep), pred.encode(keep)
        names, codes = layers.encode(keep)
        kept = ... if keep is None else keep
        weights, alone = (
            None if own is None else own[kept] for own in (block.all_weights, are_alone(block))
        )
        split = weigh(Labels(codes, names), Labels(pack(rows, columns)), None, weights, alone)
        cells, counts = split.pred_labels, split.pred_sizes()
        makeup = None if split.makeup is None else pooled(split.columns, split.makeup, len(cells))
        return cls(
            Whole(Table(true_labels, pred_labels, cells, counts, block.singletons, makeup)), split
        )

    @classmethod
    def by_fold(cls, block: Block) -> Self:
        return cls.of(Labels(block.folds()), block)

    @classmethod
    def dealt(cls, table: Table) -> Self:
        """It deals each cell's rows into folds, for a table whose rows are not at hand."""
        counts = np.random.default_rng(0).multinomial(table.counts, [1 / N_FOLDS] * N_FOLDS).T
        folds, cells = np.nonzero(counts)
        used, folds = np.unique(folds, return_inverse=True)
        return cls(Whole(table), Table(used, table.cells, pack(folds, cells), counts[counts > 0]))

    @classmethod
    def merge(cls, max_cells: int, parts: Sequence[Self]) -> Self:
        counts = Counts.merge(max_cells, [part.counts for part in parts])
        splits = [part.split for part in parts if part.split is not None]
        if (whole := counts.table) is None or len(splits) < len(parts):
            return cls(counts, None)
        labels, layers = union([split.true_labels for split in splits])
        places = [_places(part.counts.whole(), whole) for part in parts]
        split = merge_cells(splits, layers, places, true_labels=labels, pred_labels=whole.cells)
        return cls(counts, split if len(split.cells) <= 2 * max_cells else None)

    @property
    def labels(self) -> Vocabulary:
        assert self.split is not None
        return self.split.true_labels

    @cached_property
    def starts(self) -> Array:
        """Where each layer begins among the cells of `split`, and where the last one ends."""
        assert self.split is not None
        return np.searchsorted(self.split.cells, np.arange(self.split.shape[0] + 1) << 32)

    def entries(self, layer: int) -> tuple[Array, Array]:
        """The places of a layer's cells among those of the whole, and their counts in it."""
        assert self.split is not None
        span = slice(self.starts[layer], self.starts[layer + 1])
        return self.split.cells[span] & 0xFFFFFFFF, self.split.counts[span]

    @cached_property
    def spelt_out(self) -> Table:
        """The whole table with its texts as strings, of which a few are quick to look up."""
        whole = self.counts.whole()
        true, pred = (
            np.array(labels.tolist(), object) if isinstance(labels, Texts) else labels
            for labels in (whole.true_labels, whole.pred_labels)
        )
        return replace(whole, true_labels=true, pred_labels=pred)

    def _makeup(self, layer: int) -> Array | None:
        assert self.split is not None
        makeup = self.split.makeup
        return None if makeup is None else makeup[self.starts[layer] : self.starts[layer + 1]]

    def table(self, layer: int) -> Table:
        cells, counts = self.entries(layer)
        return replace(
            self.counts.whole().select(cells)[0], counts=counts, makeup=self._makeup(layer)
        )

    def without_each(self) -> Iterator[Table]:
        whole = self.counts.whole()
        for layer in range(len(self.labels)):
            (cells, counts), makeup = self.entries(layer), self._makeup(layer)
            rest = replace(whole, counts=whole.counts.copy())
            rest.counts[cells] -= counts
            if whole.makeup is not None and makeup is not None:
                rest = replace(rest, makeup=(left := whole.makeup.copy()))
                left[cells, :LARGEST] -= makeup[:, :LARGEST]  # a cell's largest part is kept
            filled = (rest.counts > 0) & (rest.row_counts > 0)
            yield rest if filled.all() else rest.select(filled)[0]


def _places(part: Table, whole: Table) -> Array:
    if len(part.cells) == len(whole.cells) and not any(
        isinstance(labels, Texts) for labels in (whole.true_labels, whole.pred_labels)
    ):
        return np.arange(len(part.cells), dtype=np.int32)
    rows = locate(part.true_labels, whole.true_labels)[part.rows]
    columns = locate(part.pred_labels, whole.pred_labels)[part.columns]
    return np.searchsorted(whole.cells, pack(rows, columns)).astype(np.int32)
