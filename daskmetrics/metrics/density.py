"""An index for clusters of any shape."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from daskmetrics._core.schema import FEATURES
from daskmetrics._distances.base import Distance
from daskmetrics._distances.catalogue import parse_distance
from daskmetrics._engine.statistic import Options
from daskmetrics._geometry.dbcv.densities import COLUMNS, Densities
from daskmetrics._geometry.dbcv.limits import largest_cluster
from daskmetrics._geometry.dbcv.statistics import DENSITIES
from daskmetrics._job.opening import open_inputs
from daskmetrics._rows.inputs import Inputs
from daskmetrics.metrics._declare import internal_behind, score
from daskmetrics.metrics._definition import Definition
from daskmetrics.metrics._offers import Offers

__all__ = ["dbcv_score"]


_QUICK_STEPS, _QUICK_VALUES = 2 * 10**9, 5 * 10**5  # a second, and little memory
_BY_CHANCE = 0.05


def _is_quick(inputs: Inputs, distance: Distance) -> bool:
    """Whether DBCV is quick and within its limits, whatever the clusters and the options."""
    n, d = inputs.sources[FEATURES].shape
    is_small = n**2 * (d + 16) <= _QUICK_STEPS and n * d <= _QUICK_VALUES
    has_kernels = distance.has_dbcv_kernels(by_order=True)  # the stricter of the rules for ties
    return is_small and n <= largest_cluster() and has_kernels


def _caution(scores: Sequence[float]) -> str | None:
    if any(score > _BY_CHANCE for score in scores):
        return None
    return (
        "No dbcv_score is clearly above 0, which noise and random pairs of rows score too. "
        "No clustering is apart by density, so choose by another metric."
    )


def _redefinition(options: Mapping[str, Any]) -> str | None:
    return None if options["ties"] == "order" else "it had another definition"


_OFFERS = Offers(
    takes_distance=True,
    counts_noise=True,
    columns=COLUMNS,
    in_all=_is_quick,
    caution=_caution,
    redefinition=_redefinition,
)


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
    choices = Options(parse_distance(metric, kwds))
    inputs = open_inputs({"labels": labels, "X": X}, mixed=choices.distance.takes_tables)
    return score(definition, inputs, choices, noise=noise, ties=ties, dimension=dimension)


@internal_behind(
    _front,
    DENSITIES,
    code="DBCVI",
    better="higher",
    bounds=(-1, 1),
    chance_proof=True,
    offers=_OFFERS,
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
