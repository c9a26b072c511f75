"""The nearest members of each query. docs/design.md explains the cells and the screen.

A *short* row is one that is taken from a pivot, scaled to `LENGTH` and rounded to int16. Banks hold
those as in `banks.py`, with two features in each int32.
"""

import math
from typing import NamedTuple

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import HEIGHT, prefetch_rows
from daskmetrics._kernels.compiler import filling_kernel, helper
from daskmetrics._kernels.lanes import (
    Lanes,
    add_short_products,
    as_floats,
    below,
    load,
    lowest_bit,
    store,
    width,
)

LENGTH = 32_000.0
"""The product of two short rows fits in int32."""
SQUAD = 16 * HEIGHT
"""So many queries go through the cells together, and their heaps stay in cache."""
ZERO_ROW_SQUARE = 2.0
_HALVINGS = 9


class Rows(NamedTuple):
    X: Array
    positions: Array
    are_zero: Array
    """Rows without a direction, which lie at `ZERO_ROW_SQUARE` from all others."""


class Cells(NamedTuple):
    """Members in order of cell. With p pivots, cell c has the pivot c % p and the label c // p."""

    order: Array
    starts: Array
    banks: Array
    margins: Array
    """For each cell and pivot, the least that a member's square to it exceeds that to its own."""


class Screen(NamedTuple):
    """What bounds the members' squares, by place. Squares are in `unit`, so float32 holds them."""

    bases: Array
    lengths: Array
    slacks: Array
    """With a query's, it is the most by which a square exceeds its floor."""
    unit: float
    doubt: float
    """The share of two rows' squares to the pivot by which rounding may move theirs."""


class Room(NamedTuple):
    """The queries of a squad that meet a cell."""

    offset: Array
    short: Array
    pairs: Array
    """It is a view of `short`."""
    tiles: Array
    """The pairs of each `HEIGHT` queries, side by side."""
    slots: Array
    """The place of each in the squad."""
    bases: Array
    slacks: Array
    factors: Array
    limits: Array
    hits: Array
    floors: Array
    zeros: Array


class Waiting(NamedTuple):
    """For each query of a squad, the members that passed the screen and are not yet measured."""

    counts: Array
    places: Array
    floors: Array
    ceilings: Array
    bounds: Array
    """No member that is farther can be among the nearest."""


@helper
def _shorten(x: Array, pivot: Array, offset: Array, short: Array) -> float:
    square = 0.0
    for f in range(len(x)):
        offset[f] = x[f] - pivot[f]
        square += offset[f] * offset[f]
    scale = LENGTH / math.sqrt(square) if square > 1e-280 else 0.0
    for f in range(len(x)):
        short[f] = np.int32(np.rint(offset[f] * scale))
    return square


@filling_kernel
def lay_out(
    X: Array, pivots: Array, bearings: tuple[Array, Array], cells: Cells, squares: Array, room: Room
) -> None:
    """Fills the banks and margins, and `squares` with each place's square to its pivot.

    `bearings` has the rows' squares to the pivots, up to a term for each row, and their errors.
    """
    (order, starts, banks, margins), (to_pivots, errors) = cells, bearings
    w, n_pairs = width(banks), len(room.pairs)
    for cell in range(len(margins)):
        own = cell % len(pivots)
        for place in range(starts[cell], starts[cell + 1]):
            row, at = order[place], place // w * w * n_pairs + place % w
            prefetch_rows(X, order, place + 4, 1)
            prefetch_rows(to_pivots, order, place + 4, 1)
            squares[place] = _shorten(X[row], pivots[own], room.offset, room.short)
            for f in range(n_pairs):
                banks[np.uint64(at + f * w)] = room.pairs[f]
            least = to_pivots[row, own] + errors[row]
            for other in range(len(pivots)):
                margins[cell, other] = min(margins[cell, other], to_pivots[row, other] - least)


