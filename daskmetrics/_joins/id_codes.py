"""An integer for each id that is the same however a format spells it, as 7, 7.0 or "007"."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._core.labels import SMALL, hashed
from daskmetrics._core.texts import Texts
from daskmetrics._io import arrow
from daskmetrics._io.source import Absent, Piece, Region, Source
from daskmetrics._kernels import Array

DATE = r"^\d{4}-\d\d-\d\d"
_NUMBER = r"^-?\d{1,30}(\.\d+)?([eE][+-]\d\d?)?$"
_MISSING = -(2**62)


def as_arrow(values: Any) -> Any:
    if isinstance(values, range):
        values = np.arange(values.start, values.stop, values.step)
    if not isinstance(values, pa.Array):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):  # objects of any kind
            values = _printed(values.tolist())
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values.storage if isinstance(values, pa.ExtensionArray) else values
    if pa.types.is_dictionary(values.type):
        return as_arrow(values.dictionary).take(values.indices)
    if pa.types.is_fixed_size_binary(values.type) or pa.types.is_nested(values.type):
        return _printed(arrow.as_objects(values))
    return values


def spelt(column: Any) -> list[str]:
    """Its values as text. Python's own times have no nanoseconds, and end in the year 9999."""
    if pa.types.is_time(column.type):
        column = column.cast(pa.string())
    elif pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        return ["" if text == "NaT" else text for text in np.asarray(column).astype(str).tolist()]
    values = (v.decode(errors="replace") if isinstance(v, bytes) else v for v in column.to_pylist())
    return ["" if value is None else str(value).strip() for value in values]


def _printed(values: Any) -> Any:
    texts = [None if value is None else str(value).encode(errors="replace") for value in values]
    return pa.array(texts, pa.large_string())


def id_codes(column: Any, n_rows: int, single_precision: bool = False) -> Array:
    """A whole number is its own code. Others are hashed, in one way for tables of `n_rows`."""
    if column.null_count:
        codes = np.full(len(column), _MISSING)
        if column.null_count < len(column):
            known = column.is_valid().to_numpy(zero_copy_only=False)
            codes[known] = id_codes(column.drop_null(), n_rows, single_precision)
        return codes
    if pa.types.is_integer(column.type):
        return np.asarray(column).astype(np.int64)
    if pa.types.is_floating(column.type):
        return _float_codes(np.asarray(column), single_precision)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _microseconds(np.asarray(column))
    try:
        texts = column.cast(pa.large_string())
    except pa.ArrowException:  # bytes that are no UTF-8
        texts = _printed(column.to_pylist())
    return _text_codes(pc.utf8_trim_whitespace(texts), n_rows, single_precision)


def _microseconds(times: Array) -> Array:
    """In integers, which wrap where NumPy's own cast may refuse a time out of range."""
    unit, ticks = np.datetime_data(times.dtype)[0], times.view(np.int64)
    if unit == "ns":
        return ticks // 1000
    return ticks * (np.timedelta64(1, unit) // np.timedelta64(1, "us"))  # type: ignore[call-overload,no-any-return]


def _float_codes(values: Array, single_precision: bool) -> Array:
    values = values.astype(np.float64)
    whole = (abs(values) < 2**63) & (np.floor(values) == values)
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32).astype(np.float64) if single_precision else values
    codes = np.where(np.isnan(values), _MISSING, rounded.view(np.int64))
    codes[whole] = values[whole]
    return codes


def _text_codes(texts: Any, n_rows: int, single_precision: bool) -> Array:
    if len(texts) and _matches(texts[:1], DATE)[0]:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return id_codes(texts.cast(pa.timestamp("ns", zone)), n_rows)
    if n_rows < SMALL:  # quicker than loading a kernel
        hashes = np.array([zlib.crc32(text.encode()) for text in texts.to_pylist()], np.uint32)
    else:
        hashes = Texts.of_arrow(texts).hashes
    codes = hashed(hashes).view(np.int64)
    codes[pc.binary_length(texts).to_numpy() == 0] = _MISSING
    if (numeric := _matches(texts, _NUMBER)).any():
        codes[numeric] = _number_codes(texts.filter(numeric), single_precision)
    return codes


def _number_codes(texts: Any, single_precision: bool) -> Array:
    codes = _float_codes(np.asarray(texts.cast(pa.float64())), single_precision)
    long = pc.binary_length(texts).to_numpy() > 15  # a float would round these
    long[long] = _matches(texts.filter(long), r"^-?\d+$")
    if long.any():
        exact = texts.filter(long).cast(pa.decimal128(38))
        codes[long] = np.frombuffer(exact.buffers()[1], np.int64)[: 2 * len(exact) : 2]
    return codes


def _matches(texts: Any, pattern: str) -> Array:
    found: Array = pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
    return found


def combined(columns: Sequence[Array]) -> Array:
    """The codes of an id that has several columns."""
    codes, *others = columns
    for other in others:
        codes = (hashed(codes, salt=1) + other.view(np.uint64)).view(np.int64)
    return codes


@dataclass(kw_only=True, repr=False)
class IdCodes(Source):
    readers: list[tuple[Callable[[slice], Any], bool]]
    """How to read each column, and whether it is compared in single precision."""

    def read(self, region: Region, absent: Absent) -> Piece:
        (rows,), (n_rows,) = region, self.shape
        return combined(
            [id_codes(as_arrow(read(rows)), n_rows, single) for read, single in self.readers]
        )
