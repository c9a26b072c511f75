"""The statistics that need every Euclidean distance."""

from dataclasses import replace
from functools import partial

from daskmetrics._core.degenerate import Degenerate, Unavailable
from daskmetrics._distances.euclidean import EUCLIDEAN
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.settings import max_distances
from daskmetrics._engine.statistic import Recipe, Scope, StartEarly, run, statistic
from daskmetrics._geometry.means.centroids import gap_to_earlier_means
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.means.statistics import MOMENTS
from daskmetrics._geometry.pairs.distance_sums import Panel, sweep_all, too_many_means
from daskmetrics._geometry.pairs.extents import Extents
from daskmetrics._geometry.pairs.pairwise import DistanceSums, Pairwise
from daskmetrics._kernels import Array


def _check_size(n: int) -> None:
    if float(n) ** 2 > max_distances():
        raise Unavailable(
            f"it needs all {float(n) ** 2:.2g} distances, and the limit "
            f"daskmetrics.max-distances is {max_distances():.2g}"
        )


def _moments_within_limit(scope: Scope) -> Recipe[Moments]:
    if not scope.inputs.row_filter.drops_rows:  # then nothing need be read to tell
        _check_size(scope.inputs.shape[0])
    moments = yield from MOMENTS
    if moments.k == 1:
        raise Degenerate("there is only one cluster")
    _check_size(moments.n)
    if reason := too_many_means(scope, moments):
        raise Unavailable(reason)
    return moments


@statistic
def EXTENTS(scope: Scope) -> Recipe[Extents]:
    moments = yield from _moments_within_limit(scope)
    pairwise = Pairwise(moments, EUCLIDEAN, track_extremes=True)
    end = partial(_end, moments.sizes)
    extents: Extents = yield from sweep_all(scope, "extents", pairwise, end, Extents.merge)
    return extents


def _end(sizes: Array, panel: Panel, found: DistanceSums) -> Extents:
    return Extents.of(sizes, panel.wanted, found)


@statistic
def EXTENTS_FROM_MEANS(scope: Scope) -> Recipe[Extents]:
    """Here the gap is measured from each mean to the rows of clusters that sort after it."""
    moments = yield from _moments_within_limit(scope)
    yield StartEarly(EXTENTS)
    gap = yield from run(
        Reduction(stage="gaps", leaf=partial(gap_to_earlier_means, moments), merge=min)
    )
    extents = yield from EXTENTS
    return replace(extents, gap=gap)
