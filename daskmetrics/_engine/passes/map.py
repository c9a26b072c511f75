"""A function of each of some items, and of values that earlier passes kept. It reads no input."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import MAX_LEAVES, Graph, Ref, part_size, whole_subtree
from daskmetrics._engine.grid import runs
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request, concatenate
from daskmetrics._engine.sealing import Separately
from daskmetrics._engine.spilling import spill
from daskmetrics._io.held import Kept
from daskmetrics._kernels import Array
from daskmetrics._rows.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class Map(Request):
    """It gives the list of the function's values, unless they merge."""

    order = 1
    function: Callable[..., Any]
    items: Sequence[Any] | Array
    kept: Sequence[Kept] = ()
    takes: Callable[[Any], Iterable[range]] | None = None
    """Runs of those values. After an item, the function is given a list for each of its runs."""
    merge: Merge | None = None
    costs: Sequence[float] | Array | None = None
    """What each item takes of the time, relative to the others."""
    cut: object = None
    """Whatever decides what each item covers, if the data and the size of blocks do not."""
    memory: int = 0
    """What a task takes."""
    one_blas: bool = False
    keep: Callable[..., tuple[Any, Any]] | None = None
    """From an item, the function's value and the kept values, a summary and a value to keep.

    The result is then the list of each. A checkpoint has the function's values, so this step
    should be the quick one.
    """
    kept_bytes: int = 0
    """The most that all the values to take may need, and likewise all those to keep."""

    def make_pass(self, asked: Asked["Map"], inputs: Inputs, resources: Resources) -> "MapPass":
        return MapPass(asked, resources)


@dataclass(frozen=True)
class _Unread:
    """Kept values that each task gets for itself, so that no graph holds all that are on disk."""

    kept: Sequence[Kept]


class MapPass(Pass[Map]):
    def __init__(self, asked: Asked[Map], resources: Resources) -> None:
        ((key, request),) = asked
        items = range(len(request.items))
        self._kept, self._takes, self._is_cluster = (
            request.kept,
            request.takes,
            resources.is_cluster,
        )
        self._costs = np.ones(len(items)) if request.costs is None else np.array(request.costs)
        self._map = replace(request, kept=(), takes=None, costs=None)
        self._spills = not resources.is_cluster and request.kept_bytes > resources.shared_bytes
        self.asked, self.merges = [(key, self._map)], [request.merge or concatenate]
        self.keeps, self.one_blas = request.keep is not None, request.one_blas
        self.cut = len(items), request.cut
        self.rounds = [items] if self.keeps else runs(items, whole_subtree(2 * MAX_LEAVES))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": (), "_takes": None, "_costs": None}

    def n_steps(self, span: range) -> float:
        return float(self._costs[span.start : span.stop].sum())

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        folder = graph.kept_folder.path if self.keeps and self._spills and not graph.dry else None

        @cache  # so a task depends on a few runs, and not on all their values
        def together(run: range) -> Ref:
            kept = self._kept[run.start : run.stop]
            if not self._is_cluster:
                return _Unread(kept)
            return graph.call("read", job, "as_list", *map(feeder.kept, kept))

        def taken(index: int) -> list[Ref]:
            return list(map(together, self._takes(self._map.items[index]))) if self._takes else []

        def leaf(index: int) -> Ref:
            found = graph.call("", job, "apply", index, *taken(index))
            return graph.step(found, float(self._costs[index]))

        def summary(index: int) -> Ref:
            found = graph.part(f"item{index}", partial(leaf, index))
            both = graph.call("keep", job, "keep", folder, index, found, *taken(index))
            graph.keeping[both.key] = 1
            return graph.item(both, 0)

        if self.keeps:
            return [graph.tree(job, [summary(index) for index in span])]
        return [graph.merge_in_parts(job, "items", span, leaf, part_size(len(span)))]

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        memory, held = resources.process_threads * self._map.memory, 2 * self._map.kept_bytes
        if self._spills:
            return Cost(memory=memory, disk=held)
        return Cost(memory=memory, held=resources.per_process(held))

    def as_list(self, *values: Any) -> list[Any]:
        return list(values)

    def apply(self, index: int, *taken: Any) -> Outcome:
        value = self._map.function(self._map.items[index], *map(_values, taken))
        return Outcome({0: value if self._map.merge else [value]})

    def keep(self, folder: str | None, index: int, found: Outcome, *taken: Any) -> Separately:
        """The value to keep goes to a file in `folder`, if there is one."""
        assert self._map.keep
        (value,) = found.values[0]
        summary, kept = self._map.keep(self._map.items[index], value, *map(_values, taken))
        return Separately([Outcome({0: [summary]}), spill(folder, [kept]) if folder else kept])


def _values(taken: _Unread | list[Any]) -> list[Any]:
    return [kept.get() for kept in taken.kept] if isinstance(taken, _Unread) else taken
