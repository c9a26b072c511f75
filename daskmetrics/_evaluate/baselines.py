"""What `baseline` stands for in a condition: one earlier report, or the median of a history's."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from daskmetrics._display import label
from daskmetrics._evaluate.comparable import CURE, check_same_options
from daskmetrics._evaluate.conditions import Condition, Earlier, Standing
from daskmetrics._io.files import Location, StorageOptions
from daskmetrics.errors import InputError, PathNotFoundError
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.comparison import Comparison
from daskmetrics.report.data.counts import COUNTS
from daskmetrics.report.data.deciding import deciding
from daskmetrics.report.data.past import Past
from daskmetrics.report.report import Report


@dataclass(frozen=True)
class Baseline:
    """That of one condition."""

    whole: Earlier = field(default_factory=Earlier)
    groups: Mapping[str, Earlier] = field(default_factory=dict)
    usual_groups: frozenset[str] = frozenset()
    """Those that most of its runs had."""
    of_new_group: Earlier = field(default_factory=Earlier)


def median_of(standings: Sequence[tuple[str, Standing]], excuse: str = "") -> Earlier:
    """Each standing comes with the name of its run. `excuse` is for when none has a value."""
    if not (known := [(run, own) for run, own in standings if own.value is not None]):
        return Earlier(excuse=excuse)
    return Earlier(
        value=median(own.value for _, own in known if own.value is not None),
        noise_left_out=median(own.noise_left_out for _, own in known),
        runs=tuple(run for run, _ in known),
    )


def of_groups(
    runs: Iterable[tuple[str, Mapping[str, Standing]]], whole: Earlier, excuse: str = ""
) -> Baseline:
    by_group, n_runs = defaultdict[str, list[tuple[str, Standing]]](list), 0
    for run, standings in runs:
        n_runs += 1
        for group, standing in standings.items():
            by_group[group].append((run, standing))
    return Baseline(
        whole=whole,
        groups={group: median_of(own, excuse) for group, own in by_group.items()},
        usual_groups=frozenset(group for group, own in by_group.items() if 2 * len(own) > n_runs),
        of_new_group=Earlier(excuse=excuse),
    )


def open_baseline(given: Any, options: StorageOptions) -> Report | Comparison | None:
    if given is None or isinstance(given, Report | Comparison):
        return given
    location = Location.parse(given, options)
    try:
        with location.failures(f"read the baseline {location}"), location.open() as file:
            text = file.read()
    except PathNotFoundError as error:
        cure = "A job that has no earlier report yet can pass history (--history) in its place."
        raise PathNotFoundError(f"{error} {cure}") from None
    try:
        kind = Comparison if b'"daskmetrics-comparison"' in text[:200] else Report
        return kind.from_json(text)
    except InputError as error:
        raise InputError(f"The baseline {location}: {error}") from None


def report_named(baseline: Report | Comparison, name: str | None) -> Report:
    if isinstance(baseline, Report):
        return baseline
    named = {str(key): report for key, report in baseline.items()}
    if name not in named:
        raise InputError(
            f"The baseline compares {', '.join(map(label, named))}. Use one of those names "
            "in compare, or pass a single report."
        )
    return named[str(name)]


def of_report(condition: Condition, report: Report, options: Mapping[str, Any]) -> Baseline:
    """`options` are those that this run's report will state."""
    if (metric := condition.metric) not in COUNTS and metric not in report:
        raise InputError(f"The baseline lacks {metric}. {CURE}")
    if condition.each and not report.groups:
        raise InputError(f"The baseline has no groups, which {condition} needs. {CURE}")
    whole = median_of([(report.created, condition.standing(report))])
    if not condition.each and whole.value is None:
        raise InputError(f"The baseline's {metric} is {report.notes[metric]}. Use another.")
    check_same_options(metric, report, options)
    return of_own_groups(condition, report, whole) if condition.each else Baseline(whole)


def of_own_groups(condition: Condition, report: Report, whole: Earlier) -> Baseline:
    return of_groups([(report.created, condition.standings(report.groups._columns))], whole)


def past_of(report: Report, name: str | None, options: Mapping[str, Any]) -> Past:
    """It has the scores that were computed as this run's will be."""
    scores = {
        metric: report[metric]
        for metric in options["metrics"]
        if math.isfinite(report.get(metric, math.nan))
        and metric not in report.notes
        and (DEFINITIONS[metric].offers.redefinition is None or "noise" in report.options)
        and deciding(metric, report.options) == deciding(metric, options)
    }
    return Past(name, [report.created], scores, {})
