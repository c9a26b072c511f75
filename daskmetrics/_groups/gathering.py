"""Bringing all the rows of each group, or cluster, to one task."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.block import BATCH, Block
from daskmetrics._core.labels import Labels, Vocabulary
from daskmetrics._core.table import Table, merge_tables, tabulate
from daskmetrics._engine import memory
from daskmetrics._engine.driver import resolve
from daskmetrics._engine.passes.base import concatenate
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.passes.regroup import Regroup
from daskmetrics._engine.progress import Progress
from daskmetrics._engine.run import Runner
from daskmetrics._engine.schedulers import one_thread
from daskmetrics._engine.statistic import Options, Recipe, Scope, Statistic, run, statistic
from daskmetrics._engine.worker import stop_if_cancelled
from daskmetrics._geometry import guesses
from daskmetrics._groups.gathered import Gathered, Packing
from daskmetrics._io.memory import in_memory
from daskmetrics._kernels import Array
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import FEATURES, TRUE, Inputs

_COPIES = 6  # pieces in transit, their merge, and a group's own rows with its working arrays
_SHARDS_TO_SHARE = 64
_FEWEST_SHARD_ROWS = 2048
_LONG = 2**15  # rows, whose silhouette keeps a task busy for about a second


def row_bytes(scope: Scope) -> int:
    return memory.row_bytes(scope.inputs, FEATURES in scope.inputs.sources)


def are_small(scope: Scope, sizes: Array) -> Array:
    """Whether one task has room for the rows of each, and would not keep the others waiting."""
    fitting = scope.resources.task_memory // (_COPIES * row_bytes(scope))
    small: Array = sizes <= min(fitting, max(_LONG, sizes.sum() // _SHARDS_TO_SHARE))
    return small


def by_cluster(block: Block) -> tuple[Block, Labels]:
    return replace(
        block, true=None, columns={r: v for r, v in block.columns.items() if r == BATCH}
    ), block.pred


def _count(block: Block) -> Table:
    counted = tabulate(block.pred, Labels(np.zeros(len(block.pred.keys), np.uint8)), block.keep)
    return replace(counted, singletons=(block.singletons[1], ()))


@statistic
def CLUSTER_SIZES(scope: Scope) -> Recipe[tuple[Array, Array, int]]:
    """From the labels alone: the clusters but for singletons, their sizes, and all rows."""
    reduction = Reduction("clusters", _count, merge_tables, features=False)
    table = (yield from run(reduction, partial(guesses.sizes, scope))).in_order()
    listed = ~table.singles()[0]
    return table.true_labels[listed], table.counts[listed], table.n


def gathering(
    scope: Scope,
    stage: str,
    view: Callable[[Block], tuple[Block, Labels]],
    labels: Vocabulary,
    sizes: Array,
    work: Callable[[int, Gathered], Any],
) -> Regroup:
    """It gives the place of each label whose size is not 0, with the `work` of its rows."""
    n, per_row = int(sizes.sum()), row_bytes(scope)
    share = max(_FEWEST_SHARD_ROWS, n // _SHARDS_TO_SHARE)
    step = max(1, min(share, scope.resources.block_bytes // per_row))
    shards = np.full(len(sizes), -1)
    shards[sizes > 0] = np.unique((np.cumsum(sizes) - 1)[sizes > 0] // step, return_inverse=True)[1]
    steps = Packing(view, labels, shards).split, Gathered.merge, partial(_each, work), concatenate
    n_items, features = math.ceil(n * per_row / memory.ITEM_BYTES), FEATURES in scope.inputs.sources
    return Regroup(stage, int(shards.max()) + 1, n_items, *steps, features=features, rows=True)


def _each(work: Callable[[int, Gathered], Any], shard: Gathered) -> list[tuple[int, Any]]:
    found = []
    for place, rows in shard.each():
        stop_if_cancelled()
        found.append((place, work(place, rows)))
    return found


class InTask:
    """Computes statistics of gathered rows, as if those were the inputs."""

    def __init__(self, scope: Scope, row_filter: RowFilter, options: Options) -> None:
        self._resources, self._row_filter, self._options = scope.resources, row_filter, options

    def compute(
        self, rows: Gathered, statistics: list[Statistic[Any]]
    ) -> dict[Statistic[Any], Any]:
        X = rows.X[:, rows.positions] if self._options.distance.metric == "precomputed" else rows.X
        columns = {TRUE: rows.true, "labels_pred": rows.pred, **rows.columns, FEATURES: X}
        sources = {
            key: in_memory(values, key, n_stored=getattr(values, "nnz", None))
            for key, values in columns.items()
            if values is not None
        }
        inputs = Inputs(sources, self._row_filter)
        runner = Runner(inputs, one_thread(self._resources), Progress())
        return resolve(runner, stop_if_cancelled, inputs, self._options, statistics)["labels_pred"]
