"""By how much one clustering leads another, on the same rows."""

import math
from dataclasses import replace

import numpy as np

from daskmetrics._uncertainty.jackknife import Jackknife
from daskmetrics.errors import InputError, UndefinedMetricError
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data.ranking import SCORE_ALL_ROWS, same_rows
from daskmetrics.report.data.scores import INTERVALS, Scores


def difference(first: Scores, second: Scores, name: str) -> tuple[float, float, float]:
    if not (first.options.get("intervals") and second.options.get("intervals")):
        raise InputError("A difference needs intervals. Pass intervals=True to compare.")
    if not (metric := DEFINITIONS[name]).external and not metric.offers.shifts:
        raise InputError(f"{name} has no interval. Use an external metric or the silhouette.")
    if not same_rows(first, second):
        raise InputError(
            "The two were scored on different rows, so one may lead by leaving out the hard ones. "
            + SCORE_ALL_ROWS
        )
    if not all(report.inputs and report._shifts_pair for report in (first, second)):
        raise InputError(
            "A difference pairs the rows of two clusterings, which a contingency table or a group "
            "in a report of format 2 does not tell. Pass the labels to compare."
        )
    if lacking := [report for report in (first, second) if name not in report._shifts]:
        why = lacking[0].notes.get(name) or lacking[0].notes.get(INTERVALS)
        raise UndefinedMetricError(
            f"The difference in {name} is {why or 'not given for a sampled truth or so few rows'}."
        )
    jackknife = Jackknife.of(np.subtract(first._shifts[name], second._shifts[name]).tolist())
    estimated = [
        r for r in (first, second) if r.options["tolerance"] and "tolerance" in metric.estimated_by
    ]
    reach = math.hypot(jackknife.reach, *(r.intervals[name][1] - r[name] for r in estimated))
    estimate = first[name] - second[name]
    return estimate, *replace(jackknife, reach=reach).around(estimate)
