"""The rows' silhouettes, summarised by cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskmetrics._core.block import N_FOLDS, renumbered
from daskmetrics._core.features import joined_fields
from daskmetrics._core.labels import Labels
from daskmetrics._core.table import Table, merge_tables, total_by
from daskmetrics._core.weights import weigh
from daskmetrics._geometry.means.central import CentralRows
from daskmetrics._geometry.silhouette.row_scores import RowScores
from daskmetrics._kernels import Array

N_BINS = 40
N_WORST = 100


@dataclass(frozen=True)
class WorstRows:
    """The rows with the lowest silhouettes come first, and among equals the earliest."""

    positions: Array
    own: Array
    nearest: Array
    values: Array
    names: Array
    """Their ids as objects, or else their positions."""

    @classmethod
    def of(cls, scores: RowScores, positions: Array, names_at: Callable[[Array], Array]) -> Self:
        low = _lowest(scores.values, positions)
        return cls(
            positions[low], scores.own[low], scores.nearest[low], scores.values[low], names_at(low)
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        joined = joined_fields(parts)
        low = _lowest(joined["values"], joined["positions"])
        return cls(**{name: column[low] for name, column in joined.items()})

    def at(self, positions: Array) -> Self:
        return replace(
            self, positions=positions[self.positions], names=renumbered(self.names, positions)
        )


def _lowest(values: Array, positions: Array) -> Array:
    cutoff = np.partition(values, N_WORST)[N_WORST] if len(values) > N_WORST else 1
    low = np.flatnonzero(values <= cutoff)
    return low[np.lexsort((positions[low], values[low]))[:N_WORST]]


@dataclass(frozen=True)
class Portraits:
    """What a report shows of each cluster's silhouettes."""

    histogram: Table
    """It counts each cluster's rows in bins that split -1 to 1 evenly."""
    neighbours: Table
    """It counts each cluster's rows by their nearest other cluster."""
    blending: Table
    """It has the same cells, and weighs each row by its a / b, up to 1."""
    worst: WorstRows
    central: CentralRows | None

    @classmethod
    def of(
        cls, scores: RowScores, tallies: Array | None, worst: WorstRows, central: CentralRows | None
    ) -> Self:
        own, nearest, half = Labels(scores.own), Labels(scores.nearest), N_BINS // 2
        bins = np.clip(np.floor(scores.values * half) + half, 0, N_BINS - 1).astype(np.int32)
        ratios = np.where(scores.scales > 0, np.minimum(1 - scores.values, 1), 0)
        blending = weigh(own, nearest, None, ratios if tallies is None else ratios * tallies)
        return cls(
            weigh(own, Labels(bins), None, tallies),
            blending.unweighted() if tallies is None else weigh(own, nearest, None, tallies),
            replace(blending, counts=blending.counts.astype(np.float64)),
            worst,
            central,
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        central = [part.central for part in parts if part.central]
        return cls(
            merge_tables([part.histogram for part in parts]),
            merge_tables([part.neighbours for part in parts]),
            merge_tables([part.blending for part in parts]),
            WorstRows.merge([part.worst for part in parts]),
            CentralRows.merge(central) if central else None,
        )


@dataclass(frozen=True)
class Folds:
    table: Table
    """It counts each cluster's rows by jackknife fold."""
    sums: Array
    noise: Array
    """How much noise each fold has."""

    @classmethod
    def of(cls, scores: RowScores, tallies: Array | None, folds: Array, noise: Array) -> Self:
        sums = total_by(
            folds, scores.values if tallies is None else scores.values * tallies, N_FOLDS
        )
        return cls(weigh(Labels(scores.own), Labels(folds), None, tallies), sums, noise)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        sums, noise = np.sum([(part.sums, part.noise) for part in parts], axis=0)
        return cls(merge_tables([part.table for part in parts]), sums, noise)


@dataclass(frozen=True)
class Profile:
    """The silhouettes of each cluster, in a size that does not grow with the rows.

    A row's *tally* is what it counts for: its weight or, in a sample, how often it was drawn.
    """

    sums: Array
    counts: Array
    """The tallies of each cluster's rows."""
    n_scored: int
    n_distances: float
    portraits: Portraits | None
    folds: Folds | None

    @classmethod
    def of(
        cls,
        k: int,
        scores: RowScores,
        tallies: Array | None,
        portraits: Portraits | None,
        folds: Folds | None,
    ) -> Self:
        sums = total_by(
            scores.own, scores.values if tallies is None else scores.values * tallies, k
        )
        counts = np.bincount(scores.own, tallies, k).astype(np.float64)
        return cls(sums, counts, len(scores.own), scores.n_distances, portraits, folds)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        portraits = [part.portraits for part in parts if part.portraits]
        folds = [part.folds for part in parts if part.folds]
        return cls(
            np.asarray(sum(part.sums for part in parts)),
            np.asarray(sum(part.counts for part in parts)),
            sum(part.n_scored for part in parts),
            sum(part.n_distances for part in parts),
            Portraits.merge(portraits) if portraits else None,
            Folds.merge(folds) if folds else None,
        )

    def shifts(self) -> list[float] | None:
        """Estimates what leaving out each fold adds to the mean.

        A row that is further out than is usual in its cluster lowers the others' silhouettes as
        much as its own, so it counts twice.
        """
        if self.folds is None or (table := self.folds.table).shape[1] < N_FOLDS:
            return None
        means = self.sums / np.where(self.counts > 0, self.counts, 1)
        sizes = table.pred_sizes() + self.folds.noise
        rows = means[table.true_labels[table.rows]] * table.counts
        usual, n = total_by(table.columns, rows, N_FOLDS), sizes.sum()
        influence = 2 * (self.folds.sums - usual) + usual - sizes * self.sums.sum() / n
        return list((-influence / (n - sizes)).tolist())
