"""Short vectors that a kernel keeps in registers, where the compiler would not vectorise for it.

They add, subtract and multiply like arrays, also with a number of their type. The functions here
say what each operation means, and run when the compiler is off. `lowering` compiles them.
"""

from typing import Any

import numpy as np

from daskmetrics._kernels import Array

Lanes = Any
MOST_LANES = 32
"""Every width divides this."""


def width(values: Array) -> int:
    """How many of an array's values make one vector on this processor."""
    return MOST_LANES


def load(values: Array, start: int) -> Lanes:
    """Load a vector from a place in a flat array."""
    return values[start : start + MOST_LANES].copy()


def store(values: Array, start: int, lanes: Lanes) -> None:
    values[start : start + MOST_LANES] = lanes


def root(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


def lesser(first: Lanes, second: Lanes) -> Lanes:
    return np.minimum(first, second)


def below(first: Lanes, second: Lanes) -> int:
    """A bit for each lane in which the first is less."""
    return sum(1 << int(lane) for lane in np.flatnonzero(first < second))


def lowest_bit(bits: int) -> int:
    return int(bits & -bits).bit_length() - 1


def total(lanes: Lanes) -> Any:
    return lanes.sum()


def least(lanes: Lanes) -> Any:
    return lanes.min()


def add_byte_products(sums: Lanes, unsigned: Lanes, signed: Any) -> Lanes:
    """Each int32 holds four bytes. Adds to each lane the products of its four with those of one.

    Compiled, it takes unsigned bytes only up to `compiler.greatest_byte`.
    """
    factors = np.array([signed], np.int32).view(np.int8).astype(np.int32)
    return sums + unsigned.view(np.uint8).reshape(-1, 4) @ factors


def add_short_products(sums: Lanes, pairs: Lanes, pair: Any) -> Lanes:
    """Each int32 holds two int16. Adds to each lane the products of its two with those of one."""
    factors = np.array([pair], np.int32).view(np.int16).astype(np.int32)
    return sums + pairs.view(np.int16).reshape(-1, 2) @ factors


def as_floats(lanes: Lanes) -> Lanes:
    return lanes.astype(np.float32)


def prefetch(values: Array, place: int) -> None:
    """A hint that a place in an array, counted in C order, will soon be read."""


def copy_bytes(target: Array, place: int, source: Array, start: int, size: int) -> None:
    """For a few bytes, the C library is several times quicker than a loop."""
    target[place : place + size] = source[start : start + size]
