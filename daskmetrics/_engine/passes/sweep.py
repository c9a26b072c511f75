"""Query rows against all member rows, cut on both axes."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from daskmetrics._core.block import Block
from daskmetrics._engine import memory
from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import MAX_LEAVES, Graph, Ref, part_size, whole_subtree
from daskmetrics._engine.grid import Grid, runs, spans
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request
from daskmetrics._engine.reading import Reader, is_worth_staging
from daskmetrics._engine.tiling import Demand, Tiling
from daskmetrics._engine.worker import tracked
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Piece, Source
from daskmetrics._rows.inputs import Inputs

_SUMS_PER_TASK = 8
_TASKS_PER_THREAD = 4  # so that the last ones leave few threads idle

Values = dict[int, Any]
"""A value for each request, by the request's place in the pass."""


@dataclass(frozen=True, kw_only=True)
class Sweep(Request):
    order = 3
    demand: Demand
    begin: Callable[[Any], Any]
    """The state of a panel, from its block or, if the queries are given, from a slice of them."""
    measure: Callable[[Any, Block], Any]
    """What a state finds in a block of members."""
    add: Merge
    end: Callable[[Any, Any], Any]
    """The value of a panel, from its state and all that it found."""
    merge: Merge

    @property
    def pass_key(self) -> Hashable:
        return self.demand.n_queries

    def make_pass(self, asked: Asked["Sweep"], inputs: Inputs, resources: Resources) -> Pass[Any]:
        return SweepPass(asked, inputs, resources)


