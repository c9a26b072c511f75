"""The association of two binary variables."""

from typing import Any

import numpy as np

from daskmetrics._core.degenerate import Unavailable
from daskmetrics._core.table import Table
from daskmetrics._engine.findings import Findings
from daskmetrics._io.source import listing
from daskmetrics._kernels import Array
from daskmetrics._tables.contingency import Contingency
from daskmetrics._tables.deriving import derive
from daskmetrics._tables.statistics import TABLE
from daskmetrics.errors import InputError
from daskmetrics.metrics._declare import labelings, score
from daskmetrics.metrics._definition import over_root
from daskmetrics.metrics._offers import Offers
from daskmetrics.metrics._publishing import catalogued, define

__all__ = ["phi_coefficient"]


def _is_positive(labels: Array, positive: Any, side: str) -> Array:
    values = labels.tolist()
    if len(values) > 2:
        raise Unavailable(
            f"{side} has {len(values):,} values ({listing(values, 5)}) and not two. To compare "
            "clusterings, use phi_score"
        )
    if positive is None:
        return np.arange(len(values)).astype(bool)
    if len(values) == 2 and positive not in values:
        raise InputError(f"positive names {positive!r}, but {side} holds {listing(values)}.")
    return np.array([value == positive for value in values], bool)


def _phi_coefficient(table: Table, *, positive: tuple[Any, Any] | None = None) -> float:
    """The correlation of two binary variables. Its sign follows the order of the labels."""
    if any(singles.any() for singles in table.singles()):
        raise Unavailable("singletons are no value of a binary variable")
    table, chosen = table.in_order(), (None, None) if positive is None else positive
    x = _is_positive(table.true_labels, chosen[0], "the first variable")[table.rows]
    y = _is_positive(table.pred_labels, chosen[1], "the second variable")[table.columns]
    n, both, with_x, with_y = table.n, *(table.counts[m].sum().item() for m in (x & y, x, y))
    square = with_x * (n - with_x) * with_y * (n - with_y)
    return over_root(n * both - with_x * with_y, square, "a variable has only one value")


def _is_two_by_two(findings: Findings) -> bool:
    return (table := findings.get(TABLE)) is not None and table.shape == (2, 2)


_PHI = define(
    _phi_coefficient,
    TABLE,
    external=True,
    fallback="finite_value",
    facts={
        "code": "PhC",
        "better": "higher",
        "bounds": (-1, 1),
        "symmetric": True,
        "offers": Offers(shown_in_all=_is_two_by_two),
    },
)


@catalogued(_PHI)
def phi_coefficient(
    x: Any,
    y: Any = None,
    positive: tuple[Any, Any] | None = None,
    force_finite: bool = True,
    finite_value: float = 0.0,
    *,
    sample_weight: Any = None,
) -> float:
    """The correlation of two binary variables, or of the sides of a 2 × 2 `Contingency`.

    See Yule (1912). This is not `phi_score`, which correlates pairs of rows.

    Parameters
    ----------
    x : array-like, path, URL or Contingency
        The first variable, with at most two values, or a table that holds both variables.
    y : array-like, path or URL
        The second variable, unless `x` is a table.
    positive : tuple
        The value of `x` and the value of `y` that count as 1. By default the larger of each does.

    Raises
    ------
    UndefinedMetricError
        If a variable has more than two values, or has only one and `force_finite` is false.

    >>> table = Contingency.from_matrix([[43, 9], [44, 4]], ["male", "female"], ["right", "left"])
    >>> round(phi_coefficient(table, positive=("female", "left")), 4)
    -0.1333
    >>> phi_coefficient([0, 0, 1, 1], ["yes", "yes", "no", "no"])
    -1.0
    """
    options = {"positive": positive, "force_finite": force_finite, "finite_value": finite_value}
    if not isinstance(x, Contingency):
        return score(_PHI, labelings(x, y, sample_weight), **options)
    if y is not None or sample_weight is not None:
        raise InputError(
            "A Contingency holds both variables, with their weights. Pass positive by keyword, "
            "and no y."
        )
    _PHI.check(options)
    return _PHI.value(derive(x._table, [TABLE]), **options)
