"""The rows that are nearest to some queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.features import joined_fields
from daskmetrics._kernels import Array

NO_ROW = -1


@dataclass(frozen=True)
class Nearest:
    """A line for each query, without the query itself. Of equally near rows, the earlier wins."""

    queries: Array
    """The position of each."""
    positions: Array
    """`NO_ROW` fills a line where there are too few rows."""
    squares: Array

    @classmethod
    def none(cls, queries: Array, size: int) -> Self:
        shape = len(queries), size
        return cls(queries, np.full(shape, NO_ROW), np.full(shape, np.inf))

    @classmethod
    def among(cls, parts: Sequence[Self]) -> Self:
        """From what the same queries found among different rows. The nearest comes first."""
        positions = np.hstack([part.positions for part in parts])
        squares, size = np.hstack([part.squares for part in parts]), parts[0].squares.shape[1]
        order = squares.argsort(axis=1)
        least = np.take_along_axis(squares, order[:, : size + 1], axis=1)
        tied = (least[:, 1:] == least[:, :-1]).any(axis=1)  # the quick sort leaves those to chance
        order[tied] = np.lexsort((positions[tied], squares[tied]), axis=1)
        return cls(
            parts[0].queries,
            np.take_along_axis(positions, order[:, :size], axis=1),
            least[:, :size].copy(),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Those of different queries."""
        return cls(**joined_fields(parts))

    def select(self, lines: Array | slice, size: int | None = None) -> Self:
        return type(self)(
            self.queries[lines], self.positions[lines, :size], self.squares[lines, :size]
        )
