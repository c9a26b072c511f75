"""Metrics on pairs of rows.

yy pairs are grouped by both labelings, yn by the truth alone, ny by the prediction alone and nn by
neither. A = yy + yn, B = yy + ny, and N is the number of all pairs.
"""

import math

from daskmetrics._tables.overlap import PairCounts
from daskmetrics._tables.statistics import PAIRS
from daskmetrics.metrics._declare import external, sklearn_external
from daskmetrics.metrics._definition import over_root, ratio

__all__ = [
    "adjusted_fm_score",
    "adjusted_rand_score",
    "czekanowski_dice_score",
    "fowlkes_mallows_score",
    "gamma_score",
    "gplus_score",
    "hubert_gamma_score",
    "kulczynski_score",
    "mc_nemar_score",
    "pair_f_measure_score",
    "pair_jaccard_score",
    "pair_precision_score",
    "pair_recall_score",
    "phi_score",
    "rand_score",
    "rogers_tanimoto_score",
    "russel_rao_score",
    "sokal_sneath1_score",
    "sokal_sneath2_score",
    "tau_score",
]

NO_PAIRS = "there are fewer than two rows"
BOTH_SINGLETONS = "both labelings put every row in a cluster of its own"
SINGLETONS = "a labeling puts every row in a cluster of its own"
TRIVIAL = "a labeling has one cluster, or puts every row in a cluster of its own"


def _correlation(pairs: PairCounts) -> float:
    yy, yn, ny, nn = pairs
    return over_root(yy * nn - yn * ny, (yy + yn) * (yy + ny) * (yn + nn) * (ny + nn), TRIVIAL)


@external(PAIRS, code="PhS", better="higher", bounds=(-1, 1), symmetric=True, chance_proof=True)
def phi_score(pairs: PairCounts) -> float:
    """The correlation, over all pairs of rows, of sharing a class with sharing a cluster.

    (yy·nn − yn·ny) / √((yy + yn)(yy + ny)(yn + nn)(ny + nn)). It is 1 for equal partitions and
    near 0 for unrelated ones. It is undefined if a labeling has one cluster, or only clusters of
    one row. This is the coefficient of Yule (1912), applied to pairs. For two binary variables see
    `phi_coefficient`.

    >>> round(phi_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.4523
    """
    return _correlation(pairs)


@sklearn_external(
    PAIRS, code="ARS", better="higher", bounds=(-0.5, 1), symmetric=True, chance_proof=True
)
def adjusted_rand_score(pairs: PairCounts) -> float:
    """The Rand index, rescaled so that chance gives 0 (ARI).

    2(N·yy − AB) / (N(A + B) − 2AB), after Hubert and Arabie (1985).

    >>> round(adjusted_rand_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.4444
    """
    chance = pairs.true * pairs.pred
    span = pairs.total * (pairs.true + pairs.pred) - 2 * chance
    reason = "both labelings have one cluster, or both put every row in a cluster of its own"
    return ratio(2 * (pairs.total * pairs.yy - chance), span, reason, convention=1.0)


@sklearn_external(PAIRS, code="RaS", better="higher", bounds=(0, 1), symmetric=True)
def rand_score(pairs: PairCounts) -> float:
    """The share of pairs on which the labelings agree: (yy + nn) / N.

    After Rand (1971).

    >>> round(rand_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.8
    """
    return ratio(pairs.yy + pairs.nn, pairs.total, NO_PAIRS, convention=1.0)


@sklearn_external(PAIRS, code="FMS", better="higher", bounds=(0, 1), symmetric=True)
def fowlkes_mallows_score(pairs: PairCounts) -> float:
    """The geometric mean of pair precision and recall: yy / √(AB).

    After Fowlkes and Mallows (1983).

    >>> round(fowlkes_mallows_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.5774
    """
    return over_root(pairs.yy, pairs.true * pairs.pred, SINGLETONS, convention=0.0)


