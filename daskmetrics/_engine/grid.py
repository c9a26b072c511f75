"""Cutting the inputs into blocks that respect their storage chunks and the workers' memory."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from dask.utils import format_bytes

from daskmetrics._engine.settings import Resources
from daskmetrics._sources.base import Region, Source
from daskmetrics._sources.inputs import FEATURES, TRUE, titled
from daskmetrics._sources.lazy import LazyArray
from daskmetrics._sources.values import feature_type
from daskmetrics.errors import LimitError

_SMALLEST_BLOCK = 2**22  # below this, scheduling costs more than a second thread gains
_WORKING_BYTES = 16
_TEXT_BYTES = 100


@dataclass(frozen=True)
class Grid:
    """Equal boxes over the labels' shape, in C order."""

    shape: tuple[int, ...]
    block: tuple[int, ...]

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(max(1, -(-n // size)) for n, size in zip(self.shape, self.block, strict=True))

    def __len__(self) -> int:
        return math.prod(self.counts)

    def place(self, index: int) -> tuple[int, ...]:
        places = []
        for count in reversed(self.counts):
            index, place = divmod(index, count)
            places.append(place)
        return tuple(reversed(places))

    def region(self, index: int) -> Region:
        axes = zip(self.place(index), self.block, self.shape, strict=True)
        return tuple(slice(at * size, min(n, (at + 1) * size)) for at, size, n in axes)


def spans(n: int, most: int) -> list[range]:
    """At most `most` consecutive ranges of nearly equal length that cover range(n)."""
    count = max(1, min(n, most))
    return [range(n * i // count, n * (i + 1) // count) for i in range(count)]


def row_bytes(sources: Mapping[str, Source], keeps_sparse: bool) -> int:
    """The memory that one row takes once it is read."""
    total, in_turn = _WORKING_BYTES, 0
    for key, source in sources.items():
        if key != FEATURES:
            size = max(4, source.dtype.itemsize) + _TEXT_BYTES * (source.dtype.kind in "OUST")
            if key == TRUE or isinstance(source, LazyArray):
                total += size
            else:  # clusterings are read one after the other
                in_turn = max(in_turn, size)
        elif keeps_sparse and source.n_stored is not None:
            total += 32 * source.n_stored // source.shape[0]
        else:
            total += source.shape[1] * feature_type(source.dtype).itemsize
    return total + in_turn


def chunk_bytes(source: Source) -> int:
    return math.prod(source.chunks) * source.dtype.itemsize if source.chunks else 0


def choose_grid(
    sources: Mapping[str, Source],
    bytes_per_row: int,
    resources: Resources,
    pieces: int,
    budget: int,
) -> Grid:
    """Blocks of up to `budget` bytes, but at least `pieces` of them if the data is not tiny."""
    _check_chunks(sources, resources)
    shape = next(iter(sources.values())).shape
    most = max(1, budget // bytes_per_row)
    share = max(-(-math.prod(shape) // pieces), _SMALLEST_BLOCK // bytes_per_row)
    rows = min(most, share)
    # A block may outgrow its budget to hold one chunk, rather than have it decoded many times.
    stretched = min(8 * most, max(most, resources.thread_memory // 8 // bytes_per_row))
    block = list(_unit(sources, shape, 2 * most, stretched))
    for axis in reversed(range(len(shape))):
        block[axis] = min(max(1, shape[axis]), block[axis] * max(1, rows // math.prod(block)))
    return Grid(shape, tuple(block))


def _unit(
    sources: Mapping[str, Source], shape: tuple[int, ...], comfortable: int, stretched: int
) -> tuple[int, ...]:
    """The smallest box of which blocks are multiples."""
    ones = (1,) * len(shape)
    shards = [source.shards or source.chunks or ones for source in sources.values()]
    chunks = [source.chunks or ones for source in sources.values()]
    choices = ((shards, math.lcm, comfortable), (chunks, math.lcm, comfortable))
    for grids, common, limit in (*choices, (chunks, max, stretched)):
        unit = [
            max(1, min(n, common(1, *(g[axis] for g in grids)))) for axis, n in enumerate(shape)
        ]
        if math.prod(unit) <= limit:
            break
    while math.prod(unit) > max(limit, 1):
        longest = unit.index(max(unit))
        unit[longest] = -(-unit[longest] // 2)
    return tuple(unit)


def _check_chunks(sources: Mapping[str, Source], resources: Resources) -> None:
    for key, source in sources.items():
        # Decoding holds the stored and the decoded chunk at once.
        if 3 * chunk_bytes(source) > resources.task_memory:
            raise LimitError(
                f"One storage chunk of {titled(key, source)} takes "
                f"{format_bytes(chunk_bytes(source))}, too much to decode in the "
                f"{format_bytes(resources.task_memory)} that a task has. Rechunk it to chunks of "
                f"about {format_bytes(resources.block_bytes)}, or give each thread more memory."
            )
