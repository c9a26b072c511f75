"""Sums of |x − y|, or of x ≠ y, along one sorted column. No pair is visited.

A column is its values, and the order of those that are not NaN. Each member has a weight and
belongs to a set, and `sums` has a row for each query and a column for each set from `first` on.
"""

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import filling_kernel, helper
from daskmetrics._kernels.lanes import prefetch

Column = tuple[Array, Array]
_AHEAD = 16


@helper
def _fetch_ahead(order: Array, at: int, values: Array, sums: Array) -> None:
    """Sorted queries lie all over the sums, which are larger than the caches."""
    query, n_sets = order[min(at + _AHEAD, len(order) - 1)], sums.shape[1]
    prefetch(values, query)
    for own in range(0, n_sets + 7, 8):
        prefetch(sums, query * n_sets + min(own, n_sets - 1))


@filling_kernel
def add_differences(
    queries: Column,
    members: Column,
    sets: Array,
    weights: Array,
    first: int,
    scale: float,
    room: Array,
    sums: Array,
) -> None:
    """It adds `scale` times the differences.

    A set's sum is a line in x between two of its members, and each of those bends it.
    Values are taken from one of the set's own, so that no digit is lost far from the origin.
    """
    (xs, x_order), (ys, y_order), n_sets = queries, members, sums.shape[1]
    origins, slopes, bases = room[0], room[1], room[2]
    for own in range(n_sets):
        origins[own] = slopes[own] = bases[own] = 0
    for member in range(len(ys)):
        own = sets[member] - first
        if 0 <= own < n_sets and ys[member] == ys[member]:
            if slopes[own] == 0:
                origins[own] = ys[member]
            slopes[own] -= weights[member]
            bases[own] += weights[member] * (ys[member] - origins[own])
    passed = 0
    for at in range(len(x_order)):
        query = x_order[at]
        x = xs[query]
        _fetch_ahead(x_order, at, xs, sums)
        while passed < len(y_order) and ys[y_order[passed]] < x:
            member = y_order[passed]
            passed += 1
            later = y_order[min(passed + _AHEAD, len(y_order) - 1)]
            prefetch(ys, later)
            prefetch(sets, later)
            prefetch(weights, later)
            own = sets[member] - first
            if 0 <= own < n_sets:
                slopes[own] += 2 * weights[member]
                bases[own] -= 2 * weights[member] * (ys[member] - origins[own])
        for own in range(n_sets):
            sums[query, own] += scale * ((x - origins[own]) * slopes[own] + bases[own])


@filling_kernel
def add_mismatches(
    queries: Column,
    members: Column,
    sets: Array,
    weights: Array,
    first: int,
    room: Array,
    sums: Array,
) -> None:
    """A set's sum is its weight, less that of its members in the query's category."""
    (xs, x_order), (ys, y_order), n_sets = queries, members, sums.shape[1]
    totals, equal = room[0], room[1]
    for own in range(n_sets):
        totals[own] = 0
    for at in range(len(y_order)):
        own = sets[y_order[at]] - first
        if 0 <= own < n_sets:
            totals[own] += weights[y_order[at]]
    passed = 0
    for at in range(len(x_order)):
        query = x_order[at]
        _fetch_ahead(x_order, at, xs, sums)
        if at == 0 or xs[query] != xs[x_order[at - 1]]:
            for own in range(n_sets):
                equal[own] = 0
            while passed < len(y_order) and ys[y_order[passed]] <= xs[query]:
                member = y_order[passed]
                passed += 1
                own = sets[member] - first
                if ys[member] == xs[query] and 0 <= own < n_sets:
                    equal[own] += weights[member]
        for own in range(n_sets):
            sums[query, own] += totals[own] - equal[own]
