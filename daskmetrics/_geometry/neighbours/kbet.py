"""kBET: whether the batches among a row's neighbours are in the proportions of its whole label."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from daskmetrics._core.columns import Column, Columns, Describes
from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.table import Table, pack
from daskmetrics._engine.statistic import Recipe, Scope, quadratic, statistic
from daskmetrics._geometry.neighbours.nearest import Nearest
from daskmetrics._geometry.neighbours.population import POPULATION, ROSTER, Roster
from daskmetrics._geometry.neighbours.rows import RowValues, totals_by_code
from daskmetrics._geometry.neighbours.sampling import is_sampled, neighbours_of, sample_of
from daskmetrics._geometry.neighbours.searching import (
    Sought,
    check_pairs_within_labels,
    pair_seconds,
    search,
)
from daskmetrics._kernels import Array

KBET = Column(
    name="kbet",
    kind="share",
    meaning="The share of its rows whose neighbours have the batches in its own proportions.",
    worse="lower",
    precedence=3,
    is_of_features=True,
)


def _can_fail(table: Table, n_neighbors: int, alpha: float) -> Array:
    """Which labels would fail with their batches far apart. Others are little more than one
    neighbourhood, and pass however their batches lie.

    Those neighbours would be whole batches: the largest, or the smallest.
    """
    from scipy.special import chdtrc

    sizes, labels, chances = table.true_sizes(), table.rows, []
    for sign in (1, -1):
        counts = table.counts[np.lexsort((sign * table.counts, labels))]
        before = counts.cumsum() - counts - (sizes.cumsum() - sizes)[labels]
        seen = np.clip(n_neighbors - before, 0, counts)
        squares = np.bincount(labels, seen**2 / counts) * sizes / n_neighbors - n_neighbors
        chances.append(chdtrc(np.bincount(labels) - 1, np.maximum(squares, 0)))
    return np.asarray(
        (np.bincount(labels) > 1) & (sizes > n_neighbors) & (np.minimum(*chances) < alpha)
    )


def _of_rows(
    table: Table, tested: Array, alpha: float, roster: Roster, found: Nearest
) -> RowValues:
    """1 for a row that passes Pearson's test, and else 0."""
    from scipy.special import chdtrc

    found = found.select(tested[roster.labels[roster.places(found.queries)]])
    places = roster.places(np.c_[found.queries, found.positions])
    labels, size = roster.labels[places[:, 0]], places.shape[1]
    seen = totals_by_code(roster.batches[places], np.ones(places.shape)).tocoo()
    cells = table.cells.searchsorted(pack(labels[seen.row], seen.col))
    expected = size * table.counts[cells] / table.true_sizes()[labels[seen.row]]
    squares = np.bincount(seen.row, seen.data**2 / expected, len(labels)) - size
    chances = chdtrc(np.bincount(table.rows)[labels] - 1, np.maximum(squares, 0))
    return RowValues(found.queries, labels, chances >= alpha)


@dataclass(frozen=True)
class Acceptance(Describes):
    labels: Array
    sizes: Array
    n_tested: Array
    rates: Array
    """They are NaN for the labels that are left out."""
    are_shown: Array

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.rates))

    def interval(self) -> tuple[float, float] | None:
        """Clopper and Pearson's, for as many rows as would give the mean the same variance.

        That is for labels with one rate. Where their rates differ, it is wider than it need be.
        """
        from scipy.special import betaincinv

        tested = self.n_tested > 0
        if not (spread := (1 / self.n_tested[tested] - 1 / self.sizes[tested]).sum()):
            return None
        n = np.count_nonzero(tested) ** 2 / spread
        passed, failed = n * self.mean, n * (1 - self.mean)
        low = betaincinv(passed, failed + 1, 0.025) if passed else 0
        return float(low), float(betaincinv(passed + 1, failed, 0.975) if failed else 1)

    def caution(self) -> str | None:
        if (share := self.sizes[self.n_tested > 0].sum() / self.sizes.sum()) >= 0.5:
            return None
        return (
            f"kbet_score is of only {share:.0%} of the rows, since the other labels are too small "
            "or have one batch. Lower its n_neighbors, or use coarser labels."
        )

    def cluster_columns(self) -> Columns:
        return Columns(
            self.labels, self.sizes, {KBET: np.where(self.are_shown, self.rates, np.nan)}
        )


@quadratic("neighbours", pair_seconds)
@statistic
def ACCEPTANCE(scope: Scope, n_neighbors: int = 50, alpha: float = 0.05) -> Recipe[Acceptance]:
    population = yield from POPULATION
    table, sizes = population.table, population.sizes
    if not (tested := _can_fail(table, n_neighbors, alpha)).any():
        raise Degenerate(f"no label has several batches, and well more than {n_neighbors:,} rows")
    sought = Sought.of(scope, population, n_neighbors, within=True)
    score = partial(_of_rows, table, tested, alpha)
    if is_sampled(scope, population.n):  # labels count alike, so each gives equally many rows
        sample = yield from sample_of(scope, np.where(tested, tested.cumsum() - 1, -1), n_neighbors)
        rows = scope.on_client(score, *(yield from neighbours_of(scope, sought, sample)))
    else:
        check_pairs_within_labels(scope, population)
        rows = yield from search(scope, sought, partial(score, (yield from ROSTER)), RowValues.join)
    counts = rows.counts(len(sizes))
    rates = np.bincount(rows.labels, rows.values, len(sizes)) / np.where(counts, counts, np.nan)
    return Acceptance(population.labels, sizes, counts, rates, rows.are_enough(sizes))
