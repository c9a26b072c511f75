"""How the other side of a contingency table divides each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskmetrics._core.labels import union
from daskmetrics._core.makeup import SELVES, SURPRISE
from daskmetrics._core.table import Table, total_by
from daskmetrics._kernels import Array


def surprise_of(parts: Array, wholes: Array) -> Array:
    """ln(whole / part), accurate also when a part is nearly the whole."""
    surprise: Array = np.log1p((wholes - parts) / parts)
    return surprise


@dataclass(frozen=True)
class Mixtures:
    """For each cluster of one side, how the other side divides it."""

    labels: Array
    sizes: Array
    entropies: Array
    """The cluster's size times the entropy of its parts, in nats."""
    squares: Array
    """The sum of the squared sizes of its parts."""
    largest: Array

    @classmethod
    def of(cls, labels: Array, groups: Array, counts: Array, parts: Array | None = None) -> Self:
        """Each count is one part, unless the size of its `parts` is given."""
        k, parts = len(labels), counts if parts is None else parts
        sizes = total_by(groups, counts, k)
        largest = np.zeros(k, counts.dtype)
        np.maximum.at(largest, groups, parts)
        entropies = total_by(groups, counts * surprise_of(parts, sizes[groups]), k)
        squares = total_by(groups, np.multiply(counts, parts, dtype=np.float64), k)
        return cls(labels, sizes, entropies, squares, largest)

    @classmethod
    def of_side(cls, table: Table, by_true: bool = True) -> Self:
        side = (table.true_labels, table.rows) if by_true else (table.pred_labels, table.columns)
        mixtures = cls.of(*side, table.counts, parts := table.part_sizes())
        if table.is_fractional and table.makeup is not None and any(table.singletons):
            # The parts of a cell of singletons differ in size, and the largest stood for all.
            single, k, groups = table.single_cells(), len(side[0]), side[1]
            surprise = table.makeup[:, SURPRISE] + table.counts * np.log(parts)
            squares = np.where(single, table.makeup[:, SELVES], table.counts**2)
            entropies = mixtures.entropies + total_by(groups[single], surprise[single], k)
            return replace(
                mixtures, entropies=entropies.clip(0), squares=total_by(groups, squares, k)
            )
        return mixtures

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Join records of disjoint sets of cells."""
        labels, places = union([part.labels for part in parts])
        joined = cls.of(labels, np.concatenate(places), np.concatenate([p.sizes for p in parts]))
        squares, largest = np.zeros(len(labels)), np.zeros_like(joined.sizes)
        for part, place in zip(parts, places, strict=True):
            joined.entropies[place] += part.entropies
            squares[place] += part.squares
            largest[place] = np.maximum(largest[place], part.largest)
        return cls(labels, joined.sizes, joined.entropies, squares, largest)

    def select(self, chosen: Array) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))