@external(PAIRS, code="AFM", better="higher", bounds=(-1, 1), symmetric=True, chance_proof=True)
def adjusted_fm_score(pairs: PairCounts) -> float:
    """The Fowlkes-Mallows score, rescaled so that chance gives 0.

    (N·yy − AB) / (N√(AB) − AB): the index of Fowlkes and Mallows (1983), with the correction of
    Hubert and Arabie (1985).

    >>> round(adjusted_fm_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.4504
    """
    chance, total = pairs.true * pairs.pred, pairs.total
    if pairs.yy and not pairs.yn and not pairs.ny and pairs.nn:
        return 1.0
    # Rationalised, since N − √(AB) cancels when nearly all pairs are grouped.
    share = ratio(total * pairs.yy - chance, total**2 - chance, TRIVIAL)
    return share * (1 + over_root(total, chance, SINGLETONS))


@external(PAIRS, code="PrS", better="higher", bounds=(0, 1))
def pair_precision_score(pairs: PairCounts) -> float:
    """Of the pairs that share a cluster, the share that share a class: yy / B.

    One of the two indices of Wallace (1983).

    >>> round(pair_precision_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.5
    """
    return ratio(pairs.yy, pairs.pred, "the prediction puts every row in a cluster of its own")


@external(PAIRS, code="ReS", better="higher", bounds=(0, 1))
def pair_recall_score(pairs: PairCounts) -> float:
    """Of the pairs that share a class, the share that share a cluster: yy / A.

    One of the two indices of Wallace (1983).

    >>> round(pair_recall_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.6667
    """
    return ratio(pairs.yy, pairs.true, "the truth puts every row in a class of its own")


@external(PAIRS, code="FS", better="higher", bounds=(0, 1), symmetric=True)
def pair_f_measure_score(pairs: PairCounts, *, beta: float = 1.0) -> float:
    """The harmonic mean of pair precision and recall: (1 + β²)yy / (β²A + B).

    The F-measure of van Rijsbergen (1979), applied to pairs.

    >>> round(pair_f_measure_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.5714
    """
    weight = float(beta) ** 2
    return ratio((1 + weight) * pairs.yy, weight * pairs.true + pairs.pred, BOTH_SINGLETONS)


@external(PAIRS, code="CDS", better="higher", bounds=(0, 1), symmetric=True)
def czekanowski_dice_score(pairs: PairCounts) -> float:
    """The Dice coefficient of the two sets of grouped pairs: 2yy / (A + B).

    The coefficient of Dice (1945), applied to pairs.

    >>> round(czekanowski_dice_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.5714
    """
    return ratio(2 * pairs.yy, pairs.true + pairs.pred, BOTH_SINGLETONS)


@external(PAIRS, code="JS", better="higher", bounds=(0, 1), symmetric=True)
def pair_jaccard_score(pairs: PairCounts) -> float:
    """Of the pairs that either labeling groups, the share that both do: yy / (yy + yn + ny).

    The coefficient of Jaccard (1901), applied to pairs.

    >>> round(pair_jaccard_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.4
    """
    return ratio(pairs.yy, pairs.yy + pairs.yn + pairs.ny, BOTH_SINGLETONS)


@external(PAIRS, code="KS", better="higher", bounds=(0, 1), symmetric=True)
def kulczynski_score(pairs: PairCounts) -> float:
    """The arithmetic mean of pair precision and recall: (yy / A + yy / B) / 2.

    The coefficient of Kulczyński (1927), applied to pairs.

    >>> round(kulczynski_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.5833
    """
    return ratio(pairs.yy * (pairs.true + pairs.pred), 2 * pairs.true * pairs.pred, SINGLETONS)


@external(PAIRS, code="HGS", better="higher", bounds=(-1, 1), symmetric=True)
def hubert_gamma_score(pairs: PairCounts) -> float:
    """Hubert's normalised gamma, which equals the Phi score.

    The statistic of Hubert and Schultz (1976), as a correlation over pairs.

    >>> round(hubert_gamma_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.4523
    """
    return _correlation(pairs)


