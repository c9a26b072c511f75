"""The reports of many groups, held as columns. A report is made only when it is asked for."""

import json
import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, Generic, Self, TypeVar

import numpy as np

from daskmetrics._core.columns import Describes
from daskmetrics._kernels import Array
from daskmetrics.report.data import ingredients
from daskmetrics.report.data.details import Details
from daskmetrics.report.data.listing import Side

R = TypeVar("R")
DetailsSource = str | Sequence[Describes] | Callable[[], Details]
"""A group's details as JSON, the statistics that they are made from, or what makes them."""
Record = tuple[Any, Mapping[str, Any], DetailsSource]
"""A group's label, its `OWN` fields and "_scores", and its details."""

PLAIN_FIELDS = (
    "notes",
    "intervals",
    "row_error",
    "n_rows",
    "n_dropped",
    "n_unmatched",
    "n_noise",
    "n_labelled",
    "n_clusters",
    "pairs_computed",
    "object_counts",
)
"""The fields of a report, and of each group, that are saved as they are."""
OWN = (*PLAIN_FIELDS, "gates", "_shifts", "_shifts_pair", "_rows", "_noise_rows")
"""The fields of a report in which its groups may differ, beside the scores and the details."""
_OFTEN_ALIKE = "notes", "n_unmatched", "n_noise"
_RECORDS_AT_ONCE = 256
_MOST_KEPT = 1000


@dataclass(frozen=True, eq=False, repr=False)
class GroupColumns(Mapping[Any, R], Generic[R]):
    labels: list[Any]
    scores: dict[str, Array]
    """They are NaN where a group lacks the metric."""
    metrics: list[tuple[str, ...]]
    """The names of those that each group has."""
    fields: dict[str, list[Any]]
    sources: list[DetailsSource]
    sides: Sequence[Side]
    make: Callable[..., R]
    """It makes a group's report from the fields that are its own."""
    _made: dict[int, R] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, records: Iterable[Record], sides: Sequence[Side], make: Callable[..., R]) -> Self:
        """Equal values share one object, so that most fields take a group only a pointer."""
        labels, metrics, sources = list[Any](), list[tuple[str, ...]](), list[DetailsSource]()
        scores: dict[str, array[float]] = {}
        fields = {name: list[Any]() for name in OWN}
        known, records = dict[Any, Any](), iter(records)
        while batch := list(islice(records, _RECORDS_AT_ONCE)):
            own_labels, rows, own_sources = zip(*batch, strict=True)
            own_scores = [row["_scores"] for row in rows]
            own_metrics = [known.setdefault(names, names) for names in map(tuple, own_scores)]
            for names in dict.fromkeys(own_metrics):
                for name in (name for name in names if name not in scores):
                    scores[name] = array("d", [math.nan]) * len(labels)
            for name, column in scores.items():
                column.extend([own.get(name, math.nan) for own in own_scores])
            for name, values in fields.items():
                values += _shared(name, [row[name] for row in rows], known)
            labels += own_labels
            metrics += own_metrics
            sources += own_sources
        arrays = {name: np.array(column) for name, column in scores.items()}
        return cls(labels, arrays, metrics, fields, sources, sides, make)

    def take(self, places: Sequence[int]) -> Self:
        def taken(column: list[Any]) -> list[Any]:
            return [column[place] for place in places]

        chosen = np.array(places, np.int64)
        return replace(
            self,
            labels=taken(self.labels),
            scores={name: column[chosen] for name, column in self.scores.items()},
            metrics=taken(self.metrics),
            fields={name: taken(column) for name, column in self.fields.items()},
            sources=taken(self.sources),
        )

    @cached_property
    def places(self) -> dict[Any, int]:
        return {label: place for place, label in enumerate(self.labels)}

    def __getitem__(self, label: Any) -> R:
        return self.report(self.places[label])

    def __contains__(self, label: object) -> bool:
        return label in self.places

    def __iter__(self) -> Iterator[Any]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def report(self, place: int) -> R:
        """Recent ones are kept, and with them any listings that they have made."""
        if (report := self._made.get(place)) is None:
            if len(self._made) >= _MOST_KEPT:
                self._made.clear()
            report = self._made[place] = self.make(
                _scores=self.scores_of(place),
                _make_details=partial(details_from, self.sources[place], self.sides),
                **{name: column[place] for name, column in self.fields.items()},
            )
        return report

    def scores_of(self, place: int) -> dict[str, float]:
        """NaN is always the same object, by which equal reports compare as equal."""
        values = ((name, self.scores[name].item(place)) for name in self.metrics[place])
        return {name: value if value == value else math.nan for name, value in values}

    def column(self, metric: str) -> Array:
        return self.scores[metric] if metric in self.scores else np.full(len(self), math.nan)

    def scored_shares(self) -> list[float]:
        counts = zip(self.fields["n_rows"], self.fields["n_dropped"], strict=True)
        return [n_rows / (n_rows + n_dropped) for n_rows, n_dropped in counts]


_NONE: GroupColumns[Any] = GroupColumns.of((), (Side(), Side()), dict)


def as_columns(reports: Mapping[Any, Any]) -> GroupColumns[Any]:
    """The reports must be of one run."""
    if isinstance(reports, GroupColumns):
        return reports
    if not reports:
        return _NONE
    records = (
        (label, {name: getattr(own, name) for name in (*OWN, "_scores")}, own._make_details)
        for label, own in reports.items()
    )
    return GroupColumns.of(records, _NONE.sides, partial(replace, next(iter(reports.values()))))


def _shared(name: str, values: list[Any], known: dict[Any, Any]) -> list[Any]:
    if values.count(values[0]) == len(values):
        return values[:1] * len(values)
    if name in _OFTEN_ALIKE:
        return [known.setdefault((name, *value.items()), value) for value in values]
    return values


def details_from(source: DetailsSource, sides: Sequence[Side]) -> Details:
    if isinstance(source, str):
        return ingredients.details_from(json.loads(source), *sides)
    return source() if callable(source) else Details.of(source, *sides)