@filling_kernel
def narrow(
    queries: Rows,
    bearings: tuple[Array, Array],
    squads: tuple[Array, Array],
    pivots: tuple[Array, Array],
    members: Rows,
    cells: Cells,
    screen: Screen,
    heaps: tuple[Array, Array],
    room: Room,
    waiting: Waiting,
) -> None:
    """Each query has a heap of squares and positions, the farthest first, which members enter.

    A squad has a label and a range of queries, and also an order in which it visits the pivots.
    With the pivots come the distances between them.
    """
    (ranges, routes), (points, gaps), (squares, positions) = squads, pivots, heaps
    order, w, size = cells.order, width(cells.banks), squares.shape[1]
    for squad in range(len(ranges)):
        lead, n_queries = ranges[squad, 1], ranges[squad, 2] - ranges[squad, 1]
        for slot in range(n_queries):
            waiting.bounds[slot] = squares[lead + slot, 0] / screen.unit
        for turn in range(len(points)):
            own = routes[squad, turn]
            cell = ranges[squad, 0] * len(points) + own
            first, end, n = cells.starts[cell], cells.starts[cell + 1], 0
            for slot in range(n_queries if first < end else 0):
                if 2 * waiting.counts[slot] > 3 * size:
                    _thin_out(waiting, slot, size)
                q, reach = lead + slot, math.sqrt(waiting.bounds[slot] * screen.unit)
                if not _is_apart(bearings, q, cells.margins[cell], own, gaps, reach):
                    _enlist(queries, q, points[own], screen, room, n)
                    room.slots[n], room.limits[n] = slot, _limit(waiting.bounds[slot], room, n)
                    n += 1
            for i in range(n, n + HEIGHT):
                room.limits[i] = -np.inf
            for at in range(first - first % w, end if n else 0, w):
                terms, n_hits = (load(screen.bases, at), load(screen.lengths, at)), 0
                for i in range(0, n, HEIGHT):
                    n_hits = _screen(cells.banks, at, terms, room, i, n_hits)
                for hit in range(n_hits):
                    i = room.hits[np.uint64(hit), 0]
                    slot = room.slots[np.uint64(i)]
                    if _wait(room, hit, at, first, end, screen, waiting, slot):
                        _thin_out(waiting, slot, size)
                        if waiting.counts[slot] > 2 * size:  # they are too alike for the screen
                            _measure(queries, lead, slot, members, order, screen, heaps, waiting)
                        room.limits[i] = _limit(waiting.bounds[slot], room, i)
                        latest = members.positions[order[max(at, first)]]
                        if squares[lead + slot, 0] == 0 and latest > positions[lead + slot, 0]:
                            room.limits[i] = -np.inf  # it has only copies of itself, and earlier
        for slot in range(n_queries):
            _thin_out(waiting, slot, size)
            _measure(queries, lead, slot, members, order, screen, heaps, waiting)


@helper
def _is_apart(
    bearings: tuple[Array, Array], q: int, margins: Array, own: int, gaps: Array, reach: float
) -> bool:
    """Whether a cell is out of reach along the line from its pivot to any other."""
    to_pivots, near, n_proofs = bearings[0], bearings[0][q, own] - bearings[1][q], 0
    for other in range(len(margins)):
        apart = margins[other] + near - to_pivots[q, other]
        n_proofs += apart > 2.00001 * reach * gaps[own, other]
    return n_proofs > 0


