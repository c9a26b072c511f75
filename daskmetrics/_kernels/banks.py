"""What the distance kernels share: rows laid out for the processor's vectors, and their tiles.

A *bank* holds as many member rows as a vector has lanes, feature by feature. A *tile* is one bank
against `HEIGHT` query rows, and stays in registers while it is summed over the features. Each row
has two more columns, so that the product of [q, 1, |q|²] and [-2v, |v|², 1] is |q - v|².
"""

from typing import Any

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import helper
from daskmetrics._kernels.lanes import MOST_LANES, Lanes, load, prefetch, store, width

HEIGHT = 6
PRODUCTS, SQUARES, MANHATTAN = range(3)
"""How a tile is computed. Products take half the time of squares, but lose digits near zero."""


@helper
def aligned(size: int, like: Array) -> Array:
    """Room for some values that begins with a cache line, so that no vector straddles two."""
    room = np.empty(size + 16 + MOST_LANES, like.dtype)
    return room[(64 - np.int64(room.ctypes.data) % 64) // room.itemsize :]


@helper
def prefetch_rows(X: Array, rows: Array, first: int, count: int) -> None:
    """Start fetching some rows. They lie scattered, so the processor cannot foresee them."""
    for i in range(first, min(len(rows), first + count)):
        for line in range(min(16, X.shape[1] * X.itemsize // 64 + 1)):
            prefetch(X, rows[i] * X.shape[1] + line * (64 // X.itemsize))


@helper
def centre_row(x: Array, centre: Array, Q: Array, i: int) -> None:
    d = len(centre)
    norm = Q.dtype.type(0)
    for f in range(d):
        Q[i, f] = x[f] - centre[f]
        norm += Q[i, f] * Q[i, f]
    Q[i, d], Q[i, d + 1] = 1, norm


@helper
def centre_rows(X: Array, rows: Array, centre: Array, Q: Array) -> None:
    """The last row is repeated to fill its tile."""
    for i in range(-(-len(rows) // HEIGHT) * HEIGHT):
        centre_row(X[rows[min(i, len(rows) - 1)]], centre, Q, i)


@helper
def deposit(Q: Array, i: int, banks: Array, place: int, method: int) -> None:
    """Make a centred row the member at some place."""
    w, d = width(banks), Q.shape[1] - 2
    at, factor = place // w * w * (d + 2) + place % w, Q.dtype.type(-2 if method == PRODUCTS else 1)
    for f in range(d):
        banks[np.uint64(at + f * w)] = factor * Q[i, f]
    banks[at + d * w], banks[at + (d + 1) * w] = Q[i, d + 1], 1


@helper
def fill_last_bank(banks: Array, n_members: int, n_columns: int) -> None:
    """Pad with copies of the last member, which change neither the least nor greatest distance."""
    w = width(banks)
    first, last = (n_members - 1) // w * w * n_columns, (n_members - 1) % w
    for f in range(n_columns if last < w - 1 else 0):
        for lane in range(last + 1, w):
            banks[np.uint64(first + f * w + lane)] = banks[np.uint64(first + f * w + last)]


@helper
def _term(members: Lanes, query: Any, method: int) -> Lanes:
    if method == PRODUCTS:
        return members * query
    gap = members - query
    return gap * gap if method == SQUARES else abs(gap)


@helper
def _fill(Q: Array, i: int, banks: Array, at: int, out: Array, step: int, method: int) -> None:
    w, n_columns = width(banks), Q.shape[1]
    first = at * n_columns
    a = b = c = d = e = g = load(banks, first + (n_columns - 1) * w) * 0.0
    for f in range(n_columns if method == PRODUCTS else n_columns - 2):
        members = load(banks, first + f * w)
        a = a + _term(members, Q[np.uint64(i), f], method)
        b = b + _term(members, Q[np.uint64(i + 1), f], method)
        c = c + _term(members, Q[np.uint64(i + 2), f], method)
        d = d + _term(members, Q[np.uint64(i + 3), f], method)
        e = e + _term(members, Q[np.uint64(i + 4), f], method)
        g = g + _term(members, Q[np.uint64(i + 5), f], method)
    store(out, 0, a)
    store(out, step, b)
    store(out, 2 * step, c)
    store(out, 3 * step, d)
    store(out, 4 * step, e)
    store(out, 5 * step, g)


@helper
def fill_tile(Q: Array, i: int, banks: Array, at: int, out: Array, step: int, method: int) -> None:
    """Measure the bank at place `at` against queries from `i` on. Results lie `step` apart."""
    if method == PRODUCTS:  # constants, so that each gets a loop of its own
        _fill(Q, i, banks, at, out, step, PRODUCTS)
    elif method == SQUARES:
        _fill(Q, i, banks, at, out, step, SQUARES)
    else:
        _fill(Q, i, banks, at, out, step, MANHATTAN)
