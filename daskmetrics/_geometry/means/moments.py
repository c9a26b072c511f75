"""Each cluster's size, mean and scatter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from daskmetrics._core.block import Block, Features
from daskmetrics._core.columns import Column, Columns, Coverage, Describes, shown_sizes
from daskmetrics._core.degenerate import check_cluster_count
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
    """The rows of each cluster, whatever they weigh."""
    centres: Array
    residuals: Array
    scatters: Array
    """The sum of squared distances to the mean."""
    zero_rows: Array
    """How many rows are all zeros and so have no direction. Only unit rows count them."""
    block_sizes: Array
    """How many rows each block contributed, in order."""
    n_noise: float = 0
    """The weight of further rows that are in no cluster."""
    are_of_unit_rows: bool = False
    feature_scatters: Array | None = None
    """The scatter within the clusters along each feature, where a report will need it."""
    weights: Array | None = None
    block_weights: Array | None = None
    """If rows have weights, their sums by cluster and by block."""
    are_single: Array | None = None
    """If singletons have weights, which clusters those are. Each stands for so many clusters."""
    are_of_numbers: bool = True
    """Whether the features are quantities. Otherwise the means only stand in."""

    def n_clusters(self, n_noise: int) -> int:
        return self.k

    def cluster_columns(self) -> Columns | None:
        if self.are_of_unit_rows or not self.are_of_numbers:
            return None
        return Columns(
            self.labels, shown_sizes(self.masses), {SPREAD: np.sqrt(self.variances)}, Coverage.ALL
        )

    @property
    def n(self) -> int:
        return int(self.sizes.sum())

    @property
    def masses(self) -> Array:
        """How many rows each cluster stands for."""
        return self.sizes if self.weights is None else self.weights

    @property
    def mass(self) -> float:
        return float(self.masses.sum())

    @property
    def peers(self) -> Array:
        """The same, but 0 for a singleton, whose copies are not in one cluster."""
        return self.masses if self.are_single is None else np.where(self.are_single, 0, self.masses)

    @property
    def copies(self) -> Array:
        """How many clusters each stands for."""
        if self.are_single is None:
            return np.ones(self.k, np.int64)
        return np.where(self.are_single, np.maximum(self.masses, 1), 1)

    @property
    def n_copies(self) -> float:
        count: float = self.copies.sum().item()
        return count

    def check_cluster_count(self) -> None:
        check_cluster_count(self.n_copies, np.maximum(self.sizes, self.masses).sum().item())

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def d(self) -> int:
        return int(self.centres.shape[1])

    @property
    def variances(self) -> Array:
        variances: Array = self.scatters / self.masses
        return variances

    @property
    def within(self) -> float:
        return float(self.scatters.sum())

    @property
    def between(self) -> float:
        between = sum(
            float(self.masses[part] @ squared_norms(deviations))
            for part, deviations in self.deviations()
        )
        return between if between > 1e-28 * self.within else 0.0  # else, rounding of equal means

    @cached_property
    def feature_variances(self) -> Array | None:
        """Those among all rows, if the scatters of features were summed."""
        if self.feature_scatters is None:
            return None
        between = sum(self.masses[part] @ gaps**2 for part, gaps in self.deviations())
        return np.asarray(np.maximum(self.feature_scatters + between, 0) / self.mass)

    def offsets(self, clusters: Array | slice, origin: Array) -> Array:
        """Some means, less a point that is near enough for the residuals to count."""
        offsets: Array = self.centres[clusters] - origin
        offsets += self.residuals[clusters]
        return offsets

    def deviations(self) -> Iterator[tuple[slice, Array]]:
        """Yields slabs of clusters, and each one's mean less the mean of all rows."""
        origin, parts = self.centres[self.masses.argmax()], list(slabs(self.k, self.d))
        overall = sum(self.masses[part] @ self.offsets(part, origin) for part in parts) / self.mass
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


