"""From whatever a source reads to integer label keys and float features."""

import numbers
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from daskmetrics._core.block import Features
from daskmetrics._core.labels import SMALL, Labels, vocabulary
from daskmetrics._core.texts import Texts
from daskmetrics._io.dates import date_labels, date_text
from daskmetrics._io.source import Coded, Piece
from daskmetrics._kernels import Array
from daskmetrics._kernels.counting import whole_numbers
from daskmetrics.errors import DamagedDataError, InputError


def as_labels(piece: Piece, name: str) -> Labels:
    if isinstance(piece, Labels):
        return piece
    if isinstance(piece, Coded):
        return _from_codes(np.ravel(piece.codes), piece.categories, name)
    mask = None
    if isinstance(piece, np.ma.MaskedArray):
        mask, piece = _if_any(np.ma.getmaskarray(piece).ravel()), piece.data
    values = _native(np.asarray(piece)).ravel()
    match values.dtype.kind:
        case "i" | "u":
            return Labels(values, None, mask)
        case "b":
            return Labels(values.astype(np.uint8), np.array([False, True]), mask)
        case "f":
            return _from_floats(values if mask is None else np.where(mask, np.nan, values), name)
        case "M":
            return date_labels(values, mask)
        case "O" | "U" | "S" | "T":
            objects = values if mask is None else np.where(mask, np.array(None), values.astype("O"))
            texts = _from_strings(objects) if len(objects) >= SMALL else None
            return texts or _from_objects(objects.tolist(), name)
    raise InputError(
        f"{name} has type {values.dtype}. Labels are integers, bools, strings or dates."
    )


def arrow_texts(column: Any) -> Labels:
    """Labels from an Arrow column of type `large_string`."""
    missing = column.is_null().to_numpy(zero_copy_only=False) if column.null_count else None
    return Labels.of_texts(Texts.of_arrow(column.drop_null()), missing)


