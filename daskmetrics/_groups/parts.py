"""Statistics of each part of the rows, such as each group, or each label with its batches.

A small part is gathered in one task, which follows the usual recipes on its rows. Large parts stay
where they are, and share their passes like several clusterings.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import FEATURES, PRED, TRUE
from daskmetrics._engine.driver import resolve
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.progress import Progress
from daskmetrics._engine.run import Runner
from daskmetrics._engine.schedulers import one_thread
from daskmetrics._engine.statistic import Found, Options, Recipe, Scope, Statistic, run
from daskmetrics._engine.worker import stop_if_cancelled
from daskmetrics._groups.gathered import Gathered
from daskmetrics._groups.gathering import are_small, gathering
from daskmetrics._io.memory import in_memory
from daskmetrics._kernels import Array
from daskmetrics._rows.dividing import Part
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class InTask:
    """It computes statistics of gathered rows, as if those were the inputs."""

    resources: Resources
    rules: RowFilter
    options: Options

    def compute(self, rows: Gathered, statistics: Sequence[Statistic[Any]]) -> Found:
        X = rows.X[:, rows.positions] if self.options.distance.is_matrix else rows.X
        columns = {TRUE: rows.true, PRED: rows.pred, **rows.columns, FEATURES: X}
        sources = {
            key: in_memory(values, key, n_stored=getattr(values, "nnz", None))
            for key, values in columns.items()
            if values is not None
        }
        inputs = Inputs(sources, self.rules)
        runner = Runner(inputs, one_thread(self.resources), Progress())
        return resolve(runner, stop_if_cancelled, inputs, self.options, statistics)[PRED]


class Division(ABC):
    """How the rows fall into parts, and what is scored within each."""

    stage: str

    @abstractmethod
    def divide(self, block: Block) -> tuple[Block, Labels]:
        """The block as it is scored within a part, and the label of each row's part."""

    def movable(self, block: Block) -> tuple[Block, Labels]:
        """The same for the rows that are gathered."""
        return self.divide(block)

    @abstractmethod
    def in_task(self, task: InTask, statistics: Sequence[Statistic[Any]], rows: Gathered) -> Found:
        """What to keep of one gathered part. It returns to the client, and to a checkpoint."""

    def of_large_parts(self, inputs: Inputs) -> Inputs:
        """The inputs from which their blocks are made."""
        return inputs


def score_parts(
    scope: Scope,
    division: Division,
    labels: Array,
    sizes: Array,
    statistics: Sequence[Statistic[Any]],
    task: InTask,
) -> Recipe[dict[int, Found]]:
    """The statistics of each part whose size is not 0, by its place among the labels."""
    small, found = are_small(scope, sizes), dict[int, Found]()
    if sizes[small].any():
        work = partial(_in_task, division, task, statistics)
        moved = np.where(small, sizes, 0)
        found.update(
            (
                yield from run(
                    gathering(scope, division.stage, division.movable, labels, moved, work)
                )
            )
        )
    large = np.flatnonzero(~small & (sizes > 0))
    views = {
        f"{scope.key}, {division.stage} {label!r}": scope.view.narrowed(
            Part(division.divide, label)
        )
        for label in labels[large].tolist()
    }
    inputs = replace(division.of_large_parts(scope.inputs), views=views)
    return found | dict(
        zip(large.tolist(), scope.within(inputs, statistics, task.options), strict=True)
    )


def _in_task(
    division: Division,
    task: InTask,
    statistics: Sequence[Statistic[Any]],
    place: int,
    rows: Gathered,
) -> Found:
    return division.in_task(task, statistics, rows)
