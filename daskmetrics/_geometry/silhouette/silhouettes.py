"""The silhouettes of a clustering: their means and intervals, and their columns of the listing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from daskmetrics._core.columns import Column, Columns, Coverage, Describes, shown_sizes
from daskmetrics._core.table import commonest, total_by
from daskmetrics._geometry.means.central import CENTRAL_ROW
from daskmetrics._geometry.silhouette.audit import Verdict
from daskmetrics._geometry.silhouette.profiles import N_BINS, Profile
from daskmetrics._geometry.silhouette.sampling import Census
from daskmetrics._io.row_files import Part
from daskmetrics._kernels import Array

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
OVERLAP = Column(
    name="overlap",
    kind="number",
    meaning="How much it blends into that cluster, from 0 to 1. The highest are worth a merge.",
    is_of_sample=True,
)
COLUMNS = SAMPLED, SILHOUETTE, NEGATIVE, NEAREST_CLUSTER, OVERLAP, CENTRAL_ROW


@dataclass(frozen=True)
class Silhouettes(Describes):
    census: Census
    profile: Profile
    sample: Array | None = None
    """The value of each draw, if not all rows were scored."""
    verdict: Verdict = field(default_factory=Verdict)
    written: Sequence[Part] = ()

    @property
    def labels(self) -> Array:
        return self.census.labels

    @property
    def sizes(self) -> Array:
        return shown_sizes(self.census.masses)

    @property
    def _clustered_share(self) -> float:
        """Noise is in no cluster, and scores 0."""
        n = float(self.census.masses.sum())
        return n / (n + self.census.n_noise)

    @property
    def mean(self) -> float:
        mean = self.profile.sums.sum() / self.profile.counts.sum()
        return self._clustered_share * _clipped(mean + self.verdict.by_row.shift)

    def caution(self) -> str | None:
        """Of a row's distances within its cluster, at least some share are to its own copies."""
        sizes, peers = self.census.sizes, self.census.peers
        heavy = peers > sizes
        shares = (peers[heavy] / sizes[heavy] - 1) / (peers[heavy] - 1)
        if (share := peers[heavy] @ shares / self.census.masses.sum()) <= 0.05:
            return None
        return (
            f"A weight above 1 repeats its row, so {share:.0%} of a row's cluster is its own "
            "copies. That favours small clusters. If the weights count no duplicates, as tokens "
            "do not, divide them by the greatest."
        )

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
        counted, profile = self.census.have_several, self.profile
        mean = (profile.sums[counted] / profile.counts[counted]).mean()
        return _clipped(mean + self.verdict.by_cluster.shift)

    def n_clusters(self, n_noise: int) -> int:
        return len(self.labels)

    def report_fields(self, n_rows: int) -> dict[str, Any]:
        computed = self.profile.n_distances + self.verdict.n_distances
        pairs_computed = computed / (self.profile.n_scored * n_rows)
        return {"pairs_computed": pairs_computed, "row_error": self.verdict.row_error}

    def cluster_columns(self) -> Columns | None:
        if (portraits := self.profile.portraits) is None:
            return None
        k, bins, near = len(self.labels), portraits.histogram, portraits.neighbours
        counts = np.where(self.profile.counts, self.profile.counts, np.nan)
        below = bins.pred_labels[bins.columns] < N_BINS // 2
        negative = total_by(bins.true_labels[bins.rows], np.where(below, bins.counts, 0), k)
        cells = commonest(near.true_labels[near.rows], np.arange(len(near.cells)), near.counts, k)
        nearest = np.append(near.pred_labels[near.columns], -1)[cells]
        neighbours = self.labels[nearest]
        if (nearest < 0).any():
            neighbours = np.where(nearest < 0, np.array(None), neighbours.astype(object))
        values = {} if self.sample is None else {SAMPLED: self.profile.counts.astype(np.int64)}
        values |= {
            SILHOUETTE: self.cluster_means,
            NEGATIVE: np.minimum(negative / counts, 1),
            NEAREST_CLUSTER: neighbours,
            OVERLAP: np.append(np.minimum(portraits.blending.counts / near.counts, 1), np.nan)[
                cells
            ],
        }
        if portraits.central:
            values[CENTRAL_ROW] = portraits.central.shown()
        return Columns(self.labels, self.sizes, values, Coverage.ALL)

    def at(self, positions: Array) -> Self:
        if (portraits := self.profile.portraits) is None:
            return self
        central = portraits.central and portraits.central.at(positions)
        portraits = replace(portraits, worst=portraits.worst.at(positions), central=central)
        return replace(self, profile=replace(self.profile, portraits=portraits))

    def interval(self) -> tuple[float, float]:
        """The mean's 95% interval is the audit's, or Student's for a sample of distinct rows."""
        from scipy.special import stdtrit

        if self.sample is None:
            return _around(self.mean, self._clustered_share * self.verdict.by_row.half_width)
        # Rows that have weights are drawn with replacement, as from a population without end.
        m, n = len(self.sample), self.census.n if self.census.block_weights is None else np.inf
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
