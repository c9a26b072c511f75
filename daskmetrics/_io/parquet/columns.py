"""Columns of a Parquet file, folder or Delta table, as `pairs.parquet#cluster`."""

import base64
import json
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from daskmetrics._io import arrow
from daskmetrics._io.column_names import check_columns, match_columns, refuse_categorical
from daskmetrics._io.files import Location, RangedFile, fingerprint, marks
from daskmetrics._io.memory import in_memory
from daskmetrics._io.parquet.files import Part, TableFiles, find_files, typed_partitions
from daskmetrics._io.row_ids import HEAD, Ids, Origin, is_id_name, range_ids
from daskmetrics._io.source import Absent, Piece, Purpose, Region, Source, describe, listing
from daskmetrics._io.values import feature_type
from daskmetrics._io.versions import identity
from daskmetrics._kernels import Array
from daskmetrics.errors import DamagedDataError, InputError

_BATCH = 8192
_BUFFER_BYTES = 2**16


class RowGroup(NamedTuple):
    file: RangedFile
    number: int
    layout: tuple[int, ...]
    """The layout that its file had when that was opened."""
    constants: dict[str, Any]
    """The columns that the file does not store."""


@contextmanager
def _open(file: RangedFile, action: str, streams: bool = False) -> Iterator[Any]:
    with file.location.failures(action), file.open() as opened:
        buffer = _BUFFER_BYTES if streams else 0
        yield ParquetFile(
            opened, buffer_size=buffer, pre_buffer=False, page_checksum_verification=True
        )


def _layout(file: Any) -> tuple[int, ...]:
    """What a rewrite is likely to change."""
    return file.metadata.num_rows, file.num_row_groups, file.metadata.serialized_size


def _read_column(file: Any, number: int, column: str, rows: slice, streams: bool) -> list[Any]:
    """Text is coded batch by batch, since it may repeat long labels."""
    kind = file.schema_arrow.field(column).type
    if not streams and (pa.types.is_dictionary(kind) or not arrow.is_text(kind)):
        whole = file.read_row_group(number, [column], use_threads=False).column(column)
        return list(map(arrow.compact, whole[rows].chunks))
    parts, start = [], 0
    for batch in file.iter_batches(min(_BATCH, rows.stop), [number], [column], use_threads=False):
        if wanted := batch.column(column)[max(0, rows.start - start) : rows.stop - start]:
            parts.append(arrow.compact(wanted))
        if (start := start + len(batch)) >= rows.stop:
            break
    return parts


@dataclass(kw_only=True, repr=False)
class ParquetColumns(Source):
    columns: list[str]
    groups: list[RowGroup]
    starts: Array
    watched: list[Location]

    def read(self, region: Region, absent: Absent) -> Piece:
        columns = self.arrow_columns(region[0])
        if len(self.shape) == 1:
            return arrow.arrow_labels(columns[0], self.name)
        features = arrow.arrow_features(columns, self.name)
        if features.shape[1] != self.shape[1]:
            raise InputError(f"{self.name} has lists of another length in {describe(region)}.")
        return features

    def arrow_columns(self, rows: slice, streams: bool = False) -> list[Any]:
        """`streams` fetches only the pages up to the last row, in small requests."""
        parts: dict[str, list[Any]] = {column: [] for column in self.columns}
        first, last = np.searchsorted(self.starts, [rows.start, rows.stop - 1], "right") - 1
        for place in range(first, last + 1):
            stored, number, layout, constants = self.groups[place]
            start, stop = self.starts[place : place + 2]
            within = slice(int(max(0, rows.start - start)), int(min(stop, rows.stop) - start))
            with _open(stored, f"read {describe((rows,))} of {self.name}", streams) as file:
                if (
                    _layout(file) != layout
                    or file.metadata.row_group(number).num_rows != stop - start
                ):
                    raise DamagedDataError(f"{self.name} changed during the run. Score it again.")
                for column, found in parts.items():
                    if column in constants:
                        repeated = pa.repeat(constants[column], within.stop - within.start)
                        found.append(arrow.compact(repeated))
                    else:
                        found += _read_column(file, number, column, within, streams)
        return [arrow.joined(found, self.name) for found in parts.values()]

    def fingerprint(self) -> str | None:
        if not self.watched:  # a Delta table never changes a file
            return " ".join(dict.fromkeys(str(group.file.location) for group in self.groups))
        prints = list(map(fingerprint, self.watched))
        return None if None in prints else " ".join(map(str, prints))

    def marks(self) -> list[str | None]:
        return list(map(marks, self.watched))


