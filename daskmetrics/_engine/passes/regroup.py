"""Cells moved to the task that owns their key."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from daskmetrics._engine.blocks import linear_grid
from daskmetrics._engine.feeding import Feeder
from daskmetrics._engine.graph import Graph, Ref
from daskmetrics._engine.grid import spans
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Merge, Outcome
from daskmetrics._engine.passes.base import Asked, Cost, Pass, Request, concatenate
from daskmetrics._engine.reading import linear_reader
from daskmetrics._engine.worker import Separately
from daskmetrics._sources.base import Piece
from daskmetrics._sources.inputs import Inputs
from daskmetrics._stats.block import Block

_ITEM_BYTES = 32
_MOST_ENDS = 160  # each splitting task sends a piece to each shard


@dataclass(frozen=True)
class Regroup(Request):
    """Split each block of labels into shards, merge each shard, and merge their summaries."""

    order = 2
    n_shards: int
    n_items: int
    split: Callable[[Block, range], list[Any]]
    merge_pieces: Merge
    """It must be exact, since the pieces follow the cluster's size."""
    summarise: Callable[[Any], Any]
    merge: Merge

    def make_pass(
        self, asked: Asked["Regroup"], inputs: Inputs, resources: Resources
    ) -> "RegroupPass":
        return RegroupPass(asked, inputs, resources)


class RegroupPass(Pass[Regroup]):
    """A round reads the labels, and takes as many shards as the workers hold without spilling."""

    def __init__(self, asked: Asked[Regroup], inputs: Inputs, resources: Resources) -> None:
        ((self._clustering, self._request),) = self.asked = asked
        grid, request = linear_grid(inputs, resources, False), self._request
        self._leaves = spans(len(grid), min(_MOST_ENDS, max(16, 2 * resources.threads)))
        sources, n_leaves = inputs.needed([self._clustering], True, False), len(self._leaves)
        self._reader = linear_reader(inputs, resources, sources, grid, n_leaves)
        per_leaf = min(math.prod(inputs.shape) / n_leaves, request.n_items)
        n_rounds = max(
            per_leaf * n_leaves * _ITEM_BYTES / resources.shared_bytes,
            per_leaf / resources.max_cells,
            request.n_shards / _MOST_ENDS,
        )
        self.rounds = spans(request.n_shards, math.ceil(n_rounds))
        self.merges, self.cut = [concatenate], request.n_shards

    def n_steps(self, span: range) -> int:
        return len(span)

    def build(self, graph: Graph, feeder: Feeder, job: Ref, span: range) -> list[Ref]:
        @cache
        def split(blocks: range) -> Ref:
            pieces = feeder.pieces(self._reader, blocks)
            return graph.call("split", job, "split", blocks, span, *pieces)

        def shard(number: int) -> Ref:
            pieces = [graph.item(split(blocks), span.index(number)) for blocks in self._leaves]
            return graph.call("", job, "summarise", graph.tree(job, pieces, "gather"))

        return [graph.merge_in_parts(job, "shards", span, shard, 1)]

    def cost(self, inputs: Inputs, resources: Resources) -> Cost:
        reader = self._reader
        memory = resources.process_threads * reader.task_bytes(inputs)
        return Cost(reader.keys(inputs), len(self.rounds) * reader.bytes_read(inputs), memory)

    def split(self, indexes: range, shards: range, *pieces: Piece) -> Separately:
        fed = iter(pieces)
        visitors = {0: (self._clustering, lambda block: self._request.split(block, shards))}
        held: list[list[Any]] = [[] for _ in shards]
        for index in indexes:
            split = self._reader.visit(index, fed, visitors).values[0]
            for pile, piece in zip(held, split, strict=True):
                pile.append(piece)
                if len(pile) == 8:
                    pile[:] = [self.gather(*pile)]
            del split
        return Separately(self.gather(*pile) for pile in held)

    def gather(self, *pieces: Any) -> Any:
        return self._request.merge_pieces(pieces)

    def summarise(self, shard: Any) -> Outcome:
        return Outcome({0: [self._request.summarise(shard)]})

    def conclude(self, outcomes: list[Outcome]) -> Outcome:
        """Rounds may end anywhere, so the summaries merge only now."""
        return Outcome({0: self._request.merge(self.merge(*outcomes).values[0])})
