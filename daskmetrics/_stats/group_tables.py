"""The contingency tables of all groups, counted as the layers of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from daskmetrics._stats.block import BY, N_LOTS, Block
from daskmetrics._stats.labels import Labels, Vocabulary, encode, union
from daskmetrics._stats.layers import Layers
from daskmetrics._stats.table import Table, pack, total_by


@dataclass(frozen=True)
class GroupTables:
    layers: Layers
    groups: Vocabulary = None
    """Only if each group is divided into lots. Layer 32 g + l is then lot l of the g-th of these.

    The lots are those of the rows, so that two clusterings share them within a group too.
    """

    @classmethod
    def of(cls, in_lots: bool, block: Block) -> Self:
        block = block.as_given or block
        if not in_lots:
            return cls(Layers.of(block.beside[BY], block))
        groups = block.beside[BY].coded()
        layers = Labels(groups.keys.astype(np.int64) * N_LOTS + block.lots())
        return cls(Layers.of(layers, block), groups.names)

    @classmethod
    def merge(cls, max_cells: int, parts: Sequence[Self]) -> Self:
        if parts[0].groups is None:
            return cls(Layers.merge(max_cells, [part.layers for part in parts]))
        groups, places = union([part.groups for part in parts])
        layers = []
        for part, place in zip(parts, places, strict=True):
            if (split := part.layers.split) is not None:
                owners, lots = np.divmod(split.true_labels, N_LOTS)
                split = replace(split, true_labels=place[owners] * np.int64(N_LOTS) + lots)
            layers.append(replace(part.layers, split=split))
        return cls(Layers.merge(max_cells, layers), groups)

    def each(self) -> Iterator[tuple[Any, Table, Layers | None]]:
        """Each group's label, its table and, if they were counted, its lots."""
        whole, split = self.layers.whole, self.layers.split
        assert isinstance(whole, Table)
        assert split is not None
        if self.groups is None:
            for label, table in zip(split.true_labels.tolist(), self.layers.each(), strict=True):
                yield label, table, None
            return
        owners, lots = np.divmod(split.true_labels[split.rows], N_LOTS)
        order, columns = np.lexsort((lots, owners)), split.columns
        used, starts = np.unique(owners[order], return_index=True)
        for label, own in zip(
            self.groups[used].tolist(), np.split(order, starts[1:]), strict=False
        ):
            (cells, across), (names, down) = encode(columns[own]), encode(lots[own])
            counts = split.counts[own]
            table = replace(whole.select(cells)[0], counts=total_by(across, counts, len(cells)))
            yield label, table, Layers(table, Table(names, table.cells, pack(down, across), counts))
