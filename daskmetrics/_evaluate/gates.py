"""`require`: conditions on scores, which may refer to those of an earlier report."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from daskmetrics._display import label
from daskmetrics._evaluate.baselines import CURE, SHARE, check_same_noise, check_same_options
from daskmetrics._io.files import Location, StorageOptions
from daskmetrics._io.source import listing
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFINITIONS, find
from daskmetrics.report.comparison import Comparison
from daskmetrics.report.data.gates import Gate
from daskmetrics.report.data.group_columns import GroupColumns
from daskmetrics.report.groups import Groups
from daskmetrics.report.report import Report

_TESTS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_STEPS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": lambda score, factor: score + (factor - 1) * abs(score),  # 0.95 lowers a negative one too
}
_CONDITION = re.compile(
    rf"(?P<each>each:)?(?P<metric>\w+)(?P<sign>{'|'.join(_TESTS)})"
    r"(?P<baseline>baseline(?P<step>[-+*]|$))?(?P<number>.*)",
    re.IGNORECASE,
)
_NAMED = 3
_MORE_NOISE = 0.01  # of the rows: a score that leaves out more than its baseline did is no match


class _Standing(NamedTuple):
    """What a report, or one of its groups, has to show for one metric."""

    value: float | None
    """A conventional one does not count: two constant labelings "agree" perfectly."""
    note: str
    """Why there is no value."""
    noise_left_out: float
    """The share of the scored rows that the metric leaves out as noise."""
    is_rightly_empty: bool


@dataclass(frozen=True)
class Condition:
    metric: str
    sign: str
    number: float
    step: str | None
    """What the number does to the baseline's score, if the condition has one."""
    each: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        found, number = _CONDITION.fullmatch("".join(str(text).split())), math.nan
        try:
            number = (
                float(found["number"] or (0 if found["step"] == "" else "")) if found else number
            )
        except ValueError:
            found = None
        if not found or math.isnan(number):
            raise InputError(
                f"require (--require) {text!r} is not a condition. Write it in quotes, with one of "
                f"{' '.join(_TESTS)}, as 'ARI>=0.8', 'ARI>=baseline-0.01' or 'each:ARI>=0.8'."
            )
        metric = SHARE if found["metric"].lower() == SHARE else find(found["metric"]).name
        step = found["baseline"] and (found["step"] or "+")
        return cls(metric, found["sign"], number, step, bool(found["each"]))

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        limit = f"{self.number:.12g}"
        if self.step:
            limit = f"baseline{self.step}{limit}" if self.number or self.step == "*" else "baseline"
        return f"{'each:' if self.each else ''}{self.metric}{self.sign}{limit}"

    def standing(self, report: Report) -> _Standing:
        value = report.scored_share if self.metric == SHARE else report.get(self.metric)
        own = self._standing(value, report.notes, report.n_noise, report.n_rows)
        if own.value is None and self.is_of_objects and _has_no_objects(report):
            return own._replace(is_rightly_empty=True)
        return own

    def standings(self, groups: GroupColumns[Report]) -> Iterator[_Standing]:
        """That of each group, for which it makes as few reports as it can."""
        is_share, fields = self.metric == SHARE, groups.fields
        values = groups.scored_shares() if is_share else groups.column(self.metric).tolist()
        facts = zip(fields["notes"], fields["n_noise"], fields["n_rows"], strict=True)
        for place, (notes, n_noise, n_rows) in enumerate(facts):
            value = values[place] if is_share or self.metric in groups.metrics[place] else None
            own = self._standing(value, notes, n_noise, n_rows)
            needs_details = own.value is None and self.is_of_objects
            yield self.standing(groups.report(place)) if needs_details else own

    def _standing(
        self, value: float | None, notes: Mapping[str, str], n_noise: Mapping[str, int], n_rows: int
    ) -> _Standing:
        leaves_noise_out = self.metric != SHARE and DEFINITIONS[self.metric].leaves_noise_out
        return _Standing(
            None if self.metric in notes else value,
            notes.get(self.metric, "not computed"),
            n_noise.get("labels_pred", 0) / max(1, n_rows) if leaves_noise_out else 0.0,
            False,
        )

    @property
    def is_of_objects(self) -> bool:
        return self.metric != SHARE and DEFINITIONS[self.metric].offers.of_objects

    def judge(self, report: Report, baseline: Report | None) -> Gate:
        earlier = self.standing(baseline) if baseline is not None and self.step else None
        return self._outcome(self.standing(report), earlier)

    def judge_each(self, groups: GroupColumns[Report], baseline: Report | None) -> list[Gate]:
        earlier = {}
        if baseline is not None and self.step:
            before = baseline.groups._columns
            earlier = dict(zip(map(str, before), self.standings(before), strict=True))
        standings = zip(map(str, groups), self.standings(groups), strict=True)
        return [self._outcome(own, earlier.get(group)) for group, own in standings]

    def _outcome(self, standing: _Standing, baseline: _Standing | None) -> Gate:
        value, before = standing.value, baseline.value if baseline else None
        threshold: float | None = self.number
        reason = f"it is {value}"
        if self.step:
            threshold = None if before is None else _STEPS[self.step](before, self.number)
            reason += f", and the baseline {'has no such score' if before is None else before}"
        if value is None:
            reason = f"the score is {standing.note}"
        if standing.is_rightly_empty:
            return Gate(
                str(self), self.metric, True, None, None, "there are no objects, as in the truth"
            )
        passed = value is not None and threshold is not None and _TESTS[self.sign](value, threshold)
        if passed and self.step and baseline is not None:
            now, then = standing.noise_left_out, baseline.noise_left_out
            if now > then + _MORE_NOISE:
                passed = False
                reason += f", but it leaves out {now:.1%} of the rows as noise, not {then:.1%}"
        finite = (x if x is not None and math.isfinite(x) else None for x in (value, threshold))
        return Gate(str(self), self.metric, bool(passed), next(finite), next(finite), reason)


