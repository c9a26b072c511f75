"""Running passes over the inputs, with progress and checkpoints."""

import time
from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from daskmetrics._engine.checkpoints.folder import LARGEST_PART, Checkpoint, digest
from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import Graph, Immediate, Outline, Ref
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import POSTPONED, Outcome
from daskmetrics._engine.passes.base import Asked, Pass, Request, pass_for
from daskmetrics._engine.progress import Progress, Stage
from daskmetrics._engine.schedulers.base import Fetch, Scheduler
from daskmetrics._io.source import Absent
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.omissions import Omissions


def _build(work: Pass[Any], span: range, graph: Graph, inputs: Inputs) -> list[Ref]:
    return work.build(graph, Feeder(graph, inputs), graph.value("job", work), span)


def count_tasks(work: Pass[Any], inputs: Inputs, resources: Resources) -> int:
    """Count by building the graphs that would run, one for each length of round."""
    if work.is_tiny and not resources.remote:
        return 1
    total, examples = 0, {len(span): span for span in work.rounds}
    for length, times in Counter(map(len, work.rounds)).items():
        graph = Outline("", resources.remote, work.one_blas)
        _build(work, examples[length], graph, inputs)
        total += times * len(graph.tasks)
    return total


class Runner:
    def __init__(self, inputs: Inputs, scheduler: Scheduler, progress: Progress) -> None:
        self.inputs, self.scheduler, self._progress = inputs, scheduler, progress
        self.checkpoint: Checkpoint | None = None
        self.omissions: dict[str, Omissions] = {}
        self.absent: Absent = Counter()
        self.timings: list[tuple[str, float]] = []
        self._n_named = Counter[str]()

    def serve(self, asked: Asked[Request]) -> list[Any]:
        """The values of requests that share a pass."""
        work, inputs = pass_for(asked, self.inputs, self.scheduler.resources)
        title, started = ", ".join(work.stages), time.perf_counter()
        with self._progress.stage(title, sum(map(work.n_steps, work.rounds))) as stage:
            runner = copy(self)
            runner.inputs = inputs
            if any(request.writes for _, request in asked):
                runner.checkpoint = None
            outcome = (runner._run_keeping if work.keeps else runner._run_saving)(work, stage)
        self.timings.append((title, time.perf_counter() - started))
        self.omissions = outcome.omissions | self.omissions
        self.absent |= Counter(outcome.absent)
        return [outcome.values.get(place, POSTPONED) for place in range(len(work.asked))]

    def serve_on(self, inputs: Inputs, request: Request) -> Any:
        """Serve a request on other inputs, before any checkpoint is attached."""
        other = Runner(inputs, self.scheduler, self._progress)
        (value,) = other.serve([(inputs.clusterings[0], request)])
        self.timings += other.timings
        self.absent |= other.absent
        return value

    def _name(self, work: Pass[Any]) -> str:
        """Its name in the checkpoint. It holds if a saved statistic spares other passes."""
        if not self.checkpoint:
            return ""
        self._n_named[key := digest(work.key)] += 1
        return digest(self._n_named[key], key)

    def _run_saving(self, work: Pass[Any], stage: Stage) -> Outcome:
        name = self._name(work)
        outcome: Outcome | None = self._load(name)
        if outcome is None:
            rounds = [self._run_round(work, name, span, stage) for span in work.rounds]
            outcome = work.conclude([each for outcomes in rounds for each in outcomes])
            if self.checkpoint:
                self.checkpoint.save(name, outcome)
        if self.checkpoint:  # also if it was loaded: a crash may have left its parts
            self.checkpoint.drop_parts(name)
        return outcome

    def _run_keeping(self, work: Pass[Any], stage: Stage) -> Outcome:
        (span,) = work.rounds
        outcomes, graph = self._run_graph(work, self._name(work), span, stage)
        outcome = work.conclude(outcomes)
        return replace(outcome, values={0: (outcome.values[0], graph.kept)})

    def _run_round(self, work: Pass[Any], name: str, span: range, stage: Stage) -> list[Outcome]:
        own_name = f"{name}-round{span.start}to{span.stop}"
        if work.is_tiny and not self.scheduler.resources.remote:
            return _build(work, span, Immediate(), self.inputs)
        outcomes: list[Outcome] | None = self._load(own_name)
        if outcomes is not None:
            stage.advance(work.n_steps(span), computed=False)
            return outcomes
        outcomes, _ = self._run_graph(work, name, span, stage)
        if self.checkpoint and len(work.rounds) > 1:
            self.checkpoint.save(own_name, outcomes)
        return outcomes

    def _run_graph(
        self, work: Pass[Any], name: str, span: range, stage: Stage
    ) -> tuple[list[Outcome], Graph]:
        graph = self._graph(work, stage, lambda part: self._load(f"{name}-{part}"))
        keys = [ref.key for ref in _build(work, span, graph, self.inputs)]
        stage.advance(work.n_steps(span) - sum(graph.steps.costs.values()), computed=False)
        parts = graph.parts if self.checkpoint else {}
        watchers = {key: partial(self._save, f"{name}-{part}") for key, part in parts.items()}
        return self.scheduler.run(graph, keys, watchers), graph

    def _graph(self, work: Pass[Any], stage: Stage, saved: Callable[[str], Any]) -> Graph:
        """Its tasks are named for the first of the stages that share it."""
        advance = stage.advance if self._progress.shown else None
        return Graph(work.stages[0], self.scheduler.resources.remote, work.one_blas, saved, advance)

    def _save(self, name: str, fetch: Fetch) -> None:
        if self.checkpoint and (part := fetch(LARGEST_PART)):
            self.checkpoint.save(name, part, LARGEST_PART)

    def _load(self, name: str) -> Any:
        return self.checkpoint.load(name) if self.checkpoint else None
