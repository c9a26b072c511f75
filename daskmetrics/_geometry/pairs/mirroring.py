"""Two panels of rows against each other, where one distance can count for both of its rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskmetrics._core.features import squared_norms
from daskmetrics._core.labels import locate
from daskmetrics._geometry.pairs.pairwise import DistanceSums, Pairwise
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._kernels import Array
from daskmetrics._kernels.moments import group_rows

_SHORTEST_MIRRORED = 18
_FARTHEST_MIRRORED = 4


@dataclass(frozen=True)
class HeldPanel:
    """Holds a panel's rows in order of cluster.

    A *run* is the entries that the rows of one cluster, the source, have for one target cluster.
    """

    wanted: Wanted
    order: Array
    """Each row's place before the sorting."""
    targets: Array
    sources: Array
    edges: Array
    """Where each run begins, and the last ends."""
    whole: Array
    """Whether a run has all the panel's rows of its cluster, and so can serve the target's rows."""

    @classmethod
    def of(cls, pairwise: Pairwise, queries: Queries) -> Self:
        moments = pairwise.moments
        order, starts = group_rows(queries.own, moments.k)
        wanted = pairwise.want(queries.select(order))
        targets, sources = wanted.clusters, wanted.queries.own[wanted.rows]
        firsts = np.flatnonzero(np.diff(targets, prepend=-1) | np.diff(sources, prepend=-1))
        targets, sources, edges = targets[firsts], sources[firsts], np.append(firsts, len(targets))
        whole = np.diff(edges) >= np.maximum(np.diff(starts)[sources], _SHORTEST_MIRRORED)
        # Rows are centred on the target, which must be near enough to keep the source's digits.
        gaps = squared_norms(moments.centres[targets[whole]] - moments.centres[sources[whole]])
        whole[whole] = gaps <= _FARTHEST_MIRRORED**2 * moments.variances[sources[whole]]
        return cls(wanted, order, targets, sources, edges, whole)

    def unsorted(self, queries: Queries) -> Wanted:
        """Gives the same entries for the rows in their original order."""
        rows = replace(queries, X=None)
        return Wanted(rows, self.order[self.wanted.rows], self.wanted.starts)

    def _segments(self, served: Array, mirrored: Array, mirrors: Array) -> Array:
        """Tells `sum_distances` which runs to compute.

        The `served` runs are left out, since their sums come from the other side. The `mirrored`
        ones also fill the ranges `mirrors` of the other side. The rest are joined with neighbours.
        """
        table = np.zeros((len(self.targets), 5), np.int64)
        table[:, 0], table[:, 1], table[mirrored, 3:] = self.targets, self.edges[:-1], mirrors
        alone = np.zeros(len(table), bool)
        alone[mirrored] = alone[served] = True
        begins = alone | np.roll(alone, 1) | (np.diff(self.targets, prepend=-1) > 0)
        table[begins, 2] = np.append(table[begins, 1], self.edges[-1])[1:]
        begins[served] = False
        return table[begins]


def meet(
    pairwise: Pairwise, first: HeldPanel, second: HeldPanel | None
) -> tuple[DistanceSums, ...]:
    """Sums each panel's distances to the other's rows, or a single panel's to its own."""
    other = second or first
    there = pairwise.zero_sums(first.wanted)
    back = pairwise.zero_sums(second.wanted) if second else there
    rows, members = first.wanted.queries, other.wanted.queries
    mirror = other.wanted.rows, back.sums
    if not pairwise.takes_segments(rows.X):
        symmetric = second and pairwise.distance.is_symmetric
        pairwise.add(first.wanted, there, members, mirror=mirror if symmetric else None)
        if second and not symmetric:
            pairwise.add(second.wanted, back, rows)
        return there, back
    k, none = np.int64(pairwise.moments.k), np.empty(0, int)
    if second:
        mirrored = np.flatnonzero(first.whole)
    else:  # within a panel, only one of two opposite runs serves the other
        mirrored = np.flatnonzero(first.whole & (first.sources < first.targets))
    served = locate(
        first.sources[mirrored] * k + first.targets[mirrored], other.targets * k + other.sources
    )
    mirrored, served = mirrored[served >= 0], served[served >= 0]
    mirrors = other.edges[served[:, None] + [0, 1]]
    segments = first._segments(none if second else served, mirrored, mirrors)
    pairwise.add(first.wanted, there, members, segments=segments, mirror=mirror)
    if second:
        pairwise.add(
            second.wanted, back, rows, segments=second._segments(served, none, mirrors[:0])
        )
    return there, back
