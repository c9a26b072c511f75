"""The routes to each row's silhouette: from moments, from a distance matrix, or from tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from daskmetrics._engine.grid import spans
from daskmetrics._engine.requests import Fold, Sweep
from daskmetrics._kernels import Array
from daskmetrics._recipes import pairs
from daskmetrics._recipes.means import MOMENTS, UNIT_MOMENTS
from daskmetrics._recipes.statistic import Recipe, Scope, Soon, run, statistic
from daskmetrics._sources.inputs import FEATURES
from daskmetrics._stats.block import Block
from daskmetrics._stats.degenerate import check_cluster_count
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
from daskmetrics.errors import InputError, LimitError

Scorer = Callable[[Queries], RowScores]
Route = Scorer | Pairwise
"""Either scores rows by themselves, or must take them past all other rows."""


class Collector(Protocol):
    """What becomes of the scores of each block."""

    def prepare(self, block_rows: int) -> None: ...

    def take(self, block: Block, scores: RowScores) -> Any: ...

    def merge(self, parts: Sequence[Any]) -> Any: ...


@dataclass(frozen=True)
class _Profiles:
    k: int

    def prepare(self, block_rows: int) -> None:
        pass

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


@statistic
def CENSUS(scope: Scope) -> Recipe[Census]:
    distance, block_rows = scope.options.distance, scope.layout.grid(True).block[0]
    if needs_all_pairs(scope):
        pairs.check_size(scope)
    if distance.metric == "precomputed":
        n, width = scope.layout.inputs.sources[FEATURES].shape
        if n != width:
            raise InputError(f"X is {n:,} × {width:,}, but precomputed distances must be square.")
        rows = yield from run(Fold("clusters", list_rows, merge_tables, features=False))
        census = Census.of_rows(rows, n, block_rows)
    else:
        moments = yield from (UNIT_MOMENTS if distance.is_plain("cosine") else MOMENTS)
        census = Census(moments.labels, moments.sizes, moments.block_sizes, block_rows)
    check_cluster_count(len(census.sizes), census.n)
    return census


@statistic
def ROUTE(scope: Scope) -> Recipe[Route]:
    census = yield from CENSUS
    if census.rows is not None:
        return Precomputed(census.sizes, census.rows).score
    cosine = scope.options.distance.is_plain("cosine")
    moments = yield from (UNIT_MOMENTS if cosine else MOMENTS)
    if needs_all_pairs(scope):
        return (yield from pairs.prepare(scope, moments))
    return Squared.of(moments, cosine, scope.layout.inputs.keeps_sparse).score


def score_all(scope: Scope, census: Census, collector: Collector) -> Recipe[Any]:
    if needs_all_pairs(scope):  # no row can skip its own cluster
        pairs.check_distances(float(np.square(census.sizes, dtype=np.float64).sum()))
    route = yield from ROUTE
    if not isinstance(route, Pairwise):
        collector.prepare(census.block_rows)
        leaf = partial(_score_block, census.labels, route, collector)
        return (yield from run(Fold("silhouette", leaf, collector.merge)))
    rows = yield from pairs.query_rows(scope, route)
    collector.prepare(rows)
    steps = partial(begin, route), partial(step, route), partial(_end, route, collector)
    return (yield from run(Sweep("silhouette", rows, *steps, collector.merge)))


def _score_block(labels: Array, score: Scorer, collector: Collector, block: Block) -> Any:
    return collector.take(block, score(Queries.of(labels, block)))


State = tuple[Block, Wanted, DistanceSums]


def begin(pairwise: Pairwise, block: Block) -> State:
    wanted = pairwise.want(Queries.of(pairwise.moments.labels, block))
    return replace(block, features=None), wanted, pairwise.nothing(wanted)


def step(pairwise: Pairwise, state: State, members: Block) -> State:
    block, wanted, found = state
    return block, wanted, pairwise.add(wanted, found, members)


def _end(pairwise: Pairwise, collector: Collector, state: State) -> Any:
    block, wanted, found = state
    return collector.take(block, score_sums(pairwise.moments, wanted, found))


def _score_sample(scope: Scope, census: Census, size: int) -> Recipe[RowScores]:
    """The sampled rows are few, so they visit each block and one read of X serves them all."""
    layout = scope.layout
    most = layout.resources.task_memory // 8 // layout.row_bytes(True)
    if needs_all_pairs(scope):
        pairs.check_distances(float(size) * census.n)
    if size > most:
        raise LimitError(f"A sample of {size:,} rows is too large. Lower sample_size to {most:,}.")
    sample = Sample.draw(census, size, scope.options.seed)
    yield Soon(ROUTE)
    queries: Queries = yield from run(Fold("sample", sample.pick, Queries.join))
    route = yield from ROUTE
    if not isinstance(route, Pairwise):
        return route(queries)
    groups = spans(size, -(-size * len(census.sizes) // max(1, pairs.max_entries(scope) // 4)))
    wants = [route.want(queries.select(slice(g.start, g.stop))) for g in groups]
    # Bounds may leave so few entries that several groups fit in one read.
    lanes = np.cumsum([len(want.rows) for want in wants]) // max(1, pairs.max_entries(scope) // 4)
    lean = replace(route, bounds=None)
    sums = yield [
        Fold("silhouette", partial(lean.measure, want), merge_sums, lane=int(lane))
        for want, lane in zip(wants, lanes, strict=True)
    ]
    return RowScores.join(
        [score_sums(route.moments, *pair) for pair in zip(wants, sums, strict=True)]
    )
