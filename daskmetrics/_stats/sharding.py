"""Contingency tables too large for one worker, split by a hash of one side's labels."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._stats.block import Block
from daskmetrics._stats.labels import Labels, is_text, locate, union
from daskmetrics._stats.overlap import Mixtures, Side, pairs_within
from daskmetrics._stats.table import Table, merge_tables, tabulate

# A label with more than this share of the cells would unbalance the shard that it hashes to.
_HEAVY_SHARE = 1 / 1024
_SKETCH = 1024


@dataclass(frozen=True)
class Oversized:
    """What is kept of a table that outgrew its limit: enough to plan its shards."""

    sketch: Array
    """The least hashes of the cells. The more cells there are, the closer to zero they lie."""
    heavy_true: Array
    heavy_pred: Array

    @classmethod
    def of(cls, table: Table) -> Self:
        threshold = max(1.0, _HEAVY_SHARE * len(table.cells))
        hashes = _mix(_hash_names(table.true_labels))[table.rows]
        hashes = _mix(hashes + _hash_names(table.pred_labels)[table.columns])
        if len(hashes) > _SKETCH:
            hashes.partition(_SKETCH)
        return cls(
            np.sort(hashes[:_SKETCH]),
            table.true_labels[np.bincount(table.rows) > threshold],
            table.pred_labels[np.bincount(table.columns) > threshold],
        )

    @property
    def n_cells(self) -> int:
        """An estimate, good to a few percent."""
        if len(self.sketch) < _SKETCH:
            return len(self.sketch)
        return _SKETCH * 2**64 // (int(self.sketch[-1]) + 1)


def tabulate_block(block: Block) -> Table:
    assert block.true is not None
    return tabulate(block.true, block.pred, block.keep)


def merge_up_to(max_cells: int, parts: Sequence[Table | Oversized]) -> Table | Oversized:
    """Merge tables, but give up on the cells once there are too many."""
    tables = [part for part in parts if isinstance(part, Table)]
    if len(tables) == len(parts):
        merged = merge_tables(tables)
        return merged if len(merged.cells) <= max_cells else Oversized.of(merged)
    remains = [Oversized.of(part) if isinstance(part, Table) else part for part in parts]
    return Oversized(
        np.unique(np.concatenate([part.sketch for part in remains]))[:_SKETCH],
        union([part.heavy_true for part in remains])[0],
        union([part.heavy_pred for part in remains])[0],
    )


@dataclass(frozen=True)
class ShardSummary:
    """One side's summary of some shards."""

    whole: Side
    """The clusters that lie entirely in these shards."""
    heavy: Mixtures
    """The clusters that are spread over all shards."""
    pairs_in_cells: int

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Side.merge([part.whole for part in parts]),
            Mixtures.merge([part.heavy for part in parts]),
            sum(part.pairs_in_cells for part in parts),
        )

    @property
    def side(self) -> Side:
        return Side.merge([self.whole, Side.of(self.heavy)])


@dataclass(frozen=True)
class Sharding:
    """Sends all cells of a cluster to one shard, but for heavy clusters, which are spread."""

    by_true: bool
    n_shards: int
    heavy: Array

    def split(self, block: Block, shards: range) -> list[Table]:
        """The block's cells in each of `shards`, with the sharded side as rows."""
        assert block.true is not None
        own, other = (block.true, block.pred) if self.by_true else (block.pred, block.true)
        homes = self._homes(own)
        if len(self.heavy):
            homes = np.where(own.isin(self.heavy.tolist()), self._homes(other), homes)
        if block.keep is not None:
            homes[~block.keep] = -1
        return [
            tabulate(Labels(own.keys[rows], own.names), Labels(other.keys[rows], other.names))
            for rows in (np.flatnonzero(homes == shard) for shard in shards)
        ]

    def summarise(self, table: Table) -> ShardSummary:
        mixtures = Mixtures.of(table.true_labels, table.rows, table.counts)
        heavy = locate(table.true_labels, self.heavy) >= 0
        return ShardSummary(
            Side.of(mixtures.select(~heavy)), mixtures.select(heavy), pairs_within(table.counts)
        )

    def _homes(self, labels: Labels) -> Array:
        """A shard for each row that depends on its label alone, in any block and process."""
        if labels.names is None or not len(labels.names):
            hashes = labels.keys.astype(np.uint64)
        else:
            hashes = _hash_names(labels.names).take(labels.keys, mode="clip")
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes >>= np.uint64(32)
        hashes *= np.uint64(self.n_shards)
        hashes >>= np.uint64(32)
        return hashes.astype(np.int32)


def _mix(hashes: Array) -> Array:
    for multiplier in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        hashes = (hashes ^ (hashes >> np.uint64(32))) * np.uint64(multiplier)
    return hashes


def _hash_names(names: Array) -> Array:
    if is_text(names):
        return np.array([zlib.crc32(name.encode(errors="replace")) for name in names], np.uint64)
    return (names % 2**64 if names.dtype == object else names).astype(np.uint64)