class SweepPass(Pass[Sweep]):
    one_blas = True

    def __init__(self, asked: Asked[Sweep], inputs: Inputs, resources: Resources) -> None:
        self.asked, self.merges = asked, [sweep.merge for _, sweep in asked]
        self._sweeps = dict(enumerate(asked))
        self._demand = Demand.together([sweep.demand for _, sweep in asked])
        self.cut = self._tiling = tiling = Tiling.of(inputs, resources, self._demand)
        sources = inputs.needed([key for key, _ in asked], truth=False, features=True)
        stage = _staging_rule(inputs, resources, sources, tiling)
        self._members = Reader.of(inputs, resources, sources, tiling.members, stage)
        self._queries: Reader | None = None
        if self._demand.n_queries is None:
            if tiling.panels != tiling.members:
                stage = _panel_staging_rule(sources, tiling.panels, stage)
            self._queries = Reader.of(inputs, resources, sources, tiling.panels, stage)
        self._window, self.rounds = self._pace(inputs, resources, sources)
        self._part_size = min(part_size(len(tiling.panels)), whole_subtree(len(self.rounds[0])))
        n_sums = len(self.rounds[0]) * (tiling.n_stripes // _SUMS_PER_TASK)
        self._adds_own_tiles = (
            resources.is_crowd
            and tiling.n_stripes > _SUMS_PER_TASK
            and n_sums >= _TASKS_PER_THREAD * resources.threads
            and self._queries is not None
            and not (self._members.fed or self._queries.fed)
        )
        self.is_tiny = len(tiling.panels) == len(tiling.members) == 1 and not self._members.fed

    def _pace(
        self, inputs: Inputs, resources: Resources, sources: Mapping[str, Source]
    ) -> tuple[int | None, list[range]]:
        """Bounds the panels in memory: by how many are open at once, or else by rounds."""
        tiling, panels = self._tiling, range(len(self._tiling.panels))
        tasks = len(tiling.members) if self._members.fed else tiling.n_stripes
        most = MAX_LEAVES / (tasks + 2)
        busy = 1 + math.ceil(2 * resources.threads / tiling.n_stripes)
        lazy = {key: source for key, source in sources.items() if isinstance(source, LazyArray)}
        window = None
        if resources.remote:
            most = min(most, max(4 * busy, resources.shared_bytes / self._panel_bytes(inputs)))
        elif memory.held_bytes(inputs, lazy) > resources.small_bytes:
            # A computed block stays in memory until every panel of the round has met it.
            most = min(most, max(16, 2 * busy))
        else:
            window = busy
        return window, [panels] if len(panels) <= most else runs(panels, whole_subtree(most))

    def _panel_bytes(self, inputs: Inputs) -> int:
        panels, entries = self._tiling.panels, self._demand.entries * memory.ENTRY_BYTES
        return math.ceil(
            panels.shape[0] / len(panels) * (memory.row_bytes(inputs, features=True) + entries)
        )

    def n_steps(self, span: range) -> int:
        return len(span) * len(self._tiling.members)

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        ends: list[Ref] = []
        stripes = self._tiling.stripes

        def tile(state: Ref, *legs: range) -> Ref:
            # A task holds all that it is fed, so then it takes one block. The bits are the same.
            found = None
            for leg in legs:
                for blocks in runs(leg, 1) if self._members.fed else [leg]:
                    pieces = feeder.pieces(self._members, blocks)
                    found = graph.call("", job, "measure", state, found, blocks, *pieces)
                    graph.step(found, len(blocks))
            return found

        def summed(state: Ref, some: list[range]) -> Ref:
            found = graph.call("", job, "measure_all", state, some)
            graph.long.add(found.key)
            return graph.step(found, sum(map(len, some)))

        def begin(index: int) -> Ref:
            # Long tasks that all start at once stay evenly dealt, and read far more than a panel.
            if self._adds_own_tiles:
                return graph.inline(job, "begin", index)
            pieces = feeder.pieces(self._queries, [index]) if self._queries else []
            earlier = ends[-self._window] if self._window and len(ends) >= self._window else None
            return graph.call("read", job, "begin", index, *pieces, after=earlier)

        def panel(index: int) -> Ref:
            state = begin(index)
            if self._adds_own_tiles:
                groups = _sums(len(stripes))
                tiles = [summed(state, stripes[g.start : g.stop]) for g in groups]
            elif self._queries:
                tiles = [tile(state, *self._legs(index, stripe)) for stripe in stripes]
            else:  # a sample has few panels, and its tiles' sums are small
                builders = [partial(tile, state, stripe) for stripe in stripes]
                tiles = [graph.part(f"tile{index}x{i}", b) for i, b in enumerate(builders)]
            while len(tiles) > _SUMS_PER_TASK:
                groups = _sums(len(tiles))
                tiles = [graph.call("merge", job, "add", *tiles[g.start : g.stop]) for g in groups]
            ends.append(graph.call("merge", job, "end", state, *tiles))
            return ends[-1]

        return [graph.merge_in_parts(job, "panels", span, panel, self._part_size)]

    def _legs(self, panel: int, stripe: range) -> list[range]:
        """The blocks of a stripe, in the order in which a panel meets them."""
        return [stripe]

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        members, panel = self._members, self._panel_bytes(inputs)
        n_bytes = sum(map(cache(partial(members.bytes_read, inputs)), map(len, self.rounds)))
        held = members.staged_bytes(inputs)
        if self._queries:
            shared = self._queries.grid == members.grid and self._queries.fed
            if not shared:
                times = len(_sums(self._tiling.n_stripes)) + 1 if self._adds_own_tiles else 1
                n_bytes += self._queries.bytes_read(inputs, times)
                held += self._queries.staged_bytes(inputs)
        held += panel * min(len(self.rounds[0]), self._window or len(self.rounds[0]))
        task = members.task_bytes(inputs) + (_SUMS_PER_TASK if self._adds_own_tiles else 3) * panel
        if self._demand.sorts:
            task = min(resources.sorting_bytes, task + 2 * panel)
        growth = 6 * resources.process_threads * resources.result_bytes
        return Cost(
            inputs=members.keys(inputs),
            n_bytes=n_bytes,
            memory=resources.process_threads * task,
            held=held,
            growth=growth,
        )

    def begin(self, index: int, *pieces: Piece) -> Values:
        if self._queries is None:
            (rows,) = self._tiling.panels.region(index)
            return {place: sweep.begin(rows) for place, (_, sweep) in self._sweeps.items()}
        visitors = {place: (key, sweep.begin) for place, (key, sweep) in self._sweeps.items()}
        return self._queries.visit(index, iter(pieces), visitors).values

    def measure(self, states: Values, found: Values | None, blocks: range, *pieces: Piece) -> Any:
        fed = iter(pieces)
        visitors = {
            place: (key, partial(sweep.measure, states[place]))
            for place, (key, sweep) in self._sweeps.items()
        }
        for index in tracked(blocks):
            more = self._members.visit(index, fed, visitors).values
            found = more if found is None else self.add(found, more)
        return found

    def measure_all(self, states: Values, stripes: list[range]) -> Values:
        return self.add(*(self.measure(states, None, stripe) for stripe in tracked(stripes)))

    def add(self, *found: Values) -> Values:
        return {p: sweep.add([f[p] for f in found]) for p, (_, sweep) in self._sweeps.items()}

    def end(self, states: Values, *tiles: Values) -> Outcome:
        found = self.add(*tiles)
        return Outcome({p: s.end(states[p], found[p]) for p, (_, s) in enumerate(self.asked)})


def _sums(n_tiles: int) -> list[range]:
    """The tiles that are added together. Equal groups make equally long tasks."""
    return spans(n_tiles, math.ceil(n_tiles / _SUMS_PER_TASK))


def _staging_rule(
    inputs: Inputs, resources: Resources, sources: Mapping[str, Source], tiling: Tiling
) -> Callable[[str], bool]:
    """Every panel meets every member, so staged members stay in memory through a round."""
    n_panels, held = len(tiling.panels), memory.held_bytes(inputs, sources)
    if n_panels * len(tiling.members) > MAX_LEAVES:
        return lambda _: False
    if n_panels > 1 and held <= min(resources.replica_bytes, resources.shared_bytes):
        return lambda _: True
    fits = n_panels == 1 or held <= resources.shared_bytes
    return lambda key: fits and is_worth_staging(sources, tiling.members, key)


def _panel_staging_rule(
    sources: Mapping[str, Source], panels: Grid, stage: Callable[[str], bool]
) -> Callable[[str], bool]:
    """A panel is read once, so staging pays only where many panels share a chunk."""
    return lambda key: stage(key) and is_worth_staging(sources, panels, key)
