"""What a statistic is made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._stats.labels import Labels, in_order, locate
from daskmetrics.errors import DamagedDataError

Features = Any
"""A C-ordered float array, or a SciPy CSR array, with a row per sample."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows of one clustering, with the truth and features if the pass reads them."""

    start: int
    pred: Labels
    true: Labels | None = None
    features: Features = None
    keep: Array | None = None
    """The rows to score, if not all."""

    @cached_property
    def X(self) -> Features:
        """The features of the kept rows."""
        return self.features if self.keep is None else self.features[self.keep]

    @cached_property
    def clusters(self) -> tuple[Array, Array]:
        """The predicted labels in this block, and each kept row's index among them."""
        return in_order(*self.pred.encode(self.keep))

    @property
    def positions(self) -> Array:
        """The kept rows' numbers in the input."""
        rows = np.arange(len(self.pred.keys)) if self.keep is None else np.flatnonzero(self.keep)
        return self.start + rows

    def codes(self, known: Array) -> Array:
        """Each kept row's index in the vocabulary that an earlier pass found."""
        labels, codes = self.clusters
        places = locate(labels, known)
        if (places < 0).any():
            raise DamagedDataError(
                f"labels_pred changed between two passes, in the block from row {self.start:,}. "
                "Score it once nothing writes to it."
            )
        return places[codes]

    def spread_out(self, values: Array, fill: float) -> Array:
        """Values of the kept rows laid out over all rows."""
        if self.keep is None:
            return values
        everywhere = np.full(len(self.keep), fill, values.dtype)
        everywhere[self.keep] = values
        return everywhere
