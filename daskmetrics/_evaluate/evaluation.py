"""One call of `evaluate`, `compare` or `plan`, from its arguments to its reports."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple, Self

from daskmetrics._core.columns import Describes
from daskmetrics._core.degenerate import Ambiguous
from daskmetrics._core.schema import (
    BY,
    EXTRA,
    FEATURES,
    GRAPH,
    PRED,
    ROLES,
    TRUE,
    clustering_key,
)
from daskmetrics._distances.base import Distance
from daskmetrics._distances.catalogue import parse_distance
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Options, Statistic
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.baselines import open_baseline
from daskmetrics._evaluate.conditions import parse_conditions
from daskmetrics._evaluate.describing import describe_inputs, describe_options
from daskmetrics._evaluate.gates import Gates
from daskmetrics._evaluate.parsing import (
    check_choices,
    check_standardize,
    parse_filter,
    parse_run_options,
)
from daskmetrics._evaluate.remembering import Memory
from daskmetrics._evaluate.reporting import Reporter, scored_groups
from daskmetrics._evaluate.rows_out import rows_target, written_rows
from daskmetrics._evaluate.selection import Selection
from daskmetrics._geometry.features.tables import TABLE_FEATURES
from daskmetrics._io.files import Location
from daskmetrics._io.row_files import row_files
from daskmetrics._io.versions import one_version
from daskmetrics._job.job import Job, Order
from daskmetrics._job.opening import open_inputs
from daskmetrics._objects.places import places_of
from daskmetrics._rows.inputs import Inputs
from daskmetrics._tables.examples_recipe import Shown, examples_of
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError
from daskmetrics.report.data.counts import COUNTS
from daskmetrics.report.report import Report


class NoRows(InputError):
    """Every row was left out."""


class Clustering(NamedTuple):
    name: str | None
    """A single clustering has none."""
    labels: Any
    X: Any
    graph: Any


@dataclass(frozen=True)
class _Scoring:
    """Clusterings that share their features, and what is asked of them."""

    inputs: Inputs
    selection: Selection


@dataclass(frozen=True)
class Evaluation:
    given: Arguments
    options: Options
    scorings: Mapping[str, _Scoring]
    """That of each clustering, by its key."""
    examples: Statistic[Shown] | None
    memory: Memory | None
    names: list[str | None]
    rows_out: Location | None
    gates: dict[str, Gates] = field(default_factory=dict)

    @classmethod
    @one_version()
    def open(cls, given: Arguments, clusterings: Sequence[Clustering] = ()) -> Self:
        """Without `clusterings`, the arguments hold a single one."""
        clusterings = clusterings or [Clustering(None, given.labels_pred, given.X, given.graph)]
        if given.contingency is None and any(own.labels is None for own in clusterings):
            raise InputError("Pass the clustering to score as labels_pred.")
        distance = parse_distance(given.distance, given.distance_options or {})
        options = Options.parse(distance, given.sample_size, given.random_state, given.tolerance)
        check_choices(given, has_truth=TRUE in _roles(given, clusterings[0]))
        conditions, memory = parse_conditions(given.require), Memory.parse(given)
        scorings: dict[str, _Scoring] = {}
        for _, sharing in groupby(clusterings, lambda own: (id(own.X), id(own.graph))):
            members = list(sharing)
            selection = Selection.parse(
                given.metrics,
                given.options,
                given=_roles(given, members[0]),
                distance=distance,
                sampled=given.truth_sample is not None,
                required=[each.metric for each in conditions if each.metric not in COUNTS],
            )
            inputs = _open_inputs(members, given, selection, distance)
            if given.standardize:
                check_standardize(inputs := replace(inputs, standardize=True), distance)
            scoring = _Scoring(inputs, selection.suited_to(inputs, distance))
            scorings |= {clustering_key(own.name): scoring for own in members}
        metrics = (metric for scoring in scorings.values() for metric in scoring.selection.metrics)
        unused = "tolerance" if options.tolerance else "sample_size"
        if options.is_random and not any(unused in metric.estimated_by for metric in metrics):
            warn(f"{unused} applies to none of the metrics that are asked for. Scores are exact.")
        examples = examples_of(int(given.examples)) if given.examples else None
        options = replace(options, intervals=bool(given.intervals), lists=True)
        names = [own.name for own in clusterings]
        rows_out = rows_target(given, options, names, inputs, scoring.selection)
        if rows_out:
            of_rows = (m.statistic for m in scoring.selection.metrics if m.offers.of_each_row)
            options = replace(options, row_statistics=tuple(of_rows))
        work = cls(given, options, scorings, examples, memory, names, rows_out)
        baseline = open_baseline(given.baseline, given.storage_options)
        is_path = isinstance(given.baseline, str | os.PathLike)
        path = str(Location.parse(given.baseline, given.storage_options)) if is_path else None
        for name in names if conditions or memory or baseline is not None else ():
            stated = work._stated_options(key := clustering_key(name))
            past = memory if baseline is None else baseline
            work.gates[key] = Gates.checked(conditions, past, name, stated, path)
        return work

    def job(self, *more: Statistic[Any]) -> Job:
        extra, orders = [self.examples, *more] if self.examples else more, []
        for scoring in {id(scoring): scoring for scoring in self.scorings.values()}.values():
            inputs, asked = scoring.inputs, scoring.selection.statistics
            groups = scored_groups(inputs, scoring.selection) if BY in inputs.sources else None
            if self.options.distance.takes_tables and _reads_features(scoring.selection, inputs):
                asked = [*asked, TABLE_FEATURES]
            if inputs.are_images:
                asked = [
                    *asked,
                    *(places_of(m.statistic) for m in scoring.selection.of_objects[:1]),
                ]
            orders.append(Order(inputs, [*asked, *extra], self.options, groups))
        return Job(orders, parse_run_options(self.given))

    def prepare_history(self) -> None:
        """It is called before the work, so that a folder that cannot be written costs none."""
        if self.memory is not None:
            self.memory.prepare([p for own in self.scorings.values() for p in own.inputs.paths])

    def remember(self, reports: Sequence[Report]) -> None:
        """It adds a report for each clustering to the history."""
        if self.memory is not None:
            for name, report in zip(self.names, reports, strict=True):
                self.memory.add(report, name)

    def run_one(self, *more: Statistic[Any]) -> tuple[Report, Findings]:
        """The report of a single clustering, and its findings with some `more` statistics."""
        self.prepare_history()
        with row_files(self.rows_out) if self.rows_out else nullcontext() as files:
            work = replace(self, options=replace(self.options, rows_out=files))
            written = written_rows(self.scorings[PRED].selection)
            found = work.job(*more, *([written] if files else [])).run()
            if not self._has_anything(PRED, found[PRED]):
                raise _no_rows(found)
            report = self.report(PRED, found[PRED])
            if files:
                files.publish(found[PRED][written])
        self.remember([report])
        return report, found[PRED]

    def _has_anything(self, key: str, findings: Findings) -> bool:
        """Objects may be scored even if every row is ignored, since they may lie on such rows."""
        asked = self.scorings[key].selection.statistics
        values = [findings.statistics.get(s.name) for s in asked if s.reads_ignored]
        return bool(findings.n_rows) or any(isinstance(v, Describes | Ambiguous) for v in values)

    def run(self) -> list[Report]:
        """A report for each clustering, in their order."""
        self.prepare_history()
        empty: dict[str, Findings] = {}

        def finish(key: str, findings: Findings) -> Report | None:
            if self._has_anything(key, findings):
                return self.report(key, findings)
            empty[key] = findings
            return None

        reports = self.job().results(finish)
        if len(empty) == len(reports):
            raise _no_rows(empty)
        whole = [
            self.report(key, empty[key]) if (report := reports[key]) is None else report
            for key in self.scorings
        ]
        self.remember(whole)
        return whole

    def report(self, key: str, findings: Findings) -> Report:
        inputs, selection = self.scorings[key].inputs, self.scorings[key].selection
        described = {"inputs": describe_inputs(inputs, key), "options": self._stated_options(key)}
        shown = findings.get(self.examples) if self.examples else None
        if shown and not inputs.join:
            shown = [
                {k: list(map(inputs.place, rows)) for k, rows in side.items()} for side in shown
            ]
        reporter = Reporter(inputs, key, selection.unambiguous(findings), self.options, described)
        report, ungrouped = reporter.report(findings, shown)
        if key not in self.gates:
            return report
        return self.gates[key].judge(report, ungrouped, findings.n_ungrouped)

    def _stated_options(self, key: str) -> dict[str, Any]:
        scoring = self.scorings[key]
        return describe_options(self.given, scoring.inputs, scoring.selection, self.options, key)


def _no_rows(found: Mapping[str, Findings]) -> NoRows:
    n_dropped = max(findings.n_dropped for findings in found.values())
    return NoRows(
        f"No rows are left to score; {n_dropped:,} were left out. "
        "Check the labels, and missing, ignore_true and ignore_pred."
    )


def _reads_features(selection: Selection, inputs: Inputs) -> bool:
    return any(metric.reads_features(inputs.graph is not None) for metric in selection.metrics)


def _roles(given: Arguments, own: Clustering) -> set[str]:
    """The names of the roles that there is data for, with a clustering's own features and graph."""
    data = {name: getattr(given, name) for name in ROLES} | {FEATURES: own.X, GRAPH: own.graph}
    roles = {name for name, value in data.items() if value is not None}
    return roles if given.contingency is None else roles | {TRUE}


