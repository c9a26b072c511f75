"""From findings to a report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from daskmetrics._core import reserved
from daskmetrics._core.columns import ListsClusters
from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.table import Table
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Options
from daskmetrics._evaluate.intervals import Uncertainty
from daskmetrics._evaluate.selection import Selection
from daskmetrics._geometry.means.statistics import GAPPED_MOMENTS, MOMENTS, UNIT_MOMENTS
from daskmetrics._geometry.silhouette.statistics import SILHOUETTES
from daskmetrics._groups.gathering import CLUSTER_SIZES
from daskmetrics._objects.matching import Objects
from daskmetrics._rows.inputs import TRUE, Inputs
from daskmetrics._tables.examples_recipe import Shown
from daskmetrics._tables.sampled_truth_recipe import SAMPLED_TRUTH
from daskmetrics._tables.statistics import CELLS, SHARDS
from daskmetrics._version import __version__
from daskmetrics.metrics import sampled as estimators
from daskmetrics.report.details import Details
from daskmetrics.report.groups import Groups
from daskmetrics.report.listing import Side
from daskmetrics.report.model import Report
from daskmetrics.report.sections import INTERVALS

Intervals = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Reporter:
    """For one clustering."""

    inputs: Inputs
    key: str
    selection: Selection
    options: Options
    described: Mapping[str, Any]
    """The report's `inputs` and `options`."""

    def report(
        self, findings: Findings, examples: Shown | None = None
    ) -> tuple[Report, Report | None]:
        """Also that of the rows that are scored without a group, if there are any."""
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
        sides, ranks = self._sides(findings), {g: i for i, g in enumerate(self._order("by"))}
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
            "n_unmatched": {k.partition("[")[0]: n for k, n in findings.n_unmatched.items()},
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
        if not findings.n_rows:  # as in a sweep, where one setting makes every row noise
            nothing = Unavailable("every row was left out")
            objects = {s: v for s, v in findings.statistics.items() if isinstance(v, Objects)}
            lacking = dict.fromkeys(self.selection.statistics, nothing)
            findings = replace(findings, statistics=lacking | objects)
        cells, silhouettes = findings.get(CELLS), findings.get(SILHOUETTES)
        table, sample = cells if isinstance(cells, Table) else None, findings.get(SAMPLED_TRUTH)
        scores, notes = self._scores(findings, table)
        if is_group:  # a conventional value would pass for a score in means and plots of groups
            scores |= dict.fromkeys(notes, math.nan)
        defined = {name: value for name, value in scores.items() if name not in notes}
        spread = Uncertainty()
        if self.options.intervals:
            spread = Uncertainty.of(findings, self.selection, defined)
        pairs_computed = None
        if silhouettes:
            computed = silhouettes.profile.n_distances + silhouettes.verdict.n_distances
            pairs_computed = computed / (silhouettes.profile.histogram.n * findings.n_rows)
        counted = table or sample or findings.get(SHARDS)
        moments = findings.get(MOMENTS) or findings.get(GAPPED_MOMENTS)
        asked = [findings.get(statistic) for statistic in self.selection.statistics]
        return Report(
            _scores=scores,
            notes=notes | ({INTERVALS: spread.note} if spread.note else {}),
            intervals=self._of_estimates(findings, scores, notes) | spread.intervals,
            row_error=silhouettes.verdict.row_error
            if silhouettes and self.options.tolerance
            else None,
            n_rows=findings.n_rows,
            n_dropped=findings.n_dropped,
            n_labelled=sample.table.n if sample else None,
            n_noise=self._count_noise(findings),
            n_clusters=_count_clusters(findings),
            pairs_computed=pairs_computed,
            _shifts=spread.shifts,
            _make_details=partial(Details.of, counted, moments, silhouettes, asked, *sides),
            **shared,
        )

    def _count_noise(self, findings: Findings) -> dict[str, int]:
        true, pred = findings.n_noise
        reads_truth = any(metric.external for metric in self.selection.metrics)
        return {TRUE: true, "labels_pred": pred} if reads_truth else {"labels_pred": pred}

    def _scores(
        self, findings: Findings, table: Table | None
    ) -> tuple[dict[str, float], dict[str, str]]:
        scores: dict[str, float] = {}
        notes: dict[str, str] = {}
        for metric in self.selection.metrics:
            binary = table is not None and table.shape == (2, 2)
            if (
                metric.name == "phi_coefficient"
                and metric.name in self.selection.optional
                and not binary
            ):
                continue
            value, note = metric.score(findings, **self.selection.options.get(metric.name, {}))
            scores[metric.name] = math.nan if value is None else value
            notes |= {metric.name: note} if note else {}
        return scores, notes

    def _of_estimates(
        self, findings: Findings, scores: Mapping[str, float], notes: Mapping[str, str]
    ) -> Intervals:
        intervals: Intervals = {}
        if (silhouettes := findings.get(SILHOUETTES)) and self.options.is_random:
            intervals["silhouette_score"] = silhouettes.interval()
            if self.options.tolerance:
                intervals["silhouette_w_index"] = silhouettes.interval_of_clusters()
        if sample := findings.get(SAMPLED_TRUTH):
            for name in (n for n in scores if n in estimators.ESTIMATORS and n not in notes):
                options = self.selection.options.get(name, {})
                intervals[name] = estimators.interval(sample, name, **options)
        return {name: ends for name, ends in intervals.items() if name in scores}

    def _order(self, key: str) -> Sequence[Any]:
        source = self.inputs.sources.get(key)
        return source.categories() if source and source.categories else ()

    def _sides(self, findings: Findings) -> list[Side]:
        """Of the classes, and of the clusters."""
        rules, (of_true, of_pred) = self.inputs.row_filter, findings.omissions.echoes
        lengths = (math.prod(source.shape[:1]) for source in self.inputs.sources.values())
        n_singles, restart = sum(lengths), self.inputs.restart
        return [
            Side(
                self._order(TRUE),
                rules.ignore_pred * (of_pred > 0),
                restart,
                n_singles if rules.truth_sample else 0,
            ),
            Side(
                self._order(self.key),
                rules.ignore_true * (of_true > 0),
                restart,
                n_singles if rules.singletons_pred else 0,
            ),
        ]


def _count_clusters(findings: Findings) -> int:
    n_noise = findings.n_noise[1]  # tables count each such row as a cluster
    if isinstance(table := findings.get(CELLS), Table):
        return table.n_clusters - n_noise
    if sample := findings.get(SAMPLED_TRUTH):
        return sample.n_clusters - n_noise
    if moments := findings.get(MOMENTS) or findings.get(UNIT_MOMENTS):
        return moments.k
    if shards := findings.get(SHARDS):
        return shards[1].side.k - n_noise
    if sizes := findings.get(CLUSTER_SIZES):
        return len(sizes[0]) + sizes[2] - int(sizes[1].sum()) - n_noise
    if silhouettes := findings.get(SILHOUETTES):
        return len(silhouettes.labels)
    listed = (value for value in findings.statistics.values() if isinstance(value, ListsClusters))
    return next((len(value.columns().sizes) for value in listed), 0)
