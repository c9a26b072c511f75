"""The contingency tables of all groups, counted as the layers of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import N_FOLDS, Block
from daskmetrics._core.labels import Labels, Vocabulary, encode, union
from daskmetrics._core.schema import BY
from daskmetrics._core.table import Table, pack, total_by
from daskmetrics._tables.counts import Whole
from daskmetrics._tables.layers import Layers


@dataclass(frozen=True)
class GroupTables:
    layers: Layers
    groups: Vocabulary = None
    """Only if each group is divided into folds. Layer 32 g + l is then fold l of the g-th of these.

    The folds are those of the rows, so that two clusterings share them within a group too.
    """

    @classmethod
    def of(cls, in_folds: bool, block: Block) -> Self:
        block = block.as_given or block
        if not in_folds:
            return cls(Layers.of(block.columns[BY], block))
        groups = block.columns[BY].coded()
        layers = Labels(groups.keys.astype(np.int64) * N_FOLDS + block.folds())
        return cls(Layers.of(layers, block), groups.names)

    @classmethod
    def merge(cls, max_cells: int, parts: Sequence[Self]) -> Self:
        if parts[0].groups is None:
            return cls(Layers.merge(max_cells, [part.layers for part in parts]))
        groups, places = union([part.groups for part in parts])
        layers = []
        for part, place in zip(parts, places, strict=True):
            if (split := part.layers.split) is not None:
                owners, folds = np.divmod(split.true_labels, N_FOLDS)
                split = replace(split, true_labels=place[owners] * np.int64(N_FOLDS) + folds)
            layers.append(replace(part.layers, split=split))
        return cls(Layers.merge(max_cells, layers), groups)

    def each(self) -> Iterator[tuple[Any, Table, Layers | None]]:
        """Each group's label, its table and, if they were counted, its folds."""
        whole, split = self.layers.counts.whole(), self.layers.split
        assert split is not None
        if self.groups is None:
            for label, table in zip(split.true_labels.tolist(), self.layers.each(), strict=True):
                yield label, table, None
            return
        owners, folds = np.divmod(split.true_labels[split.rows], N_FOLDS)
        order, columns = np.lexsort((folds, owners)), split.columns
        used, starts = np.unique(owners[order], return_index=True)
        for label, own in zip(
            self.groups[used].tolist(), np.split(order, starts[1:]), strict=False
        ):
            (cells, across), (names, down) = encode(columns[own]), encode(folds[own])
            counts = split.counts[own]
            table = replace(whole.select(cells)[0], counts=total_by(across, counts, len(cells)))
            yield (
                label,
                table,
                Layers(Whole(table), Table(names, table.cells, pack(down, across), counts)),
            )
