"""DBCV's statistic: a task builds each cluster's tree, and internal rows then meet their rivals."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.schema import FEATURES
from daskmetrics._distances.base import Distance
from daskmetrics._engine.memory import ITEM_BYTES
from daskmetrics._engine.passes.base import concatenate
from daskmetrics._engine.passes.map import Map
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.passes.regroup import Regroup
from daskmetrics._engine.settings import max_distances
from daskmetrics._engine.statistic import Recipe, Scope, StartEarly, run, statistic
from daskmetrics._geometry import guesses
from daskmetrics._geometry.dbcv.tiles import InternalPairs, Piece, TiledTrees, least_of
from daskmetrics._geometry.dbcv.trees import Balls, Densities, InternalRows, Meetings, Trees
from daskmetrics._geometry.means.statistics import MOMENTS
from daskmetrics._geometry.pairs import distance_sums
from daskmetrics._geometry.silhouette.routes import CENSUS
from daskmetrics._groups.gathering import CLUSTER_SIZES, by_cluster, gathering
from daskmetrics._kernels import Array
from daskmetrics._rows.label_lists import parse_labels
from daskmetrics._rows.restarting import among_given
from daskmetrics.errors import InputError

_COPIES = 8  # of a cluster's rows in float64, while its tree is built
_BYTES_PER_ROW = 64  # every worker is told which rows are internal
_OF_ONE_TASK = 1e-2  # of the limit on distances
_CLUSTERS_ON_CLIENT = 1000
_RUNS_TO_SHARE, _SHORTEST_RUN = 8, 1024  # of internal rows, of which each two make a shard
_PLANE = 2
_CURE = "Score a random sample of the rows"


def largest_cluster() -> int:
    return math.isqrt(int(_OF_ONE_TASK * max_distances()))


def _check_rows(scope: Scope, n: int) -> None:
    if n > (most := scope.resources.task_memory // _BYTES_PER_ROW):
        scope.refuse(
            f"DBCV is limited to {most:,} rows with this memory per thread, and there are {n:,}. "
            f"{_CURE}, or give each thread more memory."
        )


def _check_clusters(scope: Scope, sizes: Array, row_bytes: int) -> None:
    fitting = scope.resources.task_memory // (_COPIES * row_bytes)
    if sizes.max() > (most := min(fitting, largest_cluster())):
        limit = "the memory per thread" if most == fitting else "daskmetrics.max-distances"
        scope.refuse(
            f"DBCV is limited to clusters of {most:,} rows, and one has {sizes.max():,}. {_CURE}, "
            f"or raise {limit}."
        )
    _check_distances(scope, float(np.square(sizes, dtype=float).sum()) + float(len(sizes)) ** 2)


def _check_distances(scope: Scope, n_distances: float) -> None:
    if n_distances > max_distances():
        scope.refuse(
            f"DBCV may need {n_distances:.2g} distances, and the limit daskmetrics.max-distances "
            f"is {max_distances():.2g}. {_CURE}, or raise the limit."
        )


def _usual_dimension(distance: Distance, by_order: bool, n_features: int) -> int:
    """The authors and hdbscan take the number of features. A matrix does not tell that, so the
    other distances take a constant, and score the same from features as from their matrix."""
    if by_order and distance.is_matrix:
        raise InputError(
            "ties='order' follows hdbscan, which needs the number of features behind precomputed "
            "distances. Pass it as the option dimension."
        )
    return n_features if by_order or distance.has_dbcv_kernels(by_order=by_order) else _PLANE


@statistic
def DENSITIES(
    scope: Scope, noise: Any = (), ties: str = "density", dimension: int | None = None
) -> Recipe[Densities]:
    n, d = scope.inputs.sources[FEATURES].shape
    distance, by_order = scope.options.distance, ties == "order"
    dimension = int(dimension or _usual_dimension(distance, by_order, d))
    if not scope.inputs.row_filter.drops_rows:
        _check_rows(scope, n)
    if distance.is_matrix:
        yield StartEarly(CENSUS)  # it refuses a matrix that is not square, or only a graph
    clusters = yield from CLUSTER_SIZES
    labels, sizes, n = clusters.labels, clusters.sizes, clusters.n_rows
    is_noise = among_given(labels, parse_labels(noise, "noise"), scope.inputs.restart)
    if np.count_nonzero(scored := (sizes > 1) & ~is_noise) < 2:
        raise Degenerate("there are not two clusters of several rows, apart from the noise")
    _check_rows(scope, n)
    _check_clusters(scope, sizes[scored], _row_bytes(scope))
    has_kernels = distance.has_dbcv_kernels(by_order=by_order)
    # The authors' code squares the Euclidean distance, and hdbscan does not.
    exponent = 2 if has_kernels and not by_order else 1
    measure = _by_kernels if has_kernels else _by_tiles
    gaps = np.full((2, len(sizes)), np.nan)
    gaps[:, scored] = yield from measure(
        scope, labels, np.where(scored, sizes, 0), exponent * dimension, by_order
    )
    larger = gaps.max(axis=0)
    inside, between = np.divide(gaps, larger, np.zeros_like(gaps), where=larger > 0) ** exponent
    validities = np.where(is_noise, np.nan, between - inside)
    if has_kernels:
        gaps = distance.from_euclidean(gaps)
    return Densities(labels, sizes, validities, sparseness=gaps[0], separations=gaps[1], n=n)


def _row_bytes(scope: Scope) -> int:
    return 8 * (scope.inputs.sources[FEATURES].shape[1] + 4)


def _rows_per_side(scope: Scope) -> int:
    """How many internal rows a task takes past as many others."""
    return max(1, scope.resources.task_memory // (4 * _COPIES * _row_bytes(scope)))


def _by_kernels(
    scope: Scope, labels: Array, sizes: Array, power: int, by_order: bool
) -> Recipe[tuple[Array, Array]]:
    """The Euclidean sparseness and separation of each cluster whose size is not 0."""
    d = scope.inputs.sources[FEATURES].shape[1]
    build = partial(Trees.of, power, by_order)
    request = gathering(scope, "trees", by_cluster, labels, sizes, build)
    built = yield from run(request, partial(guesses.trees, sizes[sizes > 0], d))
    trees = Trees.join([tree for _, tree in built])
    return trees.sparseness, (yield from _separate_rivals(scope, trees))


def _by_tiles(
    scope: Scope, labels: Array, sizes: Array, power: int, by_order: bool
) -> Recipe[tuple[Array, Array]]:
    """Gives the sparseness and the separations for a distance that has no kernels."""
    distance = scope.options.distance
    if not distance.is_matrix:  # no bound applies, so any two internal rows meet
        _check_distances(scope, float(sizes.sum()) ** 2 / 2)
    if distance.needs_covariance:
        moments = yield from MOMENTS
        distance = (yield from distance_sums.prepare(scope, moments)).distance
    build = partial(TiledTrees.of, distance, power, by_order)
    request = gathering(scope, "trees", by_cluster, labels, sizes, build)
    built = yield from run(request, partial(guesses.tiled_trees, sizes[sizes > 0]))
    trees = TiledTrees.join([tree for _, tree in built])
    return trees.sparseness, (yield from _separate_all(scope, distance, trees))


def _separate_all(scope: Scope, distance: Distance, trees: TiledTrees) -> Recipe[Array]:
    n = int(trees.n_internal.sum())
    run_length = min(_rows_per_side(scope), max(_SHORTEST_RUN, -(-n // _RUNS_TO_SHARE)))
    pairs = InternalPairs.of(distance, trees, run_length)
    if distance.is_matrix:
        return run(Reduction(stage="separation", leaf=pairs.separate_in_matrix, merge=least_of))
    n_items = math.ceil(n * math.ceil(n / run_length) * _row_bytes(scope) / ITEM_BYTES)
    return run(
        Regroup(
            stage="separation",
            n_shards=len(pairs.shards),
            n_items=n_items,
            split=pairs.split,
            merge_pieces=Piece.merge,
            summarise=pairs.separate,
            merge=least_of,
            features=True,
            rows=True,
        )
    )


def _runs(sizes: Array, most: int) -> list[range]:
    """Cuts the items into ranges whose sizes add up to about `most`."""
    starts = np.unique((np.cumsum(sizes) - sizes) // max(1, most), return_index=True)[1]
    return [range(*ends) for ends in pairwise([*starts.tolist(), len(sizes)])]


def _separate_rivals(scope: Scope, trees: Trees) -> Recipe[Array]:
    balls, counts = Balls.of(trees), trees.n_internal
    room = _rows_per_side(scope)
    sets = _runs(counts, min(room, max(4096, counts.sum() // 64)))
    if len(counts) <= _CLUSTERS_ON_CLIENT:
        found = list(map(balls.rivals, sets))
    else:
        found = yield from run(
            Map(stage="rivals", function=balls.rivals, items=sets), partial(guesses.rivals, sets)
        )
    shards = []
    for own, (_, needed) in zip(sets, found, strict=True):
        rivals = np.flatnonzero(needed)
        shards += [(own, rivals[band.start : band.stop]) for band in _runs(counts[rivals], room)]
    limits = np.concatenate([own for own, _ in found])
    sides = np.array([(counts[own].sum(), counts[rivals].sum()) for own, rivals in shards], float)
    _check_distances(scope, float(sides.prod(axis=1).sum()) if shards else 0)
    order = np.argsort(trees.positions)
    owners = np.repeat(np.arange(len(counts), dtype="i4"), counts)
    meetings = Meetings(
        balls=balls,
        limits=limits,
        shards=shards,
        positions=trees.positions[order],
        cores=trees.cores[order],
        owners=owners[order],
    )
    least = limits.copy()
    n_items = math.ceil(sides.sum() * _row_bytes(scope) / ITEM_BYTES)
    request = Regroup(
        stage="separation",
        n_shards=len(shards),
        n_items=n_items,
        split=meetings.split,
        merge_pieces=InternalRows.merge,
        summarise=meetings.separate,
        merge=concatenate,
        features=True,
        rows=True,
    )
    if shards:
        for clusters, values in (yield from run(request)):
            least[clusters] = np.minimum(least[clusters], values)
    least *= balls.unit
    return np.asarray(least)
