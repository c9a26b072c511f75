"""Metrics that match clusters with classes.

A cell holds c rows of a class of size a in a cluster of size b. There are r classes and k clusters,
and m = max(r, k). S(w) is the greatest sum of w over cells that share no class and no cluster.
"""

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._recipes.tables import OVERLAP, TABLE
from daskmetrics._stats.degenerate import Degenerate
from daskmetrics._stats.overlap import Overlap
from daskmetrics._stats.table import Table
from daskmetrics.metrics._declare import external
from daskmetrics.metrics._definition import NO_ROWS, ratio

__all__ = [
    "bcubed_f_score",
    "bcubed_precision_score",
    "bcubed_recall_score",
    "normalized_clustering_accuracy",
    "normalized_pivoted_accuracy",
    "pair_sets_index",
    "purity_score",
]

BOTH_CONSTANT = "both labelings have only one cluster"


@external(OVERLAP, code="PuS", better="higher", bounds=(0, 1))
def purity_score(overlap: Overlap) -> float:
    """The share of rows that belong to the largest class of their cluster.

    >>> round(purity_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.8333
    """
    return ratio(overlap.pred.majority, overlap.n, NO_ROWS)


@external(OVERLAP, code="B3P", better="higher", bounds=(0, 1))
def bcubed_precision_score(overlap: Overlap) -> float:
    """The share of a row's cluster that is in its class, averaged over rows: Σ(c² / b) / n.

    >>> round(bcubed_precision_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.7778
    """
    return ratio(overlap.pred.companions, overlap.n, NO_ROWS)


@external(OVERLAP, code="B3R", better="higher", bounds=(0, 1))
def bcubed_recall_score(overlap: Overlap) -> float:
    """The share of a row's class that is in its cluster, averaged over rows: Σ(c² / a) / n.

    >>> round(bcubed_recall_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.8333
    """
    return ratio(overlap.true.companions, overlap.n, NO_ROWS)


@external(OVERLAP, code="B3F", better="higher", bounds=(0, 1), symmetric=True)
def bcubed_f_score(overlap: Overlap, *, beta: float = 1.0) -> float:
    """The harmonic mean of B-cubed precision and recall: (1 + β²)PR / (β²P + R).

    A `beta` above 1 weighs recall more, and the score is then no longer symmetric.

    >>> round(bcubed_f_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.8046
    """
    precision = ratio(overlap.pred.companions, overlap.n, NO_ROWS)
    recall, weight = overlap.true.companions / overlap.n, float(beta) ** 2
    return (1 + weight) * precision * recall / (weight * precision + recall)


def _matched(table: Table, weights: Array) -> float:
    if max(table.shape) <= 1:
        raise Degenerate(BOTH_CONSTANT)
    total: float = weights[table.best_matching(weights)].sum().item()
    return total


@external(TABLE, code="NPA", better="higher", bounds=(0, 1), symmetric=True)
def normalized_pivoted_accuracy(table: Table) -> float:
    """Accuracy under the best one-to-one matching, rescaled: (m·S(c) / n − 1) / (m − 1).

    >>> round(normalized_pivoted_accuracy([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.75
    """
    m = max(table.shape)
    return (m * _matched(table, table.counts) - table.n) / (table.n * (m - 1))


@external(TABLE, code="NCA", better="higher", bounds=(-1, 1))
def normalized_clustering_accuracy(table: Table) -> float:
    """Mean recall of the classes under the best matching, rescaled: (S(c / a) − 1) / (r − 1).

    It is negative only where there are more clusters than classes.

    >>> round(normalized_clustering_accuracy([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.75
    """
    matched = _matched(table, table.counts / table.true_sizes()[table.rows])
    return ratio(matched - 1, table.shape[0] - 1, "the truth has only one class")


@external(TABLE, code="PSI", better="higher", bounds=(0, 1), symmetric=True)
def pair_sets_index(table: Table, *, simplified: bool = False, clipped: bool = True) -> float:
    """The overlap of matched clusters, each counting alike: (S(c / max(a, b)) − e) / (m − e).

    e is the overlap expected by chance, or 1 if `simplified`. Unless `clipped`, the index may be
    negative. After Rezaei and Fränti (2016).

    >>> round(pair_sets_index([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.6154
    """
    a, b, shared = table.true_sizes(), table.pred_sizes(), min(table.shape)
    matched = _matched(table, table.counts / np.maximum(a[table.rows], b[table.columns]))
    by_size = np.minimum(np.sort(a)[-shared:], np.sort(b)[-shared:])
    chance = 1.0 if simplified else int(by_size.sum()) / table.n
    index = (matched - chance) / (max(table.shape) - chance)
    return max(0.0, index) if clipped else index
