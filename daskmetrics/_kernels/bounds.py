"""Bounds on a row's mean distance to each cluster, from the clusters' moments."""

import math

import numpy as np

from daskmetrics._kernels import Array, plain
from daskmetrics._kernels.compiler import filling_kernel, helper, or_in_numpy
from daskmetrics._kernels.lanes import below, least, lesser, load, lowest_bit, width

_MARGIN = 1e-6  # far above the rounding of the moments, far below what would cost time
_VALUES = 2**16  # of the rows that meet a covariance at a time, which stay in cache


@filling_kernel
def list_candidates(
    products: Array,
    row_norms: Array,
    own: Array,
    terms: Array,
    rounding: float,
    shapes: tuple[Array, Array, Array, Array, Array] | None,
    out: tuple[Array, Array, Array],
    k: int,
) -> int:
    """List each row's own cluster and those that may be nearest. Returns the number listed.

    `products` holds row · mean, and is used up. With u = row - mean, E[D²] is |u|² + variance, and
    the square of E[D] lies between max(|u|², E[D²] / (1 + Var[D²] / E[D²]²)) and E[D²].
    `terms` holds each mean's norm, the variance, and a slope and a base that bound Var[D²] by |u|².
    `rounding` bounds the error of |u|² as a share of the two norms.
    """
    norms, variances, slopes, bases = terms[0], terms[1], terms[2], terms[3]
    rows, clusters, ceilings = out
    listed, w, margin = 0, width(products), 1 + _MARGIN + rounding
    tiny = 1e-30 if products.itemsize == 4 else 1e-300
    for row in range(len(products)):
        line, norm = products[row], row_norms[row]
        line[own[row]] = -np.inf
        lowest = load(norms, 0) + np.inf
        for j in range(0, k, w):
            high = (load(norms, j) + norm) * (1 + rounding) - load(line, j) * 2.0
            lowest = lesser(high + load(variances, j), lowest)
        ceilings[row] = ceiling = least(lowest) * margin
        for j in range(0, k, w):
            both = load(norms, j) + norm
            low = both * (1 - rounding) - load(line, j) * 2.0
            mean = low + load(variances, j)
            spread = load(slopes, j) * (low + both * (2 * rounding)) + load(bases, j)
            # Where a row leaves the range of the type, this is false and nothing is skipped.
            far = below((mean * mean + spread) * ceiling + tiny, mean * mean * mean)
            near = ~(far | below(low * -1.0, -ceiling)) & ((1 << min(w, k - j)) - 1)
            if 0 <= own[row] - j < w:
                near |= 1 << int(np.int64(own[row]) - j)
            while near:
                cluster = j + lowest_bit(near)
                near &= near - 1
                if shapes is not None:  # numba drops this branch only if it stands alone
                    pair = row, cluster, norm, line[cluster]
                    if cluster != own[row] and _leans_away(shapes, terms, pair, rounding, ceiling):
                        continue
                rows[listed], clusters[listed] = row, cluster
                listed += 1
    return listed


@helper
def _leans_away(
    shapes: tuple[Array, Array, Array, Array, Array],
    terms: Array,
    pair: tuple[int, int, float, float],
    rounding: float,
    ceiling: float,
) -> bool:
    """The same test, with the skew's true direction in place of the worst."""
    (offsets, skews, leans, stretches, unevenness), (row, j, norm, product) = shapes, pair
    both = np.float64(norm) + terms[0, j]
    low = both * (1 - rounding) - 2 * product
    mean = low + terms[1, j]
    if mean <= ceiling:
        return False
    lean = offsets.dtype.type(0)
    for f in range(offsets.shape[1]):
        lean += offsets[row, f] * skews[j, f]
    spread = 4 * stretches[j] * (low + 2 * rounding * both) + unevenness[j]
    slack = _MARGIN * spread + 2 * rounding * (terms[2, j] * both + terms[3, j])
    spread += slack - 4 * (lean - leans[j])
    return bool(mean > ceiling * (1 + max(0.0, spread) / (mean * mean)))


