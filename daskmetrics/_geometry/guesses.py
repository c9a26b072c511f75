"""What a plan takes for the results of passes, so that the recipes go on to their next ones."""

from collections.abc import Sequence

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import FEATURES
from daskmetrics._core.table import Table, pack, tabulate
from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.statistic import Scope
from daskmetrics._engine.tiling import USUAL_CANDIDATES
from daskmetrics._geometry.dbcv.tiles import TiledTrees
from daskmetrics._geometry.dbcv.trees import Trees
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.candidates import Workload
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._geometry.silhouette.audit import Draw
from daskmetrics._geometry.silhouette.stand_ins import Cells, Members
from daskmetrics._kernels import Array

N_CLUSTERS = 100
_MOST_MEAN_VALUES = 2**24


def moments(scope: Scope) -> Moments:
    """Equal clusters, evenly spaced on a line."""
    n, d = scope.inputs.sources[FEATURES].shape
    k = max(1, min(N_CLUSTERS, n // 2, max(2, _MOST_MEAN_VALUES // d)))
    sizes, zeros = np.full(k, n // k), np.broadcast_to(0.0, (k, d))
    sizes[: n % k] += 1
    centres = np.broadcast_to(np.arange(k, dtype=float)[:, None], (k, d))
    blocks = np.diff(linear_grid(scope.inputs, scope.resources, True).row_edges())
    return Moments(np.arange(k), sizes, centres, zeros, sizes * 1.0, sizes * 0, blocks)


def listed_rows(scope: Scope) -> Table:
    rows = np.arange(scope.inputs.shape[0])
    return tabulate(Labels(rows % max(1, min(N_CLUSTERS, len(rows) // 2))), Labels(rows))


def batches(scope: Scope) -> Table:
    """Equal labels in two batches, and so few that their means fit."""
    n, d = scope.inputs.sources[FEATURES].shape
    k = max(1, min(N_CLUSTERS, n // 4, scope.resources.max_mean_values // (2 * d)))
    cells = pack(*np.divmod(np.arange(2 * k), 2))
    return Table(np.arange(k), np.arange(2), cells, np.full(2 * k, n // (2 * k)))


def trees(sizes: Array, d: int) -> list[tuple[int, Trees]]:
    """Clusters on a line, each the rival of its neighbours. One row stands for each one's."""
    k, ones = len(sizes), np.ones(len(sizes))
    centres = np.broadcast_to(np.arange(k, dtype=float)[:, None], (k, d))
    return [(0, Trees(ones, centres, ones, ones / 2, sizes // 2, np.arange(k), ones))]


def tiled_trees(sizes: Array) -> list[tuple[int, TiledTrees]]:
    """Half the rows are internal. One row stands for each cluster's."""
    ones = np.ones(len(sizes))
    return [(0, TiledTrees(ones, sizes // 2, np.arange(len(sizes)), ones))]


def rivals(sets: Sequence[range]) -> list[tuple[Array, Array]]:
    clusters = np.arange(sets[-1].stop)
    return [
        (np.ones(len(own)), (own.start - 1 <= clusters) & (clusters <= own.stop)) for own in sets
    ]


def packed_scatter(moments: Moments) -> Array:
    """Of features that are independent."""
    packed = np.zeros(moments.d * (moments.d + 1) // 2)
    packed[np.cumsum(np.arange(1, moments.d + 1)) - 1] = moments.n * moments.k**2
    return packed


def workload(moments: Moments) -> Workload:
    return Workload(float(moments.n) ** 2 * USUAL_CANDIDATES / moments.k, USUAL_CANDIDATES)


def sample(scope: Scope, size: int) -> Queries:
    d = scope.inputs.sources[FEATURES].shape[1]
    return Queries(np.broadcast_to(0.0, (size, d)), np.zeros(size, np.int32), np.arange(size))


def members(scope: Scope, moments: Moments, size: int) -> Members:
    return Members(sample(scope, 0), np.empty(0), np.minimum(moments.sizes, size))


def cells() -> list[Cells]:
    return [Cells(*np.ones((4, 1)))]


def estimates(scope: Scope, n_audited: int) -> tuple[None, Draw]:
    return None, Draw(sample(scope, n_audited), *np.zeros((3, n_audited)))
