"""Preparing sums of pairwise distances: what can be skipped, and how much is too much."""

import math
from dataclasses import replace
from functools import partial

from daskmetrics._engine.passes.fold import Fold
from daskmetrics._engine.settings import max_distances, switch
from daskmetrics._engine.tiling import Demand, Tiling
from daskmetrics._recipes import guesses
from daskmetrics._recipes.means import SCATTER
from daskmetrics._recipes.statistic import Recipe, Scope, Work, run
from daskmetrics._stats.block import Block
from daskmetrics._stats.candidates import (
    Bounds,
    Workload,
    block_workload,
    count_workload,
    merge_workloads,
)
from daskmetrics._stats.moments import Moments
from daskmetrics._stats.pairwise import DistanceSums, Pairwise, Queries, Wanted
from daskmetrics._stats.shapes import (
    Shapes,
    cluster_ranges,
    cost_in_distances,
    finish_shapes,
    merge_shape_sums,
    sum_shapes,
)

_FEWEST_ROWS_TO_SKIP = 2000
_LEAST_SHARE = 1e-3
_MOST_FOR_BOUNDS = 0.07  # of the work that they might save


def may_skip(scope: Scope, n: int, d: int) -> bool:
    """Whether bounds apply, and enough rows are scored to repay the pass that they need."""
    if scope.inputs.keeps_sparse or not scope.options.distance.is_plain("euclidean"):
        return False
    if (wanted := switch("skip")) is not None:
        return wanted
    return n >= _FEWEST_ROWS_TO_SKIP and min(n, scope.options.sample_size or n) >= 4 * d


def check_distances(scope: Scope, n_distances: float) -> None:
    if n_distances > max_distances():
        scope.refuse(
            f"This silhouette needs at least {n_distances:.2g} distances, and the limit "
            f"daskmetrics.max-distances is {max_distances():.2g}. Pass sample_size "
            "(--sample-size) for an estimate from fewer rows, or raise the limit."
        )


def check_size(scope: Scope) -> None:
    """Refuse before any data is read, where skipping could not plausibly bring it under."""
    inputs = scope.inputs
    n = math.prod(inputs.shape)
    if not inputs.row_filter.drops_rows:
        skipping = may_skip(scope, n, 1) and scope.options.sample_size is None
        queries = min(n, scope.options.sample_size or n)
        check_distances(scope, queries * n * (_LEAST_SHARE if skipping else 1))


def prepare(scope: Scope, moments: Moments) -> Recipe[Pairwise]:
    pairwise = Pairwise(moments, scope.options.distance)
    if pairwise.distance.estimated_option:
        scatter = yield from SCATTER
        return pairwise.with_estimate((scatter.within + scatter.between) / (moments.n - 1))
    if moments.k <= 2 or not may_skip(scope, moments.n, moments.d):
        return pairwise
    n_distances = float(moments.n) * min(moments.n, scope.options.sample_size or moments.n)
    if not switch("skip") and cost_in_distances(moments) > _MOST_FOR_BOUNDS * n_distances:
        return pairwise
    budget = min(scope.resources.result_bytes, 2**25) // len(scope.inputs.clusterings)
    ranges = cluster_ranges(moments, max(1, budget))
    folds = [
        Fold(
            "bounds",
            partial(sum_shapes, moments, clusters),
            merge_shape_sums,
            partial(finish_shapes, moments, clusters),
            lane=lane,
            memory=4 * min(budget, 4 * moments.n * moments.d),
        )
        for lane, clusters in enumerate(ranges)
    ]
    shapes = yield Work(folds, lambda: [guesses.shapes(moments, clusters) for clusters in ranges])
    return replace(pairwise, bounds=Bounds.for_distances(moments, Shapes.join(shapes)))


def _demand(scope: Scope, pairwise: Pairwise, n_queries: int | None = None) -> Demand:
    """If each query kept a sum for every cluster."""
    moments = pairwise.moments
    effort = pairwise.distance.effort(moments.d, scope.inputs.keeps_sparse)
    entries = moments.k * (3 if pairwise.track_extremes else 1)
    return Demand(effort, pairwise.bounds is not None, moments.k, entries, n_queries)


def _is_crowded(scope: Scope, demand: Demand, tolerated: int) -> bool:
    """Whether room for those sums would take over so many times the panels."""
    crowded = replace(demand, entries=demand.entries * len(scope.inputs.clusterings))
    tilings = (
        Tiling.of(scope.inputs, scope.resources, d) for d in (crowded, replace(demand, entries=1))
    )
    many, few = (len(tiling.panels) for tiling in tilings)
    return many > tolerated * few


def demand_of_all(scope: Scope, pairwise: Pairwise) -> Recipe[Demand]:
    """It may take a pass, to count what the bounds leave."""
    moments, bounds, demand = pairwise.moments, pairwise.bounds, _demand(scope, pairwise)
    n_distances = float(moments.n) ** 2
    if bounds and (n_distances > max_distances() or _is_crowded(scope, demand, 4)):
        fold = Fold("workload", partial(block_workload, moments, bounds), merge_workloads)
        workload: Workload = yield from run(fold, partial(guesses.workload, moments))
        demand, n_distances = replace(demand, entries=workload.densest), workload.n_distances
    check_distances(scope, n_distances)
    return demand


def demand_of_sample(scope: Scope, pairwise: Pairwise, queries: Queries) -> Demand:
    demand = _demand(scope, pairwise, len(queries.own))
    if pairwise.bounds and _is_crowded(scope, demand, 1):
        workload = count_workload(pairwise.moments, pairwise.bounds, queries.X, queries.own)
        return replace(demand, entries=workload.densest)
    return demand


Panel = tuple[Block, Wanted]
"""Query rows, without the features that `Wanted` holds."""


def begin_panel(pairwise: Pairwise, block: Block) -> Panel:
    return replace(block, features=None), pairwise.want(Queries.of(pairwise.moments.labels, block))


def measure_panel(pairwise: Pairwise, panel: Panel, members: Block) -> DistanceSums:
    return pairwise.measure(panel[1], members)
