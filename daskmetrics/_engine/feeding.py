"""The tasks that bring blocks to the tasks that cannot, or should not, read them."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from dask.task_spec import Task, TaskRef

from daskmetrics._engine.graph import Graph, Ref
from daskmetrics._engine.grid import Grid
from daskmetrics._engine.reading import Reader
from daskmetrics._engine.staging import Delivery, Staging
from daskmetrics._io.held import Held, Kept
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Absent, Source
from daskmetrics._rows.inputs import Inputs

Supply = Callable[[int], Ref]
"""Gives one input's piece of a block."""


class Feeder:
    """A piece is added to the graph once, however many tasks take it.

    No supply refers back to it. Such a circle would keep the user's persisted arrays on the workers
    until Python next collects garbage.
    """

    def __init__(self, graph: Graph, inputs: Inputs) -> None:
        self._graph, self.inputs = graph, inputs
        self._supplies: dict[tuple[object, Grid], Supply] = {}

    def pieces(self, reader: Reader, indexes: Iterable[int]) -> list[Ref]:
        supplies = [self._supply(reader, key) for key in reader.fed]
        return [supply(index) for index in indexes for supply in supplies] if supplies else []

    def kept(self, kept: Kept) -> Ref:
        return _kept(self._graph, kept)

    def _supply(self, reader: Reader, key: str) -> Supply:
        source, grid = self.inputs.sources[key], reader.grid
        if (key, grid) not in self._supplies:
            supply: Supply
            if key in reader.staged:
                supply = _Staged(self._graph, reader.staged[key], reader.wave)
            elif isinstance(source, Held):
                supply = _from_held(self._graph, source, grid)
            elif isinstance(source, LazyArray):
                supply = self._lazy(source, grid)
            else:
                supply = partial(_from_client, self._graph, source, grid)
            self._supplies[key, grid] = cache(supply)
        return self._supplies[key, grid]

    def _lazy(self, source: LazyArray, grid: Grid) -> Supply:
        extra, block = source.shape[len(grid.shape) :], list[object](grid.block)
        if grid.uneven:
            block = [tuple(np.diff(grid.row_edges()).tolist())]
        array = source.array.rechunk((*block, *extra), method="tasks")
        self._graph.tasks.update(array.__dask_graph__())
        first = array.__dask_keys__()
        while isinstance(first, list):
            first = first[0]
        return lambda index: TaskRef((first[0], *grid.place(index), *(0 for _ in extra)))


def _from_client(graph: Graph, source: Source, grid: Grid, index: int) -> Ref:
    absent: Absent = Counter()
    piece = None if graph.dry else source.read_rows(grid.region(index), absent)
    return graph.value("input", Delivery(piece, absent))


def _kept(graph: Graph, kept: Kept) -> Ref:
    if kept.address is not None:
        key, place = kept.address
        return Task(None, operator.getitem, TaskRef(key), place)
    return graph.call("read", graph.value("input", kept), "get")


def _from_held(graph: Graph, source: Held, grid: Grid) -> Supply:
    job = graph.value("reader", replace(source, parts=()))

    def supply(index: int) -> Ref:
        (rows,) = grid.region(index)
        parts = [_kept(graph, source.parts[i]) for i in source.reached(rows)]
        return graph.inline(job, "cut", rows, *parts)

    return supply


class _Staged:
    """Each wave of blocks decodes the slabs that it needs, once the wave before has been joined."""

    def __init__(self, graph: Graph, staging: Staging, wave: int) -> None:
        self._graph, self._staging, self._wave = graph, staging, wave
        self._job = graph.value("reader", staging)
        self._current: int | None = None
        self._gate: Ref = None
        self._joined: list[Ref] = []
        self._cuts: dict[int, tuple[Ref, dict[int, int]]] = {}

    def __call__(self, index: int) -> Ref:
        graph, staging = self._graph, self._staging
        if staging.slabs is None:
            return graph.call("read", self._job, "read", index)
        if self._current != index // self._wave:
            self._gate = graph.gate(self._joined) if self._joined else None
            self._current, self._joined, self._cuts = index // self._wave, [], {}
        slabs = staging.slabs.overlapping(staging.blocks.region(index))
        cuts = [self._cut(staging.slabs, slab, index) for slab in slabs]
        self._joined.append(graph.call("read", self._job, "join", index, *cuts))
        return self._joined[-1]

    def _cut(self, slabs: Grid, slab: int, index: int) -> Ref:
        if slab not in self._cuts:
            reached = self._staging.blocks.overlapping(slabs.region(slab))
            wanted = [block for block in reached if block // self._wave == self._current]
            cuts = self._graph.call("read", self._job, "cut", slab, wanted, after=self._gate)
            self._cuts[slab] = cuts, {block: place for place, block in enumerate(wanted)}
        cuts, places = self._cuts[slab]
        return self._graph.item(cuts, places[index])
