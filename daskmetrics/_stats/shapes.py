"""The higher moments of each cluster that tighten the bounds on distances to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.bounds import certify_top_eigenvalue
from daskmetrics._kernels.moments import centre_members, group_rows
from daskmetrics._stats.block import Block
from daskmetrics._stats.moments import Moments

# For smaller clusters the variance, which also bounds the top eigenvalue, costs less in all.
_FEWEST_FOR_EIGENVALUE = 32
_MOST_FOR_EIGENVALUE = 4096


@dataclass(frozen=True)
class Shapes:
    """With v a member's offset from its cluster's mean, and Σ = E[v vᵀ]."""

    stretches: Array
    """At least the top eigenvalue of Σ."""
    skews: Array
    """E[v |v|²]."""
    unevenness: Array
    """Var |v|²."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The shapes of consecutive ranges of clusters."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class ShapeSums:
    """Sums for a range of clusters. Offsets are in units of their cluster's root scatter."""

    skews: Array
    unevenness: Array
    offsets: dict[int, Array]
    """Members not yet in `outer`. Fewer than d of them are smaller than their d × d sum."""
    outer: dict[int, Array]


def _wants_eigenvalue(moments: Moments) -> Array:
    order = np.minimum(moments.sizes, moments.d)
    variances = moments.variances
    fits_float32 = (variances > 1e-50) & (moments.scatters < 1e50)
    wanted: Array = (moments.sizes >= _FEWEST_FOR_EIGENVALUE) & fits_float32
    return wanted & (order > 4) & (order <= _MOST_FOR_EIGENVALUE)


def cost_in_distances(moments: Moments) -> float:
    """The arithmetic of the Gram matrices and their factors, as a number of distances."""
    sizes = moments.sizes[_wants_eigenvalue(moments)].astype(np.float64)
    order = np.minimum(sizes, moments.d)
    return float((sizes * order + order**3 / moments.d).sum() / 2)


def cluster_ranges(moments: Moments, budget: int) -> list[range]:
    """Ranges of clusters whose `ShapeSums` take about `budget` bytes each."""
    costs = 4 * moments.d * np.minimum(moments.sizes, 2 * moments.d) * _wants_eigenvalue(moments)
    groups = (np.cumsum(costs) - costs) // budget
    edges = [0, *(np.flatnonzero(np.diff(groups)) + 1).tolist(), moments.k]
    return list(map(range, edges[:-1], edges[1:]))


def sum_shapes(moments: Moments, clusters: range, block: Block) -> ShapeSums:
    order, starts = group_rows(block.codes(moments.labels), moments.k)
    sums = ShapeSums(np.zeros((len(clusters), moments.d)), np.zeros(len(clusters)), {}, {})
    wanted, variances = _wants_eigenvalue(moments), moments.variances
    for place in np.flatnonzero(np.diff(starts)[clusters.start : clusters.stop]).tolist():
        cluster = clusters[place]
        rows = order[starts[cluster] : starts[cluster + 1]]
        offsets = np.empty((len(rows), moments.d), np.float32)
        mean = moments.centres[cluster], moments.residuals[cluster]
        sums.unevenness[place] = centre_members(
            block.X, rows, *mean, variances[cluster], offsets, sums.skews[place]
        )
        if wanted[cluster]:
            offsets *= np.float32(moments.scatters[cluster] ** -0.5)
            _include(sums, place, offsets)
    return sums


def _include(sums: ShapeSums, place: int, offsets: Array) -> None:
    if place in sums.offsets:
        offsets = np.concatenate([sums.offsets.pop(place), offsets])
    if len(offsets) < offsets.shape[1]:
        sums.offsets[place] = offsets
    else:
        sums.outer[place] = sums.outer.get(place, 0) + offsets.T @ offsets


def merge_shape_sums(parts: Sequence[ShapeSums]) -> ShapeSums:
    skews, unevenness = sum(p.skews for p in parts), sum(p.unevenness for p in parts)
    merged = ShapeSums(np.asarray(skews), np.asarray(unevenness), {}, {})
    for part in parts:
        for place, outer in part.outer.items():
            merged.outer[place] = merged.outer.get(place, 0) + outer
    for place in sorted({place for part in parts for place in part.offsets}):
        pieces = [part.offsets[place] for part in parts if place in part.offsets]
        _include(merged, place, np.concatenate(pieces))
    return merged


def finish_shapes(moments: Moments, clusters: range, sums: ShapeSums) -> Shapes:
    span = slice(clusters.start, clusters.stop)
    shares = np.ones(len(clusters))
    for place in sums.offsets.keys() | sums.outer.keys():
        rest = sums.offsets.get(place, np.empty((0, moments.d), np.float32))
        # V Vᵀ and Vᵀ V have the same top eigenvalue.
        gram = sums.outer[place] + rest.T @ rest if place in sums.outer else rest @ rest.T
        # Room for float32 rounding in the Gram matrix and in its factor.
        slack = 1e-4 / len(gram) + 2e-7 * len(gram) ** 0.5
        shares[place] = certify_top_eigenvalue(gram, slack) * 1.01
    sizes = moments.sizes[span]
    return Shapes(
        shares * moments.variances[span], sums.skews / sizes[:, None], sums.unevenness / sizes
    )
