"""A zone is the members of a cluster that are nearest to one point, its anchor.

Its mean and variance stand in for those members. docs/design.md has the formulas.
In both kernels, the j-th cluster has the entries `starts[j]` to `starts[j + 1]` of a list.
"""

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import (
    HEIGHT,
    SQUARES,
    aligned,
    centre_row,
    centre_rows,
    deposit,
    fill_last_bank,
    fill_tile,
    prefetch_rows,
)
from daskmetrics._kernels.compiler import helper, kernel
from daskmetrics._kernels.lanes import MOST_LANES, below, least, lesser, load, lowest_bit, width


@helper
def _room(starts: Array, centres: Array) -> tuple[Array, Array, Array, int]:
    """Allocates the queries, the banks of any cluster, and a line of squares for each query."""
    n_columns, step = centres.shape[1] + 2, MOST_LANES
    for j in range(len(centres)):
        step = max(step, -((starts[j] - starts[j + 1]) // MOST_LANES) * MOST_LANES)
    Q = np.empty((HEIGHT, n_columns), centres.dtype)
    return Q, aligned(step * n_columns, centres), aligned(HEIGHT * step, centres), step


@helper
def _deposit_all(points: Array, centre: Array, Q: Array, banks: Array) -> None:
    for place in range(len(points)):
        centre_row(points[place], centre, Q, 0)
        deposit(Q, 0, banks, place, SQUARES)
    fill_last_bank(banks, len(points), Q.shape[1])


@helper
def _fill_lines(Q: Array, banks: Array, n_points: int, lines: Array, step: int) -> None:
    for place in range(0, n_points, width(banks)):
        fill_tile(Q, 0, banks, place, lines[place:], step, SQUARES)


@kernel
def sum_zones(
    X: Array,
    weights: Array | None,
    members: Array,
    member_starts: Array,
    anchors: Array,
    starts: Array,
    centres: Array,
) -> Array:
    """Gives each zone's sum of offsets from its anchor, their sum of squares, and its weight."""
    d, w = X.shape[1], width(centres)
    (Q, banks, lines, step), sums = _room(starts, centres), np.zeros((len(anchors), d + 2))
    for j in range(len(centres)):
        rows, count = members[member_starts[j] : member_starts[j + 1]], starts[j + 1] - starts[j]
        if len(rows):
            _deposit_all(anchors[starts[j] : starts[j + 1]], centres[j], Q, banks)
        for first in range(0, len(rows), HEIGHT):
            some = rows[first : first + HEIGHT]
            prefetch_rows(X, members, member_starts[j] + first + HEIGHT, HEIGHT)
            centre_rows(X, some, centres[j], Q)
            _fill_lines(Q, banks, count, lines, step)
            for i in range(len(some)):
                lowest = load(lines, i * step)
                for place in range(w, count, w):
                    lowest = lesser(lowest, load(lines, i * step + place))
                zone, nearest, square = starts[j], -least(lowest), 0.0
                for place in range(0, count, w):
                    ties = ~below(load(lines, i * step + place) * -1.0, nearest) & ((1 << w) - 1)
                    if ties:
                        zone += place + lowest_bit(ties)
                        break
                weight = 1.0 if weights is None else weights[some[i]]
                for f in range(d):
                    offset = np.float64(X[some[i], f]) - np.float64(anchors[zone, f])
                    sums[zone, f] += weight * offset
                    square += offset * offset
                sums[zone, d] += weight * square
                sums[zone, d + 1] += weight
    return sums


@kernel
def average_over_zones(
    queries: Array,
    rows: Array,
    row_starts: Array,
    spreads: Array,
    zones: tuple[Array, Array, Array, Array],
    centres: Array,
) -> Array:
    """Each entry's mean distance to its cluster, and below it how much of that is conjecture.

    `zones` holds their means, as offsets from `centres`, their shares, variances and `starts`.
    """
    (means, shares, variances, starts), d = zones, centres.shape[1]
    (Q, banks, lines, step), found = _room(starts, centres), np.empty((2, len(rows)))
    origin = np.zeros(d, centres.dtype)
    for j in range(len(centres)):
        own, end = slice(starts[j], starts[j + 1]), row_starts[j + 1]
        if row_starts[j] < end:
            _deposit_all(means[own], origin, Q, banks)
        for first in range(row_starts[j], end, HEIGHT):
            prefetch_rows(queries, rows, first + HEIGHT, HEIGHT)
            centre_rows(queries, rows[first : min(end, first + HEIGHT)], centres[j], Q)
            _fill_lines(Q, banks, starts[j + 1] - starts[j], lines, step)
            for entry in range(first, min(end, first + HEIGHT)):
                squares = lines[(entry - first) * step :]
                found[0, entry], found[1, entry] = _average(
                    squares, shares[own], variances[own], spreads[entry], d
                )
    return found


@helper
def _average(
    squares: Array, shares: Array, variances: Array, spread: float, d: int
) -> tuple[float, float]:
    mean = scale = between = 0.0
    for c in range(len(shares)):
        mean += shares[c] * (squares[c] + variances[c])
        scale += shares[c] * (squares[c] + variances[c]) * variances[c]
    for c in range(len(shares)):
        between += shares[c] * (squares[c] + variances[c] - mean) ** 2
    # Without the cluster's Var[D²], take its zones to be round.
    rate = 4 / d if np.isnan(spread) or scale == 0 else max(0.0, spread - between) / scale
    average = doubt = 0.0
    for c in range(len(shares)):
        square = squares[c] + variances[c]
        loss = variances[c] / (4 * square + 2.5 * rate * variances[c] + 1e-300)
        lowered = square * (1 - rate * loss)
        distance = shares[c] * np.sqrt(lowered if lowered > squares[c] else np.float64(squares[c]))
        average += distance
        doubt += distance * loss
    return average, doubt
