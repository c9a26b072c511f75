"""How a statistic adds to the listings of clusters and classes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from daskmetrics._core.labels import Vocabulary, locate
from daskmetrics._kernels import Array


@dataclass(frozen=True)
class Columns:
    labels: Vocabulary
    sizes: Array
    values: Mapping[str, Array]

    def for_labels(self, labels: Array) -> dict[str, Array]:
        """With NaN or None for those that it lacks."""
        places = locate(labels, self.labels)
        if (places >= 0).all():
            return {name: column[places] for name, column in self.values.items()}
        return {
            name: np.append(column, np.nan if column.dtype.kind == "f" else np.array(None))[places]
            for name, column in self.values.items()
        }


class ListsClusters(ABC):
    @abstractmethod
    def columns(self) -> Columns: ...
