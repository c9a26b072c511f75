"""Task graphs whose tasks call the methods of a pass."""

import itertools
import operator
import pkgutil
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from dask.task_spec import DataNode, List, Task, TaskRef

from daskmetrics._engine import worker
from daskmetrics._engine.grid import runs
from daskmetrics._version import __version__

FAN_IN = 4
MAX_LEAVES = 36_000
"""So many leaves and their merges make about 50,000 tasks."""
MAX_PARTS = 256
# A worker that cannot unpickle a task dies. One that cannot resolve a name reports it.
_ENTRY = Task(None, pkgutil.resolve_name, f"{worker.__name__}:run_sealed")

Ref = Any
"""Stands for the result of a task."""


def whole_subtree(most: float) -> int:
    """The most leaves, up to `most`, that can merge apart from the rest and change no bit."""
    size = 1
    while size * FAN_IN <= most:
        size *= FAN_IN
    return size


class Graph:
    dry = False
    """Whether it is built only to be counted, so that no input may be read for it."""

    def __init__(
        self, stage: str, remote: bool, one_blas: bool, saved: Callable[[str], Any]
    ) -> None:
        """`saved` gives the part of some name, if a checkpoint has it."""
        self.tasks: dict[Any, Any] = {}
        self.parts: dict[Any, str] = {}
        """The tasks whose results are worth saving, and their names."""
        self.steps: set[Any] = set()
        """The tasks that progress is counted in."""
        self.steps_saved = 0
        self.kept: dict[Any, Any] = {}
        """The tasks whose results stay with the scheduler, which puts a `Kept` here for each."""
        self.spills = False
        """Whether those may be too large for this machine's memory."""
        self.local_tasks = worker.LocalTasks()
        self._stage = "-".join(stage.replace(",", "").split())
        self._remote, self._one_blas, self._saved = remote, one_blas, saved
        # Fresh for each graph, or a cluster would reuse results for a store since rewritten.
        # The dashboard shows a name up to its first word with a digit.
        self._token = "0" + uuid.uuid4().hex
        self._numbers = itertools.count()

    def _key(self, role: str) -> tuple[str, int]:
        # The dashboard cuts long names, so the role, which tells a stage's bars apart, leads.
        return "-".join(filter(None, (role, self._stage, self._token))), next(self._numbers)

    def _task(self, role: str, function: Any, *arguments: Any, **keywords: Any) -> Ref:
        key = self._key(role)
        self.tasks[key] = Task(key, function, *arguments, **keywords)
        return TaskRef(key)

    def value(self, role: str, value: Any) -> Ref:
        key, sealed = self._key(role), self._remote and not self.dry
        self.tasks[key] = DataNode(key, worker.seal(value) if sealed else value)
        return TaskRef(key)

    def call(self, role: str, job: Ref, method: str, *arguments: Any, after: Ref = None) -> Ref:
        """A task that calls a method of `job`, and waits for `after` without using it."""
        entry = (operator.call, _ENTRY, __version__) if self._remote else (self.local_tasks.run,)
        waits = {"after": after} if after else {}
        return self._task(role, *entry, self._one_blas, job, method, *arguments, **waits)

    def item(self, items: Ref, index: int) -> Ref:
        """A task that takes one item of a `Separately`, which then travels without the others."""
        return self._task("piece", operator.getitem, items, index)

    def gate(self, refs: Sequence[Ref]) -> Ref:
        """A task that ends after some others, and neither moves nor keeps their results."""
        return self._task("gate", len, List(*(self._task("gate", id, ref) for ref in refs)))

    def tree(self, job: Ref, parts: Sequence[Ref], method: str = "merge") -> Ref:
        """Merge in an order that depends on the number of parts alone."""
        while len(parts) > 1:
            groups = [parts[i : i + FAN_IN] for i in range(0, len(parts), FAN_IN)]
            parts = [self.call("merge", job, method, *g) if len(g) > 1 else g[0] for g in groups]
        return parts[0]

    def step(self, ref: Ref) -> Ref:
        self.steps.add(ref.key)
        return ref

    def saved(self, name: str, n_steps: int) -> Ref:
        """What a checkpoint has of a part that takes so many steps, or None."""
        if (saved := self._saved(name)) is None:
            return None
        self.steps_saved += n_steps
        return self.value("saved", saved)

    def keep(self, name: str, ref: Ref) -> Ref:
        self.parts[ref.key] = name
        return ref

    def part(self, name: str, n_steps: int, build: Callable[[], Ref]) -> Ref:
        """What `build` computes, or what a checkpoint kept of it."""
        return self.saved(name, n_steps) or self.keep(name, build())

    def merge_in_parts(
        self,
        job: Ref,
        name: str,
        items: range,
        leaf: Callable[[int], Ref],
        part_size: int,
        leaf_steps: int = 0,
    ) -> Ref:
        """The merge of each item's leaf. Unless leaves have steps of their own, a part is one."""

        def part(some: range) -> Ref:
            def build() -> Ref:
                merged = self.tree(job, [leaf(item) for item in some])
                return merged if leaf_steps else self.step(merged)

            n_steps = leaf_steps * len(some) if leaf_steps else 1
            return self.part(f"{name}{some.start}to{some.stop}", n_steps, build)

        return self.tree(job, [part(some) for some in runs(items, part_size)])


def part_size(n_leaves: int, most_parts: int = MAX_PARTS) -> int:
    return whole_subtree(FAN_IN * (n_leaves - 1) / most_parts)


class Outline(Graph):
    """A graph that only counts its tasks."""

    dry = True

    def _task(self, role: str, function: Any, *arguments: Any, **keywords: Any) -> Ref:
        self.tasks[key := len(self.tasks)] = None
        return TaskRef(key)


class Immediate(Graph):
    """Runs each task as it is added, for work that is too small to repay a scheduler."""

    def __init__(self) -> None:
        pass

    def value(self, role: str, value: Any) -> Ref:
        return value

    def call(self, role: str, job: Ref, method: str, *arguments: Any, after: Ref = None) -> Ref:
        return getattr(job, method)(*arguments)

    def step(self, ref: Ref) -> Ref:
        return ref

    def part(self, name: str, n_steps: int, build: Callable[[], Ref]) -> Ref:
        return build()
