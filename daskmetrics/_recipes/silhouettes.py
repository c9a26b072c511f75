"""The routes to each row's silhouette: from moments, from a distance matrix, or from tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.memory import row_bytes
from daskmetrics._engine.passes.fold import Fold
from daskmetrics._engine.passes.sweep import Sweep
from daskmetrics._kernels import Array
from daskmetrics._recipes import distance_sums, guesses
from daskmetrics._recipes.distance_sums import Panel, begin_panel, measure_panel
from daskmetrics._recipes.means import GAPPED_MOMENTS, MOMENTS, UNIT_MOMENTS
from daskmetrics._recipes.statistic import Recipe, Scope, Soon, Statistic, run, statistic
from daskmetrics._sources.base import Source
from daskmetrics._sources.inputs import FEATURES
from daskmetrics._sources.lazy import LazyArray
from daskmetrics._stats.block import Block
from daskmetrics._stats.degenerate import check_cluster_count
from daskmetrics._stats.distances import Distance
from daskmetrics._stats.moments import Moments
from daskmetrics._stats.pairwise import DistanceSums, Pairwise, Queries, Wanted, merge_sums
from daskmetrics._stats.sampling import Census, Sample, list_rows
from daskmetrics._stats.silhouettes import (
    Precomputed,
    Profile,
    RowScores,
    Silhouettes,
    Squared,
    score_sums,
)
from daskmetrics._stats.table import merge_tables
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError

Scorer = Callable[[Queries], RowScores]
Route = Scorer | Pairwise
"""Either scores rows by themselves, or must take them past all other rows."""


class Collector(Protocol):
    """What becomes of the scores of each block."""

    def take(self, block: Block, scores: RowScores) -> Any: ...

    def merge(self, parts: Sequence[Any]) -> Any: ...


@dataclass(frozen=True)
class _Profiles:
    k: int

    def take(self, block: Block, scores: RowScores) -> Profile:
        return Profile.of(self.k, scores)

    def merge(self, parts: Sequence[Profile]) -> Profile:
        return Profile.merge(parts)


@statistic
def SILHOUETTES(scope: Scope) -> Recipe[Silhouettes]:
    census = yield from CENSUS
    size, k = scope.options.sample_size, len(census.sizes)
    if size is None or size >= census.n:
        profile = yield from score_all(scope, census, _Profiles(k))
        return Silhouettes(census.labels, census.sizes, profile)
    scores = yield from _score_sample(scope, census, size)
    return Silhouettes(census.labels, census.sizes, Profile.of(k, scores), scores.values)


def needs_all_pairs(scope: Scope) -> bool:
    return not scope.options.distance.is_plain("cosine", "sqeuclidean", "precomputed")


def _moments_for(distance: Distance) -> Statistic[Moments]:
    if callable(distance.metric):
        return GAPPED_MOMENTS
    return UNIT_MOMENTS if distance.is_plain("cosine") else MOMENTS


def _check_matrix(X: Source) -> None:
    n, width = X.shape
    if n != width:
        raise InputError(f"X is {n:,} × {width:,}, but precomputed distances must be square.")
    if X.n_stored is None or (X.n_stored >= n * (n - 1) and not isinstance(X, LazyArray)):
        return
    cause = "X is sparse, and each distance that it does not store counts as 0."
    cure = "A neighbour graph has no silhouette, so pass the features or all distances."
    if 2 * X.n_stored < n * (n - 1):
        raise InputError(f"{cause} It lacks most of them. {cure}")
    warn(f"{cause} {cure}")


def _block_starts(scope: Scope) -> Array:
    return linear_grid(scope.inputs, scope.resources, True).row_edges()[:-1]


@statistic
def CENSUS(scope: Scope) -> Recipe[Census]:
    if needs_all_pairs(scope):
        distance_sums.check_size(scope)
    distance = scope.options.distance
    if distance.metric == "precomputed":
        _check_matrix(scope.inputs.sources[FEATURES])
        rows = yield from run(
            Fold("clusters", list_rows, merge_tables, features=False),
            partial(guesses.listed_rows, scope),
        )
        census = Census.of_rows(rows, _block_starts(scope))
    else:
        moments = yield from _moments_for(distance)
        census = Census(moments.labels, moments.sizes, moments.block_sizes, _block_starts(scope))
    check_cluster_count(len(census.sizes), census.n)
    return census


@statistic
def ROUTE(scope: Scope) -> Recipe[Route]:
    census = yield from CENSUS
    if census.rows is not None:
        return Precomputed(census.sizes, census.rows).score
    cosine = scope.options.distance.is_plain("cosine")
    moments = yield from _moments_for(scope.options.distance)
    if needs_all_pairs(scope):
        return (yield from distance_sums.prepare(scope, moments))
    return Squared.of(moments, cosine, scope.inputs.keeps_sparse).score


def score_all(scope: Scope, census: Census, collector: Collector) -> Recipe[Any]:
    if needs_all_pairs(scope):  # no row can skip its own cluster
        distance_sums.check_distances(scope, float(np.square(census.sizes, dtype=np.float64).sum()))
    route = yield from ROUTE
    if not isinstance(route, Pairwise):
        leaf = partial(_score_block, census.labels, route, collector)
        return (yield from run(Fold("silhouette", leaf, collector.merge)))
    demand = yield from distance_sums.demand_of_all(scope, route)
    steps = partial(begin_panel, route), partial(measure_panel, route), merge_sums
    end = partial(_end, route, collector)
    sweep = Sweep("silhouette", demand, *steps, end, collector.merge)
    return (yield from run(sweep))


def _score_block(labels: Array, score: Scorer, collector: Collector, block: Block) -> Any:
    return collector.take(block, score(Queries.of(labels, block)))


def _end(pairwise: Pairwise, collector: Collector, panel: Panel, found: DistanceSums) -> Any:
    block, wanted = panel
    return collector.take(block, score_sums(pairwise.moments, wanted, found))


def _score_sample(scope: Scope, census: Census, size: int) -> Recipe[RowScores]:
    most = scope.resources.task_memory // 8 // row_bytes(scope.inputs, True)
    if needs_all_pairs(scope):
        distance_sums.check_distances(scope, float(size) * census.n)
    if size > most:
        scope.refuse(f"A sample of {size:,} rows is too large. Lower sample_size to {most:,}.")
        size = most
    sample = Sample.draw(census, size, scope.options.seed)
    yield Soon(ROUTE)
    fold = Fold(
        "sample", sample.pick, Queries.join, memory=2 * size * row_bytes(scope.inputs, True)
    )
    queries: Queries = yield from run(fold, partial(guesses.sample, scope, size))
    route = yield from ROUTE
    if not isinstance(route, Pairwise):
        return scope.on_client(route, queries)
    demand = distance_sums.demand_of_sample(scope, route, queries)
    steps = partial(_want, route, queries), route.measure, merge_sums
    sweep = Sweep("silhouette", demand, *steps, partial(score_sums, route.moments), RowScores.join)
    scores: RowScores = yield from run(sweep)
    return scores


def _want(pairwise: Pairwise, queries: Queries, rows: slice) -> Wanted:
    return pairwise.want(queries.select(rows))
