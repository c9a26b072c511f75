"""How dense the way from each cluster to the next is. Internal rows meet where they were left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, Self

import numpy as np

from daskmetrics._core.block import Features
from daskmetrics._core.features import dense, joined_fields, slabs
from daskmetrics._engine.worker import stop_if_cancelled, tracked
from daskmetrics._geometry.dbcv.trees import Trees, euclidean_seconds, per_step, unit_near
from daskmetrics._groups.gathered import Gathered
from daskmetrics._kernels import Array
from daskmetrics._kernels.dbcv.separations import Side, lower_separations

_ROWS_PER_CLUSTER = 16  # that take as long to meet as it does by itself


@dataclass(frozen=True)
class Outlines:
    """All that the client learns of some clusters' trees. A ball encloses their internal rows."""

    sparseness: Array
    n_internal: Array
    centres: Array
    """The internal row with the least core distance. It has no features if no ball is of use."""
    radii: Array
    least_cores: Array

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**joined_fields(parts))

    @property
    def unit(self) -> float:
        """Lengths are compared as its multiples."""
        return unit_near(max(np.ptp(self.centres, axis=0).max(), self.radii.max()))


@dataclass(frozen=True)
class InternalRows:
    """The internal rows of some clusters, by cluster and then by core distance."""

    X: Features
    cores: Array
    positions: Array
    starts: Array
    """The first row of each cluster, and the end of the last."""
    clusters: Array
    """Their numbers among the scored clusters."""
    centres: Array
    radii: Array

    def owners(self) -> Array:
        return np.repeat(self.clusters, np.diff(self.starts))

    def each(self) -> list[Self]:
        return [self._run(*ends) for ends in pairwise(self.starts.tolist())]

    def runs(self, length: int, rows_per_cluster: int = 0) -> list[Self]:
        """Runs of at most `length` rows. Each cluster counts as some more."""
        extra = np.repeat(np.arange(len(self.clusters)) * rows_per_cluster, np.diff(self.starts))
        firsts = np.flatnonzero(np.diff((np.arange(len(extra)) + extra) // length, prepend=-1))
        return [self._run(*ends) for ends in pairwise([*firsts.tolist(), len(extra)])]

    def _run(self, start: int, stop: int) -> Self:
        first, end = self.starts.searchsorted(start, "right") - 1, self.starts.searchsorted(stop)
        rows, own = slice(start, stop), slice(first, end)
        return type(self)(
            X=self.X[rows],
            cores=self.cores[rows],
            positions=self.positions[rows],
            starts=self.starts[first : end + 1].clip(start, stop) - start,
            clusters=self.clusters[own],
            centres=self.centres[own],
            radii=self.radii[own],
        )

    def side(self) -> Side:
        return dense(self.X), self.cores, self.starts, self.clusters, self.centres, self.radii


def internal_rows(
    has_balls: bool, first: int, trees: Trees, shard: Gathered
) -> tuple[Outlines, InternalRows]:
    """What goes to the client, and what stays, of a shard whose first cluster is `first`."""
    order, k = np.argsort(shard.positions), len(trees.n_internal)
    X = shard.X[order[shard.positions[order].searchsorted(trees.positions)]]
    starts = np.append(0, np.cumsum(trees.n_internal))
    centres, radii = np.empty((k, X.shape[1] if has_balls else 0)), np.zeros(k)
    for place, (start, stop) in enumerate(pairwise(starts.tolist()) if has_balls else ()):
        stop_if_cancelled()
        offsets = dense(X[start:stop]).astype(np.float64)
        centres[place] = offsets[0]
        offsets -= centres[place]
        offsets /= (unit := unit_near(max(offsets.max(), -offsets.min())))
        radii[place] = math.sqrt(np.einsum("ij,ij->i", offsets, offsets).max()) * unit
    outlines = Outlines(
        trees.sparseness, trees.n_internal, centres, radii, trees.cores[starts[:-1]]
    )
    clusters = np.arange(first, first + k)
    return outlines, InternalRows(X, trees.cores, trees.positions, starts, clusters, centres, radii)


@dataclass(frozen=True)
class Balls:
    """Those of `Outlines`, in multiples of their unit."""

    centres: Array
    radii: Array
    least_cores: Array
    n_internal: Array

    @classmethod
    def of(cls, outlines: Outlines, unit: float) -> Self:
        lengths = outlines.centres, outlines.radii, outlines.least_cores
        centres, radii, least_cores = (values / unit for values in lengths)
        return cls(centres, radii, least_cores, outlines.n_internal)

    def rivals(self, firsts: Array, clusters: range) -> tuple[Array, Array]:
        """Gives an upper limit on each one's separation, which only its *rivals* may lower.

        It also counts the pairs of their rows and their rivals' rows, in each band of clusters.
        Those begin at `firsts`.
        """
        from scipy.spatial.distance import cdist

        (k, d), limits = self.centres.shape, np.empty(len(clusters))
        n_pairs = np.zeros(k)
        for slab in tracked(list(slabs(len(clusters), k * (1 + d // 256)))):
            own = np.array(clusters[slab])
            gaps = cdist(self.centres[own], self.centres)
            cores = np.maximum(self.least_cores[own, None], self.least_cores)
            cores[np.arange(len(own)), own] = np.inf
            limits[slab] = np.maximum(gaps, cores).min(axis=1)
            least = gaps * (1 - 1e-9) - (self.radii[own, None] + self.radii) * (1 + 1e-9)
            are_rivals = np.maximum(least, cores) < limits[slab, None]
            n_pairs += (are_rivals * self.n_internal[own, None]).sum(axis=0)
        return limits, np.add.reduceat(n_pairs * self.n_internal, firsts)


class Meeting(Protocol):
    """How the internal rows of different clusters are compared."""

    def cut(self, rows: InternalRows) -> list[InternalRows]:
        """Runs so short that two of them meet in a step."""

    def meet(self, ours: InternalRows, theirs: InternalRows, least: Array) -> object:
        """Lowers `least` by the pairs in which our row has the earlier cluster."""


@dataclass(frozen=True)
class EuclideanMeeting:
    """It measures only rows of rivals that face each other. Lengths are multiples of `unit`."""

    unit: float

    def cut(self, rows: InternalRows) -> list[InternalRows]:
        # Twice the usual step, since most pairs are skipped.
        n_distances = 2 * per_step(euclidean_seconds(rows.X.shape[1]))
        return rows.runs(math.isqrt(n_distances) + 1, _ROWS_PER_CLUSTER)

    def meet(self, ours: InternalRows, theirs: InternalRows, least: Array) -> tuple[int, int]:
        return lower_separations(ours.side(), theirs.side(), self.unit, least)


@dataclass(frozen=True)
class Separations:
    """Some clusters, each with its least reachability to some others."""

    clusters: Array
    least: Array

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        both = joined_fields(parts)
        order = np.lexsort((both["least"], both["clusters"]))
        clusters, firsts = np.unique(both["clusters"][order], return_index=True)
        return cls(clusters, both["least"][order[firsts]])


def separate(
    meeting: Meeting, limits: Array, pair: Array, *bands: list[InternalRows]
) -> Separations:
    """What two bands of shards show below the limits, or one band by itself."""
    runs = [[run for shard in band for run in meeting.cut(shard)] for band in bands]
    ours, theirs = runs[0], runs[-1]
    ends = np.array([run.clusters[-1] for run in theirs])
    firsts = ends.searchsorted([run.clusters[0] for run in ours], "right").tolist()
    least = limits.copy()
    for place in tracked(range(len(ours)), [len(theirs) - first + 1 for first in firsts]):
        for other in tracked(theirs[max(firsts[place], place if theirs is ours else 0) :]):
            meeting.meet(ours[place], other, least)
    lowered = np.flatnonzero(least < limits)
    return Separations(lowered, least[lowered])
