"""How many distances the Euclidean separations take, as estimated from those of a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.features import dense, slabs
from daskmetrics._core.labels import Labels
from daskmetrics._geometry.dbcv.separation import Balls, EuclideanMeeting, internal_rows
from daskmetrics._geometry.dbcv.trees import Trees
from daskmetrics._geometry.pairs.queries import Queries
from daskmetrics._groups.gathered import Gathered, owners_of
from daskmetrics._kernels import Array

Builder = Callable[[int, Gathered], Trees]

_MOST_VALUES, _MOST_ROWS = 2**22, 2**15
_USUAL_ROWS, _MOST_ROWS_OF_ONE = 256, 1024
_FEWEST_CLUSTERS = 16


@dataclass(frozen=True)
class Sampling:
    """Some clusters give enough rows for a tree. The others give about one, to be neighbours."""

    labels: Array
    sizes: Array
    chances: Array
    """That of each row of a cluster to be drawn."""
    weights: Array
    """How many clusters each stands for, or 0 if it gets no tree."""

    @classmethod
    def of(cls, labels: Array, sizes: Array, d: int) -> Self:
        n_rows, n = min(_MOST_ROWS, _MOST_VALUES // d), int(sizes.sum())
        n_draws = max(_FEWEST_CLUSTERS, n_rows // _USUAL_ROWS)
        # Rows at even steps choose their clusters, so large ones are never missed.
        chosen = np.cumsum(sizes).searchsorted((np.arange(n_draws) + 0.5) * n / n_draws)
        weights = np.zeros(len(sizes))
        weights[chosen] = np.maximum(1, n / n_draws / sizes[chosen])
        each = np.clip(n_rows // np.count_nonzero(weights), 16, _MOST_ROWS_OF_ONE)
        wanted = np.where(weights > 0, each, min(1, 4 * n_rows / np.count_nonzero(sizes)))
        return cls(labels, sizes, np.where(sizes > 0, wanted / np.maximum(1, sizes), 0), weights)

    def draw(self, block: Block) -> Queries:
        owners = owners_of(block, block.pred, self.labels)
        rows = Queries(block.features, owners, block.all_positions())
        return rows.select(np.flatnonzero(rows.draws(0, 0) < np.append(self.chances, 0)[owners]))

    def n_distances(self, build: Builder, sample: Queries) -> float:
        """Between all clusters. Putting a row on the line between two clusters counts as one."""
        rows = Gathered(sample.own, sample.positions, Labels(sample.own), None, sample.X, {})
        rows.check_finite()
        own = [(c, some) for c, some in rows.by_owner() if self.weights[c] and len(some) > 1]
        if len(own) < 2:
            return 0.0
        places = np.array([place for place, _ in own])
        trees = Trees.join([build(place, rows.take(some)) for place, some in own])
        outlines, internal = internal_rows(True, 0, trees, rows)
        meeting = EuclideanMeeting(outlines.unit)
        balls = Balls.of(outlines, meeting.unit)
        least = np.minimum(
            balls.rivals(np.zeros(1, int), range(len(own)))[0],
            self._to_others(balls, meeting.unit, sample),
        )
        growths, weights = self.sizes[places] / [len(some) for _, some in own], self.weights[places]
        clusters, total = internal.each(), 0.0
        for a, b in zip(*np.triu_indices(len(own), 1), strict=True):
            n_placed, n_measured = meeting.meet(clusters[a], clusters[b], least)
            # Clusters that lie apart take a few distances at any size, and others a share of all.
            linear = n_placed * (growths[a] + growths[b]) / 2
            quadratic = max(0, n_measured - n_placed) * growths[a] * growths[b]
            total += weights[a] * weights[b] * (linear + quadratic)
        return total

    def _to_others(self, balls: Balls, unit: float, sample: Queries) -> Array:
        """The distance from each centre to the nearest row of the clusters without a tree."""
        from scipy.spatial.distance import cdist

        X, least = sample.X[self.weights[sample.own] == 0], np.full(len(balls.radii), np.inf)
        for some in slabs(X.shape[0], X.shape[1] + len(least)):
            gaps = cdist(balls.centres, dense(X[some]).astype(np.float64) / unit)
            least = np.minimum(least, gaps.min(axis=1))
        return np.asarray(np.maximum(least, balls.least_cores))
