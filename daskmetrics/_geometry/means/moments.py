"""Each cluster's size, mean and scatter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.columns import Column, Columns, Coverage, Describes
from daskmetrics._core.features import (
    CACHED_VALUES,
    LARGEST,
    SMALLEST,
    are_zero,
    is_dense,
    not_finite,
    out_of_range,
    slabs,
    squared_norms,
    unit_rows,
)
from daskmetrics._core.labels import union
from daskmetrics._core.table import total_by
from daskmetrics._kernels import Array
from daskmetrics._kernels import moments as kernels

SPREAD = Column(
    name="spread",
    kind="number",
    meaning="The root-mean-square distance to its mean.",
    worse="higher",
    precedence=1,
    is_of_features=True,
)


@dataclass(frozen=True)
class Moments(Describes):
    """A cluster's mean is `centres + residuals`: one float would lose digits far from 0."""

    labels: Array
    sizes: Array
    centres: Array
    residuals: Array
    scatters: Array
    """The sum of squared distances to the mean."""
    zero_rows: Array
    """How many rows are all zeros and so have no direction. Only unit rows count them."""
    block_sizes: Array
    """How many rows each block contributed, in order."""
    n_noise: int = 0
    """Further rows that are in no cluster."""
    are_of_unit_rows: bool = False

    def n_clusters(self, n_noise: int) -> int:
        return self.k

    def cluster_columns(self) -> Columns | None:
        if self.are_of_unit_rows:
            return None
        return Columns(self.labels, self.sizes, {SPREAD: np.sqrt(self.variances)}, Coverage.ALL)

    @property
    def n(self) -> int:
        return int(self.sizes.sum())

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def d(self) -> int:
        return int(self.centres.shape[1])

    @property
    def variances(self) -> Array:
        variances: Array = self.scatters / self.sizes
        return variances

    @property
    def within(self) -> float:
        return float(self.scatters.sum())

    @property
    def between(self) -> float:
        between = sum(
            float(self.sizes[part] @ squared_norms(deviations))
            for part, deviations in self.deviations()
        )
        return between if between > 1e-28 * self.within else 0.0  # else, rounding of equal means

    def offsets(self, clusters: Array | slice, origin: Array) -> Array:
        """Some means, less a point that is near enough for the residuals to count."""
        offsets: Array = self.centres[clusters] - origin
        offsets += self.residuals[clusters]
        return offsets

    def deviations(self) -> Iterator[tuple[slice, Array]]:
        """Yields slabs of clusters, and each one's mean less the mean of all rows."""
        origin, parts = self.centres[self.sizes.argmax()], list(slabs(self.k, self.d))
        overall = sum(self.sizes[part] @ self.offsets(part, origin) for part in parts) / self.n
        return ((part, self.offsets(part, origin) - overall) for part in parts)

    @cached_property
    def _centre_norms(self) -> Array:
        return squared_norms(self.centres)

    def squares_to_means(self, X: Features, rows: Array, clusters: Array) -> Array:
        """The squared distance from each listed row to the mean of the cluster listed with it."""
        if is_dense(X):
            return kernels.squares_to_means(X, rows, clusters, self.centres, self.residuals)
        return kernels.sparse_squares_to_means(
            X.data,
            X.indices,
            X.indptr,
            rows,
            clusters,
            self.centres,
            self.residuals,
            self._centre_norms,
        )

    def check_scale(self) -> None:
        spread = np.sqrt(self.variances.max(initial=0))
        scale = max(self.centres.max(initial=0), -self.centres.min(initial=0), spread)
        if scale and not SMALLEST < scale < LARGEST:
            raise out_of_range()


