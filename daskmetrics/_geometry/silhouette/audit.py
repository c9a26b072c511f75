"""Random rows whose estimates are checked exactly, and the errors that they show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array

# An audit that fails is followed by another, so each takes less than the whole 5% of misses.
_QUANTILE = 2.3


@dataclass(frozen=True)
class AuditRows:
    """The rows that may yet be audited, each with its random draw between 0 and 1."""

    rows: Queries
    estimates: Array
    draws: Array
    risks: Array

    def select(self, kept: Array) -> Self:
        return type(self)(
            self.rows.select(kept), self.estimates[kept], self.draws[kept], self.risks[kept]
        )

    @property
    def priorities(self) -> Array:
        never = np.full(len(self.draws), np.inf)
        priorities: Array = np.divide(self.draws, self.risks, out=never, where=self.risks > 1e-200)
        return priorities


@dataclass(frozen=True)
class Correction:
    """What to add to a mean of estimates, and the half-width of its 95% interval after that."""

    shift: float = 0.0
    half_width: float = 0.0

    @classmethod
    def of(cls, errors: Array, weights: Array, chances: Array, rounding: float) -> Self:
        """Takes Hájek's mean. The interval leaves room for one more row of the greatest pull."""
        weights = weights / chances / (weights / chances).sum()
        shift = float(weights @ errors)
        pulls = abs(weights * (errors - shift)) * np.sqrt(1 - chances)
        return cls(shift, float(_QUANTILE * np.linalg.norm(pulls) + pulls.max()) + rounding)


@dataclass(frozen=True)
class Verdict:
    """The errors that an audit found. They are all zero for values that are exact."""

    by_row: Correction = Correction()
    by_cluster: Correction = Correction()
    """It corrects the mean of the means of the clusters that have several rows."""
    squares: Correction = Correction()
    """Its shift is the mean of the rows' squared errors."""
    cluster_shifts: Array | float = 0.0
    """What to add to each cluster's mean. Its rows share much of their error."""
    n_distances: float = 0.0

    @property
    def row_error(self) -> float:
        return float(np.sqrt(self.squares.shift))


@dataclass(frozen=True)
class Audit:
    """A row has three ways in, so that no rare kind slips past: as one of all rows, as one of its
    cluster, or by its risk. The last takes a fixed number, by priority sampling."""

    sizes: Array
    masses: Array
    have_several: Array
    """Which clusters stand for more than one row. The rows of the others score 0."""
    size: int
    """About how many rows it takes."""
    seed: int | None
    attempt: int

    @classmethod
    def of(cls, moments: Moments, size: int, seed: int | None, attempt: int) -> Self:
        several = np.maximum(moments.sizes, moments.peers) > 1
        return cls(moments.sizes, moments.masses, several, size, seed, attempt)

    def pick(self, rows: Queries, estimates: Array, risks: Array) -> AuditRows:
        if rows.weights is not None:
            risks = risks * (rows.weights / (self.masses.sum() / self.sizes.sum()))
        return self._pruned(
            AuditRows(rows, estimates, rows.draws(self.seed, stream=self.attempt), risks)
        )

    def merge(self, parts: Sequence[AuditRows]) -> AuditRows:
        joined = AuditRows(
            rows=Queries.join([part.rows for part in parts]),
            estimates=np.concatenate([part.estimates for part in parts]),
            draws=np.concatenate([part.draws for part in parts]),
            risks=np.concatenate([part.risks for part in parts]),
        )
        return self._pruned(joined)

    def judge(
        self, picked: AuditRows, exact: Array, rounding: float, n_distances: float
    ) -> Verdict:
        cutoff, plain = self._cutoff(picked), self._plain_chances(picked)
        by_risk = np.multiply(
            picked.risks, cutoff, out=np.zeros(len(exact)), where=picked.risks > 0
        )
        kept = (picked.draws < plain) | (picked.priorities < cutoff)
        chances, errors = np.clip(by_risk, plain, 1)[kept], (exact - picked.estimates)[kept]
        own, weights = picked.rows.own[kept], picked.rows.masses[kept]
        shares = np.where(self.have_several[own], weights / self.masses[own], 0.0)
        return Verdict(
            Correction.of(errors, weights, chances, rounding),
            Correction.of(errors, shares + 1e-300, chances, rounding),
            Correction.of(errors**2, weights, chances, 0),
            self._cluster_shifts(own, errors, weights / chances),
            n_distances,
        )

    def _cluster_shifts(self, own: Array, errors: Array, weights: Array) -> Array:
        """A cluster with few audited rows gets a shift nearer to that of all rows."""
        counts, totals, sums = (
            np.bincount(own, terms, len(self.sizes)) for terms in (None, weights, errors * weights)
        )
        trust = np.maximum(counts / (counts + 2), counts / self.sizes)
        common = np.where(self.have_several, sums.sum() / totals.sum(), 0.0)
        shifts: Array = trust * sums / np.where(totals > 0, totals, 1) + (1 - trust) * common
        return shifts

    def _plain_chances(self, picked: AuditRows) -> Array:
        """A row alone in its cluster scores 0, so its cluster has no share."""
        own, k = picked.rows.own, np.count_nonzero(self.have_several)
        of_cluster = np.where(self.have_several[own], 1 / (k * self.masses[own]), 0.0)
        shares = picked.rows.masses * np.maximum(2 / self.masses.sum(), of_cluster)
        chances: Array = np.minimum(1, self.size / 3 * shares)
        return chances

    def _cutoff(self, picked: AuditRows) -> float:
        """The priority of the first row that its risk does not bring in."""
        place = 2 * self.size // 3
        return (
            float(np.partition(picked.priorities, place)[place])
            if place < len(picked.draws)
            else np.inf
        )

    def _pruned(self, picked: AuditRows) -> AuditRows:
        priorities = picked.priorities
        at_risk = np.isfinite(priorities) & (priorities <= self._cutoff(picked))
        return picked.select(np.flatnonzero(at_risk | (picked.draws < self._plain_chances(picked))))
