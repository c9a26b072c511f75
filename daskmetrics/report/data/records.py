"""The scores of a report or a comparison, as the rows of a frame or of CSV."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data import formats
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.data.counts import COUNTS
from daskmetrics.report.data.gates import Gate
from daskmetrics.report.data.scores import Scores

_ROWS_AT_ONCE = 256


def of_report(report: Scores) -> Iterator[dict[str, Any]]:
    rows = _of_scores(report, report.intervals, report.notes, report.gates, report.scored_share)
    yield from (row | {"group": None} if report.groups else row for row in rows)
    groups = report.groups._columns
    fields = (groups.fields[name] for name in ("intervals", "notes", "gates"))
    for place, own in enumerate(zip(*fields, groups.scored_shares(), strict=True)):
        for row in _of_scores(groups.scores_of(place), *own):
            row["group"] = groups.labels[place]
            yield row


def _of_scores(
    scores: Mapping[str, float],
    intervals: Mapping[str, tuple[float, float]],
    notes: Mapping[str, str],
    gates: tuple[Gate, ...],
    scored_share: float,
) -> Iterator[dict[str, Any]]:
    for name, value in scores.items():
        low, high = intervals.get(name, (math.nan, math.nan))
        known = DEFINITIONS.get(name)  # a later release may have saved others
        yield {
            "metric": name,
            "value": value,
            "family": known.family if known else "",
            "better": known.better if known else "",
            "low": low,
            "high": high,
            "note": notes.get(name, ""),
            "scored_share": scored_share,
            "gates": "; ".join([str(g) for g in gates if g.metric == name or g.metric in COUNTS]),
        }


def of_comparison(whole: ComparedScores[Any]) -> Iterator[dict[str, Any]]:
    """Over all rows, and then in each group."""
    gated, names = any(report.gates for report in whole.values()), list[str]()
    for group, comparison in chain([(None, whole)], whole.groups.items()):
        for row in comparison._rows():
            if gated:
                row["gates"] = "; ".join(map(str, comparison[row["clustering"]].gates))
            if whole.groups:
                row["group"] = group
            names = names or list(row)
            yield {name: row.get(name, math.nan) for name in names}


def frame(rows: Iterable[dict[str, Any]], index: str) -> Any:
    """All rows have the same keys. They pass through in batches, since lists take less room."""
    columns, rows = dict[str, Any](), iter(rows)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        for name in batch[0]:
            columns.setdefault(name, []).extend([row[name] for row in batch])
    groups = columns.pop("group", None)
    table = formats.frame(columns, index)
    if groups is not None:
        table["group"] = np.array(groups, object)  # or whole numbers would become floats
    return table
