"""The tables in which a report is read."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from daskmetrics._display import (
    MISSED,
    Caution,
    Figure,
    Name,
    Prose,
    Section,
    change,
    counted,
    number,
    percent,
)
from daskmetrics.metrics._catalogue import DEFINITIONS, by_family, describe_bounds
from daskmetrics.report.data.scores import INTERVALS, Scores
from daskmetrics.report.render import group_sections, listing_sections

_COARSE_ROWS = 0.02


def scores(report: Scores, explained: bool = False) -> list[Section]:
    parts = [_scores(report, explained), *gates({"": report})]
    return parts if report.passed else parts[::-1]


def tables(report: Scores, most: int = listing_sections.BRIEF) -> list[Section]:
    groups = (
        [group_sections.section(report.groups, max(most, 10), report._past)]
        if report.groups
        else []
    )
    restarts = report.options.get("labels_restart"), report.options.get("objects_restart")
    return [*groups, *listing_sections.tables(report._details, _is_sampled(report), restarts, most)]


def _is_sampled(report: Scores) -> bool:
    return bool((report.options["sample_size"] or math.inf) < report.n_rows)


def estimates(report: Scores) -> Iterator[str]:
    source = (
        f"from {counted(report.options['sample_size'], 'row')}"
        if _is_sampled(report)
        else "for all rows"
    )
    if INTERVALS in report.notes:
        yield f"Intervals are {report.notes[INTERVALS]}."
    for name, (low, high) in report.intervals.items():
        from_truth = name not in DEFINITIONS or not DEFINITIONS[name].estimated_by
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


def cautions(report: Scores) -> Iterator[str]:
    if report.n_dropped:
        reasons = "missing, unmatched" if any(report.n_unmatched.values()) else "missing"
        reasons += ", weightless" if report.options.get("weighted") else ""
        yield (
            f"Rows left out as {reasons} or ignored: {report.n_dropped:,}. "
            f"The scores are of the other {percent(report.scored_share)}."
        )
    for name, count in report.n_unmatched.items():
        if count:
            yield f"Ids of {name} that another input lacks: {count:,}."
    for name, count in report.absent_chunks.items():
        yield f"Chunks absent from {name}, and read as its fill value: {count:,}."


def degenerate(report: Scores) -> Iterator[str]:
    return (f"{name} is {note}." for name, note in report.notes.items() if name != INTERVALS)


def conventions(options: Mapping[str, Any]) -> Iterator[str]:
    if options.get("weighted"):
        yield "Each row counts by its weight, in the scores and in the sizes of clusters."
    if options.get("standardize"):
        yield "The features were scaled to unit variance."
    for side, kind in (("true", "class"), ("pred", "cluster")):
        if labels := options.get(f"singletons_{side}"):
            yield f"Each row of the {kind} {' or '.join(labels)} counts as a {kind} of its own."
    if options.get("unmatched") == "singleton":
        yield "Each id that a labeling lacks counts as a cluster of its own there."
    if options["missing"] == "singleton":
        yield "Each row without a label counts as a cluster of its own."


def gates(reports: Mapping[Any, Scores]) -> Iterator[Section]:
    """Missed ones come first. A single clustering has the empty name, which is not shown."""
    outcomes = [(name, gate) for name, report in reports.items() for gate in report.gates]
    header = ["clustering", "outcome", "condition", "reason"]
    rows = [
        [Name.of(name), "passed" if gate.passed else MISSED, gate.condition, Prose(gate.reason)]
        for name, gate in sorted(outcomes, key=lambda outcome: outcome[1].passed)
    ]
    if rows and list(reports) == [""]:
        yield Section("Gates", header[1:], [row[1:] for row in rows])
    elif rows:
        yield Section("Gates", header, rows, total=len(rows))


def _scores(report: Scores, explained: bool) -> Section:
    rows, remarks = [], [*map(Caution, cautions(report)), *conventions(report.options)]
    for family, metrics in by_family(DEFINITIONS[name] for name in report if name in DEFINITIONS):
        for metric in metrics:
            value = number(report[metric.name]).marked("*" if metric.name in report.notes else "")
            facts = [describe_bounds(metric), metric.better, family if metric is metrics[0] else ""]
            rows.append([metric.name, value, *facts, Prose(DEFINITIONS[metric.name].meaning)])
    for name in (name for name in report if name not in DEFINITIONS):
        rows.append([name, number(report[name]), "", "", "Of a later release", Prose()])
    header = ["metric", "value", "range", "better", "family", "meaning"]
    if not explained:
        header, rows = header[:-1], [row[:-1] for row in rows]
    if report.options.get("intervals") and report.intervals:
        for row in (header, *rows):
            ends = Figure(" to ".join(map(number, report.intervals.get(row[0], ()))))
            row.insert(2, "95% interval" if row is header else ends)
    if earlier := report._past and report._past.scores:
        header[2:2] = "change", "baseline"
        for row in rows:
            before, now = earlier.get(row[0]), report[row[0]]
            gap = "" if before is None or row[0] in report.notes else change(now - before)
            row[2:2] = gap, "" if before is None else number(before)
    remarks += [f"* {remark}" for remark in degenerate(report)]
    remarks += estimates(report)
    if any(DEFINITIONS[name].estimated_by for name in report if name in DEFINITIONS):
        if report.options["distance"] != "euclidean":
            remarks.append(f"Distances are {report.options['distance']}.")
        if report.pairs_computed:
            share = f"{100 * report.pairs_computed:.3g}%"
            remarks.append(f"The silhouette needed {share} of its distances.")
    return Section("Scores", header, rows, remarks)
