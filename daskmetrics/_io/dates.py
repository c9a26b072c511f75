"""Dates and times as labels, which are text such as 2026-03-01 or 2026-03-01T06:30."""

from datetime import date, datetime
from typing import Any

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._kernels import Array


def date_text(value: date | np.datetime64) -> str | None:
    """A time with a zone keeps its offset, unless it is midnight there and so stands for a day."""
    offset = ""
    if isinstance(value, datetime) and value.tzinfo:
        offset, value = value.strftime("%z"), value.replace(tzinfo=None)
    exact: Any = getattr(value, "asm8", value)  # pandas' nanoseconds
    if np.isnat(exact := np.datetime64(exact)):
        return None
    text = str(np.datetime_as_string(exact, unit="auto"))
    return text + offset if "T" in text else text


def date_labels(values: Array, mask: Array | None) -> Labels:
    missing = np.isnat(values) if mask is None else np.isnat(values) | mask
    distinct, codes = np.unique(values[~missing], return_inverse=True)
    names, places = np.unique(np.datetime_as_string(distinct, unit="auto"), return_inverse=True)
    keys = np.full(len(values), -1, np.int32)
    keys[~missing] = places[codes]
    return Labels(keys, names.astype(object), missing if missing.any() else None)
