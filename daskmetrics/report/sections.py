"""The tables in which a report is read."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from daskmetrics._display import Figure, Name, Section, counted, number, percent
from daskmetrics.metrics._catalogue import DEFINITIONS, by_family, describe_bounds
from daskmetrics.report import listed

_COARSE_ROWS = 0.02
INTERVALS = "intervals"
"""The key of the note on intervals that are not given."""


def title(report: Any) -> str:
    return f"Scores of {counted(report.n_rows, 'row')} in {counted(report.n_clusters, 'cluster')}"


def scores(report: Any, explained: bool = False) -> list[Section]:
    return [_scores(report, explained), *gates({"": report})]


def tables(report: Any, most: int = listed.BRIEF) -> list[Section]:
    groups = [report.groups._section(max(most, 10))] if report.groups else []
    return [*groups, *listed.tables(report._details, _is_sampled(report), most)]


def _is_sampled(report: Any) -> bool:
    return bool((report.options["sample_size"] or math.inf) < report.n_rows)


def estimates(report: Any) -> Iterator[str]:
    source = (
        f"from {report.options['sample_size']:,} rows" if _is_sampled(report) else "for all rows"
    )
    if INTERVALS in report.notes:
        yield f"Intervals are {report.notes[INTERVALS]}."
    for name, (low, high) in report.intervals.items():
        from_truth = not name.startswith("silhouette")
        if from_truth and (low == high or not report.n_labelled):
            continue
        if low == high and not _is_sampled(report):
            yield f"{name} is exact, since an estimate would have saved little."
        else:
            places = max(4, min(12, 1 - math.floor(math.log10(max(high - low, 1e-12)))))
            ends = f"{low:.{places}f} to {high:.{places}f}"
            whence = "from the sampled truth" if from_truth else source
            yield f"{name} is an estimate {whence}, with the 95% interval {ends}."
    if report.n_labelled:
        yield f"Rows with a true label: {report.n_labelled:,}. Only their clusters have a class."
    if report.row_error:
        error = f"{report.row_error:.2g}"
        yield f"Each row's silhouette is an estimate, with a root-mean-square error of {error}."
    if (report.row_error or 0) > _COARSE_ROWS:
        yield "That blurs the clusters' figures, their shares below 0, and the plot."
    clusters = report._details.clusters if _is_sampled(report) else None
    if clusters and "silhouette" in clusters.columns and "sampled" not in clusters.columns:
        yield "A cluster's silhouette may rest on a row or two. This report does not say how many."


def cautions(report: Any) -> Iterator[str]:
    if report.n_dropped:
        reasons = "missing, unmatched" if any(report.n_unmatched.values()) else "missing"
        yield (
            f"Rows left out as {reasons} or ignored: {report.n_dropped:,}. "
            f"The scores are of the other {percent(report.scored_share)}."
        )
    for name, count in report.n_unmatched.items():
        yield from [f"Ids of {name} that another input lacks: {count:,}."] * bool(count)
    for name, count in report.absent_chunks.items():
        yield f"Chunks absent from {name}, and read as its fill value: {count:,}."


def degenerate(report: Any) -> Iterator[str]:
    return (f"{name} is {note}." for name, note in report.notes.items() if name != INTERVALS)


def conventions(options: Mapping[str, Any]) -> Iterator[str]:
    for side, kind in (("true", "class"), ("pred", "cluster")):
        if labels := options.get(f"singletons_{side}"):
            yield f"Each row of the {kind} {' or '.join(labels)} counts as a {kind} of its own."
    if options.get("unmatched") == "singleton":
        yield "Each id that a labeling lacks counts as a cluster of its own there."
    if options["missing"] == "singleton":
        yield "Each row without a label counts as a cluster of its own."


def gates(reports: Mapping[Any, Any]) -> Iterator[Section]:
    """Missed ones first, by the name of a clustering, which a single one lacks."""
    is_named = list(reports) != [""]
    outcomes = [(name, gate) for name, report in reports.items() for gate in report.gates]
    rows = [
        [*[Name.of(name)] * is_named, g.condition, "passed" if g.passed else "MISSED", g.reason]
        for name, g in sorted(outcomes, key=lambda outcome: outcome[1].passed)
    ]
    header = [*["clustering"] * is_named, "condition", "outcome", "reason"]
    yield from [Section("Gates", header, rows, total=len(rows) * is_named)] * bool(rows)


def _scores(report: Any, explained: bool) -> Section:
    rows, remarks = [], [*cautions(report), *conventions(report.options)]
    for family, metrics in by_family(DEFINITIONS[name] for name in report if name in DEFINITIONS):
        for metric in metrics:
            value = Figure(number(report[metric.name]) + "*" * (metric.name in report.notes))
            facts = [describe_bounds(metric), metric.better, family * (metric is metrics[0])]
            rows.append([metric.name, value, *facts, *[metric.summary] * explained])
    for name in (name for name in report if name not in DEFINITIONS):
        rows.append([name, number(report[name]), "", "", "Of a later release", *[""] * explained])
    header = ["metric", "value", "range", "better", "family", *["meaning"] * explained]
    if report.options.get("intervals") and report.intervals:
        for row in (header, *rows):
            ends = Figure(" to ".join(map(number, report.intervals.get(row[0], ()))))
            row.insert(2, "95% interval" if row is header else ends)
    remarks += [f"* {remark}" for remark in degenerate(report)]
    remarks += estimates(report)
    if any(name.startswith("silhouette") for name in report):
        if report.options["distance"] != "euclidean":
            remarks.append(f"Silhouettes use the {report.options['distance']} distance.")
        if report.pairs_computed:
            share = f"{100 * report.pairs_computed:.3g}%"
            remarks.append(f"The silhouette needed {share} of its distances.")
    return Section("Scores", header, rows, remarks)