def block_moments(unit: bool, block: Block) -> Moments:
    """The moments of one block, or of its rows scaled to length 1. Checks that X is finite."""
    labels, codes = block.clusters
    X, k = block.X, len(labels)
    with np.errstate(all="ignore"):
        summed = (_dense_sums if is_dense(X) else _sparse_sums)(X, codes, k, unit)
    sizes, anchors, offsets, scatters = summed
    if not np.isfinite(scatters).all():
        raise not_finite(block.X, block.positions)
    zero_rows = np.bincount(codes[are_zero(X)] if unit else codes[:0], minlength=k)
    centres, residuals = _split_means(anchors, offsets)
    return Moments(
        labels=labels,
        sizes=sizes,
        centres=centres,
        residuals=residuals,
        scatters=scatters,
        zero_rows=zero_rows,
        block_sizes=np.array([len(codes)]),
        n_noise=block.n_noise,
        are_of_unit_rows=unit,
    )


def moments_with_nan(unit: bool, block: Block) -> Moments:
    """A cluster with values that are not finite gets a scatter of NaN."""
    X = block.features
    if not is_dense(X) or (finite := np.isfinite(X)).all():
        return block_moments(unit, block)
    moments = block_moments(unit, replace(block, features=np.where(finite, X, 0)))
    moments.scatters[block.clusters[1][~np.isfinite(block.X).all(axis=1)]] = np.nan
    return moments


def _dense_sums(X: Array, codes: Array, k: int, unit: bool) -> tuple[Array, Array, Array, Array]:
    sizes, squares = np.zeros(k, np.int64), np.zeros(k)
    anchors, offsets = np.zeros((2, k, X.shape[1]))
    for slab in slabs(len(X), X.shape[1], CACHED_VALUES):
        rows = unit_rows(X[slab]) if unit else X[slab]
        kernels.sum_about_first(rows, codes[slab], sizes, anchors, offsets, squares)
    offsets /= sizes[:, None]
    return sizes, anchors, offsets, np.maximum(squares - sizes * squared_norms(offsets), 0)


def _sparse_sums(
    X: Features, codes: Array, k: int, unit: bool
) -> tuple[Array, Array, Array, Array]:
    X = unit_rows(X) if unit else X
    d, sizes = X.shape[1], np.bincount(codes, minlength=k)
    owners = np.repeat(codes, np.diff(X.indptr))
    places = owners.astype(np.int64) * d + X.indices
    anchors = total_by(places, X.data, k * d).reshape(k, d) / sizes[:, None]
    stored = X.data - anchors.reshape(-1)[places]
    unstored = sizes[:, None] - np.bincount(places, minlength=k * d).reshape(k, d)
    offsets = (total_by(places, stored, k * d).reshape(k, d) - unstored * anchors) / sizes[:, None]
    squares = total_by(owners, stored**2, k) + (unstored * anchors**2).sum(axis=1)
    return sizes, anchors, offsets, np.maximum(squares - sizes * squared_norms(offsets), 0)


def _split_means(anchors: Array, offsets: Array) -> tuple[Array, Array]:
    """Turns them into centres and residuals, in place."""
    for part in slabs(len(anchors), anchors.shape[1], CACHED_VALUES // 4):
        centres = anchors[part] + offsets[part]
        offsets[part] += anchors[part] - centres
        anchors[part] = centres
    return anchors, offsets


def merge_moments(parts: Sequence[Moments]) -> Moments:
    labels, places = union([part.labels for part in parts])
    k, d = len(labels), parts[0].d
    sizes, zero_rows, scatters = np.zeros(k, np.int64), np.zeros(k, np.int64), np.zeros(k)
    anchors, offsets = np.empty((k, d)), np.empty((k, d))
    for part, place in zip(parts, places, strict=True):
        summed = part.sizes, part.centres, part.residuals, part.scatters
        kernels.pool_means(summed, place, (sizes, anchors, offsets, scatters))
        zero_rows[place] += part.zero_rows
    centres, residuals = _split_means(anchors, offsets)
    return Moments(
        labels=labels,
        sizes=sizes,
        centres=centres,
        residuals=residuals,
        scatters=scatters,
        zero_rows=zero_rows,
        block_sizes=np.concatenate([part.block_sizes for part in parts]),
        n_noise=sum(part.n_noise for part in parts),
        are_of_unit_rows=parts[0].are_of_unit_rows,
    )
