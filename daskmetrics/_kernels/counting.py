"""Counting and numbering integer labels."""

import numpy as np

from daskmetrics._kernels import Array, plain
from daskmetrics._kernels.compiler import filling_kernel, kernel, or_in_numpy


def count_dense(
    true: Array, pred: Array, true_low: int, pred_low: int, keep: Array | None, table: Array
) -> bool:
    """Add the kept rows to `table`. Returns False as soon as one falls outside it."""
    return _count_dense(true, pred, true_low, pred_low, keep, table.shape, table.reshape(-1))


@filling_kernel
def _count_dense(
    true: Array,
    pred: Array,
    true_low: int,
    pred_low: int,
    keep: Array | None,
    shape: tuple[int, ...],
    cells: Array,
) -> bool:
    height, width = np.uint64(shape[0]), np.uint64(shape[1])
    for i in range(len(true)):
        # Unsigned differences wrap, so one comparison checks both ends.
        row = np.uint64(true[i]) - np.uint64(true_low)
        column = np.uint64(pred[i]) - np.uint64(pred_low)
        weight = np.uint64(1) if keep is None else np.uint64(keep[i])
        row, column = row * weight, column * weight  # no branch: dropped rows are unpredictable
        if row >= height or column >= width:
            return False
        cells[row * width + column] += weight
    return True


@filling_kernel
def weigh_dense(
    true: Array,
    pred: Array,
    true_low: int,
    pred_low: int,
    keep: Array | None,
    weights: Array,
    table: Array,
    fractions: Array,
) -> bool:
    """Do as `count_dense` does, with three sums in each cell: of 1, of w and of w·min(w, 1).

    The one entry of `fractions` gets the number of weights that are not whole.
    """
    n_fractions = 0
    height, width = np.uint64(table.shape[0]), np.uint64(table.shape[1])
    for i in range(len(true)):
        kept = np.uint64(1) if keep is None else np.uint64(keep[i])
        row = (np.uint64(true[i]) - np.uint64(true_low)) * kept
        column = (np.uint64(pred[i]) - np.uint64(pred_low)) * kept
        if row >= height or column >= width:
            return False
        weight = weights[i] if kept else 0.0
        table[row, column, 0] += kept
        table[row, column, 1] += weight
        table[row, column, 2] += weight * min(weight, 1.0)
        n_fractions += weight != np.floor(weight)
    fractions[0] = n_fractions
    return True


@kernel
def count_layers(
    layers: Array,
    true: Array,
    pred: Array,
    layer_low: int,
    true_low: int,
    pred_low: int,
    keep: Array | None,
    table: Array,
) -> bool:
    """Do as `count_dense` does, with a third label that picks the table's layer."""
    depth, height = np.uint64(table.shape[0]), np.uint64(table.shape[1])
    width, cells = np.uint64(table.shape[2]), table.reshape(-1)
    for i in range(len(true)):
        weight = np.uint64(1) if keep is None else np.uint64(keep[i])
        layer = (np.uint64(layers[i]) - np.uint64(layer_low)) * weight
        row = (np.uint64(true[i]) - np.uint64(true_low)) * weight
        column = (np.uint64(pred[i]) - np.uint64(pred_low)) * weight
        if layer >= depth or row >= height or column >= width:
            return False
        cells[(layer * height + row) * width + column] += weight
    return True


@kernel
def list_filled(table: Array, places: Array) -> tuple[Array, Array]:
    """The packed cells that are not 0, with `places` for their columns, and their counts."""
    size, filled = np.count_nonzero(table), 0
    cells, counts = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            cells[filled], counts[filled] = row << 32 | places[column], table[row, column]
            filled += table[row, column] != 0
    return cells[:size], counts[:size]


@kernel
def assign_folds(start: int, n: int) -> Array:
    """The top five bits of `hashed(positions, salt=1)`, for consecutive positions."""
    folds, salt = np.empty(n, np.uint8), np.uint64(0xD6E8FEB86659FD93)
    for i in range(n):
        mixed = np.uint64(start + i) + salt
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        folds[i] = ((mixed ^ (mixed >> np.uint64(32))) * salt) >> np.uint64(59)
    return folds


