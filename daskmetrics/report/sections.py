"""The tables in which a report is read."""

import math
from collections.abc import Iterator
from typing import Any

from daskmetrics._display import Figure, Section, label, number, percent
from daskmetrics.metrics._catalogue import DEFINITIONS, by_family, describe_bounds
from daskmetrics.report.details import Listing

_WORST = 5
_SHARES = ("purity", "coverage", "merge_error", "split_error", "negative")


def describe_report(report: Any) -> tuple[str, list[Section]]:
    title = f"Scores of {report.n_rows:,} rows in {report.n_clusters:,} clusters"
    details = report._details
    return title, [
        Section(remarks=list(cautions(report))),
        *_scores(report),
        *_worst("Worst clusters", details.clusters),
        *_worst("Most split classes", details.classes),
    ]


def cautions(report: Any) -> Iterator[str]:
    if report.n_dropped:
        yield f"Rows left out as missing or ignored: {report.n_dropped:,}."
    for name, count in report.absent_chunks.items():
        yield f"Chunks absent from {name}, and read as its fill value: {count:,}."


def _scores(report: Any) -> Iterator[Section]:
    rows, remarks = [], []
    for family, metrics in by_family(DEFINITIONS[name] for name in report if name in DEFINITIONS):
        for metric in metrics:
            name, heading = metric.name, family * (metric is metrics[0])
            value = Figure(number(report[name]) + "*" * (name in report.notes))
            rows.append([heading, name, value, describe_bounds(metric), metric.better])
    later = [name for name in report if name not in DEFINITIONS]
    rows += [
        ["Of a later release" * (n == later[0]), n, Figure(number(report[n])), "", ""]
        for n in later
    ]
    remarks += [f"* {name} is {note}." for name, note in report.notes.items()]
    for name, (low, high) in report.intervals.items():
        sampled = min(report.n_rows, report.options["sample_size"])
        remarks.append(
            f"{name} is from {sampled:,} rows, with the 95% interval "
            f"{number(low)} to {number(high)}."
        )
    if any(name.startswith("silhouette") for name in report):
        if report.options["distance"] != "euclidean":
            remarks.append(f"Silhouettes use the {report.options['distance']} distance.")
        if report.pairs_computed:
            share = f"{100 * report.pairs_computed:.3g}%"
            remarks.append(f"The silhouette needed {share} of its distances.")
    yield Section("Scores", ["family", "metric", "value", "range", "better"], rows, remarks)


def _worst(heading: str, listing: Listing | None) -> Iterator[Section]:
    if listing is None:
        return
    places = listing.worst(_WORST)
    if "spread" not in listing.columns and "silhouette" not in listing.columns:
        places = places[listing.columns["parts"][places] > 1]  # the others have no fault to show
    if not len(places):
        return
    columns = listing.rows(places)
    cells = [[_cell(name, value) for value in values] for name, values in columns.items()]
    header = [name.replace("_cluster", "" if "near" in name else " cluster") for name in columns]
    yield Section(
        heading, [name.replace("_", " ") for name in header], list(zip(*cells, strict=True))
    )


def _cell(column: str, value: Any) -> str:
    if value is None:
        return ""
    if "cluster" in column or "class" in column:
        return label(value, 24)
    return percent(value) if column in _SHARES else number(value)


def _spelt(option: Any) -> str:
    return ", ".join(option) if isinstance(option, list) else str(option)


def provenance(report: Any) -> list[Section]:
    inputs = [
        [
            key,
            facts["name"] or "in memory",
            " × ".join(f"{n:,}" for n in facts["shape"]),
            facts["dtype"],
        ]
        for key, facts in report.inputs.items()
    ]
    chosen = {name: value for name, value in report.options.items() if value and name != "metrics"}
    chosen |= {} if report.seed is None else {"seed": report.seed}
    seconds = math.fsum(report.timings.values())
    return [
        Section("Inputs", ["argument", "source", "shape", "type"], inputs),
        Section(
            "Options",
            (),
            [[name, _spelt(value)] for name, value in chosen.items()],
            [
                f"Computed by daskmetrics {report.package_version} in {seconds:.2f} s, "
                f"at {report.created}."
            ],
        ),
    ]
