"""The table and the plot of a report's groups."""

import math
from functools import partial
from typing import Any

from daskmetrics._display import MISSED, Figure, Name, Section, change, label, number, percent
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import find
from daskmetrics.report.data.past import Past
from daskmetrics.report.data.scores import OBJECT_COUNTS, GroupScores
from daskmetrics.report.render import plots
from daskmetrics.report.render.listing_sections import metric_meanings
from daskmetrics.report.render.plots import scores
from daskmetrics.report.render.plots.choice import Choice

_MEANINGS = {
    "95% interval": "Of the score before it, by which the groups are ordered.",
    "gates": "Whether it meets the conditions on each group. Those that do not come first.",
    "change": "Since the baseline.",
    "baseline": "",
    "objects": "Its true objects.",
    "missed": "True objects without a match.",
    "invented": "Predicted objects without a match.",
    "rows": "Its rows that were scored.",
    "scored": "Their share of all its rows.",
}


def _baselines(groups: GroupScores[Any], metric: str, past: Past | None) -> list[float | None]:
    """Each group's, from a gate or else from the report's past."""
    if past and past.of_groups and past.of_groups["metric"] == metric:
        return [past.of_groups["scores"].get(str(group)) for group in groups._columns.labels]
    return [
        next((g.baseline for g in gates if g.metric == metric and g.baseline is not None), None)
        for gates in groups._columns.fields["gates"]
    ]


def drawing(
    groups: GroupScores[Any],
    metric: str | None,
    choice: Choice,
    overall: float = math.nan,
    past: Past | None = None,
) -> plots.Drawing:
    definition = find(metric or groups._leading)
    if (name := definition.name) not in groups._metrics:
        raise InputError(f"{name} was not computed. Pass one of: {', '.join(groups._metrics)}.")
    columns = groups._columns
    labels, values, fields = columns.labels, columns.scores[name].tolist(), columns.fields
    marks, baselines = [], _baselines(groups, name, past)
    for at in groups._worst_first(name):
        gates, interval = fields["gates"][at], fields["intervals"][at].get(name)
        marks.append(
            scores.Mark(
                labels[at],
                values[at],
                interval,
                fields["n_rows"][at],
                missed=not all(gate.passed for gate in gates),
                baseline=baselines[at],
            )
        )
    return partial(scores.by_group, definition, marks, overall, choice)


def section(groups: GroupScores[Any], most: int, past: Past | None = None) -> Section:
    leading, rows = groups._leading, []
    metrics = list(dict.fromkeys([leading, *groups._metrics]))
    columns, fields = groups._columns, groups._columns.fields
    has_intervals = any(leading in intervals for intervals in fields["intervals"])
    telling = [] if (at := groups._telling_gate) is None else [own[at] for own in fields["gates"]]
    if any(gate.baseline is not None for gate in telling):
        compared, now = telling[0].metric, [gate.value for gate in telling]
    else:
        compared, now = leading, columns.scores[leading].tolist()
    baselines = _baselines(groups, compared, past)
    has_baselines = any(value is not None for value in baselines)
    shown = {
        "95% interval": has_intervals,
        "gates": bool(telling),
        **dict.fromkeys(("change", "baseline"), has_baselines),
        **dict.fromkeys(OBJECT_COUNTS, any(fields["object_counts"])),
        "rows": True,
        "scored": True,
    }
    names = [name for name, is_shown in shown.items() if is_shown]
    for place in groups._worst_first(leading)[:most]:
        group, report = columns.labels[place], columns.report(place)
        first, *others = (number(report.get(name, math.nan)) for name in metrics)
        facts = {
            "95% interval": Figure(" to ".join(map(number, report.intervals.get(leading, ())))),
            "gates": "passed" if report.passed else MISSED,
            "rows": number(report.n_rows),
            "scored": percent(report.scored_share),
            **{name: number(count) for name, count in (report.object_counts or {}).items()},
        }
        if (before := baselines[place]) is not None:
            facts["baseline"] = number(before)
            if (value := now[place]) is not None and compared not in report.notes:
                facts["change"] = change(value - before) if math.isfinite(value) else ""
        rows.append([Name.of(group), first, *(facts.get(name, "") for name in names), *others])
    noted = [at for at, notes in enumerate(fields["notes"]) if notes and notes.keys() & metrics]
    remarks = [f"Groups with an undefined score: {len(noted):,}."] if noted else []
    for place in noted[:3]:
        notes = fields["notes"][place]
        name = next(name for name in metrics if name in notes)
        remarks.append(f"{label(columns.labels[place])}: {name} is {notes[name]}.")
    meanings = {name: _MEANINGS[name] for name in names} | metric_meanings(metrics)
    if has_baselines:
        meanings["baseline"] = f"Its earlier {compared}."
        if compared != leading:
            remarks.append(f"The change and the baseline are those of {compared}.")
    header = ["group", leading, *names, *metrics[1:]]
    return Section("Groups, worst first", header, rows, remarks, len(groups), meanings)
