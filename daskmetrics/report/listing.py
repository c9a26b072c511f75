"""A table with a row for each cluster or class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from daskmetrics._core.columns import Columns
from daskmetrics._core.labels import among, vocabulary
from daskmetrics._core.reserved import are_of_rows
from daskmetrics._kernels import Array
from daskmetrics._rows.restarting import among_given
from daskmetrics._tables.matches import MAX_LISTED, faults

FEWEST_SAMPLED = 10
"""A cluster's silhouette from fewer rows is too uncertain to rank or draw."""
_COUNT_COLUMNS = ("size", "parts", "sampled", "labelled", "row", "matched", "invented", "missed")
_LABEL_COLUMNS = ("cluster", "class", "best_class", "best_cluster", "nearest_cluster")
_OBJECT_COLUMNS = ("second_class", "second_cluster", "examples", "match", "outcome")
_WORSE = {
    **{"fault": 1, "merge_error": 1, "split_error": 1},
    **{"silhouette": -1, "dbcv": -1, "bras": -1, "batch_silhouette": -1, "spread": 1, "size": 1},
}
"""Which way each column is worse, in the order in which they decide."""


@dataclass(frozen=True)
class Listing:
    """A row for each cluster or class, in order of label or category. Labels come first."""

    columns: dict[str, Array]
    total: int
    """More than the rows listed, in a saved report or for a split table."""
    background: Sequence[Any] = ()
    """Labels that hold what the other side ignores as background, and so are no merge or split."""

    def __len__(self) -> int:
        return len(self.labels) if self.columns else 0

    def widened(self, more: Columns) -> Self:
        """With a row for each cluster that `more` knows. The others lack this one's columns."""
        columns = {"cluster": more.labels, "size": more.sizes}
        if self.columns:
            own = {name: values for name, values in self.columns.items() if name not in columns}
            found = Columns(self.labels, self.columns["size"], own).for_labels(more.labels)
            columns |= {name: _typed(name, values) for name, values in found.items()}
        return replace(self, columns=columns | dict(more.values), total=len(more.sizes))

    def without(self, rows: Array) -> Self:
        columns = {name: column[~rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, total=self.total - int(rows.sum()))

    def ordered(self, categories: Sequence[Any]) -> Self:
        if not categories:
            return self
        ranks = {label: rank for rank, label in enumerate(categories)}
        labels = self.labels.tolist()
        order = np.argsort([ranks.get(label, len(ranks)) for label in labels], kind="stable")
        return replace(self, columns={name: column[order] for name, column in self.columns.items()})

    @property
    def too_few_sampled(self) -> Array:
        if "sampled" not in self.columns:
            return np.zeros(len(self), bool)
        return too_few(self.columns["sampled"], self.columns["size"])

    @property
    def labels(self) -> Array:
        return next(iter(self.columns.values()))

    @property
    def is_background(self) -> Array:
        return among(self.labels, self.background)

    def worst(self, most: int) -> Array:
        columns = dict(self.columns)
        if "silhouette" in columns:  # NaN sorts last
            columns["silhouette"] = np.where(self.too_few_sampled, np.nan, columns["silhouette"])
        if "second_share" in columns:
            columns["fault"] = np.where(
                self.is_background, -1, faults(columns["size"], columns["second_share"])
            )
        if "outcome" in columns:
            columns["fault"] = np.nan_to_num(1 - columns["iou"], nan=1)
        keys = [-sign * columns[name] for name, sign in _WORSE.items() if name in columns]
        return np.lexsort(keys[::-1])[:most]

    def rows(self, places: Array) -> dict[str, list[Any]]:
        """As Python values, with None where a sample held no row of the cluster."""
        return {
            name: [value if value == value else None for value in column[places].tolist()]
            for name, column in self.columns.items()
        }

    def to_dict(self, most: int = MAX_LISTED) -> dict[str, Any]:
        columns = self.rows(np.sort(self.worst(most)))
        return {"total": self.total, "columns": columns, "background": list(self.background)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def restore(name: str, values: list[Any]) -> Array:
            if name == "examples":
                values = [
                    rows and [tuple(r) if type(r) is list else r for r in rows] for rows in values
                ]
            if name in _OBJECT_COLUMNS or (name in _LABEL_COLUMNS and None in values):
                return np.fromiter(values, object, len(values))
            if name in _LABEL_COLUMNS:
                return vocabulary(values)
            is_count = name in _COUNT_COLUMNS and None not in values
            return np.array(values, np.int64 if is_count else np.float64)

        columns = {name: restore(name, values) for name, values in saved["columns"].items()}
        return cls(columns, saved["total"], saved.get("background", ()))


def _typed(name: str, values: Array) -> Array:
    """Counts with gaps become floats, which can be sorted and compared."""
    return values.astype(float) if name in _COUNT_COLUMNS and values.dtype == object else values


@dataclass(frozen=True)
class Side:
    """What is known of the classes, or the clusters, beyond their statistics."""

    order: Sequence[Any] = ()
    background: Sequence[Any] = ()
    restart: bool = False
    n_singles: int = 0
    """At most so many rows have labels of their own."""
    examples: Mapping[Any, list[Any]] | None = None

    def finish(self, listing: Listing, more: Sequence[Columns]) -> Listing:
        background = listing.labels[
            among_given(listing.labels, self.background, self.restart)
        ].tolist()
        columns = dict(listing.columns)
        for own in reversed(more):
            columns |= own.for_labels(listing.labels)
        if self.examples is not None:
            found = map(self.examples.get, listing.labels.tolist())
            columns["examples"] = np.fromiter(found, object, len(listing))
        return Listing(columns, listing.total, background).ordered(self.order)

    def are_single(self, labels: Array) -> Array:
        return (
            are_of_rows(labels, self.n_singles) if self.n_singles else np.zeros(len(labels), bool)
        )

    def named(self, labels: Array) -> Array:
        """A singleton has no label that users know."""
        singles = self.are_single(labels)
        return np.where(singles, np.array(None), labels.astype(object)) if singles.any() else labels


def too_few(sampled: Array, sizes: Array) -> Array:
    lacking: Array = sampled < np.minimum(sizes, FEWEST_SAMPLED)
    return lacking
