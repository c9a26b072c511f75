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
    """Gives a power of two near `length`. Dividing by it keeps squares in range, and is exact."""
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
    """What is kept of some clusters' spanning trees. A row that is no leaf is *internal*."""

    sparseness: Array
    """The longest edge between internal rows."""
    centres: Array
    """The internal row with the least core distance."""
    radii: Array
    least_cores: Array
    n_internal: Array
    positions: Array
    """The positions of the internal rows, cluster by cluster."""
    cores: Array

    @classmethod
    def of(cls, power: int, by_order: bool, place: int, rows: Gathered) -> Self:
        """Builds one Euclidean tree. A core distance is a power mean, of exponent -`power`."""
        rows.check_finite()
        given = dense(rows.X).astype(np.float64)
        # Sorted, so that not even exact ties depend on the order of the rows.
        order = np.arange(len(given)) if by_order else np.lexsort(given.T)
        unit = _unit(np.ptp(given, axis=0).max())
        squares = core_squares(given[order] / unit, power)
        ranked = densest_first(squares, by_order)
        order, squares = order[ranked], squares[ranked]
        X = given[order] / unit
        parents, weights = spanning_tree(X, squares, by_order)
        internal, longest = without_leaves(parents, weights, by_order)
        cores = np.sqrt(squares[internal]) * unit
        centre = internal[cores.argmin()]
        radius = np.linalg.norm(X[internal] - X[centre], axis=1).max()
        return cls(
            sparseness=np.array([np.sqrt(longest) * unit]),
            centres=np.array([X[centre] * unit]),
            radii=np.array([radius * unit]),
            least_cores=np.array([cores.min()]),
            n_internal=np.array([len(cores)]),
            positions=rows.positions[order][internal],
            cores=cores,
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**joined_fields(parts))


@dataclass(frozen=True)
class Balls:
    """A ball encloses each cluster's internal rows. Lengths are multiples of `unit`."""

    centres: Array
    radii: Array
    least_cores: Array
    unit: float

    @classmethod
    def of(cls, trees: Trees) -> Self:
        unit = _unit(max(np.ptp(trees.centres, axis=0).max(), trees.radii.max()))
        return cls(trees.centres / unit, trees.radii / unit, trees.least_cores / unit, unit)

    def rivals(self, clusters: range) -> tuple[Array, Array]:
        """Gives an upper limit on each one's separation, and the *rivals* that may lower it."""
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
    """The positions of all internal rows, ascending."""
    cores: Array
    owners: Array

    def split(self, key: str, block: Block, shards: range) -> list[InternalRows]:
        span, places = block.find(self.positions)
        X = dense(block.features[places]).astype(np.float64)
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
            np.where(is_own, self.limits[clusters], 0.0),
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
    """It and the separations are in the distance's unit, even where validities take squares."""
    separations: Array
    n: int
    """The number of rows, including the noise."""

    def cluster_columns(self) -> Columns:
        values = {
            VALIDITY: self.validities,
            SPARSENESS: self.sparseness,
            SEPARATION: self.separations,
        }
        return Columns(self.labels, self.sizes, values)
