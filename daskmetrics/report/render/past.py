"""What a report shows of the runs before it."""

import math
from collections.abc import Iterator
from datetime import datetime
from functools import partial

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
        yield f"There is no baseline yet{where}."


def trends(report: Scores) -> Iterator[Drawing]:
    """Each ends with this run."""
    for name, runs in report._past.trends.items() if report._past else ():
        now = report.created, None if name in report.notes else report[name], report.passed, False
        points = [
            Point(
                datetime.fromisoformat(time), math.nan if value is None else value, passed, accepted
            )
            for time, value, passed, accepted in (*runs, now)
        ]
        yield partial(trend, name, [(None, points)])
