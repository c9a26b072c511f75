"""The table and the plot of a report's groups."""

import math
from functools import partial
from typing import Any

from daskmetrics._display import Figure, Name, Section, label, number, percent
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import find
from daskmetrics.report.data.scores import GroupScores
from daskmetrics.report.render import plots
from daskmetrics.report.render.listing_sections import metric_meanings
from daskmetrics.report.render.plots import scores
from daskmetrics.report.render.plots.choice import Choice

_MEANINGS = {
    "95% interval": "Of the score before it, by which the groups are ordered.",
    "gates": "Whether it meets the conditions on each group.",
    "rows": "Its rows that were scored.",
    "scored": "Their share of all its rows.",
}


def drawing(
    groups: GroupScores[Any], metric: str | None, choice: Choice, overall: float = math.nan
) -> plots.Drawing:
    definition = find(metric or groups._leading)
    if (name := definition.name) not in groups._metrics:
        raise InputError(f"{name} was not computed. Pass one of: {', '.join(groups._metrics)}.")
    columns = groups._columns
    labels, values, fields = columns.labels, columns.scores[name].tolist(), columns.fields
    marks = [
        scores.Mark(labels[at], values[at], fields["intervals"][at].get(name), fields["n_rows"][at])
        for at in groups._worst_first(name)
    ]
    return partial(scores.by_group, definition, marks, overall, choice)


def section(groups: GroupScores[Any], most: int) -> Section:
    leading, rows = groups._leading, []
    metrics = list(dict.fromkeys([leading, *groups._metrics]))
    columns, fields = groups._columns, groups._columns.fields
    has_intervals = any(leading in intervals for intervals in fields["intervals"])
    has_gates = any(fields["gates"])
    for place in groups._worst_first(leading)[:most]:
        group, report = columns.labels[place], columns.report(place)
        first, *others = (number(report.get(name, math.nan)) for name in metrics)
        facts: list[str] = []
        if has_intervals:
            facts.append(Figure(" to ".join(map(number, report.intervals.get(leading, ())))))
        if has_gates:
            facts.append("passed" if report.passed else "MISSED")
        facts += [number(report.n_rows), percent(report.scored_share)]
        rows.append([Name.of(group), first, *facts, *others])
    noted = [at for at, notes in enumerate(fields["notes"]) if notes and notes.keys() & metrics]
    remarks = [f"Groups with an undefined score: {len(noted):,}."] if noted else []
    for place in noted[:3]:
        notes = fields["notes"][place]
        name = next(name for name in metrics if name in notes)
        remarks.append(f"{label(columns.labels[place])}: {name} is {notes[name]}.")
    shown = {"95% interval": has_intervals, "gates": has_gates, "rows": True, "scored": True}
    names = [name for name, is_shown in shown.items() if is_shown]
    meanings = {name: _MEANINGS[name] for name in names} | metric_meanings(metrics)
    header = ["group", leading, *names, *metrics[1:]]
    return Section("Groups, worst first", header, rows, remarks, len(groups), meanings)
