"""Lower bounds on squared distances to means, from products in a low precision."""

import numpy as np

from daskmetrics._kernels import Array, plain
from daskmetrics._kernels.banks import HEIGHT
from daskmetrics._kernels.compiler import helper, kernel, or_in_numpy
from daskmetrics._kernels.lanes import (
    MOST_LANES,
    Lanes,
    add_byte_products,
    as_floats,
    below,
    least,
    lesser,
    load,
    lowest_bit,
    store,
    width,
)

_CACHED_WORDS = 2**16


@or_in_numpy(plain.shift_and_scale)
@kernel
def shift_and_scale(X: Array, origin: Array, scale: float, out: Array) -> Array:
    """Writes (X − origin) · scale, rounded only then to the type of `out`. Gives squared norms."""
    norms = np.empty(len(X))
    for row in range(len(X)):
        square = 0.0
        for f in range(X.shape[1]):
            value = (X[row, f] - origin[f]) * scale
            out[row, f] = value
            square += value * value
        norms[row] = square
    return norms


@kernel
def round_to_bytes(X: Array, most: int, out: Array) -> Array:
    """Writes each float32 row as whole multiples, from −`most` to `most`, of a step of its own.

    Gives three rows: the steps, the lengths of the rounding errors, and the sums of the multiples.
    """
    found, bits = np.empty((3, len(X)), np.float32), X.view(np.int32)
    for row in range(len(X)):
        top = np.int32(0)
        for f in range(X.shape[1]):  # magnitudes order like their bits, whose maximum vectorises
            top = max(top, np.int32(bits[row, f] & 0x7FFFFFFF))
        step = max(np.int32(top).view(np.float32), np.float32(1e-20)) / np.float32(most)
        inverse, square, total = np.float32(1) / step, np.float32(0), np.float32(0)
        for f in range(X.shape[1]):
            multiple = np.rint(X[row, f] * inverse)
            error = X[row, f] - multiple * step
            out[row, f] = np.int32(multiple)
            square += error * error
            total += multiple
        found[0, row], found[1, row], found[2, row] = step, np.sqrt(square), total
    return found


@kernel
def multiply_bytes(
    Q: Array, steps: Array, excess: Array, banks: Array, mean_steps: Array, out: Array
) -> None:
    """The product of each rounded row with each rounded mean. Both hold four bytes in an int32.

    The rows of `Q` fill whole tiles, and a bank holds `MOST_LANES` means. Their bytes are raised
    to be unsigned, and `excess` is what that adds to the sums of each row.
    """
    n_words, zeros = Q.shape[1], np.zeros(MOST_LANES, np.int32)
    together = MOST_LANES * max(1, _CACHED_WORDS // (MOST_LANES * n_words))
    for start in range(0, len(mean_steps), together):
        for i in range(0, len(Q), HEIGHT):
            for j in range(start, min(len(mean_steps), start + together), width(banks)):
                first = j // MOST_LANES * MOST_LANES * n_words + j % MOST_LANES
                a = b = c = d = e = g = load(zeros, 0)
                for f in range(n_words):
                    means = load(banks, first + f * MOST_LANES)
                    a = add_byte_products(a, means, Q[np.uint64(i), f])
                    b = add_byte_products(b, means, Q[np.uint64(i + 1), f])
                    c = add_byte_products(c, means, Q[np.uint64(i + 2), f])
                    d = add_byte_products(d, means, Q[np.uint64(i + 3), f])
                    e = add_byte_products(e, means, Q[np.uint64(i + 4), f])
                    g = add_byte_products(g, means, Q[np.uint64(i + 5), f])
                scales = load(mean_steps, j)
                _store_scaled(out, i, j, a, scales, steps, excess)
                _store_scaled(out, i + 1, j, b, scales, steps, excess)
                _store_scaled(out, i + 2, j, c, scales, steps, excess)
                _store_scaled(out, i + 3, j, d, scales, steps, excess)
                _store_scaled(out, i + 4, j, e, scales, steps, excess)
                _store_scaled(out, i + 5, j, g, scales, steps, excess)


@helper
def _store_scaled(
    out: Array, row: int, j: int, sums: Lanes, scales: Lanes, steps: Array, excess: Array
) -> None:
    store(out[row], j, (as_floats(sums) - excess[row]) * steps[row] * scales)


@or_in_numpy(plain.products_to_floors)
@kernel
def products_to_floors(products: Array, rows: Array, means: Array, own: Array) -> Array:
    """Turns the products into lower bounds, and gives each row's cluster with the lowest.

    `rows` and `means` hold three terms each. The first ones add up, and the other two multiply to
    the most that rounding to bytes has changed. A row's own cluster gets infinity.
    """
    (bases, lengths, errors), w = means, width(products)
    lowest = np.empty(len(own), np.int32)
    for row in range(len(own)):
        line, base, error, length = products[row], rows[0, row], rows[1, row], rows[2, row]
        line[own[row]] = -np.inf
        lows = load(bases, 0) + np.inf
        for j in range(0, len(bases), w):
            most = load(line, j) + load(lengths, j) * error + load(errors, j) * length
            floors = load(bases, j) + base - most * 2.0
            store(line, j, floors)
            lows = lesser(floors, lows)
        low, lowest[row] = least(lows), own[row] == 0
        for j in range(0, len(bases), w):
            found = ~below(load(line, j) * -1.0, -low) & ((1 << w) - 1)
            if found:
                lowest[row] = j + lowest_bit(found)
                break
    return lowest
