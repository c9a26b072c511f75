"""What a weighted table keeps of the rows in each cell, beside the sum of their weights.

A row of weight w stands for w rows. One that is lighter than 1 is a fraction of a row, so the least
*part* that it can be divided into weighs m = min(w, 1). A cell's *makeup* has four columns.
"""

import numpy as np

from daskmetrics._kernels import Array

ROWS, SELVES, SURPRISE, LARGEST = range(4)
"""The number of rows, Σ w·m, Σ −w·ln m, and the greatest m. Only singletons need the last two."""


def of_whole_rows(counts: Array) -> Array:
    """The makeup of cells whose rows all weigh 1."""
    return np.stack([counts, counts, np.zeros(len(counts)), np.ones(len(counts))], axis=1)


def pooled(groups: Array, makeup: Array, n_groups: int) -> Array:
    """The makeup of each group of cells."""
    sums = [np.bincount(groups, makeup[:, column], n_groups) for column in (ROWS, SELVES, SURPRISE)]
    np.maximum.at(largest := np.zeros(n_groups), groups, makeup[:, LARGEST])
    return np.stack([*sums, largest], axis=1)
