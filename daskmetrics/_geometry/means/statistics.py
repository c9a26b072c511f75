"""The statistics that rest on the clusters' means."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from daskmetrics._core.degenerate import Degenerate, Unavailable, check_cluster_count
from daskmetrics._core.schema import FEATURES
from daskmetrics._engine.grid import spans
from daskmetrics._engine.memory import MEAN_VALUE_BYTES, SCATTER_VALUE_BYTES
from daskmetrics._engine.passes.map import Map
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import Recipe, Scope, run, statistic
from daskmetrics._geometry import guesses
from daskmetrics._geometry.means import singletons
from daskmetrics._geometry.means.centroids import (
    Scatter,
    Separation,
    add,
    pool_scatter,
    separate,
    sum_radii,
)
from daskmetrics._geometry.means.moments import (
    Moments,
    block_moments,
    check_size_of_means,
    merge_moments,
    moments_with_nan,
)
from daskmetrics._kernels import Array

MAX_SCATTER_FEATURES = 4096
_USUAL_CLUSTERS = 1000
_DIFFERENCES_PER_TASK = 2 * 10**8


def _moments(
    scope: Scope, *, unit: bool, leaf: Callable[..., Moments] = block_moments
) -> Recipe[Moments]:
    most, (n, d) = scope.resources.max_mean_values, scope.inputs.sources[FEATURES].shape
    check_size_of_means(1, d, most)
    usual, growth = (min(k * d, most) * MEAN_VALUE_BYTES for k in (min(n, _USUAL_CLUSTERS), n))
    reduction = Reduction(
        stage="moments",
        leaf=partial(leaf, most, unit),
        merge=partial(merge_moments, most),
        memory=usual // 4,
        growth=growth,
    )
    moments: Moments = yield from run(reduction, partial(guesses.moments, scope))
    if not moments.n:
        raise Degenerate("every row is noise" if moments.n_noise else "there are no rows")
    moments.check_scale()
    return moments


@statistic
def MOMENTS(scope: Scope) -> Recipe[Moments]:
    return _moments(scope, unit=False)


@statistic
def UNIT_MOMENTS(scope: Scope) -> Recipe[Moments]:
    """The rows are first scaled to length 1."""
    return _moments(scope, unit=True)


@statistic
def MOMENTS_WITH_NAN(scope: Scope) -> Recipe[Moments]:
    """The rows may hold NaN, for a distance that accepts it."""
    return _moments(scope, unit=False, leaf=moments_with_nan)


def _separation(scope: Scope, moments: Moments, radii: Array) -> Recipe[Separation]:
    parts = spans(moments.k, min(4096, moments.k**2 * moments.d // _DIFFERENCES_PER_TASK))
    compare = partial(separate, moments, radii)
    if len(parts) == 1:
        found = [scope.on_client(compare, parts[0])]
    else:
        found = yield from run(Map(stage="gaps", function=compare, items=parts))
    gaps, ratios = np.concatenate(found, axis=1)
    return Separation(moments, gaps, ratios)


@statistic
def GAPS(scope: Scope) -> Recipe[Separation]:
    """A cluster's radius is here the root of its variance, which needs no second pass."""
    yield from singletons.check_gaps(scope)
    moments = yield from MOMENTS
    if moments.k == 1:
        raise Degenerate("there is only one cluster")
    return (yield from _separation(scope, moments, np.sqrt(moments.variances)))


@statistic
def SEPARATION(scope: Scope) -> Recipe[Separation]:
    """A cluster's radius is here its rows' mean distance to its mean."""
    yield from singletons.check_gaps(scope)
    moments = yield from MOMENTS
    check_cluster_count(moments.k, moments.n)
    totals = yield from run(
        Reduction(stage="radii", leaf=partial(sum_radii, moments), merge=add),
        lambda: moments.scatters,
    )
    return (yield from _separation(scope, moments, totals / moments.sizes))


@statistic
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
    )
    return Scatter.unpack(
        moments, (yield from run(reduction, partial(guesses.packed_scatter, moments)))
    )
