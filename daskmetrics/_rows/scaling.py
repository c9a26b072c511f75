"""Features in standard units."""

from dataclasses import dataclass

import numpy as np

from daskmetrics._core.block import Features
from daskmetrics._core.columns import Describes
from daskmetrics._core.features import CACHED_VALUES, is_dense, slabs
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class Scaling(Describes):
    """A report needs it to show means in the units that were given."""

    means: Array
    deviations: Array
    """A constant column has 1."""

    def undone(self, values: Array) -> Array:
        """Means of scaled rows, in the units that those had."""
        original: Array = values * self.deviations + self.means
        return original

    def apply(self, X: Features) -> Features:
        """It gives a copy. The means for sparse rows are 0, since centring would fill those."""
        if not is_dense(X):
            scaled = X.copy()
            scaled.data /= self.deviations[scaled.indices]
            return scaled
        scaled = np.empty_like(X)
        for slab in slabs(len(X), X.shape[1], CACHED_VALUES):
            scaled[slab] = (X[slab] - self.means) / self.deviations
        return scaled