@external(PAIRS, code="MNS", better="higher", bounds=(-math.inf, math.inf))
def mc_nemar_score(pairs: PairCounts) -> float:
    """McNemar's statistic on the pairs that the truth separates: (nn − ny) / √(nn + ny).

    It has the form of the test of McNemar (1947), but compares nn with ny, and not yn with ny. This
    is the variant that permetrics documents: see Thieu (2024).

    >>> round(mc_nemar_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    2.3094
    """
    return over_root(pairs.nn - pairs.ny, pairs.nn + pairs.ny, "the truth has only one class")


@external(PAIRS, code="RTS", better="higher", bounds=(0, 1), symmetric=True)
def rogers_tanimoto_score(pairs: PairCounts) -> float:
    """The Rand index with disagreements counted twice: (yy + nn) / (N + yn + ny).

    The coefficient of Rogers and Tanimoto (1960), applied to pairs.

    >>> round(rogers_tanimoto_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.6667
    """
    return ratio(pairs.yy + pairs.nn, pairs.total + pairs.yn + pairs.ny, NO_PAIRS)


@external(PAIRS, code="RRS", better="higher", bounds=(0, 1), symmetric=True)
def russel_rao_score(pairs: PairCounts) -> float:
    """The share of all pairs that both labelings group: yy / N.

    The coefficient of Russell and Rao (1940), applied to pairs.

    >>> round(russel_rao_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.1333
    """
    return ratio(pairs.yy, pairs.total, NO_PAIRS)


@external(PAIRS, code="SS1S", better="higher", bounds=(0, 1), symmetric=True)
def sokal_sneath1_score(pairs: PairCounts) -> float:
    """The pair Jaccard score with disagreements counted twice: yy / (yy + 2(yn + ny)).

    A coefficient of Sokal and Sneath (1963), applied to pairs.

    >>> round(sokal_sneath1_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.25
    """
    return ratio(pairs.yy, pairs.yy + 2 * (pairs.yn + pairs.ny), BOTH_SINGLETONS)


@external(PAIRS, code="SS2S", better="higher", bounds=(0, 1), symmetric=True)
def sokal_sneath2_score(pairs: PairCounts) -> float:
    """The Rand index with agreements counted twice: 2(yy + nn) / (N + yy + nn).

    A coefficient of Sokal and Sneath (1963), applied to pairs.

    >>> round(sokal_sneath2_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.8889
    """
    return ratio(2 * (pairs.yy + pairs.nn), pairs.total + pairs.yy + pairs.nn, NO_PAIRS)


@external(PAIRS, code="TauS", better="higher", bounds=(-1, math.inf), symmetric=True)
def tau_score(pairs: PairCounts) -> float:
    """Agreements less disagreements, as permetrics scales them: over √(N(N − yy)).

    The formula is permetrics' own: see Thieu (2024). It is not the internal Tau index, which ranks
    distances.

    >>> round(tau_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.6445
    """
    yy, yn, ny, nn = pairs
    square = pairs.total * (pairs.total - yy)
    return over_root(yy + nn - yn - ny, square, "both labelings have only one cluster")


@external(PAIRS, code="GAS", better="higher", bounds=(-1, 1), symmetric=True)
def gamma_score(pairs: PairCounts) -> float:
    """Agreements less disagreements, as a share of all pairs: (yy + nn − yn − ny) / N.

    The formula is permetrics' own: see Thieu (2024). It is not the internal Gamma index, which
    ranks distances.

    >>> round(gamma_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.6
    """
    return ratio(pairs.yy + pairs.nn - pairs.yn - pairs.ny, pairs.total, NO_PAIRS)


@external(PAIRS, code="GPS", better="lower", bounds=(0, 1), symmetric=True)
def gplus_score(pairs: PairCounts) -> float:
    """The share of pairs on which the labelings disagree: (yn + ny) / N.

    The formula is permetrics' own: see Thieu (2024). It is not the internal G+ index, which ranks
    distances.

    >>> round(gplus_score([0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 2]), 4)
    0.2
    """
    return ratio(pairs.yn + pairs.ny, pairs.total, NO_PAIRS)
