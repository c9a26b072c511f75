"""What the tasks of a pass do. A job is sent to each worker once, and tasks call its methods."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from daskmetrics._engine import archive
from daskmetrics._engine.grid import Grid
from daskmetrics._engine.partial import Partial
from daskmetrics._engine.requests import Fold, Map, Merge, Shuffle, Sweep
from daskmetrics._engine.worker import Separately, stop_if_cancelled
from daskmetrics._sources.base import Absent, Piece, Source
from daskmetrics._sources.inputs import BlockMaker
from daskmetrics._stats.block import Block

_LARGEST_SAVED_PART = 2**23


@dataclass(frozen=True)
class Reader:
    """Reads blocks. Pieces of the inputs named in `fed` come through the graph instead."""

    sources: Mapping[str, Source]
    fed: tuple[str, ...]
    maker: BlockMaker
    grid: Grid

    def read(self, index: int, pieces: Iterator[Piece]) -> tuple[dict[str, Block], Partial]:
        stop_if_cancelled()
        region = self.grid.region(index)
        absent: Absent = Counter()
        read = {key: next(pieces) for key in self.fed}
        for key, source in self.sources.items():
            found: Absent = Counter()
            read[key] = source.read_rows(region, found)
            absent |= found  # one array may be given as two arguments
        made = self.maker.make(region, read)
        notes = Partial((), {key: omissions for key, (_, omissions) in made.items()}, dict(absent))
        return {key: block for key, (block, _) in made.items()}, notes


class Job(ABC):
    @property
    @abstractmethod
    def merges(self) -> list[Merge]:
        """How each of a `Partial`'s values merges."""

    def merge(self, *parts: Partial) -> Partial:
        return Partial.merge(self.merges, parts)

    def receipt(self, saving: bool, part: Partial) -> bytes | None:
        """Tells the client that a part is done, without keeping the part alive."""
        return archive.dump(part, _LARGEST_SAVED_PART) if saving else None


@dataclass(frozen=True)
class FoldJob(Job):
    reader: Reader
    folds: Sequence[tuple[str, Fold]]

    @property
    def merges(self) -> list[Merge]:
        return [fold.merge for _, fold in self.folds]

    def leaf(self, indexes: range, *pieces: Piece) -> Partial:
        fed = iter(pieces)
        merged = self._fold(indexes[0], fed)
        for index in indexes[1:]:
            merged = self.merge(merged, self._fold(index, fed))
        return merged

    def _fold(self, index: int, fed: Iterator[Piece]) -> Partial:
        blocks, notes = self.reader.read(index, fed)
        values, current = [], None
        for key, fold in self.folds:
            if current is None or current[0] != key:  # what one clustering cached can go
                current = key, replace(blocks[key])
            values.append(fold.leaf(current[1]))
        return replace(notes, values=tuple(values))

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
        blocks, _ = self.queries.read(index, iter(pieces))
        return [sweep.begin(replace(blocks[key])) for key, sweep in self.sweeps]

    def step(self, index: int, states: list[Any], *pieces: Piece) -> list[Any]:
        blocks, _ = self.members.read(index, iter(pieces))
        pairs = zip(self.sweeps, states, strict=True)
        return [sweep.step(state, replace(blocks[key])) for (key, sweep), state in pairs]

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
        fed = iter(pieces)
        held: list[list[Any]] = [[] for _ in shards]
        for index in indexes:
            block = self.reader.read(index, fed)[0][self.clustering]
            for pile, piece in zip(held, self.shuffle.split(block, shards), strict=True):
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
