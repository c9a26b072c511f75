"""What the tasks of a pass do. A job is sent to each worker once, and tasks call its methods."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from daskmetrics._engine.grid import Grid
from daskmetrics._engine.partial import Partial
from daskmetrics._engine.requests import Fold, Map, Merge, Shuffle, Sweep
from daskmetrics._engine.worker import Separately, stop_if_cancelled
from daskmetrics._sources.base import Absent, Piece, Source
from daskmetrics._sources.inputs import FEATURES, TRUE, BlockMaker
from daskmetrics._stats.block import Block


@dataclass(frozen=True)
class Reader:
    """Reads blocks. Pieces of the inputs named in `fed` come through the graph instead."""

    sources: Mapping[str, Source]
    fed: tuple[str, ...]
    maker: BlockMaker
    grid: Grid

    def visit(
        self,
        index: int,
        pieces: Iterator[Piece],
        visitors: Sequence[tuple[str, Callable[[Block], Any]]],
    ) -> Partial:
        """Show each visitor its clustering's block. One clustering is in memory at a time."""
        stop_if_cancelled()
        region, fed = self.grid.region(index), {key: next(pieces) for key in self.fed}
        absent: Absent = Counter()

        def read(key: str) -> Piece:
            nonlocal absent
            found: Absent = Counter()
            piece = fed[key] if key in fed else self.sources[key].read_rows(region, found)
            absent |= found  # one array may be given as two arguments
            return piece

        shared = {key: read(key) for key in (TRUE, FEATURES) if key in fed or key in self.sources}
        make, values, omissions = self.maker.sharing(region, shared), [None] * len(visitors), {}
        for key in dict.fromkeys(key for key, _ in visitors):
            block, omissions[key] = make(key, read(key))
            for place, (owner, visitor) in enumerate(visitors):
                if owner == key:
                    values[place] = visitor(block)
            del block
        return Partial(tuple(values), omissions, dict(absent))


class Job(ABC):
    @property
    @abstractmethod
    def merges(self) -> list[Merge]:
        """How each of a `Partial`'s values merges."""

    def merge(self, *parts: Partial) -> Partial:
        return Partial.merge(self.merges, parts)


@dataclass(frozen=True)
class FoldJob(Job):
    reader: Reader
    folds: Sequence[tuple[str, Fold]]

    @property
    def merges(self) -> list[Merge]:
        return [fold.merge for _, fold in self.folds]

    def leaf(self, indexes: range, *pieces: Piece) -> Partial:
        fed, leaves = iter(pieces), [(key, fold.leaf) for key, fold in self.folds]
        return reduce(self.merge, (self.reader.visit(index, fed, leaves) for index in indexes))

    def finish(self, part: Partial) -> Partial:
        pairs = zip(self.folds, part.values, strict=True)
        return replace(part, values=tuple(f.finish(v) if f.finish else v for (_, f), v in pairs))


@dataclass(frozen=True)
class SweepJob(Job):
    queries: Reader
    members: Reader
    sweeps: Sequence[tuple[str, Sweep]]

    @property
    def merges(self) -> list[Merge]:
        return [sweep.merge for _, sweep in self.sweeps]

    def whole(self, indexes: range) -> Partial:
        """Query blocks from start to end in one task, which reads every block itself."""
        parts = []
        for query in indexes:
            states = self.begin(query)
            for index in range(len(self.members.grid)):
                states = self.step(index, states)
            parts.append(self.end(states))
        return self.merge(*parts)

    def begin(self, index: int, *pieces: Piece) -> list[Any]:
        begins = [(key, sweep.begin) for key, sweep in self.sweeps]
        return list(self.queries.visit(index, iter(pieces), begins).values)

    def step(self, index: int, states: list[Any], *pieces: Piece) -> list[Any]:
        pairs = zip(self.sweeps, states, strict=True)
        steps = [(key, partial(sweep.step, state)) for (key, sweep), state in pairs]
        return list(self.members.visit(index, iter(pieces), steps).values)

    def end(self, states: list[Any]) -> Partial:
        pairs = zip(self.sweeps, states, strict=True)
        return Partial(tuple(sweep.end(state) for (_, sweep), state in pairs), {}, {})


def _concatenate(lists: Sequence[list[Any]]) -> list[Any]:
    return [item for items in lists for item in items]


@dataclass(frozen=True)
class ShuffleJob(Job):
    reader: Reader
    clustering: str
    shuffle: Shuffle

    @property
    def merges(self) -> list[Merge]:
        return [_concatenate]

    def split(self, indexes: range, shards: range, *pieces: Piece) -> Separately:
        fed, split = iter(pieces), [(self.clustering, lambda b: self.shuffle.split(b, shards))]
        held: list[list[Any]] = [[] for _ in shards]
        for index in indexes:
            for pile, piece in zip(held, *self.reader.visit(index, fed, split).values, strict=True):
                pile.append(piece)
                if len(pile) == 8:
                    pile[:] = [self.gather(*pile)]
        return Separately(self.gather(*pile) for pile in held)

    def gather(self, *pieces: Any) -> Any:
        return self.shuffle.merge_pieces(pieces)

    def summarise(self, shard: Any) -> Partial:
        return Partial(([self.shuffle.summarise(shard)],), {}, {})


@dataclass(frozen=True)
class MapJob(Job):
    request: Map

    @property
    def merges(self) -> list[Merge]:
        return [_concatenate]

    def apply(self, index: int) -> Partial:
        return Partial(([self.request.function(self.request.items[index])],), {}, {})
