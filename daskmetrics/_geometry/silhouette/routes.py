"""The exact routes to each row's silhouette: from moments, a distance matrix or tiles."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.schema import FEATURES
from daskmetrics._distances.base import Distance
from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.passes.sweep import Sweep
from daskmetrics._engine.statistic import Recipe, Scope, StartEarly, Statistic, run, statistic
from daskmetrics._geometry import guesses
from daskmetrics._geometry.features.spans import SPANS
from daskmetrics._geometry.means import singletons
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.means.statistics import (
    MOMENTS,
    MOMENTS_WITH_NAN,
    UNIT_MOMENTS,
    are_large,
)
from daskmetrics._geometry.pairs import distance_sums
from daskmetrics._geometry.pairs.distance_sums import Panel
from daskmetrics._geometry.pairs.pairwise import DistanceSums, Pairwise, merge_sums
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._geometry.silhouette.row_scores import Precomputed, RowScores, score_sums
from daskmetrics._geometry.silhouette.sampling import Census, ListedRows
from daskmetrics._geometry.silhouette.squared import Squared
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Source
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError

Scorer = Callable[[Queries], RowScores]
Route = Scorer | Pairwise
"""A route either scores rows by themselves, or must take them past all other rows."""


class Collector(ABC):
    """What becomes of the scores of each block."""

    keeps_rows = False
    """Whether a tolerance is for each row's value, and not for their mean."""
    writes = False

    def noted(self, block: Block) -> Block:
        """The block with what `take` needs to know of its features, which it may not be given."""
        return block

    @abstractmethod
    def take(self, block: Block, scores: RowScores) -> Any: ...

    @abstractmethod
    def merge(self, parts: Sequence[Any]) -> Any: ...


def needs_all_pairs(scope: Scope) -> bool:
    distance = scope.options.distance
    return not (distance.follows_from_moments or distance.is_matrix)


def moments_for(distance: Distance) -> Statistic[Moments]:
    if distance.accepts_nan:
        return MOMENTS_WITH_NAN
    return UNIT_MOMENTS if distance.moments_of_unit_rows else MOMENTS


def _check_matrix(X: Source) -> None:
    n, width = X.shape
    if n != width:
        raise InputError(f"X is {n:,} × {width:,}, but precomputed distances must be square.")
    if X.n_stored is None or (X.n_stored >= n * (n - 1) and not isinstance(X, LazyArray)):
        return
    raise InputError(
        "X is sparse, and each distance that it does not store would count as 0. A neighbour graph "
        "has no silhouette, so pass the features, or all distances as a dense matrix."
    )


def _block_starts(scope: Scope) -> Array:
    return linear_grid(scope.inputs, scope.resources, features=True).row_edges()[:-1]


@statistic
def CENSUS(scope: Scope) -> Recipe[Census]:
    if needs_all_pairs(scope) and not scope.options.tolerance:
        distance_sums.check_size(scope)
    distance = scope.options.distance
    if distance.is_matrix:
        _check_matrix(scope.inputs.sources[FEATURES])
        rows = yield from run(
            Reduction(stage="clusters", leaf=ListedRows.of, merge=ListedRows.merge, features=False),
            lambda: ListedRows(guesses.cluster_rows(scope)),
        )
        census = Census.of_rows(rows, _block_starts(scope), scope.inputs.shape[0])
    else:
        yield from singletons.check_silhouette(scope)
        if distance.takes_tables:
            yield StartEarly(SPANS)
        census = Census.of_moments((yield from moments_for(distance)), _block_starts(scope))
    census.check_cluster_count()
    return census


@statistic
def ROUTE(scope: Scope) -> Recipe[Route]:
    census = yield from CENSUS
    if census.rows is not None:
        return Precomputed(census).score
    moments = yield from moments_for(scope.options.distance)
    if needs_all_pairs(scope):
        return (yield from distance_sums.prepare(scope, moments))
    return Squared.of(moments, on_unit_rows=scope.options.distance.moments_of_unit_rows).score


def score_exactly(scope: Scope, collector: Collector) -> Recipe[Any]:
    census = yield from CENSUS
    if needs_all_pairs(scope):  # no row can skip its own cluster
        n_pairs = float(np.square(census.sizes, dtype=np.float64).sum())
        n_distances = distance_sums.n_distances_for(scope, census.n, len(census.sizes), n_pairs)
        distance_sums.check_distances(scope, n_distances)
    route = yield from ROUTE
    if not isinstance(route, Pairwise):
        leaf = partial(_score_block, census.labels, route, collector)
        alone = False
        if census.rows is None:
            alone = are_large(scope, (yield from moments_for(scope.options.distance)))
        reduction = Reduction(
            stage="silhouette",
            leaf=leaf,
            merge=collector.merge,
            alone=alone,
            writes=collector.writes,
        )
        return (yield from run(reduction))
    end = partial(_end, route, collector)
    return (
        yield from distance_sums.sweep_all(
            scope, "silhouette", route, end, collector.merge, collector.noted, collector.writes
        )
    )


def _score_block(labels: Array, score: Scorer, collector: Collector, block: Block) -> Any:
    return collector.take(collector.noted(block), score(Queries.of(labels, block)))


def _end(pairwise: Pairwise, collector: Collector, panel: Panel, found: DistanceSums) -> Any:
    return collector.take(panel.block, score_sums(pairwise, panel.wanted, found))


def score_some(scope: Scope, stage: str, queries: Queries, nominal_size: int) -> Recipe[RowScores]:
    """Scores each query against all rows.

    `nominal_size` is roughly their number. Clusterings that agree on it share the pass.
    """
    route = yield from ROUTE
    if not isinstance(route, Pairwise):
        return scope.on_client(route, queries)
    demand = distance_sums.demand_of_sample(scope, route, queries, nominal_size)
    sweep = Sweep(
        stage=stage,
        demand=demand,
        begin=partial(_want, route, queries, nominal_size),
        measure=route.measure,
        add=merge_sums,
        end=partial(score_sums, route),
        merge=RowScores.join,
    )
    scores: RowScores = yield from run(sweep)
    return scores


def _want(pairwise: Pairwise, queries: Queries, nominal_size: int, rows: slice) -> Wanted:
    first, end = (edge * len(queries) // nominal_size for edge in (rows.start, rows.stop))
    return pairwise.want(queries.select(slice(first, end)))
