"""A few weighted points in place of each cluster's members, which give any row an estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.features import joined_fields, squared_norms
from daskmetrics._core.table import total_by
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.pairwise import Pairwise
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._kernels import Array
from daskmetrics._kernels.moments import group_rows
from daskmetrics._kernels.zones import average_over_zones, sum_zones

_RIVAL = 1.1  # a cluster up to this much farther than the nearest may turn out to be nearer


class StandIns(Protocol):
    @property
    def counts(self) -> Array:
        """How many each cluster has."""

    def average(self, pairwise: Pairwise, wanted: Wanted, spreads: Array) -> Array:
        """Each entry's mean distance, and below it a number that grows with its likely error."""


def estimate(pairwise: Pairwise, stand_ins: StandIns, queries: Queries) -> tuple[RowScores, Array]:
    """The rows' silhouettes, and how much each is at risk of being wrong."""
    parts, risks = [], [np.empty(0)]
    for wanted, spreads in pairwise.want_in_runs(queries):
        own, rows = wanted.queries.own, wanted.rows
        means, doubts = stand_ins.average(pairwise, wanted, spreads)
        cost = float(np.diff(wanted.starts) @ stand_ins.counts)
        parts.append(
            RowScores.of(pairwise.moments.peers, wanted.queries, rows, wanted.clusters, means, cost)
        )
        scales = parts[-1].scales
        may_be_nearest = means <= _RIVAL * scales[rows]
        doubts = np.bincount(rows, np.where(may_be_nearest, doubts, 0.0), len(own))
        risks.append(np.divide(doubts, scales, out=np.zeros(len(own)), where=scales > 0))
    return RowScores.join(parts), np.concatenate(risks)


@dataclass(frozen=True)
class Members:
    """Some rows of each cluster, with the chance that each had of being picked."""

    rows: Queries
    chances: Array
    counts: Array

    @classmethod
    def pick(cls, moments: Moments, size: int, seed: int | None, block: Block) -> Self:
        """Picks about `size` a cluster by weight, half also by squared distance from its mean."""
        rows = Queries.of(moments.labels, block)
        sizes, variances = moments.sizes[rows.own], moments.variances[rows.own]
        squares = moments.squares_to_means(rows.X, np.arange(len(rows), dtype=np.int32), rows.own)
        known = (variances > 0) & moments.are_of_numbers
        remoteness = np.divide(squares, variances, out=np.ones(len(rows)), where=known)
        shares = size * rows.masses / moments.masses[rows.own]
        chances = np.where(sizes <= size, 1, np.minimum(1, shares * (1 + remoteness) / 2))
        picked = np.flatnonzero(rows.draws(seed, stream=0) < chances)
        counts = np.bincount(rows.own[picked], minlength=moments.k)
        return cls(rows.select(picked), chances[picked], counts)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        chances = np.concatenate([part.chances for part in parts])
        counts = np.asarray(sum(part.counts for part in parts))
        return cls(Queries.join([part.rows for part in parts]), chances, counts)

    def average(self, pairwise: Pairwise, wanted: Wanted, spreads: Array) -> Array:
        own, sizes = self.rows.own, pairwise.moments.sizes
        stood_for = self.rows.masses / self.chances
        shares = stood_for / total_by(own, stood_for, len(sizes))[own]
        found = pairwise.zero_sums(wanted)
        pairwise.add(wanted, found, self.rows, weights=shares)
        is_incomplete = (self.counts < sizes)[wanted.clusters]
        return np.stack([found.sums, np.where(is_incomplete, found.sums, 0.0)])


@dataclass(frozen=True)
class Anchors:
    """These points cut a range of clusters into zones: each member joins its nearest anchor."""

    X: Array
    starts: Array
    centres: Array
    first: int

    @classmethod
    def of(cls, pairwise: Pairwise, members: Members, clusters: range) -> Self:
        """The anchors are the members and the centre, so that every cluster has a zone."""
        rows, first = members.rows, clusters.start
        rows = rows.select((rows.own >= first) & (rows.own < clusters.stop))
        centres = pairwise.centres(rows.X.dtype)[first : clusters.stop]
        own = np.concatenate([rows.own - first, np.arange(len(clusters), dtype=np.int32)])
        order, starts = group_rows(own, len(clusters))
        return cls(
            np.concatenate([rows.X, centres.astype(rows.X.dtype)])[order], starts, centres, first
        )

    def sum(self, labels: Array, block: Block) -> Array:
        members, starts = group_rows(block.codes(labels), len(labels))
        return sum_zones(
            block.X, block.weights, members, starts[self.first :], self.X, self.starts, self.centres
        )

    def finish(self, sums: Array) -> "Zones":
        k, filled = len(self.centres), sums[:, -1] > 0
        own, sizes = np.repeat(np.arange(k), np.diff(self.starts))[filled], sums[filled, -1]
        offsets = sums[filled, :-2] / sizes[:, None]
        variances = np.maximum(sums[filled, -2] / sizes - squared_norms(offsets), 0)
        offsets += self.X[filled].astype(np.float64) - self.centres[own]
        shares = sizes / total_by(own, sizes, k)[own]
        means = offsets.astype(self.centres.dtype)
        return Zones(means, shares, variances, np.bincount(own, minlength=k))


@dataclass(frozen=True)
class Zones:
    """A zone is the members of a cluster that share an anchor. Zones are in order of cluster."""

    means: Array
    """The means are offsets from the cluster's centre."""
    shares: Array
    variances: Array
    counts: Array

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**joined_fields(parts))

    def average(self, pairwise: Pairwise, wanted: Wanted, spreads: Array) -> Array:
        X, starts = wanted.queries.X, np.append(0, np.cumsum(self.counts))
        zones = self.means, self.shares, self.variances, starts
        centres = pairwise.centres(X.dtype)
        return average_over_zones(X, wanted.rows, wanted.starts, np.array(spreads), zones, centres)
