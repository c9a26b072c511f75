"""Computing and timing one task of each kind."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from dask.sizeof import sizeof
from dask.task_spec import Alias, DataNode, Task, TaskRef

from daskmetrics._engine.sealing import unseal
from tests.benchmarks.harness import timed

_FEW = 16


@dataclass(frozen=True)
class Measure:
    seconds: float
    sizes: int | list[int]
    """The bytes of the result, or of each of its items if they travel separately."""
    value: object


@dataclass
class Total:
    sizes: int | list[int]
    seconds: float = 0.0
    cost: float = 0.0
    """As progress counts it, or else the number of tasks."""


def method_of(key):
    return key[0].rpartition("-")[2]


@dataclass(frozen=True)
class _Kept:
    address: tuple


@dataclass
class Rehearsal:
    totals: list[dict[str, Total]] = field(default_factory=list)
    """For each graph, by the method that its tasks call."""
    results: list[list] = field(default_factory=list)
    _kinds: dict = field(default_factory=dict)
    _of_key: dict[tuple, Measure] = field(default_factory=dict)
    _sent: dict[int, np.ndarray] = field(default_factory=dict)

    def run(self, _, scheduler, graph, keys, watchers):
        """Stands in for the scheduler. A graph lists each task after those that it needs."""
        counts, last = Counter(key[0] for key in graph.tasks), {key[0]: key for key in graph.tasks}
        for key, task in graph.tasks.items():
            # The last may be short, and a few tasks may differ in more than their rows.
            is_single = counts[key[0]] <= _FEW or key == last[key[0]] or isinstance(task, DataNode)
            kind = key if is_single else (key[0], self._kind(task))
            if kind not in self._kinds:
                self._kinds[kind] = self._measure(task)
            self._of_key[key] = self._kinds[kind]
        graph.kept += [_Kept((key, 1)) for key in graph.keeping]
        self.totals.append(totals := {})
        for key in graph.calls:
            total = totals.setdefault(method_of(key), Total(self._of_key[key].sizes))
            total.seconds += self._of_key[key].seconds
            total.cost += graph.steps.costs.get(key, 1)
        self.results.append([self._of_key[key].value for key in keys])
        return list(map(unseal, self.results[-1]))

    def _kind(self, argument):
        if isinstance(argument, TaskRef | Alias):
            return id(self._of_key[argument.key])
        if isinstance(argument, Task):
            return tuple(map(self._kind, argument.args))
        if isinstance(argument, range):
            return len(argument)
        return argument if isinstance(argument, str) else None

    def _measure(self, task):
        needs = {key: self._of_key[key].value for key in task.dependencies}
        seconds = min(timed(task, needs).seconds, (run := timed(task, needs)).seconds)
        value = run.value  # the first time may have compiled a kernel
        sizes = list(map(sizeof, value)) if isinstance(value, list) else sizeof(value)
        return Measure(seconds, sizes, value)

    def barrier(self, _, name, sent, by_leaf, by_shard):
        self._n_leaves = len(sent)
        return Task((f"barrier-{name}", -1), int)

    def send(self, _, name, index, row):
        self._sent[index[0]] = row
        return 0

    def receive(self, _, name, index, barrier):
        """On each side, one leaf's pieces of many shards stand in for one shard's pieces."""
        half = self._n_leaves // 2
        leaf = max((leaf for leaf in self._sent if leaf < half), key=self._size)
        return np.hstack([self._sent[own][:, :half] for own in (leaf, leaf + half)]).T

    def _size(self, leaf):
        return sizeof(self._sent[leaf])
