"""A value from each block, merged in a fixed tree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import MAX_LEAVES, MAX_PARTS, Graph, Ref, part_size
from daskmetrics._engine.grid import runs, spans
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request
from daskmetrics._engine.reading import Reader, linear_reader
from daskmetrics._sources.base import Absent, Piece
from daskmetrics._sources.inputs import Inputs
from daskmetrics._stats.block import Block

_LANES_PER_ROUND = 64


@dataclass(frozen=True)
class Fold(Request):
    order = 0
    leaf: Callable[[Block], Any]
    merge: Merge
    finish: Callable[[Any], Any] | None = None
    features: bool = True
    """Whether it needs X. Otherwise it needs the truth."""
    lane: int = 0
    """Folds of one lane share a read. Those too large to be in memory together take several."""
    memory: int = 0
    """What its values take of a thread while they merge, if that is more than a block."""
    growth: int = 0
    """What they can take of a process with very many clusters."""

    @property
    def company(self) -> Hashable:
        return None

    def make_pass(self, asked: Asked["Fold"], inputs: Inputs, resources: Resources) -> "FoldPass":
        return FoldPass(asked, inputs, resources)


def _lanes(asked: Asked[Fold], resources: Resources) -> list[list[int]]:
    """The places of the folds that share each read: those of a lane, as far as a task has room."""
    lanes: dict[tuple[int, int], list[int]] = defaultdict(list)
    taken = Counter[int]()
    for place, (_, fold) in enumerate(asked):
        taken[fold.lane] += fold.memory
        lanes[fold.lane, taken[fold.lane] // (resources.task_memory + 1)].append(place)
    return [lanes[lane] for lane in sorted(lanes)]


class FoldPass(Pass[Fold]):
    def __init__(self, asked: Asked[Fold], inputs: Inputs, resources: Resources) -> None:
        self.asked, self.merges = asked, [fold.merge for _, fold in asked]
        self.one_blas = features = any(fold.features for _, fold in asked)
        grid, lanes = linear_grid(inputs, resources, features), _lanes(asked, resources)
        together = min(len(lanes), _LANES_PER_ROUND)
        self._n_blocks, self._n_leaves = len(grid), min(len(grid), MAX_LEAVES // together)
        self._part_size = part_size(self._n_leaves, MAX_PARTS // together)
        self._lanes: list[tuple[Reader, list[int]]] = []
        # Every lane of such a clustering reads the truth, so that all count the same omissions.
        with_truth = {key for key, fold in asked if not fold.features}
        for places in lanes:
            truth = any(asked[place][0] in with_truth for place in places)
            sources = inputs.needed([asked[place][0] for place in places], truth, features)
            reader = linear_reader(inputs, resources, sources, grid, self._n_leaves)
            self._lanes.append((reader, places))
        # Lanes of one round share staged blocks, which would then all stay in memory.
        staged = any(reader.staged for reader, _ in self._lanes)
        self.rounds = runs(range(len(lanes)), 1 if staged else together)
        self.cut = grid, lanes
        self.is_tiny = len(grid) == len(lanes) == 1 and not reader.fed

    def n_steps(self, span: range) -> int:
        return len(span) * -(-self._n_leaves // self._part_size)

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        leaves, outcomes = spans(self._n_blocks, self._n_leaves), []

        def leaf(lane: int, number: int) -> Ref:
            pieces = feeder.pieces(self._lanes[lane][0], leaves[number])
            return graph.call("", job, "leaf", lane, leaves[number], *pieces)

        for lane in span:
            merged = graph.merge_in_parts(
                job, f"lane{lane}leaves", range(len(leaves)), partial(leaf, lane), self._part_size
            )
            finishes = any(self.asked[place][1].finish for place in self._lanes[lane][1])
            outcomes.append(graph.call("finish", job, "finish", merged) if finishes else merged)
        return outcomes

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        readers = [reader for reader, _ in self._lanes]
        values = (sum(self.asked[place][1].memory for place in lane) for _, lane in self._lanes)
        task = readers[0].task_bytes(inputs) + max(values)
        staged = min(resources.process_memory, readers[0].staged_bytes(inputs))
        return Cost(
            readers[0].keys(inputs),
            sum(reader.bytes_read(inputs) for reader in readers),
            resources.process_threads * task + staged,
            sum(fold.growth for _, fold in self.asked),
        )

    def leaf(self, lane: int, indexes: range, *pieces: Piece) -> Outcome:
        (reader, places), fed = self._lanes[lane], iter(pieces)
        visitors = {place: (self.asked[place][0], self.asked[place][1].leaf) for place in places}
        return reduce(self.merge, (reader.visit(index, fed, visitors) for index in indexes))

    def finish(self, outcome: Outcome) -> Outcome:
        finishes = {place: self.asked[place][1].finish for place in outcome.values}
        finished = {place: end(outcome.values[place]) for place, end in finishes.items() if end}
        return replace(outcome, values=outcome.values | finished)

    def conclude(self, outcomes: list[Outcome]) -> Outcome:
        """Lanes saw the same rows."""
        if len(outcomes) == 1:
            return outcomes[0]
        absent: Absent = reduce(Counter.__or__, (Counter(lane.absent) for lane in outcomes))
        return Outcome(
            {place: value for lane in outcomes for place, value in lane.values.items()},
            {key: omitted for lane in outcomes for key, omitted in lane.omissions.items()},
            dict(absent),
        )
