"""Indices on scatter matrices.

V is the scatter matrix about the means of the k clusters, and T that about the mean of all n rows.
"""

import math
import sys

import numpy as np

from daskmetrics._core.degenerate import Degenerate, Unavailable
from daskmetrics._geometry.means.centroids import Scatter
from daskmetrics._geometry.means.statistics import SCATTER
from daskmetrics.metrics._declare import internal

__all__ = ["det_ratio_index", "ksq_detw_index", "log_det_ratio_index"]


def _log_ratio(scatter: Scatter) -> float:
    """ln(det T / det V), as a sum that neither overflows nor cancels."""
    scales = np.sqrt(scatter.within.diagonal())
    units = np.outer(scales, scales)
    spreads, axes = np.linalg.eigh(scatter.within / np.where(units, units, 1))
    if spreads[0] <= 1e-13 * len(spreads):
        raise Degenerate("within clusters, some features are constant or depend on others")
    whitening = axes / np.sqrt(spreads)
    gains = np.linalg.eigvalsh(whitening.T @ (scatter.between / units) @ whitening)
    # k means span at most k - 1 directions. The other gains are rounding error.
    return float(np.log1p(np.maximum(gains[::-1][: scatter.moments.k - 1], 0)).sum())


def _exp(logarithm: float) -> float:
    if logarithm > math.log(sys.float_info.max):
        raise Unavailable("it is too large for a float. Use log_det_ratio_index")
    return math.exp(logarithm)


@internal(SCATTER, code="DRI", better="higher", bounds=(1, math.inf))
def det_ratio_index(scatter: Scatter) -> float:
    """The volume of all rows over that of the pooled clusters: det T / det V.

    After Friedman and Rubin (1967).

    >>> round(det_ratio_index([[0, 0], [1, 2], [2, 1], [5, 6], [7, 5]], [0, 0, 0, 1, 1]), 4)
    18.22
    """
    return _exp(_log_ratio(scatter))


@internal(SCATTER, code="LDRI", better="higher", bounds=(0, math.inf))
def log_det_ratio_index(scatter: Scatter) -> float:
    """The determinant ratio on a log scale: n·ln(det T / det V).

    After Scott and Symons (1971).

    >>> round(log_det_ratio_index([[0, 0], [1, 2], [2, 1], [5, 6], [7, 5]], [0, 0, 0, 1, 1]), 4)
    14.5126
    """
    return scatter.moments.mass * _log_ratio(scatter)


@internal(SCATTER, code="KDI", better="higher", bounds=(-math.inf, math.inf))
def ksq_detw_index(scatter: Scatter, *, use_normalized: bool = True) -> float:
    """The volume of the pooled clusters times their number squared, read for an elbow: k²·det V.

    After Marriott (1971), whose criterion needs `use_normalized=False`. The default scaling, and
    the direction, are permetrics' own: see Thieu (2024).

    >>> round(ksq_detw_index([[0, 0], [1, 2], [2, 1], [5, 6], [7, 5]], [0, 0, 0, 1, 1]), 4)
    2.5
    """
    within, k = scatter.within, scatter.moments.n_copies
    if k == 1:
        raise Degenerate("there is only one cluster", convention=0.0)
    if use_normalized:
        if not np.ptp(within):
            raise Degenerate("the entries of the scatter matrix are all equal", convention=0.0)
        within = (within - within.min()) / np.ptp(within)
    sign, logarithm = np.linalg.slogdet(within)
    return float(sign) * _exp(float(logarithm) + 2 * math.log(k))
