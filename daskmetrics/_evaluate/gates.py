"""`require`: the outcome of every condition, over all rows and in each group."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from daskmetrics._display import counted, label
from daskmetrics._evaluate import baselines
from daskmetrics._evaluate.baselines import Baseline
from daskmetrics._evaluate.comparable import check_same_noise
from daskmetrics._evaluate.conditions import Condition, Earlier, finite
from daskmetrics._evaluate.remembering import Memory, Recall
from daskmetrics._io.source import listing
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError, StorageError
from daskmetrics.report.comparison import Comparison
from daskmetrics.report.data.counts import COUNTS
from daskmetrics.report.data.gates import Gate
from daskmetrics.report.data.group_columns import GroupColumns
from daskmetrics.report.data.misses import misses_of
from daskmetrics.report.data.past import Past
from daskmetrics.report.groups import Groups
from daskmetrics.report.report import Report

_NAMED = 3
_MOST_RECALLED = 1000  # groups, past which reading the runs again would outweigh the scoring


@dataclass(frozen=True)
class Gates:
    """The conditions that one clustering must meet, each with its baseline."""

    conditions: Sequence[tuple[Condition, Baseline]]
    earlier: Report | None = None
    recall: Recall | None = None
    """The baselines come from one of these two."""
    past: Past | None = None

    @classmethod
    def checked(
        cls,
        conditions: Sequence[Condition],
        past: Report | Comparison | Memory | None,
        name: str | None,
        options: Mapping[str, Any],
        path: str | None,
    ) -> Self:
        """`options` are those that the report will state, and `path` is the earlier report's."""
        if any(condition.each for condition in conditions) and options["by"] is None:
            raise InputError("A condition on each group needs groups. Pass by (--by).")
        relative = [condition for condition in conditions if condition.step]
        found, earlier, recall, shown = dict[Condition, Baseline](), None, None, None
        if isinstance(past, Memory):
            recall = Recall(past, name, options)
            found = {each: recall.baseline(each) for each in relative}
            gated = [each.metric for each in (*relative, *conditions) if each.metric not in COUNTS]
            with suppress(StorageError):  # a job that needs no baseline may lack the right to read
                shown = recall.past(list(dict.fromkeys([*gated, *options["metrics"]])))
        elif past is not None:
            if not relative:
                warn("No condition uses the baseline. Require one, as 'ARI>=baseline-0.01'.")
            earlier = baselines.report_named(past, name)
            found = {each: baselines.of_report(each, earlier, options) for each in relative}
            shown = baselines.past_of(earlier, path, options)
        elif relative:
            raise InputError(
                f"{relative[0]} needs an earlier report. Pass baseline (--baseline), or history "
                "(--history)."
            )
        with_baselines = [(each, found.get(each, Baseline())) for each in conditions]
        return cls(with_baselines, earlier, recall, shown)

    def judge(self, report: Report, ungrouped: Report | None, n_left_out: int) -> Report:
        """It adds the outcomes. Rows without a group are one more group, if they were scored."""
        groups, gates, of_groups = report.groups._columns, list[Gate](), list[list[Gate]]()
        for condition, baseline in self.conditions:
            if condition.step and self.earlier is not None:
                check_same_noise(condition.metric, self.earlier, report)
            if condition.each:
                of_groups.append(own := _of_each(condition, baseline, groups))
                gate = _of_all(condition, baseline, groups.labels, own)
                gate = _with_ungrouped(gate, condition, ungrouped, n_left_out, baseline)
            else:
                gate = _of_report(condition, baseline, report)
            if gate.passed:
                _warn_of_few_rows(condition, report)
            gates.append(gate)
        if of_groups:
            by_group = list(zip(*of_groups, strict=True))
            groups = replace(groups, fields=groups.fields | {"gates": by_group})
        report = replace(report, gates=tuple(gates), groups=Groups(groups))
        return replace(report, _past=self._past_of(report))

    def _past_of(self, report: Report) -> Past | None:
        if self.past and report.groups:
            with suppress(StorageError):  # the scores matter more
                return replace(
                    self.past,
                    of_groups=self._baselines_of(report.groups, self.past),
                    of_missed_group=self._trend_of_missed_group(report),
                )
        return self.past

    def _baselines_of(self, groups: Groups[Report], past: Past) -> dict[str, Any] | None:
        """They are for the metric that orders the groups, unless a gate has them already."""
        if not groups._metrics:
            return None
        metric = groups._leading
        gated = (own.metric for own, _ in self.conditions if own.each and own.step)
        if metric in gated or metric not in past.scores:
            return None
        condition, baseline = Condition.on_baseline(metric, each=True), Baseline()
        if self.recall and len(groups) <= _MOST_RECALLED:
            baseline = self.recall.baseline(condition)
        elif self.earlier is not None:
            baseline = baselines.of_own_groups(condition, self.earlier, Earlier())
        values = ((group, finite(own.value)) for group, own in baseline.groups.items())
        scores = {group: value for group, value in values if value is not None}
        return {"metric": metric, "scores": scores} if scores else None

    def _trend_of_missed_group(self, report: Report) -> dict[str, Any] | None:
        """A group may fall while the trend of all rows stays flat, so it gets its own."""
        if self.recall and (misses := misses_of(report)) and misses[0].groups:
            group, gate = misses[0].groups[0]
            condition = next(each for each, _ in self.conditions if str(each) == gate.condition)
            if runs := self.recall.group_trend(condition, str(group)):
                return {"group": str(group), "metric": gate.metric, "runs": runs}
        return None


