"""Random rows that do not depend on how the data is cut into blocks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._stats.block import Block
from daskmetrics._stats.labels import Labels
from daskmetrics._stats.queries import Queries
from daskmetrics._stats.table import Table, tabulate


def list_rows(block: Block) -> Table:
    """Cluster against row number."""
    labels, codes = block.clusters
    return tabulate(Labels(codes, labels), Labels(block.positions))


@dataclass(frozen=True)
class Census:
    """How many scored rows each cluster and each block has."""

    labels: Array
    sizes: Array
    block_sizes: Array
    block_starts: Array
    rows: Array | None = None
    """The scored rows' numbers in order of cluster, if they were listed."""

    @classmethod
    def of_rows(cls, listed: Table, block_starts: Array) -> Self:
        rows = listed.pred_labels[listed.columns]
        blocks = np.searchsorted(block_starts, rows, "right") - 1
        block_sizes = np.bincount(blocks, minlength=len(block_starts))
        return cls(listed.true_labels, listed.true_sizes(), block_sizes, block_starts, rows)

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
    def draw(cls, census: Census, size: int, seed: int | None) -> Self:
        ranks = np.sort(np.random.default_rng(seed).choice(census.n, size, replace=False))
        ends = np.cumsum(census.block_sizes)
        blocks = np.searchsorted(ends, ranks, "right")
        places = ranks - (ends - census.block_sizes)[blocks]
        return cls(census.labels, census.block_starts, blocks, places)

    def pick(self, block: Block) -> Queries:
        index = np.searchsorted(self.block_starts, block.start)
        first, end = np.searchsorted(self.blocks, [index, index + 1])
        return Queries.of(self.labels, block).select(self.places[first:end])
