"""How much of the edges' weight each cluster has, and how much of that leaves it.

Those are the margin and the diagonal of the weighted table of the ends' clusters. Its other cells
are not needed, and would be as many as the edges.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from daskmetrics._core.columns import Column, Columns, Describes
from daskmetrics._core.labels import encode
from daskmetrics._engine.statistic import Recipe, Scope, statistic, with_groups
from daskmetrics._geometry.graphs.edges import Links, over_edges
from daskmetrics._geometry.graphs.nodes import NODES, NODES_IN_GROUPS, Nodes
from daskmetrics._kernels import Array

CONDUCTANCE = Column(
    name="conductance",
    kind="number",
    meaning="The weight of the edges that leave it, over that of its own rows or, if less, of all "
    "the others. Lower is better.",
    worse="higher",
    precedence=4,
)


@dataclass(frozen=True)
class Sums:
    """For each cluster that has an edge, the weight at its ends of those within and those cut."""

    clusters: Array
    insides: Array
    cuts: Array

    @classmethod
    def of(cls, k: int, links: Links) -> Self:
        (one, other), weights = links.clusters, links.weights
        if k > len(one):
            clusters, places = encode(np.concatenate([one, other]))
            one, other = places.reshape(2, -1)
        else:
            clusters = np.arange(k)
        are_cut = one != other
        both = sum(
            np.bincount(2 * ends.astype(int) + are_cut, weights, 2 * len(clusters))
            for ends in (one, other)
        )
        return cls(clusters.astype(np.int64), *np.reshape(both, (-1, 2)).T.astype(np.float64))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        clusters, places = encode(np.concatenate([part.clusters for part in parts]), in_runs=True)
        return cls(
            clusters,
            np.bincount(places, np.concatenate([part.insides for part in parts]), len(clusters)),
            np.bincount(places, np.concatenate([part.cuts for part in parts]), len(clusters)),
        )


@dataclass(frozen=True)
class Cuts(Describes):
    labels: Array
    sizes: Array
    conductances: Array
    total: float
    """Twice the weight of all edges."""
    inside: float
    """Twice that of the edges within clusters."""
    by_chance: float
    """The share that would lie within clusters if ends were paired at random."""

    @classmethod
    def of(cls, labels: Array, sizes: Array, insides: Array, cuts: Array) -> Self:
        """The sums are those of the labels, and then of the singletons."""
        volumes = insides + cuts
        total, k = float(volumes.sum()), len(labels)
        rests = total - volumes[:k]
        if k:  # subtracting would lose the digits of a small rest
            rests[volumes[:k].argmax()] = np.delete(volumes, volumes[:k].argmax()).sum()
        lesser = np.minimum(volumes[:k], rests)
        conductances = np.divide(cuts[:k], lesser, np.full(k, np.nan), where=lesser > 0)
        by_chance = float(np.square(volumes / total).sum()) if total else 0.0
        return cls(labels, sizes, conductances, total, float(insides.sum()), by_chance)

    def cluster_columns(self) -> Columns:
        return Columns(self.labels, self.sizes, {CONDUCTANCE: self.conductances})


def _cuts(scope: Scope, nodes: Nodes) -> Recipe[dict[Any, Cuts]]:
    k = len(sizes := nodes.sizes())
    sums: Sums = yield from over_edges(scope, nodes, partial(Sums.of, k), Sums.merge, 200 * k)
    insides, cuts = np.zeros((2, k))
    insides[sums.clusters], cuts[sums.clusters] = sums.insides, sums.cuts
    return {
        group: Cuts.of(nodes.labels[named], sizes[named], insides[own], cuts[own])
        for group, own, named in nodes.by_group(k)
    }


def _of_groups(scope: Scope) -> Recipe[dict[Any, Cuts]]:
    return (yield from _cuts(scope, (yield from NODES_IN_GROUPS)))


@with_groups(_of_groups)
@statistic
def CUTS(scope: Scope) -> Recipe[Cuts]:
    return (yield from _cuts(scope, (yield from NODES)))[None]
