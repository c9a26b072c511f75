"""What the computed statistics say about single clusters. No data is read for this."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._core.columns import Columns, ListsClusters
from daskmetrics._core.table import Table, total_by
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.silhouette.profiles import N_BINS, Silhouettes
from daskmetrics._kernels import Array
from daskmetrics._objects.matching import Objects
from daskmetrics._tables.excerpt import Excerpt, largest
from daskmetrics._tables.matches import MAX_LISTED, Matches, commonest, faults
from daskmetrics._tables.sampled_truth import SampledTruth
from daskmetrics._tables.sharding import ShardSummary
from daskmetrics.metrics.objects import by_threshold
from daskmetrics.report.listing import Listing, Side, too_few

_PLOTTED = 24
Counted = Table | SampledTruth | list[ShardSummary] | None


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
    corner: Excerpt | None = None
    histograms: Histograms | None = None
    size_by_rank: list[list[int]] | None = None
    """Some ranks, and the sizes of the clusters at them."""
    worst_rows: Listing | None = None
    objects: Listing | None = None
    thresholds: dict[str, list[float]] | None = None
    of_all_clusters: Sequence[Columns] = ()
    """The columns that are known of every cluster, listed or not. They are not saved."""

    @classmethod
    def of(
        cls,
        counted: Counted,
        moments: Moments | None,
        silhouettes: Silhouettes | None,
        asked: Sequence[Any],
        true: Side,
        pred: Side,
    ) -> Self:
        clusters, classes, table = _listings(counted)
        if of_features := _feature_columns(moments, silhouettes, pred):
            clusters = (clusters or Listing({}, 0)).widened(of_features)
        more = [value.columns() for value in asked if isinstance(value, ListsClusters)]
        if clusters is None and more:
            clusters = Listing(
                {"cluster": more[0].labels, "size": more[0].sizes}, len(more[0].sizes)
            )
        objects = [value for value in asked if isinstance(value, Objects)]
        if classes is not None:
            classes = true.finish(
                classes.without(true.are_single(classes.labels)),
                [found.class_columns() for found in objects[:1]],
            )
        if not clusters:
            return cls(clusters, classes, None, None, None, None, *_objects(objects))
        sizes = np.unique(clusters.columns["size"], return_counts=True)
        if isinstance(counted, list):
            sizes = (
                counted[1].side.sizes,
                counted[1].side.repeats - counted[1].n_singletons * (counted[1].side.sizes == 1),
            )
        clusters = pred.finish(clusters, more)
        return cls(
            clusters,
            classes,
            Excerpt.around(table, _suspects(clusters, classes), _PLOTTED) if table else None,
            _histograms(silhouettes, pred) if silhouettes else None,
            _size_by_rank(*sizes),
            _worst_rows(silhouettes, pred) if silhouettes else None,
            *_objects(objects),
            [*([of_features] if of_features else []), *reversed(more)],
        )

    def to_dict(self, most: int = MAX_LISTED) -> dict[str, Any]:
        return {
            "clusters": None if self.clusters is None else self.clusters.to_dict(most),
            "classes": None if self.classes is None else self.classes.to_dict(most),
            "corner": self.corner and asdict(self.corner),
            "histograms": self.histograms and asdict(self.histograms),
            "size_by_rank": self.size_by_rank,
            "worst_rows": None if self.worst_rows is None else self.worst_rows.to_dict(most),
            "objects": None if self.objects is None else self.objects.to_dict(most),
            "thresholds": self.thresholds,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(
            saved["clusters"] and Listing.from_dict(saved["clusters"]),
            saved["classes"] and Listing.from_dict(saved["classes"]),
            saved["corner"] and Excerpt(**saved["corner"]),
            saved["histograms"] and Histograms(**saved["histograms"]),
            saved["size_by_rank"],
            Listing.from_dict(saved["worst_rows"]) if saved.get("worst_rows") else None,
            Listing.from_dict(saved["objects"]) if saved.get("objects") else None,
            saved.get("thresholds"),
        )


def _listings(counted: Counted) -> tuple[Listing | None, Listing | None, Table | None]:
    """Of the clusters and of the classes, and their table if it is whole."""
    if counted is None:
        return None, None, None
    if isinstance(counted, list):
        classes, clusters = (
            Listing(
                shards.listed.columns(by_true, shards.side.mixed),
                shards.side.k - shards.n_singletons,
            )
            for shards, by_true in zip(counted, (True, False), strict=True)
        )
        return clusters, classes, None
    table = (counted if isinstance(counted, Table) else counted.table).in_order()
    if isinstance(counted, Table):
        return _listing(Matches.of(table, False), False), _listing(Matches.of(table), True), table
    matches, labelled = counted.clusters()
    return _listing(matches, False, labelled=labelled), _listing(Matches.of(table), True), table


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


def _objects(found: Sequence[Objects]) -> tuple[Listing | None, dict[str, list[float]] | None]:
    if not found:
        return None, None
    listed = found[0].listed()
    return Listing(listed, len(listed["iou"])), by_threshold(found)


def _listing(matches: Matches, by_true: bool, **more: Array) -> Listing:
    columns = matches.columns(by_true, matches.mixtures.entropies.sum())
    return Listing(columns | more, len(matches.parts))


def _size_by_rank(sizes: Array, repeats: Array) -> list[list[int]]:
    """From ascending sizes, and how many clusters have each."""
    ranks = np.unique(np.geomspace(1, repeats.sum(), 200).round().astype(np.int64))
    return [ranks.tolist(), sizes[::-1][np.searchsorted(np.cumsum(repeats[::-1]), ranks)].tolist()]


def _feature_columns(
    moments: Moments | None, silhouettes: Silhouettes | None, side: Side
) -> Columns | None:
    if not (known := moments or silhouettes):
        return None
    values = {"spread": np.sqrt(moments.variances)} if moments else {}
    values |= _silhouette_columns(silhouettes, side) if silhouettes else {}
    listed = ~side.are_single(known.labels)
    values = {name: column[listed] for name, column in values.items()}
    return Columns(known.labels[listed], known.sizes[listed], values)


def _silhouette_columns(silhouettes: Silhouettes, side: Side) -> dict[str, Array]:
    profile, labels, k = silhouettes.profile, silhouettes.labels, len(silhouettes.labels)
    bins, near = profile.histogram, profile.neighbours
    below = bins.pred_labels[bins.columns] < N_BINS // 2
    negative = total_by(bins.true_labels[bins.rows], bins.counts * below, k)
    nearest = commonest(near.true_labels[near.rows], near.pred_labels[near.columns], near.counts, k)
    counts = np.where(profile.counts, profile.counts, np.nan)
    neighbours = side.named(labels)[nearest]
    if (nearest < 0).any():
        neighbours = np.where(nearest < 0, np.array(None), neighbours.astype(object))
    return {
        **({} if silhouettes.sample is None else {"sampled": profile.counts}),
        "silhouette": silhouettes.cluster_means,
        "negative": negative / counts,
        "nearest_cluster": neighbours,
    }


def _worst_rows(silhouettes: Silhouettes, side: Side) -> Listing:
    worst, labels = silhouettes.profile.worst, side.named(silhouettes.labels)
    columns = {
        "row": worst.positions,
        "cluster": labels[worst.own],
        "nearest_cluster": labels[worst.nearest],
        "silhouette": worst.values,
    }
    return Listing(columns, len(worst.values))


def _histograms(silhouettes: Silhouettes, side: Side) -> Histograms | None:
    bins = silhouettes.profile.histogram
    sizes = silhouettes.sizes[bins.true_labels]
    singles = side.are_single(silhouettes.labels[bins.true_labels])
    known = np.flatnonzero(~too_few(bins.true_sizes(), sizes) & ~singles)
    if not len(known):
        return None
    below = bins.counts * (bins.pred_labels[bins.columns] < N_BINS // 2)
    misplaced = (total_by(bins.rows, below, len(sizes)) * (sizes / bins.true_sizes()))[known]
    worst = largest(misplaced, min(_PLOTTED // 2, int(np.count_nonzero(misplaced))))
    by_size = largest(sizes[known], len(known))
    is_worst = np.isin(by_size, worst)
    rows = known[by_size[is_worst | (np.cumsum(~is_worst) <= _PLOTTED - len(worst))]]
    clusters, counts = bins.true_labels[rows], np.zeros((len(rows), N_BINS), np.int64)
    counts[:, bins.pred_labels] = bins.sparse()[rows].toarray()
    means = silhouettes.cluster_means[clusters]
    return Histograms(
        silhouettes.labels[clusters].tolist(), counts.tolist(), means.tolist(), silhouettes.mean
    )
