"""Texts that lie end to end: the i-th is `data[offsets[i]:offsets[i + 1]]`."""

import numpy as np

from daskmetrics._kernels import Array, plain
from daskmetrics._kernels.compiler import helper, kernel, or_in_numpy
from daskmetrics._kernels.lanes import copy_bytes, prefetch

_AHEAD = 8


@or_in_numpy(plain.hash_texts)
@kernel
def hash_texts(offsets: Array, data: Array) -> Array:
    hashes, factor = np.empty(len(offsets) - 1, np.uint32), np.uint64(0x9E3779B97F4A7C15)
    for i in range(len(hashes)):
        at, end = np.uint64(offsets[i]), np.uint64(offsets[i + 1])
        state = end - at
        while at < end:
            word, size = np.uint64(0), min(np.uint64(8), end - at)
            for byte in range(size):
                word = word << np.uint64(8) | np.uint64(data[at + np.uint64(byte)])
            state = (state ^ word) * factor
            state ^= state >> np.uint64(29)
            at += size
        hashes[i] = state * factor >> np.uint64(32)
    return hashes


@helper
def _compare(offsets: Array, data: Array, i: int, j: int) -> int:
    """Compare two texts by length, and then byte by byte."""
    size = offsets[i + 1] - offsets[i]
    if size != offsets[j + 1] - offsets[j]:
        return int(size - (offsets[j + 1] - offsets[j]))
    for at in range(size):
        left, right = data[np.uint64(offsets[i] + at)], data[np.uint64(offsets[j] + at)]
        if left != right:
            return 1 if left > right else -1
    return 0


@or_in_numpy(plain.number_texts)
@kernel
def number_texts(hashes: Array, order: Array, offsets: Array, data: Array) -> tuple[Array, Array]:
    """One of each distinct text, and each text's index among those.

    `order` sorts the texts by hash, and `hashes` is sorted so. Their bytes decide between equals.
    """
    firsts, codes, found = np.empty(len(order), np.int64), np.empty(len(order), np.int32), 0
    start = 0
    while start < len(order):
        end, mixed = start + 1, False
        while end < len(order) and hashes[end] == hashes[start]:
            prefetch(data, offsets[order[min(end + _AHEAD, len(order) - 1)]])
            mixed = mixed or _compare(offsets, data, order[start], order[end]) != 0
            end += 1
        while start < end:  # one turn, unless hashes collide
            for at in range(start + 1, end if mixed else start):
                if _compare(offsets, data, order[at], order[start]) < 0:
                    order[start], order[at] = order[at], order[start]
            firsts[found] = least = order[start]
            for at in range(start, end):
                if not mixed or _compare(offsets, data, order[at], least) == 0:
                    order[start], order[at] = order[at], order[start]
                    codes[order[start]] = found
                    start += 1
            found += 1
    return firsts[:found], codes


@or_in_numpy(plain.take_texts)
@kernel
def take_texts(offsets: Array, data: Array, rows: Array) -> tuple[Array, Array]:
    ends, starts = np.zeros(len(rows) + 1, np.int64), np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        starts[i] = offsets[rows[i]]
        ends[i + 1] = ends[i] + offsets[rows[i] + 1] - starts[i]
    taken = np.empty(ends[-1], np.uint8)
    for i in range(len(rows)):
        prefetch(data, starts[min(i + _AHEAD, len(rows) - 1)])
        copy_bytes(taken, ends[i], data, starts[i], ends[i + 1] - ends[i])
    return ends, taken
