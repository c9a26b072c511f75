"""An index for clusters of any shape."""

from collections.abc import Callable
from typing import Any

import numpy as np

from daskmetrics._distances.base import Distance
from daskmetrics._engine.statistic import Options
from daskmetrics._geometry.dbcv.statistics import DENSITIES
from daskmetrics._geometry.dbcv.trees import Densities
from daskmetrics._rows.inputs import Inputs
from daskmetrics.metrics._declare import internal_behind, score
from daskmetrics.metrics._definition import Definition

__all__ = ["dbcv_score"]


def _front(
    definition: Definition,
    /,
    X: Any,
    labels: Any,
    noise: Any = -1,
    ties: str = "density",
    metric: str | Callable[..., float] = "euclidean",
    *,
    dimension: int | None = None,
    **kwds: Any,
) -> float:
    inputs, choices = Inputs.open({"labels": labels, "X": X}), Options(Distance.parse(metric, kwds))
    return score(definition, inputs, choices, noise=noise, ties=ties, dimension=dimension)


@internal_behind(
    _front, DENSITIES, code="DBCVI", better="higher", bounds=(-1, 1), chance_proof=True
)
def dbcv_score(densities: Densities) -> float:
    """How much sparser the way to the next cluster is than any way within one, averaged over rows.

    Density-based clustering validation, after Moulavi et al. (2014). Rows of noise, and clusters of
    one row, score 0 and are no other cluster's neighbour. In a cluster of two, the rows' distance
    is its sparseness. The Euclidean distance is squared, as in the authors' code, and other
    distances are taken as they are.

    Parameters
    ----------
    noise : label or list of labels
        The labels whose rows are in no cluster.
    ties : {"density", "order"}
        Which edge a cluster's spanning tree takes among those of equal reachability. With
        "density", the one to the densest row, so that outliers stay leaves in any order of the
        rows. "order" takes that of the earliest row and squares nothing, as hdbscan does.
    dimension : int
        The power of the inverse distances in a row's density. It is the number of features for
        the Euclidean distance and its square, and with ``ties="order"``. Otherwise it is 2, so
        that features and their precomputed distances score the same.
    **kwds
        Options of the distance, such as `p` for "minkowski".

    >>> X = [[0], [1], [2], [3], [10], [11], [12], [13], [50]]
    >>> round(dbcv_score(X, [0, 0, 0, 0, 1, 1, 1, 1, -1]), 4)
    0.8743
    """
    return float(np.nansum(densities.sizes * densities.validities) / densities.n)
