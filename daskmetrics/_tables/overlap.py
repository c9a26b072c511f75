"""Summaries of a contingency table that stay small however many clusters it has."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.labels import encode
from daskmetrics._core.makeup import SELVES
from daskmetrics._core.table import Table, pack, total_by
from daskmetrics._kernels import Array
from daskmetrics._kernels.hypergeometric import expected_conditional_entropy
from daskmetrics._tables.mixtures import Mixtures, surprise_of

_LIGHTEST_TABLE = 1e-30  # the metrics multiply four counts of pairs


class PairCounts(NamedTuple):
    """Pairs of rows, by whether the truth (first letter) and the prediction group them.

    Attributes
    ----------
    yy : int
        Pairs that share a class and a cluster. With fractional weights, all four are floats.
    yn : int
        Pairs that share a class, but no cluster.
    ny : int
        Pairs that share a cluster, but no class.
    nn : int
        Pairs that share neither.
    total : int
        All pairs. Each counts once, whatever the order of its rows.

    Examples
    --------
    >>> pairs = PairCounts(yy=1, yn=1, ny=2, nn=2)
    >>> pairs.true, pairs.pred, pairs.total
    (2, 3, 6)
    """

    yy: int
    yn: int
    ny: int
    nn: int

    @property
    def total(self) -> int:
        return sum(self)

    @property
    def true(self) -> int:
        """Pairs that share a class."""
        return self.yy + self.yn

    @property
    def pred(self) -> int:
        """Pairs that share a cluster."""
        return self.yy + self.ny


def pairs_within(sizes: Array) -> int:
    """The sum of C(size, 2), exactly."""
    n = int(sizes.sum())
    if n * int(sizes.max(initial=0)) < 2**63:
        return (int(np.dot(sizes, sizes)) - n) // 2
    distinct, repeats = np.unique(sizes, return_counts=True)
    return sum(
        math.comb(s, 2) * r for s, r in zip(distinct.tolist(), repeats.tolist(), strict=True)
    )


def pair_counts(n: int, both: int, true: int, pred: int) -> PairCounts:
    return PairCounts(both, true - both, pred - both, math.comb(n, 2) - true - pred + both)


def pairs_in_cells(table: Table) -> Any:
    """The pairs that share both a class and a cluster."""
    if not table.is_fractional or table.makeup is None:
        return pairs_within(table.part_sizes())
    pairs = table.counts**2 - table.makeup[:, SELVES]
    return math.fsum(pairs[~table.single_cells()].clip(0)) / 2


def count_pairs(table: Table) -> PairCounts:
    if table.is_fractional:
        overlap = Overlap.of(table)
        return overlap.true.pair_counts(overlap.pred, pairs_in_cells(table))
    rows, columns = table.singles()
    sizes = table.part_sizes(), table.true_sizes()[~rows], table.pred_sizes()[~columns]
    return pair_counts(table.n, *map(pairs_within, sizes))


def _entropy_terms(sizes: Array, repeats: Array, n: Array) -> Array:
    terms: Array = repeats * (sizes * surprise_of(sizes, n))
    return terms


def _sums_by(owners: Array, values: Array, n_owners: int) -> Array:
    """The owners ascend. Each sum has the bits of `sum()`, whose order depends on the length."""
    lengths, sums = np.bincount(owners, minlength=n_owners), np.zeros(n_owners)
    starts = np.cumsum(lengths) - lengths
    for length in np.unique(lengths).tolist():
        chosen = np.flatnonzero(lengths == length)
        sums[chosen] = values[starts[chosen, None] + np.arange(length)].sum(axis=1)
    return sums


@dataclass(frozen=True)
class Side:
    """The sum of `Mixtures` over the clusters of one side."""

    sizes: Array
    """The distinct cluster sizes."""
    repeats: Array
    """How many clusters have each size."""
    mixed: float
    """n times the entropy of the other side, given this one."""
    companions: float
    """Summed over rows, the share of the row's cluster that has its label on the other side."""
    majority: float
    """Rows in the largest part of their cluster."""

    @classmethod
    def of(cls, mixtures: Mixtures, singles: Array | None = None) -> "Side":
        """A label that is marked in `singles` stands for one cluster for each of its rows."""
        if mixtures.sizes.dtype.kind == "f":
            return FractionalSide.of(mixtures, singles)
        if singles is not None and (n := int(mixtures.sizes[singles].sum())):
            singletons = cls(np.array([1]), np.array([n]), 0.0, n, n)
            return cls.merge([cls.of(mixtures.select(~singles)), singletons])
        sizes, repeats = np.unique(mixtures.sizes, return_counts=True)
        companions = float((mixtures.squares / mixtures.sizes).sum())
        mixed, majority = float(mixtures.entropies.sum()), int(mixtures.largest.sum())
        return cls(sizes, repeats, mixed, companions, majority)

    @classmethod
    def each(cls, mixtures: Mixtures, owners: Array, n_single: Array) -> Iterator[Self]:
        """What `of` gives for many tables, which own these clusters and so many singletons more."""
        n_owners, alone = len(n_single), np.flatnonzero(n_single)
        distinct, ranks = encode(np.append(mixtures.sizes, np.ones_like(alone)))
        bins, places = encode(pack(np.append(owners, alone), ranks))
        repeats = total_by(places, np.append(np.ones_like(owners), n_single[alone]), len(bins))
        holders, sizes = bins >> 32, distinct[bins & 0xFFFFFFFF]
        totals = total_by(holders, sizes * repeats, n_owners)
        terms = _entropy_terms(sizes, repeats, totals[holders]).tolist()
        starts = np.searchsorted(holders, np.arange(n_owners + 1))
        columns = (
            starts[:-1],
            starts[1:],
            totals,
            total_by(holders, repeats, n_owners),
            _sums_by(owners, mixtures.entropies, n_owners),
            _sums_by(owners, mixtures.squares / mixtures.sizes, n_owners) + n_single,
            total_by(owners, mixtures.largest, n_owners) + n_single,
        )
        for start, end, n, k, *sums in zip(*(column.tolist() for column in columns), strict=True):
            side = cls(sizes[start:end], repeats[start:end], *sums)
            # Its cached properties would take several calls of NumPy for each table.
            vars(side).update(n=n, k=k, entropy=math.fsum(terms[start:end]) / n)
            yield side

    @classmethod
    def merge(cls, parts: Sequence[Any]) -> "Side":
        """Join records of disjoint sets of clusters."""
        if isinstance(parts[0], FractionalSide):
            return FractionalSide.merge(parts)
        sizes, groups = np.unique(np.concatenate([p.sizes for p in parts]), return_inverse=True)
        return cls(
            sizes,
            total_by(groups, np.concatenate([part.repeats for part in parts]), len(sizes)),
            math.fsum(part.mixed for part in parts),
            math.fsum(part.companions for part in parts),
            sum(part.majority for part in parts),
        )

    @cached_property
    def n(self) -> Any:
        return int(np.dot(self.sizes, self.repeats))

    @cached_property
    def k(self) -> int:
        return int(self.repeats.sum())

    @cached_property
    def pairs(self) -> int:
        histogram = zip(self.sizes.tolist(), self.repeats.tolist(), strict=True)
        return sum(math.comb(size, 2) * repeats for size, repeats in histogram)

    @cached_property
    def entropy(self) -> float:
        """It is in nats."""
        n = self.n
        return math.fsum(_entropy_terms(self.sizes, self.repeats, np.array(n))) / n if n else 0.0

    def pair_counts(self, pred: Any, both: Any) -> PairCounts:
        """This side is the truth, and `both` pairs share a cell."""
        return pair_counts(self.n, both, self.pairs, pred.pairs)

    def size_counts(self, n_singletons: int) -> tuple[Array, Array]:
        """The sizes of the clusters that are no singletons, and how many have each."""
        return self.sizes, self.repeats - n_singletons * (self.sizes == 1)


