"""DBCV's statistic: a task builds each cluster's tree, and internal rows then meet their rivals."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.schema import FEATURES
from daskmetrics._distances.base import Distance
from daskmetrics._engine.checkpoints.folder import digest
from daskmetrics._engine.passes.map import Map
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.statistic import (
    Options,
    Recipe,
    Scope,
    StartEarly,
    Statistic,
    quadratic,
    run,
    statistic,
)
from daskmetrics._geometry import guesses
from daskmetrics._geometry.dbcv import limits
from daskmetrics._geometry.dbcv.densities import Densities
from daskmetrics._geometry.dbcv.separation import (
    Balls,
    EuclideanMeeting,
    InternalRows,
    Meeting,
    Outlines,
    Separations,
    internal_rows,
    separate,
)
from daskmetrics._geometry.dbcv.tiles import MatrixPairs, TiledMeeting, least_of, tiled_tree
from daskmetrics._geometry.dbcv.trees import Trees, euclidean_seconds, euclidean_tree
from daskmetrics._geometry.dbcv.workload import Builder
from daskmetrics._geometry.pairs import distance_sums
from daskmetrics._geometry.silhouette.routes import CENSUS
from daskmetrics._groups.gathered import Gathered, Packing
from daskmetrics._groups.gathering import (
    CLUSTER_SIZES,
    by_cluster,
    gathering,
    keep_gathered,
    pack,
    row_bytes,
    shard_totals,
    work_on_each,
)
from daskmetrics._io.held import Kept
from daskmetrics._kernels import Array
from daskmetrics._rows.label_lists import parse_labels
from daskmetrics._rows.restarting import among_given
from daskmetrics.errors import InputError

_CLUSTERS_ON_CLIENT = 1000
_SECONDS_OF_ONE_BAND = 0.01
_BANDS_TO_SHARE, _MANY_BANDS = 256, 512
_SECONDS_PER_TREE = 2e-4  # however few its rows
_PLANE = 2


def _usual_dimension(distance: Distance, by_order: bool, n_features: int) -> int:
    """The authors and hdbscan take the number of features. A matrix does not tell that, so the
    other distances take a constant, and score the same from features as from their matrix."""
    if by_order and distance.is_matrix:
        raise InputError(
            "ties='order' follows hdbscan, which needs the number of features behind precomputed "
            "distances. Pass it as the option dimension."
        )
    return n_features if by_order or distance.has_dbcv_kernels(by_order=by_order) else _PLANE


def _pair_seconds(options: Options, n_features: int) -> float:
    """It is for a few clusters, whose trees take a share of all pairs."""
    if options.distance.has_dbcv_kernels(by_order=False):
        return euclidean_seconds(n_features) / 4
    return options.distance.dbcv_seconds(n_features) / 4


@quadratic("trees", _pair_seconds)
@statistic
def DENSITIES(
    scope: Scope, noise: Any = (), ties: str = "density", dimension: int | None = None
) -> Recipe[Densities]:
    d = scope.inputs.sources[FEATURES].shape[1]
    distance, by_order = scope.options.distance, ties == "order"
    dimension = int(dimension or _usual_dimension(distance, by_order, d))
    if distance.is_matrix:
        yield StartEarly(CENSUS)  # it refuses a matrix that is not square, or only a graph
    clusters = yield from CLUSTER_SIZES
    labels, sizes, n = clusters.labels, clusters.sizes, clusters.n_rows
    is_noise = among_given(labels, parse_labels(noise, "noise"), scope.inputs.restart)
    if np.count_nonzero(scored := (sizes > 1) & ~is_noise) < 2:
        raise Degenerate("there are not two clusters of several rows, apart from the noise")
    limits.check_clusters(scope, sizes[scored])
    has_kernels = distance.has_dbcv_kernels(by_order=by_order)
    # The authors' code squares the Euclidean distance, and hdbscan does not.
    exponent = 2 if has_kernels and not by_order else 1
    measure = _by_kernels if has_kernels else _in_matrix if distance.is_matrix else _by_tiles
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


def _by_kernels(
    scope: Scope, labels: Array, sizes: Array, power: int, by_order: bool
) -> Recipe[tuple[Array, Array]]:
    """The Euclidean sparseness and separation of each cluster whose size is not 0."""
    build = partial(euclidean_tree, power, by_order)
    yield from limits.check_facing_pairs(scope, labels, sizes, build)
    return (yield from _saved(partial(_of_rivals, labels, sizes, build), sizes, power, by_order))


def _saved(
    recipe: Callable[[Scope], Recipe[tuple[Array, Array]]], sizes: Array, power: int, by_order: bool
) -> Statistic[tuple[Array, Array]]:
    """With its result in a checkpoint, no rows are gathered again. It shares no pass."""
    name = f"DBCV_GAPS {digest(sizes.tolist(), power, by_order)}"
    return Statistic(name, recipe, saved_whole=True)


def _of_rivals(
    labels: Array, sizes: Array, build: Builder, scope: Scope
) -> Recipe[tuple[Array, Array]]:
    seconds = euclidean_seconds(scope.inputs.sources[FEATURES].shape[1])
    shards, kept = yield from _build_trees(scope, labels, sizes, build, seconds, has_balls=True)
    outlines, bands = Outlines.join(shards), _bands(scope, shards, seconds)
    meeting = EuclideanMeeting(outlines.unit)
    least, n_pairs = yield from _rivals(Balls.of(outlines, meeting.unit), shards, bands)
    least = yield from _separate(scope, meeting, least, shards, kept, bands, n_pairs)
    return outlines.sparseness, least * meeting.unit


def _by_tiles(
    scope: Scope, labels: Array, sizes: Array, power: int, by_order: bool
) -> Recipe[tuple[Array, Array]]:
    """The same for a distance that has no kernels."""
    limits.check_all_pairs(scope, sizes)
    distance = yield from distance_sums.completed_distance(scope)
    build = partial(tiled_tree, distance, power, by_order)
    recipe = partial(_of_all_pairs, distance, labels, sizes, build)
    return (yield from _saved(recipe, sizes, power, by_order))


def _of_all_pairs(
    distance: Distance, labels: Array, sizes: Array, build: Builder, scope: Scope
) -> Recipe[tuple[Array, Array]]:
    seconds = distance.dbcv_seconds(scope.inputs.sources[FEATURES].shape[1])
    shards, kept = yield from _build_trees(scope, labels, sizes, build, seconds, has_balls=False)
    outlines, bands = Outlines.join(shards), _bands(scope, shards, seconds)
    rows, least = _band_rows(shards, bands), np.full(len(outlines.radii), np.inf)
    meeting, n_pairs = TiledMeeting(distance), np.outer(rows, rows)
    least = yield from _separate(scope, meeting, least, shards, kept, bands, n_pairs)
    return outlines.sparseness, least


def _in_matrix(
    scope: Scope, labels: Array, sizes: Array, power: int, by_order: bool
) -> Recipe[tuple[Array, Array]]:
    """The same for precomputed distances, which are read once more for the separations."""
    distance = scope.options.distance
    build = partial(tiled_tree, distance, power, by_order)
    seconds = _tree_seconds(sizes, distance.dbcv_seconds(0))
    request = gathering(scope, "trees", by_cluster, labels, sizes, build, seconds)
    built = yield from run(request, partial(guesses.matrix_trees, sizes[sizes > 0]))
    trees = Trees.join([tree for _, tree in built])
    leaf = MatrixPairs.of(distance, trees).separate
    least = yield from run(Reduction(stage="separation", leaf=leaf, merge=least_of))
    return trees.sparseness, least


def _tree_seconds(sizes: Array, seconds: float) -> Array:
    """A distance counts for both core distances, and again for the tree."""
    return np.asarray(1.5 * seconds * np.square(sizes, dtype=float) + _SECONDS_PER_TREE)


def _build_trees(
    scope: Scope, labels: Array, sizes: Array, build: Builder, seconds: float, has_balls: bool
) -> Recipe[tuple[list[Outlines], list[Kept]]]:
    """The outlines of each shard, and its internal rows on the workers.

    The trees have a pass apart from the regroup, so that a checkpoint can save them.
    """
    costs = _tree_seconds(sizes, seconds)
    shards = pack(scope, sizes, costs)
    gathered = yield from keep_gathered(scope, "gather", Packing(by_cluster, labels, shards), sizes)
    firsts = np.flatnonzero(np.diff(shards[shards >= 0], prepend=-1))
    request = Map(
        stage="trees",
        function=partial(_trees_of_shard, build, costs),
        items=range(len(firsts)),
        kept=gathered,
        takes=lambda shard: [range(shard, shard + 1)],
        costs=shard_totals(shards, costs),
        memory=int(sizes.max()) * limits.tree_bytes(scope),
        one_blas=not has_balls,
        keep=partial(_keep_internal_rows, has_balls, firsts),
        kept_bytes=int(sizes.sum()) * row_bytes(scope),
    )
    outlines, kept = yield from run(request, partial(guesses.outlines, shards, sizes))
    return outlines, kept


def _trees_of_shard(build: Builder, costs: Array, number: int, shard: list[Gathered]) -> Trees:
    return Trees.join([tree for _, tree in work_on_each(build, costs, *shard)])


def _keep_internal_rows(
    has_balls: bool, firsts: Array, number: int, trees: Trees, shard: list[Gathered]
) -> tuple[Outlines, InternalRows]:
    return internal_rows(has_balls, firsts[number], trees, *shard)


def _bands(scope: Scope, shards: list[Outlines], seconds: float) -> list[range]:
    """Runs of shards, of which a task takes two. More work makes both more and longer tasks."""
    counts = np.array([shard.n_internal.sum() for shard in shards])
    n, most = int(counts.sum()), scope.resources.thread_memory // (4 * row_bytes(scope))
    wanted = min(_BANDS_TO_SHARE, max(1, (seconds * n**2 / 2 / _SECONDS_OF_ONE_BAND) ** 0.25))
    fitting = min(most, max(most // 2, n // _MANY_BANDS))
    marks = (np.cumsum(counts) - counts) // max(1, min(fitting, int(n / wanted)))
    starts = np.unique(marks, return_index=True)[1]
    return [range(*ends) for ends in pairwise([*starts.tolist(), len(shards)])]


def _band_rows(shards: list[Outlines], bands: list[range]) -> Array:
    return np.array([sum(shards[i].n_internal.sum() for i in band) for band in bands], float)


def _rivals(
    balls: Balls, shards: list[Outlines], bands: list[range]
) -> Recipe[tuple[Array, Array]]:
    """A limit on each separation, and for each two bands the pairs of rows that may lower one."""
    edges = np.cumsum([0, *(len(shard.radii) for shard in shards)])
    sets = [range(edges[band.start], edges[band.stop]) for band in bands]
    compare = partial(balls.rivals, np.array([own.start for own in sets]))
    if edges[-1] <= _CLUSTERS_ON_CLIENT:
        found = list(map(compare, sets))
    else:
        request = Map(
            stage="rivals", function=compare, items=sets, costs=list(map(len, sets)), cut=bands
        )
        found = yield from run(request, partial(guesses.rivals, sets))
    return np.concatenate([own for own, _ in found]), np.array([row for _, row in found])


def _separate(
    scope: Scope,
    meeting: Meeting,
    least: Array,
    shards: list[Outlines],
    kept: list[Kept],
    bands: list[range],
    n_pairs: Array,
) -> Recipe[Array]:
    """It lowers the limits `least`, in a task for each two bands that have pairs to compare."""
    costs, rows = np.triu(n_pairs) + np.tril(n_pairs, -1).T, _band_rows(shards, bands)
    if not len(pairs := np.argwhere(costs)):
        return least
    # Costs are rough, so a mixed order keeps the time left true.
    pairs = np.random.default_rng(0).permutation(pairs)
    request = Map(
        stage="separation",
        function=partial(separate, meeting, least),
        items=pairs,
        kept=kept,
        takes=lambda pair: [bands[band] for band in dict.fromkeys(pair)],
        merge=Separations.merge,
        costs=costs[*pairs.T],
        cut=bands,
        one_blas=isinstance(meeting, TiledMeeting),
        memory=2 * int(rows.max()) * row_bytes(scope),
        kept_bytes=int(rows.sum()) * row_bytes(scope),
    )
    found: Separations = yield from run(request)
    lowered = least.copy()
    lowered[found.clusters] = found.least
    return lowered
