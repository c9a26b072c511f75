"""A table with a row for each cluster or class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from daskmetrics._core.columns import SIZE, Column, Columns
from daskmetrics._core.labels import among, vocabulary
from daskmetrics._core.reserved import are_of_rows
from daskmetrics._geometry.features import telling
from daskmetrics._geometry.means.moments import SPREAD
from daskmetrics._geometry.silhouette.silhouettes import NEGATIVE, SAMPLED, SILHOUETTE
from daskmetrics._kernels import Array
from daskmetrics._objects.matching import IOU, OUTCOME
from daskmetrics._rows.restarting import among_given
from daskmetrics._tables.examples_recipe import EXAMPLES
from daskmetrics._tables.matches import (
    ABSORBED_BY,
    BEST_CLASS,
    BEST_CLUSTER,
    COVERAGE,
    MAX_LISTED,
    SECOND_SHARE,
    faults,
)
from daskmetrics.metrics._catalogue import COLUMNS

FEWEST_SAMPLED = 10
"""A cluster's silhouette from fewer rows is too uncertain to rank or draw."""
ROW = Column(name="row", kind="count", meaning="Its position in the input, from 0.")
ID = Column(name="id", kind="label", meaning="")
_OF_OTHER_TABLES = {column.name: column for column in (ROW, ID, *telling.COLUMNS)}


def column_named(name: str) -> Column:
    """A later release may have saved a column that this one does not know."""
    return (
        COLUMNS.get(name)
        or _OF_OTHER_TABLES.get(name)
        or Column(name=name, kind="number", meaning="")
    )


@dataclass(frozen=True)
class Listing:
    """A row for each cluster or class, in order of label or category. Labels come first."""

    columns: dict[str, Array]
    total: int
    """It exceeds the rows that are listed in a saved report, or for a split table."""
    background: Sequence[Any] = ()
    """The background of objects, or what holds that which the other side ignores as such."""

    def __len__(self) -> int:
        return len(self.labels)

    def ordered(self, categories: Sequence[Any]) -> Self:
        if not categories:
            return self
        ranks = {label: rank for rank, label in enumerate(categories)}
        labels = self.labels.tolist()
        order = np.argsort([ranks.get(label, len(ranks)) for label in labels], kind="stable")
        return replace(self, columns={name: column[order] for name, column in self.columns.items()})

    @property
    def too_few_sampled(self) -> Array:
        if SAMPLED.name not in self.columns:
            return np.zeros(len(self), bool)
        return too_few(self.columns[SAMPLED.name], self.columns[SIZE.name])

    @property
    def labels(self) -> Array:
        return next(iter(self.columns.values()))

    @property
    def is_background(self) -> Array:
        return among(self.labels, self.background)

    @property
    def n_foreground(self) -> int:
        return self.total - int(self.is_background.sum())

    @property
    def are_absorbed(self) -> Array:
        others = self.columns.get(ABSORBED_BY.name, np.full(len(self), None))
        return np.asarray(np.not_equal(others, np.array(None)))

    def with_absorbers(self, clusters: "Listing") -> Self:
        """A class that lies whole in another's cluster is not split, and is lost all the same."""
        if BEST_CLUSTER.name not in self.columns or BEST_CLASS.name not in clusters.columns:
            return self
        leading = dict(
            zip(clusters.labels.tolist(), clusters.columns[BEST_CLASS.name].tolist(), strict=True)
        )
        others = map(leading.get, self.columns[BEST_CLUSTER.name].tolist())
        pairs = zip(self.labels.tolist(), others, strict=True)
        background = set(self.background)
        absorbers = np.fromiter(
            (None if own == other or other in background else other for own, other in pairs),
            object,
            len(self),
        )
        first = dict(islice(self.columns.items(), list(self.columns).index(COVERAGE.name) + 1))
        return replace(self, columns=first | {ABSORBED_BY.name: absorbers} | self.columns)

    def worst(self, most: int) -> Array:
        """The places of the worst rows. NaN sorts last."""
        keys = [-self._faults()]
        for column in sorted(map(column_named, self.columns), key=lambda c: -c.precedence):
            if column.worse:
                values = self.columns[column.name]
                if column.is_of_sample:
                    values = np.where(self.too_few_sampled, np.nan, values)
                keys.append(-values if column.worse == "higher" else values)
        return np.lexsort(keys[::-1])[:most]

    def _faults(self) -> Array:
        """How wrong each row is, by the truth if there is one. That decides before any column."""
        if OUTCOME.name in self.columns:
            missed: Array = np.nan_to_num(1 - self.columns[IOU.name], nan=1)
            return missed
        if SECOND_SHARE.name not in self.columns:
            return self._faults_by_features()
        found = faults(self.columns[SIZE.name], self.columns[SECOND_SHARE.name])
        if ABSORBED_BY.name in self.columns:  # as much as a split into halves, or a fused pair
            lost = self.columns[SIZE.name] * self.columns[COVERAGE.name] / 2
            found = np.maximum(found, np.where(self.are_absorbed, lost, 0))
        return np.where(self.is_background, -1, found)

    def _faults_by_features(self) -> Array:
        """They weigh the rows that are affected, or tiny clusters would always be worst."""
        sizes = self.columns.get(SIZE.name)
        if sizes is not None and NEGATIVE.name in self.columns:
            values = np.where(self.too_few_sampled, np.nan, self.columns[SILHOUETTE.name])
            below = np.maximum(_mean(values, sizes) - values, 0)
            misplaced: Array = sizes * (self.columns[NEGATIVE.name] + below**2)
            return misplaced
        if (
            sizes is not None
            and SPREAD.name in self.columns
            and not any(column_named(name).precedence > SPREAD.precedence for name in self.columns)
        ):
            variances = self.columns[SPREAD.name] ** 2
            excess: Array = sizes * np.maximum(variances - _mean(variances, sizes), 0)
            return excess
        return np.zeros(len(self))

    def rows(self, places: Array | slice) -> dict[str, list[Any]]:
        """They are Python values, with None where a sample held no row of the cluster."""
        return {
            name: [value if value == value else None for value in column[places].tolist()]
            for name, column in self.columns.items()
        }

    def to_dict(self, most: int = MAX_LISTED) -> dict[str, Any]:
        columns = self.rows(np.sort(self.worst(most)))
        return {"total": self.total, "columns": columns, "background": list(self.background)}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        columns = {
            name: restored(column_named(name), values) for name, values in saved["columns"].items()
        }
        return cls(columns, saved["total"], saved.get("background", ()))


