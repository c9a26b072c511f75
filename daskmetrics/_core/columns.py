"""What a statistic tells a report: its count of the clusters, and its columns of the listings."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, Self

import numpy as np

from daskmetrics._core.labels import Vocabulary, locate
from daskmetrics._kernels import Array


@dataclass(frozen=True, kw_only=True)
class Column:
    """One column of a listing. It is declared once, beside the statistic that fills it."""

    name: str
    kind: Literal["label", "label or none", "count", "share", "number", "rows", "place"]
    meaning: str
    meaning_for_classes: str | None = None
    """What it means in the listing of classes, if that differs."""
    worse: Literal["higher", "lower"] | None = None
    """Its direction, if it helps to tell which clusters are the worst."""
    precedence: int = 0
    """Of the columns with a direction, the one with the greatest decides first."""
    is_of_features: bool = False
    is_of_sample: bool = False
    """Whether it may rest on a few sampled rows."""


CLUSTER = Column(name="cluster", kind="label", meaning="")
CLASS = Column(name="class", kind="label", meaning="")
SIZE = Column(name="size", kind="count", meaning="Its rows, or their weight.", worse="higher")


class Coverage(IntEnum):
    """A listing has the rows of the statistic with the widest coverage."""

    OWN = 0
    """The clusters that one metric scores."""
    COUNTED = 1
    """Those of a contingency table, which are only the worst if it is split."""
    ALL = 2


@dataclass(frozen=True)
class Columns:
    """The values of some columns for some clusters, or classes."""

    labels: Vocabulary
    sizes: Array
    values: Mapping[Column, Array]
    coverage: Coverage = Coverage.OWN
    n_unlisted: int = 0

    def for_labels(self, labels: Vocabulary) -> dict[str, Array]:
        """Joined by label, with NaN or None for the labels that it lacks."""
        if labels is self.labels:
            return {column.name: values for column, values in self.values.items()}
        places = locate(labels, self.labels)
        has_gaps = bool((places < 0).any())
        return {
            column.name: (_with_gap(column, values) if has_gaps else values)[places]
            for column, values in self.values.items()
        }


def shown_sizes(masses: Array) -> Array:
    """Sums of whole weights are integers, as the counts of rows are."""
    are_whole = masses.dtype.kind == "f" and (masses % 1 == 0).all() and masses.sum() < 2**53
    return masses.astype(np.int64) if are_whole else masses


def _with_gap(column: Column, values: Array) -> Array:
    is_numeric = column.kind in ("count", "share", "number")
    return np.append(values, np.nan if is_numeric else np.array(None))


class Describes:
    """A statistic that has something for a report, whichever metric it was computed for."""

    def n_clusters(self, n_noise: int) -> int | None:
        """How many clusters there are, if it knows. Each row of noise is none."""
        return None

    def cluster_columns(self) -> Columns | None:
        return None

    def class_columns(self) -> Columns | None:
        return None

    def report_fields(self, n_rows: int) -> dict[str, Any]:
        """The attributes of a `Report` that it gives, by name."""
        return {}

    def caution(self) -> str | None:
        """A warning, if its score may mislead for these data."""
        return None

    def at(self, positions: Array) -> Self:
        """It renumbers its rows, which are those at some positions of a larger input."""
        return self
