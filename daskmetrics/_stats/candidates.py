"""Which clusters can be nearest to a row. docs/design.md shows why the rest need no distances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.bounds import list_candidates
from daskmetrics._stats.block import Block, Features
from daskmetrics._stats.features import CACHED_VALUES, is_dense, slabs, squared_norms
from daskmetrics._stats.moments import Moments
from daskmetrics._stats.shapes import Shapes

_MARGIN = 1e-6  # far above the rounding of the moments, far below what would cost time


@dataclass(frozen=True)
class Bounds:
    origin: Array
    means: Array
    """Relative to `origin`, which keeps the products small."""
    variances: Array
    shapes: Shapes

    @classmethod
    def for_distances(cls, moments: Moments, shapes: Shapes) -> Self:
        origin = np.median(moments.centres, axis=0)
        return cls(origin, moments.centres - origin + moments.residuals, moments.variances, shapes)

    @classmethod
    def for_squares(cls, moments: Moments, variances: Array, sparse: bool) -> Self:
        """The mean of squared distances is known, so only rounding separates its bounds."""
        origin = np.zeros(moments.d) if sparse else np.median(moments.centres, axis=0)
        nothing = np.zeros(moments.k)
        shapes = Shapes(nothing, np.zeros((0, 0)), nothing)
        return cls(origin, moments.centres - origin + moments.residuals, variances, shapes)

    @cached_property
    def _mean_norms(self) -> Array:
        return squared_norms(self.means)

    def candidates(self, X: Features, own: Array) -> Iterator[tuple[Array, Array]]:
        """Pairs of row and cluster: the row's own, and any that may be nearest. Slab by slab."""
        (k, d), shapes = self.means.shape, self.shapes
        columns = self.means.T if is_dense(X) else np.ascontiguousarray(self.means.T)
        width = max(k, d) if is_dense(X) else k
        for slab in slabs(len(own), width, max(CACHED_VALUES, min(64 * width, 1 << 21))):
            offsets = X[slab] - self.origin if is_dense(X) else X[slab]
            products = offsets @ columns
            rows, clusters = np.empty((2, products.size), np.int32)
            listed = list_candidates(
                products,
                squared_norms(offsets),
                own[slab],
                self._mean_norms,
                self.variances,
                shapes.stretches,
                shapes.unevenness,
                (d + 8) * 2.0**-51,
                _MARGIN,
                rows,
                clusters,
                offsets if shapes.skews.size else None,
                self.means,
                shapes.skews,
            )
            yield rows[:listed] + slab.start, clusters[:listed].copy()


@dataclass(frozen=True)
class Workload:
    """What the bounds leave to compute."""

    n_distances: float
    densest: float
    """The most candidates per row in any run of `RUN` rows."""


RUN = 256


def block_workload(moments: Moments, bounds: Bounds, block: Block) -> Workload:
    return count_workload(moments, bounds, block.X, block.codes(moments.labels))


def count_workload(moments: Moments, bounds: Bounds, X: Features, own: Array) -> Workload:
    per_row, n_distances = np.zeros(len(own), np.int64), 0.0
    for rows, clusters in bounds.candidates(X, own):
        np.add.at(per_row, rows, 1)
        n_distances += moments.sizes[clusters].sum(dtype=np.float64)
    runs = np.bincount(np.arange(len(own)) // RUN, per_row)
    return Workload(n_distances, runs.max(initial=0) / max(1, min(RUN, len(own))))


def merge_workloads(parts: Sequence[Workload]) -> Workload:
    return Workload(sum(p.n_distances for p in parts), max(p.densest for p in parts))
