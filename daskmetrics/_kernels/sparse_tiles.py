"""Distances between sparse rows, at a cost that follows the features that they share."""

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import kernel


@kernel
def sparse_distances(
    q_values: Array,
    q_features: Array,
    q_starts: Array,
    q_norms: Array,
    values: Array,
    members: Array,
    starts: Array,
    norms: Array,
    manhattan: bool,
) -> Array:
    """From CSR queries to CSC members: their two norms, less twice what they share.

    Euclidean norms are squared. An entry that would be mostly rounding error is -1.
    """
    tile = np.zeros((len(q_norms), len(norms)))
    for i in range(len(q_norms)):
        line = tile[i]
        for stored in range(q_starts[i], q_starts[i + 1]):
            q, f = q_values[stored], q_features[stored]
            for at in range(np.uint64(starts[f]), np.uint64(starts[f + 1])):
                v = values[at]
                shared = min(abs(q), max(0.0, np.sign(q) * v)) if manhattan else q * v
                line[np.uint64(members[at])] += shared
        for j in range(len(norms)):
            both = q_norms[i] + norms[j]
            rest = both - 2 * line[j]
            line[j] = -1.0 if rest < 1e-5 * both else rest if manhattan else np.sqrt(rest)
    return tile
