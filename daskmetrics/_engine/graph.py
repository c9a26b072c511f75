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
from daskmetrics._engine.progress import Steps
from daskmetrics._engine.sealing import seal
from daskmetrics._engine.spilling import SpillFolder
from daskmetrics._io.held import Kept
from daskmetrics._kernels.compiler import prefers_numpy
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
        self,
        stage: str,
        remote: bool,
        one_blas: bool,
        saved: Callable[[str], Any] = lambda _: None,
        advance: Callable[[float], None] | None = None,
    ) -> None:
        """`saved` gives the part of some name, if a checkpoint has it. `advance` moves a bar."""
        self.tasks: dict[Any, Any] = {}
        self.parts: dict[Any, str] = {}
        """The tasks whose results are worth saving, and their names."""
        self.steps = Steps(advance)
        self.keeping: dict[Any, int] = {}
        """The tasks that give, after a first item, so many values that stay with the scheduler."""
        self.kept: list[Kept] = []
        """The scheduler lists those values here."""
        self.calls: list[Any] = []
        """The tasks that call a method, and so do the work."""
        self.long: set[Any] = set()
        """Those of them that are so long that each thread should get equally many."""
        self.bound: set[Any] = set()
        """The tasks that bind whatever takes them to a worker of their choice."""
        self.job_bytes = 0
        """What its pass takes to every worker."""
        self.piece_folder, self.kept_folder = SpillFolder(), SpillFolder()
        self.local_tasks = worker.LocalTasks(self.steps.reach)
        # Fresh for each graph, or a cluster would reuse results for a store since rewritten.
        # The dashboard shows a name up to its first word with a digit.
        self.token = "0" + uuid.uuid4().hex
        self.stage = "-".join(stage.split())
        self._remote, self._saved = remote, saved
        run = (operator.call, _ENTRY, __version__) if remote else (self.local_tasks.run,)
        self._entry: tuple[Any, ...] = (*run, one_blas, prefers_numpy())
        self._numbers = itertools.count()

    def _key(self, role: str, kind: str) -> tuple[str, int]:
        """The dashboard shows the role, or else the stage. Dask schedules each kind by itself."""
        return f"{role or self.stage}-{self.token}-{kind}", next(self._numbers)

    def _task(self, role: str, kind: str, function: Any, *arguments: Any, **keywords: Any) -> Ref:
        return self.add(Task(self._key(role, kind), function, *arguments, **keywords))

    def add(self, task: Any) -> Ref:
        self.tasks[task.key] = task
        return TaskRef(task.key)

    def value(self, kind: str, value: Any) -> Ref:
        sealed = self._remote and not self.dry
        value = seal(value) if sealed else value
        if sealed and kind == "job":
            self.job_bytes += sum(part.nbytes for part in value[1])
        return self.add(DataNode(self._key("send", kind), value))

    def call(self, role: str, job: Ref, method: str, *arguments: Any, after: Ref = None) -> Ref:
        """A task that calls a method of `job`, and waits for `after` without using it."""
        waits = {"after": after} if after else {}
        ref = self._task(role, method, *self._entry, job, method, *arguments, **waits)
        self.calls.append(ref.key)
        return ref

    def inline(self, job: Ref, method: str, *arguments: Any) -> Ref:
        """A call that is too quick for a task of its own. Each task that takes it makes it."""
        return Task(None, *self._entry, job, method, *arguments)

    def item(self, items: Ref, index: int) -> Ref:
        """A task that takes one item of a `Separately`, which then travels without the others."""
        return self._task("split", "item", operator.getitem, items, index)

    def collect(self, refs: Sequence[Ref]) -> Ref:
        """A task that lists some small results."""
        return self._task("wait", "collect", list, List(*refs))

    def gate(self, refs: Sequence[Ref]) -> Ref:
        """A task that ends after some others, and neither moves nor keeps their results."""
        return self.collect([self._task("wait", "end", id, ref) for ref in refs])

    def tree(self, job: Ref, parts: Sequence[Ref], method: str = "merge") -> Ref:
        """Merge in an order that depends on the number of parts alone."""
        while len(parts) > 1:
            groups = [parts[i : i + FAN_IN] for i in range(0, len(parts), FAN_IN)]
            parts = [self.call("merge", job, method, *g) if len(g) > 1 else g[0] for g in groups]
        return parts[0]

    def step(self, ref: Ref, cost: float = 1.0) -> Ref:
        """Counts a task of `call` in the progress of its pass."""
        self.steps.costs[ref.key] = cost
        if self.steps.are_shown:
            task = self.tasks[ref.key]
            self.add(Task(ref.key, task.func, *task.args, **task.kwargs, step=ref.key))
        return ref

    def saved(self, name: str) -> Ref:
        """What a checkpoint has of a part, or None."""
        return None if (saved := self._saved(name)) is None else self.value("saved", saved)

    def keep(self, name: str, ref: Ref) -> Ref:
        self.parts[ref.key] = name
        return ref

    def part(self, name: str, build: Callable[[], Ref]) -> Ref:
        """What `build` computes, or what a checkpoint kept of it."""
        return self.saved(name) or self.keep(name, build())

    def merge_in_parts(
        self,
        job: Ref,
        name: str,
        items: range,
        leaf: Callable[[int], Ref],
        part_size: int,
        at_once: Callable[[range], Ref] = lambda _: None,
    ) -> Ref:
        """The merge of each item's leaf. `at_once` may give one task for a whole part."""

        def merged(some: range) -> Ref:
            whole = at_once(some)
            return self.tree(job, list(map(leaf, some))) if whole is None else whole

        def part(some: range) -> Ref:
            return self.part(f"{name}{some.start}to{some.stop}", lambda: merged(some))

        return self.tree(job, [part(some) for some in runs(items, part_size)])


def part_size(n_leaves: int, most_parts: int = MAX_PARTS) -> int:
    return whole_subtree(FAN_IN * (n_leaves - 1) / most_parts)


class Outline(Graph):
    """A graph that only counts its tasks."""

    dry = True

    def _task(self, role: str, kind: str, function: Any, *arguments: Any, **keywords: Any) -> Ref:
        self.tasks[key := len(self.tasks)] = None
        return TaskRef(key)


class Immediate(Graph):
    """Runs each task as it is added, for work that is too small to repay a scheduler."""

    def __init__(self) -> None:
        pass

    def value(self, kind: str, value: Any) -> Ref:
        return value

    def call(self, role: str, job: Ref, method: str, *arguments: Any, after: Ref = None) -> Ref:
        return getattr(job, method)(*arguments)

    def step(self, ref: Ref, cost: float = 1.0) -> Ref:
        return ref

    def part(self, name: str, build: Callable[[], Ref]) -> Ref:
        return build()
