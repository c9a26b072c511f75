"""Random rows that do not depend on how the data is cut into blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels
from daskmetrics._core.table import Table, merge_tables, tabulate
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class ListedRows:
    table: Table
    """Its rows are the clusters, and its columns the row numbers."""
    n_noise: int = 0

    @classmethod
    def of(cls, block: Block) -> Self:
        labels, codes = block.clusters
        return cls(tabulate(Labels(codes, labels), Labels(block.positions)), block.n_noise)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(merge_tables([p.table for p in parts]), sum(p.n_noise for p in parts))


@dataclass(frozen=True)
class Census:
    """How many scored rows each cluster and each block has."""

    labels: Array
    sizes: Array
    block_sizes: Array
    block_starts: Array
    n_noise: int
    rows: Array | None = None
    """The scored rows' numbers in order of cluster, if they were listed."""

    @classmethod
    def of_rows(cls, listed: ListedRows, block_starts: Array) -> Self:
        table = listed.table
        rows = table.pred_labels[table.columns]
        blocks = np.searchsorted(block_starts, rows, "right") - 1
        block_sizes = np.bincount(blocks, minlength=len(block_starts))
        return cls(
            table.true_labels, table.true_sizes(), block_sizes, block_starts, listed.n_noise, rows
        )

    @property
    def n(self) -> int:
        return int(self.sizes.sum())


@dataclass(frozen=True)
class Sample:
    labels: Array
    block_starts: Array
    blocks: Array
    places: Array
    """Each sampled row's place among the scored rows of its block."""

    @classmethod
    def choose(cls, census: Census, size: int, seed: int | None) -> Self:
        ranks = np.sort(np.random.default_rng(seed).choice(census.n, size, replace=False))
        ends = np.cumsum(census.block_sizes)
        blocks = np.searchsorted(ends, ranks, "right")
        places = ranks - (ends - census.block_sizes)[blocks]
        return cls(census.labels, census.block_starts, blocks, places)

    def pick(self, block: Block) -> Queries:
        index = np.searchsorted(self.block_starts, block.start)
        first, end = np.searchsorted(self.blocks, [index, index + 1])
        return Queries.of(self.labels, block).select(self.places[first:end])
