"""Row operations that work alike on dense and on sparse features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from daskmetrics._core.block import Features
from daskmetrics._kernels import Array, moments
from daskmetrics.errors import InputError, LimitError

# The bounds use fourth powers of distances, which must stay within float64.
SMALLEST, LARGEST = 1e-60, 1e60
CACHED_VALUES = 1 << 17
"""A slab of this many stays in the processor's cache from one step to the next."""


def is_dense(X: Features) -> bool:
    return isinstance(X, np.ndarray)


def dense(X: Features) -> Array:
    rows: Array = X if is_dense(X) else X.toarray()
    return rows


def slabs(n_rows: int, row_values: int, budget: int = 1 << 19) -> Iterator[slice]:
    """Runs of rows that hold about `budget` values each."""
    step = max(1, budget // max(1, row_values))
    return (slice(start, min(n_rows, start + step)) for start in range(0, n_rows, step))


def squared_norms(X: Features) -> Array:
    norms: Array = np.einsum("ij,ij->i", X, X) if is_dense(X) else X.multiply(X).sum(axis=1)
    return norms


def are_zero(X: Features) -> Array:
    if not is_dense(X):
        return np.asarray(abs(X).sum(axis=1) == 0)
    zero: Array = X[:, 0] == 0  # most rows are settled by their first value
    zero[zero] = ~X[zero].any(axis=1)
    return zero


def unit_rows(X: Features) -> Features:
    """Rows scaled to length 1, in float64. Zero rows stay zero."""
    if is_dense(X):
        return moments.unit_rows(X)
    unit, stored = X.copy(), np.diff(X.indptr)
    with np.errstate(invalid="ignore"):  # rows that are not finite are reported by their moments
        # Dividing by the 1-norm first keeps the squares in range.
        for lengths in (lambda: abs(unit).sum(axis=1), lambda: np.sqrt(squared_norms(unit))):
            unit.data /= np.repeat(np.where((found := lengths()) == 0, 1, found), stored)
    return unit


def stack(parts: list[Features]) -> Features:
    if is_dense(parts[0]):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    return vstack(parts, format="csr")


def joined_fields(records: Sequence[Any]) -> dict[str, Array]:
    """It concatenates each field of some records that hold only arrays."""
    names = vars(records[0])
    return {name: np.concatenate([getattr(record, name) for record in records]) for name in names}


def out_of_range() -> LimitError:
    return LimitError(
        f"The values of X are outside the range {SMALLEST:g} to {LARGEST:g} in which distances "
        "are exact. Multiply X by a constant."
    )


def not_finite(X: Features, positions: Array) -> InputError:
    if is_dense(X):
        rows = np.flatnonzero(~np.isfinite(X).all(axis=1))
    else:
        rows = np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(X.data)), "right") - 1
    if not len(rows):
        return out_of_range()
    return InputError(
        f"X holds NaN, infinity or a missing value in row {positions[rows[0]]:,}. "
        "Fill in such rows, or give them a label that ignore_pred leaves out."
    )
