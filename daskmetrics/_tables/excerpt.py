"""The part of a contingency table that is worth showing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._core.labels import among
from daskmetrics._core.table import Table
from daskmetrics._kernels import Array


def largest(values: Array, most: int) -> Array:
    """The places of the greatest values, greatest first, and in order where they tie."""
    return np.argsort(-values, kind="stable")[:most]


def fitting(counts: Array, most: int) -> tuple[int, Array]:
    """How many of the first rows fit, with the two fullest cells of each, and which columns."""
    columns: dict[int, None] = {}
    n_rows = 0
    for row in counts[:most]:
        more = columns | dict.fromkeys(at for at in largest(row, 2).tolist() if row[at])
        if len(more) > most and n_rows:
            break
        columns, n_rows = more, n_rows + 1
    totals = counts[:n_rows].sum(axis=0)
    columns |= dict.fromkeys(at for at in largest(totals, most).tolist() if totals[at])
    return n_rows, np.array(list(columns)[:most], np.int64)


@dataclass(frozen=True)
class Excerpt:
    """Some classes, and the clusters that hold most of them."""

    true_labels: list[Any]
    pred_labels: list[Any]
    counts: list[list[int]]
    true_sizes: list[int]
    shape: list[int]
    """The shape of the whole table."""
    worst_first: bool = False
    """Whether the classes were chosen for their errors, and not only for their size."""

    @classmethod
    def around(cls, table: Table, suspects: Sequence[Any], most: int) -> Self:
        """The classes named, in that order, and then the largest."""
        sizes, named = table.true_sizes(), np.flatnonzero(among(table.true_labels, suspects))
        places = dict(zip(table.true_labels[named].tolist(), named.tolist(), strict=True))
        first = [places[name] for name in suspects if name in places]
        rows = np.array(list(dict.fromkeys([*first, *largest(sizes, most).tolist()]))[:most])
        band = table.sparse()[rows]
        # A class may lie in millions of clusters, of which only its fullest can be shown.
        cells = map(slice, band.indptr, band.indptr[1:])
        fullest = [band.indices[own][largest(band.data[own], most)] for own in cells]
        candidates = np.unique(np.concatenate(fullest))
        counts = band[:, candidates].toarray()
        (n_rows, columns), shown = fitting(counts, most), table.shown()
        return cls(
            shown.true_labels[rows[:n_rows]].tolist(),
            shown.pred_labels[candidates[columns]].tolist(),
            counts[:n_rows, columns].tolist(),
            sizes[rows[:n_rows]].tolist(),
            list(table.shape),
            bool(first),
        )

    @classmethod
    def of(cls, table: Table, most: int) -> Self:
        """The largest classes, with matches on the diagonal."""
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
