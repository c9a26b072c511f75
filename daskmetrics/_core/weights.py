"""Contingency tables of rows that have weights."""

from dataclasses import replace

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.labels import SMALL, Labels, encode
from daskmetrics._core.makeup import LARGEST, ROWS, SELVES, SURPRISE
from daskmetrics._core.table import Table, check_total, count_in_ranges, pack, tabulate, total_by
from daskmetrics._kernels import Array, counting

HEAVIEST = 2.0**53
"""Up to here, floats hold every whole number."""


def table_of(block: Block) -> Table:
    """Its classes against its clusters."""
    return _table(block, are_alone(block))


def table_to_keep(block: Block) -> Table:
    """Any of its labels may later be named as singletons, so each cell keeps what those need."""
    weights = block.all_weights
    return _table(block, None if weights is None else np.ones(len(weights), bool))


def _table(block: Block, alone: Array | None) -> Table:
    assert block.true is not None
    table = weigh(block.true, block.pred, block.keep, block.all_weights, alone)
    return replace(table, singletons=block.singletons)


def are_alone(block: Block) -> Array | None:
    """The rows that are singletons on either side, if their weights matter."""
    if block.all_weights is None or block.true is None or not any(block.singletons):
        return None
    return block.true.isin(block.singletons[0]) | block.pred.isin(block.singletons[1])


def weigh(
    true: Labels,
    pred: Labels,
    keep: Array | None = None,
    weights: Array | None = None,
    alone: Array | None = None,
) -> Table:
    """`tabulate`, with a weight for each row. Whole weights give counts that are integers."""
    if weights is None:
        return tabulate(true, pred, keep)
    kept = ... if keep is None else keep
    needs_parts = alone is not None and alone[kept].any() and not _are_whole(weights[kept])
    is_large = len(weights) >= SMALL
    if is_large and not needs_parts and (table := _weigh_dense(true, pred, keep, weights)):
        return table
    (true_labels, rows), (pred_labels, columns) = true.encode(keep), pred.encode(keep)
    places, weights = rows.astype(np.int64) * len(pred_labels) + columns, weights[kept]
    used, places = encode(places)
    makeup, parts = np.zeros((len(used), 4)), np.minimum(weights, 1)
    makeup[:, ROWS], makeup[:, LARGEST] = np.bincount(places, minlength=len(used)), 1
    makeup[:, SELVES] = np.bincount(places, weights * parts, len(used))
    if needs_parts and alone is not None:
        single = np.flatnonzero(alone[kept])
        own, parts = places[single], parts[single]
        makeup[:, SURPRISE] = np.bincount(own, -weights[single] * np.log(parts), len(used))
        makeup[own, LARGEST] = 0
        np.maximum.at(makeup[:, LARGEST], own, parts)
    if is_whole := _are_whole(weights):
        check_total(float(weights.sum()))
    counts = total_by(places, weights.astype(np.int64) if is_whole else weights, len(used))
    cells = pack(*np.divmod(used, max(1, len(pred_labels))))
    return Table(true_labels, pred_labels, cells, counts, makeup=makeup)


def _are_whole(weights: Array) -> bool:
    step = 2**16  # which stays in cache
    slabs = (weights[start : start + step] for start in range(0, len(weights), step))
    return all((np.floor(slab) == slab).all() for slab in slabs)


def _weigh_dense(true: Labels, pred: Labels, keep: Array | None, weights: Array) -> Table | None:
    sums, fractions = np.empty(0), np.zeros(1, np.int64)

    def count(
        true: Array, pred: Array, true_low: int, pred_low: int, keep: Array | None, rows: Array
    ) -> bool:
        nonlocal sums
        sums = np.zeros((*rows.shape, 3))
        fits = counting.weigh_dense(true, pred, true_low, pred_low, keep, weights, sums, fractions)
        rows[:] = sums[..., 0]
        return fits

    if not (counted := count_in_ranges(count, (true, pred), keep)):
        return None
    dense, (true_labels, pred_labels) = counted
    n_rows, counts, selves = sums[sums[..., 0] > 0].T.copy()
    makeup = np.stack([n_rows, selves, np.zeros(len(counts)), np.ones(len(counts))], axis=1)
    if not fractions[0]:
        if counts.max() >= HEAVIEST:
            return None
        check_total(float(counts.sum()))
        counts = counts.astype(np.int64)
    return Table(true_labels, pred_labels, pack(*np.nonzero(dense)), counts, makeup=makeup)
