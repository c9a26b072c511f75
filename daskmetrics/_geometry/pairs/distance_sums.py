"""Preparing sums of pairwise distances: what can be skipped, and how much is too much."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._engine.outcome import Merge
from daskmetrics._engine.passes.mirror import Mirror
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.settings import max_distances, switch
from daskmetrics._engine.statistic import Recipe, Scope, Work, run
from daskmetrics._engine.tiling import USUAL_CANDIDATES, Demand, Tiling, mirrored_panels
from daskmetrics._geometry import guesses
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.means.statistics import SCATTER
from daskmetrics._geometry.pairs.candidates import (
    Bounds,
    Workload,
    block_workload,
    count_workload,
    merge_workloads,
)
from daskmetrics._geometry.pairs.mirroring import HeldPanel, meet
from daskmetrics._geometry.pairs.pairwise import DistanceSums, Pairwise, merge_sums
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._geometry.pairs.shapes import (
    Shapes,
    Survey,
    finish_shapes,
    merge_shape_sums,
    sum_shapes,
)
from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import prefers_numpy

_FEWEST_ROWS_TO_SKIP = 2000
_LEAST_SHARE = 1e-3
_MOST_FOR_BOUNDS = 0.07  # of the work that they might save


def may_skip(scope: Scope, n: int, d: int) -> bool:
    """Whether bounds apply, and enough rows are scored to repay the pass that they need."""
    if scope.inputs.keeps_sparse or not scope.options.distance.has_bounds:
        return False
    if (wanted := switch("skip")) is not None:
        return wanted
    return (
        not prefers_numpy()
        and n >= _FEWEST_ROWS_TO_SKIP
        and min(n, scope.options.sample_size or n) >= 4 * d
    )


def check_distances(scope: Scope, n_distances: float) -> None:
    if n_distances <= max_distances():
        return
    cure = "Pass tolerance (--tolerance) to estimate every row, or sample_size to score a few"
    if scope.options.tolerance:
        cure = (
            f"No estimate within {scope.options.tolerance:g} takes far fewer, as for small "
            "clusters or a narrow tolerance. Widen it, pass sample_size in its place"
        )
    elif scope.options.sample_size:
        cure = "Lower sample_size (--sample-size), or pass tolerance in its place"
    scope.refuse(
        f"This silhouette needs at least {n_distances:.2g} distances, and the limit "
        f"daskmetrics.max-distances is {max_distances():.2g}. {cure}, or raise the limit."
    )


def check_size(scope: Scope) -> None:
    """Refuse before any data is read, where skipping could not plausibly bring it under."""
    inputs = scope.inputs
    n = math.prod(inputs.shape)
    if not inputs.row_filter.drops_rows:
        skipping = may_skip(scope, n, d=1) and scope.options.sample_size is None
        queries = min(n, scope.options.sample_size or n)
        check_distances(scope, queries * n * (_LEAST_SHARE if skipping else 1))


def too_many_means(scope: Scope, moments: Moments) -> str | None:
    """The cause and cure, if the means are too many for a pass that all clusterings share."""
    resources, n_clusterings = scope.resources, len(scope.inputs.clusterings)
    most = max(resources.max_mean_values, resources.held_mean_values // n_clusterings)
    if moments.k * moments.d <= most:
        return None
    return (
        f"the means of {moments.k:,} clusters with {moments.d:,} features do not fit in a worker's "
        "memory beside those of other clusterings or groups. Score one at a time, or use more "
        "memory per worker"
    )


def prepare(scope: Scope, moments: Moments) -> Recipe[Pairwise]:
    """Reads what the sums need first: a covariance for the distance, or shapes for bounds."""
    if reason := too_many_means(scope, moments):
        scope.refuse(f"For this silhouette, {reason}.")
    distance = scope.options.distance
    if distance.needs_covariance:
        scatter = yield from SCATTER
        covariance = (scatter.within + scatter.between) / (moments.n - 1)
        return Pairwise(moments, distance.with_covariance(covariance))
    pairwise = Pairwise(moments, distance)
    estimates = scope.options.tolerance is not None  # they need the shapes even to skip nothing
    if (moments.k <= 2 and not estimates) or not may_skip(scope, moments.n, moments.d):
        return pairwise
    n_queries = min(moments.n, scope.options.sample_size or moments.n)
    survey = Survey.of(
        moments,
        n_queries,
        rows_per_feature=4 if estimates else 16,
        keeps_skews=moments.k * moments.d <= scope.resources.max_mean_values,
    )
    if not switch("skip") and survey.n_distances > _MOST_FOR_BOUNDS * moments.n * n_queries:
        return pairwise
    bundles = cluster_bundles(scope, survey.n_bytes)
    reductions = [
        Reduction(
            stage="bounds",
            leaf=partial(sum_shapes, survey, clusters),
            merge=merge_shape_sums,
            finish=partial(finish_shapes, survey, clusters),
            bundle=bundle,
            memory=4 * n_bytes,
        )
        for bundle, (clusters, n_bytes) in enumerate(bundles)
    ]
    shapes = yield Work(
        reductions, lambda: [Shapes.of_points(len(c), moments.d) for c, _ in bundles]
    )
    return replace(pairwise, bounds=Bounds.for_distances(moments, Shapes.join(shapes)))


def cluster_bundles(scope: Scope, n_bytes: Array) -> list[tuple[range, int]]:
    """Cuts the clusters into ranges whose sums a task can merge, and gives each range's bytes."""
    budget = max(1, min(scope.resources.result_bytes, 2**25) // len(scope.inputs.clusterings))
    groups = (np.cumsum(n_bytes) - n_bytes) // budget
    edges = [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), len(n_bytes)]
    return [(range(a, b), int(n_bytes[a:b].sum())) for a, b in itertools.pairwise(edges)]


