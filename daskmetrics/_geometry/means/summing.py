"""Summing the moments of more clusters than one merge has room for.

The first read drops the means once they outgrow that room, and only counts the clusters. Their
moments then have no features. Each range of clusters gets a read of its own after that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels, union
from daskmetrics._core.singletons import NO_SINGLETONS
from daskmetrics._geometry.means.moments import Moments, block_moments, merge_moments
from daskmetrics._kernels import Array
from daskmetrics.errors import LimitError


def check_size_of_means(k: int, d: int, max_values: int) -> None:
    if k * d > max_values:
        raise LimitError(
            f"The means of {k:,} clusters with {d:,} features do not fit in a worker's memory. "
            "Use fewer features, or more memory per worker."
        )


def _counted(moments: Moments) -> Moments:
    none = np.empty((moments.k, 0))
    return replace(moments, centres=none, residuals=none, feature_scatters=None)


@dataclass(frozen=True)
class Summing:
    of_block: Callable[[Block], Moments]
    d: int
    most_clusters: int
    """The means of so many fit in a merge."""
    max_values: int
    """More clusters × features are refused."""

    def _fits(self, k: int) -> bool:
        check_size_of_means(k, self.d, self.max_values)
        return k <= self.most_clusters

    def leaf(self, block: Block) -> Moments:
        if self._fits(len(block.clusters[0])):
            return self.of_block(block)
        return _counted(
            block_moments(False, replace(block, features=np.zeros((len(block.pred.keys), 1))))
        )

    def merge(self, parts: Sequence[Moments]) -> Moments:
        k = sum(part.k for part in parts)
        if k > self.most_clusters:
            k = len(union([part.labels for part in parts])[0])
        if not self._fits(k) or any(part.d < self.d for part in parts):
            parts = list(map(_counted, parts))
        return merge_moments(parts)

    def leaf_of_range(self, labels: Array, clusters: range, block: Block) -> Moments:
        """The clusters are here labelled by their places among all `labels`."""
        codes = block.spread_out(block.codes(labels), -1)
        keep = (clusters.start <= codes) & (codes < clusters.stop)
        plain = replace(block, singletons=NO_SINGLETONS, noise=NO_SINGLETONS)
        return self.of_block(replace(plain, pred=Labels(codes), keep=keep))


def join_ranges(counted: Moments, ranges: Sequence[Moments]) -> Moments:
    of_features = [part.feature_scatters for part in ranges if part.feature_scatters is not None]
    return replace(
        counted,
        centres=np.concatenate([part.centres for part in ranges]),
        residuals=np.concatenate([part.residuals for part in ranges]),
        scatters=np.concatenate([part.scatters for part in ranges]),
        zero_rows=np.concatenate([part.zero_rows for part in ranges]),
        feature_scatters=np.sum(of_features, axis=0) if of_features else None,
        are_of_unit_rows=ranges[0].are_of_unit_rows,
    )
