"""Running requests as passes over the inputs, with progress and checkpoints."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from daskmetrics._engine import branches
from daskmetrics._engine.backends import Backend, Fetch
from daskmetrics._engine.branches import Branch
from daskmetrics._engine.checkpoint import LARGEST_PART, Checkpoint, digest
from daskmetrics._engine.graph import MAX_LEAVES, Graph
from daskmetrics._engine.grid import spans
from daskmetrics._engine.jobs import FoldJob, MapJob, ShuffleJob, SweepJob
from daskmetrics._engine.layout import MAX_PARTS, Layout
from daskmetrics._engine.partial import Partial
from daskmetrics._engine.progress import Progress
from daskmetrics._engine.requests import Fold, Map, Shuffle, Sweep
from daskmetrics._sources.base import Absent
from daskmetrics._sources.filtering import Omissions
from daskmetrics._sources.inputs import Inputs

Advance = Callable[[], None]


class Runner:
    """Each request comes with the name of the clustering that it is about."""

    def __init__(self, inputs: Inputs, backend: Backend, progress: Progress) -> None:
        self.inputs, self._backend, self._progress = inputs, backend, progress
        self.layout = Layout(inputs, backend.resources, backend.remote)
        self.checkpoint: Checkpoint | None = None
        self.omissions: dict[str, Omissions] = {}
        self.absent: Absent = Counter()
        self.timings: list[tuple[str, float]] = []
        self._stage = ""

    def fold(self, folds: Sequence[tuple[str, Fold]]) -> list[Any]:
        features = any(fold.features for _, fold in folds)
        grid, lanes = self.layout.grid(features), sorted({fold.lane for _, fold in folds})
        places = [[i for i, (_, f) in enumerate(folds) if f.lane == lane] for lane in lanes]
        jobs = []
        for chosen in ([folds[i] for i in lane] for lane in places):
            truth = not all(fold.features for _, fold in chosen)
            sources = self.layout.sources([key for key, _ in chosen], truth, features)
            jobs.append(FoldJob(self.layout.reader(sources, grid), chosen))
        graphs = [
            [branches.fold(jobs[i], self.inputs, len(group)) for i in group]
            for group in spans(len(jobs), -(-len(jobs) // 64))
        ]
        results = self._run_stage([fold.stage for _, fold in folds], graphs, features)
        values: dict[int, Any] = {}
        for lane, result in zip(places, results, strict=True):
            values.update(zip(lane, result.values, strict=True))
            self.omissions = result.omissions | self.omissions
            self.absent |= Counter(result.absent)
        return [values[i] for i in range(len(folds))]

    def sweep(self, sweeps: Sequence[tuple[str, Sweep]]) -> list[Any]:
        layout = self.layout
        sources = layout.sources([key for key, _ in sweeps], False, True)
        queries = layout.query_grid(min(sweep.query_rows for _, sweep in sweeps))
        readers = layout.reader(sources, queries), layout.reader(sources, layout.member_grid())
        job, fed = SweepJob(*readers, sweeps), bool(readers[0].fed)
        # Blocks that come through the graph stay in memory until every query in it has met them.
        wave = max(1, min(MAX_PARTS, MAX_LEAVES // len(readers[1].grid)))
        if not self._backend.remote:
            wave = min(wave, max(8, self._backend.resources.threads))
        waves = spans(len(queries), -(-len(queries) // wave) if fed else 1)
        graphs = [[branches.sweep(job, self.inputs, indexes, fed)] for indexes in waves]
        results = self._run_stage([sweep.stage for _, sweep in sweeps], graphs, True)
        return list(job.merge(*results).values)

    def shuffle(self, clustering: str, shuffle: Shuffle) -> Any:
        sources = self.layout.sources([clustering], True, False)
        reader = self.layout.reader(sources, self.layout.grid(False))
        job = ShuffleJob(reader, clustering, shuffle)
        leaves, rounds = self.layout.shuffle_rounds(shuffle)
        graphs = [[branches.shuffle(job, self.inputs, leaves, shards)] for shards in rounds]
        # Rounds depend on the cluster's size, so the summaries merge only at the end.
        return shuffle.merge(job.merge(*self._run_stage([shuffle.stage], graphs, False)).values[0])

    def map(self, request: Map) -> Any:
        (result,) = self._run_stage([request.stage], [[branches.mapping(MapJob(request))]], False)
        return result.values[0]

    def _run_stage(
        self, names: list[str], graphs: list[list[Branch]], one_blas: bool
    ) -> list[Partial]:
        self._stage, started = ", ".join(dict.fromkeys(names)), time.perf_counter()
        total = sum(len(branch.parts) for group in graphs for branch in group)
        results: list[Partial] = []
        with self._progress.stage(self._stage, total) as advance:
            for group in graphs:
                keys = [
                    digest(len(self.timings), names, len(results) + i, branch.layout)
                    for i, branch in enumerate(group)
                ]
                results += self._run_graph(dict(zip(keys, group, strict=True)), one_blas, advance)
        self.timings.append((self._stage, time.perf_counter() - started))
        return results

    def _run_graph(
        self, group: dict[str, Branch], one_blas: bool, advance: Advance
    ) -> list[Partial]:
        results = {name: found for name in group if (found := self._load(name))}
        for name in results:
            for _ in group[name].parts:
                advance()
        todo = {name: branch for name, branch in group.items() if name not in results}
        only = next(iter(todo.values())) if len(todo) == 1 else None
        if only and only.direct and not self._backend.remote:
            computed = [only.direct()]
            advance()
        elif todo:
            graph = Graph(self._stage, self._backend.remote, one_blas)
            watchers: dict[Any, Any] = {}
            keys = [self._add(graph, name, b, watchers, advance) for name, b in todo.items()]
            self.absent |= graph.absent
            computed = self._backend.run(graph, keys, watchers)
        else:
            computed = []
        for name, result in zip(todo, computed, strict=True):
            results[name] = result
            if self.checkpoint:
                self.checkpoint.save(name, result)
        if self.checkpoint:
            for name in group:  # loaded ones too: a crash may have left their parts
                self.checkpoint.drop_parts(name)
        return [results[name] for name in group]

    def _add(
        self, graph: Graph, name: str, branch: Branch, watchers: dict[Any, Any], advance: Advance
    ) -> Any:
        def on_done(part_name: str, fetch: Fetch) -> None:
            if self.checkpoint and (part := fetch(LARGEST_PART)):
                self.checkpoint.save(part_name, part, LARGEST_PART)
            advance()

        job, parts = graph.value("job", branch.job), []
        for number, build in enumerate(branch.parts):
            if saved := self._load(f"{name}-{number}"):
                parts.append(graph.value("saved", saved))
                advance()
                continue
            parts.append(build(graph, job))
            if self.checkpoint or self._progress.shown:
                watchers[parts[-1].key] = partial(on_done, f"{name}-{number}")
        merged = graph.tree(job, parts)
        return (graph.call("finish", job, "finish", merged) if branch.finishes else merged).key

    def _load(self, name: str) -> Partial | None:
        return self.checkpoint.load(name) if self.checkpoint else None
