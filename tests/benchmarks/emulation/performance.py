"""Running the rehearsed graphs on the cluster."""

import time
from dataclasses import dataclass, field, replace

from dask.task_spec import Task, TaskRef

from daskmetrics._engine.sealing import unseal
from daskmetrics._internals import p2p_barrier
from tests.benchmarks.emulation import sleepers
from tests.benchmarks.emulation.rehearsal import Rehearsal, method_of


@dataclass(frozen=True)
class Played:
    stage: str
    n_tasks: int
    busy: float
    """The seconds that its tasks sleep."""
    seconds: float


@dataclass
class Performance:
    rehearsal: Rehearsal
    piece_seconds: float
    """The processor time that Dask's shuffle spends on one piece."""
    graphs: list[Played] = field(default_factory=list)
    own_seconds: float = 0.0
    """What the emulation itself took of the client."""
    _n_leaves: int = 0
    _n_shards: int = 0

    def run(self, run, scheduler, graph, keys, watchers):
        started, busy = time.perf_counter(), 0.0
        totals = _with_long_tasks(self.rehearsal.totals[len(self.graphs)])
        for key in graph.calls:
            total = totals[method_of(key)]
            seconds = total.seconds / total.cost * graph.steps.costs.get(key, 1)
            sizes = total.sizes
            if key in graph.keeping:
                sizes = sizes[:1] + sizes[1:] * graph.keeping[key]
            graph.tasks[key] = self._sleeping(graph.tasks[key], seconds, sizes)
            busy += graph.tasks[key].args[0]
        ready = time.perf_counter()
        self.own_seconds += ready - started
        run(scheduler, graph, keys, watchers)
        results = self.rehearsal.results[len(self.graphs)]
        self.graphs.append(Played(graph.stage, len(graph.tasks), busy, time.perf_counter() - ready))
        return list(map(unseal, results))

    def _sleeping(self, task, seconds, sizes):
        needs, (method, *given) = map(TaskRef, task.dependencies), task.args[5:]
        if method == "split":
            shuffle, leaf, *_ = given
            seconds += self._n_shards * self.piece_seconds / 2
            arguments = seconds, shuffle, leaf, self._n_shards
            return Task(task.key, sleepers.sleep_and_send, *arguments, *needs)
        if method == "receive_and_summarise":
            _, shuffle, _, shard, barrier = given
            seconds += self._n_leaves * self.piece_seconds / 2
            arguments = seconds, sizes, shuffle, shard, barrier
            return Task(task.key, sleepers.receive_and_sleep, *arguments, *needs)
        return Task(task.key, sleepers.sleep, seconds, sizes, *needs)

    def barrier(self, _, name, sent, by_leaf, by_shard):
        """The scheduler sees the same shuffle, but each leaf sends to one or two shards only."""
        self._n_leaves, self._n_shards = n_leaves, n_shards = len(sent), len(by_shard[1])
        return p2p_barrier(name, sent, ((n_shards,) * n_leaves,), ((n_leaves,) * n_shards,))


def _with_long_tasks(totals):
    """The rehearsal has a task for each leaf or tile, where the cluster has one for many."""
    totals = dict(totals)
    for long, short, merge in (("run", "leaf", "merge"), ("measure_all", "measure", "add")):
        if short in totals and merge in totals:
            totals[long] = replace(
                totals[short], seconds=totals[short].seconds + totals[merge].seconds
            )
    return totals | {"assemble": totals.get("merge")}
