"""How the blocks of a pass reach its tasks."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from daskmetrics._core.block import Block
from daskmetrics._core.schema import FEATURES
from daskmetrics._engine import memory
from daskmetrics._engine.grid import Grid
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Outcome
from daskmetrics._engine.staging import Delivery, Staging
from daskmetrics._engine.worker import stop_if_cancelled
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Absent, Piece, Source
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.making import BlockMaker

_MOST_CUTS = 100_000

Visitors = Mapping[int, tuple[str, Callable[[Block], Any]]]
"""Maps a request's place to its clustering, and to what to do with that one's block."""


def by_clustering(owners: Mapping[int, str]) -> dict[str, list[int]]:
    """The places of each clustering's requests."""
    places = defaultdict(list)
    for place, key in owners.items():
        places[key].append(place)
    return places


@dataclass(frozen=True)
class Reader:
    """Reads blocks in a task. It holds no data, so it can be sent to any worker."""

    sources: Mapping[str, Source]
    """The inputs that a task reads for itself."""
    fed: tuple[str, ...]
    """The inputs that come through the graph: Dask arrays, data in the client, and staged ones."""
    maker: BlockMaker
    grid: Grid
    staged: Mapping[str, Staging]
    wave: int
    """How many blocks are staged at a time."""

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        resources: Resources,
        sources: Mapping[str, Source],
        grid: Grid,
        stage: Callable[[str], bool],
    ) -> Self:
        """`stage` says of an input whether to decode it in tasks of its own."""
        maker, fed, staged = inputs.block_maker(), [], {}
        for key, source in sources.items():
            if isinstance(source, LazyArray) or (source.in_process and resources.remote):
                fed.append(key)
            elif (source.chunks or not source.in_process) and stage(key):
                staging = Staging.of(key, source, maker, grid, resources)
                if staging.n_cuts <= _MOST_CUTS:
                    staged[key] = staging
        wave = len(grid)
        if staged:
            held = memory.held_bytes(inputs, {key: sources[key] for key in staged})
            wave = max(1, min(wave, wave * resources.shared_bytes // max(1, held)))
        own = {key: s for key, s in sources.items() if key not in (*fed, *staged)}
        return cls(
            sources=own, fed=(*fed, *staged), maker=maker, grid=grid, staged=staged, wave=wave
        )

    def visit(
        self,
        index: int,
        pieces: Iterator[Piece],
        visitors: Visitors,
        fits: Callable[[dict[int, Any]], bool] | None = None,
    ) -> Outcome:
        """Show each visitor its clustering's block. One clustering is in memory at a time.

        `fits` is shown each clustering's values. If they do not, it and the rest are left out.
        """
        stop_if_cancelled()
        region, fed = self.grid.region(index), {key: next(pieces) for key in self.fed}
        absent: Absent = Counter()

        def read(key: str) -> Piece:
            nonlocal absent
            found: Absent = Counter()
            piece = fed[key] if key in fed else self.sources[key].read_rows(region, found)
            if isinstance(piece, Delivery):
                piece, found, _ = piece
            absent |= found  # one array may be given as two arguments
            return piece

        make = self.maker.blocks(region, read, {*fed, *self.sources})
        values, omissions = dict[int, Any](), {}
        for key, places in by_clustering({p: key for p, (key, _) in visitors.items()}).items():
            block, omitted = make(key)
            own = {place: visitors[place][1](block) for place in places}
            del block
            if fits and not fits(own):
                break
            values |= own
            if omitted is not None:
                omissions[key] = omitted
        return Outcome(values, omissions, dict(absent))

    def keys(self, inputs: Inputs) -> tuple[str, ...]:
        return tuple(key for key in inputs.sources if key in self.sources or key in self.fed)

    def bytes_read(self, inputs: Inputs, times: int = 1) -> int:
        """The bytes that are decoded when tasks visit every block `times` times in one graph."""
        total = 0.0
        for key in self.keys(inputs):
            source = inputs.sources[key]
            visits = self.grid.visits(source.chunks) if source.chunks else 1
            if key in self.staged:
                visits = min(visits, -(-len(self.grid) // self.wave))
            total += memory.decoded_bytes(source) * visits * (times if key in self.sources else 1)
        return round(total)

    def task_bytes(self, inputs: Inputs) -> int:
        """The most memory that a task takes to read a block and work on it."""
        keys, grid = self.keys(inputs), self.grid
        rows = math.prod(grid.block)
        block = rows * memory.row_bytes(inputs, features=FEATURES in keys)
        if inputs.keeps_sparse:  # its blocks are evened out to within twice their average
            block *= 2
        chunks = sum(memory.chunk_bytes(inputs.sources[key]) for key in keys)
        return memory.COPIES_OF_BLOCK * block + memory.COPIES_OF_CHUNK * chunks

    def staged_bytes(self, inputs: Inputs) -> int:
        """What the workers hold between them while a wave of blocks is staged."""
        held = memory.held_bytes(inputs, {key: inputs.sources[key] for key in self.staged})
        return held * self.wave // len(self.grid)


def is_worth_staging(sources: Mapping[str, Source], grid: Grid, key: str) -> bool:
    """Whether decoding an input's chunks again for each block would double the work of reading."""
    source = sources[key]
    if source.chunks is None:
        return False
    wasted = (grid.visits(source.chunks) - 1) * memory.decoded_bytes(source)
    return wasted > sum(map(memory.decoded_bytes, sources.values()))


def linear_reader(
    inputs: Inputs,
    resources: Resources,
    sources: Mapping[str, Source],
    grid: Grid,
    n_tasks: int,
) -> Reader:
    """A reader for a pass in which each block is read by one of `n_tasks` tasks."""
    few = len(grid) <= 4 * n_tasks  # a task holds all its staged blocks at once
    return Reader.of(
        inputs, resources, sources, grid, lambda k: few and is_worth_staging(sources, grid, k)
    )
