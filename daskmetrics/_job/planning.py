"""What an evaluation will read and hold: its recipes are followed, but no pass is run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.schema import FEATURES, GRAPH
from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.driver import Driver, Turn
from daskmetrics._engine.memory import INTERPRETER_BYTES, Resources, usable
from daskmetrics._engine.passes.base import Cost, Request, pass_for
from daskmetrics._engine.progress import show_progress
from daskmetrics._engine.run import count_tasks
from daskmetrics._engine.schedulers import active_scheduler
from daskmetrics._engine.statistic import Options, Scope, Statistic
from daskmetrics._geometry.features.spans import SPANS
from daskmetrics._geometry.guesses import N_CLUSTERS
from daskmetrics._joins.pairing import pair_rows
from daskmetrics._rows.inputs import Inputs


@dataclass(frozen=True)
class PlannedPass:
    stages: tuple[str, ...]
    inputs: tuple[str, ...]
    n_bytes: int
    """They are counted as decoded, which is more than a compressed store sends."""
    n_tasks: int


@dataclass(frozen=True)
class Forecast:
    n_rows: int
    block_rows: int
    n_threads: int
    passes: tuple[PlannedPass, ...]
    peak_memory: int
    """Bytes per worker process at most, however many clusters there are."""
    usual_memory: int
    """The same for up to about a thousand clusters."""
    memory_limit: int
    """What the smallest process has."""
    disk_bytes: int
    """What passes through temporary files, on all workers together."""
    notes: tuple[str, ...]


def in_turn(parts: Sequence[Forecast]) -> Forecast:
    return replace(
        parts[0],
        passes=tuple(step for part in parts for step in part.passes),
        peak_memory=max(part.peak_memory for part in parts),
        usual_memory=max(part.usual_memory for part in parts),
        disk_bytes=max(part.disk_bytes for part in parts),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def forecast(
    inputs: Inputs,
    statistics: Sequence[Statistic[Any]],
    options: Options,
    progress: bool | None,
    cluster: Resources | None = None,
) -> Forecast:
    """It is for `cluster`, which need not exist, or else for the active scheduler."""
    resources = cluster or _active_resources(inputs, progress)
    passes: list[PlannedPass] = []
    costs: list[Cost] = []
    notes: list[str] = []

    def serve(inputs: Inputs, asked: list[tuple[str, Request]]) -> None:
        work, inputs = pass_for(asked, inputs, resources)
        costs.append(cost := work.cost(inputs, resources))
        n_tasks = count_tasks(work, inputs, resources)
        names = cost.inputs if asked[0][1].over is None else (GRAPH,)
        passes.append(PlannedPass(work.stages, names, cost.n_bytes, n_tasks))

    def serve_on(inputs: Inputs, request: Request) -> None:
        serve(inputs, [(inputs.clusterings[0], request)])

    inputs = pair_rows(Scope(inputs, resources, options, notes), serve_on).inputs
    scope = Scope(inputs, resources, options, notes)
    driver = Driver(partial(serve, inputs), scope, {}, turn=Turn(inputs.clusterings))
    if inputs.standardize:
        driver.resolve([(key, SPANS) for key in inputs.clusterings])
    driver.resolve([(key, s) for key in inputs.clusterings for s in statistics])
    lacking = [value for value in driver.results.values() if isinstance(value, Unavailable)]
    notes += [f"A score would have no value: {reason}." for reason in lacking]
    if len(passes) > 1 and FEATURES in inputs.sources:
        notes.append(f"The figures after the first pass are for {N_CLUSTERS} equal clusters.")
    growth = sum(cost.growth for cost in costs)
    return Forecast(
        n_rows=math.prod(inputs.shape),
        block_rows=linear_grid(inputs, resources, features=FEATURES in inputs.sources).most_rows,
        n_threads=resources.threads,
        passes=tuple(passes),
        peak_memory=_memory(costs, growth, resources),
        usual_memory=_memory(costs, 0, resources),
        memory_limit=resources.process_memory,
        disk_bytes=max((cost.disk for cost in costs), default=0),
        notes=tuple(dict.fromkeys(notes)),
    )


def _active_resources(inputs: Inputs, progress: bool | None) -> Resources:
    with show_progress(progress) as bars, active_scheduler(inputs, bars) as scheduler:
        return scheduler.resources


def _memory(costs: Sequence[Cost], growth: int, resources: Resources) -> int:
    """A worker moves waiting results to its disk before they would cost it its life."""

    def of_pass(cost: Cost) -> int:
        working = INTERPRETER_BYTES + cost.memory + growth
        if not resources.is_cluster:
            return working + cost.held
        return max(working, min(working + cost.held, usable(resources.process_memory)))

    return max(map(of_pass, costs or [Cost()]))
