"""Sums of distances from query rows to the members of clusters, a cache-sized tile at a time.

Both kernels take the same lists. The members of the j-th cluster in `X` are
`members[starts[j]:starts[j + 1]]`. The queries that want it are `rows[firsts[j]:ends[j]]`, and
their results go to the same places in `sums` and, if given, `extremes` (least, greatest).
"""

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import kernel


@kernel
def sum_by_products(
    queries: Array,
    rows: Array,
    firsts: Array,
    ends: Array,
    X: Array,
    members: Array,
    starts: Array,
    centres: Array,
    sums: Array,
    extremes: Array | None,
) -> None:
    """Euclidean distances as |q|² + |v|² - 2q·v through BLAS, in the precision of `centres`.

    Both sides are centred on the cluster, so rounding errors scale with the distances summed.
    """
    d, real = X.shape[1], centres.dtype.type
    height, width = (256, 512) if d <= 256 else (512, 1024)
    batch = width * max(1, min(8, 2048 // d))
    zero, too_close = real(0), real(1 / 256 if centres.itemsize == 4 else 1e-7)
    height, batch = min(height, len(queries)), min(batch, len(X))
    Q, q_norms = np.empty((height, d), real), np.empty(height, real)
    V, v_norms = np.empty((batch, d), real), np.empty(batch, real)
    buffer = np.empty(height * width, real)
    for cluster in range(len(centres)):
        centre = centres[cluster]
        if firsts[cluster] == ends[cluster]:
            continue
        for member in range(starts[cluster], starts[cluster + 1], batch):
            n_members = min(batch, starts[cluster + 1] - member)
            for j in range(n_members):
                x, norm = X[members[member + j]], zero
                for f in range(d):
                    offset = real(x[f] - centre[f])
                    V[j, f] = real(-2) * offset
                    norm += offset * offset
                v_norms[j] = norm
            for entry in range(firsts[cluster], ends[cluster], height):
                n_queries = min(height, ends[cluster] - entry)
                for i in range(n_queries):
                    x, norm = queries[rows[entry + i]], zero
                    for f in range(d):
                        Q[i, f] = offset = real(x[f] - centre[f])
                        norm += offset * offset
                    q_norms[i] = norm
                for left in range(0, n_members, width):
                    across = min(width, n_members - left)
                    tile = buffer[: n_queries * across].reshape(n_queries, across)
                    np.dot(Q[:n_queries], V[left : left + across].T, tile)
                    norms = v_norms[left : left + across]
                    for i in range(n_queries):
                        line, norm = tile[i], q_norms[i]
                        floor = too_close * norm
                        total, doubtful = zero, np.int32(0)
                        for j in range(across):
                            line[j] = square = line[j] + norms[j] + norm
                            total += np.sqrt(square if square >= floor else zero)
                            doubtful = np.int32(doubtful + (square < floor))
                        sums[entry + i] += total
                        # Near zero the expansion is mostly rounding error, so subtract directly.
                        j = 0
                        while doubtful > 0:
                            if line[j] < floor:
                                x, y = queries[rows[entry + i]], X[members[member + left + j]]
                                exact = 0.0
                                for f in range(d):
                                    exact += (np.float64(x[f]) - np.float64(y[f])) ** 2
                                line[j] = exact
                                sums[entry + i] += np.sqrt(exact)
                                doubtful -= np.int32(1)
                            j += 1
                        if extremes is not None:
                            found = extremes[entry + i]
                            found[0] = min(found[0], np.sqrt(line.min()))
                            found[1] = max(found[1], np.sqrt(line.max()))


@kernel
def sum_by_differences(
    queries: Array,
    rows: Array,
    firsts: Array,
    ends: Array,
    X: Array,
    members: Array,
    starts: Array,
    centres: Array,
    sums: Array,
    extremes: Array | None,
    manhattan: bool,
) -> None:
    """Euclidean or Manhattan distances by subtraction, in the precision of `centres`."""
    d, real = X.shape[1], centres.dtype.type
    padded = (d + 3) // 4 * 4  # four features at a time share one load and store of `line`
    width = max(128, min(1024, 8192 // padded // 64 * 64))
    V, q, line = np.zeros((padded, width), real), np.zeros(padded, real), np.empty(width, real)
    for cluster in range(len(centres)):
        if firsts[cluster] == ends[cluster]:
            continue
        for member in range(starts[cluster], starts[cluster + 1], width):
            across = min(width, starts[cluster + 1] - member)
            for j in range(across):
                for f in range(d):
                    V[f, j] = X[members[member + j], f]
            for entry in range(firsts[cluster], ends[cluster]):
                for f in range(d):
                    q[f] = queries[rows[entry], f]
                for j in range(across):
                    line[j] = 0
                for f in range(0, padded, 4):
                    q0, q1, q2, q3 = q[f], q[f + 1], q[f + 2], q[f + 3]
                    v0, v1, v2, v3 = V[f], V[f + 1], V[f + 2], V[f + 3]
                    if manhattan:
                        for j in range(across):
                            line[j] += (abs(v0[j] - q0) + abs(v1[j] - q1)) + (
                                abs(v2[j] - q2) + abs(v3[j] - q3)
                            )
                    else:
                        for j in range(across):
                            a, b, c, e = v0[j] - q0, v1[j] - q1, v2[j] - q2, v3[j] - q3
                            line[j] += a * a + b * b + c * c + e * e
                total = real(0)
                if manhattan:
                    for j in range(across):
                        total += line[j]
                else:
                    for j in range(across):
                        line[j] = np.sqrt(line[j])
                        total += line[j]
                sums[entry] += total
                if extremes is not None:
                    extremes[entry, 0] = min(extremes[entry, 0], line[:across].min())
                    extremes[entry, 1] = max(extremes[entry, 1], line[:across].max())
