"""Core distances and spanning trees, by mutual reachability.

Both take memory linear in the rows, and are made some rows at a time, so that a task can stop.
Floats that are not negative order as their bits do, and the compiler vectorises a minimum only of
integers, so minima are taken of those.
"""

import math

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.banks import HEIGHT, SQUARES, aligned, deposit, fill_tile
from daskmetrics._kernels.compiler import helper, kernel
from daskmetrics._kernels.lanes import MOST_LANES, load, store, width

_LARGEST = 2**63 - 1
_CLOSE = 1 + 1e-5  # hdbscan takes reachabilities this near for equal
_RUN = 512
_NOISE = 1 << 14  # in a float's last place: 4e-12 of it


@kernel
def laid_out(X: Array) -> tuple[Array, Array, Array]:
    """Lay out the rows as queries and as banks. Also gives room for a tile's rows of results."""
    n, d = X.shape
    padded = -(-n // (4 * MOST_LANES)) * 4 * MOST_LANES
    Q, banks = np.zeros((n + HEIGHT, d + 2)), aligned(padded * (d + 2), X)
    Q[:n, :d], banks[:] = X, 0
    for i in range(n):
        deposit(Q, i, banks, i, SQUARES)
    return Q, banks, aligned(HEIGHT * padded, X)[: HEIGHT * padded]


@helper
def _core_square(squares: Array, power: int, bases: Array, powers: Array) -> float:
    """Distances are taken relative to the nearest, so that no power leaves the range of floats."""
    bits, lowest = squares.view(np.int64), _LARGEST
    for j in range(len(bits)):
        lowest = min(lowest, bits[j] if bits[j] else _LARGEST)
    if lowest == _LARGEST:
        return 0.0
    powers.view(np.int64)[0] = lowest
    nearest, total = powers[0], 0.0
    negligible = 1e-30 ** (2 / power)  # and subnormal numbers are slow
    for start in range(0, len(squares), _RUN):
        run = squares[start : start + _RUN]
        for j in range(len(run)):
            bases[j] = max(negligible, nearest / max(run[j], nearest))
            powers[j] = 1.0 if run[j] else 0.0
        for j in range(len(run) if power % 2 else 0):
            powers[j] *= math.sqrt(bases[j])
        exponent = power // 2
        while exponent:
            for j in range(len(run) if exponent & 1 else 0):
                powers[j] *= bases[j]
            exponent >>= 1
            for j in range(len(run) if exponent else 0):
                bases[j] *= bases[j]
        for j in range(len(run)):
            total += powers[j]
    return float(nearest * (total / (len(squares) - 1)) ** (-2 / power))


@kernel
def core_squares(Q: Array, banks: Array, tile: Array, start: int, stop: int, power: int) -> Array:
    """For some rows, the mean of 1 / distance^power to the others, to the power -2 / power.

    Rows at distance 0 add nothing to that mean.
    """
    n, padded = len(Q) - HEIGHT, len(tile) // HEIGHT
    cores, room = np.empty(stop - start), np.empty((2, _RUN))
    for first in range(start, stop, HEIGHT):
        for at in range(0, n, width(banks)):
            fill_tile(Q, first, banks, at, tile[at:], padded, SQUARES)
        for i in range(min(HEIGHT, stop - first)):
            squares = tile[i * padded : i * padded + n]
            cores[first - start + i] = _core_square(squares, power, room[0], room[1])
    return cores


@kernel
def core_distances(tile: Array, power: int) -> Array:
    """Do as `core_squares` does for rows of given distances, to the power -1 / power."""
    cores, room = np.empty(len(tile)), np.empty((2, _RUN))
    for i in range(len(tile)):
        cores[i] = _core_square(tile[i], 2 * power, room[0], room[1])
    return cores


@helper
def _squares_from(x: Array, banks: Array, n: int, out: Array) -> None:
    w = width(banks)
    step = w * (len(x) + 2)
    for at in range(0, n, 4 * w):
        first = at * (len(x) + 2)
        a = b = c = d = load(banks, first) * 0.0
        for f in range(len(x)):
            place, value = first + f * w, x[f]
            p, q = load(banks, place) - value, load(banks, place + step) - value
            r, s = load(banks, place + 2 * step) - value, load(banks, place + 3 * step) - value
            a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
        store(out, at, a)
        store(out, at + w, b)
        store(out, at + 2 * w, c)
        store(out, at + 3 * w, d)


@helper
def round_off(values: Array) -> None:
    """Drop the last bits, so that distances on a grid tie in any unit, even one like 0.1."""
    bits = values.view(np.int64)
    bits += _NOISE // 2
    bits &= -_NOISE


@helper
def _next(reach: Array, lesser: Array, length: Array, ids: Array, n: int) -> int:
    """The place of the least reachability, then lesser core distance, then length, then id."""
    firsts, seconds, thirds = reach.view(np.int64), lesser.view(np.int64), length.view(np.int64)
    first = second = third = fourth = _LARGEST
    for j in range(n):
        first = min(first, firsts[j])
    n_tied = place = 0
    for j in range(n):
        n_tied += firsts[j] == first
        place = max(place, j if firsts[j] == first else 0)
    if n_tied == 1:
        return place
    for j in range(n):
        second = min(second, seconds[j] if firsts[j] == first else _LARGEST)
    for j in range(n):
        tied = (firsts[j] == first) & (seconds[j] == second)
        third = min(third, thirds[j] if tied else _LARGEST)
    for j in range(n):
        tied = (firsts[j] == first) & (seconds[j] == second) & (thirds[j] == third)
        fourth = min(fourth, ids[j] << 32 | j if tied else _LARGEST)
    return fourth & 0xFFFFFFFF


@helper
def _earliest(parent: int, ids: Array, squares: Array, cores: Array, limit: float) -> int:
    """The least id of the rows within reach. Only a loop that counts from 0 is vectorised."""
    earliest = parent
    for j in range(len(ids)):
        is_far = max(squares[j], cores[j]) > limit
        earliest = min(earliest, ids[j] + (np.int64(is_far) << 32))
    return earliest


def bare_tree(cores: Array) -> tuple[Array, Array]:
    """The integers and floats that `join_rows` works on, before any row has joined."""
    integers, floats = np.zeros((3, len(cores)), np.int64), np.zeros((5, len(cores)))
    integers[1], floats[1], floats[2] = np.arange(len(cores)), cores, np.inf
    return integers, floats


@kernel
def join_rows(
    Q: Array,
    banks: Array,
    squares: Array,
    integers: Array,
    floats: Array,
    start: int,
    stop: int,
    place: int,
    by_order: bool,
) -> int:
    """Some steps of Prim's algorithm. The row at `place` joins first, and it gives the next place.

    In the end `integers[0]` has each row's parent, and `floats[0]` the squared reachability to it.
    Among equal reachabilities the edge with the densest end wins, and then the shortest.
    `by_order`, the earliest row wins.
    """
    n, d = len(Q) - HEIGHT, Q.shape[1] - 2
    parents, weights, ids, own = integers[0], floats[0], integers[1], floats[1]
    # Each outside row's best edge to the tree.
    sources, reach, lesser, length = integers[2], floats[2], floats[3], floats[4]
    for left in range(n - 1 - start, n - 1 - stop, -1):  # rows outside have the places before this
        row, core = ids[place], own[place]
        parents[row], weights[row] = sources[place], reach[place]
        ids[place], own[place], sources[place] = ids[left], own[left], sources[left]
        reach[place], lesser[place], length[place] = reach[left], lesser[left], length[left]
        ids[left], own[left] = row, core
        deposit(Q, ids[place], banks, place, SQUARES)
        deposit(Q, row, banks, left, SQUARES)
        _squares_from(Q[row, :d], banks, n if by_order else left, squares)
        if by_order:
            inside, limit = slice(left + 1, n), weights[row] * _CLOSE**2
            parents[row] = _earliest(parents[row], ids[inside], squares[inside], own[inside], limit)
        else:
            round_off(squares[:left])
        for j in range(left):
            new = max(squares[j], max(own[j], core))
            dense = 0.0 if by_order else min(own[j], core)
            short = 0.0 if by_order else squares[j]
            wins_tie = (dense < lesser[j]) | ((dense == lesser[j]) & (short < length[j]))
            if (new < reach[j]) | ((new == reach[j]) & wins_tie):
                reach[j], lesser[j], length[j], sources[j] = new, dense, short, row
        place = _next(reach, lesser, length, ids, left)
    return place


@kernel
def grow_tree(
    row: int,
    distances: Array,
    cores: Array,
    by_order: bool,
    edges: Array,
    parents: Array,
    outside: Array,
) -> int:
    """One step of `join_rows`, given the distances from the row that joins. Gives the next.

    `edges` has the reachability, lesser core distance and length of each row's best edge so far.
    """
    outside[row] = False
    following, least = -1, (np.inf, 0.0, 0.0)
    for j in range(len(cores)):
        if outside[j]:
            reach = max(distances[j], cores[j], cores[row])
            new = (
                (reach, 0.0, 0.0) if by_order else (reach, min(cores[j], cores[row]), distances[j])
            )
            best = edges[j, 0], edges[j, 1], edges[j, 2]
            if new < best:
                best, parents[j] = new, row
                edges[j, 0], edges[j, 1], edges[j, 2] = new
            if best < least:
                following, least = j, best
        elif by_order and j != row and max(distances[j], cores[j]) <= edges[row, 0] * _CLOSE:
            parents[row] = min(parents[row], j)
    return following
