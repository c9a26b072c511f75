"""A value from each block, merged in a fixed tree."""

import math
from collections import ChainMap, Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any

from daskmetrics._core.sizing import bytes_in
from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import (
    FAN_IN,
    MAX_LEAVES,
    MAX_PARTS,
    Graph,
    Ref,
    part_size,
)
from daskmetrics._engine.grid import runs, spans
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request
from daskmetrics._engine.passes.runs import Runs, branches, subtrees
from daskmetrics._engine.reading import Reader, by_clustering, linear_reader
from daskmetrics._engine.worker import tracked
from daskmetrics._io.source import Absent, Piece
from daskmetrics._rows.inputs import Inputs

_BUNDLES_PER_ROUND = 64
_COPIES_OF_TURN = 25  # as for the cells of one table


@dataclass(frozen=True, kw_only=True)
class Reduction(Request):
    order = 0
    leaf: Callable[[Any], Any]
    """It gives the value of one block."""
    merge: Merge
    finish: Callable[[Any], Any] | None = None
    features: bool = True
    """Whether it needs X. Otherwise it needs the truth."""
    bundle: int = 0
    """Requests of one bundle share a read, or take several if they do not fit in memory."""
    memory: int = 0
    """What its values take of a thread while they merge, if that is more than a block."""
    may_wait: bool = False
    """Whether its clustering is left out once the values of those before it fill a turn."""
    growth: int = 0
    """What they can take of a process with very many clusters."""
    alone: bool = False
    """Whether its functions hold so much that no others' should be on a worker with them."""

    @property
    def pass_key(self) -> Hashable:
        return id(self if self.alone else self.over)

    def make_pass(
        self, asked: Asked["Reduction"], inputs: Inputs, resources: Resources
    ) -> "ReductionPass":
        return ReductionPass(asked, inputs, resources)


@dataclass(frozen=True, kw_only=True)
class Precheck(Reduction):
    """It takes a pass before all others, since its value may refuse them."""

    order = -1


@dataclass
class _Room:
    """It admits the values of one clustering after another."""

    n_bytes: int
    asked: Asked[Reduction]

    def fits(self, values: dict[int, Any]) -> bool:
        self.n_bytes -= bytes_in(values)
        is_first = self.asked[min(values)][0] == self.asked[0][0]  # or no turn would end
        return is_first or self.n_bytes >= 0


def _bundles(asked: Asked[Reduction], resources: Resources) -> list[list[int]]:
    """The places of the requests that share each read: a bundle's, as far as a task has room."""
    bundles: dict[tuple[int, int], list[int]] = defaultdict(list)
    taken = Counter[int]()
    for place, (_, reduction) in enumerate(asked):
        taken[reduction.bundle] += reduction.memory
        read = taken[reduction.bundle] // (resources.task_memory + 1)
        bundles[reduction.bundle, read].append(place)
    return [bundles[bundle] for bundle in sorted(bundles)]


