"""Decoding an input once, in slabs along its own chunks, and regrouping those into blocks."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

from daskmetrics._engine import memory
from daskmetrics._engine.blocks import SMALLEST_BLOCK
from daskmetrics._engine.grid import Grid, grown
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.sealing import Separately
from daskmetrics._engine.worker import stop_if_cancelled
from daskmetrics._io.cutting import cut_out, join
from daskmetrics._io.source import Absent, Piece, Region, Source, extent, whole
from daskmetrics._rows.making import BlockMaker


class Delivery(NamedTuple):
    """Values that come to a task through the graph."""

    piece: Piece
    absent: Absent
    box: Region = ()
    """Their place in the block, if they are only part of it."""


@dataclass(frozen=True)
class Staging:
    key: str
    source: Source
    maker: BlockMaker
    blocks: Grid
    slabs: Grid | None
    """The boxes that are decoded, or None if the blocks themselves can be read without waste."""

    @classmethod
    def of(
        cls, key: str, source: Source, maker: BlockMaker, blocks: Grid, resources: Resources
    ) -> Self:
        if source.chunks is None or blocks.visits(source.chunks) <= 1.25:
            return cls(key, source, maker, blocks, None)
        # Few enough that the cuts stay few, and enough to share among workers.
        budget = min(resources.block_bytes, max(SMALLEST_BLOCK, memory.decoded_bytes(source) // 32))
        most = budget * math.prod(source.chunks) // memory.chunk_bytes(source)
        unit = source.shards if source.shards and math.prod(source.shards) <= most else None
        slabs = Grid(source.shape, grown(unit or source.chunks, source.shape, most))
        return cls(key, source, maker, blocks, slabs)

    @property
    def n_cuts(self) -> float:
        return len(self.slabs) * self.blocks.visits(self.slabs.block) if self.slabs else 0

    def _region(self, index: int) -> Region:
        return self.blocks.region(index) + whole(self.source.shape[len(self.blocks.shape) :])

    def read(self, index: int) -> Delivery:
        return self._read(self._region(index))

    def _read(self, region: Region) -> Delivery:
        stop_if_cancelled()
        absent: Absent = Counter()
        return Delivery(self.maker.parse(self.key, self.source.read(region, absent)), absent)

    def cut(self, slab: int, indexes: list[int]) -> Separately:
        """What a slab holds of each of some blocks."""
        assert self.slabs is not None
        region, cuts = self.slabs.region(slab), Separately()
        values, absent, _ = self._read(region)
        for block in map(self._region, indexes):
            pairs = zip(region, block, strict=True)
            shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
            box = _within(shared, region)
            counted = Counter() if any(span.start for span in box) else absent  # in one cut only
            piece = cut_out(values, extent(region), box)
            cuts.append(Delivery(piece, counted, _within(shared, block)))
        return cuts

    def join(self, index: int, *cuts: Delivery) -> Delivery:
        piece = join([(cut.box, cut.piece) for cut in cuts], extent(self._region(index)))
        return Delivery(piece, sum((cut.absent for cut in cuts), Counter[str]()))


def _within(inner: Region, outer: Region) -> Region:
    pairs = zip(inner, outer, strict=True)
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)
