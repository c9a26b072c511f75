"""The batch silhouette's statistic: each label is a group, in which the batches are clusters."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from daskmetrics._recipes.gathering import CLUSTER_SIZES, InTask, are_small, by_cluster, gathering
from daskmetrics._recipes.routes import CENSUS, score_exactly
from daskmetrics._recipes.statistic import Options, Recipe, Scope, run, statistic
from daskmetrics._sources.filtering import RowFilter
from daskmetrics._stats.block import BATCH, Block
from daskmetrics._stats.degenerate import Degenerate, Unavailable
from daskmetrics._stats.gathered import Gathered
from daskmetrics._stats.mixing import Mixing
from daskmetrics._stats.silhouettes import RowScores


class _Sum:
    keeps_rows = False

    def take(self, block: Block, scores: RowScores) -> float:
        return float(np.abs(scores.values).sum())

    def merge(self, parts: Sequence[float]) -> float:
        return math.fsum(parts)


@statistic
def MIXED(scope: Scope) -> Recipe[float]:
    census = yield from CENSUS
    total: float = yield from score_exactly(scope, _Sum())
    return 1 - total / census.n


def _value(found: float | Degenerate) -> float:
    if isinstance(found, Unavailable):
        raise found
    return math.nan if isinstance(found, Degenerate) else found


def _score(task: InTask, place: int, rows: Gathered) -> float | Degenerate:
    rows.check_finite()  # here, where rows still have their numbers
    batches = replace(rows, pred=rows.beside[BATCH], true=None, beside={})
    found: float | Degenerate = task.compute(batches, [MIXED])[MIXED]
    return found


@statistic
def MIXING(scope: Scope) -> Recipe[Mixing]:
    labels, sizes, _ = yield from CLUSTER_SIZES
    small, scores = are_small(scope, sizes), np.full(len(sizes), np.nan)
    exact = Options(scope.options.distance)
    if (gathered := sizes * (small & (sizes > 2))).any():
        work = partial(_score, InTask(scope, RowFilter(), exact))
        request = gathering(scope, "batches", by_cluster, labels, gathered, work)
        for place, found in (yield from run(request)):
            scores[place] = _value(found)
    views = [scope.view._replace(cluster=label) for label in labels[~small].tolist()]
    scores[~small] = [_value(found[MIXED]) for found in scope.within(views, [MIXED], exact)]
    return Mixing(labels, sizes, scores, "batch_silhouette")
