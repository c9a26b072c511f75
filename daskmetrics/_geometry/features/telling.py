"""The features in which each cluster differs most from all rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daskmetrics._core.columns import Column, Describes
from daskmetrics._core.features import CACHED_VALUES, joined_fields, slabs
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._kernels import Array
from daskmetrics._rows.scaling import Scaling

N_TELLING = 5
FEATURE = Column(name="feature", kind="label", meaning="A column, or one category of it.")
VALUE = Column(name="value", kind="number", meaning="Its mean, or share, in the cluster.")
OVERALL = Column(name="overall", kind="number", meaning="The same in all clusters.")
EFFECT = Column(
    name="effect", kind="number", meaning="Their difference, in standard deviations of all rows."
)
COLUMNS = FEATURE, VALUE, OVERALL, EFFECT


@dataclass(frozen=True)
class Effects:
    """It has an entry for some pairs of a cluster and a feature, both by their places."""

    clusters: Array
    features: Array
    values: Array
    overalls: Array
    effects: Array

    @classmethod
    def of_means(cls, first: int, means: Array, overall: Array, effects: Array) -> Self:
        """The matrices have a row for each cluster from `first` on."""
        best = np.argsort(-np.nan_to_num(abs(effects)), axis=1, kind="stable")[:, :N_TELLING]
        cells = np.repeat(np.arange(len(best)), best.shape[1]), best.ravel()
        return cls(first + cells[0], cells[1], means[cells], overall[cells[1]], effects[cells])

    @classmethod
    def strongest(cls, parts: Sequence[Self]) -> Self:
        """Each cluster's few, the strongest first. A feature that tells nothing is left out."""
        joined = joined_fields(parts)
        strengths = np.nan_to_num(abs(joined["effects"]))
        order = np.lexsort((joined["features"], -strengths, joined["clusters"]))
        clusters = joined["clusters"][order]
        ranks = np.arange(len(order)) - clusters.searchsorted(clusters)
        kept = order[(ranks < N_TELLING) & (strengths[order] > 0)]
        return cls(**{name: values[kept] for name, values in joined.items()})


@dataclass(frozen=True)
class Telling(Describes):
    labels: Array
    effects: Effects
    categories: Array | None = None
    """For each entry, the category that it is about, or None for a mean."""

    @classmethod
    def of_moments(cls, moments: Moments, scaling: Scaling | None) -> Self | None:
        """The means are given in the units that X had before `scaling`."""
        variances = moments.feature_variances
        if variances is None or not moments.are_of_numbers or np.isnan(moments.scatters).any():
            return None
        deviations = np.sqrt(variances)
        # A constant column's deviation is rounding error, or 0.
        deviations[deviations <= 1e-15 * abs(moments.centres[0])] = np.inf

        def effects() -> Iterator[Effects]:
            for part, gaps in moments.deviations():
                for rows in slabs(len(gaps), moments.d, CACHED_VALUES):
                    means = moments.centres[part][rows]
                    overall = means[0] - gaps[rows][0]
                    if scaling is not None:
                        means, overall = scaling.undone(means), scaling.undone(overall)
                    yield Effects.of_means(
                        part.start + rows.start, means, overall, gaps[rows] / deviations
                    )

        return cls(moments.labels, Effects.strongest(list(effects())))