def _open_inputs(
    clusterings: Sequence[Clustering], given: Arguments, selection: Selection, distance: Distance
) -> Inputs:
    rules = parse_filter(given)
    if given.contingency is not None:
        return Inputs({}, rules)
    are_named = clusterings[0].name is not None
    may_differ = are_named and (rules.drops_rows or given.unmatched != "raise")
    data = {
        TRUE: given.labels_true,
        **{clustering_key(own.name): own.labels for own in clusterings},
        **{name: getattr(given, name) for name in EXTRA},
        FEATURES: clusterings[0].X,
    }
    inputs = open_inputs(
        {key: value for key, value in data.items() if value is not None},
        replace(rules, digests=may_differ),
        given.storage_options,
        on=given.on,
        unmatched=given.unmatched,
        restart=given.labels_restart,
        mixed=distance.takes_tables,
        graph=clusterings[0].graph,
    )
    if not math.prod(inputs.shape):
        raise InputError("The labels are empty. Pass a label per row.")
    if all(metric.offers.of_objects for metric in selection.metrics):  # so the listings follow
        inputs = replace(inputs, restart=inputs.objects_restart)
    reads_features = _reads_features(selection, inputs)
    if inputs.join:
        needs_ids = bool(may_differ or given.intervals or given.examples or reads_features)
        join = replace(
            inputs.join, keeps_ids=needs_ids or inputs.join.keeps_ids, reads_features=reads_features
        )
        return replace(inputs, join=join)
    return inputs if reads_features else inputs.only(k for k in inputs.sources if k != FEATURES)
