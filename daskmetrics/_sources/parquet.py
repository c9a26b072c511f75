"""A column of a Parquet file or folder, as `pairs.parquet#cluster`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._extras import require
from daskmetrics._files import Location, fingerprint, marks
from daskmetrics._kernels import Array
from daskmetrics._sources.base import Absent, Coded, Piece, Region, Source, describe, listing
from daskmetrics._sources.values import as_labels
from daskmetrics.errors import DamagedDataError, InputError, PathNotFoundError

_TEXTS_PER_BATCH = 4096
_NOT_DATA = re.compile(r"(^|/)[._]|\.(md|txt|json|ya?ml)$")


@contextmanager
def _open(location: Location, action: str) -> Iterator[Any]:
    parquet = require("pyarrow.parquet", extra="tables", purpose=f"Reading {location}")
    with location.failures(action), location.open() as file:
        yield parquet.ParquetFile(file)


def from_arrow(column: Any, name: str) -> Piece:
    import pyarrow as pa

    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if hasattr(column.type, "value_field"):
        return _from_lists(column, name)
    if _is_text(column.type):
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type):
        categories = as_labels(column.dictionary.to_numpy(zero_copy_only=False), name)
        return Coded(column.indices.cast(pa.int32()).fill_null(-1).to_numpy(), categories)
    if column.null_count and pa.types.is_integer(column.type):  # to_numpy would give floats
        missing = column.is_null().to_numpy(zero_copy_only=False)
        return np.ma.MaskedArray(column.fill_null(0).to_numpy(), missing)
    return column.to_numpy(zero_copy_only=False)


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if hasattr(kind, "index_type") else kind
    return str(kind) in ("string", "large_string", "binary", "large_binary")


def _read_group(file: Any, column: str, number: int, rows: slice) -> list[Any]:
    """Some rows of a row group. Text is coded batch by batch, since it may repeat long labels."""
    kind = file.schema_arrow.field(column).type
    coded = hasattr(kind, "index_type")
    if coded or not _is_text(kind):
        values = file.read_row_group(number, [column], use_threads=False).column(0)[rows]
        plain = values.cast(kind.value_type) if coded and not _is_text(kind) else values
        return list(plain.chunks)
    parts, start = [], 0
    for batch in file.iter_batches(_TEXTS_PER_BATCH, [number], [column], use_threads=False):
        if wanted := batch.column(0)[max(0, rows.start - start) : rows.stop - start]:
            parts.append(wanted.dictionary_encode())
        if (start := start + len(batch)) >= rows.stop:
            break
    return parts


def _comparable(part: Any) -> Any:
    """Coded text in one type, whichever its writer chose."""
    import pyarrow as pa

    if not _is_text(part.type):
        return part
    text = pa.large_string() if "string" in str(part.type) else pa.large_binary()
    return pa.DictionaryArray.from_arrays(part.indices.cast(pa.int32()), part.dictionary.cast(text))


def _text_bytes(group: Any, column: str) -> int:
    """Per row. A label that the row group's dictionary holds counts once."""
    chunks = map(group.column, range(group.num_columns))
    size = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema == column)
    return int(-(-size // group.num_rows))


def _from_lists(column: Any, name: str) -> Array:
    lengths = column.value_lengths().fill_null(-1).to_numpy()
    if len(set(lengths.tolist())) != 1 or lengths[0] < 0:
        raise InputError(
            f"{name} has missing lists or lists of different lengths. Give every row the same "
            "number of features."
        )
    values: Array = column.flatten().to_numpy(zero_copy_only=False)
    return values.reshape(len(column), lengths[0])


@dataclass(kw_only=True, repr=False)
class ParquetColumn(Source):
    root: Location
    column: str
    groups: list[tuple[Location, int]]
    """The file and number of each row group."""
    starts: Array

    def read(self, region: Region, absent: Absent) -> Piece:
        import pyarrow as pa

        rows, parts = region[0], list[Any]()
        first, last = np.searchsorted(self.starts, [rows.start, rows.stop - 1], "right") - 1
        for group in range(first, last + 1):
            (location, number), start = self.groups[group], int(self.starts[group])
            wanted = slice(max(0, rows.start - start), rows.stop - start)
            with _open(location, f"read {describe(region)} of {self.name}") as file:
                if file.metadata.row_group(number).num_rows != self.starts[group + 1] - start:
                    raise DamagedDataError(f"{location} changed during the run. Score it again.")
                parts += map(_comparable, _read_group(file, self.column, number, wanted))
        typed = [part.type for part in parts if not pa.types.is_null(part.type)] or [pa.null()]
        if len(set(typed)) > 1:
            raise InputError(f"{self.name} has different types in different files. Cast it to one.")
        piece = from_arrow(pa.chunked_array([part.cast(typed[0]) for part in parts]), self.name)
        if len(self.shape) == 2 and piece.shape[1] != self.shape[1]:
            raise InputError(f"{self.name} has lists of another length in {describe(region)}.")
        return piece

    def fingerprint(self) -> str | None:
        return fingerprint(self.root)

    def marks(self) -> list[str | None]:
        return [marks(self.root)]


def _natural(name: str) -> list[Any]:
    """Sorts part.2 before part.10, the order in which they were written."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _files(location: Location) -> list[Location]:
    filesystem, path = location.filesystem()
    with location.failures(f"open {location}"):
        if location.url.startswith("http") or not filesystem.isdir(path):
            return [location]
        names = [name.removeprefix(path).strip("/") for name in filesystem.find(path)]
    names = [name for name in names if name and not _NOT_DATA.search(name)]
    if not names:
        raise PathNotFoundError(f"{location} holds no Parquet files. Check the path.")
    return [location / name for name in sorted(names, key=_natural)]


def open_parquet(location: Location, column: str) -> Source:
    groups, sizes, texts = [], [], []
    width: tuple[int, ...] = ()
    dtype: np.dtype[Any] = np.dtype(np.int64)
    for part in _files(location):
        with _open(part, f"open {part}") as file:
            names = file.schema_arrow.names
            column = column or (names[0] if len(names) == 1 else "")
            if names.count(column) != 1:
                raise InputError(
                    f"{part} has no single column {column!r}. Add # and one of {listing(names)}."
                )
            kind = file.schema_arrow.field(column).type
            if hasattr(kind, "value_field") and not width and file.metadata.num_rows:
                first = from_arrow(next(file.iter_batches(1, columns=[column]))[0], str(part))
                width, dtype = first.shape[1:], first.dtype
            for number in range(file.num_row_groups):
                if size := file.metadata.row_group(number).num_rows:
                    groups.append((part, number))
                    sizes.append(size)
                    if _is_text(kind):
                        texts.append(_text_bytes(file.metadata.row_group(number), column))
    return ParquetColumn(
        name=f"{location}#{column}",
        shape=(sum(sizes), *width),
        dtype=dtype,
        chunks=(max(sizes, default=1), *width),
        text_bytes=max(texts, default=None),
        root=location,
        column=column,
        groups=groups,
        starts=np.cumsum([0, *sizes]),
    )