class ReductionPass(Pass[Reduction]):
    def __init__(self, asked: Asked[Reduction], inputs: Inputs, resources: Resources) -> None:
        self.asked, self.merges = asked, [reduction.merge for _, reduction in asked]
        self.one_blas = features = any(reduction.features for _, reduction in asked)
        grid, bundles = linear_grid(inputs, resources, features), _bundles(asked, resources)
        together = min(len(bundles), _BUNDLES_PER_ROUND)
        self._n_blocks, self._n_leaves = len(grid), min(len(grid), MAX_LEAVES // together)
        self._part_size = part_size(self._n_leaves, MAX_PARTS // together)
        self._bundles: list[tuple[Reader, list[int]]] = []
        # Every bundle of such a clustering reads the truth, so that all count the same omissions.
        with_truth = {key for key, reduction in asked if not reduction.features}
        for places in bundles:
            truth = any(asked[place][0] in with_truth for place in places)
            sources = inputs.needed([asked[place][0] for place in places], truth, features)
            reader = linear_reader(inputs, resources, sources, grid, self._n_leaves)
            self._bundles.append((reader, places))
        # Bundles of one round share staged blocks, which would then all stay in memory.
        staged = any(reader.staged for reader, _ in self._bundles)
        self.rounds = runs(range(len(bundles)), 1 if staged else together)
        self.cut = grid, bundles
        self._room = resources.turn_bytes // len(bundles) if asked[0][1].may_wait else None
        self._runs = None
        if resources.is_crowd and not any(reader.fed for reader, _ in self._bundles):
            are_large = any(r.growth for _, r in asked) or (
                4 * sum(r.memory for _, r in asked) > resources.thread_memory
            )
            threads = math.ceil(resources.threads / together)
            self._runs = Runs.of(self._n_leaves, self._part_size, threads, are_large)
            if self._runs and not are_large:  # runs end together, so small parts would save nothing
                self._part_size *= FAN_IN
        self.is_tiny = len(grid) == len(bundles) == 1 and not reader.fed

    def n_steps(self, span: range) -> int:
        return len(span) * self._n_blocks

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        leaves, outcomes = spans(self._n_blocks, self._n_leaves), []

        def leaf(bundle: int, number: int) -> Ref:
            pieces = feeder.pieces(self._bundles[bundle][0], leaves[number])
            found = graph.call("", job, "leaf", bundle, leaves[number], *pieces)
            return graph.step(found, len(leaves[number]))

        @cache
        def run(bundle: int, own: range) -> Ref:
            blocks = leaves[own.start : own.stop]
            found = graph.call("", job, "run", bundle, own, blocks)
            graph.long.add(found.key)
            return graph.step(found, sum(map(len, blocks)))

        def at_once(bundle: int, part: range) -> Ref:
            if self._runs is None:
                return None
            found = (run(bundle, own) for own in self._runs.reaching(part))
            return graph.call("merge", job, "assemble", part, *found)

        for bundle in span:
            merged = graph.merge_in_parts(
                job,
                f"bundle{bundle}leaves",
                range(len(leaves)),
                partial(leaf, bundle),
                self._part_size,
                partial(at_once, bundle),
            )
            finishes = any(self.asked[place][1].finish for place in self._bundles[bundle][1])
            outcomes.append(graph.call("merge", job, "finish", merged) if finishes else merged)
        return outcomes

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        readers = [reader for reader, _ in self._bundles]
        values = (
            sum(self.asked[place][1].memory for place in bundle) for _, bundle in self._bundles
        )
        task = readers[0].task_bytes(inputs) + max(values)
        staged = readers[0].staged_bytes(inputs)
        growths = Counter[str]()
        for key, reduction in self.asked:
            growths[key] += reduction.growth
        growth = growths.total()
        if self._room is not None:
            growth = min(growth, max(growths.values()) + _COPIES_OF_TURN * resources.turn_bytes)
        return Cost(
            inputs=readers[0].keys(inputs),
            n_bytes=sum(reader.bytes_read(inputs) for reader in readers),
            memory=resources.process_threads * task,
            held=staged,
            growth=growth,
        )

    def leaf(self, bundle: int, indexes: range, *pieces: Piece) -> Outcome:
        (reader, places), fed = self._bundles[bundle], iter(pieces)
        visitors = {place: (self.asked[place][0], self.asked[place][1].leaf) for place in places}
        return reduce(self.merge, (reader.visit(i, fed, visitors, self._fits()) for i in indexes))

    def _fits(self) -> Callable[[dict[int, Any]], bool] | None:
        return None if self._room is None else _Room(self._room, self.asked).fits

    def merge(self, *parts: Outcome) -> Outcome:
        if (fits := self._fits()) is None:
            return super().merge(*parts)
        fewest, values = min((part.values for part in parts), key=len), dict[int, Any]()
        for places in by_clustering({place: self.asked[place][0] for place in fewest}).values():
            own = {at: self.merges[at]([part.values[at] for part in parts]) for at in places}
            if not fits(own):
                break
            values |= own
        return replace(super().merge(*(replace(part, values={}) for part in parts)), values=values)

    def run(self, bundle: int, own: range, blocks: list[range]) -> dict[range, Outcome]:
        """The largest subtrees within a run of leaves, merged as the leaves' tasks would be."""
        leaves = (self.leaf(bundle, indexes) for indexes in tracked(blocks))

        def merged(some: range) -> Outcome:
            return next(leaves) if len(some) == 1 else self.merge(*map(merged, branches(some)))

        parts = runs(range(self._n_leaves), self._part_size)
        return {some: merged(some) for part in parts for some in subtrees(part, own)}

    def assemble(self, some: range, *found: dict[range, Outcome]) -> Outcome:
        """A subtree, from the runs that reach into it."""
        if some in (known := ChainMap(*found)):
            return known[some]
        return self.merge(*(self.assemble(branch, *found) for branch in branches(some)))

    def finish(self, outcome: Outcome) -> Outcome:
        finishes = {place: self.asked[place][1].finish for place in outcome.values}
        finished = {place: end(outcome.values[place]) for place, end in finishes.items() if end}
        return replace(outcome, values=outcome.values | finished)

    def conclude(self, outcomes: list[Outcome]) -> Outcome:
        """Join the bundles' outcomes. All saw the same rows, so their counts are not added."""
        if len(outcomes) == 1:
            return outcomes[0]
        absent: Absent = reduce(Counter.__or__, (Counter(bundle.absent) for bundle in outcomes))
        return Outcome(
            {place: value for bundle in outcomes for place, value in bundle.values.items()},
            {key: omitted for bundle in outcomes for key, omitted in bundle.omissions.items()},
            dict(absent),
        )
