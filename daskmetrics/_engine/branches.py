"""The graph of each kind of pass."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from dask.task_spec import TaskRef

from daskmetrics._engine.graph import Graph
from daskmetrics._engine.grid import spans
from daskmetrics._engine.jobs import FoldJob, Job, MapJob, Reader, ShuffleJob, SweepJob
from daskmetrics._engine.layout import parts_of
from daskmetrics._engine.partial import Partial
from daskmetrics._sources.inputs import Inputs

Builder = Callable[[Graph, TaskRef], TaskRef]
"""Adds the tasks of one part to a graph, given the job."""


@dataclass(frozen=True)
class Branch:
    """One job, and the parts whose merge is its result."""

    job: Job
    parts: list[Builder]
    layout: object
    """Whatever decides which rows each part covers, for the checkpoint's key."""
    finishes: bool = False
    direct: Callable[[], Partial] | None = None
    """Does all of it in the calling thread, if it is a single task that needs no graph."""


def _pieces(
    graph: Graph, inputs: Inputs, reader: Reader, indexes: Iterable[int]
) -> Iterator[TaskRef]:
    for index in indexes:
        yield from (graph.piece(inputs.sources[key], reader.grid, index) for key in reader.fed)


def fold(job: FoldJob, inputs: Inputs, lanes: int) -> Branch:
    def build(leaves: list[range], graph: Graph, ref: TaskRef) -> TaskRef:
        tasks = [
            graph.call("", ref, "leaf", blocks, *_pieces(graph, inputs, job.reader, blocks))
            for blocks in leaves
        ]
        return graph.tree(ref, tasks)

    grid = job.reader.grid
    single = len(grid) == 1 and not job.reader.fed
    return Branch(
        job,
        [partial(build, leaves) for leaves in parts_of(len(grid), lanes)],
        (grid, lanes),
        finishes=any(request.finish for _, request in job.folds),
        direct=(lambda: job.finish(job.leaf(range(1)))) if single else None,
    )


def sweep(job: SweepJob, inputs: Inputs, queries: range, each_a_part: bool) -> Branch:
    def chain(query: int, graph: Graph, ref: TaskRef) -> TaskRef:
        fed = _pieces(graph, inputs, job.queries, [query])
        states = graph.call("begin", ref, "begin", query, *fed)
        for index in range(len(job.members.grid)):
            fed = _pieces(graph, inputs, job.members, [index])
            states = graph.call("", ref, "step", index, states, *fed)
        return graph.call("end", ref, "end", states)

    def build(leaves: list[range], graph: Graph, ref: TaskRef) -> TaskRef:
        return graph.tree(ref, [graph.call("", ref, "whole", blocks) for blocks in leaves])

    parts: list[Builder]
    if each_a_part:
        parts = [partial(chain, query) for query in queries]
    else:
        parts = [partial(build, leaves) for leaves in parts_of(len(queries))]
    single = len(job.queries.grid) == len(job.members.grid) == 1 and not job.queries.fed
    layout = job.queries.grid, job.members.grid, queries, each_a_part
    return Branch(job, parts, layout, direct=partial(job.whole, queries) if single else None)


def shuffle(job: ShuffleJob, inputs: Inputs, leaves: list[range], shards: range) -> Branch:
    splits: list[TaskRef] = []

    def build(place: int, graph: Graph, ref: TaskRef) -> TaskRef:
        if not splits:
            for blocks in leaves:
                fed = _pieces(graph, inputs, job.reader, blocks)
                splits.append(graph.call("split", ref, "split", blocks, shards, *fed))
        shard = graph.tree(ref, [graph.item(split, place) for split in splits], "gather")
        return graph.call("", ref, "summarise", shard)

    parts: list[Builder] = [partial(build, place) for place in range(len(shards))]
    return Branch(job, parts, (job.shuffle.n_shards, shards))


def mapping(job: MapJob) -> Branch:
    def build(indexes: range, graph: Graph, ref: TaskRef) -> TaskRef:
        return graph.tree(ref, [graph.call("", ref, "apply", index) for index in indexes])

    n_items = len(job.request.items)
    parts: list[Builder] = [partial(build, indexes) for indexes in spans(n_items, 256)]
    return Branch(job, parts, n_items, direct=partial(job.apply, 0) if n_items == 1 else None)
