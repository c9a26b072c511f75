"""Sums of distances from query rows to the members of clusters."""

from typing import Any, NamedTuple

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import (
    HEIGHT,
    MANHATTAN,
    PRODUCTS,
    aligned,
    centre_row,
    centre_rows,
    deposit,
    fill_last_bank,
    fill_tile,
    prefetch_rows,
)
from daskmetrics._kernels.compiler import filling_kernel, helper
from daskmetrics._kernels.lanes import (
    MOST_LANES,
    Lanes,
    below,
    least,
    lesser,
    load,
    lowest_bit,
    root,
    store,
    total,
    width,
)

_QUERIES = 8 * HEIGHT
_SLOTS = 1021
_ZERO: Any = np.int64(0)  # for a plain 0, numba would compile a helper once more


class _Room(NamedTuple):
    """The working arrays of `sum_distances`."""

    banks: Array
    counts: Array
    """The weight of the rows at each place of the banks."""
    held: Array
    """The first row at each place."""
    places: Array
    """The place of each row."""
    slots: Array
    """A hash table of places, by the norm of their rows."""
    Q: Array
    norm_bits: Array
    tile: Array
    totals: Array
    columns: Array
    column_sums: Array


def sum_distances(
    queries: Array,
    rows: Array,
    segments: Array,
    members: tuple[Array, Array, Array, Array],
    centres: Array,
    sums: Array,
    extremes: Array | None,
    mirror: tuple[Array, Array],
    query_weights: Array | None,
    method: int,
) -> None:
    """Sums distances in the precision of `centres`, which it subtracts to keep rounding small.

    `members` holds their features and weights, their order by cluster and where each starts in it.
    A segment is a cluster and a range of the `rows` that want it. Their results go to the same
    places in `sums` and, if given, `extremes` (least, greatest). It ends with a range of `mirror`,
    which lists members and takes their sums of the same distances, with any `query_weights`.
    """
    X, n_columns = members[0], centres.shape[1] + 2
    most = min(len(X), max(512, min(2048, (1 << 17) // n_columns)))
    most = -(-most // MOST_LANES) * MOST_LANES
    Q = np.empty((_QUERIES, n_columns), centres.dtype)
    room = _Room(
        banks=aligned(most * n_columns, centres),
        counts=aligned(most, centres),
        held=np.empty(most, np.int32),
        places=np.empty(len(X), np.int32),
        slots=np.zeros(_SLOTS, np.int64),
        Q=Q,
        norm_bits=Q[0, -1:].view(np.int32),
        tile=aligned(HEIGHT * MOST_LANES, centres),
        totals=aligned(_QUERIES * MOST_LANES, centres),
        columns=aligned(most, centres),
        column_sums=np.empty(most),
    )
    ends = np.searchsorted(segments[:, 0], np.arange(len(centres) + 1))
    found = sums, *mirror
    _sum_distances(
        queries,
        rows,
        segments,
        ends,
        members,
        centres,
        found,
        extremes,
        query_weights,
        room,
        method,
    )


@filling_kernel
def _sum_distances(
    queries: Array,
    rows: Array,
    segments: Array,
    ends: Array,
    members: tuple[Array, Array, Array, Array],
    centres: Array,
    found: tuple[Array, Array, Array],
    extremes: Array | None,
    query_weights: Array | None,
    room: _Room,
    method: int,
) -> None:
    (X, weights, order, starts), (sums, mirror_rows, mirror_sums) = members, found
    banks, counts, held, places, _, Q, _, tile, totals, columns, column_sums = room
    w, n_columns = width(centres), X.shape[1] + 2
    too_close = 1 / 256 if centres.itemsize == 4 else 1e-7
    for cluster in range(len(centres)):
        centre, begun = centres[cluster], starts[cluster]
        while begun < starts[cluster + 1] and ends[cluster] < ends[cluster + 1]:
            taken, n_held = _hold(
                X, order[begun : starts[cluster + 1]], weights, centre, room, method
            )
            for segment in range(ends[cluster], ends[cluster + 1]):
                end, mirror_first, mirror_end = (
                    segments[segment, 2],
                    segments[segment, 3],
                    segments[segment, 4],
                )
                n_mirrored = n_held if mirror_first < mirror_end else 0
                for place in range(n_mirrored):
                    column_sums[place] = 0
                for entry in range(segments[segment, 1], end, _QUERIES):
                    some = rows[entry : min(end, entry + _QUERIES)]
                    centre_rows(queries, some, centre, Q)
                    for place in range(min(_QUERIES, len(some) + HEIGHT) * w):
                        totals[place] = 0
                    for at in range(0, n_held, w):
                        floor = load(banks, (at + w) * n_columns - 2 * w) * too_close
                        column = floor * 0.0
                        for i in range(0, len(some), HEIGHT):
                            if at == 0:
                                prefetch_rows(queries, rows, entry + len(some) + i, HEIGHT)
                            fill_tile(Q, i, banks, at, tile, w, method)
                            if method == PRODUCTS and _is_any_below(tile, floor):
                                _subtract(queries, some[i:], X, held[at:n_held], tile, floor)
                            for r in range(min(HEIGHT, len(some) - i)):
                                line = load(tile, r * w)
                                line = line if method == MANHATTAN else root(line)
                                if query_weights is None:
                                    column = column + line
                                else:
                                    column = column + line * query_weights[some[i + r]]
                                line = load(totals, (i + r) * w) + line * load(counts, at)
                                store(totals, (i + r) * w, line)
                            if extremes is not None:
                                _widen(extremes[entry + i : entry + len(some)], tile)
                        store(columns, at, column)
                    for i in range(len(some)):
                        sums[entry + i] += total(load(totals, i * w))
                    for place in range(n_mirrored):
                        column_sums[place] += columns[place]
                for entry in range(mirror_first, mirror_end):
                    if order[begun] <= mirror_rows[entry] <= order[begun + taken - 1]:
                        mirror_sums[entry] += column_sums[places[mirror_rows[entry]]]
            begun += taken


@helper
def _hold(
    X: Array, members: Array, weights: Array, centre: Array, room: _Room, method: int
) -> tuple[int, int]:
    """Fill the banks, with one place for rows that are equal. Gives the members and places used."""
    banks, counts, held, places, slots, Q, norm_bits, _, _, _, _ = room
    taken = n_held = _ZERO
    while taken < len(members) and n_held < len(held):
        row = members[taken]
        taken += 1
        prefetch_rows(X, members, taken + 6, 1)
        centre_row(X[row], centre, Q, _ZERO)
        slot = (np.int64(norm_bits[0]) + norm_bits[-1]) % _SLOTS
        twin, f = slots[slot], 0
        while twin < n_held and f < len(centre) and X[held[twin], f] == X[row, f]:
            f += 1
        if f == len(centre):
            counts[twin] += weights[row]
            places[row] = twin
        else:
            deposit(Q, _ZERO, banks, n_held, method)
            held[n_held], counts[n_held], slots[slot] = row, weights[row], n_held
            places[row] = n_held
            n_held += 1
    fill_last_bank(banks, n_held, Q.shape[1])
    for place in range(n_held, n_held + MOST_LANES):
        counts[place] = 0
    return taken, n_held


@helper
def _is_any_below(tile: Array, floor: Lanes) -> bool:
    lowest = load(tile, 0)
    for r in range(1, HEIGHT):
        lowest = lesser(lowest, load(tile, r * width(tile)))
    return below(lowest, floor) != 0


@helper
def _subtract(
    queries: Array, rows: Array, X: Array, members: Array, tile: Array, floor: Lanes
) -> None:
    """Near zero the products are mostly rounding error, so those squares are taken directly."""
    w = width(tile)
    for r in range(HEIGHT):
        doubtful, query = below(load(tile, r * w), floor), queries[rows[min(r, len(rows) - 1)]]
        exact, earlier = 0.0, -1
        while doubtful:
            lane = lowest_bit(doubtful)
            doubtful &= doubtful - 1
            place = min(lane, len(members) - 1)
            if place != earlier:  # else it is a copy that fills the last bank
                exact, earlier = 0.0, place
                for f in range(len(query)):
                    gap = np.float64(query[f]) - np.float64(X[members[place], f])
                    exact += gap * gap
            tile[r * w + lane] = exact


@helper
def _widen(extremes: Array, squares: Array) -> None:
    w = width(squares)
    for r in range(min(HEIGHT, len(extremes))):
        line = load(squares, r * w)
        if below(line, extremes[r, 0] ** 2):
            extremes[r, 0] = min(extremes[r, 0], np.sqrt(least(line)))
        if below(line * -1.0, -(extremes[r, 1] ** 2)):
            extremes[r, 1] = max(extremes[r, 1], np.sqrt(-least(line * -1.0)))
