"""One condition of `require`: its text, and whether a score meets it."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFINITIONS, find
from daskmetrics.report.data.counts import COUNTS, FIELDS, Fields
from daskmetrics.report.data.gates import AS_NOISE, Gate
from daskmetrics.report.data.group_columns import GroupColumns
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
_MORE_NOISE = 0.01  # of the rows: a score that leaves out more than its baseline did is no match


class Standing(NamedTuple):
    """What a report, or one of its groups, has to show for one metric or count."""

    value: float | None
    """A conventional one does not count: two constant labelings "agree" perfectly."""
    note: str
    """Why there is no value."""
    noise_left_out: float
    """The share of the scored rows that the metric leaves out as noise."""


class Earlier(NamedTuple):
    """The baseline's standing."""

    value: float | None = None
    noise_left_out: float = 0.0
    runs: tuple[str, ...] = ()
    excuse: str = ""
    """Why the condition holds though there is no value. Without one, it is missed."""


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
        metric = name if (name := found["metric"].lower()) in COUNTS else find(found["metric"]).name
        step = found["baseline"] and (found["step"] or "+")
        return cls(metric, found["sign"], number, step, bool(found["each"]))

    @classmethod
    def on_baseline(cls, metric: str, *, each: bool = False) -> Self:
        return cls(metric, ">=", 0, "+", each)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        limit = f"{self.number:.12g}"
        if self.step:
            limit = f"baseline{self.step}{limit}" if self.number or self.step == "*" else "baseline"
        return f"{'each:' if self.each else ''}{self.metric}{self.sign}{limit}"

    @property
    def is_of_objects(self) -> bool:
        return self.metric not in COUNTS and DEFINITIONS[self.metric].offers.of_objects

    def standing(self, report: Report) -> Standing:
        return self._standing(
            None if self.metric in COUNTS else report.get(self.metric), vars(report)
        )

    def standings(self, groups: GroupColumns[Report]) -> dict[str, Standing]:
        """That of each group, by its label as text. It makes no group's report."""
        names, scores = (*FIELDS, "notes"), groups.column(self.metric).tolist()
        fields = (
            dict(zip(names, own, strict=True))
            for own in zip(*map(groups.fields.__getitem__, names), strict=True)
        )
        return {
            str(group): self._standing(score if self.metric in metrics else None, own)
            for group, score, metrics, own in zip(
                groups, scores, groups.metrics, fields, strict=True
            )
        }

    def _standing(self, score: float | None, fields: Fields) -> Standing:
        if self.metric in COUNTS:
            return Standing(COUNTS[self.metric](fields), "", 0.0)
        return Standing(
            None if self.metric in fields["notes"] else score,
            fields["notes"].get(self.metric, "not computed"),
            COUNTS["noise_share"](fields) if DEFINITIONS[self.metric].leaves_noise_out else 0.0,
        )

    def judge(self, standing: Standing, earlier: Earlier, report: Callable[[], Report]) -> Gate:
        """`report` is asked for only if its objects may excuse a missing score."""
        value, before = standing.value, earlier.value
        if value is None and self.is_of_objects and _has_no_objects(report()):
            passed, reason = True, "there are no objects, as in the truth"
            return Gate(str(self), self.metric, passed, None, None, reason)
        threshold: float | None = self.number
        if self.step:
            threshold = None if before is None else _STEPS[self.step](before, self.number)
        passed, reason = self._verdict(standing, earlier, threshold)
        return Gate(
            condition=str(self),
            metric=self.metric,
            passed=passed,
            value=finite(value),
            threshold=finite(threshold),
            reason=reason,
            baseline=finite(before),
            change=None if value is None or before is None else finite(value - before),
            baseline_runs=earlier.runs,
        )

    def _verdict(
        self, standing: Standing, earlier: Earlier, threshold: float | None
    ) -> tuple[bool, str]:
        if (value := standing.value) is None:
            return False, f"the score is {standing.note}"
        if threshold is None:
            lack = earlier.excuse or "the baseline has no such score"
            return bool(earlier.excuse), f"it is {_brief(value)}, and {lack}"
        # Rounding must not hide on which side of the limit it is.
        written = str if math.isclose(value, threshold, rel_tol=1e-4) else _brief
        passed, reason = bool(_TESTS[self.sign](value, threshold)), f"it is {written(value)}"
        if not self.step:
            return passed, reason
        reason += f", and the baseline {written(earlier.value)}"
        if len(earlier.runs) > 1:
            reason += f", the median of {len(earlier.runs)} runs"
        now, then = standing.noise_left_out, earlier.noise_left_out
        if passed and now > then + _MORE_NOISE:
            return False, f"it leaves out {now:.1%} {AS_NOISE}, not {then:.1%} ({reason})"
        return passed, reason


def _brief(value: float | None) -> str:
    return str(float(f"{value:.6g}") if isinstance(value, float) and abs(value) < 1e5 else value)


def finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _has_no_objects(report: Report) -> bool:
    """Only a single image may lack objects. If a whole stack does, the truth was likely lost."""
    if report.groups:
        return False
    objects = report._details.objects
    return objects is not None and not objects.total


def parse_conditions(require: str | Iterable[str] | None) -> list[Condition]:
    return list(map(Condition.parse, [require] if isinstance(require, str) else require or ()))
