"""From findings to a report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from daskmetrics._core import reserved
from daskmetrics._core.columns import Describes
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.schema import BY, PRED, TRUE, role_of
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Found, Options
from daskmetrics._evaluate.intervals import Uncertainty
from daskmetrics._evaluate.selection import Selection
from daskmetrics._rows.inputs import Inputs
from daskmetrics._tables.examples_recipe import Shown
from daskmetrics._version import __version__
from daskmetrics.report.data.details import Details
from daskmetrics.report.data.listing import Side
from daskmetrics.report.data.scores import INTERVALS
from daskmetrics.report.groups import Groups
from daskmetrics.report.report import Report

Intervals = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Reporter:
    """It makes the report of one clustering."""

    inputs: Inputs
    key: str
    selection: Selection
    options: Options
    described: Mapping[str, Any]
    """The report's `inputs` and `options`."""

    def report(
        self, findings: Findings, examples: Shown | None = None
    ) -> tuple[Report, Report | None]:
        """It also gives the report of the rows that are scored without a group, if any."""
        timings: dict[str, float] = {}
        for stage, seconds in findings.timings:
            timings[stage] = timings.get(stage, 0.0) + seconds
        shared = {
            **self.described,
            "absent_chunks": findings.absent,
            "seed": findings.seed,
            "timings": timings,
            "package_version": __version__,
            "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        sides, ranks = self._sides(findings), {g: i for i, g in enumerate(self._order(BY))}
        plain = [replace(side, restart=False) for side in sides]
        digest, groups = findings.omissions.digest if self.inputs.row_filter.digests else None, {}
        noise_digest = findings.omissions.noise_digest
        for group in sorted(findings.groups, key=lambda group: ranks.get(group, len(ranks))):
            own = findings.groups[group]
            rows = {
                "_rows": digest if own.n_dropped else None,
                "_noise_rows": noise_digest if own.n_noise[1] else None,
            }
            groups[group] = self._report(own, shared | rows, plain, is_group=True)
        ungrouped = [groups.pop(label) for label in reserved.FOR_MISSING if label in groups]
        shared |= {
            "groups": Groups(groups),
            "n_unmatched": {role_of(k).name: n for k, n in findings.n_unmatched.items()},
            "_rows": digest,
            "_noise_rows": noise_digest if findings.n_noise[1] else None,
        }
        if examples:
            sides = [replace(s, examples=e) for s, e in zip(sides, examples, strict=True)]
        return self._report(findings, shared, sides), next((r for r in ungrouped if r.n_rows), None)

    def _report(
        self,
        findings: Findings,
        shared: Mapping[str, Any],
        sides: Sequence[Side],
        is_group: bool = False,
    ) -> Report:
        if not findings.n_rows:  # as in a sweep, where one setting leaves every row out
            findings = replace(findings, statistics=self._without_rows(findings))
        scores, notes, intervals = self._scores(findings)
        if is_group:  # a conventional value would pass for a score in means and plots of groups
            scores |= dict.fromkeys(notes, math.nan)
        defined = {name: value for name, value in scores.items() if name not in notes}
        spread = Uncertainty()
        if self.options.intervals:
            spread = Uncertainty.of(findings, self.selection, defined)
        described = _described(findings, self.selection)
        fields: dict[str, Any] = {"pairs_computed": None}
        for value in described:
            fields |= value.report_fields(findings.n_rows)
        if not self.options.tolerance:
            fields["row_error"] = None
        return Report(
            _scores=scores,
            notes=notes | ({INTERVALS: spread.note} if spread.note else {}),
            intervals=intervals | spread.intervals,
            n_rows=findings.n_rows,
            n_dropped=findings.n_dropped,
            n_noise=self._count_noise(findings),
            n_clusters=_count_clusters(described, findings.n_noise[1]),
            _shifts=spread.shifts,
            _make_details=partial(Details.of, described, *sides),
            **fields,
            **shared,
        )

    def _without_rows(self, findings: Findings) -> Found:
        """Only a statistic that reads ignored rows keeps its value."""
        nothing = Unavailable("every row was left out")
        return {
            s.name: findings.statistics.get(s.name, nothing) if s.reads_ignored else nothing
            for s in self.selection.statistics
        }

    def _count_noise(self, findings: Findings) -> dict[str, int]:
        true, pred = findings.n_noise
        reads_truth = any(metric.external for metric in self.selection.metrics)
        return {TRUE: true, PRED: pred} if reads_truth else {PRED: pred}

    def _scores(self, findings: Findings) -> tuple[dict[str, float], dict[str, str], Intervals]:
        """The scores, the notes on degenerate ones, and the intervals of the estimates."""
        scores, notes, intervals = dict[str, float](), dict[str, str](), Intervals()
        for metric in self.selection.shown_for(findings).metrics:
            own = self.selection.options.get(metric.name, {})
            value, note = metric.score(findings, **own)
            scores[metric.name] = math.nan if value is None else value
            if note:
                notes[metric.name] = note
            elif (estimate := metric.offers.estimate) and (
                ends := estimate(findings[metric.statistic], self.options, **own)
            ):
                intervals[metric.name] = ends
        return scores, notes, intervals

    def _order(self, key: str) -> Sequence[Any]:
        source = self.inputs.sources.get(key)
        return source.categories() if source and source.categories else ()

    def _sides(self, findings: Findings) -> list[Side]:
        """What is known of the classes, and of the clusters."""
        rules, (of_true, of_pred) = self.inputs.row_filter, findings.omissions.background_votes
        n_rows = sum(math.prod(source.shape[:1]) for source in self.inputs.sources.values())
        return [
            Side(
                order=self._order(TRUE),
                background=rules.ignore_pred if of_pred > 0 else (),
                restart=self.inputs.restart,
                n_singletons=n_rows if rules.truth_sample else 0,
            ),
            Side(
                order=self._order(self.key),
                background=rules.ignore_true if of_true > 0 else (),
                restart=self.inputs.restart,
                n_singletons=n_rows if rules.singletons_pred else 0,
            ),
        ]


def _described(findings: Findings, selection: Selection) -> list[Describes]:
    """The statistics that tell a report something. Those of the metrics come last, in order."""
    asked = [statistic.name for statistic in selection.statistics]
    others = [name for name in findings.statistics if name not in (*asked, *selection.withheld)]
    return [
        v for name in others + asked if isinstance(v := findings.statistics.get(name), Describes)
    ]


def _count_clusters(described: Sequence[Describes], n_noise: int) -> int:
    for value in described:
        if (count := value.n_clusters(n_noise)) is not None:
            return count
    return next((len(own.sizes) for value in described if (own := value.cluster_columns())), 0)
