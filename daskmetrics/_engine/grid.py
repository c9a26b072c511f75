"""Boxes that cover an array."""

import itertools
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from daskmetrics._io.source import Region
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class Grid:
    """Equal boxes over a shape in C order, or uneven runs of rows."""

    shape: tuple[int, ...]
    block: tuple[int, ...]
    uneven: tuple[int, ...] = ()
    """The first row of each run, where `block` is only their mean length."""

    def starts(self, axis: int = 0) -> Sequence[int]:
        return self.uneven or range(0, max(1, self.shape[axis]), self.block[axis])

    def row_edges(self) -> Array:
        """Where the boxes begin and end along the first axis."""
        return np.append(self.uneven or np.arange(0, self.shape[0], self.block[0]), self.shape[0])

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(len(self.starts(axis)) for axis in range(len(self.shape)))

    @property
    def most_rows(self) -> int:
        """The most rows that any one box holds."""
        return int(np.diff(self.row_edges()).max()) if self.uneven else math.prod(self.block)

    def __len__(self) -> int:
        return math.prod(self.counts)

    def place(self, index: int) -> tuple[int, ...]:
        places = []
        for count in reversed(self.counts):
            index, place = divmod(index, count)
            places.append(place)
        return tuple(reversed(places))

    def region(self, index: int) -> Region:
        def span(axis: int, at: int) -> slice:
            edges = self.starts(axis)[at : at + 2]
            return slice(edges[0], edges[1] if len(edges) > 1 else self.shape[axis])

        return tuple(itertools.starmap(span, enumerate(self.place(index))))

    def overlapping(self, region: Region) -> Iterator[int]:
        """The boxes that a region reaches into, in order. It spans any axis that it lacks."""
        places = [range(count) for count in self.counts]
        for axis, span in enumerate(region[: len(places)]):
            first, last = (
                bisect_right(self.starts(axis), at) for at in (span.start, span.stop - 1)
            )
            places[axis] = range(first - 1, last)
        strides = [math.prod(self.counts[axis + 1 :]) for axis in range(len(places))]
        for place in itertools.product(*places):
            yield sum(at * stride for at, stride in zip(place, strides, strict=True))

    def visits(self, chunks: tuple[int, ...]) -> float:
        """How many boxes reach into one of some chunks, on average."""
        visits = 1.0
        for n, size, chunk, count in zip(self.shape, self.block, chunks, self.counts, strict=False):
            n_chunks = -(-n // chunk)
            shared_edges = 1 if self.uneven else -(-n // math.lcm(size, chunk))
            visits *= (count + n_chunks - shared_edges) / n_chunks if n else 1
        return visits


def spans(n: int, most: int) -> list[range]:
    """At most `most` consecutive ranges of nearly equal length that cover range(n)."""
    count = max(1, min(n, most))
    return [range(n * i // count, n * (i + 1) // count) for i in range(count)]


def runs(items: range, length: int) -> list[range]:
    """Consecutive ranges of one length, but for the last."""
    return [items[start : start + length] for start in range(0, len(items), length)]


def grown(unit: Sequence[int], shape: tuple[int, ...], most: int) -> tuple[int, ...]:
    """A multiple of `unit` with up to `most` elements, which extends along the last axes first."""
    block = list(unit)
    for axis in reversed(range(len(shape))):
        block[axis] = min(max(1, shape[axis]), block[axis] * max(1, most // math.prod(block)))
    return tuple(block)
