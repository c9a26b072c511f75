"""What the computed statistics say about single clusters. No data is read for this."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._stats.corner import Corner, largest
from daskmetrics._stats.labels import vocabulary
from daskmetrics._stats.matches import MAX_LISTED, Matches, commonest
from daskmetrics._stats.moments import Moments
from daskmetrics._stats.profiles import N_BINS, Silhouettes
from daskmetrics._stats.sampled_truth import SampledTruth
from daskmetrics._stats.sharding import ShardSummary
from daskmetrics._stats.table import Table, total_by

FEWEST_SAMPLED = 10
"""A cluster's silhouette from fewer rows is too uncertain to rank or draw."""
_PLOTTED = 24
_COUNT_COLUMNS = ("size", "parts", "sampled", "labelled", "row")
_LABEL_COLUMNS = ("cluster", "class", "best_class", "best_cluster", "nearest_cluster")

Counted = Table | SampledTruth | list[ShardSummary] | None


@dataclass(frozen=True)
class Listing:
    """A row for each cluster or class, in order of label or category. Labels come first."""

    columns: dict[str, Array]
    total: int
    """More than the rows listed, in a saved report or for a split table."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def ordered(self, categories: Sequence[Any]) -> Self:
        if not categories:
            return self
        ranks = {label: rank for rank, label in enumerate(categories)}
        labels = next(iter(self.columns.values())).tolist()
        order = np.argsort([ranks.get(label, len(ranks)) for label in labels], kind="stable")
        return replace(self, columns={name: column[order] for name, column in self.columns.items()})

    @property
    def too_few_sampled(self) -> Array:
        if "sampled" not in self.columns:
            return np.zeros(len(self), bool)
        return _too_few(self.columns["sampled"], self.columns["size"])

    def worst(self, most: int) -> Array:
        columns = dict(self.columns)
        if "silhouette" in columns:  # NaN sorts last
            columns["silhouette"] = np.where(self.too_few_sampled, np.nan, columns["silhouette"])
        signs = {"merge_error": 1, "split_error": 1, "silhouette": -1, "spread": 1, "size": 1}
        keys = [-sign * columns[name] for name, sign in signs.items() if name in columns]
        return np.lexsort(keys[::-1])[:most]

    def rows(self, places: Array) -> dict[str, list[Any]]:
        """As Python values, with None where a sample held no row of the cluster."""
        return {
            name: [value if value == value else None for value in column[places].tolist()]
            for name, column in self.columns.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return {"total": self.total, "columns": self.rows(np.sort(self.worst(MAX_LISTED)))}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        def restore(name: str, values: list[Any]) -> Array:
            if name in _LABEL_COLUMNS:
                return vocabulary(values)
            return np.array(values, np.int64 if name in _COUNT_COLUMNS else np.float64)

        return cls({name: restore(name, c) for name, c in saved["columns"].items()}, saved["total"])


@dataclass(frozen=True)
class Histograms:
    """The silhouettes of the largest clusters, in equal bins from -1 to 1."""

    labels: list[Any]
    counts: list[list[int]]
    means: list[float]
    mean: float


@dataclass(frozen=True)
class Details:
    clusters: Listing | None = None
    classes: Listing | None = None
    corner: Corner | None = None
    histograms: Histograms | None = None
    size_by_rank: list[list[int]] | None = None
    """Some ranks, and the sizes of the clusters at them."""
    worst_rows: Listing | None = None

    @classmethod
    def of(
        cls,
        counted: Counted,
        moments: Moments | None,
        silhouettes: Silhouettes | None,
        class_order: Sequence[Any],
        cluster_order: Sequence[Any],
    ) -> Self:
        (clusters, classes, table), columns = _listings(counted), dict[str, Array]()
        if moments:
            spread = np.sqrt(moments.variances)
            columns |= {"cluster": moments.labels, "size": moments.sizes, "spread": spread}
        if silhouettes:
            columns |= _silhouette_columns(silhouettes)
        if columns:  # they are of all clusters, which the others need not be
            complete = clusters and len(clusters) == len(columns["size"])
            clusters = Listing(
                (clusters.columns if clusters and complete else {}) | columns, len(columns["size"])
            )
        if not clusters:
            return cls()
        sizes = np.unique(clusters.columns["size"], return_counts=True)
        if isinstance(counted, list):
            sizes = counted[1].side.sizes, counted[1].side.repeats
        return cls(
            clusters.ordered(cluster_order),
            classes and classes.ordered(class_order),
            Corner.of(table, _PLOTTED) if table else None,
            _histograms(silhouettes) if silhouettes else None,
            _size_by_rank(*sizes),
            _worst_rows(silhouettes) if silhouettes else None,
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "clusters": self.clusters and self.clusters.to_dict(),
            "classes": self.classes and self.classes.to_dict(),
            "corner": self.corner and asdict(self.corner),
            "histograms": self.histograms and asdict(self.histograms),
            "size_by_rank": self.size_by_rank,
        } | ({"worst_rows": self.worst_rows.to_dict()} if self.worst_rows else {})

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        return cls(
            saved["clusters"] and Listing.from_dict(saved["clusters"]),
            saved["classes"] and Listing.from_dict(saved["classes"]),
            saved["corner"] and Corner(**saved["corner"]),
            saved["histograms"] and Histograms(**saved["histograms"]),
            saved["size_by_rank"],
            Listing.from_dict(saved["worst_rows"]) if "worst_rows" in saved else None,
        )


def _listings(counted: Counted) -> tuple[Listing | None, Listing | None, Table | None]:
    """Of the clusters and of the classes, and their table if it is whole."""
    if counted is None:
        return None, None, None
    if isinstance(counted, list):
        classes, clusters = (
            Listing(shards.listed.columns(by_true, shards.side.mixed), shards.side.k)
            for shards, by_true in zip(counted, (True, False), strict=True)
        )
        return clusters, classes, None
    table = (counted if isinstance(counted, Table) else counted.table).in_order()
    if isinstance(counted, Table):
        return _listing(Matches.of(table, False), False), _listing(Matches.of(table), True), table
    matches, labelled = counted.clusters()
    return _listing(matches, False, labelled=labelled), _listing(Matches.of(table), True), table


def _listing(matches: Matches, by_true: bool, **more: Array) -> Listing:
    columns = matches.columns(by_true, matches.mixtures.entropies.sum())
    return Listing(columns | more, len(matches.parts))


def _size_by_rank(sizes: Array, repeats: Array) -> list[list[int]]:
    """From ascending sizes, and how many clusters have each."""
    ranks = np.unique(np.geomspace(1, repeats.sum(), 200).round().astype(np.int64))
    return [ranks.tolist(), sizes[::-1][np.searchsorted(np.cumsum(repeats[::-1]), ranks)].tolist()]


def _silhouette_columns(silhouettes: Silhouettes) -> dict[str, Array]:
    profile, labels, k = silhouettes.profile, silhouettes.labels, len(silhouettes.labels)
    bins, near = profile.histogram, profile.neighbours
    below = bins.pred_labels[bins.columns] < N_BINS // 2
    negative = total_by(bins.true_labels[bins.rows], bins.counts * below, k)
    nearest = commonest(near.true_labels[near.rows], near.pred_labels[near.columns], near.counts, k)
    counts = np.where(profile.counts, profile.counts, np.nan)
    neighbours = labels[nearest]
    if (nearest < 0).any():
        neighbours = np.where(nearest < 0, np.array(None), neighbours.astype(object))
    return {
        "cluster": labels,
        "size": silhouettes.sizes,
        **({} if silhouettes.sample is None else {"sampled": profile.counts}),
        "silhouette": silhouettes.cluster_means,
        "negative": negative / counts,
        "nearest_cluster": neighbours,
    }


def _too_few(sampled: Array, sizes: Array) -> Array:
    too_few: Array = sampled < np.minimum(sizes, FEWEST_SAMPLED)
    return too_few


def _worst_rows(silhouettes: Silhouettes) -> Listing:
    worst, labels = silhouettes.profile.worst, silhouettes.labels
    columns = {
        "row": worst.positions,
        "cluster": labels[worst.own],
        "nearest_cluster": labels[worst.nearest],
        "silhouette": worst.values,
    }
    return Listing(columns, len(worst.values))


def _histograms(silhouettes: Silhouettes) -> Histograms | None:
    bins = silhouettes.profile.histogram
    sizes = silhouettes.sizes[bins.true_labels]
    known = np.flatnonzero(~_too_few(bins.true_sizes(), sizes))
    if not len(known):
        return None
    rows = known[largest(sizes[known], _PLOTTED)]
    clusters, counts = bins.true_labels[rows], np.zeros((len(rows), N_BINS), np.int64)
    counts[:, bins.pred_labels] = bins.sparse()[rows].toarray()
    means = silhouettes.cluster_means[clusters]
    return Histograms(
        silhouettes.labels[clusters].tolist(), counts.tolist(), means.tolist(), silhouettes.mean
    )
