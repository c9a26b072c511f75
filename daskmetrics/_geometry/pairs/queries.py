"""Rows whose distances are wanted, and the clusters that each needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.features import stack
from daskmetrics._core.memo import unlocked_property
from daskmetrics._kernels import Array


def _order(values: Array) -> Array:
    """A float32 fits in one integer with its place, and those sort several times as fast."""
    if values.dtype != np.float32:
        return values.argsort()
    bits = values.view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32
    keys |= np.arange(len(keys))
    keys.sort()
    return keys.astype(np.int32)


@dataclass(frozen=True)
class Queries:
    X: Features
    own: Array
    """Each row's own cluster."""
    positions: Array
    """Each row's number in the input."""
    weights: Array | None = None

    @classmethod
    def of(cls, labels: Array, block: Block) -> Self:
        return cls(block.X, block.codes(labels), block.positions, block.weights)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        weights = [part.weights for part in parts if part.weights is not None]
        return cls(
            stack([part.X for part in parts]),
            np.concatenate([part.own for part in parts]),
            np.concatenate([part.positions for part in parts]),
            np.concatenate(weights) if weights else None,
        )

    def __len__(self) -> int:
        return len(self.own)

    def select(self, rows: Array | slice) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(self.X[rows], self.own[rows], self.positions[rows], weights)

    @property
    def masses(self) -> Array:
        """How many rows each stands for."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def column(self, place: int) -> tuple[Array, Array]:
        """A feature's values, and the order of those that are not NaN."""
        values = np.ascontiguousarray(self.X[:, place])
        if (gaps := np.isnan(values)).any():  # NumPy sorts several times slower with them
            order = np.flatnonzero(~gaps)[_order(values[~gaps])]
        else:
            order = _order(values)
        return values, order.astype(np.int32, copy=False)

    @unlocked_property
    def columns(self) -> list[tuple[Array, Array]]:
        return [self.column(place) for place in range(self.X.shape[1])]

    def draws(self, seed: int | None, stream: int) -> Array:
        """A uniform random number for each row, from its position alone, by SplitMix64."""
        (offset,) = np.random.SeedSequence([seed or 0, stream]).generate_state(1, np.uint64)
        bits = self.positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + offset
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            bits = (bits ^ bits >> shift) * np.uint64(factor)
        draws: Array = (((bits ^ bits >> 31) >> 12) + 0.5) * 2.0**-52
        return draws


@dataclass(frozen=True)
class Wanted:
    """Lists for each cluster the queries that need their distances to its members.

    An *entry* is one query for one cluster. Cluster j has `rows[starts[j] : starts[j + 1]]`.
    """

    queries: Queries
    rows: Array
    starts: Array

    @classmethod
    def everything(cls, queries: Queries, k: int) -> Self:
        m = len(queries)
        return cls(queries, np.tile(np.arange(m, dtype=np.int32), k), np.arange(k + 1) * m)

    @property
    def clusters(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @property
    def segments(self) -> Array:
        """Tells `sum_distances` each cluster that is wanted, with its entries and no mirror."""
        clusters = np.flatnonzero(np.diff(self.starts))
        firsts, ends = self.starts[clusters], self.starts[clusters + 1]
        no_mirror = np.zeros_like(clusters)
        return np.stack([clusters, firsts, ends, no_mirror, no_mirror], axis=1)