@dataclass(frozen=True)
class FractionalSide(Side):
    """A side whose rows have fractional weights. Nearly every cluster then has a size of its own,
    so `sizes` leave out singletons and are rounded in a merge, and the sums below are exact."""

    total: float
    n_clusters: int
    logs: float
    """Σ size · ln(size)."""
    squares: float
    """Σ size²."""
    apart: float
    """The pairs that share a cluster here, and none on the other side."""

    @classmethod
    def of(cls, mixtures: Mixtures, singles: Array | None = None) -> "Side":
        singles = np.zeros(len(mixtures.sizes), bool) if singles is None else singles
        own, alone = mixtures.select(~singles), mixtures.select(singles)
        sizes, repeats = np.unique(own.sizes, return_counts=True)
        weight_alone = math.fsum(alone.sizes)
        return cls(
            sizes,
            repeats,
            mixed=math.fsum(own.entropies),
            companions=math.fsum(own.squares / own.sizes) + weight_alone,
            majority=math.fsum(own.largest) + weight_alone,
            total=math.fsum(mixtures.sizes),
            n_clusters=len(own.sizes) + int(np.ceil(alone.sizes**2 / alone.squares).sum()),
            logs=math.fsum(mixtures.sizes * np.log(mixtures.sizes)) - math.fsum(alone.entropies),
            squares=math.fsum(own.sizes**2) + math.fsum(alone.squares),
            apart=math.fsum((own.sizes**2 - own.squares).clip(0)) / 2,
        )

    @classmethod
    def merge(cls, parts: Sequence[Any]) -> "Side":
        fractions, exponents = np.frexp(np.concatenate([part.sizes for part in parts]))
        sizes, groups = np.unique(np.ldexp(fractions.round(3), exponents), return_inverse=True)
        repeats = total_by(groups, np.concatenate([part.repeats for part in parts]), len(sizes))
        names = "mixed", "companions", "majority", "total", "logs", "squares", "apart"
        sums = {name: math.fsum(getattr(part, name) for part in parts) for name in names}
        return cls(sizes, repeats, n_clusters=sum(part.n_clusters for part in parts), **sums)

    @cached_property
    def n(self) -> float:
        return self.total

    @cached_property
    def k(self) -> int:
        return self.n_clusters

    @cached_property
    def entropy(self) -> float:
        return max(0.0, math.log(self.total) - self.logs / self.total) if self.k > 1 else 0.0

    def pair_counts(self, pred: Any, both: Any) -> PairCounts:
        """No count is a difference of the others, which would leave rounding in place of 0."""
        if self.total < _LIGHTEST_TABLE:
            raise Unavailable(f"the weights sum to under {_LIGHTEST_TABLE:g}. Scale them up")
        across = max(0.0, (self.total**2 - self.squares) / 2 - pred.apart)
        counts: tuple[Any, ...] = (
            both,
            self.apart,
            pred.apart,
            across if min(self.k, pred.k) > 1 else 0.0,
        )
        return PairCounts(*counts)

    def size_counts(self, n_singletons: int) -> tuple[Array, Array]:
        return self.sizes, self.repeats


