"""How well batches are mixed, as single-cell integration is judged."""

from collections.abc import Callable
from typing import Any

import numpy as np

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.schema import BATCH
from daskmetrics._distances.catalogue import parse_distance
from daskmetrics._engine.statistic import Options
from daskmetrics._geometry.batches.batch_silhouette import MIXING
from daskmetrics._geometry.batches.bras_recipe import COSINE_MIXING
from daskmetrics._geometry.batches.mixing import BATCH_SILHOUETTE, BRAS, Mixing
from daskmetrics._job.opening import open_inputs
from daskmetrics.metrics._declare import internal_behind, score
from daskmetrics.metrics._definition import Definition
from daskmetrics.metrics._offers import Offers

__all__ = ["batch_silhouette_score", "bras_score"]


# It looks only at the nearest other batch, and so misses nested ones and gets no vote.
_OF_SILHOUETTE = Offers(
    needs=(BATCH,), takes_distance=True, columns=(BATCH_SILHOUETTE,), votes="never"
)


def _front(
    definition: Definition,
    /,
    X: Any,
    labels: Any,
    batch: Any,
    *,
    metric: str | Callable[..., float] = "euclidean",
    **kwds: Any,
) -> float:
    inputs = open_inputs({"labels": labels, "batch": batch, "X": X})
    return score(definition, inputs, Options(parse_distance(metric, kwds)))


@internal_behind(_front, MIXING, code="BSI", better="higher", bounds=(0, 1), offers=_OF_SILHOUETTE)
def batch_silhouette_score(mixing: Mixing) -> float:
    """How near to 0 a label's silhouettes are with its batches as clusters: the mean of 1 − |s|.

    s is a row's silhouette. After Luecken et al. (2022), it is averaged over labels. Those with one
    batch, or a batch for each row, are left out.

    Parameters
    ----------
    labels
        The label of each row of `X`, such as its cell type, within which batches should mix.
    **kwds
        Options of the distance, such as `p` for "minkowski".

    >>> X = [[0], [1], [2], [3], [10], [11], [20], [21]]
    >>> round(batch_silhouette_score(X, [0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 0, 0, 1, 1]), 4)
    0.4251
    """
    return _mean_over_labels(mixing)


def _cosine_front(definition: Definition, X: Any, labels: Any, batch: Any) -> float:
    return score(definition, open_inputs({"labels": labels, "batch": batch, "X": X}))


@internal_behind(
    _cosine_front,
    COSINE_MIXING,
    code="BRAS",
    better="higher",
    bounds=(0, 1),
    offers=Offers(needs=(BATCH,), columns=(BRAS,), votes="batches"),
)
def bras_score(mixing: Mixing) -> float:
    """The batch silhouette by cosines, against all of a label's other batches at once.

    The batch-removal-adapted silhouette of Rautenstrauch and Ohler (2025). A row's b is its mean
    distance to the label's rows in all other batches, so batches that mix only within their own
    site do not pass. Labels with one batch, or a batch for each row, are left out. A zero row is at
    distance 1 from every other row.

    Parameters
    ----------
    labels
        The label of each row of `X`, such as its cell type, within which batches should mix.

    >>> X = [[1, 0], [4, 1], [3, 1], [2, 1], [0, 1], [1, 9], [-1, 1], [-1, 2]]
    >>> round(bras_score(X, [0, 0, 0, 0, 1, 1, 1, 1], [0, 1, 0, 1, 0, 0, 1, 1]), 4)
    0.3223
    """
    return _mean_over_labels(mixing)


def _mean_over_labels(mixing: Mixing) -> float:
    if np.isnan(mixing.scores).all():
        raise Degenerate("no label has several batches, and more rows than batches")
    return float(np.nanmean(mixing.scores))
