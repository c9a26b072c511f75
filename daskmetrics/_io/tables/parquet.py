"""Parquet files."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from daskmetrics._io import arrow
from daskmetrics._io.column_names import match_columns
from daskmetrics._io.files import RangedFile
from daskmetrics._io.tables.file import FileColumns, Footer

_BATCH = 8192
_BUFFER_BYTES = 2**16


@contextmanager
def _open(file: RangedFile, streams: bool = False) -> Iterator[Any]:
    with file.open() as opened:
        buffer = _BUFFER_BYTES if streams else 0
        yield ParquetFile(
            opened, buffer_size=buffer, pre_buffer=False, page_checksum_verification=True
        )


def _outline(file: Any) -> tuple[int, ...]:
    """What a rewrite is likely to change."""
    return file.metadata.num_rows, file.num_row_groups, file.metadata.serialized_size


def _read_column(file: Any, number: int, column: str, rows: slice, streams: bool) -> list[Any]:
    """Text is coded batch by batch, since it may repeat long labels."""
    kind = file.schema_arrow.field(column).type
    if not streams and (pa.types.is_dictionary(kind) or not arrow.is_text(kind)):
        whole = file.read_row_group(number, [column], use_threads=False).column(column)
        return list(map(arrow.compact, whole[rows].chunks))
    batches = file.iter_batches(min(_BATCH, rows.stop), [number], [column], use_threads=False)
    return arrow.cut_batches(([batch.column(column)] for batch in batches), rows, arrow.compact)[0]


@dataclass(kw_only=True, repr=False)
class _ParquetColumns(FileColumns):
    outline: tuple[int, ...]

    def read_group(
        self, group: int, columns: Sequence[str], rows: slice, streams: bool
    ) -> list[list[Any]]:
        size = self.edges[group + 1] - self.edges[group]
        with _open(self.file, streams) as file:
            if _outline(file) != self.outline or file.metadata.row_group(group).num_rows != size:
                raise self.changed()
            return [_read_column(file, group, column, rows, streams) for column in columns]


def read_footer(stored: RangedFile, asked: str) -> Footer:
    with stored.location.failures(f"open {stored.location}"), _open(stored) as file:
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
            n_bytes = sum(group.column(i).total_uncompressed_size for i in texts)
            text_bytes = max(text_bytes, -(-n_bytes // max(1, group.num_rows)))
            n_values += sum(group.column(i).num_values for i in lists)
        return Footer(
            make=partial(_ParquetColumns, outline=_outline(file)),
            schema=schema,
            chosen=chosen,
            sizes=sizes,
            chunk_rows=max(sizes, default=1),
            text_bytes=text_bytes,
            n_values=n_values,
            categorical=_categorical(file),
            index=arrow.pandas_index(schema),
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
    return of_pandas | arrow.categorical(schema)


def _is_text(schema: Any, column: str) -> bool:
    return schema.names.count(column) == 1 and arrow.is_text(schema.field(column).type)
