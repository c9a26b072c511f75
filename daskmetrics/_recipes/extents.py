"""The statistics that need every Euclidean distance."""

from functools import partial

from daskmetrics._engine.requests import Fold, Sweep
from daskmetrics._engine.settings import max_distances
from daskmetrics._recipes import pairs
from daskmetrics._recipes.means import MOMENTS
from daskmetrics._recipes.silhouettes import State, begin, step
from daskmetrics._recipes.statistic import Recipe, Scope, run, statistic
from daskmetrics._stats.centroids import gap_to_earlier_means
from daskmetrics._stats.degenerate import Degenerate, Unavailable
from daskmetrics._stats.distances import Distance
from daskmetrics._stats.extents import Extents
from daskmetrics._stats.pairwise import Pairwise


@statistic
def EXTENTS(scope: Scope) -> Recipe[Extents]:
    moments = yield from MOMENTS
    if moments.k == 1:
        raise Degenerate("there is only one cluster")
    if float(moments.n) ** 2 > max_distances():
        raise Unavailable(
            f"it needs all {float(moments.n) ** 2:.2g} distances, and the limit "
            f"daskmetrics.max-distances is {max_distances():.2g}"
        )
    pairwise = Pairwise(moments, Distance(), track_extremes=True)
    rows = yield from pairs.query_rows(scope, pairwise)
    steps = partial(begin, pairwise), partial(step, pairwise), partial(_end, pairwise)
    extents: Extents = yield from run(Sweep("extents", max(1, rows // 2), *steps, Extents.merge))
    return extents


def _end(pairwise: Pairwise, state: State) -> Extents:
    return Extents.of(pairwise.moments.sizes, *state[1:])


@statistic
def EXTENTS_FROM_MEANS(scope: Scope) -> Recipe[Extents]:
    """With the gap measured from each mean to the rows of clusters that sort after it."""
    moments = yield from MOMENTS
    gap = yield from run(Fold("gaps", partial(gap_to_earlier_means, moments), min))
    extents = yield from EXTENTS
    return Extents(extents.sizes, extents.inside, extents.outside, extents.diameter, gap)