@dataclass(frozen=True)
class _Footer:
    """What is kept of a file's metadata."""

    schema: Any
    sizes: list[int]
    text_bytes: int
    """The most bytes of text per row. A label in the row group's dictionary counts once."""
    n_values: int
    """How many values the lists in the chosen columns hold."""
    layout: tuple[int, ...]
    categorical: set[str]


def _read_footer(part: Part, asked: str) -> _Footer:
    with _open(part.file, f"open {part.file.location}") as file:
        schema, groups = file.schema_arrow, map(file.metadata.row_group, range(file.num_row_groups))
        chosen = match_columns(asked, schema.names)
        paths = [file.schema.column(i).path for i in range(file.metadata.num_columns)]
        texts = [i for i, p in enumerate(paths) if p in chosen and _is_text(schema, p)]
        lists = [
            i for i, p in enumerate(paths) if any(p.startswith(f"{c}.values.") for c in chosen)
        ]
        sizes, text_bytes, n_values = [], 0, 0
        for group in groups:
            sizes.append(group.num_rows)
            stored = sum(group.column(i).total_uncompressed_size for i in texts)
            text_bytes = max(text_bytes, -(-stored // max(1, group.num_rows)))
            n_values += sum(group.column(i).num_values for i in lists)
        return _Footer(
            schema=schema,
            sizes=sizes,
            text_bytes=text_bytes,
            n_values=n_values,
            layout=_layout(file),
            categorical=_categorical(file),
        )


def _categorical(file: Any) -> set[str]:
    """Categories that are numbers are read as plain numbers, so only the writer's notes tell."""
    notes, schema = file.metadata.metadata or {}, file.schema_arrow
    if written := notes.get(b"ARROW:schema"):
        with suppress(ValueError, OSError, pa.ArrowException):  # a newer Arrow may have written it
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written)))
    described = json.loads(notes.get(b"pandas", "{}")).get("columns", [])
    of_pandas = {str(c["name"]) for c in described if c["pandas_type"] == "categorical"}
    # pandas' notes outlive a cast in Arrow, so they count only where Arrow left none of its own.
    of_pandas -= set(schema.names if written else ())
    return of_pandas | {field.name for field in schema if pa.types.is_dictionary(field.type)}


def _is_text(schema: Any, column: str) -> bool:
    return schema.names.count(column) == 1 and arrow.is_text(schema.field(column).type)


def _index_of(schema: Any) -> list[Any]:
    """The columns, or ranges, that pandas stored as the frame's index."""
    found: list[Any] = json.loads((schema.metadata or {}).get(b"pandas", "{}")).get(
        "index_columns", []
    )
    return found


def open_parquet(location: Location, asked: str, purpose: Purpose) -> Source:
    table, name = find_files(location), f"{location}#{asked}".rstrip("#")
    footers = [_read_footer(part, asked) for part in table.parts]
    stored = list(footers[0].schema.names)
    stored += dict.fromkeys(n for f in footers for n in f.schema.names if n not in stored)
    names = [*stored, *(key for key in table.parts[0].partition if key not in stored)]
    index = _index_of(footers[0].schema)
    columns = match_columns(asked, [n for n in names if n not in index]) or match_columns(
        asked, names
    )
    if asked == "index" and not columns and len(index) == 1 and index[0] in names:
        columns = index
    steps = index[0] if len(index) == len(footers) == 1 else None  # pandas stores a range's ends
    if not columns and isinstance(steps, dict) and asked in ("index", steps["name"]):
        return in_memory(np.arange(steps["start"], steps["stop"], steps["step"]), name)
    if not columns:
        raise InputError(f"{location} has no column {asked!r}. Add # and one of {listing(names)}.")
    check_columns(columns, names, purpose, name)
    if purpose == "features":
        categorical = {column for footer in footers for column in footer.categorical}
        refuse_categorical([column for column in columns if column in categorical], name)
    source = _columns(f"{location}#{asked or columns[0]}", table, footers, columns, purpose)
    paths = [str(part.file.location) for part in table.parts]
    common = posixpath.commonpath(paths)
    origin = Origin(
        table=identity(location),
        ids=partial(_ids, source, table, footers),
        files=tuple(posixpath.relpath(path, common) for path in paths),
        doubt=table.doubt,
        file_rows=tuple(sum(footer.sizes) for footer in footers),
    )
    source = replace(source, origin=origin, text_bytes=max(f.text_bytes for f in footers) or None)
    if not source.shape[0]:
        return source if purpose == "labels" else replace(source, shape=(0, 0))
    kinds = [f.schema.field(columns[0]).type for f in footers if columns[0] in f.schema.names]
    if purpose == "labels":
        if kinds and pa.types.is_nested(kinds[0]):
            arrow.arrow_labels(source.arrow_columns(slice(0, 1), streams=True)[0], name)
        coded = kinds and pa.types.is_dictionary(kinds[0])
        return replace(source, categories=partial(_categories, source) if coded else None)
    first = arrow.arrow_features(source.arrow_columns(slice(0, 1), streams=True), name)
    vectors = len(columns) == 1 and kinds and arrow.is_spark_vector(kinds[0])
    return replace(
        source,
        shape=(*source.shape, first.shape[1]),
        chunks=(*(source.chunks or ()), first.shape[1]),
        dtype=feature_type(first.dtype),
        n_stored=sum(footer.n_values for footer in footers) if vectors else None,
    )