def _warn_of_few_rows(condition: Condition, report: Report) -> None:
    """Object metrics keep the rows that are ignored."""
    if condition.metric == SHARE or condition.is_of_objects:
        return
    groups = report.groups._columns
    scored = groups.scored_shares() if condition.each else [report.scored_share]
    standings = condition.standings(groups) if condition.each else [condition.standing(report)]
    shares = (own * (1 - s.noise_left_out) for own, s in zip(scored, standings, strict=True))
    if (share := min(shares, default=1)) < 0.5:
        whose = "the rows of a group" if condition.each else "the rows"
        warn(
            f"{condition} passed on only {share:.1%} of {whose}. Require scored_share too or, if "
            "the others are noise, a metric that counts noise."
        )


def _has_no_objects(report: Report) -> bool:
    """Only a single image may lack objects. If a whole stack does, the truth was likely lost."""
    if report.groups:
        return False
    objects = report._details.objects
    return objects is not None and not objects.total


def parse_conditions(require: str | Iterable[str] | None) -> list[Condition]:
    return list(map(Condition.parse, [require] if isinstance(require, str) else require or ()))


def open_baseline(given: Any, options: StorageOptions) -> Report | Comparison | None:
    if given is None or isinstance(given, Report | Comparison):
        return given
    location = Location.parse(given, options)
    with location.failures(f"read the baseline {location}"), location.open() as file:
        text = file.read()
    try:
        kind = Comparison if b'"daskmetrics-comparison"' in text[:200] else Report
        return kind.from_json(text)
    except InputError as error:
        raise InputError(f"The baseline {location}: {error}") from None


