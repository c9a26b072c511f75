"""The checked arguments of one call, and its run."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.block import BATCH, BY
from daskmetrics._core.degenerate import Ambiguous
from daskmetrics._distances.base import Distance
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Options, Statistic
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.baselines import SHARE
from daskmetrics._evaluate.gates import Gates, open_baseline, parse_conditions
from daskmetrics._evaluate.reporting import Reporter
from daskmetrics._evaluate.selection import Selection
from daskmetrics._geometry.silhouette.statistics import SILHOUETTES
from daskmetrics._groups.sources import is_axis
from daskmetrics._groups.statistics import groups_of
from daskmetrics._io.files import Location
from daskmetrics._io.source import Source
from daskmetrics._job.job import Order, RunOptions, compute_all
from daskmetrics._job.planning import Forecast, forecast
from daskmetrics._objects.matching import Objects
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import FEATURES, SHARED, TRUE, Inputs
from daskmetrics._tables.examples_recipe import Shown, examples_of
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError
from daskmetrics.report.model import Report

LABEL_LISTS = ("ignore_true", "ignore_pred", "singletons_true", "singletons_pred")
_MOST_EXAMPLES = 1000


class NoRows(InputError):
    """Every row was left out."""


def key_of(name: Any) -> str:
    """Of a clustering among the inputs. A single one has no name."""
    return "labels_pred" if name is None else f"labels_pred[{name!r}]"


def parse_filter(given: Arguments) -> RowFilter:
    lists = {name: getattr(given, name) for name in LABEL_LISTS}
    return RowFilter.parse(given.missing, given.truth_sample, given.noise, **lists)


def parse_run_options(given: Arguments) -> RunOptions:
    gaps = [given.allow_absent] if isinstance(given.allow_absent, str) else given.allow_absent
    if not isinstance(gaps, Collection) or not set(gaps) <= {"labels_pred", *SHARED}:
        raise InputError(
            f"allow_absent is {gaps!r}. Name labels_true, labels_pred, X, by or batch."
        )
    path = given.checkpoint
    checkpoint = None if path is None else Location.parse(path, given.storage_options)
    return RunOptions(checkpoint, given.strict, gaps, given.progress)


@dataclass(frozen=True)
class Evaluation:
    given: Arguments
    inputs: Inputs
    selection: Selection
    options: Options
    examples: Statistic[Shown] | None = None
    gates: dict[str, Gates] = field(default_factory=dict)

    @classmethod
    def open(cls, clusterings: Mapping[str | None, Any], given: Arguments) -> Self:
        if given.contingency is None and any(labels is None for labels in clusterings.values()):
            raise InputError("Pass the clustering to score as labels_pred.")
        has_truth = given.labels_true is not None or given.contingency is not None
        distance = Distance.parse(given.distance, given.distance_options or {})
        options = Options.parse(distance, given.sample_size, given.random_state, given.tolerance)
        _check_choices(given, has_truth)
        conditions = parse_conditions(given.require)
        selection = Selection.parse(
            given.metrics,
            given.options,
            has_truth,
            given.X is not None,
            distance,
            given.truth_sample is not None,
            [condition.metric for condition in conditions if condition.metric != SHARE],
            given.batch is not None,
        )
        if options.is_random and SILHOUETTES not in selection.statistics:
            unused = "tolerance" if options.tolerance else "sample_size"
            warn(f"{unused} applies only to silhouettes, and none is asked for. Scores are exact.")
        work = cls(
            given,
            inputs := _open_inputs(clusterings, given, selection),
            selection.suited_to(inputs, distance),
            replace(options, intervals=bool(given.intervals)),
            examples_of(int(given.examples)) if given.examples else None,
        )
        baseline = open_baseline(given.baseline, given.storage_options)
        for name in clusterings if conditions or baseline is not None else ():
            stated = work._describe_options(key_of(name))
            work.gates[key_of(name)] = Gates.checked(conditions, baseline, name, stated)
        return work

    def order(self, *more: Statistic[Any]) -> Order:
        asked = self.selection.statistics
        extra = [self.examples, *more] if self.examples else more
        return Order(
            self.inputs, [*asked, *extra], self.options, asked if BY in self.inputs.sources else ()
        )

    def plan(self) -> Forecast:
        order = self.order()
        groups = [groups_of(order.of_groups)] if order.of_groups else []
        return forecast(
            self.inputs, [*order.statistics, *groups], self.options, self.given.progress
        )

    def report(self, key: str, findings: Findings) -> Report:
        described = {"inputs": self._describe_inputs(key), "options": self._describe_options(key)}
        shown = findings.get(self.examples) if self.examples else None
        if shown and not self.inputs.join:
            place = self.inputs.place
            shown = [{k: list(map(place, rows)) for k, rows in side.items()} for side in shown]
        reporter = Reporter(self.inputs, key, self._unambiguous(findings), self.options, described)
        report, ungrouped = reporter.report(findings, shown)
        if key not in self.gates:
            return report
        return self.gates[key].judge(report, ungrouped, findings.n_ungrouped)

    def _unambiguous(self, findings: Findings) -> Selection:
        """A metric that can be read in two ways is an error, unless only "all" asked for it."""
        metrics = []
        for metric in self.selection.metrics:
            if not isinstance(found := findings.statistics.get(metric.statistic), Ambiguous):
                metrics.append(metric)
            elif metric.name not in self.selection.optional:
                raise InputError(str(found))
        return replace(self.selection, metrics=metrics)

    def _describe_inputs(self, clustering: str) -> dict[str, Any]:
        return {
            "labels_pred" if key == clustering else key: {
                "name": None if source.name == key else source.name,
                "shape": list(source.shape),
                "dtype": "text" if key != FEATURES and _is_text(source) else str(source.dtype),
            }
            for key, source in self.inputs.sources.items()
            if key in (clustering, *SHARED)
        }

    def _describe_options(self, clustering: str) -> dict[str, Any]:
        row_filter, join, by = self.inputs.row_filter, self.inputs.join, self.given.by
        join = join and join.only(k for k in join.ids if k in (clustering, *SHARED))
        listed = {
            name: {*getattr(row_filter, name)} - {*reserved.FOR_MISSING} for name in LABEL_LISTS
        }
        options = {
            "metrics": [metric.name for metric in self.selection.metrics],
            "options": self.selection.options,
            "distance": self.options.distance.name,
            "distance_options": {k: repr(v) for k, v in self.options.distance.options.items()},
            "sample_size": self.options.sample_size,
            "tolerance": self.options.tolerance,
            "on": join and {key.partition("[")[0]: ids.name for key, ids in join.ids.items()},
            "unmatched": join and join.unmatched,
            "truth_sample": row_filter.truth_sample,
            "missing": row_filter.missing,
            "noise": _describe_noise(row_filter),
            **{name: sorted(set(map(str, labels))) for name, labels in listed.items()},
            "by": f"axis {by}" if is_axis(by) else "labels" if BY in self.inputs.sources else None,
            "labels_restart": self.inputs.restart,
            "objects_restart": self.inputs.objects_restart
            and any(m.family == "objects" for m in self.selection.metrics),
            "intervals": self.options.intervals,
            "examples": int(self.given.examples or 0),
        }
        plain: dict[str, Any] = json.loads(json.dumps(options, default=_plain), parse_constant=str)
        return plain


def find_all(works: Sequence[Evaluation], *more: Statistic[Any]) -> dict[str, Findings]:
    """For each clustering of one call."""
    found = compute_all([work.order(*more) for work in works], parse_run_options(works[0].given))
    values = (value for findings in found.values() for value in findings.statistics.values())
    if not any(own.n_rows for own in found.values()) and not any(
        isinstance(v, Objects | Ambiguous) for v in values
    ):
        n_dropped = max(findings.n_dropped for findings in found.values())
        raise NoRows(
            f"No rows are left to score; {n_dropped:,} were left out. "
            "Check the labels, and missing, ignore_true and ignore_pred."
        )
    return found


def run_all(works: Sequence[Evaluation]) -> list[Report]:
    found = find_all(works)
    return [work.report(key, found[key]) for work in works for key in work.inputs.clusterings]


def _describe_noise(rules: RowFilter) -> str | list[str]:
    if rules.noise_pred is None:
        return "auto"
    return sorted({str(label) for labels in rules.noise for label in labels})


def _plain(option: Any) -> Any:
    return np.asarray(option).tolist() if isinstance(option, np.ndarray | range) else str(option)


def _is_text(labels: Source) -> bool:
    """Text is often stored as codes, whose type would mislead."""
    categories = labels.categories() if labels.categories else ()
    coded = any(isinstance(name, str) for name in categories[:1])
    return coded or bool(labels.text_bytes) or labels.dtype.kind in "OSTU"


def _check_choices(given: Arguments, has_truth: bool) -> None:
    examples = given.examples or 0
    if not isinstance(examples, Integral) or not 0 <= int(examples) <= _MOST_EXAMPLES:
        raise InputError(f"examples is {examples!r}. Pass a number from 0 to {_MOST_EXAMPLES:,}.")
    if has_truth:
        return
    if given.truth_sample is not None:
        raise InputError("truth_sample describes labels_true. Pass those too.")
    if examples:
        raise InputError("examples need labels_true. With X alone, see the report's worst_rows().")
    rules = parse_filter(replace(given, missing="raise"))
    for kind in (kind for kind in ("ignore", "singletons") if getattr(rules, f"{kind}_true")):
        raise InputError(f"{kind}_true needs labels_true. For clusters, use {kind}_pred.")


def _open_inputs(
    clusterings: Mapping[str | None, Any], given: Arguments, selection: Selection
) -> Inputs:
    rules = parse_filter(given)
    if given.contingency is not None:
        return Inputs({}, rules)
    may_differ = None not in clusterings and (rules.drops_rows or given.unmatched != "raise")
    named = {key_of(name): labels for name, labels in clusterings.items()}
    data = {TRUE: given.labels_true, **named, BY: given.by, BATCH: given.batch, FEATURES: given.X}
    inputs = Inputs.open(
        {key: value for key, value in data.items() if value is not None},
        replace(rules, digests=may_differ),
        given.storage_options,
        given.on,
        given.unmatched,
        given.labels_restart,
    )
    if not math.prod(inputs.shape):
        raise InputError("The labels are empty. Pass a label per row.")
    if all(metric.family == "objects" for metric in selection.metrics):  # so the listings follow
        inputs = replace(inputs, restart=inputs.objects_restart)
    reads_features = not all(metric.external for metric in selection.metrics)
    if inputs.join:
        needs_ids = bool(may_differ or given.intervals or given.examples)
        join = replace(inputs.join, keeps_ids=needs_ids, reads_features=reads_features)
        return replace(inputs, join=join)
    return inputs if reads_features else inputs.only(k for k in inputs.sources if k != FEATURES)