def narrow_candidates(
    X: Array,
    own: Array,
    rows: Array,
    starts: Array,
    ceilings: Array,
    moments: tuple[Array, Array, Array],
    tensors: tuple[Array, Array, Array],
    reaches: tuple[Array, Array],
) -> tuple[Array, Array, Array]:
    """The candidates that remain once Var[D²] is known from covariances, and that variance."""
    (centres, residuals, variances), (has_covariance, covariances, skews) = moments, tensors
    (unevenness, radii), d = reaches, X.shape[1]
    floors, spreads = np.zeros(len(rows)), np.full(len(rows), np.nan)
    step, room = max(64, _VALUES // d), np.empty(d)
    (units, images), terms = np.empty((2, step, d), np.float32), np.empty((step, 2))
    for place, j in enumerate(np.flatnonzero(has_covariance).tolist()):
        vectors, shape = (
            (centres[j], residuals[j], skews[j]),
            (variances[j], unevenness[j], radii[j]),
        )
        for first in range(starts[j], starts[j + 1], step):
            some = rows[span := slice(first, min(first + step, starts[j + 1]))]
            _find_directions(X, some, vectors, room, units, terms)
            np.matmul(units[: len(some)], covariances[place], out=images[: len(some)])
            found = spreads[span], floors[span], ceilings
            _bound_by_spreads(some, own, j, shape, (units, images, terms), found)
    kept = np.flatnonzero(~(floors > ceilings.take(rows)))
    return rows[kept], kept.searchsorted(starts), spreads[kept]


@filling_kernel
def _find_directions(
    X: Array, rows: Array, vectors: tuple[Array, ...], offset: Array, units: Array, terms: Array
) -> None:
    """For u = row - mean, it writes u / |u| to `units`, and |u|² and u · skew to `terms`."""
    centre, residual, skew = vectors
    for i in range(len(rows)):
        x, square, lean = X[rows[i]], 0.0, 0.0
        for f in range(len(x)):
            offset[f] = x[f] - centre[f]
        for f in range(len(x)):  # apart, since the compiler may reorder two subtractions
            offset[f] -= residual[f]
            square += offset[f] * offset[f]
            lean += offset[f] * skew[f]
        terms[i, 0], terms[i, 1], scale = square, lean, 1 / math.sqrt(max(square, 1e-300))
        for f in range(len(x)):
            units[i, f] = offset[f] * scale


@filling_kernel
def _bound_by_spreads(
    rows: Array,
    own: Array,
    cluster: int,
    shape: tuple[float, float, float],
    directions: tuple[Array, Array, Array],
    found: tuple[Array, Array, Array],
) -> None:
    (variance, unevenness, radius), (units, images, terms) = shape, directions
    spreads, floors, ceilings = found
    for i in range(len(rows)):
        share, row, square = np.float32(0), rows[i], terms[i, 0]
        for f in range(units.shape[1]):
            share += units[i, f] * images[i, f]
        most = 4 * variance * square
        spreads[i] = spread = most * share - 4 * terms[i, 1] + unevenness
        if cluster != own[row]:
            slack = most * (1e-3 * share + 1e-5) + _MARGIN * unevenness
            mean, length = square + variance, math.sqrt(square)
            reach = radius + _MARGIN * (length + radius)
            floor = _two_points(mean, spread + slack, max(0.0, length - reach))
            ceiling = _two_points(mean, spread - slack, length + reach)
            floors[i] = floor * floor
            ceilings[row] = min(ceilings[row], ceiling * ceiling * (1 + _MARGIN))


@helper
def _two_points(mean: float, spread: float, end: float) -> float:
    """E[D] if D² has this mean and variance, and D is either `end` or one other value.

    No distribution with those moments gives less if `end` is the least that D can be, or more if
    it is the greatest.
    """
    gap = end * end - mean
    if spread <= 0 or gap == 0:
        return math.sqrt(mean)
    share = spread / (gap * gap + spread)
    return share * end + (1 - share) * math.sqrt(max(0.0, mean - spread / gap))


@or_in_numpy(plain.nearest_other)
def nearest_other(
    rows: Array, clusters: Array, means: Array, own: Array
) -> tuple[Array, Array, Array]:
    """Finds each row's mean distance to its own cluster, the least to another, and that other.

    The first three arrays have an entry for each pair of a row and a cluster.
    """
    found = np.zeros(len(own)), np.full(len(own), np.inf), np.zeros(len(own), np.int32)
    _nearest_other(rows, clusters, means, own, found)
    return found


@filling_kernel
def _nearest_other(
    rows: Array, clusters: Array, means: Array, own: Array, found: tuple[Array, Array, Array]
) -> None:
    inside, outside, nearest = found
    for i in range(len(rows)):
        row = rows[i]
        if clusters[i] == own[row]:
            inside[row] = means[i]
        elif means[i] < outside[row]:
            outside[row], nearest[row] = means[i], clusters[i]
