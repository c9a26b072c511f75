"""Bounds on a row's mean distance to each cluster, from the clusters' moments."""

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import helper, kernel
from daskmetrics._kernels.lanes import below, least, lesser, load, lowest_bit, width

_MARGIN = 1e-6  # far above the rounding of the moments, far below what would cost time
_ROWS = 256


@kernel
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
    (norms, variances, slopes, bases), (rows, clusters, ceilings) = terms, out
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


@kernel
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
    offset, squares, leans = np.empty(d), np.empty(_ROWS), np.empty(_ROWS)
    units, images = np.empty((_ROWS, d), np.float32), np.empty((_ROWS, d), np.float32)
    for place, j in enumerate(np.flatnonzero(has_covariance)):
        for first in range(starts[j], starts[j + 1], _ROWS):
            count = min(_ROWS, starts[j + 1] - first)
            for i in range(count):
                x, square, lean = X[rows[first + i]], 0.0, 0.0
                for f in range(d):
                    offset[f] = x[f] - centres[j, f]
                for f in range(d):  # apart, since the compiler may reorder two subtractions
                    offset[f] -= residuals[j, f]
                    square += offset[f] * offset[f]
                    lean += offset[f] * skews[j, f]
                squares[i], leans[i], scale = square, lean, 1 / np.sqrt(max(square, 1e-300))
                for f in range(d):
                    units[i, f] = offset[f] * scale
            np.dot(units[:count], covariances[place], images[:count])
            for i in range(count):
                share, row = np.float32(0), rows[first + i]
                for f in range(d):
                    share += units[i, f] * images[i, f]
                most = 4 * variances[j] * squares[i]
                spreads[first + i] = spread = most * share - 4 * leans[i] + unevenness[j]
                if j != own[row]:
                    slack = most * (1e-3 * share + 1e-5) + _MARGIN * unevenness[j]
                    mean, length = squares[i] + variances[j], np.sqrt(squares[i])
                    reach = radii[j] + _MARGIN * (length + radii[j])
                    nearest, farthest = max(0.0, length - reach), length + reach
                    floors[first + i] = _two_points(mean, spread + slack, nearest) ** 2
                    ceiling = _two_points(mean, spread - slack, farthest) ** 2
                    ceilings[row] = min(ceilings[row], ceiling * (1 + _MARGIN))
    kept, remaining, ends = 0, np.empty_like(rows), np.zeros_like(starts)
    for cluster in range(len(starts) - 1):
        for entry in range(starts[cluster], starts[cluster + 1]):
            remaining[kept], spreads[kept] = rows[entry], spreads[entry]
            kept += not floors[entry] > ceilings[rows[entry]]
        ends[cluster + 1] = kept
    return remaining[:kept].copy(), ends, spreads[:kept]


@helper
def _two_points(mean: float, spread: float, end: float) -> float:
    """E[D] if D² has this mean and variance, and D is either `end` or one other value.

    No distribution with those moments gives less if `end` is the least that D can be, or more if
    it is the greatest.
    """
    gap = end * end - mean
    if spread <= 0 or gap == 0:
        return float(np.sqrt(mean))
    share = spread / (gap * gap + spread)
    return float(share * end + (1 - share) * np.sqrt(max(0.0, mean - spread / gap)))


@kernel
def nearest_other(
    rows: Array, clusters: Array, means: Array, own: Array
) -> tuple[Array, Array, Array]:
    """Finds each row's mean distance to its own cluster, the least to another, and that other.

    The first three arrays have an entry for each pair of a row and a cluster.
    """
    inside, outside = np.zeros(len(own)), np.full(len(own), np.inf)
    nearest = np.zeros(len(own), np.int32)
    for i in range(len(rows)):
        row = rows[i]
        if clusters[i] == own[row]:
            inside[row] = means[i]
        elif means[i] < outside[row]:
            outside[row], nearest[row] = means[i], clusters[i]
    return inside, outside, nearest


@kernel
def certify_top_eigenvalue(gram: Array, slack: float) -> float:
    """A proven upper bound on the top eigenvalue of a Gram matrix whose trace is 1.

    Power iteration guesses it from below, and a Cholesky factor of `guess·I - gram` exists only
    if the guess is above every eigenvalue.
    """
    size = len(gram)
    vector = np.sin(np.arange(1, size + 1) ** 2).astype(gram.dtype)
    guess = 0.0
    for _ in range(12):
        vector /= max(np.linalg.norm(vector), 1e-30)
        vector = gram @ vector
        guess = float(np.linalg.norm(vector))
    guess = 1.12 * max(guess, 1 / size)
    while guess < 1:
        shifted = -gram
        for i in range(size):
            shifted[i, i] += guess
        try:
            np.linalg.cholesky(shifted)
        except Exception:
            guess *= 1.25
        else:
            return float(guess * (1 + slack * size) + slack)
    return 1 + slack
