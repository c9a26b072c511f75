"""The local inverse Simpson index: how many batches, or labels, a row's neighbours amount to."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from daskmetrics._core.columns import Column, Columns, Describes
from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.features import CACHED_VALUES, slabs
from daskmetrics._engine.statistic import Recipe, Scope, quadratic, statistic
from daskmetrics._geometry.neighbours.nearest import Nearest
from daskmetrics._geometry.neighbours.population import POPULATION, ROSTER, Population, Roster
from daskmetrics._geometry.neighbours.rows import RowValues, totals_by_code
from daskmetrics._geometry.neighbours.sampling import NEIGHBOURS_OF_SAMPLE, is_sampled
from daskmetrics._geometry.neighbours.searching import Sought, check_all_pairs, pair_seconds, search
from daskmetrics._kernels import Array

ILISI = Column(
    name="ilisi",
    kind="number",
    meaning="How many batches are among a row's neighbours, in effect: the median of its rows.",
    worse="lower",
    precedence=2,
    is_of_features=True,
)
CLISI = Column(
    name="clisi",
    kind="number",
    meaning="How many clusters are among a row's neighbours, in effect: the median of its rows.",
    worse="higher",
    precedence=4,
    is_of_features=True,
)
_FEWEST_NEIGHBOURS = 6
_MOST_STEPS, _TOLERANCE = 100, 1e-10


def _weights(distances: Array, perplexity: int) -> Array:
    """exp(-β·distance), scaled to sum to 1, for the β that gives each line that perplexity.

    Distances ascend. If at least `perplexity` are the least, those share all the weight.
    """
    gaps = distances - distances[:, :1]
    weights = (gaps == 0).astype(np.float64)
    lines = np.flatnonzero(gaps[:, perplexity - 1] > 0)
    gaps = gaps[lines] / gaps[lines, perplexity - 1 : perplexity]
    logs, low, high = np.ones(len(lines)), *np.outer([-np.inf, np.inf], np.ones(len(lines)))
    for _ in range(_MOST_STEPS):  # Newton's method on log β, kept within what is known of it
        powers = np.minimum(np.exp(logs)[:, None] * gaps, 700)
        terms = np.exp(-powers)
        totals, weighed = terms.sum(axis=1), terms * powers
        means = weighed.sum(axis=1) / totals
        excess = np.log(totals) + means - math.log(perplexity)
        slopes = np.einsum("ij,ij->i", weighed, powers) / totals - means**2
        weights[lines] = terms
        low, high = np.where(excess > 0, logs, low), np.where(excess > 0, high, logs)
        logs = logs + np.clip(excess / np.maximum(slopes, 1e-100), -4, 4)
        logs = np.where((low < logs) & (logs < high), logs, (low + high) / 2)
        if not (going := abs(excess) > _TOLERANCE).any():
            break
        if not going.all():
            lines, gaps, logs, low, high = (each[going] for each in (lines, gaps, logs, low, high))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _of_rows(of_batches: bool, by_angle: bool, roster: Roster, found: Nearest) -> RowValues:
    codes, size = roster.batches if of_batches else roster.labels, found.positions.shape[1]
    values = np.empty(len(found.queries))
    for lines in slabs(len(values), size, CACHED_VALUES // 4):
        squares = found.squares[lines]
        weights = _weights(squares if by_angle else np.sqrt(squares), (size + 1) // 3)
        shares = totals_by_code(codes[roster.places(found.positions[lines])], weights)
        # Dividing by the sum again makes one label exactly 1.
        values[lines] = shares.sum(axis=1) ** 2 / shares.power(2).sum(axis=1)
    return RowValues(found.queries, roster.labels[roster.places(found.queries)], values)


@dataclass(frozen=True)
class Lisis(Describes):
    column: Column
    count: int
    """How many batches, or labels, there are."""
    labels: Array
    sizes: Array
    medians: Array
    """That of each label."""
    median: float
    ends: tuple[float, float] | None
    """The 95% interval of a sample's median."""
    rows: RowValues | None
    """They are kept only if they will be written."""

    @classmethod
    def of(
        cls, column: Column, count: int, population: Population, keeps_rows: bool, rows: RowValues
    ) -> Self:
        sizes, counts = population.sizes, rows.counts(len(population.sizes))
        ordered = np.append(rows.values[np.lexsort((rows.values, rows.labels))], np.nan)
        starts = np.cumsum(counts) - counts
        medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
        return cls(
            column=column,
            count=count,
            labels=population.labels,
            sizes=sizes,
            medians=np.where(rows.are_enough(sizes), medians, np.nan),
            median=float(np.median(rows.values)),
            ends=_around_median(rows.values, count) if counts.sum() < population.n else None,
            rows=rows if keeps_rows else None,
        )

    def cluster_columns(self) -> Columns:
        return Columns(self.labels, self.sizes, {self.column: self.medians})

    def row_columns(self, n_rows: int) -> dict[str, Array]:
        assert self.rows
        values = np.full(n_rows, np.nan)
        values[self.rows.positions] = self.rows.values
        return {self.column.name: values}


def _around_median(sample: Array, greatest: int) -> tuple[float, float]:
    """How many of a sample lie below the median is binomial, whatever the values are."""
    from scipy.stats import binom

    ordered, rank = np.r_[1, np.sort(sample), greatest], int(binom.ppf(0.025, len(sample), 0.5))
    return float(ordered[rank]), float(ordered[-1 - rank])


def _lisis(scope: Scope, column: Column, n_neighbors: int) -> Recipe[Lisis]:
    if not is_sampled(scope, scope.inputs.shape[0]):
        yield from check_all_pairs(scope)
    population, of_batches = (yield from POPULATION), column is ILISI
    if (count := population.table.shape[of_batches]) < 2:
        raise Degenerate(f"there is only one {'batch' if of_batches else 'cluster'}")
    if min(n_neighbors, population.n) < _FEWEST_NEIGHBOURS:
        raise Degenerate(f"with under {_FEWEST_NEIGHBOURS} neighbours, only the nearest counts")
    sought = Sought.of(scope, population, n_neighbors, within=False)
    score = partial(_of_rows, of_batches, sought.by_angle)
    if is_sampled(scope, population.n):
        sample = yield from NEIGHBOURS_OF_SAMPLE.given(n_neighbors=n_neighbors)
        rows = scope.on_client(score, *sample)
    else:
        rows = yield from search(scope, sought, partial(score, (yield from ROSTER)), RowValues.join)
    return Lisis.of(column, count, population, scope.options.rows_out is not None, rows)


@quadratic("neighbours", pair_seconds)
@statistic
def BATCH_LISIS(scope: Scope, n_neighbors: int = 90) -> Recipe[Lisis]:
    return _lisis(scope, ILISI, n_neighbors)


@quadratic("neighbours", pair_seconds)
@statistic
def LABEL_LISIS(scope: Scope, n_neighbors: int = 90) -> Recipe[Lisis]:
    return _lisis(scope, CLISI, n_neighbors)
