"""A sweep that holds all its panels, so that each two meet once and serve each other."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import Any

from daskmetrics._core.block import Block
from daskmetrics._engine import memory
from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import Graph, Ref
from daskmetrics._engine.grid import Grid, runs
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass
from daskmetrics._engine.passes.sweep import Sweep, SweepPass, Values
from daskmetrics._engine.reading import linear_reader
from daskmetrics._engine.tiling import Demand, mirrored_panels
from daskmetrics._io.source import Piece
from daskmetrics._rows.inputs import Inputs

_BAND = 4
_SAVES = 8


@dataclass(frozen=True, kw_only=True)
class Mirror(Sweep):
    """It is run as a plain sweep where the panels do not fit in memory together."""

    hold: Callable[[Block], Any]
    """Gives the state of a panel, in place of `begin`."""
    meet: Callable[[Any, Any], tuple[Any, ...]]
    """What each of two states finds in the other, or one, given None, in itself."""

    def make_pass(self, asked: Any, inputs: Inputs, resources: Resources) -> Pass[Any]:
        demand = Demand.together([mirror.demand for _, mirror in asked])
        if panels := mirrored_panels(inputs, resources, demand, len(asked)):
            return MirrorPass(asked, inputs, resources, demand, panels)
        return SweepPass(asked, inputs, resources)


class MirrorPass(Pass[Mirror]):
    """Panels meet band by band. After each band, a panel adds what it found to a running sum."""

    one_blas = True

    def __init__(
        self,
        asked: Asked[Mirror],
        inputs: Inputs,
        resources: Resources,
        demand: Demand,
        panels: Grid,
    ) -> None:
        self.asked, self.merges = asked, [mirror.merge for _, mirror in asked]
        self.cut, self.rounds, self._demand = panels, [range(len(panels))], demand
        sources = inputs.needed([key for key, _ in asked], truth=False, features=True)
        self._reader = linear_reader(inputs, resources, sources, panels, len(panels))
        self._bands = runs(range(len(panels)), min(_BAND, -(-len(panels) // 4)))
        self._found_bytes = math.ceil(inputs.shape[0] / len(panels) * demand.entries) * 8
        self._window = 1 + math.ceil(2 * resources.threads / len(self._bands[0]) ** 2)
        if resources.remote and len(panels) ** 2 * self._found_bytes < resources.shared_bytes:
            self._window = self._n_meetings  # gates would only load the scheduler

    def n_steps(self, span: range) -> int:
        return len(span) ** 2

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        states = [
            graph.call("read", job, "begin", i, *feeder.pieces(self._reader, [i])) for i in span
        ]
        n_added, sums = map(list, zip(*(self._resumed(graph, i) for i in span), strict=True))
        gates: list[Ref] = []

        @cache
        def tile(first: int, second: int) -> Ref:
            # Without a gate, tiles could run so far ahead that their results fill the memory.
            gate = gates[-self._window] if len(gates) >= self._window else None
            other = states[second] if first < second else None
            met = graph.call("", job, "meet", states[first], other, after=gate)
            return graph.step(met, 2 if first < second else 1)

        for meetings in self._meetings():
            added = []
            for panel, band in meetings:
                if band < n_added[panel]:  # the checkpoint has it
                    continue
                others = self._bands[band]
                tiles = [tile(min(panel, other), max(panel, other)) for other in others]
                sides = [int(other < panel) for other in others]
                sums[panel] = graph.call("merge", job, "add", sums[panel], sides, *tiles)
                if band + 1 in self._saved_after:
                    graph.keep(f"panel{panel}bands{band + 1}", sums[panel])
                added.append(sums[panel])
            if added and self._window < self._n_meetings:
                gates.append(graph.gate(added))
        return [
            graph.tree(job, [graph.call("merge", job, "end", states[i], sums[i]) for i in span])
        ]

    @property
    def _n_meetings(self) -> int:
        return math.comb(len(self._bands) + 1, 2)

    @property
    def _saved_after(self) -> range:
        return range(len(self._bands), 0, -math.ceil(len(self._bands) / _SAVES))

    def _meetings(self) -> Iterator[list[tuple[int, int]]]:
        """For each two bands, list each of their panels together with the other band."""
        for first, second in combinations_with_replacement(range(len(self._bands)), 2):
            sides = dict.fromkeys([(first, second), (second, first)])
            yield [(panel, other) for own, other in sides for panel in self._bands[own]]

    def _resumed(self, graph: Graph, panel: int) -> tuple[int, Any]:
        """The bands that a checkpoint has a panel's sum over, and that sum."""
        for n_bands in self._saved_after:
            if (saved := graph.saved(f"panel{panel}bands{n_bands}")) is not None:
                return n_bands, saved
        return 0, None

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        reader, held = self._reader, self._demand.held_bytes(inputs, len(self.asked))
        found = self._found_bytes
        waiting = 2 * found * len(self._bands[0]) ** 2 * min(self._window, self._n_meetings)
        task = reader.task_bytes(inputs) + 4 * found * memory.ENTRY_BYTES // 8
        return Cost(
            inputs=reader.keys(inputs),
            n_bytes=reader.bytes_read(inputs),
            memory=resources.process_threads * task,
            held=held + waiting + reader.staged_bytes(inputs),
        )

    def begin(self, index: int, *pieces: Piece) -> Values:
        visitors = {place: (key, mirror.hold) for place, (key, mirror) in enumerate(self.asked)}
        return self._reader.visit(index, iter(pieces), visitors).values

    def meet(self, first: Values, second: Values | None) -> Values:
        return {p: m.meet(first[p], second and second[p]) for p, (_, m) in enumerate(self.asked)}

    def add(self, sums: Values | None, sides: list[int], *tiles: Values) -> Values:
        found = [sums] if sums else []
        found += [
            {p: both[side] for p, both in t.items()} for t, side in zip(tiles, sides, strict=True)
        ]
        return {p: mirror.add([f[p] for f in found]) for p, (_, mirror) in enumerate(self.asked)}

    def end(self, states: Values, sums: Values) -> Outcome:
        return Outcome({p: m.end(states[p], sums[p]) for p, (_, m) in enumerate(self.asked)})
