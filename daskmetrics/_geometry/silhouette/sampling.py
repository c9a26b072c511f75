"""Random rows that do not depend on how the data is cut into blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import check_cluster_count
from daskmetrics._core.labels import Labels
from daskmetrics._core.reserved import are_of_rows
from daskmetrics._core.table import Table, merge_tables
from daskmetrics._core.weights import weigh
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class ListedRows:
    table: Table
    """Its rows are the clusters, and its columns the row numbers."""
    n_noise: float = 0

    @classmethod
    def of(cls, block: Block) -> Self:
        labels, codes = block.clusters
        table = weigh(Labels(codes, labels), Labels(block.positions), None, block.weights)
        return cls(table, block.noise_weight)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(merge_tables([p.table for p in parts]), sum(p.n_noise for p in parts))


@dataclass(frozen=True)
class Census:
    """How many scored rows each cluster and each block has, and what they weigh."""

    labels: Array
    sizes: Array
    masses: Array
    peers: Array
    """The last two are as in `Moments`."""
    block_sizes: Array
    block_weights: Array | None
    block_starts: Array
    n_noise: float
    rows: Array | None = None
    row_weights: Array | None = None
    """The scored rows' numbers and weights in order of cluster, if they were listed."""

    @classmethod
    def of_moments(cls, moments: Moments, block_starts: Array) -> Self:
        return cls(
            moments.labels,
            moments.sizes,
            moments.masses,
            moments.peers,
            moments.block_sizes,
            moments.block_weights,
            block_starts,
            moments.n_noise,
        )

    @classmethod
    def of_rows(cls, listed: ListedRows, block_starts: Array, n_rows: int) -> Self:
        table = listed.table
        rows, masses = table.pred_labels[table.columns], table.true_sizes()
        blocks = np.searchsorted(block_starts, rows, "right") - 1
        weights = None if table.makeup is None else table.counts.astype(np.float64)
        return cls(
            table.true_labels,
            table.unweighted().true_sizes(),
            masses,
            np.where(are_of_rows(table.true_labels, n_rows), 0, masses),
            np.bincount(blocks, minlength=len(block_starts)),
            None if weights is None else np.bincount(blocks, weights, len(block_starts)),
            block_starts,
            listed.n_noise,
            rows,
            weights,
        )

    @property
    def n(self) -> int:
        return int(self.sizes.sum())

    @property
    def have_several(self) -> Array:
        """Which clusters stand for more than one row."""
        several: Array = np.maximum(self.sizes, self.peers) > 1
        return several

    def check_cluster_count(self) -> None:
        k = len(self.sizes)
        check_cluster_count(k, k + int(self.have_several.sum()))


@dataclass(frozen=True)
class Sample:
    """Rows that have weights are drawn in proportion to those, and with replacement."""

    labels: Array
    block_starts: Array
    blocks: Array
    places: Array
    """Each draw's place among the scored rows of its block, or along the sum of their weights."""

    @classmethod
    def choose(cls, census: Census, size: int, seed: int | None) -> Self:
        rng, totals = np.random.default_rng(seed), census.block_weights
        ends = np.cumsum(totals := census.block_sizes if totals is None else totals)
        if census.block_weights is None:
            ranks = np.sort(rng.choice(census.n, size, replace=False))
        else:
            ranks = np.sort(rng.random(size)) * np.nextafter(ends[-1], 0)
        blocks = np.searchsorted(ends, ranks, "right")
        return cls(census.labels, census.block_starts, blocks, ranks - (ends - totals)[blocks])

    def pick(self, block: Block) -> "Drawn":
        index = np.searchsorted(self.block_starts, block.start)
        first, end = np.searchsorted(self.blocks, [index, index + 1])
        places = self.places[first:end]
        if block.weights is not None:
            places = np.cumsum(block.weights)[:-1].searchsorted(places, "right")
        places, draws = np.unique(places, return_counts=True)
        return Drawn(Queries.of(self.labels, block).select(places), draws, block.names_at(places))


@dataclass(frozen=True)
class Drawn:
    rows: Queries
    draws: Array
    """How often each row was drawn."""
    names: Array

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Queries.join([part.rows for part in parts]),
            np.concatenate([part.draws for part in parts]),
            np.concatenate([part.names for part in parts]),
        )
