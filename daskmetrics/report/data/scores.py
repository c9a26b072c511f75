"""The data of a report, and of its groups."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from daskmetrics._io.dates import date_text
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFINITIONS, spelt
from daskmetrics.report.data.counts import COUNTS
from daskmetrics.report.data.details import Details
from daskmetrics.report.data.gates import Gate
from daskmetrics.report.data.group_columns import GroupColumns, as_columns

S = TypeVar("S", bound="Scores")
INTERVALS = "intervals"
"""The key of the note on intervals that are not given."""
_NO_GROUPS = "This report has no groups. Pass by (--by) to evaluate."


class _ByMetric(dict[str, Any]):
    """Its keys are full names, but any spelling finds them."""

    def __missing__(self, name: str) -> Any:
        if (known := spelt(name)) and known.name in self:
            return self[known.name]
        raise KeyError(name)


def _as_named(group: Any) -> Any:
    return date_text(group) if isinstance(group, date | np.datetime64) else group


class GroupScores(Mapping[Any, S]):
    """The scores of each group, by its label."""

    def __init__(self, reports: Mapping[Any, S] | None = None) -> None:
        self._columns: GroupColumns[S] = as_columns(reports or {})
        names = dict.fromkeys(name for own in dict.fromkeys(self._columns.metrics) for name in own)
        self._metrics: list[str] = [name for name in names if name in DEFINITIONS]

    def __getitem__(self, group: Any) -> S:
        return self._columns[_as_named(group)]

    def __contains__(self, group: object) -> bool:
        return _as_named(group) in self._columns

    def __iter__(self) -> Iterator[Any]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def _table(self) -> dict[str, Any]:
        """The columns of a table with a row for each group."""
        if not self:
            raise InputError(_NO_GROUPS)
        columns, fields = self._columns, self._columns.fields
        table = {
            "group": columns.labels,
            "n_rows": fields["n_rows"],
            "n_clusters": fields["n_clusters"],
            **{name: columns.scores[name] for name in self._metrics},
            "scored_share": columns.scored_shares(),
            "note": ["; ".join(dict.fromkeys(notes.values())) for notes in fields["notes"]],
        }
        if any(fields["gates"]):
            table["passed"] = [all(gate.passed for gate in gates) for gates in fields["gates"]]
        return table

    @property
    def _leading(self) -> str:
        if not self:
            raise InputError(_NO_GROUPS)
        return next((m for m in self._metrics if DEFINITIONS[m].chance_proof), self._metrics[0])

    def _worst_first(self, metric: str) -> list[int]:
        """The places of the groups. Those without a score come last."""
        sign = 1 if DEFINITIONS[metric].better == "higher" else -1
        values = sign * self._columns.column(metric)
        places: list[int] = (
            np.where(np.isnan(values), np.inf, values).argsort(kind="stable").tolist()
        )
        return places


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scores(Mapping[str, float]):
    """`Report` describes the attributes."""

    _scores: Mapping[str, float]
    notes: Mapping[str, str]
    intervals: Mapping[str, tuple[float, float]]
    row_error: float | None = None
    n_rows: int
    n_dropped: int
    n_unmatched: Mapping[str, int] = field(default_factory=dict)
    n_noise: Mapping[str, int] = field(default_factory=dict)
    n_labelled: int | None = None
    n_clusters: int
    absent_chunks: Mapping[str, int]
    pairs_computed: float | None
    inputs: Mapping[str, Any]
    options: Mapping[str, Any]
    seed: int | None
    timings: Mapping[str, float]
    package_version: str
    created: str
    gates: tuple[Gate, ...] = ()
    groups: "GroupScores[Any]" = field(default_factory=GroupScores)
    _shifts: Mapping[str, list[float]] = field(default_factory=dict)
    _shifts_pair: bool = True
    _rows: int | None = None
    _noise_rows: int | None = None
    _make_details: Callable[[], Details] = field(default=Details)

    def __post_init__(self) -> None:
        for name in ("_scores", "intervals", "notes"):
            object.__setattr__(self, name, _ByMetric(getattr(self, name)))

    def __getitem__(self, name: str) -> float:
        """It is found by any spelling that `metrics` takes, such as "ARI"."""
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    @property
    def scored_share(self) -> float:
        """The share of the rows that were scored, and not left out."""
        return COUNTS["scored_share"](vars(self))

    @property
    def noise_share(self) -> float:
        """The share of the scored rows that the clustering leaves as noise."""
        return COUNTS["noise_share"](vars(self))

    @property
    def passed(self) -> bool:
        """Whether every condition in `require` holds."""
        return all(gate.passed for gate in self.gates)

    @cached_property
    def _details(self) -> Details:
        return self._make_details()
