"""The statistics that rest on the clusters' means."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from daskmetrics._core.degenerate import Ambiguous, Degenerate, Unavailable
from daskmetrics._core.reserved import are_of_rows
from daskmetrics._core.schema import FEATURES
from daskmetrics._engine.blas import single_threaded_blas
from daskmetrics._engine.grid import spans
from daskmetrics._engine.memory import HELD_MEAN_VALUE_BYTES, MEAN_VALUE_BYTES, SCATTER_VALUE_BYTES
from daskmetrics._engine.passes.map import Map
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, Work, run, statistic, weighted_statistic
from daskmetrics._geometry import guesses
from daskmetrics._geometry.features.spans import SPANS
from daskmetrics._geometry.means import singletons
from daskmetrics._geometry.means.centroids import (
    Radii,
    Scatter,
    Separation,
    add,
    pool_scatter,
    separate,
)
from daskmetrics._geometry.means.moments import (
    Moments,
    block_moments,
    merge_moments,
    moments_with_nan,
)
from daskmetrics._geometry.means.screens import Screens
from daskmetrics._geometry.means.summing import Summing, check_size_of_means, join_ranges
from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import preferring_numpy, prefers_numpy

MAX_SCATTER_FEATURES = 4096
_USUAL_CLUSTERS = 1000
_PRODUCTS_PER_TASK = 10**10
_PRODUCTS_IN_NUMPY = 2**22
_PRODUCTS_PER_PAIR = 32  # what a pair of means costs beside its features


def are_large(scope: Scope, moments: Moments) -> bool:
    """Whether a pass that needs these means should bring no others to the workers."""
    return moments.k * moments.d > scope.resources.merged_mean_values


def _moments(
    scope: Scope, *, unit: bool, leaf: Callable[..., Moments] = block_moments
) -> Recipe[Moments]:
    resources, (n, d) = scope.resources, scope.inputs.sources[FEATURES].shape
    most, held = resources.max_mean_values, resources.held_mean_values
    check_size_of_means(1, d, most)
    of_block = partial(leaf, unit, by_feature=scope.options.lists)
    summing = Summing(of_block, d, max(1, resources.merged_mean_values // d), held)
    reduction = Reduction(
        stage="moments",
        leaf=summing.leaf,
        merge=summing.merge,
        memory=min(min(n, _USUAL_CLUSTERS) * d, most) * MEAN_VALUE_BYTES // 4,
        growth=max(min(n * d, most) * MEAN_VALUE_BYTES, min(n * d, held) * HELD_MEAN_VALUE_BYTES),
    )
    moments: Moments = yield from run(reduction, partial(guesses.moments, scope))
    if moments.d < d:
        moments = yield from _in_ranges(summing, moments)
    if not moments.n:
        raise Degenerate("every row is noise" if moments.n_noise else "there are no rows")
    moments.check_scale()
    if moments.weights is not None and scope.rules.singletons_pred:
        return replace(moments, are_single=are_of_rows(moments.labels, n))
    return moments


def _in_ranges(summing: Summing, counted: Moments) -> Recipe[Moments]:
    """Reads X once for each range of clusters."""
    reductions = [
        Reduction(
            stage="moments",
            leaf=partial(summing.leaf_of_range, counted.labels, clusters),
            merge=merge_moments,
            bundle=bundle,
            # Twice, since further parts wait for their merges.
            memory=2 * len(clusters) * summing.d * MEAN_VALUE_BYTES,
        )
        for bundle, clusters in enumerate(spans(counted.k, -(-counted.k // summing.most_clusters)))
    ]
    return join_ranges(counted, (yield Work(reductions)))


@weighted_statistic
def MOMENTS(scope: Scope) -> Recipe[Moments]:
    if scope.options.distance.takes_tables and (yield from SPANS).has_gaps:
        raise Ambiguous(
            "X has gaps, which only the silhouettes and DBCV take. Fill them in, or leave "
            "out the other metrics."
        )
    return (yield from _moments(scope, unit=False))


@weighted_statistic
def UNIT_MOMENTS(scope: Scope) -> Recipe[Moments]:
    """The rows are first scaled to length 1."""
    return _moments(scope, unit=True)


@statistic
def MOMENTS_WITH_NAN(scope: Scope) -> Recipe[Moments]:
    """The rows may hold NaN, for a distance that accepts it."""
    moments = yield from _moments(scope, unit=False, leaf=moments_with_nan)
    return replace(moments, are_of_numbers=not scope.options.distance.takes_tables)


def _in_task(compare: Callable[[range], Array], clusters: range) -> Array:
    with single_threaded_blas():
        return compare(clusters)


def _separation(scope: Scope, moments: Moments, radii: Array) -> Recipe[Separation]:
    k = moments.k
    parts = spans(k, min(4096, k**2 * (moments.d + _PRODUCTS_PER_PAIR) // _PRODUCTS_PER_TASK))
    compare = partial(separate, Screens(moments, np.zeros(k)), radii)
    if len(parts) == 1:
        is_tiny = k * k * moments.d <= _PRODUCTS_IN_NUMPY and not scope.view.parts
        with preferring_numpy(is_tiny or prefers_numpy()):
            found = [scope.on_client(compare, parts[0])]
    else:
        found = yield from run(Map(stage="gaps", function=partial(_in_task, compare), items=parts))
    gaps, ratios = np.concatenate(found, axis=1)
    return Separation(moments, np.where(moments.copies > 1, 0, gaps), ratios)


@weighted_statistic
def GAPS(scope: Scope) -> Recipe[Separation]:
    """A cluster's radius is here the root of its variance, which needs no second pass."""
    yield from singletons.check_gaps(scope)
    moments = yield from MOMENTS
    if moments.k == 1:
        raise Degenerate("there is only one cluster")
    return (yield from _separation(scope, moments, np.sqrt(moments.variances)))


@weighted_statistic
def SEPARATION(scope: Scope) -> Recipe[Separation]:
    """A cluster's radius is here its rows' mean distance to its mean."""
    yield from singletons.check_gaps(scope)
    moments = yield from MOMENTS
    moments.check_cluster_count()
    reduction = Reduction(
        stage="radii",
        leaf=partial(Radii.of, moments, scope.options.lists),
        merge=Radii.merge,
        alone=are_large(scope, moments),
    )
    radii: Radii = yield from run(reduction, lambda: Radii(moments.scatters, None))
    separation = yield from _separation(scope, moments, radii.totals / moments.masses)
    return replace(separation, central=radii.central)


@weighted_statistic
def SCATTER(scope: Scope) -> Recipe[Scatter]:
    d = scope.inputs.sources[FEATURES].shape[1]
    fitting = math.isqrt(scope.resources.task_memory // SCATTER_VALUE_BYTES)
    if d > (most := min(MAX_SCATTER_FEATURES, fitting)):
        cure = "Reduce X first"
        if d <= MAX_SCATTER_FEATURES:
            cure += ", or give each thread more memory"
        raise Unavailable(f"a scatter matrix is limited to {most:,} features. {cure}")
    moments = yield from MOMENTS
    reduction = Reduction(
        stage="scatter",
        leaf=partial(pool_scatter, moments),
        merge=add,
        memory=d * d * SCATTER_VALUE_BYTES,
        alone=are_large(scope, moments),
    )
    return Scatter.unpack(
        moments, (yield from run(reduction, partial(guesses.packed_scatter, moments)))
    )
