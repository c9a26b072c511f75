"""The tables of clusters, classes, rows and objects, with what their columns mean."""

from collections.abc import Iterable, Iterator
from typing import Any

from daskmetrics._display import Name, Section, label, number, percent
from daskmetrics._kernels import Array
from daskmetrics.metrics._catalogue import DEFINITIONS, describe_bounds
from daskmetrics.report.details import Details
from daskmetrics.report.listing import FEWEST_SAMPLED, Listing

BRIEF = 5
"""The rows of a table in a terminal or a notebook."""
_EXAMPLES = 5
_SHARES = ("purity", "coverage", "merge_error", "split_error", "negative", "second_share")
_OF_FEATURES = {"spread", "silhouette", "dbcv", "batch_silhouette", "bras"}
_FROM_SAMPLE = ("silhouette", "negative", "nearest_cluster")
_OF_BOTH = {
    "size": "Its rows.",
    "examples": "Some rows that disagree.",
    "iou": "The overlap with its match, as intersection over union.",
}
_OF_CLUSTERS = _OF_BOTH | {
    "best_class": "The true class with most of its rows.",
    "purity": "The share of its rows in that class.",
    "parts": "How many classes occur in it.",
    "merge_error": "Its share of all the mixing of classes.",
    "second_class": "The class with most of its other rows.",
    "second_share": "The share of its rows in that second class.",
    "labelled": "Its rows that have a true label.",
    "spread": "The root-mean-square distance to its mean.",
    "sampled": "The rows that its silhouette comes from.",
    "silhouette": "The mean over its rows, from -1 (misplaced) to 1 (well apart).",
    "negative": "The share of its rows that lie nearer to another cluster.",
    "nearest_cluster": "The other cluster that is nearest for most of its rows.",
    "dbcv": "Its validity by density, from -1 to 1. Higher is better.",
    "sparseness": "The widest gap within it.",
    "separation": "The narrowest gap to another cluster.",
    "batch_silhouette": "How well batches mix in it, from 0 to 1. Higher is better.",
    "bras": "How well each batch mixes with all the others in it, from 0 to 1. Higher is better.",
    "match": "The true object that it matches.",
}
_OF_CLASSES = _OF_BOTH | {
    "best_cluster": "The cluster with most of its rows.",
    "coverage": "The share of its rows in that cluster.",
    "parts": "How many clusters it occurs in.",
    "split_error": "Its share of all the splitting of classes.",
    "second_cluster": "The cluster with most of its other rows.",
    "second_share": "The share of its rows in that second cluster.",
    "match": "The predicted object that it matches.",
}
_OF_ROWS = {
    "row": "Its position in the input, from 0.",
    "nearest_cluster": "The other cluster that is nearest to it.",
    "silhouette": "From -1 (misplaced) to 1 (well placed).",
}
_OF_OBJECTS = _OF_BOTH | {
    "object": "Its true label or, if invented, its predicted one.",
    "outcome": "Matched, missed (only in the truth) or invented (only in the prediction).",
    "cluster": "Its predicted label.",
}
_OF_THRESHOLDS = {
    "iou": "The intersection over union that a match needs.",
    "matched": "True objects with a match.",
    "invented": "Predicted objects without one.",
    "missed": "True objects without one.",
}


def metric_meanings(names: Iterable[str]) -> dict[str, str]:
    metrics = (DEFINITIONS[name] for name in names if name in DEFINITIONS)
    return {
        m.name: f"{m.summary} Range: {describe_bounds(m)}; {m.better} is better." for m in metrics
    }


def tables(details: Details, is_sampled: bool, most: int) -> Iterator[Section]:
    if details.objects and details.thresholds:
        columns = [map(number, values) for values in details.thresholds.values()]
        meanings = _OF_THRESHOLDS | metric_meanings(details.thresholds)
        rows = list(zip(*columns, strict=True))
        yield Section("Objects", list(details.thresholds), rows, meanings=meanings)
    of_sample = " of the sample" * is_sampled
    for brief, whole, listing, meanings in (
        ("Worst objects", "Objects, worst first", details.objects, _OF_OBJECTS),
        ("Worst clusters", "Clusters, worst first", details.clusters, _OF_CLUSTERS),
        ("Most split classes", "Classes, most split first", details.classes, _OF_CLASSES),
        (f"Worst rows{of_sample}", f"Worst rows{of_sample}", details.worst_rows, _OF_ROWS),
    ):
        if listing:
            yield from _table(brief if most == BRIEF else whole, listing, meanings, most)


def at_fault(listing: Listing, most: int) -> Array:
    """The worst places, without those that have no fault to show."""
    places = listing.worst(most)
    places = places[~listing.is_background[places]]
    if "merge_error" not in listing.columns:
        places = places[~listing.too_few_sampled[places]]
    if "parts" in listing.columns and not listing.columns.keys() & _OF_FEATURES:
        places = places[listing.columns["parts"][places] > 1]
    return places


def _remarks(listing: Listing) -> Iterator[str]:
    if (unranked := listing.too_few_sampled).any():
        yield (
            f"Clusters with under {FEWEST_SAMPLED} sampled rows show no silhouette, and are not "
            f"ranked by it: {unranked.sum():,} of {len(listing):,}. Use tolerance instead."
        )
    if (background := listing.is_background).any():
        lost = listing.columns["size"][background].sum()
        yield (
            f"Rows labelled as background on this side only: {lost:,}. They count in the scores, "
            "but are no merge or split, so are not ranked."
        )


def _table(
    heading: str, listing: Listing, meanings: dict[str, str], most: int
) -> Iterator[Section]:
    places = at_fault(listing, most) if most == BRIEF else listing.worst(most)
    remarks, unranked = list(_remarks(listing)), listing.too_few_sampled
    if not len(places):
        yield from [Section(heading, remarks=remarks)] if remarks else []
        return
    if most > BRIEF and len(places) < listing.total:
        remarks.append(f"Only the worst {len(places):,} are listed, and can be found by name.")
    columns = listing.rows(places)
    for name in _FROM_SAMPLE if unranked.any() else ():
        columns[name] = [
            None if unranked[at] else v for at, v in zip(places, columns[name], strict=True)
        ]
    if "outcome" in columns:  # the first column stays in view, so it must name the object
        labels = zip(columns.pop("class"), columns["cluster"], strict=True)
        columns = {"object": [pred if true is None else true for true, pred in labels], **columns}
    cells = [[_cell(name, value) for value in values] for name, values in columns.items()]
    yield Section(
        heading,
        [name.replace("_", " ") for name in columns],
        list(zip(*cells, strict=True)),
        remarks,
        listing.total,
        {name.replace("_", " "): meanings[name] for name in columns if name in meanings},
    )


def _cell(column: str, value: Any) -> str:
    if value is None:
        return ""
    if column == "examples":
        return ", ".join(map(label, value[:_EXAMPLES]))
    if "cluster" in column or "class" in column or column in ("match", "outcome", "object"):
        return Name.of(value)
    if column == "row":
        return str(value)
    if column in ("parts", "labelled"):  # floats, where some clusters lack them
        return number(int(value))
    return percent(value) if column in _SHARES else number(value)
