"""The limit on singletons. Each is a cluster, so work on every cluster is work on many rows."""

import math

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._engine.passes.reduction import Precheck
from daskmetrics._engine.settings import max_distances
from daskmetrics._engine.statistic import Recipe, Scope, run, statistic

_CURE = (
    "List their labels in noise (--noise) or ignore_pred in place of singletons_pred, leave out "
    "missing and unmatched rows with 'drop', or raise the limit."
)


def _count(block: Block) -> int:
    alone = block.pred.isin(block.singletons[1])
    return int(np.count_nonzero(alone if block.clustered is None else alone & block.clustered))


@statistic
def N_SINGLETONS(scope: Scope) -> Recipe[int]:
    """It counts those that are no noise, and reads no features."""
    return run(Precheck(stage="singletons", leaf=_count, merge=sum, features=False), lambda: 0)


def check_gaps(scope: Scope) -> Recipe[None]:
    """It is for work that compares each two clusters' means."""
    most = math.isqrt(int(min(max_distances(), 2.0**126)))
    return _check(scope, "the gaps between means", "each other singleton", most, None)


def check_silhouette(scope: Scope) -> Recipe[None]:
    """Even a cluster that is skipped, estimated or summed up by its mean costs a distance."""
    n = scope.inputs.shape[0]
    n_queries = min(n, scope.options.sample_size or n)
    most = int(min(max_distances() / max(1, n_queries), n))
    return _check(scope, "the silhouette", f"each of {n_queries:,} rows", most, n_queries)


def _check(scope: Scope, work: str, partners: str, most: int, n_each: int | None) -> Recipe[None]:
    if not scope.rules.singletons_pred or scope.view.parts:  # a part has fewer than all rows
        return
    n, cause = scope.inputs.shape[0], f"takes a distance to {partners} for {work}"
    note = f"Each singleton is a cluster, and {cause}: at most {n * (n_each or n):.2g} in all."
    if n <= most:
        scope.note(note)
        return
    scope.note(f"{note} They are counted first, and more than {most:,} are refused.")
    if (count := (yield from N_SINGLETONS)) > most:
        scope.refuse(
            f"There are {count:,} singletons. Each is a cluster, and {cause}. That is "
            f"{count * (n_each or count):.2g} distances, and the limit daskmetrics.max-distances "
            f"is {max_distances():.2g}. {_CURE}"
        )
