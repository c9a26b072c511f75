"""What DBCV refuses, before it builds any tree."""

import math

import numpy as np

from daskmetrics._core.schema import FEATURES
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.settings import max_distances
from daskmetrics._engine.statistic import Recipe, Scope, run
from daskmetrics._geometry.dbcv.workload import Builder, Sampling
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array

_COPIES = 8  # of a cluster's rows in float64, while its tree is built
_OF_ONE_TASK = 1e-2  # of the limit on distances
_CURE = "Score a random sample of the rows"


def largest_cluster() -> int:
    return math.isqrt(int(_OF_ONE_TASK * max_distances()))


def tree_bytes(scope: Scope) -> int:
    """What each row of a cluster takes while its tree is built."""
    return _COPIES * 8 * (scope.inputs.sources[FEATURES].shape[1] + 4)


def check_clusters(scope: Scope, sizes: Array) -> None:
    fitting = scope.resources.task_memory // tree_bytes(scope)
    if sizes.max() > (most := min(fitting, largest_cluster())):
        limit = "the memory per thread" if most == fitting else "daskmetrics.max-distances"
        scope.refuse(
            f"DBCV is limited to clusters of {most:,} rows, and one has {sizes.max():,}. {_CURE}, "
            f"or raise {limit}."
        )
    _check_distances(scope, _within(sizes))


def check_all_pairs(scope: Scope, sizes: Array) -> None:
    """No bound applies to the distance, so any two internal rows meet."""
    scope.note(_needs(sizes) + ".")
    _check_distances(scope, float(sizes.sum()) ** 2 / 2)


def check_facing_pairs(scope: Scope, labels: Array, sizes: Array, build: Builder) -> Recipe[None]:
    """Only if all pairs would be too many, a sample tells how many the bounds leave."""
    if _within(sizes) + _between(sizes) <= max_distances():
        scope.note(f"{_needs(sizes)}, where they overlap.")
        return
    scope.note(
        f"{_needs(sizes)}, where they overlap. A sample estimates those first, and the run is "
        f"refused if all exceed daskmetrics.max-distances, which is {max_distances():.2g}."
    )
    sampling = Sampling.of(labels, sizes, scope.inputs.sources[FEATURES].shape[1])
    request = Reduction(stage="overlap", leaf=sampling.draw, merge=Queries.join)
    if (sample := (yield from run(request, lambda: None))) is not None:
        between = min(_between(sizes), sampling.n_distances(build, sample))
        _check_distances(scope, _within(sizes) + between, " since its clusters overlap")


def _within(sizes: Array) -> float:
    """The distances of the trees, and those between the clusters' centres."""
    return float(np.square(sizes, dtype=float).sum()) + float(np.count_nonzero(sizes)) ** 2


def _between(sizes: Array) -> float:
    return (float(sizes.sum()) ** 2 - float(np.square(sizes, dtype=float).sum())) / 2


def _needs(sizes: Array) -> str:
    return (
        f"With {np.count_nonzero(sizes):,} equal clusters, DBCV needs {_within(sizes):.2g} "
        f"distances within them, and up to {_between(sizes):.2g} between them"
    )


def _check_distances(scope: Scope, n_distances: float, cause: str = "") -> None:
    if n_distances > max_distances():
        scope.refuse(
            f"DBCV may need {n_distances:.2g} distances{cause}, and the limit "
            f"daskmetrics.max-distances is {max_distances():.2g}. {_CURE}, or raise the limit."
        )