def _of_report(condition: Condition, baseline: Baseline, report: Report) -> Gate:
    return condition.judge(condition.standing(report), baseline.whole, lambda: report)


def _of_each(condition: Condition, baseline: Baseline, groups: GroupColumns[Report]) -> list[Gate]:
    return [
        condition.judge(
            own, baseline.groups.get(group, baseline.of_new_group), partial(groups.report, place)
        )
        for place, (group, own) in enumerate(condition.standings(groups).items())
    ]


def _of_all(condition: Condition, baseline: Baseline, groups: list[Any], gates: list[Gate]) -> Gate:
    missed = {group: gate for group, gate in zip(groups, gates, strict=True) if not gate.passed}
    worst = sorted(missed, key=lambda group: -missed[group]._shortfall)
    named = "; ".join(f"{label(group)}: {missed[group].reason}" for group in worst[:_NAMED])
    reason = (
        f"{len(missed):,} of {counted(len(groups), 'group')} miss{'es' * (len(missed) == 1)} it"
    )
    if missed:
        reason += f" ({named})"
    if baseline.whole.excuse and not baseline.groups:
        reason += f", and {baseline.whole.excuse}"
    if gone := sorted(baseline.usual_groups.difference(map(str, groups))):
        verb = "are" if len(gone) > 1 else "is"
        lost = f"{len(gone):,} of the baseline's groups {verb} gone ({listing(gone, _NAMED)})"
        reason = f"{reason}, and {lost}" if missed else lost
    threshold = None if condition.step or math.isinf(condition.number) else condition.number
    return Gate(
        condition=str(condition),
        metric=condition.metric,
        passed=bool(groups) and not missed and not gone,
        value=None,
        threshold=threshold,
        reason=reason,
        baseline_runs=tuple(sorted({run for own in baseline.groups.values() for run in own.runs})),
    )


def _with_ungrouped(
    gate: Gate,
    condition: Condition,
    scored: Report | None,
    n_left_out: int,
    baseline: Baseline,
) -> Gate:
    """Rows in no group have no baseline of their own, so they are held to that of all rows."""
    if n_left_out:
        reason = (
            f"it left out {counted(n_left_out, 'row')} with no group. To judge such rows, pass "
            "'singleton' for missing and unmatched"
        )
    elif (
        scored is not None
        and not _is_size(condition)
        and not (own := _of_report(condition, baseline, scored)).passed
    ):
        reason = f"it is missed by {counted(scored.n_rows, 'row')} in no group: {own.reason}"
    else:
        return gate
    return replace(gate, passed=False, reason=f"{gate.reason}, and {reason}")


def _is_size(condition: Condition) -> bool:
    """A few rows in no group cannot be held to the size of a group, or of all rows."""
    return condition.metric in ("n_rows", "n_clusters")


def _warn_of_few_rows(condition: Condition, report: Report) -> None:
    """Object metrics keep the rows that are ignored."""
    if condition.metric in COUNTS or condition.is_of_objects:
        return
    groups = report.groups._columns
    scored = groups.scored_shares() if condition.each else [report.scored_share]
    standings = (
        condition.standings(groups).values() if condition.each else [condition.standing(report)]
    )
    shares = (own * (1 - s.noise_left_out) for own, s in zip(scored, standings, strict=True))
    if (share := min(shares, default=1)) < 0.5:
        whose = "the rows of a group" if condition.each else "the rows"
        warn(
            f"{condition} passed on only {share:.1%} of {whose}. Require scored_share too or, if "
            "the others are noise, a metric that counts noise."
        )
