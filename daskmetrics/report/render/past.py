"""What a report shows of the runs before it."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from daskmetrics._display import label
from daskmetrics.report.data.scores import Scores
from daskmetrics.report.render.plots import Drawing
from daskmetrics.report.render.plots.trends import Point, trend


def baseline(report: Scores) -> Iterator[str]:
    if (past := report._past) is None:
        return
    where = f" in {label(past.name)}" if past.name else ""
    if len(past.created) > 1:
        first, last = (min(past.created)[:10], max(past.created)[:10])
        when = f"from {first} to {last}" if first < last else f"of {first}"
        yield f"The baseline is the median of {len(past.created):,} runs {when}{where}."
    elif past.created:
        yield f"The baseline is the run of {past.created[0][:16].replace('T', ' ')} UTC{where}."
    else:
        yield f"No earlier run{where} serves as a baseline."


def trends(report: Scores) -> Iterator[Drawing]:
    """Each ends with this run."""
    if (past := report._past) is None:
        return
    if own := past.of_missed_group:
        yield partial(trend, own["metric"], [(f"group {own['group']}", _points(own["runs"]))])
    for name, runs in past.trends.items():
        now = report.created, None if name in report.notes else report[name], report.passed, False
        yield partial(trend, name, [(None, _points([*runs, now]))])


def _points(runs: Sequence[Sequence[Any]]) -> list[Point]:
    return [
        Point(datetime.fromisoformat(time), math.nan if value is None else value, passed, accepted)
        for time, value, passed, accepted in runs
    ]
