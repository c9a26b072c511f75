"""The contingency tables of all groups, counted as the layers of one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from daskmetrics._core.block import N_FOLDS, Block
from daskmetrics._core.labels import Labels, Vocabulary, encode, union
from daskmetrics._core.makeup import pooled
from daskmetrics._core.schema import BY
from daskmetrics._core.table import Table, pack, total_by
from daskmetrics._kernels import Array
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

    @cached_property
    def by_group(self) -> Layers:
        """A layer for each group that has rows, with its folds added up."""
        if self.groups is None or (split := self.layers.split) is None:
            return self.layers
        used, owners = self._owners
        cells, places = encode(pack(owners[split.rows], split.columns))
        counts = total_by(places, split.counts, len(cells))
        makeup = None if split.makeup is None else pooled(places, split.makeup, len(cells))
        by_group = Table(self.groups[used], split.pred_labels, cells, counts, makeup=makeup)
        return Layers(self.layers.counts, by_group)

    @cached_property
    def _owners(self) -> tuple[Array, Array]:
        """The groups that have rows, and the place among those of each fold's group."""
        return encode(self.layers.labels // N_FOLDS)

    def folds(self, place: int, table: Table) -> Layers | None:
        """The folds of one layer of `by_group`, whose table is given, if they were counted."""
        if self.groups is None or (split := self.layers.split) is None:
            return None
        span = slice(*self.layers.starts[self._first_folds[place : place + 2]])
        cells = split.cells[span]
        names, down = encode(split.true_labels[cells >> 32] % N_FOLDS)
        across = encode(cells & 0xFFFFFFFF)[1]
        folds = split.with_cells(
            pack(down, across), span, true_labels=names, pred_labels=table.cells
        )
        return Layers(Whole(table), folds)

    @cached_property
    def _first_folds(self) -> Array:
        used, owners = self._owners
        return np.searchsorted(owners, np.arange(len(used) + 1))