@helper
def _enlist(queries: Rows, q: int, pivot: Array, screen: Screen, room: Room, i: int) -> None:
    square = _shorten(queries.X[q], pivot, room.offset, room.short) / screen.unit
    for f in range(len(room.pairs)):
        room.tiles[np.uint64(i // HEIGHT), np.uint64(f * HEIGHT + i % HEIGHT)] = room.pairs[f]
    room.bases[i] = (1 - screen.doubt) * square
    room.slacks[i] = np.inf if queries.are_zero[q] else 2 * screen.doubt * square + 1e-30
    room.factors[i] = -2 * math.sqrt(square) / (LENGTH * LENGTH)


@helper
def _limit(bound: float, room: Room, i: int) -> float:
    return float(bound * (1 + 1e-6) - room.bases[i] + 1e-30)


@helper
def _screen(
    banks: Array, at: int, terms: tuple[Lanes, Lanes], room: Room, i: int, n_hits: int
) -> int:
    """Lists those of `HEIGHT` queries to which the bank may be near, each with its lanes."""
    w, n_pairs, pairs = width(banks), len(room.pairs), room.tiles[np.uint64(i // HEIGHT)]
    a = b = c = d = e = g = load(room.zeros, 0)
    for f in range(n_pairs):
        members = load(banks, at * n_pairs + f * w)
        a = add_short_products(a, members, pairs[np.uint64(f * HEIGHT)])
        b = add_short_products(b, members, pairs[np.uint64(f * HEIGHT + 1)])
        c = add_short_products(c, members, pairs[np.uint64(f * HEIGHT + 2)])
        d = add_short_products(d, members, pairs[np.uint64(f * HEIGHT + 3)])
        e = add_short_products(e, members, pairs[np.uint64(f * HEIGHT + 4)])
        g = add_short_products(g, members, pairs[np.uint64(f * HEIGHT + 5)])
    n_hits = _note(a, i, terms, room, n_hits)
    n_hits = _note(b, i + 1, terms, room, n_hits)
    n_hits = _note(c, i + 2, terms, room, n_hits)
    n_hits = _note(d, i + 3, terms, room, n_hits)
    n_hits = _note(e, i + 4, terms, room, n_hits)
    return _note(g, i + 5, terms, room, n_hits)


@helper
def _note(products: Lanes, i: int, terms: tuple[Lanes, Lanes], room: Room, n_hits: int) -> int:
    """It has no branch, since hits cannot be foreseen."""
    floors = terms[0] + as_floats(products) * terms[1] * room.factors[np.uint64(i)]
    lanes = below(floors, room.limits[np.uint64(i)])
    store(room.floors, n_hits * width(room.floors), floors)
    room.hits[np.uint64(n_hits), 0], room.hits[np.uint64(n_hits), 1] = i, lanes
    return n_hits + (lanes != 0)


@helper
def _wait(
    room: Room, hit: int, at: int, first: int, end: int, screen: Screen, waiting: Waiting, slot: int
) -> bool:
    """Adds a hit's members, but not those of other cells. Tells whether the room is used up."""
    i, lanes = np.uint64(room.hits[np.uint64(hit), 0]), room.hits[np.uint64(hit), 1]
    line, w = np.uint64(slot), width(room.floors)
    count = waiting.counts[line]
    while lanes:
        lane, last = lowest_bit(lanes), np.uint64(count)
        lanes &= lanes - 1
        floor = room.floors[np.uint64(hit * w + lane)] + room.bases[i]
        waiting.places[line, last], waiting.floors[line, last] = at + lane, floor
        waiting.ceilings[line, last] = floor + room.slacks[i] + screen.slacks[np.uint64(at + lane)]
        count += (first <= at + lane) & (at + lane < end)
    waiting.counts[line] = count
    return bool(count + w > waiting.places.shape[1])


@helper
def _thin_out(waiting: Waiting, slot: int, size: int) -> None:
    """Finds a bound under which more than `size` lie, of which one may be the query itself."""
    count, places = waiting.counts[slot], waiting.places[slot]
    floors, ceilings = waiting.floors[slot], waiting.ceilings[slot]
    if count <= size:
        return
    low = high = ceilings[0]
    for i in range(count):
        low, high = min(low, ceilings[i]), max(high, ceilings[i])
    for _ in range(_HALVINGS):
        middle, n_under = np.float32(0.5) * (low + high), 0
        for i in range(count):
            n_under += ceilings[i] <= middle
        low, high = (low, middle) if n_under > size else (middle, high)
    waiting.bounds[slot] = bound = min(waiting.bounds[slot], high * (1 + 1e-6))
    kept = 0
    for i in range(count):
        floor, last = floors[i], np.uint64(kept)
        places[last], floors[last], ceilings[last] = places[i], floor, ceilings[i]
        kept += floor <= bound * (1 + 1e-6) + 1e-30
    waiting.counts[slot] = kept


@helper
def _measure(
    queries: Rows,
    lead: int,
    slot: int,
    members: Rows,
    order: Array,
    screen: Screen,
    heaps: tuple[Array, Array],
    waiting: Waiting,
) -> None:
    rows = waiting.places[slot, : waiting.counts[slot]]
    for i in range(len(rows)):
        rows[i] = order[rows[i]]
    for i in range(len(rows)):
        prefetch_rows(members.X, rows, i + 4, 1)
        _offer(queries, lead + slot, members, rows[i], heaps[0], heaps[1])
    waiting.counts[slot] = 0
    waiting.bounds[slot] = min(waiting.bounds[slot], heaps[0][lead + slot, 0] / screen.unit)


@helper
def _offer(
    queries: Rows, q: int, members: Rows, row: int, squares: Array, positions: Array
) -> None:
    """Measures a member exactly. If it is nearer than the query's farthest, it takes that place."""
    square, position = 0.0, members.positions[row]
    for f in range(members.X.shape[1]):
        gap = np.float64(queries.X[np.uint64(q), f]) - np.float64(members.X[np.uint64(row), f])
        square += gap * gap
    if queries.are_zero[q] | members.are_zero[row]:
        square = ZERO_ROW_SQUARE
    far, late = squares[np.uint64(q)], positions[np.uint64(q)]
    if position == queries.positions[q] or not _is_farther(far[0], late[0], square, position):
        return
    one = np.uint64(1)
    at, child, size = np.uint64(0), one, np.uint64(len(far))
    while child < size:
        other = min(child + one, size - one)
        child += np.uint64(_is_farther(far[other], late[other], far[child], late[child]))
        if not _is_farther(far[child], late[child], square, position):
            break
        far[at], late[at] = far[child], late[child]
        at, child = child, child + child + one
    far[at], late[at] = square, position


@helper
def _is_farther(square: float, position: int, other_square: float, other_position: int) -> bool:
    return (square > other_square) | ((square == other_square) & (position > other_position))
