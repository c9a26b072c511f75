"""Metrics that match clusters with classes.

A cell holds c rows of a class of size a in a cluster of size b. There are r classes and k clusters,
and m = max(r, k). S(w) is the greatest sum of w over cells that share no class and no cluster.
n is the number of rows.
"""

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._tables.matching import Matching, Weight
from daskmetrics._tables.matching_recipe import MATCHING
from daskmetrics._tables.overlap import Overlap
from daskmetrics._tables.statistics import OVERLAP
from daskmetrics.metrics._declare import external
from daskmetrics.metrics._definition import NO_ROWS, ratio

__all__ = [
    "bcubed_f_score",
    "bcubed_precision_score",
    "bcubed_recall_score",
    "clustering_accuracy",
    "normalized_clustering_accuracy",
    "normalized_pivoted_accuracy",
    "pair_sets_index",
    "purity_score",
]

BOTH_CONSTANT = "both labelings have only one cluster"


@external(OVERLAP, code="PuS", better="higher", bounds=(0, 1))
def purity_score(overlap: Overlap) -> float:
    """The share of rows that belong to the largest class of their cluster.

    After Zhao and Karypis (2001).

    >>> round(purity_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.8333
    """
    return ratio(overlap.pred.majority, overlap.n, NO_ROWS)


@external(OVERLAP, code="B3P", better="higher", bounds=(0, 1))
def bcubed_precision_score(overlap: Overlap) -> float:
    """The share of a row's cluster that is in its class, averaged over rows: Σ(c² / b) / n.

    After Bagga and Baldwin (1998).

    >>> round(bcubed_precision_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.7778
    """
    return ratio(overlap.pred.companions, overlap.n, NO_ROWS)


@external(OVERLAP, code="B3R", better="higher", bounds=(0, 1))
def bcubed_recall_score(overlap: Overlap) -> float:
    """The share of a row's class that is in its cluster, averaged over rows: Σ(c² / a) / n.

    After Bagga and Baldwin (1998).

    >>> round(bcubed_recall_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.8333
    """
    return ratio(overlap.true.companions, overlap.n, NO_ROWS)


@external(OVERLAP, code="B3F", better="higher", bounds=(0, 1), symmetric=True)
def bcubed_f_score(overlap: Overlap, *, beta: float = 1.0) -> float:
    """The harmonic mean of B-cubed precision and recall: (1 + β²)PR / (β²P + R).

    The F-measure of van Rijsbergen (1979), on the precision P and recall R of Bagga and Baldwin
    (1998).

    >>> round(bcubed_f_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.8046
    """
    precision = ratio(overlap.pred.companions, overlap.n, NO_ROWS)
    recall, weight = overlap.true.companions / overlap.n, float(beta) ** 2
    return (1 + weight) * precision * recall / (weight * precision + recall)


@external(MATCHING, code="ACC", better="higher", bounds=(0, 1), symmetric=True)
def clustering_accuracy(matching: Matching) -> float:
    """The share of rows that are right under the best one-to-one matching: S(c) / n.

    This is the ACC of deep-clustering papers: see Meilă and Heckerman (2001).
    `Contingency.best_matching` gives the matching.

    >>> round(clustering_accuracy([0, 0, 1, 1, 2, 2], [1, 1, 0, 0, 0, 2]), 4)
    0.8333
    """
    return ratio(matching.matched("rows"), matching.overlap.n, NO_ROWS)


def _matched(matching: Matching, weight: Weight) -> float:
    if max(matching.shape) <= 1:
        raise Degenerate(BOTH_CONSTANT)
    return matching.matched(weight)


@external(MATCHING, code="NPA", better="higher", bounds=(0, 1), symmetric=True)
def normalized_pivoted_accuracy(matching: Matching) -> float:
    """Accuracy under the best one-to-one matching, rescaled: (m·S(c) / n − 1) / (m − 1).

    See Gagolewski (2025).

    >>> round(normalized_pivoted_accuracy([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.75
    """
    m, n = max(matching.shape), matching.overlap.n
    return (m * _matched(matching, "rows") - n) / (n * (m - 1))


@external(MATCHING, code="NCA", better="higher", bounds=(-1, 1))
def normalized_clustering_accuracy(matching: Matching) -> float:
    """Mean recall of the classes under the best matching, rescaled: (S(c / a) − 1) / (r − 1).

    After Gagolewski (2025). It is negative only where there are more clusters than classes.

    >>> round(normalized_clustering_accuracy([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.75
    """
    matched = _matched(matching, "of the class")
    return ratio(matched - 1, matching.shape[0] - 1, "the truth has only one class")


@external(MATCHING, code="PSI", better="higher", bounds=(0, 1), symmetric=True, chance_proof=True)
def pair_sets_index(matching: Matching, *, simplified: bool = False, clipped: bool = True) -> float:
    """The overlap of matched clusters, each counting alike: (S(c / max(a, b)) − e) / (m − e).

    e is the overlap expected by chance. After Rezaei and Fränti (2016).

    Parameters
    ----------
    simplified : bool
        Take e to be 1.
    clipped : bool
        Give 0 where the overlap is less than e. Otherwise the index may be negative.

    >>> round(pair_sets_index([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.6154
    """
    matched = _matched(matching, "of the larger")
    chance = 1.0 if simplified else matching.by_size / matching.overlap.n
    index = (matched - chance) / (max(matching.shape) - chance)
    return max(0.0, index) if clipped else index
