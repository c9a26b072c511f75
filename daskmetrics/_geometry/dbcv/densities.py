"""What DBCV finds for each cluster, and its columns in a listing."""

from dataclasses import dataclass

from daskmetrics._core.columns import Column, Columns, Describes
from daskmetrics._kernels import Array

VALIDITY = Column(
    name="dbcv",
    kind="number",
    meaning="Its validity by density, from -1 to 1. Higher is better.",
    worse="lower",
    precedence=4,
    is_of_features=True,
)
SPARSENESS = Column(name="sparseness", kind="number", meaning="The widest gap within it.")
SEPARATION = Column(
    name="separation", kind="number", meaning="The narrowest gap to another cluster."
)
COLUMNS = VALIDITY, SPARSENESS, SEPARATION


@dataclass(frozen=True)
class Densities(Describes):
    labels: Array
    sizes: Array
    validities: Array
    """NaN for noise, and 0 for a cluster of one row."""
    sparseness: Array
    """It and the separations are in the distance's unit, even where validities take squares."""
    separations: Array
    n: int
    """The number of rows, including the noise."""

    def cluster_columns(self) -> Columns:
        values = {
            VALIDITY: self.validities,
            SPARSENESS: self.sparseness,
            SEPARATION: self.separations,
        }
        return Columns(self.labels, self.sizes, values)
