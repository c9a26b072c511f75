"""Contingency tables too large for one worker, split by a hash of one side's labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.labels import (
    Labels,
    Vocabulary,
    among,
    homes,
    rows_by_shard,
)
from daskmetrics._core.table import Table
from daskmetrics._core.weights import are_alone, weigh
from daskmetrics._kernels import Array
from daskmetrics._tables.matches import Matches, worst_rows
from daskmetrics._tables.mixtures import Mixtures
from daskmetrics._tables.overlap import Side, pairs_in_cells

RowChoice = Callable[[Block], Block]
"""Chooses the rows or labels to count, if not those that are scored."""


@dataclass(frozen=True)
class ShardSummary:
    """One side's summary of some shards."""

    whole: Side
    """The clusters that lie entirely in these shards."""
    worst: Matches
    """The worst of those."""
    heavy: Matches
    """The clusters that are spread over all shards."""
    pairs_in_cells: float
    n_singletons: int
    """How many singletons there are. They are not listed."""
    n_single_rows: int
    """How many rows those are, which differs if rows have weights."""

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Side.merge([part.whole for part in parts]),
            Matches.merge([part.worst for part in parts]).worst(),
            Matches.merge([part.heavy for part in parts]),
            sum(part.pairs_in_cells for part in parts),
            sum(part.n_singletons for part in parts),
            sum(part.n_single_rows for part in parts),
        )

    @property
    def side(self) -> Side:
        return Side.merge([self.whole, Side.of(self.heavy.mixtures)])

    @property
    def listed(self) -> Matches:
        return Matches.merge([self.worst, self.heavy]).worst()


@dataclass(frozen=True)
class Sharding:
    """Sends all cells of a cluster to one shard, but for heavy clusters, which are spread."""

    by_true: bool
    n_shards: int
    heavy: Vocabulary
    choice: RowChoice | None
    is_fractional: bool = False
    """Whether the whole table is. Then so is each shard's, even if its own weights are whole."""

    def split(self, key: str, block: Block, shards: range) -> list[Table]:
        """The block's cells in each of `shards`, with the sharded side as rows."""
        block = self.choice(block) if self.choice else block
        assert block.true is not None
        own, other = (block.true, block.pred) if self.by_true else (block.pred, block.true)
        places = homes(own.hashes(), self.n_shards)
        if len(self.heavy):
            spread = np.flatnonzero(own.isin(self.heavy.tolist()))
            places[spread] = homes(Labels(other.keys[spread], other.names).hashes(), self.n_shards)
        if block.keep is not None:
            places[~block.keep] = -1
        weights, alone = block.all_weights, are_alone(block)
        tables = (
            weigh(
                Labels(own.keys[rows], own.names),
                Labels(other.keys[rows], other.names),
                weights=None if weights is None else weights[rows],
                alone=None if alone is None else alone[rows],
            )
            for rows in rows_by_shard(places, shards)
        )
        if self.is_fractional:
            tables = (table.fractional() for table in tables)
        singletons = (
            block.singletons if self.by_true else (block.singletons[1], block.singletons[0])
        )
        return [replace(table, singletons=singletons) for table in tables]


def summarise_shard(heavy_labels: Vocabulary, table: Table) -> ShardSummary:
    heavy, singles = _heavy_rows(heavy_labels, table), table.singles()[0]
    mixtures = replace(Mixtures.of_side(table), labels=np.arange(len(heavy)))
    worst = worst_rows(table, mixtures, ~heavy & ~singles)
    listed = (Matches.of(table.select(rows[table.rows])[0]) for rows in (worst, heavy))
    whole = Side.merge([Side.of(mixtures.select(~heavy), singles[~heavy])])
    return ShardSummary(
        whole,
        next(listed),
        next(listed),
        pairs_in_cells(table),
        n_singletons=whole.k - int(np.count_nonzero(~heavy & ~singles)),
        n_single_rows=table.rows_with((table.singletons[0], ()))[0],
    )


def list_shard(heavy_labels: Vocabulary, table: Table) -> tuple[None, Matches]:
    """It lists all the clusters that lie entirely in the shard."""
    return None, Matches.of(table.select(~_heavy_rows(heavy_labels, table)[table.rows])[0])


def _heavy_rows(heavy_labels: Vocabulary, table: Table) -> Array:
    return among(table.true_labels, heavy_labels.tolist()) & ~table.singles()[0]
