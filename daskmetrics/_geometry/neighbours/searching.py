"""The search for exact neighbours, of all rows or of a sample, and its limits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.schema import FEATURES
from daskmetrics._engine.memory import ENTRY_BYTES
from daskmetrics._engine.outcome import Merge
from daskmetrics._engine.passes.search import Search
from daskmetrics._engine.settings import max_distances
from daskmetrics._engine.statistic import Options, Recipe, Scope, run
from daskmetrics._engine.tiling import SEARCHING_QUERIES, Demand
from daskmetrics._geometry.neighbours.nearest import Nearest
from daskmetrics._geometry.neighbours.panel import Panel
from daskmetrics._geometry.neighbours.population import POPULATION, Population
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array

DISTANCES = ("euclidean", "cosine")
NEIGHBOUR_BYTES = 16
_READING = 256  # distances that take as long as reading a member and laying it out
_SAMPLE = "Pass sample_size (--sample-size) to estimate it from some rows"


def pair_seconds(options: Options, n_features: int) -> float:
    return 0.0 if options.sample_size else 3e-11 * (n_features + 16)


def check_distances(scope: Scope, n_distances: float, cure: str = _SAMPLE) -> None:
    if n_distances > max_distances():
        scope.refuse(
            f"This search for neighbours needs up to {n_distances:.2g} distances, and the limit "
            f"daskmetrics.max-distances is {max_distances():.2g}. {cure}, or raise the limit."
        )


def check_all_pairs(scope: Scope, cure: str = _SAMPLE) -> Recipe[None]:
    """It refuses before any data is read, unless rows may be left out."""
    if not (scope.rules.drops_rows or scope.view.parts):
        check_distances(scope, float(scope.inputs.shape[0]) ** 2, cure)
    check_distances(scope, float((yield from POPULATION).n) ** 2, cure)


def check_pairs_within_labels(scope: Scope, population: Population) -> None:
    reading = float(population.n) ** 2 * _READING / SEARCHING_QUERIES
    check_distances(scope, float(np.square(population.sizes, dtype=np.float64).sum()) + reading)


@dataclass(frozen=True)
class Sought:
    size: int
    """How many neighbours each query gets, beside itself."""
    by_angle: bool
    labels: Array | None
    """If they are given, a query finds only rows of its own label."""

    @classmethod
    def of(cls, scope: Scope, population: Population, n_neighbors: int, within: bool) -> "Sought":
        size, by_angle = min(n_neighbors, population.n) - 1, scope.options.distance.name == "cosine"
        return cls(size, by_angle, population.labels if within else None)

    def rows(self, block: Block) -> Queries:
        block = block.without_singletons()
        if self.labels is not None:
            return Queries.of(self.labels, block)
        return Queries(block.X, np.zeros(block.X.shape[0], np.int32), block.positions)

    def panel(self, block: Block) -> Panel:
        return Panel.of(self.rows(block), self.size, self.by_angle)

    def panel_of_sample(self, sample: Queries, nominal_size: int, rows: slice) -> Panel:
        first, end = (edge * len(sample) // nominal_size for edge in (rows.start, rows.stop))
        some = sample.select(slice(first, end))
        some = replace(some, own=0 * some.own) if self.labels is None else some
        return Panel.of(some, self.size, self.by_angle)

    def narrow(self, panel: Panel, block: Block, found: Nearest | None = None) -> Nearest:
        return panel.narrowed(found, self.rows(block))

    def end(self, use: Callable[[Nearest], Any], panel: Panel, found: Nearest) -> Any:
        """The search may have been for more neighbours, on behalf of another metric."""
        return use(found.select(found.queries.argsort(), self.size))


def search(
    scope: Scope,
    sought: Sought,
    use: Callable[[Nearest], Any],
    merge: Merge,
    sample: Queries | None = None,
    guess: Callable[[], Any] | None = None,
) -> Recipe[Any]:
    """`use` gives the value of each panel's neighbours, in the task that has them."""
    population, (n, d) = (yield from POPULATION), scope.inputs.sources[FEATURES].shape
    share, n_queries = population.n / n, None if sample is None else scope.options.sample_size
    entries = (NEIGHBOUR_BYTES * sought.size + 8 * d) / ENTRY_BYTES  # a query is held dense
    # Labels decide the search if it keeps to them, or if singletons count in the standard units.
    is_own = sought.labels is not None or (scope.inputs.standardize and scope.rules.singletons_pred)
    request = Search(
        stage="neighbours",
        demand=Demand(
            effort=0.25,
            skips=False,
            n_clusters=1,
            entries=entries * share if sample is None else entries,
            n_queries=n_queries,
            density=share**2 if sample is None else share,
            narrows=True,
        ),
        alike=(population.digest, sought.labels is None, scope.key if is_own else None),
        begin=sought.panel
        if sample is None or n_queries is None
        else partial(sought.panel_of_sample, sample, n_queries),
        measure=sought.narrow,
        add=Nearest.among,
        end=partial(sought.end, use),
        merge=merge,
    )
    return (yield from run(request, guess))
