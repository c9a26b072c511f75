"""The batch silhouette's statistic: each label is a group, in which the batches are clusters."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from daskmetrics._core.block import BATCH, Block
from daskmetrics._core.degenerate import Degenerate, Unavailable
from daskmetrics._engine.statistic import Options, Recipe, Scope, run, statistic
from daskmetrics._geometry.batches.mixing import Mixing
from daskmetrics._geometry.silhouette.routes import CENSUS, score_exactly
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._groups.gathered import Gathered
from daskmetrics._groups.gathering import CLUSTER_SIZES, InTask, are_small, by_cluster, gathering
from daskmetrics._rows.filtering import RowFilter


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
    batches = replace(rows, pred=rows.columns[BATCH], true=None, columns={})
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
