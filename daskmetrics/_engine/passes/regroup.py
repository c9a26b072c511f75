"""Cells or rows moved to the task that owns their key."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import FAN_IN, Graph, Ref, part_size
from daskmetrics._engine.grid import runs, spans
from daskmetrics._engine.memory import ITEM_BYTES, Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request, concatenate
from daskmetrics._engine.passes.shuffles import Direct, Inbox, Shuffle, ThroughFiles
from daskmetrics._engine.reading import Reader, linear_reader
from daskmetrics._engine.sealing import Separately
from daskmetrics._engine.spilling import spill
from daskmetrics._engine.worker import tracked
from daskmetrics._io.held import Kept
from daskmetrics._io.source import Absent, Piece
from daskmetrics._rows.inputs import Inputs

_FEWEST_LEAVES = 16
_PILE = 8  # pieces of one shard that a leaf holds before it merges them
_COPIES = 4  # of the items of a leaf or a shard, as they are pickled or merged
_BUFFER_BYTES = 2**31  # what Dask's shuffle lets wait in a worker, for the network and the disk
_SECONDS_PER_ITEM = 2e-7  # to read and send it, and about as much to receive and summarise it
_SHARD_ITEMS, _MANY_SHARDS = 2**21, 2048


def enough_shards(n_items: int, needed: int) -> int:
    """As many as memory needs, and more for a large cluster while each has a second's work.

    The number decides the order of the results, so it cannot follow the cluster's threads.
    """
    return max(needed, min(_MANY_SHARDS, n_items // _SHARD_ITEMS))


@dataclass(frozen=True, kw_only=True)
class Regroup(Request):
    """Split each block of labels into shards, merge each shard, and merge their summaries."""

    order = 2
    n_shards: int
    n_items: int
    split: Callable[[Any, Any, range], list[Any]]
    """From a block's input and the block, its piece of each shard."""
    merge_pieces: Merge
    """It must be exact, since the pieces follow the cluster's size."""
    summarise: Callable[[Any], Any]
    merge: Merge
    merges_early: bool = False
    """Whether summaries may merge in any grouping, which spares the client all but one."""
    keeps: bool = False
    """If so, a summary comes with a value that stays on the workers, and the result with those."""
    kept: Sequence[Kept] | None = None
    """Such values of an earlier pass, which are split with their numbers in place of blocks."""
    sides: Mapping[str, Inputs] = field(default_factory=dict)
    """Inputs of different lengths to read one by one, in place of those of the clustering."""
    features: bool = False
    rows: bool = False
    """Whether rows move, which unlike cells do not shrink as they merge."""
    seconds: Sequence[float] | None = None
    """About how long each shard takes to summarise, if that is longer than moving it."""

    def make_pass(
        self, asked: Asked["Regroup"], inputs: Inputs, resources: Resources
    ) -> "RegroupPass":
        return RegroupPass(asked, inputs, resources)


class _Leaf(NamedTuple):
    side: str
    indexes: range
    """Its blocks, or its kept values."""
    share: float
    """Of all that is read."""


class _Parcel(NamedTuple):
    pieces: list[Any]
    """One for each shard of a run."""
    absent: Absent | None = None
    """The chunks that its leaves lacked. Only the first run is told."""


