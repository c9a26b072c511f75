"""Preparing sums of pairwise distances: what can be skipped, and how much is too much."""

import math
from dataclasses import replace
from functools import partial

from daskmetrics._engine.requests import Fold
from daskmetrics._engine.settings import max_distances, switch
from daskmetrics._recipes.means import SCATTER
from daskmetrics._recipes.statistic import Recipe, Scope, run
from daskmetrics._stats.candidates import Bounds, Workload, count_workload, merge_workloads
from daskmetrics._stats.moments import Moments
from daskmetrics._stats.pairwise import Pairwise
from daskmetrics._stats.shapes import (
    Shapes,
    cluster_ranges,
    cost_in_distances,
    finish_shapes,
    merge_shape_sums,
    sum_shapes,
)
from daskmetrics.errors import LimitError

_FEWEST_ROWS_TO_SKIP = 2000
_LEAST_SHARE = 1e-3
_MOST_FOR_BOUNDS = 0.07  # of the work that they might save
_ENTRY_BYTES = 12


def may_skip(scope: Scope, n: int, d: int) -> bool:
    """Whether bounds apply, and enough rows are scored to repay the pass that they need."""
    if scope.layout.inputs.keeps_sparse or not scope.options.distance.is_plain("euclidean"):
        return False
    if (wanted := switch("skip")) is not None:
        return wanted
    return n >= _FEWEST_ROWS_TO_SKIP and min(n, scope.options.sample_size or n) >= 4 * d


def check_distances(n_distances: float) -> None:
    if n_distances > max_distances():
        raise LimitError(
            f"This silhouette needs at least {n_distances:.2g} distances, and the limit "
            f"daskmetrics.max-distances is {max_distances():.2g}. Pass sample_size "
            "(--sample-size) for an estimate from fewer rows, or raise the limit."
        )


def check_size(scope: Scope) -> None:
    """Refuse before any data is read, where skipping could not plausibly bring it under."""
    inputs = scope.layout.inputs
    n = math.prod(inputs.shape)
    if not inputs.row_filter.drops_rows:
        skipping = may_skip(scope, n, 1) and scope.options.sample_size is None
        queries = min(n, scope.options.sample_size or n)
        check_distances(queries * n * (_LEAST_SHARE if skipping else 1))


def max_entries(scope: Scope) -> int:
    """How many pairs of query and cluster one task may keep sums for."""
    return scope.layout.resources.block_bytes // _ENTRY_BYTES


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
    layout = scope.layout
    budget = min(layout.resources.block_bytes, 2**25) // len(layout.inputs.clusterings)
    shapes = yield [
        Fold(
            "bounds",
            partial(sum_shapes, moments, clusters),
            merge_shape_sums,
            partial(finish_shapes, moments, clusters),
            lane=lane,
        )
        for lane, clusters in enumerate(cluster_ranges(moments, max(1, budget)))
    ]
    return replace(pairwise, bounds=Bounds.for_distances(moments, Shapes.join(shapes)))


def query_rows(scope: Scope, pairwise: Pairwise) -> Recipe[int]:
    """Rows per query block, such that their sums fit in memory."""
    moments, bounds = pairwise.moments, pairwise.bounds
    entries = max_entries(scope) // len(scope.layout.inputs.clusterings)
    wanted = scope.layout.query_rows(min(1, 3 / moments.k) if bounds else 1)
    per_row, n_distances = float(moments.k), float(moments.n) ** 2
    if bounds and (wanted * per_row > 2 * entries or n_distances > max_distances()):
        fold = Fold("workload", partial(count_workload, moments, bounds), merge_workloads)
        workload: Workload = yield from run(fold)
        per_row, n_distances = workload.densest, workload.n_distances
    check_distances(n_distances)
    return max(1, min(wanted, int(entries / per_row)))
