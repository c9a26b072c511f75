"""Bringing all the rows of each group, or cluster, to one task."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.columns import Describes
from daskmetrics._core.labels import Labels, Vocabulary
from daskmetrics._core.schema import FEATURES
from daskmetrics._core.table import Table, merge_tables, tabulate
from daskmetrics._engine import memory
from daskmetrics._engine.passes.base import concatenate
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.passes.regroup import Regroup
from daskmetrics._engine.statistic import Recipe, Scope, run, statistic
from daskmetrics._engine.worker import tracked
from daskmetrics._groups.gathered import Gathered, Packing
from daskmetrics._io.held import PLANNED, Kept
from daskmetrics._kernels import Array

_COPIES = 6  # pieces in transit, their merge, and a group's own rows with its working arrays
_SHARDS_TO_SHARE = 64
_FEWEST_SHARD_ROWS = 2048
_COSTLY_SHARDS, _FEWEST_SHARD_SECONDS = 2048, 0.5
_USUAL_GROUPS, _GROUP_ROWS, _MOST_GUESSED = 100, 10_000, 100_000
_LONG = 2**15  # rows, whose silhouette keeps a task busy for about a second


def row_bytes(scope: Scope) -> int:
    return memory.row_bytes(scope.inputs, FEATURES in scope.inputs.sources)


def are_small(scope: Scope, sizes: Array) -> Array:
    """Whether one task has room for the rows of each, and would not keep the others waiting."""
    fitting = scope.resources.task_memory // (_COPIES * row_bytes(scope))
    small: Array = sizes <= min(fitting, max(_LONG, sizes.sum() // _SHARDS_TO_SHARE))
    return small


def by_cluster(block: Block) -> tuple[Block, Labels]:
    return replace(block, true=None, columns={}), block.pred


def _count(block: Block) -> Table:
    counted = tabulate(block.pred, Labels(np.zeros(len(block.pred.keys), np.uint8)), block.keep)
    return replace(counted, singletons=(block.singletons[1], ()))


@dataclass(frozen=True)
class ClusterSizes(Describes):
    """The clusters that are no singletons."""

    labels: Array
    sizes: Array
    n_rows: int
    """All scored rows, with singletons and noise."""

    def n_clusters(self, n_noise: int) -> int:
        return len(self.sizes) + self.n_rows - int(self.sizes.sum()) - n_noise


@statistic
def CLUSTER_SIZES(scope: Scope) -> Recipe[ClusterSizes]:
    """It reads the labels alone."""
    reduction = Reduction(stage="clusters", leaf=_count, merge=merge_tables, features=False)
    table = (yield from run(reduction, partial(guess_sizes, scope))).in_order()
    listed = ~table.singles()[0]
    return ClusterSizes(table.true_labels[listed], table.counts[listed], table.n)


def guess_sizes(scope: Scope) -> Table:
    """What a plan takes for the sizes of groups or clusters: equal ones."""
    n = math.prod(scope.inputs.shape)
    groups = np.arange(min(-(-n // 4), max(_USUAL_GROUPS, n // _GROUP_ROWS), _MOST_GUESSED))
    return Table(groups, np.ones(1, np.int64), groups << 32, np.full(len(groups), n // len(groups)))


def pack(scope: Scope, sizes: Array, seconds: Array) -> Array:
    """The shard of each label, or -1 if its size is 0. A shard has consecutive labels.

    It is about a block's worth of rows at most, and is smaller where their work takes many seconds.
    """
    share = max(_FEWEST_SHARD_ROWS, int(sizes.sum()) // _SHARDS_TO_SHARE)
    step = max(1, min(share, scope.resources.block_bytes // row_bytes(scope)))
    spent = np.cumsum(np.where(sizes > 0, seconds, 0))
    longest = max(_FEWEST_SHARD_SECONDS, spent[-1] / _COSTLY_SHARDS)
    marks = (np.cumsum(sizes) - 1) // step + spent // longest
    shards = np.full(len(sizes), -1)
    shards[sizes > 0] = np.unique(marks[sizes > 0], return_inverse=True)[1]
    return shards


def shard_totals(shards: Array, values: Array) -> Array:
    return np.bincount(shards[shards >= 0], values[shards >= 0])


def gathering(
    scope: Scope,
    stage: str,
    view: Callable[[Block], tuple[Block, Labels]],
    labels: Vocabulary,
    sizes: Array,
    work: Callable[[int, Gathered], Any],
    seconds: Array,
) -> Regroup:
    """It gives the place of each label whose size is not 0, with the `work` of its rows.

    `seconds` is roughly how long that takes for each label.
    """
    shards = pack(scope, sizes, seconds)
    summarise = partial(work_on_each, work, seconds)
    request = _regroup(scope, stage, Packing(view, labels, shards), sizes, summarise)
    return replace(request, seconds=shard_totals(shards, seconds).tolist())


def gathering_shards(
    scope: Scope,
    stage: str,
    view: Callable[[Block], tuple[Block, Labels]],
    labels: Vocabulary,
    sizes: Array,
    summarise: Callable[[Gathered], list[Any]],
) -> Regroup:
    """It joins the lists that are made from each shard, which has all the rows of some labels."""
    shards = pack(scope, sizes, seconds=np.zeros(len(sizes)))
    return _regroup(scope, stage, Packing(view, labels, shards), sizes, summarise)


def keep_gathered(scope: Scope, stage: str, packing: Packing, sizes: Array) -> Recipe[list[Kept]]:
    """It leaves each shard on the workers, as one `Gathered`."""
    request = replace(_regroup(scope, stage, packing, sizes, _unchanged), keeps=True)
    kept: list[Kept] = (yield from run(request, lambda: ([], [PLANNED] * request.n_shards)))[1]
    return kept


def _unchanged(shard: Gathered) -> tuple[list[Any], Gathered]:
    return [], shard


def _regroup(
    scope: Scope, stage: str, packing: Packing, sizes: Array, summarise: Callable[[Gathered], Any]
) -> Regroup:
    return Regroup(
        stage=stage,
        n_shards=int(packing.shards.max()) + 1,
        n_items=math.ceil(int(sizes.sum()) * row_bytes(scope) / memory.ITEM_BYTES),
        split=packing.split,
        merge_pieces=Gathered.merge,
        summarise=summarise,
        merge=concatenate,
        features=FEATURES in scope.inputs.sources,
        rows=True,
    )


def work_on_each(
    work: Callable[[int, Gathered], Any], costs: Array, shard: Gathered
) -> list[tuple[int, Any]]:
    """`costs` has the relative cost of every label."""
    owners = shard.by_owner()
    steps = tracked(owners, [float(costs[place]) for place, _ in owners])
    return [(place, work(place, shard.take(rows))) for place, rows in steps]
