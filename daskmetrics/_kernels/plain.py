"""What the kernels of the same names do, in NumPy, for work too small to repay a compilation."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from daskmetrics._kernels import Array

Screened = tuple[Array, Array, float, int]
_VALUES_AT_ONCE = 2**17


def _squared_lengths(rows: Array) -> Array:
    squares: Array = np.einsum("ij,ij->i", rows, rows)
    return squares


def _squares_in_slabs(n: int, d: int, offsets: Callable[[slice], Array]) -> Array:
    squares, step = np.empty(n), max(1, _VALUES_AT_ONCE // d)
    for start in range(0, n, step):
        squares[start : start + step] = _squared_lengths(offsets(slice(start, start + step)))
    return squares


def whole_numbers(values: Array, limit: float, keys: Array, missing: Array) -> int:
    whole = (abs(values) <= limit) & (np.floor(values) == values)
    keys[:], missing[:] = np.where(whole, values, 0), np.isnan(values)
    return int(np.count_nonzero(~whole & ~missing))


def group_rows(codes: Array, k: int) -> tuple[Array, Array]:
    starts = np.append(0, np.cumsum(np.bincount(codes, minlength=k)))
    return np.argsort(codes.astype(np.min_scalar_type(k)), kind="stable").astype(np.int32), starts


def sort_rows(X: Array, codes: Array, starts: Array, ordered: Array) -> Array:
    return X.take(np.argsort(codes, kind="stable"), axis=0, out=ordered)


def sum_about_first(
    X: Array, codes: Array, weights: Array | None, sums: tuple[Array, Array, Array, Array, Array]
) -> None:
    totals, anchors, offsets, squares, by_feature = sums
    order, starts = group_rows(codes, len(totals))
    counts = starts[1:] - starts[:-1]
    present, firsts, new = counts > 0, starts[:-1], (counts > 0) & (totals == 0)
    anchors[new] = X[order[firsts[new]]]
    gaps = X.take(order, axis=0) - anchors.repeat(counts, axis=0)
    weighed = gaps if weights is None else gaps * weights[order, None]
    totals += np.bincount(codes, weights, len(totals))
    offsets[present] += np.add.reduceat(weighed, firsts[present])
    squares[present] += np.add.reduceat(np.einsum("ij,ij->i", weighed, gaps), firsts[present])
    if len(by_feature):
        by_feature += np.einsum("ij,ij->j", weighed, gaps)


def pool_means(
    part: tuple[Array, Array, Array, Array], places: Array, pool: tuple[Array, ...]
) -> None:
    (sizes, centres, residuals, scatters), (totals, anchors, offsets, squares, by_feature) = (
        part,
        pool,
    )
    new, shares = totals[places] == 0, sizes / (totals[places] + sizes)
    anchors[places[new]], offsets[places[new]] = centres[new], residuals[new]
    shifts = centres - anchors[places] + residuals - offsets[places]
    offsets[places] += shifts * shares[:, None]
    squares[places] += totals[places] * shares * _squared_lengths(shifts) + scatters
    by_feature += np.einsum("i,ij,ij->j", totals[places] * shares, shifts, shifts)
    totals[places] += sizes


def unit_rows(X: Array) -> Array:
    # A power of two keeps the squares in range, and changes no digit.
    unit: Array = np.ldexp(X, -np.frexp(abs(X).max(axis=1, keepdims=True))[1], dtype=np.float64)
    lengths = np.sqrt(_squared_lengths(unit))
    unit /= np.where(lengths == 0, 1, lengths)[:, None]
    return unit


def squares_to_means(
    X: Array, rows: Array, clusters: Array, centres: Array, residuals: Array
) -> Array:
    def offsets(some: slice) -> Array:
        return np.asarray(X[rows[some]] - centres[clusters[some]] - residuals[clusters[some]])

    return _squares_in_slabs(len(rows), X.shape[1], offsets)


def shift_and_scale(X: Array, origin: Array, scale: float, out: Array) -> Array:
    out[:] = scaled = (X - origin) * scale
    return _squared_lengths(scaled)


def products_to_floors(products: Array, rows: Array, means: Array, own: Array) -> Array:
    products += np.outer(rows[1], means[1]) + np.outer(rows[2], means[2])
    products[:] = means[0] + rows[0, :, None] - 2 * products
    products[np.arange(len(own)), own] = np.inf
    return np.asarray(products.argmin(axis=1), np.int32)


def nearest_other(
    rows: Array, clusters: Array, means: Array, own: Array
) -> tuple[Array, Array, Array]:
    inside, outside = np.zeros(len(own)), np.full(len(own), np.inf)
    nearest, is_own = np.zeros(len(own), np.int32), clusters == own.take(rows)
    inside[rows[is_own]], others = means[is_own], np.where(is_own, np.inf, means)
    np.minimum.at(outside, rows, others)
    least = np.flatnonzero((others == outside.take(rows)) & ~is_own)[::-1]
    nearest[rows[least]] = clusters[least]  # of several, the one that is assigned last
    return inside, outside, nearest


def find_nearest(
    X: Array, own: Array, moments: tuple[Array, Array, Array, Array], screened: Screened
) -> tuple[Array, Array, Array, Array]:
    (centres, residuals, variances, _), (floors, lowest, factor, most) = moments, screened

    def mean_squares(rows: Array, clusters: Array) -> Array:
        return np.asarray(
            squares_to_means(X, rows, clusters, centres, residuals) + variances[clusters]
        )

    every = np.arange(len(X))
    near = floors < (mean_squares(every, lowest) * factor)[:, None]
    near[unfinished := near.sum(axis=1) > most] = False
    near[every, lowest] = near[every, own] = True
    rows, clusters = np.nonzero(near)
    return *nearest_other(rows, clusters, mean_squares(rows, clusters), own), unfinished


def compare_means(
    clusters: Array, moments: tuple[Array, Array, Array], reaches: Array, screened: Screened
) -> tuple[Array, Array, Array]:
    (centres, residuals, radii), (floors, lowest, factor, most) = moments, screened
    gaps, ratios = np.full(len(clusters), np.inf), np.zeros(len(clusters))

    def compare(rows: Array, others: Array) -> None:
        def offsets(some: slice) -> Array:
            i, j = clusters[rows[some]], others[some]
            return np.asarray(centres[i] - centres[j] + (residuals[i] - residuals[j]))

        lengths = np.sqrt(_squares_in_slabs(len(rows), centres.shape[1], offsets))
        both = radii[clusters[rows]] + radii[others]
        differ = lengths > 1e-14 * both
        np.minimum.at(gaps, rows, np.where(differ, lengths, 0))
        np.maximum.at(ratios, rows, np.where(differ, both / lengths, 0))

    compare(np.arange(len(clusters)), lowest)
    near = floors < (gaps * gaps * factor)[:, None]
    near |= floors * (ratios * ratios)[:, None] < np.square(reaches + reaches[clusters, None])
    near[unfinished := near.sum(axis=1) > most] = False
    compare(*np.nonzero(near))
    return gaps, ratios, unfinished


def hash_texts(offsets: Array, data: Array) -> Array:
    factor, at, ends = np.uint64(0x9E3779B97F4A7C15), offsets[:-1].copy(), offsets[1:]
    states, rows = (ends - at).astype(np.uint64), np.flatnonzero(at < ends)
    while len(rows):
        # A last word of fewer than eight bytes has zeros in front.
        stops = np.minimum(at[rows] + 8, ends[rows])
        places = stops[:, None] - np.arange(8, 0, -1)
        words = data.take(places, mode="clip") * (places >= at[rows, None])
        mixed = (states[rows] ^ words.view(">u8")[:, 0]) * factor
        states[rows], at[rows] = mixed ^ mixed >> np.uint64(29), stops
        rows = rows[stops < ends[rows]]
    return np.asarray(states * factor >> np.uint64(32), np.uint32)


def number_texts(hashes: Array, order: Array, offsets: Array, data: Array) -> tuple[Array, Array]:
    whole, own_hashes = data.tobytes(), np.empty_like(hashes)
    own_hashes[order] = hashes
    texts = [whole[start:end] for start, end in pairwise(offsets.tolist())]
    rows = {text: row for row, text in enumerate(texts)}
    ranked = sorted(zip(own_hashes[[*rows.values()]].tolist(), map(len, rows), rows, strict=True))
    codes = {text: code for code, (*_, text) in enumerate(ranked)}
    return np.array([*map(rows.get, codes)], np.int64), np.array([*map(codes.get, texts)], np.int32)


def take_texts(offsets: Array, data: Array, rows: Array) -> tuple[Array, Array]:
    starts, lengths = offsets[rows], offsets[rows + 1] - offsets[rows]
    ends = np.append(0, np.cumsum(lengths))
    return ends, data[np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])]
