"""Per-cluster sums over rows of features. Every sum is float64.

A cluster's mean is held as `centre + residual`, so that no digit is lost far from the origin.
"""

import math

import numpy as np

from daskmetrics._kernels import Array, plain
from daskmetrics._kernels.compiler import filling_kernel, helper, kernel, or_in_numpy


@or_in_numpy(plain.group_rows)
def group_rows(codes: Array, k: int) -> tuple[Array, Array]:
    """The rows in a stable order by cluster, and where each cluster starts."""
    order, starts = np.empty(len(codes), np.int32), np.zeros(k + 2, np.int64)
    _group_rows(codes, order, starts)
    return order, starts[:-1]


@filling_kernel
def _group_rows(codes: Array, order: Array, starts: Array) -> None:
    """Each start lies one place late, and has become the next one's when its rows are filled in."""
    for row in range(len(codes)):
        starts[codes[row] + 2] += 1
    for cluster in range(2, len(starts)):
        starts[cluster] += starts[cluster - 1]
    for row in range(len(codes)):
        order[starts[codes[row] + 1]] = row
        starts[codes[row] + 1] += 1


@or_in_numpy(plain.sum_about_first)
@filling_kernel
def sum_about_first(
    X: Array, codes: Array, weights: Array | None, sums: tuple[Array, Array, Array, Array, Array]
) -> None:
    """Weigh each cluster's rows, keep its first, and add up offsets and squares from that row.

    The squares are summed by cluster, and also by feature unless that array is empty.
    """
    (totals, anchors, offsets, squares, by_feature), d = sums, X.shape[1]
    for row in range(len(X)):
        cluster, weight = codes[row], 1.0 if weights is None else weights[row]
        if totals[cluster] == 0:
            for f in range(d):
                anchors[cluster, f] = X[row, f]
        totals[cluster] += weight
        square = 0.0
        for f in range(d):
            offset = X[row, f] - anchors[cluster, f]
            offsets[cluster, f] += weight * offset
            if len(by_feature):
                by_feature[f] += weight * offset * offset
            square += offset * offset
        squares[cluster] += weight * square


@or_in_numpy(plain.pool_means)
def pool_means(
    part: tuple[Array, Array, Array, Array], places: Array, pool: tuple[Array, ...]
) -> None:
    """Adds the sizes, centres, residuals and scatters of a part to those at `places` in a pool.

    The pool keeps each cluster's first centre, and the mean's offset from that. Its last array
    takes what the gaps between the means add to the scatter of each feature.
    """
    _pool_means(part, places, pool, np.empty(part[1].shape[1]))


@filling_kernel
def _pool_means(
    part: tuple[Array, ...], places: Array, pool: tuple[Array, ...], coarse: Array
) -> None:
    (sizes, centres, residuals, scatters), (totals, anchors, offsets, squares, by_feature) = (
        part,
        pool,
    )
    d = len(coarse)
    for i in range(len(places)):
        j = places[i]
        if totals[j] == 0:
            for f in range(d):
                anchors[j, f], offsets[j, f] = centres[i, f], residuals[i, f]
        else:
            share, square = sizes[i] / (totals[j] + sizes[i]), 0.0
            for f in range(d):  # apart, since the compiler may reorder a sum
                coarse[f] = centres[i, f] - anchors[j, f]
            for f in range(d):
                shift = coarse[f] + residuals[i, f] - offsets[j, f]
                offsets[j, f] += shift * share
                by_feature[f] += totals[j] * share * shift * shift
                square += shift * shift
            squares[j] += totals[j] * share * square
        squares[j] += scatters[i]
        totals[j] += sizes[i]


@or_in_numpy(plain.unit_rows)
@kernel
def unit_rows(X: Array) -> Array:
    """Rows scaled to length 1, in float64. Zero rows stay zero."""
    unit = np.empty(X.shape)
    for row in range(len(X)):
        square = 0.0
        for f in range(X.shape[1]):
            square += np.float64(X[row, f]) * np.float64(X[row, f])
        scale = 1.0
        if not 1e-280 < square < 1e280:  # the square may have underflowed or overflowed
            scale = 0.0
            for f in range(X.shape[1]):
                scale += abs(X[row, f])
            if scale == 0:
                unit[row] = 0
                continue
            square = 0.0
            for f in range(X.shape[1]):
                square += (X[row, f] / scale) ** 2
        inverse = 1 / (scale * np.sqrt(square))
        for f in range(X.shape[1]):
            unit[row, f] = X[row, f] * inverse
    return unit


