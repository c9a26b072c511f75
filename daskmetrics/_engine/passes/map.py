"""A function of each of some items. It reads no input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import Graph, Ref, part_size
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request, concatenate
from daskmetrics._rows.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class Map(Request):
    order = 1
    function: Callable[[Any], Any]
    items: Sequence[Any]

    def make_pass(self, asked: Asked["Map"], inputs: Inputs, resources: Resources) -> "MapPass":
        return MapPass(asked)


class MapPass(Pass[Map]):
    def __init__(self, asked: Asked[Map]) -> None:
        ((_, self._map),) = self.asked = asked
        self.cut = n_items = len(self._map.items)
        self.merges, self.rounds = [concatenate], [range(n_items)]

    def n_steps(self, span: range) -> int:
        return len(span)

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        def leaf(index: int) -> Ref:
            return graph.step(graph.call("", job, "apply", index))

        return [graph.merge_in_parts(job, "items", span, leaf, part_size(len(span)))]

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        return Cost()

    def apply(self, index: int) -> Outcome:
        return Outcome({0: [self._map.function(self._map.items[index])]})
