"""A score over a job's runs."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from daskmetrics._display import label
from daskmetrics.report.render.plots import axes


class Point(NamedTuple):
    time: datetime
    value: float
    passed: bool
    is_accepted: bool


def trend(metric: str, lines: Sequence[tuple[str | None, list[Point]]], ax: Any) -> None:
    """Each line has the name of its clustering, if any, and its runs under one set of options."""
    from matplotlib.dates import ConciseDateFormatter

    entries, names = {}, [name for name, _ in lines]
    for name, points in lines:
        (line,) = ax.plot([p.time for p in points], [p.value for p in points], marker=".")
        words = [label(name)] if name is not None else []
        if names.count(name) > 1:
            words.append(f"with the options since {points[0].time:%Y-%m-%d}")
        if words:
            entries[line] = " ".join(words)
    everywhere = [point for _, points in lines for point in points]
    if missed := [point for point in everywhere if not point.passed]:
        times, values = [p.time for p in missed], [p.value for p in missed]
        entries[ax.plot(times, values, "x", color=axes.RED, markersize=7)[0]] = "missed a gate"
    starts = [ax.axvline(p.time, color="grey", linestyle=":") for p in everywhere if p.is_accepted]
    entries |= dict.fromkeys(starts[:1], "accepted")
    ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    axes.finish(ax, "Trend", "", metric)
    if entries:
        for text in ax.legend(
            entries, entries.values(), frameon=False, fontsize=axes.font_size(ax)
        ).get_texts():
            text.set_parse_math(False)
