"""How sparse each cluster is inside, and how dense the way to the next, after Moulavi et al."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.columns import Column, Columns, Describes
from daskmetrics._core.features import dense, joined_fields, slabs
from daskmetrics._groups.gathered import Gathered
from daskmetrics._kernels import Array
from daskmetrics._kernels.spanning_trees import (
    core_squares,
    least_reachabilities,
    round_off,
    spanning_tree,
)


def _unit(length: float) -> float:
    """A power of two near it. Dividing by that rounds nothing, and keeps squares in range."""
    return float(np.ldexp(1.0, np.frexp(length)[1])) if length else 1.0


def without_leaves(parents: Array, weights: Array, by_order: bool) -> tuple[Array, float]:
    """The internal rows of a tree whose root is row 0, and the longest edge between them."""
    n = len(parents)
    is_internal = np.bincount(parents[1:], minlength=n) + (np.arange(n) > 0) > 1
    inside = (is_internal & is_internal[parents])[1:]
    longest = float(weights[1:][inside if inside.any() else ...].max())
    if n == 2:  # both rows are leaves, and hdbscan takes the first
        return np.arange(1 if by_order else 2), longest
    return np.flatnonzero(is_internal), longest


def densest_first(cores: Array, by_order: bool) -> Array:
    """The order that settles the last ties between edges. It rounds `cores` in place."""
    if by_order:
        return np.arange(len(cores))
    round_off(cores)
    return np.argsort(cores, kind="stable")


@dataclass(frozen=True)
class Trees:
    """Of some clusters' spanning trees. Their internal rows are those that are no leaves."""

    sparseness: Array
    """The longest edge between internal rows."""
    centres: Array
    """The internal row with the least core distance."""
    radii: Array
    least_cores: Array
    n_internal: Array
    positions: Array
    """Of the internal rows, cluster by cluster."""
    cores: Array

    @classmethod
    def of(cls, power: int, by_order: bool, place: int, rows: Gathered) -> Self:
        """By Euclidean distances. A core distance is their mean of the power -`power`."""
        rows.check_finite()
        given = dense(rows.X).astype(np.float64)
        # Sorted, so that not even exact ties depend on the order of the rows.
        order = np.arange(len(given)) if by_order else np.lexsort(given.T)
        unit = _unit(np.ptp(given, axis=0).max())
        squares = core_squares(given[order] / unit, power)
        ranked = densest_first(squares, by_order)
        order, squares = order[ranked], squares[ranked]
        X = given[order] / unit
        internal, longest = without_leaves(*spanning_tree(X, squares, by_order), by_order)
        cores = np.sqrt(squares[internal]) * unit
        centre = internal[cores.argmin()]
        radius = np.linalg.norm(X[internal] - X[centre], axis=1).max()
        facts = np.sqrt(longest) * unit, X[centre] * unit, radius * unit, cores.min(), len(cores)
        sparseness, centres, radii, least, count = (np.array([fact]) for fact in facts)
        return cls(sparseness, centres, radii, least, count, rows.positions[order][internal], cores)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*joined_fields(parts))


@dataclass(frozen=True)
class Balls:
    """Around each cluster's internal rows, in a unit that suits them all."""

    centres: Array
    radii: Array
    least_cores: Array
    unit: float

    @classmethod
    def of(cls, trees: Trees) -> Self:
        unit = _unit(max(np.ptp(trees.centres, axis=0).max(), trees.radii.max()))
        return cls(trees.centres / unit, trees.radii / unit, trees.least_cores / unit, unit)

    def rivals(self, clusters: range) -> tuple[Array, Array]:
        """A separation that each of some clusters has at most, and which ones may give less."""
        from scipy.spatial.distance import cdist

        limits, needed = np.empty(len(clusters)), np.zeros(len(self.radii), bool)
        for slab in slabs(len(clusters), len(self.radii)):
            own = np.array(clusters[slab])
            gaps = cdist(self.centres[own], self.centres)
            cores = np.maximum(self.least_cores[own, None], self.least_cores)
            cores[np.arange(len(own)), own] = np.inf
            limits[slab] = np.maximum(gaps, cores).min(axis=1)
            least = gaps * (1 - 1e-9) - (self.radii[own, None] + self.radii) * (1 + 1e-9)
            needed |= (np.maximum(least, cores) < limits[slab, None]).any(axis=0)
        return limits, needed


@dataclass(frozen=True)
class InternalRows:
    shard: int
    X: Array
    cores: Array
    owners: Array

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        X, cores, owners = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("X", "cores", "owners")
        )
        return cls(parts[0].shard, X, cores, owners)


@dataclass(frozen=True)
class Meetings:
    """Each shard has the internal rows of some clusters, and of some of their rivals."""

    balls: Balls
    limits: Array
    shards: Sequence[tuple[range, Array]]
    positions: Array
    """Of all internal rows, ascending."""
    cores: Array
    owners: Array

    def split(self, key: str, block: Block, shards: range) -> list[InternalRows]:
        span = slice(
            *self.positions.searchsorted([block.start, block.start + len(block.pred.keys)])
        )
        X = dense(block.features[self.positions[span] - block.start]).astype(np.float64)
        cores, owners, pieces = self.cores[span] / self.balls.unit, self.owners[span], []
        for shard in shards:
            own, rivals = self.shards[shard]
            wanted = np.isin(owners, rivals) | ((owners >= own.start) & (owners < own.stop))
            rows = np.flatnonzero(wanted & (cores < self.limits[own.start : own.stop].max()))
            pieces.append(InternalRows(shard, X[rows] / self.balls.unit, cores[rows], owners[rows]))
        return pieces

    def separate(self, rows: InternalRows) -> list[tuple[Array, Array]]:
        own, order = self.shards[rows.shard][0], np.lexsort((rows.cores, rows.owners))
        clusters, starts = np.unique(rows.owners[order], return_index=True)
        is_own = (clusters >= own.start) & (clusters < own.stop)
        least = least_reachabilities(
            rows.X[order],
            rows.cores[order],
            np.append(starts, len(order)),
            self.balls.centres[clusters],
            self.balls.radii[clusters],
            self.limits[clusters] * is_own,
        )
        return [(clusters[is_own], least[is_own])]


VALIDITY = Column(
    name="dbcv",
    kind="number",
    meaning="Its validity by density, from -1 to 1. Higher is better.",
    worse="lower",
    precedence=4,
    is_of_features=True,
)
SPARSENESS = Column(name="sparseness", kind="number", meaning="The widest gap within it.")
SEPARATION = Column(
    name="separation", kind="number", meaning="The narrowest gap to another cluster."
)
COLUMNS = VALIDITY, SPARSENESS, SEPARATION


@dataclass(frozen=True)
class Densities(Describes):
    labels: Array
    sizes: Array
    validities: Array
    """NaN for noise, and 0 for a cluster of one row."""
    sparseness: Array
    """In the distance's own unit, like the separations, even where validities take squares."""
    separations: Array
    n: int
    """With the noise."""

    def cluster_columns(self) -> Columns:
        values = {
            VALIDITY: self.validities,
            SPARSENESS: self.sparseness,
            SEPARATION: self.separations,
        }
        return Columns(self.labels, self.sizes, values)