class RegroupPass(Pass[Regroup]):
    """Each *leaf* reads and splits some blocks, and a shuffle takes the pieces to the shards.

    A task receives a *run* of shards, which is a single one unless the cluster is large.
    """

    def __init__(self, asked: Asked[Regroup], inputs: Inputs, resources: Resources) -> None:
        ((clustering, request),) = asked
        self._kept, self._sides, self._seconds = request.kept, request.sides, request.seconds
        self._request = replace(request, kept=None, sides={}, seconds=None)
        self.asked, self.keeps = [(clustering, self._request)], request.keeps
        self.one_blas, self._has_sides = request.features, bool(request.sides)
        self.cut = request.n_shards
        self.merges = [partial(_into_one, request.merge) if request.merges_early else concatenate]
        self.rounds = [range(request.n_shards)]
        sides = {} if request.kept is not None else request.sides or {clustering: inputs}
        n_read = sum(math.prod(side.shape) for side in sides.values())
        # A cell may be in the pieces of many leaves, but no more often than it has rows.
        n_split = request.n_items if request.rows or not n_read else n_read
        n_leaves = _n_leaves(n_split, len(sides), resources)
        self._readers: dict[str, tuple[Reader, str]] = {}
        self._leaves = (
            _leaves("", len(request.kept), n_leaves, 1, resources) if request.kept else []
        )
        for key, side in sides.items():
            share = math.prod(side.shape) / n_read if n_read else 1
            grid = linear_grid(side, resources, features=request.features)
            leaves = _leaves(key, len(grid), n_leaves, share, resources)
            own = side.clusterings if request.sides else [key]
            sources = side.needed(own, truth=True, features=request.features)
            self._readers[key] = linear_reader(side, resources, sources, grid, len(leaves)), own[0]
            self._leaves += leaves
        is_fed = self._kept or any(reader.fed for reader, _ in self._readers.values())
        self._is_dealt = resources.is_crowd and not is_fed
        self._n_moved = min(n_split, len(self._leaves) * request.n_items)
        # With no more leaves than there are shards, a band's pieces of a shard fit one task.
        band = len(self._leaves) if request.rows else max(FAN_IN, request.n_shards)
        self._runs = self._shard_runs(resources)
        self._shuffle = Shuffle.choose(
            runs(range(len(self._leaves)), band),
            len(self._runs),
            self._n_moved * ITEM_BYTES <= resources.shared_bytes,
            resources,
        )

    def _shard_runs(self, resources: Resources) -> list[range]:
        """Each thread gets equally many runs, and as few as memory allows."""
        n_shards, threads = self._request.n_shards, resources.threads
        if not resources.is_crowd or self._seconds is not None:
            return runs(range(n_shards), 1)
        waves = math.ceil(self._n_moved * ITEM_BYTES / resources.run_bytes / threads)
        return spans(n_shards, threads * waves)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None, "_sides": {}, "_seconds": None, "_leaves": []}

    @property
    def _moving_seconds(self) -> float:
        return max(1, self._n_moved) * _SECONDS_PER_ITEM

    def n_steps(self, span: range) -> float:
        return 2 * self._moving_seconds + (0 if self._seconds is None else sum(self._seconds))

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        shuffle, address = self._shuffle, self._shuffle.address(graph)
        feeders = {key: Feeder(graph, self._sides.get(key, feeder.inputs)) for key in self._readers}
        spills = self.keeps and isinstance(shuffle, ThroughFiles) and not graph.dry
        folder = graph.kept_folder.path if spills else None

        def split(number: int, leaf: _Leaf) -> Ref:
            if self._kept:
                given = [feeder.kept(self._kept[index]) for index in leaf.indexes]
            else:
                given = feeders[leaf.side].pieces(self._readers[leaf.side][0], leaf.indexes)
            sent = graph.call(
                "split", job, "split", address, number, leaf.side, leaf.indexes, *given
            )
            if self._is_dealt:
                graph.long.add(sent.key)
            return graph.step(sent, leaf.share * self._moving_seconds)

        @cache  # a checkpoint may have every shard
        def inbox() -> Inbox:
            return shuffle.connect(graph, [split(*each) for each in enumerate(self._leaves)])

        def run(number: int) -> Ref:
            bands = [(address, b, number, *inbox()(b, number)) for b in range(len(shuffle.bands))]
            # Dask binds a task that receives to one worker, but may move a long summary to another.
            if len(bands) == 1 and self._seconds is None:
                found = graph.call("", job, "receive_and_summarise", folder, *bands[0])
            else:
                parcels = [graph.call("merge", job, "receive", *band) for band in bands]
                found = graph.call("", job, "summarise", folder, graph.tree(job, parcels, "gather"))
            shards = self._runs[number]
            own_seconds = 0.0 if self._seconds is None else float(self._seconds[number])
            graph.step(found, self._moving_seconds * len(shards) / len(span) + own_seconds)
            if not self.keeps:
                return found
            graph.keeping[found.key] = len(shards)
            return graph.item(found, 0)

        numbers = range(n_runs := len(self._runs))
        if self.keeps:  # a saved part would lack the values to keep
            return [graph.tree(job, list(map(run, numbers)))]
        return [graph.merge_in_parts(job, f"shards{n_runs}runs", numbers, run, part_size(n_runs))]

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        sides = [
            (reader, self._sides.get(key, inputs)) for key, (reader, _) in self._readers.items()
        ]
        names = list(self._sides) or [key for reader, side in sides for key in reader.keys(side)]
        reading = max((reader.task_bytes(side) for reader, side in sides), default=0)
        moved, whole = self._n_moved * ITEM_BYTES, self._request.n_items * ITEM_BYTES
        leaf, shard = moved // len(self._leaves), whole // self._request.n_shards
        arriving = 2 * moved // len(self._runs) if len(self._runs) < self._request.n_shards else 0
        is_direct = isinstance(self._shuffle, Direct)
        held = resources.per_process((moved if is_direct else 0) + (whole if self.keeps else 0))
        if isinstance(self._shuffle, ThroughFiles):
            held, moved = 0, moved + held
        elif not is_direct:
            held += min(_BUFFER_BYTES, resources.per_process(moved))
        return Cost(
            inputs=tuple(names),
            n_bytes=sum(reader.bytes_read(side) for reader, side in sides),
            memory=resources.process_threads * max(reading + 2 * leaf, arriving + _COPIES * shard),
            held=held,
            disk=0 if is_direct else moved,
        )

    def split(self, address: str, leaf: int, side: str, indexes: range, *given: Piece) -> Any:
        shards, fed, absent = range(self._request.n_shards), iter(given), Counter[str]()

        def of_block(index: int) -> Any:
            reader, own = self._readers[side]
            visitors = {0: (own, lambda block: self._request.split(side, block, shards))}
            outcome = reader.visit(index, fed, visitors)
            absent.update(outcome.absent if self._has_sides else {})  # no other pass sees those
            return outcome.values[0]

        def of_kept(index: int) -> Any:
            return self._request.split(index, next(fed), shards)

        piles = self._piled(map(of_block if self._readers else of_kept, tracked(indexes)))
        piles.reverse()  # each is dropped as it is merged
        parcels = [_Parcel([self._merged(piles.pop()) for _ in run]) for run in self._runs]
        parcels[0] = _Parcel(parcels[0].pieces, absent)
        return self._shuffle.send(address, leaf, parcels)

    def _piled(self, splits: Iterable[list[Any]]) -> list[list[Any]]:
        piles: list[list[Any]] = [[] for _ in range(self._request.n_shards)]
        for split in splits:
            for pile, piece in zip(piles, split, strict=True):
                pile.append(piece)
                if len(pile) == _PILE and not self._request.rows:
                    pile[:] = [self._merged(pile)]
            del split
        return piles

    def _merged(self, pieces: Sequence[Any]) -> Any:
        return self._request.merge_pieces(pieces) if len(pieces) > 1 else pieces[0]

    def receive(self, *arrival: Any) -> _Parcel:
        return self.gather(*self._shuffle.receive(*arrival))

    def gather(self, *parcels: _Parcel) -> _Parcel:
        absent = sum((parcel.absent for parcel in parcels if parcel.absent), Counter[str]())
        by_shard = zip(*(parcel.pieces for parcel in parcels), strict=True)
        return _Parcel(list(map(self._merged, by_shard)), absent)

    def summarise(self, folder: str | None, run: _Parcel) -> Outcome | Separately:
        """Each value to keep goes to a file in `folder`, if there is one."""
        found = [self._request.summarise(shard) for shard in tracked(run.pieces)]
        absent = dict(run.absent or {})
        if not self.keeps:
            return Outcome({0: found}, absent=absent)
        kept = (spill(folder, [value]) if folder else value for _, value in found)
        return Separately([Outcome({0: [summary for summary, _ in found]}, absent=absent), *kept])

    def receive_and_summarise(self, folder: str | None, *arrival: Any) -> Outcome | Separately:
        return self.summarise(folder, self.receive(*arrival))

    def conclude(self, outcomes: list[Outcome]) -> Outcome:
        (outcome,) = outcomes
        return replace(outcome, values={0: self._request.merge(outcome.values[0])})


def _n_leaves(n_items: int, n_sides: int, resources: Resources) -> float:
    needed, threads = n_items * ITEM_BYTES / resources.leaf_bytes, resources.threads
    if not resources.is_crowd:
        return max(_FEWEST_LEAVES, 2 * threads, needed)
    # Each thread gets equally many, also once each side's share is rounded up.
    return max(_FEWEST_LEAVES, threads * math.ceil(needed / threads) - max(0, n_sides - 1))


def _leaves(
    side: str, n_indexes: int, n_leaves: float, share: float, resources: Resources
) -> list[_Leaf]:
    """A side's share of so many leaves."""
    n_own = math.ceil(n_leaves * share)
    if not resources.is_crowd:  # else, leaves of one block and of two would double the peak
        n_own = math.ceil(n_indexes / max(1, n_indexes // n_own))
    cuts = spans(n_indexes, n_own)
    return [_Leaf(side, indexes, share * len(indexes) / n_indexes) for indexes in cuts]


def _into_one(merge: Merge, lists: Sequence[list[Any]]) -> list[Any]:
    return [merge(concatenate(lists))]
