"""A function of each of some items, and of values that earlier passes kept. It reads no input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import MAX_LEAVES, Graph, Ref, part_size, whole_subtree
from daskmetrics._engine.grid import runs, spans
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request, concatenate
from daskmetrics._engine.worker import Separately
from daskmetrics._io.held import Kept
from daskmetrics._kernels import Array
from daskmetrics._rows.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class Map(Request):
    """It gives the list of the function's values, unless they merge."""

    order = 1
    function: Callable[..., Any]
    items: Sequence[Any] | Array
    takes: Callable[[Any], Sequence[Kept]] | None = None
    """The kept values that the function is given after an item."""
    merge: Merge | None = None
    costs: Sequence[float] | Array | None = None
    """What each item takes of the time, relative to the others."""
    cut: object = None
    """Whatever decides what each item covers, if the data and the size of blocks do not."""
    memory: int = 0
    """What a task takes."""
    keep: Callable[..., tuple[Any, Any]] | None = None
    """From an item, the function's value and the kept values, a summary and a value to keep.

    The result is then the list of each. A checkpoint has the function's values, so this step
    should be the quick one.
    """
    kept_bytes: int = 0
    """The most that all values to keep may take."""

    @property
    def keeps(self) -> bool:
        return self.keep is not None

    def make_pass(self, asked: Asked["Map"], inputs: Inputs, resources: Resources) -> "MapPass":
        return MapPass(asked, resources)


class Planned:
    """What a plan takes for a kept value."""

    key = None

    def get(self) -> Any:
        raise NotImplementedError("A plan runs no task.")


@dataclass(frozen=True)
class _OnThisMachine:
    """A kept value that each task gets for itself, so that no graph holds all that are on disk."""

    kept: Kept


class MapPass(Pass[Map]):
    def __init__(self, asked: Asked[Map], resources: Resources) -> None:
        ((key, request),) = asked
        self._takes, self._costs = request.takes, request.costs
        self._map = replace(request, takes=None, costs=None)
        self.asked, self.merges = [(key, self._map)], [request.merge or concatenate]
        self.keeps = self.saves_parts = request.keeps
        self.one_blas = request.takes is not None
        n_items = len(request.items)
        self.cut = n_items, request.cut
        self.rounds = (
            spans(n_items, math.ceil(request.kept_bytes / resources.shared_bytes))
            if self.keeps
            else runs(range(n_items), whole_subtree(2 * MAX_LEAVES))
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_takes": None, "_costs": None}

    def n_steps(self, span: range) -> int:
        return len(span)

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        def taken(index: int) -> list[Any]:
            values = self._takes(self._map.items[index]) if self._takes else ()
            return [_OnThisMachine(v) if v.key is None else feeder.kept(v) for v in values]

        def leaf(index: int) -> Ref:
            return graph.step(graph.call("", job, "apply", index, *taken(index)))

        def summary(index: int) -> Ref:
            found = graph.part(f"item{index}", 1, partial(leaf, index))
            both = graph.call("keep", job, "keep", index, found, *taken(index))
            graph.kept[graph.item(both, 1).key] = None
            return graph.item(both, 0)

        if self.keeps:
            return [graph.tree(job, [summary(index) for index in span])]
        return [graph.merge_in_parts(job, "items", span, leaf, part_size(len(span)), 1)]

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        return Cost(memory=resources.process_threads * self._map.memory)

    def apply(self, index: int, *taken: Any) -> Outcome:
        value = self._map.function(self._map.items[index], *map(_value, taken))
        return Outcome({0: value if self._map.merge else [value]})

    def keep(self, index: int, found: Outcome, *taken: Any) -> Separately:
        assert self._map.keep
        (value,) = found.values[0]
        summary, kept = self._map.keep(self._map.items[index], value, *map(_value, taken))
        return Separately([Outcome({0: [summary]}), kept])


def _value(taken: Any) -> Any:
    return taken.kept.get() if isinstance(taken, _OnThisMachine) else taken
