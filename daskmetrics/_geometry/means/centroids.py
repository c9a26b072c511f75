"""Statistics that need the cluster means, and so a second pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.columns import Columns, Coverage, Describes, shown_sizes
from daskmetrics._core.features import CACHED_VALUES, dense, slabs
from daskmetrics._core.table import total_by
from daskmetrics._geometry.means.central import CENTRAL_ROW, CentralRows
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.means.screens import Screen, Screens
from daskmetrics._kernels import Array
from daskmetrics._kernels.moments import group_rows
from daskmetrics._kernels.nearest_means import compare_means


@dataclass(frozen=True)
class Separation(Describes):
    """How each cluster's mean lies among the others."""

    moments: Moments
    gaps: Array
    """The distance to the nearest other mean."""
    ratios: Array
    """The greatest (own radius + other's radius) / distance, over other means that differ."""
    central: CentralRows | None = None

    def cluster_columns(self) -> Columns | None:
        if self.central is None:
            return None
        moments = self.moments
        values = {CENTRAL_ROW: self.central.shown()}
        return Columns(moments.labels, shown_sizes(moments.masses), values, Coverage.ALL)

    def at(self, positions: Array) -> Self:
        return replace(self, central=self.central and self.central.at(positions))


@dataclass(frozen=True)
class Scatter:
    """The pooled scatter of rows about their cluster's mean."""

    moments: Moments
    within: Array

    @classmethod
    def unpack(cls, moments: Moments, triangle: Array) -> Self:
        from scipy.linalg import lapack

        upper = lapack.dtpttr(moments.d, triangle)[0]
        return cls(moments, upper + np.triu(upper, 1).T)

    @property
    def between(self) -> Array:
        between = np.zeros_like(self.within)
        for part, deviations in self.moments.deviations():
            between += (deviations.T * self.moments.masses[part]) @ deviations
        return between


def add(parts: Sequence[Array]) -> Array:
    return reduce(np.add, parts)


@dataclass(frozen=True)
class Radii:
    totals: Array
    """Each cluster's sum of distances to its mean."""
    central: CentralRows | None

    @classmethod
    def of(cls, moments: Moments, with_central: bool, block: Block) -> Self:
        codes = block.codes(moments.labels)
        rows = np.arange(len(codes), dtype=np.int32)
        if moments.centres.size > CACHED_VALUES:  # then each mean is best fetched only once
            rows, lengths = group_rows(codes, moments.k)[0], np.empty(len(codes))
            lengths[rows] = moments.squares_to_means(block.X, rows, codes[rows])
        else:
            lengths = moments.squares_to_means(block.X, rows, codes)
        np.sqrt(lengths, out=lengths)
        totals = total_by(
            codes, lengths if block.weights is None else lengths * block.weights, moments.k
        )
        return cls(
            totals, CentralRows.of(moments.k, codes, lengths, block) if with_central else None
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        central = [part.central for part in parts if part.central]
        return cls(
            add([part.totals for part in parts]), CentralRows.merge(central) if central else None
        )


def separate(screens: Screens, radii: Array, clusters: range) -> Array:
    """The gaps and ratios of some clusters, as two rows."""
    moments, found = screens.moments, np.empty((2, len(clusters)))
    # A little more than the radii, and never so little that a square underflows.
    reaches = np.where(radii > 0, np.maximum(radii * screens.scale * (1 + 1e-5), 1e-15), 0)

    def finish(screen: Screen, some: Array) -> Array:
        padded: Array = np.zeros(screen.width, screen.real)
        padded[: moments.k] = reaches
        screened = screen.bound(screens.means(some), np.zeros(moments.d), some)
        gaps, ratios, unfinished = compare_means(
            some, (moments.centres, moments.residuals, radii), padded, screened
        )
        found[:, some - clusters.start] = gaps, ratios
        return unfinished

    screens.search(np.arange(clusters.start, clusters.stop, dtype=np.int32), finish)
    return found


def pool_scatter(moments: Moments, block: Block) -> Array:
    """Gives the block's scatter as a packed upper triangle, which halves what is sent."""
    from scipy.linalg import blas, lapack

    codes, within = block.codes(moments.labels), np.zeros((moments.d, moments.d), order="F")
    for rows in slabs(len(codes), min(moments.d, 512)):
        offsets = dense(block.X[rows]) - moments.centres[codes[rows]]
        offsets -= moments.residuals[codes[rows]]
        if block.weights is not None:
            offsets *= np.sqrt(block.weights[rows, None])
        within = blas.dsyrk(1.0, offsets.T, 1.0, within, overwrite_c=True)
    packed: Array = lapack.dtrttp(within)[0]
    return packed


def gap_to_earlier_means(moments: Moments, block: Block) -> float:
    """The least distance from a row to the mean of a cluster that sorts before its own."""
    codes, least = block.codes(moments.labels), np.inf
    for slab in slabs(len(codes), moments.k):
        rows, clusters = np.array(np.nonzero(np.arange(moments.k) < codes[slab, None]), np.int32)
        least = moments.squares_to_means(block.X[slab], rows, clusters).min(initial=least)
    return float(np.sqrt(least))
