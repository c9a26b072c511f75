"""Random rows and their exact neighbours among all rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._engine.memory import row_bytes
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, run, statistic
from daskmetrics._geometry import guesses
from daskmetrics._geometry.neighbours.nearest import NO_ROW, Nearest
from daskmetrics._geometry.neighbours.population import POPULATION, Population, Roster, roster_of
from daskmetrics._geometry.neighbours.searching import (
    NEIGHBOUR_BYTES,
    Sought,
    check_distances,
    search,
)
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array

_STREAM = 7
_COPIES = 8  # of the sample and its neighbours, as they are merged and scored


@dataclass(frozen=True)
class Lottery:
    """Each stratum gives the rows with the least draws, which follow from their positions alone."""

    labels: Array
    strata: Array
    """That of each label."""
    quota: int
    chances: Array
    """For each stratum, a draw that its quota is all but sure to lie below."""
    seed: int | None

    @classmethod
    def of(cls, population: Population, strata: Array, size: int, seed: int | None) -> "Lottery":
        """A label whose stratum is -1 gives no rows."""
        sizes = np.bincount(strata[strata >= 0], population.sizes[strata >= 0])
        quota = -(-size // len(sizes))
        chances = np.append((quota + 8 * np.sqrt(quota) + 30) / sizes, 0)
        return cls(population.labels, strata, quota, chances, seed)

    def pick(self, block: Block) -> Queries:
        rows = Queries.of(self.labels, block.without_singletons())
        likely = rows.draws(self.seed, _STREAM) < self.chances[self.strata[rows.own]]
        return self.merge([rows.select(likely)])

    def merge(self, parts: Sequence[Queries]) -> Queries:
        rows = Queries.join(parts)
        order = np.lexsort((rows.draws(self.seed, _STREAM), strata := self.strata[rows.own]))
        ranks = np.arange(len(order)) - strata[order].searchsorted(strata[order])
        return rows.select(np.sort(order[ranks < self.quota]))


def is_sampled(scope: Scope, n_rows: int) -> bool:
    return (scope.options.sample_size or n_rows) < n_rows


def sample_of(scope: Scope, strata: Array, n_neighbors: int) -> Recipe[Queries]:
    population, size = (yield from POPULATION), scope.options.sample_size or 0
    lottery = Lottery.of(population, strata, size, scope.options.seed)
    n_drawn = lottery.quota * (int(strata.max()) + 1)
    check_distances(scope, float(size) * population.n, "Lower sample_size (--sample-size)")
    per_row = row_bytes(scope.inputs, features=True) + NEIGHBOUR_BYTES * n_neighbors
    if n_drawn > (most := scope.resources.task_memory // _COPIES // per_row):
        scope.refuse(
            f"A sample of {n_drawn:,} rows with their neighbours is too large. Lower sample_size "
            f"to {most:,}, or give each thread more memory."
        )
    reduction = Reduction(
        stage="sample", leaf=lottery.pick, merge=lottery.merge, memory=2 * n_drawn * per_row
    )
    sample: Queries = yield from run(reduction, partial(guesses.sample, scope, min(n_drawn, most)))
    return sample


def neighbours_of(scope: Scope, sought: Sought, sample: Queries) -> Recipe[tuple[Roster, Nearest]]:
    """With them come the labels and batches of all the rows that they name."""
    guess = partial(Nearest.none, sample.positions[:0], sought.size)
    found: Nearest = yield from search(scope, sought, _unchanged, Nearest.join, sample, guess)
    named = np.union1d(found.queries, found.positions[found.positions != NO_ROW])
    return (yield from roster_of(scope, named)), found


def _unchanged(found: Nearest) -> Nearest:
    return found


@statistic
def NEIGHBOURS_OF_SAMPLE(scope: Scope, n_neighbors: int = 90) -> Recipe[tuple[Roster, Nearest]]:
    """Every row has the same chance."""
    population = yield from POPULATION
    sample = yield from sample_of(scope, np.zeros(len(population.labels), int), n_neighbors)
    sought = Sought.of(scope, population, n_neighbors, within=False)
    return (yield from neighbours_of(scope, sought, sample))
