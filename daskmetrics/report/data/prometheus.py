"""Reports in Prometheus' text format, as its node exporter collects them from a folder."""

import math
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from daskmetrics.report.data.counts import COUNTS, FIELDS
from daskmetrics.report.data.scores import Scores

Sample = tuple[str, dict[str, Any], float]
"""The name of its family, its labels and its value."""

_MEANINGS = {
    "score": "A metric's score, or NaN if it is degenerate",
    "n_rows": "The rows that were scored",
    "n_clusters": "The predicted clusters",
    "scored_share": "The share of the rows that were scored",
    "noise_share": "The share of the scored rows that are noise",
    "gate_passed": "Whether a condition holds",
    "passed": "Whether all conditions hold",
    "created_timestamp_seconds": "When the scores were computed",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def dump(reports: Mapping[Any, Scores]) -> str:
    """The reports are by the names of their clusterings, and a single one is under None."""
    families: dict[str, dict[str, float]] = {}
    for clustering, report in reports.items():
        named = {} if clustering is None else {"clustering": clustering}
        for family, labels, value in _samples(report):
            families.setdefault(family, {})[_labels(named | labels)] = value
    lines = []
    for family, samples in families.items():
        name, own = f"daskmetrics_{family}", family.removeprefix("group_")
        meaning = _MEANINGS[own] + ("" if own == family else ", in one group")
        lines += [f"# HELP {name} {meaning}.", f"# TYPE {name} gauge"]
        lines += [f"{name}{labels} {_number(value)}" for labels, value in samples.items()]
    return "\n".join(lines) + "\n"


def _samples(report: Scores) -> Iterator[Sample]:
    """Groups have families of their own, so that no query sums them with the whole."""
    yield from _own_samples(report, vars(report))
    yield "passed", {}, report.passed
    yield "created_timestamp_seconds", {}, datetime.fromisoformat(report.created).timestamp()
    groups = report.groups._columns
    for place, group in enumerate(groups.labels):
        fields = {name: groups.fields[name][place] for name in (*FIELDS, "notes", "gates")}
        for family, labels, value in _own_samples(groups.scores_of(place), fields):
            yield f"group_{family}", {"group": group, **labels}, value


def _own_samples(scores: Mapping[str, float], fields: Mapping[str, Any]) -> Iterator[Sample]:
    for name, score in scores.items():
        yield "score", {"metric": name}, math.nan if name in fields["notes"] else score
    for name, count in COUNTS.items():
        yield name, {}, count(fields)
    for gate in fields["gates"]:
        yield "gate_passed", {"condition": gate.condition}, gate.passed


def _labels(labels: Mapping[str, Any]) -> str:
    texts = {
        name: str(value).encode(errors="backslashreplace").decode()
        for name, value in labels.items()
    }
    pairs = ",".join(f'{name}="{text.translate(_ESCAPES)}"' for name, text in texts.items())
    return f"{{{pairs}}}" if pairs else ""


def _number(value: float) -> str:
    text = repr(float(value))
    return {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}.get(text, text.removesuffix(".0"))
