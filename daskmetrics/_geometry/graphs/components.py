"""The connected parts of a graph whose edges come a block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.columns import Column, Columns, Describes
from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.labels import encode
from daskmetrics._core.table import pack
from daskmetrics._kernels import Array
from daskmetrics._kernels.components import tie

CONNECTED = Column(
    name="connected",
    kind="share",
    meaning="The share of its rows that lie in its largest connected part.",
    worse="lower",
    precedence=2,
)


def _circles(edges: Array) -> tuple[Array, Array]:
    """The rows of some edges, and the first of those that each can reach and be reached from."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows, places = encode(edges.ravel())
    ends, shape = tuple(places.reshape(2, -1)), (len(rows), len(rows))
    # This sums repeated edges on every SciPy. Left apart, they keep its search from ending.
    graph = coo_array((np.ones(edges.shape[1]), ends), shape=shape).tocsr()
    parts = connected_components(graph, connection="strong")[1]
    np.minimum.at(heads := np.full(parts.max() + 1, rows[-1]), parts, rows)
    return rows, heads[parts]


@dataclass(frozen=True)
class Parts:
    """Rows that are known to be connected have one *head*, the first of them.

    So edges shrink as they merge: only those that lead one way between two heads remain.
    """

    ties: Array
    """It has a line of rows that are no heads, and a line of their heads."""
    arrows: Array
    """It has a line of sources and a line of targets."""

    @classmethod
    def of(cls, n_rows: int, ends: tuple[Array, Array], directed: bool) -> Self:
        edges = np.array(ends, np.int32 if n_rows < 2**31 else np.int64)
        return cls.merge(
            n_rows, [cls(edges[:, :0], edges) if directed else cls(edges, edges[:, :0])]
        )

    @classmethod
    def merge(cls, n_rows: int, parts: Sequence[Self]) -> Self:
        every = np.arange(n_rows, dtype=parts[0].ties.dtype)
        heads = every.copy()

        def between_heads(edges: Array) -> Array:
            edges = heads[edges]
            return np.asarray(edges[:, edges[0] != edges[1]])

        for part in (part for part in parts if part.ties.size):
            tie(heads, *np.ascontiguousarray(part.ties))
        if (arrows := between_heads(np.hstack([part.arrows for part in parts]))).size:
            rows, firsts = _circles(arrows)
            heads[rows] = firsts
            heads[:] = heads[heads]
        distinct, rows = encode(pack(*between_heads(arrows)))[0], every[heads != every]
        arrows = np.array([distinct >> 32, distinct & 0xFFFFFFFF], every.dtype)
        return cls(np.array([rows, heads[rows]]), arrows)

    def largest(self, labels: Array, n_labels: int) -> Array:
        """The size of each label's largest part. `labels` has that of each row, and others too."""
        heads, counts = np.unique(self.ties[1], return_counts=True)
        np.maximum.at(largest := np.ones(n_labels, np.int64), labels[heads], counts + 1)
        return largest


@dataclass(frozen=True)
class Connected(Describes):
    labels: Array
    sizes: Array
    largest: Array

    @property
    def mean(self) -> float:
        if not len(self.sizes):
            raise Degenerate("no row is in a cluster")
        return float((self.largest / self.sizes).mean())

    def cluster_columns(self) -> Columns:
        return Columns(self.labels, self.sizes, {CONNECTED: self.largest / self.sizes})
