"""Random rows whose estimates are checked exactly, and the errors that they show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._kernels import Array

# An audit that fails is followed by another, so each takes less than the whole 5% of misses.
_QUANTILE = 2.3


@dataclass(frozen=True)
class Draw:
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
    reach: float = 0.0

    @classmethod
    def of(cls, errors: Array, weights: Array, chances: Array, rounding: float) -> Self:
        """Hájek's mean. The interval leaves room for one more row like the most telling."""
        weights = weights / chances / (weights / chances).sum()
        shift = float(weights @ errors)
        pulls = abs(weights * (errors - shift)) * np.sqrt(1 - chances)
        return cls(shift, float(_QUANTILE * np.linalg.norm(pulls) + pulls.max()) + rounding)


@dataclass(frozen=True)
class Verdict:
    """All zero for values that are exact."""

    by_row: Correction = Correction()
    by_cluster: Correction = Correction()
    """For the mean of the means of clusters with several rows."""
    squares: Correction = Correction()
    """Of the rows' squared errors."""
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
    size: int
    """About how many rows it takes."""
    seed: int | None
    turn: int

    def draw(self, rows: Queries, estimates: Array, risks: Array) -> Draw:
        return self._pruned(Draw(rows, estimates, rows.draws(self.seed, self.turn), risks))

    def merge(self, parts: Sequence[Draw]) -> Draw:
        columns = zip(*((part.estimates, part.draws, part.risks) for part in parts), strict=True)
        rows = Queries.join([part.rows for part in parts])
        return self._pruned(Draw(rows, *map(np.concatenate, columns)))

    def judge(self, draw: Draw, exact: Array, rounding: float, n_distances: float) -> Verdict:
        cutoff, plain = self._cutoff(draw), self._plain_chances(draw)
        by_risk = np.multiply(draw.risks, cutoff, out=np.zeros(len(exact)), where=draw.risks > 0)
        kept = (draw.draws < plain) | (draw.priorities < cutoff)
        chances, errors = np.clip(by_risk, plain, 1)[kept], (exact - draw.estimates)[kept]
        sizes, ones = self.sizes[draw.rows.own[kept]], np.ones(len(errors))
        return Verdict(
            Correction.of(errors, ones, chances, rounding),
            Correction.of(errors, (sizes > 1) / sizes + 1e-300, chances, rounding),
            Correction.of(errors**2, ones, chances, 0),
            self._cluster_shifts(draw.rows.own[kept], errors, chances),
            n_distances,
        )

    def _cluster_shifts(self, own: Array, errors: Array, chances: Array) -> Array:
        """Drawn toward the shift of all rows where a cluster has few audited ones."""
        counts, weights, sums = (
            np.bincount(own, terms, len(self.sizes))
            for terms in (None, 1 / chances, errors / chances)
        )
        trust, common = (
            np.maximum(counts / (counts + 2), counts / self.sizes),
            sums.sum() / weights.sum(),
        )
        shifts: Array = trust * sums / np.maximum(weights, 1) + (1 - trust) * common * (
            self.sizes > 1
        )
        return shifts

    def _plain_chances(self, draw: Draw) -> Array:
        """A row alone in its cluster scores 0, so its cluster has no share."""
        sizes, k = self.sizes[draw.rows.own], np.count_nonzero(self.sizes > 1)
        shares = np.maximum(2 / self.sizes.sum(), (sizes > 1) / (k * sizes))
        chances: Array = np.minimum(1, self.size / 3 * shares)
        return chances

    def _cutoff(self, draw: Draw) -> float:
        """The priority of the first row that its risk does not bring in."""
        place = 2 * self.size // 3
        return (
            float(np.partition(draw.priorities, place)[place])
            if place < len(draw.draws)
            else np.inf
        )

    def _pruned(self, draw: Draw) -> Draw:
        priorities = draw.priorities
        at_risk = np.isfinite(priorities) & (priorities <= self._cutoff(draw))
        return draw.select(np.flatnonzero(at_risk | (draw.draws < self._plain_chances(draw))))
