"""Metrics on entropies.

Ht is the entropy of the classes, Hp that of the clusters, and MI their mutual information.
"""

import math
from typing import Any

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._tables.contingency import Contingency
from daskmetrics._tables.deriving import derive
from daskmetrics._tables.overlap import Chance, Overlap
from daskmetrics._tables.statistics import CHANCE, OVERLAP
from daskmetrics.errors import InputError
from daskmetrics.metrics._declare import external, labelings, score, sklearn_external
from daskmetrics.metrics._definition import NO_ROWS, ratio
from daskmetrics.metrics._offers import Offers
from daskmetrics.metrics._publishing import catalogued, define

__all__ = [
    "adjusted_mutual_info_score",
    "completeness_score",
    "entropy_score",
    "homogeneity_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "v_measure_score",
]

_OF_ENTROPIES = Offers(jackknife="entropies")

BOTH_CONSTANT = "both labelings have only one cluster"


def _average(overlap: Overlap, method: str) -> float:
    low, high = (side.entropy for side in overlap.simpler_first)
    geometric = low if low == high else math.sqrt(low * high)
    return {"min": low, "max": high, "arithmetic": (low + high) / 2, "geometric": geometric}[method]


@sklearn_external(
    OVERLAP, code="NMIS", better="higher", bounds=(0, 1), symmetric=True, offers=_OF_ENTROPIES
)
def normalized_mutual_info_score(overlap: Overlap, *, average_method: str = "arithmetic") -> float:
    """Mutual information over an average of the two entropies (NMI).

    Strehl and Ghosh (2002) take the geometric mean. Vinh, Epps and Bailey (2010) compare the
    averages.

    >>> round(normalized_mutual_info_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.7397
    """
    if max(overlap.true.k, overlap.pred.k) <= 1:
        raise Degenerate(BOTH_CONSTANT, convention=1.0)
    average = _average(overlap, average_method)
    return ratio(overlap.mutual_information, average, "a labeling has only one cluster", 0.0)


@sklearn_external(
    CHANCE,
    code="AMIS",
    better="higher",
    bounds=(-math.inf, 1),
    symmetric=True,
    chance_proof=True,
    offers=_OF_ENTROPIES,
)
def adjusted_mutual_info_score(chance: Chance, *, average_method: str = "arithmetic") -> float:
    """Mutual information, rescaled so that chance gives 0 (AMI).

    (MI − E[MI]) / (average(Ht, Hp) − E[MI]), after Vinh, Epps and Bailey (2010).

    >>> round(adjusted_mutual_info_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.5024
    """
    overlap = chance.overlap
    simpler, other = overlap.simpler_first
    # In conditional entropies, which leave no large terms to cancel.
    return ratio(
        chance.expected - other.mixed / max(1, overlap.n),
        chance.expected + (_average(overlap, average_method) - simpler.entropy),
        "a labeling has one cluster, or puts every row in a cluster of its own",
        convention=float(simpler.k == other.k),
    )


def _mutual_info_score(overlap: Overlap) -> float:
    """What one labeling tells about the other, in nats.

    After Shannon (1948).
    """
    if not overlap.n:
        raise Degenerate(NO_ROWS)
    return overlap.mutual_information


_MUTUAL_INFO = define(
    _mutual_info_score,
    OVERLAP,
    external=True,
    fallback="convention",
    facts={
        "code": "MIS",
        "better": "higher",
        "bounds": (0, math.inf),
        "symmetric": True,
        "offers": _OF_ENTROPIES,
    },
)


@catalogued(_MUTUAL_INFO)
def mutual_info_score(
    labels_true: Any, labels_pred: Any, *, contingency: Any = None, sample_weight: Any = None
) -> float:
    """What one labeling tells about the other, in nats.

    After Shannon (1948).

    Parameters
    ----------
    contingency : Contingency, or dense or sparse matrix
        Counts with a row per class and a column per cluster. The labels are then not read.

    >>> round(mutual_info_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.7804
    """
    if contingency is None:
        return score(_MUTUAL_INFO, labelings(labels_true, labels_pred, sample_weight))
    if sample_weight is not None:
        raise InputError("A contingency table is counted already. Pass it without sample_weight.")
    if not isinstance(contingency, Contingency):
        contingency = Contingency.from_matrix(contingency)
    return _MUTUAL_INFO.value(derive(contingency._table, [OVERLAP]))


@sklearn_external(OVERLAP, code="HS", better="higher", bounds=(0, 1), offers=_OF_ENTROPIES)
def homogeneity_score(overlap: Overlap) -> float:
    """How far each cluster holds a single class: MI / Ht.

    After Rosenberg and Hirschberg (2007).

    >>> round(homogeneity_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.7103
    """
    reason = "the truth has only one class"
    return ratio(overlap.mutual_information, overlap.true.entropy, reason, convention=1.0)


@sklearn_external(OVERLAP, code="CS", better="higher", bounds=(0, 1), offers=_OF_ENTROPIES)
def completeness_score(overlap: Overlap) -> float:
    """How far each class lies in a single cluster: MI / Hp.

    After Rosenberg and Hirschberg (2007).

    >>> round(completeness_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.7716
    """
    reason = "the prediction has only one cluster"
    return ratio(overlap.mutual_information, overlap.pred.entropy, reason, convention=1.0)


@sklearn_external(
    OVERLAP,
    code="VMS",
    better="higher",
    bounds=(0, 1),
    symmetric=True,
    offers=Offers(jackknife="entropies", twin="normalized_mutual_info_score"),
)
def v_measure_score(overlap: Overlap, *, beta: float = 1.0) -> float:
    """The harmonic mean of homogeneity and completeness: (1 + β)MI / (Ht + βHp).

    After Rosenberg and Hirschberg (2007).

    >>> round(v_measure_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.7397
    """
    entropies = overlap.true.entropy + float(beta) * overlap.pred.entropy
    gained = overlap.mutual_information + float(beta) * overlap.mutual_information
    return ratio(gained, entropies, BOTH_CONSTANT, convention=1.0)


@external(OVERLAP, code="EnS", better="lower", bounds=(0, math.inf), offers=_OF_ENTROPIES)
def entropy_score(overlap: Overlap) -> float:
    """The entropy of the classes within a cluster, averaged over rows, in bits.

    After Zhao and Karypis (2001), but not divided by the logarithm of the number of classes.

    >>> round(entropy_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.4591
    """
    return ratio(overlap.pred.mixed, overlap.n * math.log(2), NO_ROWS, convention=0.0)
