"""The least reachability between the rows of different clusters."""

import math

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import helper, kernel

Side = tuple[Array, Array, Array, Array, Array, Array]
"""Rows and their core distances, by cluster and then by core distance. Then where each cluster
starts, its number, and the centre and the radius of a ball around it."""


@helper
def _distance(a: Array, b: Array) -> float:
    square = 0.0
    for f in range(len(a)):
        square += (a[f] - b[f]) * (a[f] - b[f])
    return math.sqrt(square)


@helper
def _scaled(X: Array, unit: float) -> Array:
    scaled, flat = np.empty(X.size), X.ravel()
    for i in range(X.size):
        scaled[i] = flat[i] / unit
    return scaled.reshape(X.shape)


@helper
def _along(X: Array, origin: Array, direction: Array) -> Array:
    places = np.empty(len(X))
    for i in range(len(X)):
        place = 0.0
        for f in range(len(origin)):
            place += (X[i, f] - origin[f]) * direction[f]
        places[i] = place
    return places


@helper
def _nearest_pair(
    A: Array, a_cores: Array, ours: Array, B: Array, b_cores: Array, theirs: Array, limit: float
) -> tuple[float, int]:
    """The least reachability of two clusters' rows, given their places along a line.

    It also counts the distances that this took.
    """
    rows = np.flatnonzero(theirs.min() - ours < limit)
    columns = np.flatnonzero(theirs - ours.max() < limit)
    columns, n_measured = columns[np.argsort(theirs[columns])], 0
    for i in rows[np.argsort(-ours[rows])]:
        before = limit
        for j in columns:
            if theirs[j] - ours[i] >= limit or a_cores[i] >= limit:
                break
            if b_cores[j] < limit:
                limit = min(limit, max(_distance(A[i], B[j]), a_cores[i], b_cores[j]))
                n_measured += 1
        if limit < before:
            columns = columns[b_cores[columns] < limit]
    return limit, n_measured


@kernel
def lower_separations(first: Side, second: Side, unit: float, least: Array) -> tuple[int, int]:
    """Lowers each cluster's entry of `least` to its reachability to those of the other side.

    A cluster meets only those of higher numbers on the second side. Two rows are at least as far
    apart as they are along the line between their clusters' centres, so only those that face each
    other are tried. It gives the number of rows put on such lines, and that of distances measured.
    `least` is in multiples of `unit`.
    """
    a_rows, a_cores, a_starts, a_clusters, a_centres, a_radii = first
    b_rows, b_cores, b_starts, b_clusters, b_centres, b_radii = second
    a_centres, b_centres = _scaled(a_centres, unit), _scaled(b_centres, unit)
    near, gaps = [], []
    for a in range(len(a_clusters)):
        for b in range(np.searchsorted(b_clusters, a_clusters[a], "right"), len(b_clusters)):
            gap, radii = _distance(a_centres[a], b_centres[b]), (a_radii[a] + b_radii[b]) / unit
            slack = 1e-9 * (gap + radii)
            bound = max(gap - radii - slack, max(a_cores[a_starts[a]], b_cores[b_starts[b]]) / unit)
            if bound < max(least[a_clusters[a]], least[b_clusters[b]]):
                near.append((slack, bound, a, b))
                gaps.append(gap)
    n_placed = n_measured = 0
    if len(near) == 0:
        return n_placed, n_measured
    A, B = _scaled(a_rows, unit), _scaled(b_rows, unit)
    a_cores, b_cores = _scaled(a_cores, unit), _scaled(b_cores, unit)
    for place in np.argsort(np.array(gaps)):
        slack, bound, a, b = near[place]
        own, other, i, j = a_clusters[a], b_clusters[b], a_starts[a], b_starts[b]
        limit = max(least[own], least[other])
        if bound >= limit:
            continue
        m = i + np.searchsorted(a_cores[i : a_starts[a + 1]], limit)
        n = j + np.searchsorted(b_cores[j : b_starts[b + 1]], limit)
        if m == i or n == j:
            continue
        direction = (b_centres[b] - a_centres[a]) / max(gaps[place], 1e-150)
        ours = _along(A[i:m], a_centres[a], direction) + slack
        theirs = _along(B[j:n], a_centres[a], direction)
        found, count = _nearest_pair(
            A[i:m], a_cores[i:m], ours, B[j:n], b_cores[j:n], theirs, limit
        )
        least[own], least[other] = min(least[own], found), min(least[other], found)
        n_placed, n_measured = n_placed + m - i + n - j, n_measured + count
    return n_placed, n_measured