def number_in_range(values: Array, low: int, span: int) -> tuple[Array, Array]:
    """The distinct offsets from `low` in order, and each value's index among them."""
    present, index = np.zeros(span, np.bool_), np.empty(span, np.int32)
    codes = np.empty(len(values), np.int32)
    _number_in_range(values, low, present, index, codes)
    return np.flatnonzero(present), codes


@filling_kernel
def _number_in_range(values: Array, low: int, present: Array, index: Array, codes: Array) -> None:
    for i in range(len(values)):
        present[np.uint64(values[i]) - np.uint64(low)] = True
    found = 0
    for offset in range(len(present)):
        index[offset] = found
        found += present[offset]
    for i in range(len(values)):
        codes[i] = index[np.uint64(values[i]) - np.uint64(low)]


@kernel
def number_by_hash(values: Array, bits: int, distinct: Array, codes: Array) -> int:
    """Number values in order of appearance. Returns how many, or -1 if `distinct` is too short."""
    slots = np.full(1 << bits, -1, np.int32)
    found = 0
    for i in range(len(values)):
        mixed = np.uint64(values[i]) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        slot = np.int64(mixed >> np.uint64(64 - bits))
        while slots[slot] >= 0 and distinct[slots[slot]] != values[i]:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            if found == len(distinct):
                return -1
            slots[slot], distinct[found] = found, values[i]
            found += 1
        codes[i] = slots[slot]
    return found


@kernel
def number_in_order(ordered: Array, order: Array) -> tuple[Array, Array]:
    """Give the distinct values and the codes, from values sorted by `order`. Overwrites those."""
    codes, last = np.empty(len(order), np.int32), 0
    for i in range(len(order)):
        last += ordered[i] != ordered[last]
        ordered[last] = ordered[i]
        codes[order[i]] = last
    return ordered[: last + 1].copy(), codes


@kernel
def count_runs(ordered: Array) -> tuple[Array, Array]:
    """The distinct values of a sorted array, which is overwritten, and how often each occurs."""
    counts = np.zeros(len(ordered), np.int64)
    last, previous = 0, ordered[0]
    for value in ordered:
        last += value != previous
        ordered[last] = previous = value
        counts[last] += 1
    return ordered[: last + 1], counts[: last + 1]


@filling_kernel
def renumber_cells(cells: Array, rows: Array, columns: Array, out: Array) -> None:
    """Map both halves of each packed cell to new indexes."""
    for i in range(len(cells)):
        out[i] = np.int64(rows[cells[i] >> 32]) << 32 | columns[cells[i] & 0xFFFFFFFF]


@filling_kernel
def merge_counts(
    left: Array, left_counts: Array, right: Array, right_counts: Array, keys: Array, counts: Array
) -> int:
    """Merge two sorted lists of distinct keys into `keys` and `counts`. Returns the length."""
    i = j = filled = np.uint64(0)
    while i < len(left) and j < len(right):
        from_left, from_right = left[i] <= right[j], right[j] <= left[i]
        keys[filled] = min(left[i], right[j])
        counts[filled] = left_counts[i] * from_left + right_counts[j] * from_right
        i += np.uint64(from_left)
        j += np.uint64(from_right)
        filled += np.uint64(1)
    end = np.int64(filled)
    for rest in range(np.int64(i), len(left)):
        keys[end], counts[end] = left[rest], left_counts[rest]
        end += 1
    for rest in range(np.int64(j), len(right)):
        keys[end], counts[end] = right[rest], right_counts[rest]
        end += 1
    return int(end)


@or_in_numpy(plain.whole_numbers)
@filling_kernel
def whole_numbers(values: Array, limit: float, keys: Array, missing: Array) -> int:
    """Turn floats into integer keys and mark NaN. Returns how many are neither whole nor NaN."""
    bad = 0
    for i in range(len(values)):
        value = values[i]
        whole = (abs(value) <= limit) & (np.floor(value) == value)
        keys[i] = value if whole else 0
        missing[i] = value != value
        bad += (value == value) & ~whole
    return bad
