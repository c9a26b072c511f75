"""Putting rows in the order of their codes."""

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._kernels.compiler import kernel


@kernel
def sort_rows(X: Array, codes: Array, starts: Array) -> Array:
    """The rows of each code from its start on. Reading them in turn, and not in their new order,
    is up to three times as quick."""
    ends, ordered = starts.copy(), np.empty(X.shape, X.dtype)
    for row in range(len(X)):
        place = ends[codes[row]]
        ends[codes[row]] += 1
        for f in range(X.shape[1]):
            ordered[place, f] = X[row, f]
    return ordered