@dataclass(frozen=True)
class Gates:
    """The conditions that one clustering must meet."""

    conditions: Sequence[Condition]
    baseline: Report | None

    @classmethod
    def checked(
        cls,
        conditions: Sequence[Condition],
        baseline: Report | Comparison | None,
        name: Any,
        options: Mapping[str, Any],
    ) -> Self:
        """`options` are those that the report will state."""
        if any(condition.each for condition in conditions) and options["by"] is None:
            raise InputError("A condition on each group needs groups. Pass by (--by).")
        relative = [condition for condition in conditions if condition.step]
        if baseline is None and relative:
            raise InputError(f"{relative[0]} needs an earlier report. Pass baseline (--baseline).")
        if baseline is None:
            return cls(conditions, None)
        if not relative:
            warn("No condition uses the baseline. Require one, as 'ARI>=baseline-0.01'.")
        if isinstance(baseline, Comparison):
            named = {str(key): report for key, report in baseline.items()}
            if name is None or str(name) not in named:
                raise InputError(
                    f"The baseline compares {', '.join(map(label, named))}. Use one of those names "
                    "in compare, or pass a single report."
                )
            baseline = named[str(name)]
        for condition in relative:
            _check_scores(condition, baseline)
            check_same_options(condition.metric, baseline, options)
        return cls(conditions, baseline)

    def judge(self, report: Report, ungrouped: Report | None, n_left_out: int) -> Report:
        """It adds the outcomes. Rows without a group are one more group, if they were scored."""
        if not self.conditions:
            return report
        for condition in self.conditions:
            if condition.step and self.baseline:
                check_same_noise(condition.metric, self.baseline, report)
        groups, baseline = report.groups._columns, self.baseline
        of_each = {c: c.judge_each(groups, baseline) for c in self.conditions if c.each}
        earlier = set(map(str, baseline.groups)) if baseline and of_each else set()
        gone = sorted(earlier.difference(map(str, groups)))
        gates = tuple(
            _with_ungrouped(
                _of_all(c, groups.labels, of_each[c], gone), c, ungrouped, n_left_out, baseline
            )
            if c.each
            else c.judge(report, baseline)
            for c in self.conditions
        )
        for condition, gate in zip(self.conditions, gates, strict=True):
            if gate.passed:
                _warn_of_few_rows(condition, report)
        if of_each:
            own = zip(*(of_each[c] for c in self.conditions if c.each), strict=True)
            groups = replace(groups, fields=groups.fields | {"gates": list(own)})
        return replace(report, gates=gates, groups=Groups(groups))


def _of_all(condition: Condition, groups: list[Any], gates: list[Gate], gone: list[str]) -> Gate:
    missed = {group: gate for group, gate in zip(groups, gates, strict=True) if not gate.passed}
    sign = -1 if "<" in condition.sign else 1
    worst = sorted(missed, key=lambda g: math.inf if (v := missed[g].value) is None else sign * v)
    named = "; ".join(f"{label(group)}: {missed[group].reason}" for group in worst[:_NAMED])
    reason = f"{len(missed):,} of {len(groups):,} groups miss it"
    if missed:
        reason += f" ({named})"
    if gone := gone if condition.step else []:
        reason += f", and {len(gone):,} of the baseline's are gone ({listing(gone, _NAMED)})"
    threshold = None if condition.step or math.isinf(condition.number) else condition.number
    return Gate(
        str(condition),
        condition.metric,
        bool(groups) and not missed and not gone,
        None,
        threshold,
        reason,
    )


def _with_ungrouped(
    gate: Gate,
    condition: Condition,
    scored: Report | None,
    n_left_out: int,
    baseline: Report | None,
) -> Gate:
    """Rows in no group have no baseline of their own, so they are held to that of all rows."""
    if n_left_out:
        reason = (
            f"{n_left_out:,} rows have no group and were left out. To judge them, pass "
            "'singleton' for missing and unmatched"
        )
    elif scored is not None and not (own := condition.judge(scored, baseline)).passed:
        reason = f"{scored.n_rows:,} rows in no group miss it: {own.reason}"
    else:
        return gate
    return replace(gate, passed=False, reason=f"{gate.reason}, and {reason}")


def _check_scores(condition: Condition, baseline: Report) -> None:
    if (metric := condition.metric) != SHARE and metric not in baseline:
        raise InputError(f"The baseline lacks {metric}. {CURE}")
    if condition.each and not baseline.groups:
        raise InputError(f"The baseline has no groups, which {condition} needs. {CURE}")
    if not condition.each and condition.standing(baseline).value is None:
        raise InputError(f"The baseline's {metric} is {baseline.notes[metric]}. Use another.")
