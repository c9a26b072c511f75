"""From findings to a report."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from daskmetrics._core import reserved
from daskmetrics._core.schema import BY, FEATURES, PRED, TRUE, role_of
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Options, Statistic
from daskmetrics._evaluate.describing import plain_option
from daskmetrics._evaluate.scoring import Scoring, finish_group
from daskmetrics._evaluate.selection import Selection
from daskmetrics._groups.findings import GroupFindings
from daskmetrics._groups.statistics import groups_of
from daskmetrics._rows.inputs import Inputs
from daskmetrics._tables.examples_recipe import Shown
from daskmetrics._version import __version__
from daskmetrics._warnings import warn
from daskmetrics.report.data.details import Details
from daskmetrics.report.data.group_columns import GroupColumns, Record
from daskmetrics.report.data.listing import Side
from daskmetrics.report.groups import Groups
from daskmetrics.report.report import Report


def scored_groups(inputs: Inputs, selection: Selection) -> Statistic[GroupFindings]:
    """The statistic of the groups. Those that are gathered are also scored in their tasks."""
    n_singletons = _most_singletons(inputs) if inputs.row_filter.singletons_pred else 0
    asked = [[m.name for m in selection.metrics], sorted(selection.optional), selection.options]
    finish = partial(finish_group, selection, n_singletons)
    return groups_of(selection.statistics, finish, json.dumps(asked, default=plain_option))


def _most_singletons(inputs: Inputs) -> int:
    return sum(math.prod(source.shape[:1]) for source in inputs.sources.values())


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
        sides, (digest, noise_digest) = self._sides(findings), self._digests(findings)
        groups, ungrouped = self._groups(findings, sides, shared)
        if examples:
            sides = [replace(s, examples=e) for s, e in zip(sides, examples, strict=True)]
        fields, described = self._fields(findings, is_group=False)
        for caution in filter(None, (value.caution() for value in described)):
            warn(caution)
        report = Report(
            groups=groups,
            n_unmatched={role_of(key).name: n for key, n in findings.n_unmatched.items()},
            _rows=digest,
            _noise_rows=noise_digest if findings.n_noise[1] else None,
            _make_details=partial(
                Details.of, described, *sides, feature_names=self._feature_names()
            ),
            **fields,
            **shared,
        )
        return report, ungrouped

    def _groups(
        self, findings: Findings, sides: Sequence[Side], shared: Mapping[str, Any]
    ) -> tuple[Groups[Report], Report | None]:
        if findings.groups is None:
            return Groups(), None
        plain = [replace(side, restart=False) for side in sides]
        columns = GroupColumns.of(self._records(findings), plain, partial(Report, **shared))
        labels, ranks = columns.labels, {g: i for i, g in enumerate(self._order(BY))}
        missing = [labels.index(label) for label in reserved.FOR_MISSING if label in labels]
        order = sorted(
            (at for at in range(len(labels)) if at not in missing), key=labels.__getitem__
        )
        if ranks:
            order.sort(key=lambda at: ranks.get(labels[at], len(ranks)))
        ungrouped = next((own for own in map(columns.report, missing) if own.n_rows), None)
        return Groups(columns.take(order)), ungrouped

    def _records(self, findings: Findings) -> Iterator[Record]:
        digest, noise_digest = self._digests(findings)
        alike = {"n_unmatched": {}, "gates": (), "_shifts_pair": True}
        for label, own in findings.groups or ():
            fields, source = self._fields(own, is_group=True)
            fields |= alike
            fields["_rows"] = digest if own.n_dropped else None
            fields["_noise_rows"] = noise_digest if own.n_noise[1] else None
            yield label, fields, source

    def _fields(self, findings: Findings, is_group: bool) -> tuple[dict[str, Any], Any]:
        fields, source = self._scoring.score(findings, is_group)
        true, pred = findings.n_noise
        fields["n_rows"], fields["n_dropped"] = findings.n_rows, findings.n_dropped
        fields["n_noise"] = {TRUE: true, PRED: pred} if self._reads_truth else {PRED: pred}
        return fields, source

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring(self.selection, self.options)

    @cached_property
    def _reads_truth(self) -> bool:
        return any(metric.external for metric in self.selection.metrics)

    def _digests(self, findings: Findings) -> tuple[int | None, int]:
        """Those of the scored rows, and of the noise."""
        omissions = findings.omissions
        return omissions.digest if self.inputs.row_filter.digests else None, omissions.noise_digest

    def _feature_names(self) -> Sequence[Any]:
        """A feature without a name has its number."""
        if (X := self.inputs.sources.get(FEATURES)) is None:
            return ()
        return X.columns if len(X.columns) == X.shape[1] else range(X.shape[1])

    def _order(self, key: str) -> Sequence[Any]:
        source = self.inputs.sources.get(key)
        return source.categories() if source and source.categories else ()

    def _sides(self, findings: Findings) -> list[Side]:
        """What is known of the classes, and of the clusters."""
        rules, (of_true, of_pred) = self.inputs.row_filter, findings.omissions.background_votes
        n_rows = _most_singletons(self.inputs)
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
