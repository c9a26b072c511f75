"""The best one-to-one matchings of classes and clusters, in a table that is whole or in patches."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, get_args

import numpy as np

from daskmetrics._core.labels import hashed, homes, locate, rows_by_shard
from daskmetrics._core.table import Table, merge_tables, pack
from daskmetrics._kernels import Array
from daskmetrics._tables.overlap import Overlap

Weight = Literal["rows", "of the class", "of the larger"]
"""What a cell counts for: its rows, or their share of its class, or of the larger of its two."""


@dataclass(frozen=True)
class Patch:
    """Some cells of a table, with the full sizes of their classes and clusters."""

    table: Table
    true_sizes: Array
    pred_sizes: Array
    n_matched: int = 0
    """Further rows that are singletons on both sides, and so match themselves."""

    @classmethod
    def whole(cls, table: Table) -> Self:
        """Of the singletons in a cell only one can be matched, so it stands for them all."""
        true_sizes, pred_sizes = table.true_sizes(), table.pred_sizes()
        if table.is_fractional or not any(table.singletons):
            return cls(table, true_sizes, pred_sizes)
        (single_rows, single_columns), (height, width) = table.singles(), table.shape
        down, across = single_rows[table.rows], single_columns[table.columns]
        n_both, own = int(table.counts[down & across].sum()), np.arange(len(table.cells))
        rows = np.where(down, height + own, table.rows)[~(down & across)]
        columns = np.where(across, width + own, table.columns)[~(down & across)]
        order, ones = np.argsort(cells := pack(rows, columns)), np.ones(len(own), np.int64)
        spread = Table(
            true_labels=np.arange(height + len(own)),
            pred_labels=np.arange(width + len(own)),
            cells=cells[order],
            counts=table.part_sizes()[~(down & across)][order],
        )
        return cls(spread, np.append(true_sizes, ones), np.append(pred_sizes, ones), n_both)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        table = merge_tables([part.table for part in parts])
        true_sizes, pred_sizes = (np.zeros(length, table.counts.dtype) for length in table.shape)
        for part in parts:
            true_sizes[locate(part.table.true_labels, table.true_labels)] = part.true_sizes
            pred_sizes[locate(part.table.pred_labels, table.pred_labels)] = part.pred_sizes
        return cls(table, true_sizes, pred_sizes)

    def select(self, cells: Array) -> Self:
        table, rows, columns = self.table.select(cells)
        return type(self)(table, self.true_sizes[rows], self.pred_sizes[columns])

    def matched(self, weight: Weight) -> float:
        """The greatest sum of weights over cells that share no class and no cluster."""
        table, weights = self.table, self.table.counts
        if weight != "rows":
            sizes = self.true_sizes[table.rows]
            larger = np.maximum(sizes, self.pred_sizes[table.columns])
            weights = weights / (sizes if weight == "of the class" else larger)
        total: float = weights[table.best_matching(weights)].sum().item()
        return total + self.n_matched


@dataclass(frozen=True)
class Routed:
    """A patch whose cells are to move on, together where their keys are equal."""

    patch: Patch
    keys: Array

    def split(self, n_shards: int, shards: range) -> list[Patch]:
        return list(map(self.patch.select, rows_by_shard(homes(self.keys, n_shards), shards)))


@dataclass(frozen=True)
class Settled:
    """How far the connected parts of a split table are matched."""

    sums: dict[Weight, float] = field(default_factory=lambda: dict.fromkeys(get_args(Weight), 0))
    """The best matchings of those that are complete."""
    n_open: int = 0
    """The cells of the others."""
    largest_open: int = 0

    def matched(self, weight: Weight) -> float:
        return self.sums[weight]

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        sums = {weight: sum(part.sums[weight] for part in parts) for weight in get_args(Weight)}
        return cls(sums, sum(p.n_open for p in parts), max(p.largest_open for p in parts))


def route_to_clusters(classes: Table) -> tuple[Settled, Routed]:
    """The shard holds whole classes, and so tells their sizes."""
    keys = hashed(classes.pred_labels)[classes.columns]
    return Settled(n_open=len(keys)), Routed(Patch.whole(classes), keys)


def settle(turn: int, patch: Patch) -> tuple[Settled, Routed]:
    """Match the connected parts that are complete. Each other one moves to the home of a class or
    cluster that it holds only part of, chosen anew each turn, where it may meet the rest."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    table, (height, width) = patch.table, patch.table.shape
    if not turn:  # the shard has whole clusters
        patch = Patch(table, patch.true_sizes, table.pred_sizes())
    links = coo_array((table.counts, (table.rows, height + table.columns)), (height + width,) * 2)
    n_parts, parts = connected_components(links, directed=False)
    is_open = np.append(
        table.true_sizes() < patch.true_sizes, table.pred_sizes() < patch.pred_sizes
    )
    hashes = np.append(hashed(table.true_labels, 2 * turn), hashed(table.pred_labels, 2 * turn + 1))
    keys = np.full(n_parts, 2**64 - 1, np.uint64)
    np.minimum.at(keys, parts[is_open], hashes[is_open])
    owners = parts[table.rows]
    moves = (np.bincount(parts[is_open], minlength=n_parts) > 0)[owners]
    complete = patch.select(~moves)
    sums = {weight: complete.matched(weight) for weight in get_args(Weight)}
    settled = Settled(sums, int(moves.sum()), int(np.bincount(owners[moves]).max(initial=0)))
    return settled, Routed(patch.select(moves), keys[owners[moves]])


@dataclass(frozen=True)
class Matching:
    overlap: Overlap
    found: Patch | Settled

    @property
    def shape(self) -> tuple[int, int]:
        return self.overlap.true.k, self.overlap.pred.k

    def matched(self, weight: Weight) -> float:
        return self.found.matched(weight)

    @property
    def by_size(self) -> float:
        """The rows that could match if classes and clusters were paired in order of size."""
        sides = self.overlap.true, self.overlap.pred
        steps = np.union1d(*(side.sizes for side in sides))
        reaching = (
            np.append(np.cumsum(side.repeats[::-1])[::-1], 0)[np.searchsorted(side.sizes, steps)]
            for side in sides
        )
        total: float = (np.diff(steps, prepend=0) @ np.minimum(*reaching)).item()
        return total
