"""Distances between sparse rows, at a cost that follows the features that they share."""

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import helper, kernel

Compressed = tuple[Array, Array, Array]
"""SciPy's `data`, sorted `indices` and `indptr`."""


@kernel
def sum_sparse_distances(
    queries: Compressed,
    members: Compressed,
    by_feature: Compressed,
    own: Array,
    weights: Array,
    sums: Array,
    extremes: Array | None,
    mirror: tuple[Array, Array, int, Array],
    manhattan: bool,
) -> None:
    """Sums each query's distances to each cluster, from two norms less twice what rows share.

    The members are in order of their cluster `own`, by row and once more by feature. Results go
    to `sums[cluster, query]`, and to `extremes` if given. `mirror` may hold the queries' clusters,
    the same sums for the members, the first member's place in those, and the queries' weights.
    """
    (q_values, q_features, q_starts), (values, places, starts) = queries, by_feature
    q_norms, norms = _norms(queries, manhattan), _norms(members, manhattan)
    line, ends = np.empty(len(own)), np.append(np.flatnonzero(own[1:] != own[:-1]) + 1, len(own))
    for i in range(len(q_norms)):
        line[:] = 0
        for stored in range(q_starts[i], q_starts[i + 1]):
            q, f = q_values[stored], q_features[stored]
            for at in range(np.uint64(starts[f]), np.uint64(starts[f + 1])):
                v = values[at]
                shared = min(abs(q), max(0.0, np.sign(q) * v)) if manhattan else q * v
                line[np.uint64(places[at])] += shared
        doubtful = 0
        for j in range(len(line)):
            both = q_norms[i] + norms[j]
            rest = both - 2 * line[j]
            doubtful += rest < 1e-5 * both  # mostly rounding error
            line[j] = -1.0 if rest < 1e-5 * both else rest if manhattan else np.sqrt(abs(rest))
        for j in range(len(line) if doubtful else 0):
            if line[j] < 0:
                line[j] = _subtract(queries, i, members, j, manhattan)
        if len(mirror[0]):
            back = mirror[1][mirror[0][i], mirror[2] :]
            for j in range(len(line)):
                back[j] += mirror[3][i] * line[j]
        first = 0
        for end in ends:
            total = 0.0
            for j in range(np.uint64(first), np.uint64(end)):
                total += weights[j] * line[j]
            sums[own[first], i] += total
            if extremes is not None:
                found = extremes[own[first], i]
                found[0] = min(found[0], line[first:end].min())
                found[1] = max(found[1], line[first:end].max())
            first = end


@helper
def _norms(rows: Compressed, manhattan: bool) -> Array:
    values, _, starts = rows
    norms = np.zeros(len(starts) - 1)
    for row in range(len(norms)):
        for value in values[starts[row] : starts[row + 1]]:
            norms[row] += abs(value) if manhattan else value * value
    return norms


@helper
def _subtract(left: Compressed, i: int, right: Compressed, j: int, manhattan: bool) -> float:
    (a, a_end), (b, b_end), total = left[2][i : i + 2], right[2][j : j + 2], 0.0
    while a < a_end or b < b_end:
        in_left = b == b_end or (a < a_end and left[1][a] <= right[1][b])
        in_right = a == a_end or (b < b_end and right[1][b] <= left[1][a])
        gap = (left[0][a] if in_left else 0.0) - (right[0][b] if in_right else 0.0)
        total += abs(gap) if manhattan else gap * gap
        a, b = a + in_left, b + in_right
    return total if manhattan else float(np.sqrt(total))