def _demand(scope: Scope, pairwise: Pairwise, n_queries: int | None = None) -> Demand:
    """The work of a sweep in which each query keeps a sum for every cluster."""
    moments = pairwise.moments
    effort = pairwise.distance.effort(moments.d, sparse=scope.inputs.keeps_sparse)
    entries = moments.k * (3 if pairwise.track_extremes else 1)
    share = moments.n / scope.inputs.shape[0]
    return Demand(
        effort=effort,
        skips=pairwise.bounds is not None,
        n_clusters=moments.k,
        entries=entries,
        n_queries=n_queries,
        density=share if n_queries else share**2,
    )


def _is_crowded(scope: Scope, demand: Demand, tolerated: int) -> bool:
    """Whether room for the sums takes more than `tolerated` times the fewest panels."""
    crowded = replace(demand, entries=demand.entries * len(scope.inputs.clusterings))
    tilings = (
        Tiling.of(scope.inputs, scope.resources, d) for d in (crowded, replace(demand, entries=1))
    )
    many, few = (len(tiling.panels) for tiling in tilings)
    return many > tolerated * few


def _may_lose_mirror(scope: Scope, demand: Demand) -> bool:
    """Whether only the room for the sums keeps the panels from being held together."""
    copies = len(scope.inputs.clusterings)
    many, few = (
        mirrored_panels(scope.inputs, scope.resources, Demand.together([each] * copies), copies)
        for each in (demand, replace(demand, entries=USUAL_CANDIDATES))
    )
    return bool(few and not many)


def _demand_of_all(scope: Scope, pairwise: Pairwise) -> Recipe[Demand]:
    """The work of a sweep of all rows. It may take a pass to count what the bounds leave."""
    moments, bounds, demand = pairwise.moments, pairwise.bounds, _demand(scope, pairwise)
    n_distances = float(moments.n) ** 2
    if bounds and (
        n_distances > max_distances()
        or _is_crowded(scope, demand, tolerated=4)
        or _may_lose_mirror(scope, demand)
    ):
        reduction = Reduction(
            stage="workload", leaf=partial(block_workload, bounds), merge=merge_workloads
        )
        workload: Workload = yield from run(reduction, partial(guesses.workload, moments))
        demand, n_distances = replace(demand, entries=workload.densest), workload.n_distances
    check_distances(scope, n_distances)
    return demand


def demand_of_sample(
    scope: Scope, pairwise: Pairwise, queries: Queries, nominal_size: int
) -> Demand:
    demand = _demand(scope, pairwise, nominal_size)
    if pairwise.bounds and _is_crowded(scope, demand, tolerated=1):
        workload = count_workload(pairwise.bounds, queries)
        return replace(demand, entries=workload.densest)
    return demand


class Panel(NamedTuple):
    block: Block
    """The block has no features here, since `wanted` or `held` has them."""
    wanted: Wanted
    held: HeldPanel | None = None


def sweep_all(
    scope: Scope,
    stage: str,
    pairwise: Pairwise,
    end: Callable[[Panel, DistanceSums], Any],
    merge: Merge,
) -> Recipe[Any]:
    """Takes every row past every cluster that it needs. `end` gives the value of a panel."""
    demand = yield from _demand_of_all(scope, pairwise)
    return (
        yield from run(
            Mirror(
                stage=stage,
                demand=demand,
                begin=partial(_begin, pairwise),
                measure=partial(_measure, pairwise),
                add=merge_sums,
                end=end,
                merge=merge,
                hold=partial(_hold, pairwise),
                meet=partial(_meet, pairwise),
            )
        )
    )


def _begin(pairwise: Pairwise, block: Block) -> Panel:
    queries = Queries.of(pairwise.moments.labels, block)
    return Panel(replace(block, features=None), pairwise.want(queries))


def _measure(pairwise: Pairwise, panel: Panel, members: Block) -> DistanceSums:
    return pairwise.measure(panel.wanted, members)


def _hold(pairwise: Pairwise, block: Block) -> Panel:
    queries = Queries.of(pairwise.moments.labels, block)
    held = HeldPanel.of(pairwise, queries)
    return Panel(replace(block, features=None), held.unsorted(queries), held)


def _meet(pairwise: Pairwise, first: Panel, second: Panel | None) -> tuple[DistanceSums, ...]:
    assert first.held
    return meet(pairwise, first.held, second.held if second else None)
