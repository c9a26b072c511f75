"""Errors as they are reported for image segmentations. No label is ignored unless it is listed."""

import math

from daskmetrics._tables.overlap import Overlap, PairCounts
from daskmetrics._tables.statistics import OVERLAP, PAIRS
from daskmetrics.metrics._declare import segmentation
from daskmetrics.metrics._definition import NO_ROWS, ratio
from daskmetrics.metrics._offers import Offers

__all__ = [
    "adapted_rand_error",
    "merge_variation_of_information",
    "split_variation_of_information",
    "variation_of_information",
]

_OF_ENTROPIES = Offers(jackknife="entropies")


@segmentation(
    OVERLAP, code="VI", better="lower", bounds=(0, math.inf), symmetric=True, offers=_OF_ENTROPIES
)
def variation_of_information(overlap: Overlap) -> float:
    """The sum of the split and merge errors, in bits. It is a distance between partitions.

    After Meilă (2007).

    >>> round(variation_of_information([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.7925
    """
    return ratio(overlap.true.mixed + overlap.pred.mixed, overlap.n * math.log(2), NO_ROWS)


@segmentation(OVERLAP, code="SVI", better="lower", bounds=(0, math.inf), offers=_OF_ENTROPIES)
def split_variation_of_information(overlap: Overlap) -> float:
    """The error from classes that are split: H(pred | true), in bits.

    One of the two terms of the distance of Meilă (2007).

    >>> round(split_variation_of_information([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.3333
    """
    return ratio(overlap.true.mixed, overlap.n * math.log(2), NO_ROWS)


@segmentation(OVERLAP, code="MVI", better="lower", bounds=(0, math.inf), offers=_OF_ENTROPIES)
def merge_variation_of_information(overlap: Overlap) -> float:
    """The error from classes that are merged: H(true | pred), in bits.

    One of the two terms of the distance of Meilă (2007).

    >>> round(merge_variation_of_information([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.4591
    """
    return ratio(overlap.pred.mixed, overlap.n * math.log(2), NO_ROWS)


@segmentation(
    PAIRS, code="ARE", better="lower", bounds=(0, 1), symmetric=True, offers=_OF_ENTROPIES
)
def adapted_rand_error(pairs: PairCounts, *, alpha: float = 0.5) -> float:
    """One less the pair F-score: 1 − yy / (alpha·A + (1 − alpha)·B).

    yy pairs of rows are grouped by both labelings, A by the truth and B by the prediction. After
    Arganda-Carreras et al. (2015).

    scikit-image ignores the true label 0 by default, and this does not. That can be the difference
    between 0.06 and 0.59, so pass `ignore_labels=0` for its value.

    Parameters
    ----------
    alpha : float
        From 0 to 1. Above 0.5 it weighs splits more than merges. Only 0.5 is symmetric.

    >>> round(adapted_rand_error([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.4286
    """
    wrong = float(alpha) * pairs.yn + (1 - float(alpha)) * pairs.ny
    return ratio(wrong, pairs.yy + wrong, "no two rows are grouped")
