"""What was scored, and how."""

import math
from collections.abc import Mapping
from typing import Any

from daskmetrics._display import Name, Section, without_shared
from daskmetrics.report.data.scores import Scores

_HEADER = ["source", "shape", "type"]


def of_report(report: Scores) -> list[Section]:
    inputs = [[key, *_facts(facts)] for key, facts in report.inputs.items()]
    return [_inputs(["argument", *_HEADER], inputs), _options(report)]


def of_comparison(reports: Mapping[Any, Scores]) -> list[Section]:
    """An input that all clusterings share is listed once, and the others under their names."""
    if not reports:
        return []
    first = next(iter(reports.values()))
    shared = [
        key
        for key, facts in first.inputs.items()
        if key != "labels_pred" and all(r.inputs.get(key) == facts for r in reports.values())
    ]
    rows = [["(all)", key, *_facts(first.inputs[key])] for key in shared] + [
        [Name.of(name), key, *_facts(facts)]
        for name, report in reports.items()
        for key, facts in report.inputs.items()
        if key not in shared
    ]
    header = ["clustering", "argument", *_HEADER]
    return [_inputs(header, rows, total=len(rows)), _options(first)]


def _inputs(header: list[str], rows: list[list[str]], total: int = 0) -> Section:
    at = header.index("source")
    short, shared = without_shared([row[at] for row in rows if isinstance(row[at], Name)])
    for row in (row for row in rows if isinstance(row[at], Name)):
        row[at] = Name(short[row[at]])
    return Section("Inputs", header, rows, [f"Each path is {shared}"] if shared else [], total)


def _facts(facts: Mapping[str, Any]) -> list[str]:
    source = Name.of(facts["name"]) if facts["name"] else "in memory"
    kind = "text" if facts["dtype"].startswith("<U") else facts["dtype"]  # as format 1 has it
    return [source, " × ".join(f"{n:,}" for n in facts["shape"]), kind]


def _options(report: Scores) -> Section:
    chosen = {name: value for name, value in report.options.items() if value and name != "metrics"}
    chosen |= {} if report.seed is None else {"seed": report.seed}
    rows = [[name, ", ".join(v) if isinstance(v, list) else str(v)] for name, v in chosen.items()]
    seconds = math.fsum(report.timings.values())
    origin = f"daskmetrics {report.package_version} in {seconds:.2f} s, at {report.created}"
    return Section("Options", (), rows, [f"Computed by {origin}."])
