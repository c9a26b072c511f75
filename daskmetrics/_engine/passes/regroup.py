"""Cells or rows moved to the task that owns their key."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import Graph, Ref
from daskmetrics._engine.grid import spans
from daskmetrics._engine.memory import ITEM_BYTES, Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request, concatenate
from daskmetrics._engine.reading import Reader, linear_reader
from daskmetrics._engine.worker import Separately
from daskmetrics._io.held import Kept
from daskmetrics._io.source import Piece
from daskmetrics._rows.inputs import Inputs

_MOST_ENDS = 160  # each splitting task sends a piece to each shard


@dataclass(frozen=True, kw_only=True)
class Regroup(Request):
    """Split each block of labels into shards, merge each shard, and merge their summaries."""

    order = 2
    n_shards: int
    n_items: int
    split: Callable[[Any, Any, range], list[Any]]
    """From a block's input and the block, its piece of each of some shards."""
    merge_pieces: Merge
    """It must be exact, since the pieces follow the cluster's size."""
    summarise: Callable[[Any], Any]
    merge: Merge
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


class RegroupPass(Pass[Regroup]):
    """A round reads the labels, and takes as many shards as the workers hold without spilling."""

    def __init__(self, asked: Asked[Regroup], inputs: Inputs, resources: Resources) -> None:
        ((clustering, request),) = asked
        self._kept, self._request = request.kept, replace(request, kept=None, sides={})
        self._sides, self._has_sides = request.sides, bool(request.sides)
        self.asked, self.keeps = [(clustering, self._request)], request.keeps
        self.one_blas = request.features
        most = min(_MOST_ENDS, max(16, 2 * resources.threads))
        self._readers: dict[str, tuple[Reader, str]] = {}
        self._leaves = [("", items) for items in spans(len(self._kept), most)] if self._kept else []
        n_read = 0
        for key in () if self._kept is not None else request.sides or [clustering]:
            side = self._sides.get(key, inputs)
            grid, own = (
                linear_grid(side, resources, features=request.features),
                side.clusterings if request.sides else [key],
            )
            leaves, sources = (
                spans(len(grid), most),
                side.needed(own, truth=True, features=request.features),
            )
            self._readers[key] = linear_reader(side, resources, sources, grid, len(leaves)), own[0]
            self._leaves += [(key, blocks) for blocks in leaves]
            n_read += math.prod(side.shape)
        n_leaves = max(1, len(self._leaves))
        # A cell may be in the pieces of many leaves, but no more often than it has rows.
        n_moved = (
            request.n_items
            if request.rows or not n_read
            else min(n_read, n_leaves * request.n_items)
        )
        n_rounds = max(
            n_moved * ITEM_BYTES / resources.shared_bytes,
            n_moved / n_leaves / resources.max_cells,
            request.n_shards / _MOST_ENDS,
        )
        self.rounds = spans(request.n_shards, math.ceil(n_rounds))
        self.merges, self.cut = [concatenate], request.n_shards

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None, "_sides": {}}

    def n_steps(self, span: range) -> int:
        return len(span)

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        feeders = {key: Feeder(graph, self._sides.get(key, feeder.inputs)) for key in self._readers}

        @cache
        def split(key: str, indexes: range) -> Ref:
            if self._kept:
                values = [feeder.kept(self._kept[index]) for index in indexes]
                return graph.call("split", job, "split_kept", indexes, span, *values)
            pieces = feeders[key].pieces(self._readers[key][0], indexes)
            return graph.call("split", job, "split", key, indexes, span, *pieces)

        def shard(number: int) -> Ref:
            pieces = [graph.item(split(*leaf), span.index(number)) for leaf in self._leaves]
            if self._request.rows:  # so that they are copied once
                pieces = [graph.call("merge", job, "gather", *pieces)]
            found = graph.call("", job, "summarise", graph.tree(job, pieces or [None], "gather"))
            if not self.keeps:
                return found
            graph.kept[graph.item(found, 1).key] = None
            return graph.item(found, 0)

        outcomes = [graph.merge_in_parts(job, "shards", span, shard, 1)]
        if self._has_sides and not span.start:  # no other pass sees which chunks they lack
            outcomes.append(
                graph.tree(job, [graph.item(split(*leaf), -1) for leaf in self._leaves])
            )
        return outcomes

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        sides = [
            (reader, self._sides.get(key, inputs)) for key, (reader, _) in self._readers.items()
        ]
        names = list(self._sides) or [key for reader, side in sides for key in reader.keys(side)]
        task = max((reader.task_bytes(side) for reader, side in sides), default=0)
        n_bytes = len(self.rounds) * sum(reader.bytes_read(side) for reader, side in sides)
        held = (
            min(resources.process_memory, 2 * self._request.n_items * ITEM_BYTES)
            if self.keeps
            else 0
        )
        return Cost(tuple(names), n_bytes, resources.process_threads * task + held)

    def split(self, key: str, indexes: range, shards: range, *pieces: Piece) -> Separately:
        (reader, own), fed, seen = self._readers[key], iter(pieces), []
        visitors = {0: (own, lambda block: self._request.split(key, block, shards))}

        def visit(index: int) -> list[Any]:
            outcome = reader.visit(index, fed, visitors)
            seen.append(Outcome({0: []}, absent=outcome.absent))
            split: list[Any] = outcome.values[0]
            return split

        return Separately([*self._piled(map(visit, indexes), shards), self.merge(*seen)])

    def split_kept(self, numbers: range, shards: range, *values: Any) -> Separately:
        splits = (self._request.split(n, v, shards) for n, v in zip(numbers, values, strict=True))
        return Separately(self._piled(splits, shards))

    def _piled(self, splits: Iterable[list[Any]], shards: range) -> list[Any]:
        held: list[list[Any]] = [[] for _ in shards]
        for split in splits:
            for pile, piece in zip(held, split, strict=True):
                pile.append(piece)
                if len(pile) == 8:
                    pile[:] = [self.gather(*pile)]
            del split
        return [self.gather(*pile) for pile in held]

    def gather(self, *pieces: Any) -> Any:
        return self._request.merge_pieces(pieces) if len(pieces) > 1 else pieces[0]

    def summarise(self, shard: Any) -> Outcome | Separately:
        found = self._request.summarise(shard)
        return (
            Separately([Outcome({0: [found[0]]}), found[1]])
            if self.keeps
            else Outcome({0: [found]})
        )

    def conclude(self, outcomes: list[Outcome]) -> Outcome:
        """Rounds may end anywhere, so the summaries merge only now."""
        merged = self.merge(*outcomes)
        return replace(merged, values={0: self._request.merge(merged.values[0])})
