"""The scores of a report or a comparison, as the rows of a frame or of CSV."""

import math
from typing import Any

import numpy as np

from daskmetrics.metrics._catalogue import DEFINITIONS
from daskmetrics.report.data import formats
from daskmetrics.report.data.compared import ComparedScores
from daskmetrics.report.data.scores import Scores


def of_report(report: Scores) -> list[dict[str, Any]]:
    rows = []
    for name, value in report.items():
        low, high = report.intervals.get(name, (math.nan, math.nan))
        known = DEFINITIONS.get(name)  # a later release may have saved others
        facts = {
            "family": known.family if known else "",
            "better": known.better if known else "",
        }
        extras = {"low": low, "high": high, "note": report.notes.get(name, "")}
        gates = "; ".join(str(g) for g in report.gates if g.metric in (name, "scored_share"))
        outcome = {"scored_share": report.scored_share, "gates": gates}
        rows.append({"metric": name, "value": value, **facts, **extras, **outcome})
    if not report.groups:
        return rows
    grouped = ((group, of_report(own)) for group, own in report.groups.items())
    return [row | {"group": group} for group, own in [(None, rows), *grouped] for row in own]


def of_comparison(whole: ComparedScores[Any]) -> list[dict[str, Any]]:
    """Over all rows, and then in each group."""
    gated, rows = any(report.gates for report in whole.values()), list[dict[str, Any]]()
    for group, comparison in [(None, whole), *whole.groups.items()]:
        for row in comparison._rows():
            gates = "; ".join(map(str, comparison[row["clustering"]].gates))
            row |= ({"gates": gates} if gated else {}) | ({"group": group} if whole.groups else {})
            rows.append({name: row.get(name, math.nan) for name in (rows or [row])[0]})
    return rows


def frame(rows: list[dict[str, Any]], index: str) -> Any:
    table = formats.frame(rows, index)
    if "group" in table:  # or whole numbers would become floats
        table["group"] = np.array([row["group"] for row in rows], object)
    return table
