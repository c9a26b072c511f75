"""Bounds on a row's mean distance to each cluster, from the clusters' moments."""

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import kernel


@kernel
def list_candidates(
    products: Array,
    row_norms: Array,
    own: Array,
    mean_norms: Array,
    variances: Array,
    stretches: Array,
    unevenness: Array,
    rounding: float,
    margin: float,
    rows: Array,
    clusters: Array,
    offsets: Array | None,
    means: Array,
    skews: Array,
) -> int:
    """List each row's own cluster and those that may be nearest. Returns the number listed.

    `products` holds row · mean. With u = row - mean, the mean of D² is |u|² + variance, and the
    squared mean of D lies between max(|u|², E[D²] / (1 + Var[D²] / E[D²]²)) and E[D²].
    `rounding` bounds the error of |u|² as a share of the two norms.
    """
    listed, k = 0, len(mean_norms)
    least_squares, ceilings = np.empty(k), np.empty(k)
    for row in range(len(products)):
        for j in range(k):
            norms = row_norms[row] + mean_norms[j]
            least_squares[j] = max(0.0, norms * (1 - rounding) - 2 * products[row, j])
            ceilings[j] = norms * (1 + rounding) - 2 * products[row, j] + variances[j]
        ceilings[own[row]], least_squares[own[row]] = np.inf, 0.0
        ceiling = np.inf
        for j in range(k):
            ceiling = ceilings[j] if ceilings[j] < ceiling else ceiling
        ceiling *= 1 + margin
        for j in range(k):
            if least_squares[j] > ceiling:
                continue
            second = least_squares[j] + variances[j]
            if j != own[row] and second > ceiling:
                square = least_squares[j] + 2 * rounding * (row_norms[row] + mean_norms[j])
                along_rows = 4 * stretches[j] * square
                # By Cauchy-Schwarz the skew term is at most the sum of the other two.
                if second > ceiling * (1 + 2 * (along_rows + unevenness[j]) / (second * second)):
                    continue
                if offsets is not None:
                    lean = 0.0
                    for f in range(offsets.shape[1]):
                        lean += (offsets[row, f] - means[j, f]) * skews[j, f]
                    spread = (along_rows + unevenness[j]) * (1 + margin) - 4 * lean
                    if second > ceiling * (1 + max(0.0, spread) / (second * second)):
                        continue
            rows[listed], clusters[listed] = row, j
            listed += 1
    return listed


@kernel
def nearest_other(
    rows: Array, clusters: Array, means: Array, own: Array
) -> tuple[Array, Array, Array]:
    """From (row, cluster, mean distance): each row's own mean, its least other one, and whose."""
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
