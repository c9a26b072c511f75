"""The tables of clusters, classes, rows and objects, with what their columns mean."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from daskmetrics._core.columns import SIZE
from daskmetrics._display import Figure, Name, Section, label, number, percent
from daskmetrics._geometry.features.telling import FEATURE, N_TELLING
from daskmetrics._kernels import Array
from daskmetrics._tables.excerpt import largest
from daskmetrics._tables.matches import ABSORBED_BY
from daskmetrics.metrics._catalogue import COLUMNS, DEFINITIONS, describe_bounds
from daskmetrics.report.data.details import Details
from daskmetrics.report.data.listing import FEWEST_SAMPLED, ROW, Listing, column_named

BRIEF = 5
"""The rows of a table in a terminal or a notebook."""
_EXAMPLES, _BRIEF_FEATURES = 5, 2
_OF_ROWS = {
    "nearest_cluster": "The other cluster that is nearest to it.",
    "silhouette": "From -1 (misplaced) to 1 (well placed).",
}
_OF_OBJECTS = {
    "object": "Its true label or, if invented, its predicted one.",
    "cluster": "Its predicted label.",
}
_OF_CLASSES = {c.name: c.meaning_for_classes for c in COLUMNS.values() if c.meaning_for_classes}
_OF_THRESHOLDS = {
    "iou": "The intersection over union that a match needs.",
    "matched": "True objects with a match.",
    "invented": "Predicted objects without one.",
    "missed": "True objects without one.",
}


def metric_meanings(names: Iterable[str]) -> dict[str, str]:
    metrics = (DEFINITIONS[name] for name in names if name in DEFINITIONS)
    return {
        m.name: f"{m.meaning} Range: {describe_bounds(m)}; {m.better} is better." for m in metrics
    }


def tables(
    details: Details, is_sampled: bool, restarts: tuple[Any, Any], most: int
) -> Iterator[Section]:
    """`restarts` says whether labels restart in each group: those of clusters, and of objects."""
    if details.objects and details.thresholds:
        columns = [map(number, values) for values in details.thresholds.values()]
        meanings = _OF_THRESHOLDS | metric_meanings(details.thresholds)
        rows = list(zip(*columns, strict=True))
        yield Section("Objects", list(details.thresholds), rows, meanings=meanings)
    of_sample = " of the sample" if is_sampled else ""
    for brief, whole, listing, meanings in (
        ("Worst objects", "Objects, worst first", details.objects, _OF_OBJECTS),
        ("Worst clusters", "Clusters, worst first", details.clusters, {}),
        ("Worst classes", "Classes, worst first", details.classes, _OF_CLASSES),
        (f"Worst rows{of_sample}", f"Worst rows{of_sample}", details.worst_rows, _OF_ROWS),
    ):
        if listing:
            restart = restarts[listing is details.objects] and listing is not details.worst_rows
            yield from _table(brief if most == BRIEF else whole, listing, meanings, most, restart)
    if (
        details.features
        and details.clusters
        and details.features.columns[FEATURE.name].dtype == object
    ):
        yield _features(details.features, details.clusters, most)


def _features(features: Listing, clusters: Listing, most: int) -> Section:
    """Those of the largest clusters. Features without names would tell a reader nothing."""
    by_size = clusters.labels[largest(clusters.columns[SIZE.name], len(clusters))]
    ordered = features.ordered(by_size.tolist())
    labels, each = ordered.labels.tolist(), _BRIEF_FEATURES if most == BRIEF else N_TELLING
    places = [at for at, own in enumerate(labels) if at < each or labels[at - each] != own]
    columns = ordered.rows(np.array(places[: most * _BRIEF_FEATURES if most == BRIEF else most]))
    cells = [[_cell(name, value) for value in values] for name, values in columns.items()]
    return Section(
        "What sets the clusters apart",
        list(columns),
        list(zip(*cells, strict=True)),
        total=features.total,
        meanings={name: text for name in columns if (text := column_named(name).meaning)},
    )


def at_fault(listing: Listing, most: int) -> Array:
    """The worst places, without those that have no fault to show."""
    places = listing.worst(most)
    places = places[~listing.is_background[places]]
    if "merge_error" not in listing.columns:
        places = places[~listing.too_few_sampled[places]]
    if "parts" in listing.columns and not any(
        column_named(n).is_of_features for n in listing.columns
    ):
        places = places[((listing.columns["parts"] > 1) | listing.are_absorbed)[places]]
    return places


def _remarks(listing: Listing, is_listed: bool) -> Iterator[str]:
    if (unranked := listing.too_few_sampled).any():
        yield (
            f"Clusters with under {FEWEST_SAMPLED} sampled rows show no silhouette, and are not "
            f"ranked by it: {unranked.sum():,} of {len(listing):,}. Use tolerance instead."
        )
    if is_listed and (background := listing.is_background).any():
        lost = listing.columns["size"][background].sum()
        yield (
            f"Rows labelled as background on this side: {number(lost.item())}. They are no merge "
            "or split, so are not listed."
        )


def _table(
    heading: str, listing: Listing, meanings: dict[str, str], most: int, restart: bool
) -> Iterator[Section]:
    """`meanings` has those that differ here from what the columns declare."""
    places = at_fault(listing, most) if most == BRIEF else listing.worst(most)
    places = places[~listing.is_background[places]]
    remarks, unranked = list(_remarks(listing, bool(len(places)))), listing.too_few_sampled
    if not len(places):
        if remarks:
            yield Section(heading, remarks=remarks)
        return
    if most > BRIEF and len(places) < listing.n_foreground:
        remarks.append(f"Only the worst {len(places):,} are listed, and can be found by name.")
    columns = listing.rows(places)
    for name in [name for name in columns if unranked.any() and column_named(name).is_of_sample]:
        columns[name] = [
            None if unranked[at] else v for at, v in zip(places, columns[name], strict=True)
        ]
    if "outcome" in columns:  # the first column stays in view, so it must name the object
        labels = zip(columns.pop("class"), columns["cluster"], strict=True)
        columns = {"object": [pred if true is None else true for true, pred in labels], **columns}
    if restart and "/" in (first := str(next(iter(columns.values()))[0])):
        group, _, own = first.rpartition("/")
        remarks.append(
            f"{label(first)} is the label {label(own)} in the image, or group, {label(group)}."
        )
    if not listing.are_absorbed[places].any():
        columns.pop(ABSORBED_BY.name, None)
    cells = [[_cell(name, value) for value in values] for name, values in columns.items()]
    yield Section(
        heading,
        [name.replace("_", " ") for name in columns],
        list(zip(*cells, strict=True)),
        remarks,
        listing.n_foreground,
        {
            name.replace("_", " "): text
            for name in columns
            if (text := meanings.get(name, column_named(name).meaning))
        },
    )


def _cell(name: str, value: Any) -> str:
    kind = "label" if name == "object" else column_named(name).kind
    if value is None:
        return ""
    if kind == "rows":
        return ", ".join(map(label, value[:_EXAMPLES]))
    if kind == "place":
        return Figure(", ".join(map(label, value)) if isinstance(value, tuple) else value)
    if kind in ("label", "label or none"):
        return Name.of(value)
    if kind == "count" and value % 1 == 0:  # a float where some clusters lack it, or for weights
        return str(value) if name == ROW.name else number(int(value))
    return percent(value) if kind == "share" else number(value)
