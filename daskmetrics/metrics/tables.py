"""Functions of two labelings that give more than one number."""

from typing import Any

import numpy as np

from daskmetrics._help.sections import documented
from daskmetrics._io.files import StorageOptions
from daskmetrics._job.job import RunOptions, compute, compute_one
from daskmetrics._job.opening import open_inputs
from daskmetrics._kernels import Array
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._tables.contingency import Contingency
from daskmetrics._tables.statistics import COUNTS_FOR_USER, OVERLAP, PAIRS
from daskmetrics.errors import InputError, LimitError
from daskmetrics.metrics._catalogue import find
from daskmetrics.metrics._declare import labelings, weighted

__all__ = [
    "contingency",
    "contingency_matrix",
    "homogeneity_completeness_v_measure",
    "pair_confusion_matrix",
]

MAX_DENSE_CELLS = 2**30


@documented
def contingency(
    labels_true: Any,
    labels_pred: Any,
    *,
    sample_weight: Any = None,
    on: Any = None,
    unmatched: str = "raise",
    missing: str = "raise",
    ignore_true: Any = (),
    ignore_pred: Any = (),
    strict: bool | None = None,
    storage_options: StorageOptions = None,
    progress: bool | None = None,
) -> Contingency:
    """Count the rows of each pair of labels.

    This is the contingency table of Pearson (1904), from which every external metric follows.

    Parameters
    ----------
    missing : {"raise", "drop"}
        For a row without a label: refuse it, or leave it out.

    Returns
    -------
    Contingency
        The table, which can be added to others, saved, and passed to `evaluate`.

    >>> contingency(["a", "a", "b"], [7, 7, 9]).pair_counts()
    PairCounts(yy=1, yn=0, ny=0, nn=2)
    """
    given = {"labels_true": labels_true, "labels_pred": labels_pred} | weighted(sample_weight)
    if missing == "singleton":
        raise InputError("A Contingency has no missing labels. Drop them, or use evaluate.")
    row_filter = RowFilter.parse(missing, ignore_true=ignore_true, ignore_pred=ignore_pred)
    inputs = open_inputs(given, row_filter, storage_options, on=on, unmatched=unmatched)
    (findings,) = compute(
        inputs, [COUNTS_FOR_USER], run_options=RunOptions(strict=strict, progress=progress)
    ).values()
    return Contingency(findings[COUNTS_FOR_USER].whole().in_order())


@documented
def contingency_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
    sample_weight: Any = None,
) -> Any:
    """The counts, with a row per class and a column per cluster, both in sorted order.

    This is the contingency table of Pearson (1904), as scikit-learn gives it.

    Parameters
    ----------
    eps : float
        Added to every cell. The matrix must then be dense.
    sparse : bool
        Return a SciPy CSR matrix, as many classes and clusters need.
    dtype : data type
        Of the counts. One that is too small for them is refused. Fractional weights turn the
        default into float64.

    Returns
    -------
    numpy.ndarray or scipy.sparse.csr_matrix
        Of shape (classes, clusters).

    Raises
    ------
    LimitError
        If a dense matrix would have more than 2**30 cells.

    >>> contingency_matrix([0, 0, 1], [0, 1, 1])
    array([[1, 1],
           [0, 1]])
    """
    if eps is not None and sparse:
        raise InputError("Cannot set 'eps' when sparse=True")
    matrix = contingency(labels_true, labels_pred, sample_weight=sample_weight).to_sparse()
    if matrix.dtype.kind == "f" and np.issubdtype(dtype, np.integer):
        if np.dtype(dtype) != np.int64:
            raise InputError(f"{np.dtype(dtype)} cannot hold fractional weights. Pass dtype=float.")
        dtype = np.float64
    if np.issubdtype(dtype, np.integer) and matrix.data.max(initial=0) > np.iinfo(dtype).max:
        raise InputError(f"A count is too large for {np.dtype(dtype)}. Pass dtype=np.int64.")
    if sparse:
        return matrix.astype(dtype)
    if matrix.shape[0] * matrix.shape[1] > MAX_DENSE_CELLS:
        raise LimitError(f"A dense matrix of shape {matrix.shape} is too large. Pass sparse=True.")
    dense = matrix.astype(dtype).toarray()
    return dense if eps is None else dense + eps


@documented
def pair_confusion_matrix(
    labels_true: Any, labels_pred: Any, *, sample_weight: Any = None
) -> Array:
    """Ordered pairs of rows, by whether the truth and the prediction group them.

    See Hubert and Arabie (1985). Each count is twice that of `PairCounts`.

    Returns
    -------
    numpy.ndarray
        [[nn, ny], [yn, yy]], where the first letter is the truth's yes or no. It holds int64, or
        Python ints where that overflows, or floats for fractional weights.

    >>> pair_confusion_matrix([0, 0, 1, 1], [0, 0, 1, 2])
    array([[8, 0],
           [2, 2]])
    """
    pairs = compute_one(labelings(labels_true, labels_pred, sample_weight), PAIRS)
    dtype = (
        float if isinstance(pairs.yy, float) else np.int64 if 2 * pairs.total < 2**63 else object
    )
    return np.array([[2 * pairs.nn, 2 * pairs.ny], [2 * pairs.yn, 2 * pairs.yy]], dtype)


@documented
def homogeneity_completeness_v_measure(
    labels_true: Any, labels_pred: Any, *, beta: float = 1.0, sample_weight: Any = None
) -> tuple[float, float, float]:
    """The three scores from one read of the labels.

    After Rosenberg and Hirschberg (2007). Each is from 0 to 1, and higher is better.

    Returns
    -------
    homogeneity : float
        How far each cluster holds a single class.
    completeness : float
        How far each class lies in a single cluster.
    v_measure : float
        Their harmonic mean, weighted by `beta`.

    >>> [round(x, 4) for x in homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 1, 2, 3])]
    [1.0, 0.5, 0.6667]
    """
    homogeneity, completeness, v_measure = map(find, ("HS", "CS", "VMS"))
    v_measure.check({"beta": beta})
    (found,) = compute(labelings(labels_true, labels_pred, sample_weight), [OVERLAP]).values()
    return homogeneity.value(found), completeness.value(found), v_measure.value(found, beta=beta)
