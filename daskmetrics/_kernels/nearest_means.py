"""Exact searches among the means, which skip those that a lower bound rules out.

Each takes a `screened` tuple: the bounds for some rows, the cluster with each row's lowest, the
factor by which they exceed true squares, and how many means a row may try. Each tells which rows
needed more than that, and leaves those unfinished.
"""

import numpy as np

from daskmetrics._kernels import Array, plain
from daskmetrics._kernels.compiler import kernel, or_in_numpy
from daskmetrics._kernels.lanes import below, load, lowest_bit, width
from daskmetrics._kernels.moments import square_to_mean
from daskmetrics._kernels.plain import Screened


@or_in_numpy(plain.find_nearest)
@kernel
def find_nearest(
    X: Array, own: Array, moments: tuple[Array, Array, Array, Array], screened: Screened
) -> tuple[Array, Array, Array, Array]:
    """Each row's mean square to its own cluster, the least to another, and the first such other.

    The last of `moments` tells whose residuals matter. Fetching the others would double the time.
    """
    (centres, residuals, variances, matter), (floors, lowest, factor, most) = moments, screened
    zeros = np.zeros(X.shape[1])
    inside, outside = np.empty(len(X)), np.empty(len(X))
    nearest, unfinished, w = lowest.copy(), np.zeros(len(X), np.bool_), width(floors)
    for row in range(len(X)):
        x, line, best, tried = X[row], floors[row], np.inf, 0
        j = own[row]
        residual = residuals[j] if matter[j] else zeros
        inside[row] = square_to_mean(x, centres[j], residual) + variances[j]
        line[lowest[row]] = np.inf
        for at in range(-w, len(centres), w):  # the likeliest comes first
            first = lowest[row] if at < 0 else at
            near = 1 if at < 0 else below(load(line, at), best * factor)
            while near and tried <= most:
                j = first + lowest_bit(near)
                near &= near - 1
                tried += 1
                residual = residuals[j] if matter[j] else zeros
                mean = square_to_mean(x, centres[j], residual) + variances[j]
                if mean < best or (mean == best and j < nearest[row]):
                    best, nearest[row] = mean, j
        outside[row], unfinished[row] = best, tried > most
    return inside, outside, nearest, unfinished


@or_in_numpy(plain.compare_means)
@kernel
def compare_means(
    clusters: Array, moments: tuple[Array, Array, Array], reaches: Array, screened: Screened
) -> tuple[Array, Array, Array]:
    """Each cluster's least gap to another mean, and greatest ratio of their two radii to a gap.

    `reaches` are at least the radii, in the unit and the type of the bounds.
    """
    (centres, residuals, radii), (floors, lowest, factor, most) = moments, screened
    gaps, ratios = np.empty(len(clusters)), np.empty(len(clusters))
    unfinished, w, widest = np.zeros(len(clusters), np.bool_), width(floors), radii.argmax()
    for row, j in enumerate(clusters):
        line, least, ratio, tried = floors[row], np.inf, 0.0, 0
        for at in range(-2 * w, len(centres), w):  # the likeliest two come first
            if at < -w:
                first, near = np.int64(lowest[row]), 1
            elif at < 0:
                first, near = np.int64(widest), int(widest != j)
            else:
                first, floor, both = np.int64(at), load(line, at), load(reaches, at) + reaches[j]
                near = below(floor, least * least * factor)
                near |= below(floor * (ratio * ratio), both * both)
            while near and tried <= most:
                other = first + lowest_bit(near)
                near &= near - 1
                tried += 1
                square = correction = 0.0
                for f in range(centres.shape[1]):
                    coarse = centres[j, f] - centres[other, f]
                    fine = residuals[j, f] - residuals[other, f]
                    square += coarse * coarse
                    correction += fine * (fine + 2 * coarse)
                gap, reach = np.sqrt(max(0.0, square + correction)), radii[j] + radii[other]
                if gap <= 1e-14 * reach:  # equal means, but for the rounding of their sums
                    least = 0.0
                else:
                    least, ratio = min(least, gap), max(ratio, reach / gap)
        gaps[row], ratios[row], unfinished[row] = least, ratio, tried > most
    return gaps, ratios, unfinished
