"""The batch silhouette's statistic: each label is a group, in which the batches are clusters."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.degenerate import Degenerate, Unavailable
from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import BATCH
from daskmetrics._engine.statistic import (
    Found,
    Options,
    Recipe,
    Scope,
    Statistic,
    quadratic,
    statistic,
)
from daskmetrics._geometry.batches.mixing import BATCH_SILHOUETTE, Mixing
from daskmetrics._geometry.silhouette.routes import CENSUS, Collector, score_exactly
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._geometry.silhouette.statistics import pair_seconds
from daskmetrics._groups.gathered import Gathered
from daskmetrics._groups.gathering import CLUSTER_SIZES
from daskmetrics._groups.parts import Division, InTask, score_parts
from daskmetrics._rows.filtering import RowFilter


class _Sum(Collector):
    def take(self, block: Block, scores: RowScores) -> float:
        return float(np.abs(scores.values).sum())

    def merge(self, parts: Sequence[float]) -> float:
        return math.fsum(parts)


@quadratic("silhouette", pair_seconds)
@statistic
def MIXED(scope: Scope) -> Recipe[float]:
    census = yield from CENSUS
    total: float = yield from score_exactly(scope, _Sum())
    return 1 - total / census.n


def _value(found: float | Degenerate) -> float:
    if isinstance(found, Unavailable):
        raise found
    return math.nan if isinstance(found, Degenerate) else found


class _BatchesInEachLabel(Division):
    stage = "batches"

    def divide(self, block: Block) -> tuple[Block, Labels]:
        return block.clustered_by(BATCH), block.pred

    def in_task(self, task: InTask, statistics: Sequence[Statistic[Any]], rows: Gathered) -> Found:
        rows.check_finite()  # here, where rows still have their numbers
        return {MIXED.name: task.compute(rows, statistics)[MIXED.name]}


@statistic
def MIXING(scope: Scope) -> Recipe[Mixing]:
    clusters = yield from CLUSTER_SIZES
    labels, sizes = clusters.labels, clusters.sizes
    task = InTask(
        resources=scope.resources, rules=RowFilter(), options=Options(scope.options.distance)
    )
    scored, scores = np.where(sizes > 2, sizes, 0), np.full(len(sizes), np.nan)
    parts = yield from score_parts(scope, _BatchesInEachLabel(), labels, scored, [MIXED], task)
    for place, found in parts.items():
        scores[place] = _value(found[MIXED.name])
    return Mixing(labels, sizes, scores, BATCH_SILHOUETTE)
