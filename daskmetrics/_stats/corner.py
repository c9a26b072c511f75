"""The part of a contingency table that is worth showing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._stats.table import Table


def largest(values: Array, most: int) -> Array:
    """The places of the greatest values, greatest first, and in order where they tie."""
    return np.argsort(-values, kind="stable")[:most]


@dataclass(frozen=True)
class Corner:
    """The largest classes and the clusters that hold most of them, matches on the diagonal."""

    true_labels: list[Any]
    pred_labels: list[Any]
    counts: list[list[int]]
    true_sizes: list[int]
    shape: list[int]
    """Of the whole table."""

    @classmethod
    def of(cls, table: Table, most: int) -> Self:
        from scipy.optimize import linear_sum_assignment

        sizes = table.true_sizes()
        rows = largest(sizes, most)
        band = table.sparse()[rows]
        columns = largest(np.asarray(band.sum(axis=0)).ravel(), most)
        counts = band[:, columns].toarray()
        matched = linear_sum_assignment(counts, maximize=True)
        down, across = (
            np.concatenate([first, np.setdiff1d(np.arange(length), first)])
            for first, length in zip(matched, counts.shape, strict=True)
        )
        return cls(
            table.true_labels[rows[down]].tolist(),
            table.pred_labels[columns[across]].tolist(),
            counts[down][:, across].tolist(),
            sizes[rows[down]].tolist(),
            list(table.shape),
        )
