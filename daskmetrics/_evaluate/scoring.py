"""From findings to a report's scores, notes and counts, on the client or in a group's task."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from daskmetrics._core.columns import Describes
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Found, Options
from daskmetrics._evaluate.intervals import Uncertainty
from daskmetrics._evaluate.selection import Selection
from daskmetrics.report.data import ingredients
from daskmetrics.report.data.listing import Side
from daskmetrics.report.data.scores import INTERVALS

Intervals = dict[str, tuple[float, float]]
_FINISHED = "finished"


@dataclass(frozen=True)
class Scoring:
    selection: Selection
    options: Options

    def score(self, findings: Findings, is_group: bool) -> tuple[dict[str, Any], Any]:
        """Some fields of a `Report`, and what its details are made from."""
        if finished := findings.statistics.get(_FINISHED):
            text, source = finished
            return _restored(text), source
        if not findings.n_rows:  # as in a sweep, where one setting leaves every row out
            findings = replace(findings, statistics=self._without_rows(findings))
        scores, notes, intervals = self._scores(findings)
        if is_group and notes:  # a conventional value would pass for a score in means and plots
            scores |= dict.fromkeys(notes, math.nan)
        described = self._described(findings)
        fields = {
            "_scores": scores,
            "notes": notes,
            "intervals": intervals,
            "n_clusters": _count_clusters(described, findings.n_noise[1]),
            "_shifts": {},
            "pairs_computed": None,
            "n_labelled": None,
            "row_error": None,
            "object_counts": None,
        }
        if self.options.intervals:
            defined = {name: value for name, value in scores.items() if name not in notes}
            spread = Uncertainty.of(findings, self.selection, defined)
            notes |= {INTERVALS: spread.note} if spread.note else {}
            intervals |= spread.intervals
            fields["_shifts"] = spread.shifts
        for value in reversed(described):  # the first counts, as it does in the listings
            fields |= value.report_fields(findings.n_rows)
        if not self.options.tolerance:
            fields["row_error"] = None
        return fields, described

    def _without_rows(self, findings: Findings) -> Found:
        """Only a statistic that reads ignored rows keeps its value."""
        nothing = Unavailable("every row was left out")
        return {
            s.name: findings.statistics.get(s.name, nothing) if s.reads_ignored else nothing
            for s in self.selection.statistics
        }

    def _scores(self, findings: Findings) -> tuple[dict[str, float], dict[str, str], Intervals]:
        """The scores, the notes on degenerate ones, and the intervals of the estimates."""
        scores: dict[str, float] = {}
        notes: dict[str, str] = {}
        intervals: Intervals = {}
        options = self.selection.options
        for metric in self.selection.shown_for(findings):
            own = options.get(metric.name, {})
            value, note = metric.score(findings, **own)
            scores[metric.name] = math.nan if value is None else value
            if note:
                notes[metric.name] = note
            elif (estimate := metric.offers.estimate) and (
                ends := estimate(findings[metric.statistic], self.options, **own)
            ):
                intervals[metric.name] = ends
        return scores, notes, intervals

    def _described(self, findings: Findings) -> list[Describes]:
        """The statistics that tell a report something. Those of the metrics come last, in order."""
        # isinstance() of an abstract class is several times slower, which tells with many groups.
        found = {k: v for k, v in findings.statistics.items() if Describes in type(v).__mro__}
        asked = [found.pop(s.name) for s in self.selection.statistics if s.name in found]
        return [v for name, v in found.items() if name not in self.selection.withheld] + asked


def finish_group(
    selection: Selection, n_singletons: int, options: Options, findings: Findings
) -> Found:
    """What `Scoring.score` gives, as two texts if it can: those take the client little room."""
    fields, described = Scoring(selection, options).score(findings, is_group=True)
    text = ingredients.dump(described, Side(n_singletons=n_singletons))
    return {_FINISHED: (json.dumps(fields), text or described)}


def _restored(text: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(text)
    fields["intervals"] = {name: tuple(ends) for name, ends in fields["intervals"].items()}
    return fields


def _count_clusters(described: Sequence[Describes], n_noise: int) -> int:
    for value in described:
        if (count := value.n_clusters(n_noise)) is not None:
            return count
    return next((len(own.sizes) for value in described if (own := value.cluster_columns())), 0)
