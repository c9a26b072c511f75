"""What the computed statistics say about single clusters. No data is read for this."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from daskmetrics._core.columns import CLASS, CLUSTER, SIZE, Columns, Coverage, Describes
from daskmetrics._core.labels import among, vocabulary
from daskmetrics._core.table import total_by
from daskmetrics._geometry.features.telling import (
    EFFECT,
    FEATURE,
    N_TELLING,
    OVERALL,
    VALUE,
    Telling,
)
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.silhouette.profiles import N_BINS
from daskmetrics._geometry.silhouette.silhouettes import Silhouettes
from daskmetrics._kernels import Array
from daskmetrics._objects.matching import Objects
from daskmetrics._objects.places import POSITION, Places
from daskmetrics._rows.scaling import Scaling
from daskmetrics._tables.excerpt import Excerpt, largest
from daskmetrics._tables.matches import MAX_LISTED, faults
from daskmetrics._tables.summaries import Matched
from daskmetrics.metrics.objects import by_threshold
from daskmetrics.report.data.listing import ID, ROW, Listing, Side, too_few

_PLOTTED = 24
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Histograms:
    """The silhouettes of the worst and the largest clusters, in equal bins from -1 to 1."""

    labels: list[Any]
    counts: list[list[int]]
    means: list[float]
    mean: float


@dataclass(frozen=True)
class Details:
    clusters: Listing | None = None
    classes: Listing | None = None
    excerpt: Excerpt | None = None
    histograms: Histograms | None = None
    size_by_rank: list[list[int]] | None = None
    """Some ranks, and the sizes of the clusters at them."""
    worst_rows: Listing | None = None
    objects: Listing | None = None
    thresholds: dict[str, list[float]] | None = None
    features: Listing | None = None
    n_alone: int = 0
    """The listed clusters that have one row."""
    dominant: list[Any] | None = None
    """The name of a feature that has nearly all the variance, and its share."""
    of_all_clusters: Sequence[Columns] = ()
    """The columns that are known of every cluster, listed or not. They are not saved."""

    @classmethod
    def of(
        cls,
        described: Sequence[Describes],
        true: Side,
        pred: Side,
        *,
        feature_names: Sequence[Any] = (),
    ) -> Self:
        """Without `feature_names`, as for a group, no features are listed."""
        matched = next((value for value in described if isinstance(value, Matched)), None)
        silhouettes = next((value for value in described if isinstance(value, Silhouettes)), None)
        objects = [value for value in described if isinstance(value, Objects)]
        if objects:
            true, pred = (
                replace(s, background=(*s.background, *objects[0].background)) for s in (true, pred)
            )
        parts = [pred.as_shown(own) for value in described if (own := value.cluster_columns())]
        parts.sort(key=_place_in_listing)
        clusters, classes = pred.listing(CLUSTER, parts), None
        if matched:
            of_objects = [found.class_columns() for found in objects[:1]]
            classes = true.listing(CLASS, [matched.class_columns(), *of_objects])
        if classes and clusters:
            classes = classes.with_absorbers(clusters)
        places = next((value for value in described if isinstance(value, Places)), None)
        listed_objects, thresholds = _objects(objects, places)
        details = cls(
            clusters=clusters, classes=classes, objects=listed_objects, thresholds=thresholds
        )
        if not clusters:
            return details
        table = matched.shown_table() if matched else None
        own_sizes = clusters.columns[SIZE.name][~clusters.is_background]
        sizes, repeats = (matched and matched.size_counts()) or np.unique(
            own_sizes, return_counts=True
        )
        return replace(
            details,
            excerpt=Excerpt.around(table, _suspects(clusters, classes), _PLOTTED)
            if table
            else None,
            histograms=histograms_of(silhouettes, pred) if silhouettes else None,
            size_by_rank=_size_by_rank(sizes, repeats) if len(sizes) else None,
            n_alone=int(repeats[sizes == 1].sum()),
            dominant=_dominant(described, feature_names),
            worst_rows=worst_rows_of(silhouettes, pred) if silhouettes else None,
            features=features_of(described, feature_names, pred) if feature_names else None,
            of_all_clusters=[part for part in parts if part.coverage != Coverage.COUNTED],
        )

    def to_dict(self, most: int = MAX_LISTED) -> dict[str, Any]:
        return {
            "clusters": None if self.clusters is None else self.clusters.to_dict(most),
            "classes": None if self.classes is None else self.classes.to_dict(most),
            "corner": self.excerpt and asdict(self.excerpt),
            "histograms": self.histograms and asdict(self.histograms),
            "size_by_rank": self.size_by_rank,
            "worst_rows": None if self.worst_rows is None else self.worst_rows.to_dict(most),
            "objects": None if self.objects is None else self.objects.to_dict(most),
            "thresholds": self.thresholds,
            "n_alone": self.n_alone,
            "dominant": self.dominant,
            "features": None
            if self.features is None
            else _saved_features(self.features, self.clusters, most),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def listing(name: str) -> Listing | None:
            return Listing.from_dict(saved[name]) if saved.get(name) else None

        return cls(
            clusters=listing("clusters"),
            classes=listing("classes"),
            excerpt=saved["corner"] and Excerpt(**saved["corner"]),
            histograms=saved["histograms"] and Histograms(**saved["histograms"]),
            size_by_rank=saved["size_by_rank"],
            worst_rows=listing("worst_rows"),
            objects=listing("objects"),
            thresholds=saved.get("thresholds"),
            features=listing("features"),
            n_alone=saved.get("n_alone", 0),
            dominant=saved.get("dominant"),
        )


def _saved_features(features: Listing, clusters: Listing | None, most: int) -> dict[str, Any]:
    """If there are too many, it keeps those of the largest clusters."""
    rows: Array | slice = slice(None)
    if clusters and len(features) > most:
        kept = clusters.labels[largest(clusters.columns[SIZE.name], most // N_TELLING)]
        rows = np.flatnonzero(among(features.labels, kept.tolist()))
    return {"total": features.total, "columns": features.rows(rows)}


def features_of(described: Sequence[Describes], names: Sequence[Any], side: Side) -> Listing | None:
    telling = next((value for value in described if isinstance(value, Telling)), None)
    scaling = next((value for value in described if isinstance(value, Scaling)), None)
    moments = [value for value in described if isinstance(value, Moments)]
    for own in sorted(moments, key=lambda own: own.are_of_unit_rows):
        telling = telling or Telling.of_moments(own, None if own.are_of_unit_rows else scaling)
    if telling is None:
        return None
    found, shown = telling.effects, [names[place] for place in telling.effects.features.tolist()]
    if telling.categories is not None:
        pairs = zip(shown, telling.categories.tolist(), strict=True)
        shown = [name if category is None else f"{name}={category}" for name, category in pairs]
    clusters = telling.labels[found.clusters]
    columns = {
        CLUSTER.name: clusters,
        FEATURE.name: vocabulary(shown),
        VALUE.name: found.values,
        OVERALL.name: found.overalls,
        EFFECT.name: found.effects,
    }
    listed = ~side.are_single(clusters)
    return Listing({name: own[listed] for name, own in columns.items()}, int(listed.sum())).ordered(
        side.order
    )


def _dominant(described: Sequence[Describes], names: Sequence[Any]) -> list[Any] | None:
    moments = (own for own in described if isinstance(own, Moments) and own.are_of_numbers)
    for own in sorted(moments, key=lambda own: own.are_of_unit_rows)[: len(names) > 1]:
        variances = own.feature_variances
        if variances is not None and variances.max() > _NEARLY_ALL * variances.sum():
            return [names[int(variances.argmax())], float(variances.max() / variances.sum())]
    return None


def _place_in_listing(part: Columns) -> tuple[bool, int, bool]:
    """The truth's columns come first, then those of all clusters, and then each metric's own."""
    may_be_sampled = any(column.is_of_sample for column in part.values)
    return part.coverage != Coverage.COUNTED, -part.coverage, may_be_sampled


def _suspects(clusters: Listing, classes: Listing | None) -> list[Any]:
    """The classes that show the worst merges and splits, each beside its partner."""
    found = []
    for listing, partners in ((clusters, ("best_class", "second_class")), (classes, ("class",))):
        if listing is None or "second_share" not in listing.columns:
            continue
        places = listing.worst(_PLOTTED)
        places = places[~listing.is_background[places]]
        weights = faults(listing.columns["size"][places], listing.columns["second_share"][places])
        labels = (listing.columns[name][places].tolist() for name in partners)
        found += [fault for fault in zip(weights, *labels, strict=True) if fault[0] > 0]
    found.sort(key=lambda fault: -fault[0])
    return list(dict.fromkeys(name for _, *names in found for name in names if name is not None))


def _objects(
    found: Sequence[Objects], places: Places | None
) -> tuple[Listing | None, dict[str, list[float]] | None]:
    if not found:
        return None, None
    listed = found[0].listed()
    listed |= {POSITION.name: places.of(listed)} if places else {}
    return Listing(listed, len(listed["iou"])), by_threshold(found)


def _size_by_rank(sizes: Array, repeats: Array) -> list[list[int]]:
    """The sizes ascend, and `repeats` says how many clusters have each."""
    ranks = np.unique(np.geomspace(1, repeats.sum(), 200).round().astype(np.int64))
    return [ranks.tolist(), sizes[::-1][np.searchsorted(np.cumsum(repeats[::-1]), ranks)].tolist()]


def worst_rows_of(silhouettes: Silhouettes, side: Side) -> Listing:
    assert silhouettes.profile.portraits
    worst, labels = silhouettes.profile.portraits.worst, side.named(silhouettes.labels)
    has_ids = worst.names.dtype == object
    columns = {
        ID.name if has_ids else ROW.name: vocabulary(worst.names.tolist()),
        "cluster": labels[worst.own],
        "nearest_cluster": labels[worst.nearest],
        "silhouette": worst.values,
    }
    return Listing(columns, len(worst.values))


def histograms_of(silhouettes: Silhouettes, side: Side) -> Histograms | None:
    assert silhouettes.profile.portraits
    bins = silhouettes.profile.portraits.histogram
    sizes = silhouettes.sizes[bins.true_labels]
    singles = side.are_single(silhouettes.labels[bins.true_labels])
    known = np.flatnonzero(
        ~singles & ~(too_few(bins.true_sizes(), sizes) & (silhouettes.sample is not None))
    )
    if not len(known):
        return None
    below = bins.counts * (bins.pred_labels[bins.columns] < N_BINS // 2)
    misplaced = (total_by(bins.rows, below, len(sizes)) * (sizes / bins.true_sizes()))[known]
    worst = largest(misplaced, min(_PLOTTED // 2, int(np.count_nonzero(misplaced))))
    by_size = largest(sizes[known], len(known))
    is_worst = np.isin(by_size, worst)
    rows = known[by_size[is_worst | (np.cumsum(~is_worst) <= _PLOTTED - len(worst))]]
    clusters, counts = bins.true_labels[rows], np.zeros((len(rows), N_BINS), bins.counts.dtype)
    places = np.full(len(sizes), -1)
    places[rows] = np.arange(len(rows))
    shown = np.flatnonzero(places[bins.rows] >= 0)
    counts[places[bins.rows[shown]], bins.pred_labels[bins.columns[shown]]] = bins.counts[shown]
    means = silhouettes.cluster_means[clusters]
    return Histograms(
        silhouettes.labels[clusters].tolist(), counts.tolist(), means.tolist(), silhouettes.mean
    )