def _mean(values: Array, sizes: Array) -> float:
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=sizes[known])) if known.any() else np.nan


def restored(column: Column, values: list[Any]) -> Array:
    if column.kind == "rows":  # JSON has no tuples, which coordinates are
        values = [rows and [tuple(r) if type(r) is list else r for r in rows] for rows in values]
    if column.kind == "place":
        values = [tuple(place) if type(place) is list else place for place in values]
    if column.kind in ("rows", "place", "label or none") or (
        column.kind == "label" and None in values
    ):
        return np.fromiter(values, object, len(values))
    if column.kind == "label":
        return vocabulary(values)
    are_counts = column.kind == "count" and all(isinstance(value, int) for value in values)
    return np.array(values, np.int64 if are_counts else float)


@dataclass(frozen=True, kw_only=True)
class Side:
    """What is known of the classes, or the clusters, beyond their statistics."""

    order: Sequence[Any] = ()
    background: Sequence[Any] = ()
    restart: bool = False
    n_singletons: int = 0
    """At most so many rows have labels of their own."""
    examples: Mapping[Any, list[Any]] | None = None

    def listing(self, first: Column, parts: Sequence[Columns]) -> Listing | None:
        """It joins the parts by label, on the rows of the part that covers most."""
        if not parts:
            return None
        widest = max(parts, key=lambda part: part.coverage)
        labels, sizes = widest.labels, widest.sizes
        if (singletons := self.are_single(labels)).any():
            labels, sizes = labels[~singletons], sizes[~singletons]
        columns = {first.name: labels, SIZE.name: sizes}
        for part in parts:
            columns |= {
                name: values
                for name, values in part.for_labels(labels).items()
                if name not in columns
            }
        if self.examples is not None:
            found = map(self.examples.get, labels.tolist())
            columns[EXAMPLES.name] = np.fromiter(found, object, len(labels))
        background = labels[among_given(labels, self.background, self.restart)].tolist()
        return Listing(columns, len(sizes) + widest.n_unlisted, background).ordered(self.order)

    def as_shown(self, part: Columns) -> Columns:
        """Where a column of features names another cluster, a singleton has no name."""
        values = {
            column: self.named(own) if column.is_of_sample and column.kind == "label" else own
            for column, own in part.values.items()
        }
        return replace(part, values=values)

    def are_single(self, labels: Array) -> Array:
        if not self.n_singletons:
            return np.zeros(len(labels), bool)
        return are_of_rows(labels, self.n_singletons)

    def named(self, labels: Array) -> Array:
        """A singleton has no label that users know."""
        singles = self.are_single(labels)
        return np.where(singles, np.array(None), labels.astype(object)) if singles.any() else labels


def too_few(sampled: Array, sizes: Array) -> Array:
    lacking: Array = sampled < np.minimum(sizes, FEWEST_SAMPLED)
    return lacking