def _columns(
    name: str, table: TableFiles, footers: list[_Footer], columns: list[str], purpose: Purpose
) -> ParquetColumns:
    keys = [column for column in columns if column in table.parts[0].partition]
    partitions = {key: typed_partitions(table, key, name, purpose) for key in keys}
    groups, sizes = [], list[int]()
    for place, (part, footer) in enumerate(zip(table.parts, footers, strict=True)):
        lacking = [column for column in columns if column not in footer.schema.names]
        # In a Delta table, a column that was added later is null in the earlier files.
        if not table.is_delta and (unknown := [c for c in lacking if c not in partitions]):
            raise InputError(
                f"{part.file.location} lacks the column {unknown[0]!r}. Write it again."
            )
        constants = {c: partitions[c][place] if c in partitions else None for c in lacking}
        groups += [
            RowGroup(part.file, i, footer.layout, constants)
            for i, size in enumerate(footer.sizes)
            if size
        ]
        sizes += filter(None, footer.sizes)
    return ParquetColumns(
        name=name,
        shape=(sum(sizes),),
        dtype=np.dtype(np.int64),
        chunks=(max(sizes, default=1),),
        columns=columns,
        groups=groups,
        starts=np.cumsum([0, *sizes]),
        watched=table.watched,
    )


def _categories(source: ParquetColumns) -> list[Any]:
    (first,) = source.arrow_columns(slice(0, 1), streams=True)
    return list(first.dictionary.to_pylist()) if pa.types.is_dictionary(first.type) else []


def _ids(source: ParquetColumns, table: TableFiles, footers: list[_Footer]) -> Iterator[Ids]:
    schema, (n,) = footers[0].schema, source.shape
    index = _index_of(schema)

    def ids(title: str, column: ParquetColumns, **traits: bool) -> Ids:
        chunk_rows = int(np.diff(source.starts).max(initial=1))
        read = partial(_read_ids, column)
        return Ids(title, n, read, in_process=False, chunk_rows=chunk_rows, **traits)

    if len(index) == len(footers) == 1 and isinstance(steps := index[0], dict):
        yield range_ids(
            str(steps["name"] or ""), range(steps["start"], steps["stop"], steps["step"])
        )
    for field in schema:
        kind, everywhere = field.type, all(f.schema.names.count(field.name) == 1 for f in footers)
        measured = pa.types.is_nested(kind) or (
            pa.types.is_floating(kind) and not is_id_name(field.name)
        )
        if everywhere and (field.name in index or not (measured or field.name in source.columns)):
            yield ids(
                "" if field.name.startswith("__index_level_") else field.name,
                replace(source, columns=[field.name]),
                is_index=index == [field.name],
                is_level=len(index) > 1 and field.name in index,
            )
    for key in table.parts[0].partition:
        if key not in (*schema.names, *source.columns):
            with suppress(InputError):  # a column that is not scored must not end the run
                yield ids(key, _columns(source.name, table, footers, [key], "labels"))


def _read_ids(column: ParquetColumns, rows: slice) -> Any:
    return column.arrow_columns(rows, streams=rows.stop <= HEAD)[0]
