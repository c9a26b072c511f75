"""Which clusters can be nearest to a row. docs/design.md shows why the rest need no distances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.features import CACHED_VALUES, is_dense, slabs, squared_norms
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.queries import Queries, Wanted
from daskmetrics._geometry.pairs.shapes import Shapes
from daskmetrics._kernels import Array
from daskmetrics._kernels.bounds import list_candidates, narrow_candidates
from daskmetrics._kernels.lanes import MOST_LANES
from daskmetrics._kernels.moments import group_rows

_RUN = 256
_MOST_COUNTED = 1e8  # pairs of row and cluster
_SAMPLED_SHARE = 1 / 16


@dataclass(frozen=True)
class Bounds:
    moments: Moments
    variances: Array
    shapes: Shapes
    origin: Array
    """Rows and means are taken from it, which keeps their products small."""
    is_sparse: bool = False

    @classmethod
    def for_distances(cls, moments: Moments, shapes: Shapes) -> Self:
        return cls(moments, moments.variances, shapes, np.median(moments.centres, axis=0))

    @classmethod
    def for_sparse_squares(cls, moments: Moments, variances: Array) -> Self:
        """The mean of squared distances is known, so only rounding separates its bounds."""
        points = Shapes.of_points(moments.k, 0)
        return cls(moments, variances, points, np.zeros(moments.d), is_sparse=True)

    @cached_property
    def _screen(self) -> "_Screen":
        return _Screen.of(self)

    def candidates(self, X: Features, own: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yields each row's own cluster and any that may be nearest, a slab of rows at a time.

        The first two arrays are pairs of a row and a cluster. The third has, for each row of the
        slab, an upper bound on the square of its least mean distance.
        """
        screen, shapes, (d, k) = self._screen, self.shapes, self._screen.columns.shape
        width = max(k, d) if is_dense(X) else k
        parts = list(slabs(len(own), width, max(CACHED_VALUES, min(128 * width, 1 << 21))))
        rows, clusters = np.empty((2, parts[0].stop * k if parts else 0), np.int32)
        for slab in parts:
            offsets = X[slab]
            if is_dense(X):
                offsets = np.empty(offsets.shape, screen.columns.dtype)
                np.subtract(X[slab], self.origin, out=offsets, casting="same_kind")
            ceilings = np.empty(slab.stop - slab.start)
            with np.errstate(over="ignore", invalid="ignore"):
                products, norms = offsets @ screen.columns, squared_norms(offsets)
            n_pairs = list_candidates(
                products,
                norms,
                own[slab],
                screen.terms,
                screen.rounding,
                (offsets, screen.skews, screen.leans, shapes.stretches, shapes.unevenness)
                if shapes.skews.size
                else None,
                (rows, clusters, ceilings),
                self.moments.k,
            )
            yield rows[:n_pairs] + slab.start, clusters[:n_pairs].copy(), ceilings

    def wanted(self, queries: Queries, most: float = np.inf) -> Iterator[tuple[Wanted, Array]]:
        """Yields the entries that the bounds leave, for about `most` candidates at a time.

        With them comes each entry's variance of squared distances, which is NaN where the
        cluster's covariance is not kept.
        """
        held: list[tuple[Array, Array, Array]] = []
        first = end = n_held = 0
        for found in self.candidates(queries.X, queries.own):
            held.append(found)
            end, n_held = end + len(found[2]), n_held + len(found[0])
            if n_held >= most or end == len(queries):
                rows, clusters, ceilings = map(np.concatenate, zip(*held, strict=True))
                order, starts = group_rows(clusters, self.moments.k)
                entries = rows.take(order) - first
                del rows, clusters, order, held[:]
                wanted = Wanted(queries.select(slice(first, end)), entries, starts)
                yield self._narrowed(wanted, ceilings)
                first, n_held = end, 0

    def _narrowed(self, wanted: Wanted, ceilings: Array) -> tuple[Wanted, Array]:
        moments, shapes, queries = self.moments, self.shapes, wanted.queries
        if not len(shapes.covariances):
            return wanted, np.broadcast_to(np.nan, len(wanted.rows))
        rows, starts, spreads = narrow_candidates(
            queries.X,
            queries.own,
            wanted.rows,
            wanted.starts,
            ceilings,
            (moments.centres, moments.residuals, self.variances),
            (shapes.has_covariance, shapes.covariances, shapes.skews),
            (shapes.unevenness, shapes.radii),
        )
        return Wanted(queries, rows, starts), spreads


@dataclass(frozen=True)
class _Screen:
    """The clusters as `list_candidates` takes them, in float32 if that lets few more through."""

    columns: Array
    terms: Array
    skews: Array
    leans: Array
    rounding: float

    @classmethod
    def of(cls, bounds: Bounds) -> Self:
        moments, shapes, variances = bounds.moments, bounds.shapes, bounds.variances
        k, d, parts = moments.k, moments.d, list(slabs(moments.k, moments.d, CACHED_VALUES))
        norms = np.concatenate([squared_norms(moments.offsets(p, bounds.origin)) for p in parts])
        usual = np.median(variances[variances > 0]) if variances.any() else 0.0
        in_range = usual > 1e-8 and (norms + variances).max() < 1e10
        coarse = in_range and (d + 16) * 2.0**-23 * norms.max() < 3e-4 * usual
        real = np.float32 if coarse and not bounds.is_sparse else np.float64
        columns, terms = (np.zeros((n, k + -k % MOST_LANES), real) for n in (d, 4))
        loose, leans = shapes.without_skews(variances), np.zeros(k)
        terms[:, :k] = norms, variances, 4 * loose.stretches, loose.unevenness
        terms[1, k:] = np.inf
        for part in parts:
            means = moments.offsets(part, bounds.origin)
            columns[:, part] = means.T
            if shapes.skews.size:
                leans[part] = np.einsum("ij,ij->i", means, shapes.skews[part])
        rounding = (d + 16) * float(np.finfo(real).eps)
        return cls(columns, terms, shapes.skews.astype(real), leans, rounding)


@dataclass(frozen=True)
class Workload:
    """Estimates what the bounds leave to compute."""

    n_distances: float
    densest: float
    """The most candidates per row in any run of rows."""


def block_workload(bounds: Bounds, block: Block) -> Workload:
    moments = bounds.moments
    share = _SAMPLED_SHARE if moments.n * moments.k > _MOST_COUNTED else 1
    return count_workload(bounds, Queries.of(moments.labels, block), share)


def count_workload(bounds: Bounds, queries: Queries, share: float = 1) -> Workload:
    """Counts a share of the rows, since a full count would take as long as the bounds do."""
    some = queries.select(queries.draws(seed=0, stream=0) < share) if share < 1 else queries
    per_row, n_distances = np.zeros(len(some), np.int64), 0.0
    for rows, clusters, _ in bounds.candidates(some.X, some.own):
        np.add.at(per_row, rows, 1)
        n_distances += bounds.moments.sizes[clusters].sum(dtype=np.float64)
    runs = np.bincount(np.arange(len(some)) // _RUN, per_row)
    return Workload(n_distances / share, runs.max(initial=0) / max(1, min(_RUN, len(some))))


def merge_workloads(parts: Sequence[Workload]) -> Workload:
    return Workload(sum(p.n_distances for p in parts), max(1, *(p.densest for p in parts)))
