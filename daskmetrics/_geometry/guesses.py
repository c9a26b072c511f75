"""What a plan takes for the results of passes, so that the recipes go on to their next ones."""

from collections.abc import Sequence

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import FEATURES
from daskmetrics._core.table import Table, pack, tabulate
from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.statistic import Scope
from daskmetrics._engine.tiling import USUAL_CANDIDATES
from daskmetrics._geometry.dbcv.separation import Outlines
from daskmetrics._geometry.dbcv.trees import Trees
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.candidates import Workload
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._geometry.silhouette.audit import AuditRows
from daskmetrics._geometry.silhouette.sampling import Drawn
from daskmetrics._geometry.silhouette.stand_ins import Members, Zones
from daskmetrics._io.held import PLANNED, Kept
from daskmetrics._kernels import Array

N_CLUSTERS = 100
_MOST_MEAN_VALUES = 2**24


def moments(scope: Scope) -> Moments:
    """The clusters are equal, and evenly spaced on a line."""
    n, d = scope.inputs.sources[FEATURES].shape
    k = max(1, min(N_CLUSTERS, n // 2, max(2, _MOST_MEAN_VALUES // d)))
    sizes, zeros = np.full(k, n // k), np.broadcast_to(0.0, (k, d))
    sizes[: n % k] += 1
    centres = np.broadcast_to(np.arange(k, dtype=float)[:, None], (k, d))
    blocks = np.diff(linear_grid(scope.inputs, scope.resources, features=True).row_edges())
    return Moments(
        labels=np.arange(k),
        sizes=sizes,
        centres=centres,
        residuals=zeros,
        scatters=sizes.astype(np.float64),
        zero_rows=np.zeros_like(sizes),
        block_sizes=blocks,
    )


def cluster_rows(scope: Scope) -> Table:
    rows = np.arange(scope.inputs.shape[0])
    return tabulate(Labels(rows % max(1, min(N_CLUSTERS, len(rows) // 2))), Labels(rows))


def batches(scope: Scope) -> Table:
    """The labels are equal, lie in two batches, and are so few that their means fit."""
    n, d = scope.inputs.sources[FEATURES].shape
    k = max(1, min(N_CLUSTERS, n // 4, scope.resources.max_mean_values // (2 * d)))
    cells = pack(*np.divmod(np.arange(2 * k), 2))
    return Table(np.arange(k), np.arange(2), cells, np.full(2 * k, n // (2 * k)))


def outlines(shards: Array, sizes: Array) -> tuple[list[Outlines], list[Kept]]:
    """Half of each cluster's rows are internal. The clusters lie on a line, and all are rivals."""
    places = np.flatnonzero(shards >= 0)
    found = []
    for own in np.split(places, np.flatnonzero(np.diff(shards[places])) + 1):
        ones, centres = np.ones(len(own)), own[:, None] / len(shards)
        found.append(Outlines(ones, sizes[own] // 2, centres, radii=ones, least_cores=0 * ones))
    return found, [PLANNED] * len(found)


def matrix_trees(sizes: Array) -> list[tuple[int, Trees]]:
    """Each cluster has one internal row."""
    ones = np.ones(len(sizes))
    return [(0, Trees(ones, ones.astype(int), np.arange(len(sizes)), ones))]


def rivals(sets: Sequence[range]) -> list[tuple[Array, Array]]:
    return [(np.ones(len(own)), np.ones(len(sets))) for own in sets]


def packed_scatter(moments: Moments) -> Array:
    """The features are independent."""
    packed = np.zeros(moments.d * (moments.d + 1) // 2)
    packed[np.cumsum(np.arange(1, moments.d + 1)) - 1] = moments.n * moments.k**2
    return packed


def workload(moments: Moments) -> Workload:
    return Workload(float(moments.n) ** 2 * USUAL_CANDIDATES / moments.k, USUAL_CANDIDATES)


def sample(scope: Scope, size: int) -> Queries:
    d = scope.inputs.sources[FEATURES].shape[1]
    return Queries(np.broadcast_to(0.0, (size, d)), np.zeros(size, np.int32), np.arange(size))


def drawn(scope: Scope, size: int) -> Drawn:
    return Drawn(sample(scope, size), np.ones(size, np.int64), np.arange(size))


def members(scope: Scope, moments: Moments, size: int) -> Members:
    return Members(sample(scope, 0), np.empty(0), np.minimum(moments.sizes, size))


def zones() -> list[Zones]:
    one = np.ones(1)
    return [Zones(means=one, shares=one, variances=one, counts=one)]


def estimates(scope: Scope, n_audited: int) -> tuple[None, AuditRows]:
    zeros = np.zeros(n_audited)
    return None, AuditRows(sample(scope, n_audited), estimates=zeros, draws=zeros, risks=zeros)