def _from_strings(values: Array) -> Labels | None:
    """Code text with Arrow. Gives None if it is invalid, or repeats so that sets are quicker."""
    import pyarrow as pa

    with suppress(pa.ArrowException, UnicodeError, TypeError):
        if len(set(values[:: len(values) // 1024].tolist())) > 512:
            return arrow_texts(pa.array(values.astype(object), pa.large_string(), from_pandas=True))
    return None


def _native(values: Array) -> Array:
    if values.dtype.isnative and values.flags.aligned:
        return values
    return values.astype(values.dtype.newbyteorder("="))


def _if_any(mask: Array) -> Array | None:
    return mask if mask.any() else None


def _from_codes(codes: Array, categories: Labels, name: str) -> Labels:
    codes, size = _native(codes), len(categories.keys)
    low, high = (codes.min(), codes.max()) if len(codes) else (0, -1)
    if low < -1 or high >= size:
        raise DamagedDataError(
            f"{name} holds the code {low if low < -1 else high} but only {size} categories. "
            "Write the column again."
        )
    missing = codes < 0 if low < 0 else None
    if not size or (categories.missing is None and _is_identity(categories.keys)):
        return Labels(codes, categories.names, missing)
    if categories.missing is not None:
        missing = _if_any((codes < 0) | categories.missing[codes])
    return Labels(categories.keys[codes], categories.names, missing)


def _is_identity(keys: Array) -> bool:
    return np.array_equal(keys, np.arange(len(keys)))


def _from_floats(values: Array, name: str) -> Labels:
    # Past this, neighbouring ids round to one float, and clusters may already have merged.
    limit = 2.0 ** min(53, np.finfo(values.dtype).nmant + 1) - 1
    if len(values) >= SMALL and values.itemsize in (4, 8):
        keys = np.empty(len(values), np.int32 if values.itemsize == 4 else np.int64)
        missing = np.empty(len(values), bool)
        if not whole_numbers(values, limit, keys, missing):
            return Labels(keys, None, _if_any(missing))
    missing = np.isnan(values)
    bad = ~missing & ((np.abs(values) > limit) | (np.floor(values) != values))
    if bad.any():
        raise _bad_float(values[bad.argmax()], name)
    return Labels(np.where(missing, 0, values).astype(np.int64), None, _if_any(missing))


def _bad_float(value: Any, name: str) -> InputError:
    if float(value).is_integer():
        return InputError(
            f"{name} holds {value}, too large for its float type to tell neighbouring ids apart. "
            "Store the labels as integers."
        )
    return InputError(
        f"{name} holds {value}, which is not a whole number. Pass cluster labels, not scores or "
        "features; to use such values as labels, convert them to strings."
    )


def as_label(value: Any, name: str) -> int | str | None:
    """A Python label, or None for a missing one."""
    if isinstance(value, str):
        return str(value) if isinstance(value, np.str_) else value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Decimal):
        if value.is_finite() and value == value.to_integral_value():
            return int(value)
        if value.is_nan():
            return None
        raise _bad_float(value, name)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | np.datetime64):
        return date_text(value)
    if type(value).__name__ == "Period":
        return str(value)
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return None
        if not float(value).is_integer() or abs(float(value)) >= 2**53:
            raise _bad_float(value, name)
        return int(value)
    raise InputError(
        f"{name} holds a {type(value).__name__}. Labels are integers, bools, strings or dates."
    )


def _from_objects(values: list[Any], name: str) -> Labels:
    try:
        labels = {value: as_label(value, name) for value in set(values)}
    except TypeError as error:
        raise InputError(f"{name} holds nested values. Pass one label per row.") from error
    present = {label for label in labels.values() if label is not None}
    texts = {label for label in present if isinstance(label, str)}
    if texts and texts != present:
        raise InputError(
            f"{name} mixes text such as {min(texts)!r} with numbers such as "
            f"{min(present - texts)!r}. Convert the labels to one type."
        )
    names = sorted(present)
    clustering_key: dict[Any, int] = {None: -1} | {label: key for key, label in enumerate(names)}
    lookup = {value: clustering_key[label] for value, label in labels.items()}
    keys = np.fromiter(map(lookup.__getitem__, values), np.int32, len(values))
    return Labels(keys, vocabulary(names), _if_any(keys < 0))


def feature_type(stored: np.dtype[Any]) -> np.dtype[Any]:
    """float32 for narrow floats, and otherwise float64."""
    return np.dtype(np.float32 if stored.kind == "f" and stored.itemsize <= 4 else np.float64)


def _check_exact(values: Any, name: str) -> None:
    """Past 2**53, neighbouring whole numbers round to one float."""
    if values.dtype.kind not in "iuO" or values.itemsize < 8 or not values.size:
        return
    values = np.ma.filled(values, 0)
    if values.dtype == object:
        large: list[Any] = [
            v for v in values.flat if isinstance(v, numbers.Integral | Decimal) and v == v
        ]
    elif max(int(values.max()), -int(values.min())) > 2**53:
        large = values[abs(values.astype(np.float64)) >= 2**53].tolist()
    else:
        return
    if rounded := next((v for v in large if abs(v) > 2**53 and int(float(v)) != int(v)), None):
        raise InputError(
            f"{name} holds {rounded}, which a float would round. Subtract an offset such as the "
            "column's least value or, if rounding does no harm, convert it to float."
        )


def as_features(piece: Piece, name: str, keep_sparse: bool) -> Features:
    _check_exact(piece.data if hasattr(piece, "tocsr") else piece, name)
    if hasattr(piece, "tocsr"):
        from scipy.sparse import csr_array

        if keep_sparse:
            rows = csr_array(piece, dtype=np.float64, copy=True)
            rows.sum_duplicates()
            return rows
        piece = piece.astype(feature_type(piece.dtype)).toarray()
    dtype = feature_type(piece.dtype)
    try:
        if isinstance(piece, np.ma.MaskedArray):
            piece = np.ma.filled(piece.astype(dtype), np.nan)
        return _native(np.ascontiguousarray(piece, dtype))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers ({error}). Drop other columns.") from error


def as_quantities(piece: Piece, name: str) -> Labels:
    """A column of numbers in float64, with NaN where one is missing."""
    if isinstance(piece, Labels) and piece.names is None:
        return Labels(piece.keys.astype(np.float64, copy=False), None, piece.missing)
    if (
        isinstance(piece, Labels)
        or hasattr(piece, "tocsr")
        or np.asarray(piece).dtype.kind not in "biufO"
    ):
        raise InputError(f"{name} must be a dense column of numbers.")
    return Labels(
        as_features(piece, name, keep_sparse=False).astype(np.float64, copy=False).ravel()
    )
