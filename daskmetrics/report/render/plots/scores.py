"""The plots of one metric, over groups, clusterings or pairs of runs."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.metrics._definition import Metric
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.data.sweeps import CLUSTERS, Sweep, numbers_in
from daskmetrics.report.render.plots import PANEL, Drawing, axes
from daskmetrics.report.render.plots.axes import BLUE, GREY, RED
from daskmetrics.report.render.plots.choice import MOST_LABELS, Choice

XValues = Mapping[Any, float] | Sequence[float] | None
_MOST_BESIDE, _MOST_RIVALS = 6, 2000
_COLOURS = BLUE, "#3a9d6e", "#a76fc9", "#c79a1e"


class Mark(NamedTuple):
    name: Any
    value: float
    interval: tuple[float, float] | None
    size: int
    """The size of a group is its rows, and that of a clustering is its clusters."""
    leads: bool = False
    missed: bool = False
    baseline: float | None = None


def _dots(marks: Sequence[Mark], choice: Choice, ax: Any) -> int:
    """A named line for each mark that is chosen. Returns how many those are."""
    names = [mark.name for mark in marks]
    keys = {"score": range(len(marks)), "size": [-mark.size for mark in marks]}
    shown = [marks[at] for at in choice.places(names, axes.room(ax), keys)]
    _points([mark.value for mark in shown], range(len(shown)), shown, "o", ax)
    for place, mark in enumerate(shown):
        if mark.interval:
            ax.plot(mark.interval, [place, place], color=BLUE, lw=1)
    if earlier := [(m.baseline, at) for at, m in enumerate(shown) if m.baseline is not None]:
        ax.plot(*zip(*earlier, strict=True), "|", color=GREY, ms=9, mew=1.5, label="baseline")
    if missed := [(mark.value, at) for at, mark in enumerate(shown) if mark.missed]:
        ax.plot(*zip(*missed, strict=True), "X", color=RED, ms=9, label="missed")
    ax.set_ylim(max(1, len(shown)) - 0.4, -0.6)
    ax.margins(x=0.08)
    ax.grid(axis="y", lw=0.4, alpha=0.5)
    ax.locator_params(axis="x", nbins=3 if axes.font_size(ax) < 8 else 4)
    axes.name_ticks(
        ax.yaxis, range(len(shown)), [m.name for m in shown], lambda: names[:_MOST_RIVALS]
    )
    return len(shown)


def _points(x: Any, y: Any, marks: Sequence[Mark], style: str, ax: Any, colour: str = BLUE) -> Any:
    (line,) = ax.plot(x, y, style, color=colour, ms=4)
    leading = [place if mark.leads else math.nan for place, mark in zip(y, marks, strict=True)]
    ax.plot(x, leading, "*", color=RED, ms=12, label="leads")
    return line


def by_group(
    metric: Metric, marks: Sequence[Mark], overall: float, choice: Choice, ax: Any
) -> None:
    """`marks` come worst first."""
    is_named = isinstance(choice.order, list)
    n_shown = _dots([mark for mark in marks if is_named or math.isfinite(mark.value)], choice, ax)
    ax.axvline(overall, color=GREY, lw=1.2, ls="--")
    title = "Groups, worst first" if choice.order in (None, "score") else "Groups"
    keys = {
        "✕ missed": any(mark.missed for mark in marks),
        "| baseline": any(mark.baseline is not None for mark in marks),
        "dashed: all rows": math.isfinite(overall),
    }
    x = "\n".join(filter(None, [metric.name, ",  ".join(key for key in keys if keys[key])]))
    axes.finish(ax, title, x, axes.some_of(n_shown, len(marks), "group"))


def by_name(metric: Metric, marks: Sequence[Mark], choice: Choice, ax: Any) -> None:
    """`marks` come best first."""
    n_shown = _dots(marks, choice, ax)
    y = axes.some_of(n_shown, len(marks), "clustering")
    axes.finish(ax, metric.name, f"{metric.better} is better (★ leads)", y)


class Parameter(NamedTuple):
    """What places clusterings along an axis. One without a value is drawn as a level."""

    title: str
    values: dict[Any, float]
    sweeps: Sequence[Sweep]
    """The clusterings of each are joined by a line."""


def parameter_of(comparison: ComparedScores[Any], x: XValues) -> Parameter | None:
    """The user's, or else the setting of the longest sweep."""
    if x is not None:
        values, named = _checked(x, list(comparison)), numbers_in(list(comparison))
        is_swept = named is not None and len(set(values.values())) == len(values)
        title = named.setting if named and named.values == values else ""
        return Parameter(title, values, [Sweep(title, values, "")] if is_swept else [])
    found = comparison._verdict.sweeps
    sweeps = [sweep for sweep in found if sweep.setting == found[0].setting][: len(_COLOURS)]
    values = {name: value for sweep in sweeps for name, value in sweep.values.items()}
    if not sweeps or len(comparison) - len(values) > _MOST_BESIDE:
        return None
    if sweeps[0].setting == CLUSTERS:
        values = {name: report.n_clusters for name, report in comparison.items()}
    return Parameter(sweeps[0].setting, values, sweeps)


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
    """A sweep is a line, whose ticks name its points. Other clusterings carry their names."""
    names, values = [mark.name for mark in marks], parameter.values
    if isinstance(choice.order, list):
        marks = [marks[at] for at in choice.places(names, len(names), {})]
    placed = sorted((mark for mark in marks if mark.name in values), key=lambda m: values[m.name])

    def points(own: Sequence[Mark], style: str, colour: str) -> Any:
        x = [values[mark.name] for mark in own]
        return _points(x, [mark.value for mark in own], own, style, ax, colour)

    lines = [
        points([mark for mark in placed if mark.name in sweep.values], "o-", colour)
        for sweep, colour in zip(parameter.sweeps, _COLOURS, strict=False)
    ]
    others = [m for m in marks if not any(m.name in sweep.values for sweep in parameter.sweeps)]
    if alone := [mark for mark in placed if mark in others]:
        points(alone, "o", GREY if lines else BLUE)
    for mark in (mark for mark in placed if mark.interval):
        ax.plot([values[mark.name]] * 2, mark.interval, color=BLUE, lw=1)
    ticks = sorted({values[mark.name] for mark in placed or marks if mark.name in values} or {1})
    if ticks[0] > 0 and ticks[-1] > 30 * ticks[0]:
        ax.set_xscale("log")
    ax.margins(0.08, 0.12)
    axes.number_ticks(ax.xaxis, ticks[:: -(-len(ticks) // choice.most(len(ticks)))])
    named = [mark for mark in others if math.isfinite(mark.value)][: choice.most(MOST_LABELS // 2)]
    for mark, text in zip(
        named, axes.short_names(ax, [m.name for m in named], lambda: names), strict=True
    ):
        if mark.name not in values:
            ax.axhline(mark.value, color=GREY, lw=1, ls=":")
            _points(ticks[-1:], [mark.value], [mark], "", ax, GREY)
        place = values.get(mark.name, ticks[-1])
        side = "right" if ticks.index(place) >= len(ticks) / 2 else "left"
        style = axes.name_style(ax) | {"textcoords": "offset points", "ha": side}
        ax.annotate(text, (place, mark.value), (0, 6), **style)
    if len(lines) > 1:
        shared = [sweep.name for sweep in parameter.sweeps]
        texts = axes.short_names(ax, shared, lambda: shared)
        for text in ax.legend(lines, texts, frameon=False, fontsize=axes.font_size(ax)).get_texts():
            text.set_parse_math(False)
    axes.finish(ax, metric.name, parameter.title, f"{metric.better} is better (★ leads)")


def of_comparison(
    comparison: ComparedScores[Any], metrics: Sequence[str], choice: Choice, x: XValues
) -> list[Drawing]:
    """Several plots share the verdict's order, and a single one has its own."""
    parameter, verdict, drawings = parameter_of(comparison, x), comparison._verdict, list[Drawing]()
    for name in metrics:
        ranks, marks = verdict.ranks(name), []
        for key in verdict.order if len(metrics) > 1 else dict.fromkeys([*ranks, *verdict.order]):
            report, is_ranked = comparison[key], key in ranks
            value = report[name] if is_ranked else math.nan
            interval = report.intervals.get(name) if is_ranked else None
            marks.append(
                Mark(key, value, interval, report.n_clusters, key in verdict.leaders(name))
            )
        if parameter and (x is not None or choice.order is None):
            drawings.append(partial(by_parameter, DEFINITIONS[name], marks, parameter, choice))
        else:
            drawings.append(partial(by_name, DEFINITIONS[name], marks, choice))
    return drawings


def panel(n_clusterings: int) -> tuple[float, float]:
    """The size is in inches, and leaves a line for each name."""
    return PANEL[0], min(PANEL[1], max(3.2, 1.3 + 0.2 * n_clusterings))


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
    axes.name_cells(ax, shown, shown, lambda: names, -(-len(order) // choice.most(room)))
    axes.finish(ax, "Agreement of runs", "", "")
    axes.add_colour_bar(ax, cells, metric.name)