@helper
def square_to_mean(x: Array, centre: Array, residual: Array) -> float:
    square = correction = 0.0
    for f in range(len(x)):
        offset = x[f] - centre[f]
        square += offset * offset
        # Expanded, since the compiler may reorder `x - centre - residual`.
        correction += residual[f] * (residual[f] - 2 * offset)
    return max(0.0, square + correction)


@or_in_numpy(plain.squares_to_means)
def squares_to_means(
    X: Array, rows: Array, clusters: Array, centres: Array, residuals: Array
) -> Array:
    """The squared distance from each listed row to the mean of the cluster listed with it."""
    _squares_to_means(X, rows, clusters, centres, residuals, squares := np.empty(len(rows)))
    return squares


@filling_kernel
def _squares_to_means(
    X: Array, rows: Array, clusters: Array, centres: Array, residuals: Array, squares: Array
) -> None:
    for i in range(len(rows)):
        squares[i] = square_to_mean(X[rows[i]], centres[clusters[i]], residuals[clusters[i]])


@kernel
def sparse_squares_to_means(
    data: Array,
    indices: Array,
    indptr: Array,
    rows: Array,
    clusters: Array,
    centres: Array,
    residuals: Array,
    norms: Array,
) -> Array:
    """`squares_to_means` for CSR rows with sorted indices. `norms` are the centres' squares."""
    squares = np.empty(len(rows))
    for i in range(len(rows)):
        centre, residual = centres[clusters[i]], residuals[clusters[i]]
        first, end = indptr[rows[i]], indptr[rows[i] + 1]
        stored = covered = 0.0
        for at in range(first, end):
            f = indices[at]
            offset = data[at] - centre[f]
            stored += offset * offset + residual[f] * (residual[f] - 2 * offset)
            covered += centre[f] * centre[f]
        unstored = norms[clusters[i]] - covered
        if stored + unstored < 1e-4 * covered:  # the subtraction lost digits
            unstored, at = 0.0, first
            for f in range(len(centre)):
                if at < end and indices[at] == f:
                    at += 1
                else:
                    unstored += centre[f] * centre[f]
        squares[i] = max(0.0, stored + unstored)
    return squares


def centre_members(
    X: Array,
    weights: Array | None,
    members: Array,
    starts: Array,
    moments: tuple[Array, Array, Array],
    scales: Array,
    out: Array,
) -> tuple[Array, Array, Array]:
    """With v = x - mean and e = |v|² - variance: each cluster's Σ v e, Σ e² and greatest |v|².

    Where a cluster has a scale, its v times that go to `out`, one after the other. Weights
    count in the sums, and their roots in `out`.
    """
    sums = np.zeros(moments[0].shape), np.zeros(len(scales)), np.zeros(len(scales))
    _centre_members(X, weights, members, starts, moments, scales, out, sums, np.empty(X.shape[1]))
    return sums


@filling_kernel
def _centre_members(
    X: Array,
    weights: Array | None,
    members: Array,
    starts: Array,
    moments: tuple[Array, Array, Array],
    scales: Array,
    out: Array,
    sums: tuple[Array, Array, Array],
    offset: Array,
) -> None:
    (centres, residuals, variances), (skews, unevenness, squares) = moments, sums
    d, filled = len(offset), 0
    for j in range(len(scales)):
        for at in range(starts[j], starts[j + 1]):
            row = members[at]
            weight = 1.0 if weights is None else weights[row]
            for f in range(d):
                offset[f] = X[row, f] - centres[j, f]
            square = 0.0
            for f in range(d):
                offset[f] -= residuals[j, f]
                square += offset[f] * offset[f]
            excess, scale = square - variances[j], scales[j] * math.sqrt(weight)
            for f in range(d):
                skews[j, f] += offset[f] * (weight * excess)
            unevenness[j] += weight * excess * excess
            squares[j] = max(squares[j], square)
            if scales[j]:
                for f in range(d):
                    out[filled, f] = offset[f] * scale
                filled += 1


@or_in_numpy(plain.sort_rows)
@kernel
def sort_rows(X: Array, codes: Array, starts: Array, ordered: Array) -> Array:
    """Fills `ordered` with the rows of each code from its start on.

    For narrow rows, reading them in turn is twice as quick as reading them in their new order.
    """
    ends = starts.copy()
    for row in range(len(X)):
        place = ends[codes[row]]
        ends[codes[row]] += 1
        for f in range(X.shape[1]):
            ordered[place, f] = X[row, f]
    return ordered
