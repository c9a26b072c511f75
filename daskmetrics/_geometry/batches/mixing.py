"""How well batches mix within each label."""

from dataclasses import dataclass

from daskmetrics._core.columns import Columns, ListsClusters
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class Mixing(ListsClusters):
    labels: Array
    sizes: Array
    scores: Array
    """The mean of 1 - |s| with the batches as clusters, or NaN where there is none."""
    column: str
    """The scores' name in a listing."""

    def columns(self) -> Columns:
        return Columns(self.labels, self.sizes, {self.column: self.scores})