@dataclass(frozen=True)
class Overlap:
    """Everything about a table that the information and set-matching metrics need."""

    true: Side
    pred: Side

    @classmethod
    def of(cls, table: Table) -> Self:
        rows, columns = table.singles()
        return cls(
            Side.of(Mixtures.of_side(table), rows), Side.of(Mixtures.of_side(table, False), columns)
        )

    @property
    def n(self) -> float:
        n: float = self.true.n
        return n

    @property
    def simpler_first(self) -> tuple[Side, Side]:
        """Differences of entropies lose least on the side that has less."""
        in_order = self.true.entropy <= self.pred.entropy
        return (self.true, self.pred) if in_order else (self.pred, self.true)

    @cached_property
    def mutual_information(self) -> float:
        """It is in nats."""
        simpler, other = self.simpler_first
        return max(0.0, simpler.entropy - other.mixed / self.n) if self.n else 0.0


@dataclass(frozen=True)
class Chance:
    overlap: Overlap
    expected: float
    """The entropy of the simpler side given the other, averaged over all shuffles of the rows."""


def expected_entropy(side: Side, given: Side, sizes: range) -> float:
    """The part of `Chance.expected` that is due to some of the cluster sizes of `side`."""
    if not side.n:
        return 0.0
    span = slice(sizes.start, sizes.stop)
    histograms = side.sizes[span], side.repeats[span], given.sizes, given.repeats
    a, a_repeats, b, b_repeats = (column.astype(np.float64) for column in histograms)
    return expected_conditional_entropy(a, a_repeats, b, b_repeats, float(side.n))
