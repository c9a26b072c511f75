"""The rows' silhouettes, summarised by cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from daskmetrics._core.block import N_FOLDS
from daskmetrics._core.columns import Column, Columns, Coverage, Describes
from daskmetrics._core.features import joined_fields
from daskmetrics._core.labels import Labels
from daskmetrics._core.table import Table, commonest, merge_tables, tabulate, total_by
from daskmetrics._geometry.silhouette.audit import Verdict
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._kernels import Array

N_BINS = 40
N_WORST = 100
SAMPLED = Column(name="sampled", kind="count", meaning="The rows that its silhouette comes from.")
SILHOUETTE = Column(
    name="silhouette",
    kind="number",
    meaning="The mean over its rows, from -1 (misplaced) to 1 (well apart).",
    worse="lower",
    precedence=5,
    is_of_features=True,
    is_of_sample=True,
)
NEGATIVE = Column(
    name="negative",
    kind="share",
    meaning="The share of its rows that lie nearer to another cluster.",
    is_of_sample=True,
)
NEAREST_CLUSTER = Column(
    name="nearest_cluster",
    kind="label",
    meaning="The other cluster that is nearest for most of its rows.",
    is_of_sample=True,
)
COLUMNS = SAMPLED, SILHOUETTE, NEGATIVE, NEAREST_CLUSTER


@dataclass(frozen=True)
class WorstRows:
    """The rows with the lowest silhouettes come first, and among equals the earliest."""

    positions: Array
    own: Array
    nearest: Array
    values: Array

    @classmethod
    def among(cls, positions: Array, own: Array, nearest: Array, values: Array) -> Self:
        cutoff = np.partition(values, N_WORST)[N_WORST] if len(values) > N_WORST else 1
        low = np.flatnonzero(values <= cutoff)
        low = low[np.lexsort((positions[low], values[low]))[:N_WORST]]
        return cls(positions[low], own[low], nearest[low], values[low])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls.among(**joined_fields(parts))


@dataclass(frozen=True)
class Profile:
    """The silhouettes of each cluster, in a size that does not grow with the rows."""

    sums: Array
    histogram: Table
    """It counts each cluster's rows in bins that split -1 to 1 evenly."""
    neighbours: Table
    """It counts each cluster's rows by their nearest other cluster."""
    worst: WorstRows
    n_distances: float
    folds: Table
    """It counts each cluster's rows by jackknife fold, and is empty without intervals."""
    fold_sums: Array
    noise_folds: Array
    """How many rows of noise each fold has."""

    @classmethod
    def of(cls, k: int, scores: RowScores, positions: Array, folds: Array | None = None) -> Self:
        in_folds = slice(None)
        if folds is None:
            in_folds, folds = slice(0), np.empty(0, np.uint8)
        own, half = Labels(scores.own), N_BINS // 2
        bins = np.clip(np.floor(scores.values * half) + half, 0, N_BINS - 1).astype(np.int32)
        return cls(
            total_by(scores.own, scores.values, k),
            tabulate(own, Labels(bins)),
            tabulate(own, Labels(scores.nearest)),
            WorstRows.among(positions, scores.own, scores.nearest, scores.values),
            scores.n_distances,
            tabulate(Labels(scores.own[in_folds]), Labels(folds)),
            total_by(folds, scores.values[in_folds], N_FOLDS),
            np.zeros(N_FOLDS, np.int64),
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.asarray(sum(part.sums for part in parts)),
            merge_tables([part.histogram for part in parts]),
            merge_tables([part.neighbours for part in parts]),
            WorstRows.merge([part.worst for part in parts]),
            sum(part.n_distances for part in parts),
            merge_tables([part.folds for part in parts]),
            np.asarray(sum(part.fold_sums for part in parts)),
            np.asarray(sum(part.noise_folds for part in parts)),
        )

    def shifts(self) -> list[float] | None:
        """Estimates what leaving out each fold adds to the mean.

        A row that is further out than is usual in its cluster lowers the others' silhouettes as
        much as its own, so it counts twice.
        """
        if self.folds.shape[1] < N_FOLDS:
            return None
        means, sizes = (
            self.sums / np.maximum(self.counts, 1),
            self.folds.pred_sizes() + self.noise_folds,
        )
        rows = means[self.folds.true_labels[self.folds.rows]] * self.folds.counts
        usual, n = total_by(self.folds.columns, rows, N_FOLDS), sizes.sum()
        influence = 2 * (self.fold_sums - usual) + usual - sizes * self.sums.sum() / n
        return list((-influence / (n - sizes)).tolist())

    @property
    def counts(self) -> Array:
        """The rows scored in each cluster."""
        return total_by(self.histogram.true_labels, self.histogram.true_sizes(), len(self.sums))


