"""Indices on the clusters' means, by Euclidean distance.

A cluster has n_j rows, whose squared distances to its mean sum to w_j. W = Σw_j lies within the k
clusters and G between them. δ is a distance between two means, and n the number of all rows. With
weights, a row counts as so many rows.
"""

import math

import numpy as np

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._geometry.means.central import CENTRAL_ROW
from daskmetrics._geometry.means.centroids import Separation
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.means.statistics import GAPS, MOMENTS, SEPARATION
from daskmetrics.metrics._declare import internal
from daskmetrics.metrics._definition import ratio
from daskmetrics.metrics._offers import Offers

__all__ = [
    "ball_hall_index",
    "banfeld_raftery_index",
    "beale_index",
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "hartigan_index",
    "log_ss_ratio_index",
    "mean_squared_error_index",
    "r_squared_index",
    "sum_squared_error_index",
    "xie_beni_index",
]

NO_SPREAD = "the rows of each cluster are identical"
NO_GAPS = "all clusters have the same mean"
SHARED_MEAN = "two clusters have the same mean"


def _counts(moments: Moments) -> tuple[float, float]:
    """n and k, for an index that divides by n − k."""
    moments.check_cluster_count()
    if moments.mass <= moments.n_copies:
        raise Degenerate("the weights sum to no more than the number of clusters. Scale them up")
    return moments.mass, moments.n_copies


@internal(
    SEPARATION,
    sklearn=True,
    code="DBI",
    better="lower",
    bounds=(0, math.inf),
    offers=Offers(columns=(CENTRAL_ROW,)),
)
def davies_bouldin_score(separation: Separation) -> float:
    """How much each cluster overlaps its most similar one, averaged over clusters.

    The overlap of two is the sum of their mean distances to their means, over δ. As in
    scikit-learn, two clusters with the same mean are not compared. After Davies and Bouldin (1979).

    >>> round(davies_bouldin_score([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    0.3167
    """
    score = float(np.average(separation.ratios, weights=separation.moments.copies))
    if not separation.gaps.all():
        raise Degenerate(SHARED_MEAN, convention=score)
    return score


@internal(
    MOMENTS, sklearn=True, code="CHI", better="higher", bounds=(0, math.inf), chance_proof=True
)
def calinski_harabasz_score(moments: Moments) -> float:
    """The variance between clusters over that within them: G(n − k) / (W(k − 1)).

    After Caliński and Harabasz (1974).

    >>> round(calinski_harabasz_score([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    24.0
    """
    n, k = _counts(moments)
    return ratio(moments.between * (n - k), moments.within * (k - 1), NO_SPREAD, convention=1.0)


@internal(MOMENTS, code="SSEI", better="lower", bounds=(0, math.inf))
def sum_squared_error_index(moments: Moments) -> float:
    """The inertia that k-means minimises: Σ w_j.

    See MacQueen (1967).

    >>> round(sum_squared_error_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    6.6667
    """
    return moments.within


@internal(MOMENTS, code="MSEI", better="lower", bounds=(0, math.inf))
def mean_squared_error_index(moments: Moments) -> float:
    """The mean squared distance of a row to its cluster's mean: W / n.

    The criterion of k-means, for each row: see MacQueen (1967).

    >>> round(mean_squared_error_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    1.3333
    """
    return moments.within / moments.mass


@internal(MOMENTS, code="BHI", better="lower", bounds=(0, math.inf))
def ball_hall_index(moments: Moments) -> float:
    """The inertia per cluster: W / k.

    After Ball and Hall (1965), in the form that permetrics has: see Thieu (2024). Others average
    w_j / n_j over the clusters.

    >>> round(ball_hall_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    3.3333
    """
    return moments.within / moments.n_copies


@internal(MOMENTS, code="BI", better="lower", bounds=(0, math.inf))
def beale_index(moments: Moments) -> float:
    """The variance within clusters over that between them: W(k − 1) / (G(n − k)).

    This is the variant that permetrics documents: see Thieu (2024). It is not Beale's test, which
    compares two numbers of clusters.

    >>> round(beale_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    0.0417
    """
    n, k = _counts(moments)
    return ratio(moments.within * (k - 1), moments.between * (n - k), NO_GAPS)


@internal(MOMENTS, code="RSI", better="higher", bounds=(0, 1))
def r_squared_index(moments: Moments) -> float:
    """The share of the variance that the clusters explain: G / (G + W).

    See Sharma (1996).

    >>> round(r_squared_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    0.8889
    """
    total = moments.between + moments.within
    return ratio(moments.between, total, "all rows are identical", convention=1.0)


@internal(MOMENTS, code="LSRI", better="higher", bounds=(-math.inf, math.inf))
def log_ss_ratio_index(moments: Moments) -> float:
    """The logarithm of the scatter between clusters over that within them: ln(G / W).

    After Hartigan (1975).

    >>> round(log_ss_ratio_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    2.0794
    """
    if not moments.between:
        raise Degenerate(NO_GAPS)
    return math.log(ratio(moments.between, moments.within, NO_SPREAD))


@internal(MOMENTS, code="BRI", better="lower", bounds=(-math.inf, math.inf))
def banfeld_raftery_index(moments: Moments) -> float:
    """The log-variances of the clusters, weighted by size: Σ n_j·ln(w_j / n_j).

    After Banfield and Raftery (1993).

    >>> round(banfeld_raftery_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    1.3255
    """
    if not moments.scatters.all():
        raise Degenerate("a cluster has one row, or only identical rows")
    return float(moments.masses @ np.log(moments.variances))


@internal(GAPS, code="HI", better="lower", bounds=(0, math.inf))
def hartigan_index(separation: Separation) -> float:
    """Each cluster's scatter as a share of that about the nearest other mean, summed.

    Σ w_j / (w_j + n_j·δ²). The formula is permetrics' own: see Thieu (2024). It is not Hartigan's
    rule, which compares k clusters with k + 1.

    >>> round(hartigan_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    0.0558
    """
    variances = separation.moments.variances
    totals = variances + separation.gaps**2
    if not totals.all():
        raise Degenerate("a cluster of identical rows lies on another's mean")
    return float((variances / totals).sum())


@internal(GAPS, code="XBI", better="lower", bounds=(0, math.inf))
def xie_beni_index(separation: Separation) -> float:
    """The mean squared error over the least squared gap between means: W / (n·min δ²).

    The index of Xie and Beni (1991), for rows that each belong to one cluster.

    >>> round(xie_beni_index([[0], [1], [3], [7], [9]], [0, 0, 0, 1, 1]), 4)
    0.03
    """
    moments = separation.moments
    return ratio(moments.within, moments.mass * float(separation.gaps.min()) ** 2, SHARED_MEAN)
