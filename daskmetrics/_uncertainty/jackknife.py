"""Intervals from the scores that remain when each random fold of rows is left out in turn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import Self

import numpy as np

from daskmetrics._core.makeup import LARGEST
from daskmetrics._core.table import Table, merge_tables
from daskmetrics._kernels import Array
from daskmetrics._tables.matches import leading_cells
from daskmetrics._tables.overlap import Chance, Overlap

_OWN_ROW = 0.5  # a cell's own row makes its class and cluster look more prone to errors
_HIDDEN_ERRORS = 3.7  # a sample shows none of so many in one case of forty


@cache
def _student(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


@dataclass(frozen=True)
class Jackknife:
    bias: float
    reach: float
    """The half-width at 95%."""

    @classmethod
    def of(cls, shifts: Sequence[float]) -> Self:
        """A shift is what leaving out one fold adds to the score."""
        m = len(shifts)
        mean = math.fsum(shifts) / m
        variance = math.fsum((shift - mean) ** 2 for shift in shifts) * (m - 1) / m
        return cls((m - 1) * mean, _student(m - 1) * math.sqrt(variance))

    def around(self, score: float) -> tuple[float, float]:
        return score - self.bias - self.reach, score - self.bias + self.reach

    def within(
        self, score: float, bounds: tuple[float, float], ideal: float, one_error: float
    ) -> tuple[float, float]:
        """Near the ideal score errors are few, and their count is skewed. Its root is not."""
        low, high = self.around(score)
        gap = ideal - (score - self.bias)
        if math.isfinite(gap) and abs(gap) > self.reach / 2:
            lean = self.reach**2 / (4 * gap)
            low, high = low - lean, high - lean
        unlucky = score - self.bias + _HIDDEN_ERRORS * one_error
        ends = min(low, unlucky), max(high, unlucky)
        low, high = (max(bounds[0], min(bounds[1], end)) for end in ends)
        return low, high


def _unseen_surprise(rates: Array) -> Array:
    """What the jackknife still misses of a row's entropy, in cells that expect so many rows."""
    rates, counts = np.minimum(rates, 2)[..., None], np.arange(1, 16)
    chances = np.exp(-rates) * np.cumprod(np.where(counts > 1, rates / (counts - 1).clip(1), 1), -1)
    gains = np.diff(counts * np.log(counts), prepend=0) - 1
    missed: Array = np.maximum(0, chances @ gains - np.log(rates[..., 0]))
    return missed


def unseen_entropy(table: Table) -> float:
    """Cells that are empty by chance make clusters look purer, by so many nats in all.

    How many cells hold one row, and how many two, tells how thinly the rare ones are filled. The
    stray rows of their class and cluster tell that of each, and the two estimates are averaged.
    """
    if table.makeup is not None:  # rows are what is drawn, and each then counts for its weight
        return float(unseen_entropy(table.unweighted()) * table.n / table.n_rows)
    counts = table.counts * (table.part_sizes() == table.counts)
    ones, twos = (int(np.count_nonzero(counts == count)) for count in (1, 2))
    empty = math.prod(table.shape) - len(table.counts)
    overall = np.full(1, max(2 * (twos + 1) / (ones + 1), (ones + 1) / (empty + 1)))
    stray = counts.copy()
    stray[leading_cells(table)[0]] = 0
    rows, columns = (
        np.bincount(side, stray)[side[(counts == 1) & (stray == 1)]] - _OWN_ROW
        for side in (table.rows, table.columns)
    )
    own, repeats = np.unique(
        (rows * columns / max(1, stray.sum())).astype("f2"), return_counts=True
    )
    return fmean(
        float(times @ (np.exp(np.minimum(rates, 2)) * _unseen_surprise(rates)))
        for rates, times in ((overall, np.array([ones])), (own.astype(float).clip(1e-7), repeats))
    )


def with_unseen(nats: float, found: Overlap | Chance) -> Overlap | Chance:
    overlap = found if isinstance(found, Overlap) else found.overlap
    true, pred = (replace(side, mixed=side.mixed + nats) for side in (overlap.true, overlap.pred))
    if isinstance(found, Overlap):
        return Overlap(true, pred)
    shuffled = np.array(overlap.n / math.exp(overlap.true.entropy + overlap.pred.entropy))
    return Chance(Overlap(true, pred), found.expected + float(_unseen_surprise(shuffled)))


def with_one_misplaced(table: Table) -> Table:
    """A row of the fullest cell goes to the largest other cluster."""
    fullest, sizes = np.array([table.row_counts.argmax()]), table.pred_sizes()
    n_rows, one = table.row_counts[fullest], table.select(fullest)[0]
    sizes[table.columns[fullest]] = 0
    moved = replace(
        one,
        pred_labels=table.pred_labels[np.array([sizes.argmax()])],
        counts=one.counts / n_rows if table.is_fractional else one.counts // n_rows,
    )
    rest = replace(table, counts=table.counts.copy())
    rest.counts[fullest] -= moved.counts
    if table.makeup is not None:
        mean_row, left = table.makeup[fullest], table.makeup.copy()
        mean_row[:, :LARGEST] /= n_rows
        left[fullest, :LARGEST] -= mean_row[:, :LARGEST]
        moved, rest = replace(moved, makeup=mean_row), replace(rest, makeup=left)
    return merge_tables([rest.select(rest.counts > 0)[0], moved])
