"""Labels and numbers as Arrow's columns, in types that all parts of one output can share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._core.labels import Labels
from daskmetrics._core.texts import Texts
from daskmetrics._kernels import Array

_NOT_NEGATIVE = "int64, not negative"


def storable(column: Array) -> Any:
    """NaN becomes null. Whole numbers past 64 bits, or beside text, become text."""
    if column.dtype == object and any(type(value) is list for value in column):
        return pa.array([value and " ".join(map(str, value)) for value in column], pa.string())
    try:
        return pa.array(column, from_pandas=True)
    except (OverflowError, UnicodeError, pa.ArrowException):
        return pa.array(
            [None if value is None else _encodable(value) for value in column], pa.string()
        )


def _encodable(value: Any) -> str:
    return str(value).encode(errors="backslashreplace").decode()


def table_of(columns: Mapping[str, Labels]) -> Any:
    return pa.table({name: _column(labels) for name, labels in columns.items()})


def _column(labels: Labels) -> Any:
    if labels.keys.dtype.kind == "f":
        return storable(labels.keys)
    if labels.gaps.all():
        return pa.nulls(len(labels.keys))
    if labels.names is None:
        return pa.array(labels.name(np.where(labels.gaps, 0, labels.keys)), mask=labels.missing)
    coded = labels.coded()
    names = (
        np.array(coded.names.tolist(), object) if isinstance(coded.names, Texts) else coded.names
    )
    return storable(names).take(pa.array(coded.keys, mask=coded.missing))


def kinds_of(table: Any) -> dict[str, str]:
    return {name: _kind(table[name]) for name in table.column_names}


def _kind(column: Any) -> str:
    is_natural = column.type == pa.int64() and (pc.min(column).as_py() or 0) >= 0
    return _NOT_NEGATIVE if is_natural else str(column.type)


def common_schema(parts: Sequence[Mapping[str, str]]) -> Any:
    """It takes the `kinds_of` each part."""

    def common(name: str) -> Any:
        kinds = {part[name] for part in parts} - {"null"}
        if kinds == {_NOT_NEGATIVE, "uint64"}:
            return pa.uint64()
        kinds = {"int64" if kind == _NOT_NEGATIVE else kind for kind in kinds}
        if kinds == {"int64", "double"}:
            return pa.float64()
        return pa.string() if len(kinds) > 1 else pa.type_for_alias(next(iter(kinds), "null"))

    return pa.schema([(name, common(name)) for name in parts[0]])
