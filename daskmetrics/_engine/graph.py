"""Task graphs whose tasks call the methods of a job."""

import itertools
import operator
import pkgutil
import uuid
from collections import Counter
from collections.abc import Sequence
from typing import Any

from dask.task_spec import DataNode, Task, TaskRef

from daskmetrics._engine import worker
from daskmetrics._engine.grid import Grid
from daskmetrics._sources.base import Absent, Source
from daskmetrics._sources.lazy import LazyArray
from daskmetrics._version import __version__

FAN_IN = 4
MAX_LEAVES = 36_000
"""With their merges, about 50,000 tasks."""


class Graph:
    def __init__(self, stage: str, remote: bool, one_blas: bool) -> None:
        self.tasks: dict[Any, Any] = {}
        self.local_tasks = worker.LocalTasks()
        self.absent: Absent = Counter()
        self._stage, self._remote, self._one_blas = stage, remote, one_blas
        # Fresh for each graph, or a cluster would reuse results for a store since rewritten.
        # The dashboard shows a name up to its first word with a digit.
        self._token = "0" + uuid.uuid4().hex
        self._numbers = itertools.count()
        self._pieces: dict[tuple[int, Grid], Any] = {}

    def _key(self, role: str) -> tuple[str, int]:
        name = "-".join([*self._stage.replace(",", "").split(), *role.split(), self._token])
        return name, next(self._numbers)

    def value(self, role: str, value: Any) -> TaskRef:
        key = self._key(role)
        self.tasks[key] = DataNode(key, worker.seal(value) if self._remote else value)
        return TaskRef(key)

    def call(self, role: str, job: TaskRef, method: str, *arguments: Any) -> TaskRef:
        key, rest = self._key(role), (self._one_blas, job, method, *arguments)
        if self._remote:
            # A worker that cannot unpickle a task dies. One that cannot resolve a name reports it.
            entry = Task(None, pkgutil.resolve_name, f"{worker.__name__}:run_sealed")
            self.tasks[key] = Task(key, operator.call, entry, __version__, *rest)
        else:
            self.tasks[key] = Task(key, self.local_tasks.run, *rest)
        return TaskRef(key)

    def item(self, items: TaskRef, index: int) -> TaskRef:
        key = self._key("piece")
        self.tasks[key] = Task(key, operator.getitem, items, index)
        return TaskRef(key)

    def tree(self, job: TaskRef, parts: Sequence[TaskRef], method: str = "merge") -> TaskRef:
        """Merge in an order that depends on the number of parts alone."""
        while len(parts) > 1:
            groups = [parts[i : i + FAN_IN] for i in range(0, len(parts), FAN_IN)]
            parts = [self.call("merge", job, method, *g) if len(g) > 1 else g[0] for g in groups]
        return parts[0]

    def piece(self, source: Source, grid: Grid, index: int) -> TaskRef:
        """One block of an input that tasks cannot read for themselves."""
        known = self._pieces.get((id(source), grid))
        if known is None:
            known = self._pieces[id(source), grid] = self._add_source(source, grid)
        extra = source.shape[len(grid.shape) :]
        if isinstance(source, LazyArray):
            return TaskRef((known, *grid.place(index), *(0 for _ in extra)))
        if index not in known:
            known[index] = self.value("input", source.read_rows(grid.region(index), self.absent))
        reference: TaskRef = known[index]
        return reference

    def _add_source(self, source: Source, grid: Grid) -> Any:
        if not isinstance(source, LazyArray):
            return {}
        array = source.array.rechunk(
            (*grid.block, *source.shape[len(grid.shape) :]), method="tasks"
        )
        self.tasks.update(array.__dask_graph__())
        first = array.__dask_keys__()
        while isinstance(first, list):
            first = first[0]
        return first[0]
