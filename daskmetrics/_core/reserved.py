"""Labels of our own making: one for all missing labels, and one for each singleton that needs one.

They are the least 64-bit integers. A block without other labels cannot tell whether the labels are
text, so they take their text form only where they meet text.
"""

from typing import Any

import numpy as np

from daskmetrics._kernels import Array

FOR_MISSING = MISSING, MISSING_TEXT = -(2**63), "∅ missing"
_ROW_TEXT = "∅ row "


def of_rows(positions: Array) -> Array:
    return positions.astype(np.int64) + (MISSING + 1)


def are_of_rows(labels: Array, n_rows: int) -> Array:
    if labels.dtype.kind == "i":
        return (labels > MISSING) & (labels <= np.int64(MISSING + n_rows))
    if labels.dtype != object:
        return np.zeros(len(labels), bool)
    return np.array([_is_of_row(label, n_rows) for label in labels.tolist()], bool)


def _is_of_row(label: Any, n_rows: int) -> bool:
    if isinstance(label, str):
        return label.startswith(_ROW_TEXT)
    return label is not None and MISSING < label <= MISSING + n_rows


def spelt(label: Any) -> str:
    return MISSING_TEXT if label == MISSING else str(label)


def shown(labels: Array) -> Array:
    """It spells out the label of missing rows for people, also among numbers."""
    if labels.dtype.kind not in "iO" or not (missing := labels == MISSING).any():
        return labels
    return np.where(missing, np.array(MISSING_TEXT, object), labels.astype(object))


def beside_text(labels: Any) -> Any:
    """The text forms, if all the labels are reserved ones."""
    if labels.dtype != np.int64 or not len(labels) or labels.max() > MISSING // 2:
        return labels
    rows = (labels - (MISSING + 1)).tolist()
    return np.array([MISSING_TEXT if row < 0 else f"{_ROW_TEXT}{row}" for row in rows], object)


def forms(label: Any) -> tuple[Any, ...]:
    """A block may know the label of missing rows as a number, or as text."""
    return FOR_MISSING if label in FOR_MISSING else (label,)
