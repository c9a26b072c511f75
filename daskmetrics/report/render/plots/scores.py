"""The plots of one metric, over groups, clusterings or pairs of runs."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskmetrics._display import label
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.metrics._definition import Metric
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.render.plots import PANEL, Drawing, axes
from daskmetrics.report.render.plots.axes import BLUE, GREY, RED
from daskmetrics.report.render.plots.choice import MOST_LABELS, Choice

XValues = Mapping[Any, float] | Sequence[float] | None
_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e-?\d+)?)")
_COUNTERS = ("seed", "state", "run", "fold", "rep", "repeat", "trial", "v", "version")
"""What is numbered, but has no order that a line could follow."""


class Mark(NamedTuple):
    name: Any
    value: float
    interval: tuple[float, float] | None
    size: int
    """The size of a group is its rows, and that of a clustering is its clusters."""
    is_best: bool = False


def _dots(marks: Sequence[Mark], choice: Choice, ax: Any) -> int:
    """A named line for each mark that is chosen. Returns how many those are."""
    names = [mark.name for mark in marks]
    keys = {"score": range(len(marks)), "size": [-mark.size for mark in marks]}
    shown = [marks[at] for at in choice.places(names, axes.room(ax), keys)]
    _points([mark.value for mark in shown], range(len(shown)), shown, "o", ax)
    for place, mark in enumerate(shown):
        if mark.interval:
            ax.plot(mark.interval, [place, place], color=BLUE, lw=1)
    ax.set_ylim(max(1, len(shown)) - 0.4, -0.6)
    ax.margins(x=0.08)
    ax.grid(axis="y", lw=0.4, alpha=0.5)
    ax.locator_params(axis="x", nbins=3 if axes.font_size(ax) < 8 else 4)
    axes.name_ticks(ax.yaxis, range(len(shown)), [m.name for m in shown], names[:MOST_LABELS])
    return len(shown)


def _points(x: Any, y: Any, marks: Sequence[Mark], style: str, ax: Any) -> None:
    ax.plot(x, y, style, color=BLUE, ms=4)
    best = [place if mark.is_best else math.nan for place, mark in zip(y, marks, strict=True)]
    ax.plot(x, best, "*", color=RED, ms=12, label="best")


def by_group(
    metric: Metric, marks: Sequence[Mark], overall: float, choice: Choice, ax: Any
) -> None:
    """`marks` come worst first."""
    is_named = isinstance(choice.order, list)
    n_shown = _dots([mark for mark in marks if is_named or math.isfinite(mark.value)], choice, ax)
    ax.axvline(overall, color=GREY, lw=1.2, ls="--")
    title = "Groups, worst first" if choice.order in (None, "score") else "Groups"
    x = f"{metric.name}\n(dashed: all rows)" if math.isfinite(overall) else metric.name
    axes.finish(ax, title, x, axes.some_of(n_shown, len(marks), "group"))


def by_name(metric: Metric, marks: Sequence[Mark], choice: Choice, ax: Any) -> None:
    """`marks` come best first."""
    n_shown = _dots(marks, choice, ax)
    y = axes.some_of(n_shown, len(marks), "clustering")
    axes.finish(ax, metric.name, f"{metric.better} is better (★ best)", y)


class Parameter(NamedTuple):
    """What places clusterings along an axis."""

    title: str
    values: dict[Any, float]
    is_swept: bool


def parameter_of(n_clusters: Mapping[Any, int], x: XValues) -> Parameter | None:
    """The user's, or that of a sweep: a setting that is the names' only difference."""
    named = _number_in(list(n_clusters))
    if x is not None:
        values = _checked(x, list(n_clusters))
        is_swept = named is not None and len(set(values.values())) == len(values)
        return Parameter(named.title if named and named.values == values else "", values, is_swept)
    if named is None:
        return None
    if named.values == n_clusters:
        return named._replace(title="clusters")
    steps = np.diff([n_clusters[name] for name in sorted(n_clusters, key=named.values.__getitem__)])
    has_trend = abs(steps.sum()) > abs(steps).sum() / 2
    is_setting = any(value % 1 for value in named.values.values()) or all(
        f"{named.title}=" in str(name) for name in n_clusters
    )
    return named if (has_trend or is_setting) and named.title.lower() not in _COUNTERS else None


def _number_in(names: Sequence[Any]) -> Parameter | None:
    parts = [_NUMBER.split(label(name)) for name in names]
    if len({len(own) for own in parts}) != 1:
        return None
    varying = [at for at, column in enumerate(zip(*parts, strict=True)) if len(set(column)) > 1]
    if len(varying) != 1 or not (place := varying[0]) % 2:
        return None
    values = {name: float(own[place]) for name, own in zip(names, parts, strict=True)}
    words = re.findall(r"[^\W\d_]+", parts[0][place - 1])
    is_distinct = len(set(values.values())) == len(values)
    return Parameter("".join(words[-1:]), values, True) if is_distinct else None


def _checked(x: Mapping[Any, float] | Sequence[float], names: Sequence[Any]) -> dict[Any, float]:
    try:
        given = [x[name] for name in names] if isinstance(x, Mapping) else x
        values = dict(zip(names, map(float, given), strict=True))
    except (KeyError, TypeError, ValueError):
        values = {}
    if not values or not all(map(math.isfinite, values.values())):
        raise InputError(
            f"x must hold a finite number for each of the {len(names):,} clusterings. "
            "Pass them by name, or in the order of the comparison."
        )
    return values


def by_parameter(
    metric: Metric, marks: Sequence[Mark], parameter: Parameter, choice: Choice, ax: Any
) -> None:
    """A sweep is a line, whose ticks name its points. Other points carry their names."""
    names = [mark.name for mark in marks]
    if isinstance(choice.order, list):
        marks = [marks[at] for at in choice.places(names, len(names), {})]
    named = marks[: 0 if parameter.is_swept else choice.most(MOST_LABELS // 2)]
    marks = sorted(marks, key=lambda mark: parameter.values[mark.name])
    x = [parameter.values[mark.name] for mark in marks]
    _points(x, [mark.value for mark in marks], marks, "o-" if parameter.is_swept else "o", ax)
    for place, mark in zip(x, marks, strict=True):
        if mark.interval:
            ax.plot([place, place], mark.interval, color=BLUE, lw=1)
    if x[0] > 0 and x[-1] > 30 * x[0]:
        ax.set_xscale("log")
    ax.margins(0.08, 0.12)
    ticks = sorted(set(x))
    axes.number_ticks(ax.xaxis, ticks[:: -(-len(ticks) // choice.most(len(ticks)))])
    texts = axes.short_names(ax, [mark.name for mark in named], names[:MOST_LABELS])
    for mark, text in zip(named, texts, strict=True):
        place = parameter.values[mark.name]
        side = "right" if ticks.index(place) >= len(ticks) / 2 else "left"
        style = axes.name_style(ax) | {"textcoords": "offset points", "ha": side}
        ax.annotate(text, (place, mark.value), (0, 6), **style)
    axes.finish(ax, metric.name, parameter.title, f"{metric.better} is better (★ best)")


def of_comparison(
    comparison: ComparedScores[Any], metrics: Sequence[str], choice: Choice, x: XValues
) -> list[Drawing]:
    """Several plots share the order of mean rank, and a single one has its own."""
    parameter = parameter_of({key: report.n_clusters for key, report in comparison.items()}, x)
    by_mean_rank, drawings = [row["clustering"] for row in comparison._rows()], list[Drawing]()
    for name in metrics:
        ranks, marks = comparison._ranks(name), []
        for key in by_mean_rank if len(metrics) > 1 else dict.fromkeys([*ranks, *by_mean_rank]):
            report = comparison[key]
            value, interval = report[name] if key in ranks else math.nan, report.intervals.get(name)
            marks.append(Mark(key, value, interval, report.n_clusters, ranks.get(key) == 1))
        if parameter and (x is not None or choice.order is None):
            drawings.append(partial(by_parameter, DEFINITIONS[name], marks, parameter, choice))
        else:
            drawings.append(partial(by_name, DEFINITIONS[name], marks, choice))
    return drawings


def panel(n_clusterings: int) -> tuple[float, float]:
    """The size is in inches, and leaves a line for each name."""
    return PANEL[0], min(PANEL[1], max(2.8, 1.2 + 0.16 * n_clusterings))


def matrix(
    metric: Metric, scores: Mapping[Any, Mapping[Any, float]], choice: Choice, ax: Any
) -> None:
    names, values = list(scores), np.ma.masked_invalid([[*r.values()] for r in scores.values()])
    means = values.mean(axis=1) * (-1 if metric.better == "higher" else 1)
    keys = {"given": range(len(names)), "score": means.filled(np.inf).tolist()}
    # Every run is drawn, since the pattern is the point, and only the names are thinned.
    order = Choice(choice.order, len(names)).places(names, len(names), keys)
    values, room = values[order][:, order], axes.room_in_matrix(ax, names, names)
    low, high = metric.bounds
    ends = {"vmin": max(low, min(0, values.filled(0).min())), "vmax": high if high <= 1 else None}
    cells = ax.pcolormesh(values, cmap="Blues" if metric.better == "higher" else "Blues_r", **ends)
    ax.set_ylim(len(order), 0)
    for row, column in np.argwhere(~np.ma.getmaskarray(values)) if len(order) <= room / 2.4 else ():
        is_dark = sum(cells.to_rgba(values[row, column])[:3]) < 1.7
        style = {"ha": "center", "va": "center", "color": "white" if is_dark else "black"}
        text = f"{values[row, column]:.2f}"
        ax.text(column + 0.5, row + 0.5, text, size=axes.font_size(ax), **style)
    shown = [names[at] for at in order]
    axes.name_cells(ax, shown, shown, -(-len(order) // choice.most(room)))
    axes.finish(ax, "Agreement of runs", "", "")
    axes.add_colour_bar(ax, cells, metric.name)
