"""The columns of a frame of pandas, Dask, polars or Arrow."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from daskmetrics._io.column_names import FOR_MIXED, refuse_categorical
from daskmetrics._io.source import listing
from daskmetrics.errors import InputError

_TEXT = re.compile(r"(large_)?(str$|string|utf8|binary)", re.IGNORECASE)
_NO_NUMBERS = re.compile(
    r"(large_)?(str$|string|utf8|binary|date|time|duration|period)", re.IGNORECASE
)


def column_types(data: Any) -> list[tuple[Any, Any]]:
    """Each column's name and type. Anything but a frame has none."""
    if hasattr(data, "column_names") and hasattr(data, "schema"):
        return [(field.name, field.type) for field in data.schema]
    if hasattr(type(data), "collect_schema"):
        return list(data.collect_schema().items())
    if hasattr(type(data), "dtypes") and getattr(data, "ndim", 0) == 2:
        return list(zip(data.columns, data.dtypes, strict=True))
    return []


def column_names(data: Any) -> list[Any]:
    return [name for name, _ in column_types(data)]


def collected(data: Any) -> Any:
    """A lazy frame of polars is run once, so that all its columns have one order."""
    return (
        data.collect()
        if hasattr(type(data), "collect_schema") and "Lazy" in str(type(data))
        else data
    )


def select(frame: Any, names: Sequence[Any]) -> Any:
    return frame.select(list(names)) if hasattr(type(frame), "column_names") else frame[list(names)]


def only_column(data: Any, name: str) -> Any:
    """A column, or the one that a frame holds."""
    if len(names := column_names(data)) > 1:
        raise InputError(f"{name} is a frame. Pass one of its columns: {listing(names)}.")
    return data[names[0]] if names else data


def check_features(data: Any, name: str) -> None:
    """Names the columns that are no numbers."""
    kind = getattr(data, "dtype", getattr(data, "type", None))
    types = column_types(data) or [(getattr(data, "name", None) or "", kind)]
    refuse_categorical([column for column, kind in types if _is_categorical(kind)], name)
    types = column_types(data)
    if odd := [str(c) for i, (c, kind) in enumerate(types) if _holds_no_numbers(data, i, kind)]:
        raise InputError(
            f"{name} has text, dates or the like in the column{'s' * (len(odd) > 1)} "
            f"{listing(odd)}, but must hold only numbers. Leave that out, or encode it as numbers. "
            + FOR_MIXED
        )


def are_categories(data: Any) -> list[bool]:
    """Whether each column of a frame holds text or categories."""
    return [
        _is_categorical(kind) or _holds_text(data, place, kind)
        for place, (_, kind) in enumerate(column_types(data))
    ]


def first_texts(frame: Any, place: int, most: int) -> list[str]:
    """The first values of a column of plain text, without its gaps. Other columns have none."""
    name, kind = column_types(frame)[place]
    if not _holds_text(frame, place, kind):
        return []
    if hasattr(frame, "iloc"):
        return list(map(str, _filled(frame, place).iloc[:most]))
    column = frame[name][:most]
    values = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    return [str(value) for value in values if value is not None]


def _holds_text(frame: Any, place: int, kind: Any) -> bool:
    if not (str(kind) == "object" and hasattr(frame, "iloc")):
        return bool(_TEXT.match(str(kind)))
    return any(isinstance(value, str | bytes) for value in _filled(frame, place).iloc[:1])


def _filled(frame: Any, place: int) -> Any:
    """A column of pandas without its gaps, or the first partition of one of Dask."""
    column = frame.iloc[:, place]
    return (column.partitions[0].compute() if hasattr(column, "dask") else column).dropna()


def _is_categorical(kind: Any) -> bool:
    kind = getattr(kind, "pyarrow_dtype", kind)
    return type(kind).__name__ in ("CategoricalDtype", "Categorical", "Enum", "DictionaryType")


def _holds_no_numbers(frame: Any, place: int, kind: Any) -> bool:
    if not (str(kind).startswith(("object", "str")) and hasattr(frame, "iloc")):
        return bool(_NO_NUMBERS.match(str(kind)))
    column = _filled(frame, place)  # pandas' objects may be numbers, or vectors
    if not len(column) or np.ndim(column.iloc[0]):
        return False
    try:
        column.astype(float)
    except (TypeError, ValueError):
        return True
    return False
