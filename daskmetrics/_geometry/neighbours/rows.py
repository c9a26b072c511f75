"""A value for each row that is scored, from the labels and batches of its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._core.features import joined_fields
from daskmetrics._kernels import Array

_FEWEST_SAMPLED = 10


@dataclass(frozen=True)
class RowValues:
    positions: Array
    labels: Array
    """The place of each row's label."""
    values: Array

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(**joined_fields(parts))

    def counts(self, n_labels: int) -> Array:
        return np.bincount(self.labels, minlength=n_labels)

    def are_enough(self, sizes: Array) -> Array:
        """Which labels have all their rows here, or enough for a figure of their own."""
        return np.asarray(self.counts(len(sizes)) >= np.minimum(sizes, _FEWEST_SAMPLED))


def totals_by_code(codes: Array, weights: Array) -> Any:
    """A sparse matrix with each line's sum of weights for each code."""
    from scipy.sparse import csr_array

    n, width = codes.shape
    columns, shape = codes.astype(np.int64).ravel(), (n, int(codes.max(initial=0)) + 1)
    totals = csr_array((weights.flatten(), columns, np.arange(n + 1) * width), shape=shape)
    totals.sum_duplicates()
    return totals
