"""Preparing sums of pairwise distances: what can be skipped, and how much is too much."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.schema import FEATURES
from daskmetrics._distances.base import Distance
from daskmetrics._engine.outcome import Merge
from daskmetrics._engine.passes.mirror import Mirror
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.passes.sweep import Sweep
from daskmetrics._engine.settings import max_distances, switch
from daskmetrics._engine.statistic import Recipe, Scope, Work, run
from daskmetrics._engine.tiling import (
    USUAL_CANDIDATES,
    Demand,
    Tiling,
    mirrored_panels,
    sorted_rows,
)
from daskmetrics._geometry import guesses
from daskmetrics._geometry.features.spans import SPANS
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
from daskmetrics._geometry.pairs.sorting import n_distances_like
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


def _by_sorting(scope: Scope, n: int, k: int) -> float | None:
    """What sorting the columns costs in distances, if that is the cheaper way."""
    inputs, distance = scope.inputs, scope.options.distance
    if (
        prefers_numpy()
        or inputs.keeps_sparse
        or not distance.by_columns(inputs.sources[FEATURES].shape[1])
    ):
        return None
    n_queries = min(n, scope.options.sample_size or n)
    cost = n_distances_like(n_queries, n, k, sorted_rows(inputs, scope.resources, k))
    # Mirroring halves the pairs, but Gower's have no kernel.
    return cost if distance.takes_tables or cost < n_queries * n / 2 else None


def sorts_at_once(scope: Scope, moments: Moments) -> bool:
    """Whether sorting needs so few tiles that no estimate would be quicker."""
    side = sorted_rows(scope.inputs, scope.resources, moments.k)
    return moments.n <= 2 * side and _by_sorting(scope, moments.n, moments.k) is not None


def n_distances_for(scope: Scope, n: int, k: int, n_pairs: float) -> float:
    """What the limit counts for a silhouette that would need so many pairs."""
    return _by_sorting(scope, n, k) or n_pairs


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
        check_distances(
            scope, n_distances_for(scope, n, 2, queries * n * (_LEAST_SHARE if skipping else 1))
        )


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


def completed_distance(scope: Scope) -> Recipe[Distance]:
    """The distance with what it needs to know of all rows: their covariance, or their ranges."""
    distance = scope.options.distance
    if distance.needs_covariance:
        scatter = yield from SCATTER
        if scatter.moments.mass <= 1:
            raise Degenerate("the weights sum to no more than 1, so there is no covariance")
        return distance.with_covariance(
            (scatter.within + scatter.between) / (scatter.moments.mass - 1)
        )
    return distance.with_ranges((yield from SPANS).ranges) if distance.takes_tables else distance


def prepare(scope: Scope, moments: Moments) -> Recipe[Pairwise]:
    """Reads what the sums need first: a covariance for the distance, or shapes for bounds."""
    if reason := too_many_means(scope, moments):
        scope.refuse(f"For this silhouette, {reason}.")
    distance = yield from completed_distance(scope)
    pairwise = Pairwise(moments, distance)
    if _by_sorting(scope, moments.n, moments.k):
        return replace(pairwise, by_columns=distance.by_columns(moments.d))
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
        sorts=pairwise.by_columns is not None,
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
    if pairwise.by_columns:
        n_distances = n_distances_for(scope, moments.n, moments.k, n_distances)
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
    noted: Callable[[Block], Block] | None = None,
    writes: bool = False,
) -> Recipe[Any]:
    """Takes every row past every cluster that it needs. `end` gives the value of a panel.

    `noted` adds to a panel's block whatever `end` needs to know of its features.
    """
    sweep = Sweep(
        stage=stage,
        writes=writes,
        demand=(yield from _demand_of_all(scope, pairwise)),
        begin=partial(_begin, pairwise, noted),
        measure=partial(_measure, pairwise),
        add=merge_sums,
        end=end,
        merge=merge,
    )
    if not pairwise.by_columns:
        sweep = Mirror(
            **vars(sweep), hold=partial(_hold, pairwise, noted), meet=partial(_meet, pairwise)
        )
    return (yield from run(sweep))


def _without_features(noted: Callable[[Block], Block] | None, block: Block) -> Block:
    return replace(noted(block) if noted else block, features=None)


def _begin(pairwise: Pairwise, noted: Callable[[Block], Block] | None, block: Block) -> Panel:
    queries = Queries.of(pairwise.moments.labels, block)
    return Panel(_without_features(noted, block), pairwise.want(queries))


def _measure(pairwise: Pairwise, panel: Panel, members: Block) -> DistanceSums:
    return pairwise.measure(panel.wanted, members)


def _hold(pairwise: Pairwise, noted: Callable[[Block], Block] | None, block: Block) -> Panel:
    queries = Queries.of(pairwise.moments.labels, block)
    held = HeldPanel.of(pairwise, queries)
    return Panel(_without_features(noted, block), held.unsorted(queries), held)


def _meet(pairwise: Pairwise, first: Panel, second: Panel | None) -> tuple[DistanceSums, ...]:
    assert first.held
    return meet(pairwise, first.held, second.held if second else None)
