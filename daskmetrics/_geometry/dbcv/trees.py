"""How sparse each cluster is inside, by its spanning tree, after Moulavi et al."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from daskmetrics._core.features import dense, joined_fields, slabs
from daskmetrics._engine.worker import stop_if_cancelled, tracked
from daskmetrics._groups.gathered import Gathered
from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import HEIGHT
from daskmetrics._kernels.dbcv.spanning_trees import (
    bare_tree,
    core_squares,
    join_rows,
    laid_out,
    round_off,
)

_STEP_SECONDS = 0.05  # for which a task computes before it sees whether it must stop


def euclidean_seconds(n_features: int) -> float:
    """Roughly how long the kernels take for one distance."""
    return 2e-10 * (n_features + 10)


def per_step(seconds: float) -> int:
    """How many distances make a step, if each takes so long."""
    return max(1, int(_STEP_SECONDS / seconds))


def steps(n: int, seconds: float, multiple: int = 1) -> list[slice]:
    """Runs of the rows of a cluster, for work in which each of its distances takes so long."""
    length = multiple * max(1, per_step(seconds) // (n * multiple))
    return list(slabs(n, 1, length))


def in_stages(value: Any, *stages: Callable[[Any], Any]) -> Any:
    """Each takes what the one before gives, and is an equal share of the progress."""
    for stage in tracked(stages):
        value = stage(value)
    return value


def unit_near(length: float) -> float:
    """Gives a power of two near `length`. Dividing by it keeps squares in range, and is exact."""
    return float(np.ldexp(1.0, np.frexp(length)[1])) if length else 1.0


def by_coordinates(X: Array) -> Array:
    """The order of `np.lexsort(X.T)`, so that not even exact ties depend on that of the rows."""
    order = np.argsort(X[:, -1])
    if np.all((last := X[order, -1])[:-1] < last[1:]):
        return order
    order = np.arange(len(X))
    for columns in slabs(X.shape[1], len(X)):
        stop_if_cancelled()
        order = order[np.lexsort(X[order, columns].T)]
    return order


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
    n_internal: Array
    positions: Array
    """The positions of the internal rows, by cluster and then by core distance."""
    cores: Array

    @classmethod
    def of(cls, sparseness: float, positions: Array, cores: Array) -> Self:
        """One tree, from its internal rows."""
        order = np.argsort(cores, kind="stable")
        return cls(np.array([sparseness]), np.array([len(cores)]), positions[order], cores[order])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**joined_fields(parts))


def euclidean_tree(power: int, by_order: bool, place: int, rows: Gathered) -> Trees:
    """A core distance is a power mean, of exponent -`power`."""
    rows.check_finite()
    X = dense(rows.X).astype(np.float64)
    X /= (unit := unit_near(np.ptp(X, axis=0).max()))
    order, squares, longest = in_stages(
        np.arange(len(X)) if by_order else by_coordinates(X),
        partial(_by_density, X, power, by_order),
        partial(_internal_rows, X, by_order),
    )
    return Trees.of(np.sqrt(longest) * unit, rows.positions[order], np.sqrt(squares) * unit)


def _by_density(X: Array, power: int, by_order: bool, order: Array) -> tuple[Array, Array]:
    """Gives the order in which the tree takes the rows, and their squared core distances."""
    layout, squares = laid_out(X[order]), np.empty(len(X))
    for some in tracked(steps(len(X), euclidean_seconds(X.shape[1]), HEIGHT)):
        squares[some] = core_squares(*layout, some.start, some.stop, power)
    ranked = densest_first(squares, by_order)
    return order[ranked], squares[ranked]


def _internal_rows(
    X: Array, by_order: bool, ranked: tuple[Array, Array]
) -> tuple[Array, Array, float]:
    """Gives those of the ranked rows that are internal, and the longest squared edge."""
    order, squares = ranked
    layout, (integers, floats), place = laid_out(X[order]), bare_tree(squares), 0
    runs = steps(len(X), euclidean_seconds(X.shape[1]))
    for some in tracked(runs, None if by_order else [len(X) - some.start for some in runs]):
        place = join_rows(*layout, integers, floats, some.start, some.stop, place, by_order)
    internal, longest = without_leaves(integers[0], floats[0], by_order)
    return order[internal], squares[internal], longest
