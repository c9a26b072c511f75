"""A few points amid some queries. The rows that are nearest to one are its cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.features import CACHED_VALUES, slabs, squared_norms
from daskmetrics._kernels import Array

_STEPS = 4


@dataclass(frozen=True)
class Pivots:
    """They decide the time of a search, and never its result."""

    origin: Array
    """Rows are taken from it, which keeps their products small."""
    offsets: Array
    greatest_square: float
    """No query is farther from any pivot."""

    @classmethod
    def amid(cls, X: Array, count: int) -> Self:
        """They come from a few steps of k-means."""
        if not len(X):
            return cls(np.zeros(X.shape[1]), np.zeros((1, X.shape[1])), 0.0)
        origin = X[len(X) // 2].astype(np.float64)
        rows = X - origin
        means = rows[np.linspace(0, len(X) - 1, count).astype(int)]
        for _ in range(_STEPS):
            nearest = (squared_norms(means) - 2 * rows @ means.T).argmin(axis=1)
            owns = (nearest == np.arange(count)[:, None]).astype(np.float64)
            sizes = owns.sum(axis=1, keepdims=True)
            means = np.where(sizes > 0, owns @ rows / np.maximum(sizes, 1), means)
        return cls(origin, means, 4 * float(squared_norms(rows).max()))

    @property
    def points(self) -> Array:
        return np.asarray(self.origin + self.offsets)

    @property
    def gaps(self) -> Array:
        """The distance between each two."""
        return np.sqrt([squared_norms(self.offsets - offset) for offset in self.offsets])

    def bearings(self, X: Array) -> tuple[Array, Array]:
        """Each row's square to each pivot less that to the origin, and how wrong two may be."""
        norms, columns = squared_norms(self.offsets), -2 * self.offsets.T
        squares, errors = np.empty((len(X), len(norms))), np.empty(len(X))
        for slab in slabs(len(X), X.shape[1], CACHED_VALUES // 4):
            rows = X[slab] - self.origin
            np.add(rows @ columns, norms, out=squares[slab])
            errors[slab] = squared_norms(rows)
        return squares, 1e-15 * (X.shape[1] + 16) * (errors + norms.max())
