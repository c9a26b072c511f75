"""The higher moments of each cluster that tighten the bounds on distances to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.features import joined_fields, squared_norms
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._kernels import Array
from daskmetrics._kernels.moments import centre_members, group_rows

_FEWEST_FOR_EIGENVALUE = 32
_MOST_FOR_EIGENVALUE = 4096
_EIGENVALUE_DISTANCES = 100_000  # what the least takes, as a number of distances
_MOST_COVARIANCE_VALUES = 2**23
_START = np.sin(np.arange(1, _MOST_FOR_EIGENVALUE + 1) ** 2).astype(np.float32)


@dataclass(frozen=True)
class Shapes:
    """Each cluster has these. Below, v is a member's offset from the mean, and Σ = E[v vᵀ]."""

    stretches: Array
    """At least the top eigenvalue of Σ."""
    skews: Array
    """E[v |v|²]."""
    unevenness: Array
    """Var |v|²."""
    radii: Array
    """The greatest |v|."""
    has_covariance: Array
    covariances: Array
    """Σ over its trace, for the clusters that have one."""

    @classmethod
    def of_points(cls, k: int, d: int) -> Self:
        zeros, none = np.zeros(k), np.empty((0, d, d), np.float32)
        return cls(
            stretches=zeros,
            skews=np.zeros((k, d)),
            unevenness=zeros,
            radii=zeros,
            has_covariance=np.zeros(k, bool),
            covariances=none,
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The shapes of consecutive ranges of clusters."""
        return cls(**joined_fields(parts))

    def without_skews(self, variances: Array) -> Self:
        """Looser shapes that keep no vectors. They allow for a skew in any direction."""
        # 4 |skew| |u| is at most 2 |skew| (|u|² / r + r), for any r.
        k, skews, reach = len(variances), 2 * np.sqrt(squared_norms(self.skews)), np.sqrt(variances)
        slopes = np.divide(skews, reach, out=np.zeros(k), where=reach > 0)
        return replace(
            self.of_points(k, 0),
            stretches=self.stretches + slopes / 4,
            unevenness=self.unevenness + skews * reach,
            radii=self.radii,
        )


@dataclass(frozen=True)
class ShapeSums:
    """Sums for a range of clusters. Offsets are in units of their cluster's root scatter."""

    skews: Array
    unevenness: Array
    greatest_squares: Array
    offsets: dict[int, Array]
    """Members not yet in `outer`. Fewer than d of them are smaller than their d × d sum."""
    outer: dict[int, Array]


@dataclass(frozen=True)
class Survey:
    """What is worth finding out about each cluster. The variance bounds the eigenvalue for free."""

    moments: Moments
    wants_eigenvalue: Array
    wants_covariance: Array
    keeps_skews: bool
    """They take half as much room as the means."""

    @classmethod
    def of(
        cls, moments: Moments, n_queries: int, rows_per_feature: int, *, keeps_skews: bool
    ) -> Self:
        """A covariance costs each query d distances, so a cluster must have several times those."""
        sizes, d = moments.sizes, moments.d
        repays = (sizes > 2) & (sizes * float(n_queries) > 5 * _EIGENVALUE_DISTANCES)
        fits_float32 = (
            (moments.variances > 1e-50) & (moments.scatters < 1e50) & (moments.scatters > 1e-200)
        )
        eigenvalue = (repays | (sizes >= _FEWEST_FOR_EIGENVALUE)) & fits_float32
        eigenvalue &= np.minimum(sizes, d) <= _MOST_FOR_EIGENVALUE
        covariance = eigenvalue & (sizes >= rows_per_feature * max(d, 32))
        covariance[np.argsort(-sizes, kind="stable")[_MOST_COVARIANCE_VALUES // d**2 :]] = False
        return cls(moments, eigenvalue, covariance, keeps_skews)

    @property
    def n_distances(self) -> float:
        """The arithmetic of the Gram matrices and their factors, as a number of distances."""
        sizes = self.moments.sizes[self.wants_eigenvalue].astype(np.float64)
        order = np.minimum(sizes, self.moments.d)
        return float((sizes * order + order**3 / self.moments.d).sum() / 2)

    @property
    def n_bytes(self) -> Array:
        """The bytes that each cluster takes in a `ShapeSums`."""
        sizes, d = self.moments.sizes, self.moments.d
        n_bytes: Array = np.where(self.wants_eigenvalue, 4 * d * np.minimum(sizes, 2 * d), 0)
        return n_bytes + 8 * d


def sum_shapes(survey: Survey, clusters: range, block: Block) -> ShapeSums:
    moments, span = survey.moments, slice(clusters.start, clusters.stop)
    order, starts = group_rows(block.codes(moments.labels), moments.k)
    starts, wanted = starts[clusters.start : clusters.stop + 1], survey.wants_eigenvalue[span]
    counts = np.where(wanted, np.diff(starts), 0)
    scales = np.where(wanted, moments.scatters[span], np.inf) ** -0.5
    offsets = np.empty((counts.sum(), moments.d), np.float32)
    means = moments.centres[span], moments.residuals[span], moments.variances[span]
    skews, unevenness, squares = centre_members(
        block.X, block.weights, order, starts, means, scales, offsets
    )
    sums = ShapeSums(skews, unevenness, squares, offsets={}, outer={})
    places, ends = np.flatnonzero(counts).tolist(), np.cumsum(counts[counts > 0]).tolist()
    for place, first, end in zip(places, [0, *ends], ends, strict=False):
        _include(sums, place, offsets[first:end].copy())
    return sums


def _include(sums: ShapeSums, place: int, offsets: Array) -> None:
    if len(offsets) < offsets.shape[1]:
        sums.offsets[place] = offsets
    else:
        sums.outer[place] = sums.outer.get(place, 0) + offsets.T @ offsets


def merge_shape_sums(parts: Sequence[ShapeSums]) -> ShapeSums:
    skews, unevenness = sum(p.skews for p in parts), sum(p.unevenness for p in parts)
    squares = np.max([part.greatest_squares for part in parts], axis=0)
    merged = ShapeSums(np.asarray(skews), np.asarray(unevenness), squares, offsets={}, outer={})
    for part in parts:
        for place, outer in part.outer.items():
            merged.outer[place] = merged.outer.get(place, 0) + outer
    for place in sorted({place for part in parts for place in part.offsets}):
        pieces = [part.offsets[place] for part in parts if place in part.offsets]
        _include(merged, place, np.concatenate(pieces))
    return merged


def finish_shapes(survey: Survey, clusters: range, sums: ShapeSums) -> Shapes:
    moments, span = survey.moments, slice(clusters.start, clusters.stop)
    shares, kept, d = np.ones(len(clusters)), survey.wants_covariance[span], moments.d
    covariances = []
    for place in sorted(sums.offsets.keys() | sums.outer.keys()):
        rest = sums.offsets.get(place, np.empty((0, d), np.float32))
        # V Vᵀ and Vᵀ V have the same top eigenvalue.
        gram = sums.outer[place] + rest.T @ rest if place in sums.outer else rest @ rest.T
        # Room for float32 rounding in the Gram matrix and in its factor.
        slack = 1e-4 / len(gram) + 2e-7 * len(gram) ** 0.5
        shares[place] = certify_top_eigenvalue(gram, slack) * 1.01
        if kept[place]:
            covariances.append(gram)
    shapes = Shapes(
        shares * moments.variances[span],
        sums.skews / moments.masses[span, None],
        sums.unevenness / moments.masses[span],
        np.sqrt(sums.greatest_squares),
        kept,
        np.array(covariances, np.float32).reshape(-1, d, d),
    )
    return shapes if survey.keeps_skews else shapes.without_skews(moments.variances[span])


def certify_top_eigenvalue(gram: Array, slack: float) -> float:
    """A proven upper bound on the top eigenvalue of a float32 Gram matrix whose trace is 1.

    Power iteration guesses it from below, and a Cholesky factor of `guess·I - gram` exists only
    if the guess is above every eigenvalue.
    """
    from scipy.linalg import blas, lapack

    size, vector = len(gram), _START[: len(gram)]
    for _ in range(4):  # three products shrink it by at most size³, which float32 can hold
        vector = gram.dot(gram.dot(gram.dot(vector)))
        vector /= max(blas.snrm2(vector), 1e-30)
    guess = 1.12 * max(blas.snrm2(gram.dot(vector)), 1 / size)
    while guess < 1:
        shifted = -gram
        shifted.flat[:: size + 1] += guess
        if not lapack.spotrf(shifted.T, lower=True, clean=False, overwrite_a=True)[1]:
            return float(guess * (1 + slack * size) + slack)
        guess *= 1.25
    return 1 + slack
