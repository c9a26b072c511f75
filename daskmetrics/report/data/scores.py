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
from daskmetrics.report.data.past import Past

S = TypeVar("S", bound="Scores")
INTERVALS = "intervals"
"""The key of the note on intervals that are not given."""
OBJECT_COUNTS = "objects", "missed", "invented"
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
        if any(counts := fields["object_counts"]):
            table |= {f"n_{name}": [own and own[name] for own in counts] for name in OBJECT_COUNTS}
        if any(fields["gates"]):
            table["passed"] = [all(gate.passed for gate in gates) for gates in fields["gates"]]
        return table

    @property
    def _leading(self) -> str:
        if not self:
            raise InputError(_NO_GROUPS)
        place, gates = self._telling_gate, self._columns.fields["gates"][0]
        if place is not None and gates[place].metric in self._metrics:
            return str(gates[place].metric)
        return next((m for m in self._metrics if DEFINITIONS[m].chance_proof), self._metrics[0])

    @cached_property
    def _telling_gate(self) -> int | None:
        """Its place among each group's gates: best a missed one, on a score, with a baseline."""
        by_condition = list(zip(*self._columns.fields["gates"], strict=True))
        standings = [
            (
                all(own.passed for own in gates),
                gates[0].metric not in self._metrics,
                all(own.baseline is None for own in gates),
            )
            for gates in by_condition
        ]
        return standings.index(min(standings)) if standings else None

    def _worst_first(self, metric: str) -> list[int]:
        """Their places: first those that missed a gate, and last those without a score."""
        sign = 1 if DEFINITIONS[metric].better == "higher" else -1
        values = sign * self._columns.column(metric)
        keys, gates = [np.where(np.isnan(values), np.inf, values)], self._columns.fields["gates"]
        if (telling := self._telling_gate) is not None:
            keys.append(np.array([all(gate.passed for gate in own) for own in gates]))
            keys.append(np.array([-own[telling]._shortfall for own in gates]))
        places: list[int] = np.lexsort(keys).tolist()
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
    object_counts: Mapping[str, int] | None = None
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
    _past: Past | None = None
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

    @property
    def _alone_share(self) -> float:
        """The share of the rows that share a cluster with no other."""
        details, n_noise = self._details, self.n_noise.get("labels_pred", 0)
        if not details.clusters or self.options.get("weighted"):
            return self.noise_share
        n_unlisted = max(0, self.n_clusters - details.clusters.total)
        return (details.n_alone + n_unlisted + n_noise) / self.n_rows

    @cached_property
    def _details(self) -> Details:
        return self._make_details()
