"""The result of one evaluation."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np

from daskmetrics._display import Displayed, Section
from daskmetrics._extras import require
from daskmetrics.errors import DataWarning, InputError
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report import formats, page, plots, sections
from daskmetrics.report.details import Details, Listing


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Displayed, Mapping[str, float]):
    """Scores by full metric name, with what is known about them and how they were obtained."""

    _scores: Mapping[str, float]
    notes: Mapping[str, str]
    """Why a score is degenerate."""
    intervals: Mapping[str, tuple[float, float]]
    """95% intervals of the scores that are estimates."""
    row_error: float | None = None
    """With a tolerance: the measured root-mean-square error of the rows' silhouettes."""
    n_rows: int
    n_dropped: int
    n_unmatched: Mapping[str, int] = field(default_factory=dict)
    """With `on`: for each input, its ids that another lacks."""
    n_labelled: int | None = None
    """With `truth_sample`: the rows that have a true label."""
    n_clusters: int
    absent_chunks: Mapping[str, int]
    pairs_computed: float | None
    """The share of the silhouette's distances that were computed."""
    inputs: Mapping[str, Any]
    options: Mapping[str, Any]
    seed: int | None
    timings: Mapping[str, float]
    """Seconds by stage."""
    package_version: str
    created: str
    _make_details: Callable[[], Details] = field(default=Details)

    def __getitem__(self, name: str) -> float:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    @cached_property
    def _details(self) -> Details:
        return self._make_details()

    def clusters(self) -> Any:
        """A pandas frame with a row per predicted cluster. docs/reports.md explains the columns."""
        return _frame(self._listing("clusters"))

    def classes(self) -> Any:
        """A pandas frame with a row per true class, which shows what was split."""
        return _frame(self._listing("classes"))

    def worst_rows(self) -> Any:
        """A pandas frame of the 100 rows with the lowest silhouettes, by position in the input."""
        return _frame(self._listing("worst_rows"))

    def _listing(self, kind: str) -> Listing:
        if kind not in _LISTINGS:
            raise InputError(f"table is {kind!r}. Pass one of: scores, {', '.join(_LISTINGS)}.")
        listing: Listing | None = getattr(self._details, kind)
        if listing is None:
            raise InputError(f"This report does not list its {kind}. That needs {_LISTINGS[kind]}.")
        if len(listing) < listing.total:
            message = f"The report holds the worst {len(listing):,} of {listing.total:,} {kind}."
            message += " The command's --clusters writes them all." * (kind == "clusters")
            warnings.warn(message, DataWarning, stacklevel=3)
        return listing

    def _score_rows(self) -> list[dict[str, Any]]:
        rows = []
        for name, value in self.items():
            low, high = self.intervals.get(name, (math.nan, math.nan))
            known = DEFINITIONS.get(name)  # a later release may have saved others
            facts = {
                "family": known.family if known else "",
                "better": known.better if known else "",
            }
            extras = {"low": low, "high": high, "note": self.notes.get(name, "")}
            rows.append({"metric": name, "value": value, **facts, **extras})
        return rows

    def to_frame(self) -> Any:
        """A pandas frame with a row per metric."""
        pandas = require("pandas", extra="tables", purpose="A frame")
        return pandas.DataFrame(self._score_rows()).set_index("metric")

    def to_csv(
        self, table: Literal["scores", "clusters", "classes", "worst_rows"] = "scores"
    ) -> str:
        """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
        if table == "scores":
            rows = self._score_rows()
            return formats.dump_csv([rows[0], *(row.values() for row in rows)])
        listing = self._listing(table)
        columns = listing.rows(np.arange(len(listing)))
        return formats.dump_csv([columns, *zip(*columns.values(), strict=True)])

    def to_json(self) -> str:
        """Strict JSON, with null for NaN. docs/batch.md describes the format."""
        return formats.dump_json(self._to_dict())

    def _to_dict(self) -> dict[str, Any]:
        public = ((name, getattr(self, name)) for name in _PUBLIC)
        return {
            "format": "daskmetrics-report",
            "format_version": formats.FORMAT_VERSION,
            "scores": {name: formats.finite(value) for name, value in self.items()},
            **{name: value for name, value in public if (name, value) not in _LATER_FIELDS.items()},
            "details": self._details.to_dict(),
        }

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        return cls._from_dict(formats.load_json(text, "report"))

    @classmethod
    def _from_dict(cls, saved: dict[str, Any]) -> Self:
        try:
            saved = _LATER_FIELDS | saved
            public = {name: saved[name] for name in _PUBLIC}
            public["intervals"] = {name: tuple(ends) for name, ends in saved["intervals"].items()}
            scores = {name: math.nan if v is None else v for name, v in saved["scores"].items()}
            details = partial(Details.from_dict, saved["details"])
        except KeyError as error:
            raise InputError(f"The report lacks {error}. Pass all that to_json() wrote.") from None
        return cls(_scores=scores, _make_details=details, **public)

    def plot(
        self, kind: Literal["silhouette", "contingency", "sizes"] | None = None, *, ax: Any = None
    ) -> Any:
        """One plot, whose axes are returned, or a figure of all that apply.

        With `ax` and no `kind`, the first that applies is drawn.
        """
        return plots.plot_report(self._details, kind, ax)

    def to_html(self) -> str:
        """A whole page, with plots and provenance, that loads nothing from the network."""
        title, parts = self._describe()
        drawings = plots.report_drawings(self._details).values()
        return page.render(title, parts, drawings, sections.provenance(self))

    def _describe(self) -> tuple[str, list[Section]]:
        return sections.describe_report(self)


_PUBLIC = [entry.name for entry in fields(Report) if not entry.name.startswith("_")]
_LATER_FIELDS: dict[str, Any] = {"row_error": None, "n_unmatched": {}, "n_labelled": None}
"""Fields that are saved only if they differ from this, since earlier releases lack them."""
_A_TABLE = "an external metric"
_LISTINGS = {
    "clusters": f"{_A_TABLE}, or features",
    "classes": _A_TABLE,
    "worst_rows": "a silhouette, computed by release 0.2 or later",
}


def _frame(listing: Listing) -> Any:
    pandas = require("pandas", extra="tables", purpose="A frame")
    return pandas.DataFrame(listing.columns).set_index(next(iter(listing.columns)))
