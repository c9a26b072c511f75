"""The statistics that rest on the clusters' means."""

from functools import partial

import numpy as np

from daskmetrics._engine.grid import spans
from daskmetrics._engine.requests import Fold, Map
from daskmetrics._kernels import Array
from daskmetrics._recipes.statistic import Recipe, Scope, run, statistic
from daskmetrics._sources.inputs import FEATURES
from daskmetrics._stats.centroids import Scatter, Separation, add, pool_scatter, separate, sum_radii
from daskmetrics._stats.degenerate import Degenerate, Unavailable, check_cluster_count
from daskmetrics._stats.moments import Moments, block_moments, merge_moments

MAX_SCATTER_FEATURES = 4096
_DIFFERENCES_PER_TASK = 2 * 10**8


def _moments(scope: Scope, unit: bool) -> Recipe[Moments]:
    most = scope.layout.resources.max_mean_values
    fold = Fold("moments", partial(block_moments, most, unit), partial(merge_moments, most))
    moments: Moments = yield from run(fold)
    if not moments.n:
        raise Degenerate("there are no rows")
    moments.check_scale()
    return moments


@statistic
def MOMENTS(scope: Scope) -> Recipe[Moments]:
    return _moments(scope, unit=False)


@statistic
def UNIT_MOMENTS(scope: Scope) -> Recipe[Moments]:
    """Of the rows scaled to length 1."""
    return _moments(scope, unit=True)


def _separation(moments: Moments, radii: Array) -> Recipe[Separation]:
    parts = spans(moments.k, min(4096, moments.k**2 * moments.d // _DIFFERENCES_PER_TASK))
    compare = partial(separate, moments, radii)
    found = (
        [compare(parts[0])] if len(parts) == 1 else (yield from run(Map("gaps", compare, parts)))
    )
    return Separation(moments, *np.concatenate(found, axis=1))


@statistic
def GAPS(scope: Scope) -> Recipe[Separation]:
    """With root-mean-square radii, which need no second pass."""
    moments = yield from MOMENTS
    if moments.k == 1:
        raise Degenerate("there is only one cluster")
    return (yield from _separation(moments, np.sqrt(moments.variances)))


@statistic
def SEPARATION(scope: Scope) -> Recipe[Separation]:
    """With each cluster's mean distance to its mean as its radius."""
    moments = yield from MOMENTS
    check_cluster_count(moments.k, moments.n)
    totals = yield from run(Fold("radii", partial(sum_radii, moments), add))
    return (yield from _separation(moments, totals / moments.sizes))


@statistic
def SCATTER(scope: Scope) -> Recipe[Scatter]:
    moments = yield from MOMENTS
    if scope.layout.inputs.sources[FEATURES].shape[1] > MAX_SCATTER_FEATURES:
        raise Unavailable(
            f"a scatter matrix is limited to {MAX_SCATTER_FEATURES:,} features. Reduce X first"
        )
    return Scatter(moments, (yield from run(Fold("scatter", partial(pool_scatter, moments), add))))