def block_moments(unit: bool, block: Block, *, by_feature: bool = False) -> Moments:
    """The moments of one block, or of its rows scaled to length 1. Checks that X is finite."""
    labels, codes = block.clusters
    X, k, weights = block.X, len(labels), block.weights
    with np.errstate(all="ignore"):
        masses, anchors, offsets, squares, of_features = (
            _dense_sums(X, codes, weights, k, unit, by_feature)
            if is_dense(X)
            else _sparse_sums(X, codes, weights, k, unit)
        )
        scatters = np.maximum(squares - masses * squared_norms(offsets), 0)
        if by_feature:
            of_features -= np.einsum("i,ij,ij->j", masses, offsets, offsets)
    if not np.isfinite(scatters).all():
        raise not_finite(block.X, block.positions)
    zero = are_zero(X) if unit else slice(0)
    centres, residuals = _split_means(anchors, offsets)
    return Moments(
        labels=labels,
        sizes=masses.astype(np.int64) if weights is None else np.bincount(codes, minlength=k),
        centres=centres,
        residuals=residuals,
        scatters=scatters,
        zero_rows=total_by(
            codes[zero], np.ones(len(codes[zero])) if weights is None else weights[zero], k
        ),
        block_sizes=np.array([len(codes)]),
        n_noise=block.noise_weight,
        are_of_unit_rows=unit,
        feature_scatters=of_features if by_feature else None,
        weights=None if weights is None else masses,
        block_weights=None if weights is None else weights.sum(keepdims=True),
    )


def moments_with_nan(unit: bool, block: Block, *, by_feature: bool = False) -> Moments:
    """A cluster with values that are not finite gets a scatter of NaN."""
    X = block.features
    if not is_dense(X) or (finite := np.isfinite(X)).all():
        return block_moments(unit, block, by_feature=by_feature)
    moments = block_moments(
        unit, replace(block, features=np.where(finite, X, 0)), by_feature=by_feature
    )
    moments.scatters[block.clusters[1][~np.isfinite(block.X).all(axis=1)]] = np.nan
    return moments


def _dense_sums(
    X: Array, codes: Array, weights: Array | None, k: int, unit: bool, by_feature: bool
) -> tuple[Array, ...]:
    """Each cluster's weight, anchor, mean offset and squares, and the squares of each feature."""
    masses, (anchors, offsets) = np.zeros(k), np.zeros((2, k, X.shape[1]))
    sums = masses, anchors, offsets, np.zeros(k), np.zeros(X.shape[1] if by_feature else 0)
    for slab in slabs(len(X), X.shape[1], CACHED_VALUES):
        rows = unit_rows(X[slab]) if unit else X[slab]
        kernels.sum_about_first(rows, codes[slab], None if weights is None else weights[slab], sums)
    offsets /= masses[:, None]
    return sums


def _sparse_sums(
    X: Features, codes: Array, weights: Array | None, k: int, unit: bool
) -> tuple[Array, ...]:
    X, d = unit_rows(X) if unit else X, X.shape[1]
    weights = np.ones(len(codes)) if weights is None else weights
    owners, own_weights = (np.repeat(values, np.diff(X.indptr)) for values in (codes, weights))
    masses, places = total_by(codes, weights, k), owners.astype(np.int64) * d + X.indices

    def by_place(values: Array) -> Array:
        return total_by(places, values, k * d).reshape(k, d)

    anchors = by_place(own_weights * X.data) / masses[:, None]
    stored = X.data - anchors.reshape(-1)[places]
    unstored = masses[:, None] - by_place(own_weights)
    offsets = (by_place(own_weights * stored) - unstored * anchors) / masses[:, None]
    of_stored, of_unstored = own_weights * stored**2, unstored * anchors**2
    squares = total_by(owners, of_stored, k) + of_unstored.sum(axis=1)
    by_feature = total_by(X.indices, of_stored, d) + of_unstored.sum(axis=0)
    return masses, anchors, offsets, squares, by_feature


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
    sizes, (masses, zero_rows, scatters) = np.zeros(k, np.int64), np.zeros((3, k))
    anchors, offsets, by_feature = np.empty((k, d)), np.empty((k, d)), np.zeros(d)
    for part, place in zip(parts, places, strict=True):
        summed = part.masses.astype(np.float64), part.centres, part.residuals, part.scatters
        kernels.pool_means(summed, place, (masses, anchors, offsets, scatters, by_feature))
        sizes[place] += part.sizes
        zero_rows[place] += part.zero_rows
    centres, residuals = _split_means(anchors, offsets)
    of_features = [part.feature_scatters for part in parts if part.feature_scatters is not None]
    of_blocks = [part.block_weights for part in parts if part.block_weights is not None]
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
        feature_scatters=sum(of_features, by_feature) if of_features else None,
        weights=None if parts[0].weights is None else masses,
        block_weights=np.concatenate(of_blocks) if of_blocks else None,
    )
