"""Which chunks of a stored array are absent, and a sample of the others."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._io.source import Region, Source
from daskmetrics._kernels import Array

IMPLAUSIBLE = 1e-6
"""Absent chunks are refused if a complete array would lack them with a lower chance."""
_SAMPLED_VALUES, _FEWEST_SAMPLED, _MOST_SAMPLED = 2**23, 4, 64

Place = tuple[int, ...]
"""The number of a chunk along each axis."""


@dataclass(frozen=True)
class ChunkMap:
    source: Source
    absent: Array
    """A bool for each chunk."""
    fill: Any

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        return tuple(map(min, self.source.chunks or self.source.shape, self.source.shape))

    @property
    def n_sampled(self) -> int:
        """How many chunks one sample may take."""
        fitting = _SAMPLED_VALUES // math.prod(self.chunk_shape)
        return max(_FEWEST_SAMPLED, min(_MOST_SAMPLED, fitting))

    def region(self, place: Place) -> Region:
        axes = zip(place, self.chunk_shape, self.source.shape, strict=True)
        return tuple(slice(at * size, min(n, (at + 1) * size)) for at, size, n in axes)

    def read(self, region: Region) -> Array:
        return np.asarray(self.source.read(region, Counter()))

    def is_fill(self, values: Array) -> Array:
        blank: Array = np.isnan(values) if self.fill != self.fill else values == self.fill
        return blank

    def sample(self, chosen: Array) -> list[Place]:
        """Pick evenly spaced chunks among those that are marked in `chosen`."""
        return [self.place(number) for number in spread(np.flatnonzero(chosen), self.n_sampled)]

    def place(self, number: int) -> Place:
        return tuple(map(int, np.unravel_index(number, self.absent.shape)))


def spread(numbers: Array, most: int) -> list[int]:
    """Pick up to `most` evenly spaced numbers, from the first to the last."""
    picks = np.linspace(0, len(numbers) - 1, min(most, len(numbers))).round().astype(int)
    return list(map(int, numbers[picks]))


def grid_shape(shape: tuple[int, ...], chunks: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-n // size) for n, size in zip(shape, chunks, strict=True))