@dataclass(frozen=True)
class Silhouettes(Describes):
    labels: Array
    sizes: Array
    profile: Profile
    n_noise: int
    """Further rows, which are in no cluster and score 0."""
    sample: Array | None = None
    """The values of the sampled rows, if not all rows were scored."""
    verdict: Verdict = field(default_factory=Verdict)

    @property
    def _clustered_share(self) -> float:
        n = int(self.sizes.sum())
        return n / (n + self.n_noise)

    @property
    def mean(self) -> float:
        mean = self.profile.sums.sum() / self.profile.histogram.n
        return self._clustered_share * _clipped(mean + self.verdict.by_row.shift)

    def shifts(self) -> list[float] | None:
        """Estimates what leaving out each fold of rows adds to the mean."""
        shifts = self.profile.shifts()
        if shifts is None or self.sample is None:
            return shifts
        return [self._clustered_share * shift for shift in shifts]  # a sample holds no noise

    @property
    def cluster_means(self) -> Array:
        """A cluster of which a sample has no row gets NaN."""
        counts = np.where(self.profile.counts, self.profile.counts, np.nan)
        means: Array = np.clip(self.profile.sums / counts + self.verdict.cluster_shifts, -1, 1)
        return means

    @property
    def mean_of_clusters(self) -> float:
        """Only the clusters with several rows count."""
        counted, profile = self.sizes > 1, self.profile
        mean = (profile.sums[counted] / profile.counts[counted]).mean()
        return _clipped(mean + self.verdict.by_cluster.shift)

    def n_clusters(self, n_noise: int) -> int:
        return len(self.labels)

    def report_fields(self, n_rows: int) -> dict[str, Any]:
        computed = self.profile.n_distances + self.verdict.n_distances
        pairs_computed = computed / (self.profile.histogram.n * n_rows)
        return {"pairs_computed": pairs_computed, "row_error": self.verdict.row_error}

    def cluster_columns(self) -> Columns:
        profile, k = self.profile, len(self.labels)
        bins, near = profile.histogram, profile.neighbours
        below = bins.pred_labels[bins.columns] < N_BINS // 2
        negative = total_by(bins.true_labels[bins.rows], np.where(below, bins.counts, 0), k)
        nearest = commonest(
            near.true_labels[near.rows], near.pred_labels[near.columns], near.counts, k
        )
        neighbours = self.labels[nearest]
        if (nearest < 0).any():
            neighbours = np.where(nearest < 0, np.array(None), neighbours.astype(object))
        values = {} if self.sample is None else {SAMPLED: profile.counts}
        values |= {
            SILHOUETTE: self.cluster_means,
            NEGATIVE: negative / np.where(profile.counts, profile.counts, np.nan),
            NEAREST_CLUSTER: neighbours,
        }
        return Columns(self.labels, self.sizes, values, Coverage.ALL)

    def at(self, positions: Array) -> Self:
        worst = replace(self.profile.worst, positions=positions[self.profile.worst.positions])
        return replace(self, profile=replace(self.profile, worst=worst))

    def interval(self) -> tuple[float, float]:
        """The mean's 95% interval is the audit's, or Student's for a sample of distinct rows."""
        from scipy.special import stdtrit

        if self.sample is None:
            return _around(self.mean, self._clustered_share * self.verdict.by_row.half_width)
        m, n = len(self.sample), int(self.sizes.sum())
        if m < 2:
            return -1.0, 1.0
        half_width = float(stdtrit(m - 1, 0.975) * self.sample.std(ddof=1) * np.sqrt(1 / m - 1 / n))
        return _around(self.mean, self._clustered_share * half_width)

    def interval_of_clusters(self) -> tuple[float, float]:
        return _around(self.mean_of_clusters, self.verdict.by_cluster.half_width)


def _clipped(value: float) -> float:
    return max(-1.0, min(1.0, float(value)))


def _around(value: float, half_width: float) -> tuple[float, float]:
    return _clipped(value - half_width), _clipped(value + half_width)
