"""How well batches mix within each label."""

from dataclasses import dataclass

from daskmetrics._core.columns import Column, Columns, Describes
from daskmetrics._kernels import Array

BRAS = Column(
    name="bras",
    kind="number",
    meaning="How well each batch mixes with all the others in it, from 0 to 1. Higher is better.",
    worse="lower",
    precedence=3,
    is_of_features=True,
)
BATCH_SILHOUETTE = Column(
    name="batch_silhouette",
    kind="number",
    meaning="How well batches mix in it, from 0 to 1. Higher is better.",
    worse="lower",
    precedence=2,
    is_of_features=True,
)


@dataclass(frozen=True)
class Mixing(Describes):
    labels: Array
    sizes: Array
    scores: Array
    """The mean of 1 - |s| with the batches as clusters, or NaN where there is none."""
    column: Column

    def cluster_columns(self) -> Columns:
        return Columns(self.labels, self.sizes, {self.column: self.scores})
