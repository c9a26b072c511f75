"""What a report shows of the runs before it."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from daskmetrics._display import label
from daskmetrics.report.data.misses import misses_of
from daskmetrics.report.data.scores import Scores
from daskmetrics.report.render.plots import Drawing
from daskmetrics.report.render.plots.trends import Point, trend

_MOST_LINES = 6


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
    if (past := report._past) is None:
        return
    if own := past.of_missed_group:
        points = _ending_with(report, own["runs"], misses_of(report)[0].worst.value)
        yield partial(trend, own["metric"], [(f"group {own['group']}", points)])
    for name in past.trends:
        yield partial(trend, name, [(None, _trend_of(report, name))])


def compared_trends(reports: Sequence[tuple[Any, Scores]]) -> Iterator[Drawing]:
    """A line for each of the first clusterings, with those that failed before the others."""
    pasts = [(key, own, own._past.trends) for key, own in reports if own._past]
    pasts = sorted((own for own in pasts if own[2]), key=lambda own: own[1].passed)[:_MOST_LINES]
    for name in pasts[0][2] if pasts else ():
        lines = [(str(key), _trend_of(own, name)) for key, own, known in pasts if name in known]
        yield partial(trend, name, lines)


def _trend_of(report: Scores, metric: str) -> list[Point]:
    assert report._past
    score = None if metric in report.notes else report.get(metric)
    return _ending_with(report, report._past.trends[metric], score)


def _ending_with(report: Scores, runs: Sequence[Sequence[Any]], score: float | None) -> list[Point]:
    return [
        Point(datetime.fromisoformat(time), math.nan if value is None else value, passed, accepted)
        for time, value, passed, accepted in [*runs, (report.created, score, report.passed, False)]
    ]
