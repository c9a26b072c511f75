"""Arrow's file and stream formats, and so Feather and Hugging Face's saved data sets.

Neither lists the lengths of its batches, so opening one goes through a narrow column. A row group
is here a run of batches.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from daskmetrics._io import arrow
from daskmetrics._io.column_names import match_columns
from daskmetrics._io.files import RangedFile
from daskmetrics._io.tables.file import FileColumns, Footer
from daskmetrics._kernels import Array
from daskmetrics.errors import DamagedDataError

_GROUP_BYTES, _GROUP_ROWS = 2**23, 2**18


class _Batch(NamedTuple):
    place: int
    """Its number in a file, or its first byte in a stream."""
    n_rows: int
    has_dictionary: bool = False


class _Reader:
    """Reads some columns of any batch."""

    def __init__(self, file: Any, fields: list[int]) -> None:
        self._file, is_stream = file, file.read(6) != b"ARROW1"
        file.seek(0)
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
        opened = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file, options=options)
        self._opened, self._is_stream, self.schema = opened, is_stream, opened.schema

    def at(self, place: int) -> Any:
        if not self._is_stream:
            return self._opened.get_batch(place)
        self._file.seek(place)
        return self._opened.read_next_batch()

    def batches(self, name: str) -> Iterator[_Batch]:
        if not self._is_stream:
            yield from (_Batch(i, len(self.at(i))) for i in range(self._opened.num_record_batches))
            return
        place, n_dictionaries = self._file.tell(), 0
        for batch in self._opened:
            n_before, n_dictionaries = n_dictionaries, self._opened.stats.num_dictionary_batches
            yield _Batch(place, len(batch), n_dictionaries > n_before)
            place = self._file.tell()
        if self._file.tell() == place:
            raise DamagedDataError(
                f"{name} lacks the mark that ends a stream, so rows may be lost. Copy it again, or "
                "close its writer."
            )


@contextmanager
def _open(file: RangedFile, fields: Iterable[int] = ()) -> Iterator[_Reader]:
    """No fields stand for all. A map is opened for each read, since its pages count as memory."""
    with pa.memory_map(file.location.url) if file.location.is_local else file.open() as opened:
        yield _Reader(opened, sorted(fields))


@dataclass(kw_only=True, repr=False)
class _ArrowColumns(FileColumns):
    titles: list[str]
    places: list[Array]
    """Those of each row group's batches."""
    dictionaries: list[int]
    """The places of the batches whose dictionaries later ones may need."""

    def read_group(
        self, group: int, columns: Sequence[str], rows: slice, streams: bool
    ) -> list[list[Any]]:
        places = self.places[group].tolist()
        with _open(self.file, map(self.titles.index, columns)) as reader:
            if sorted(reader.schema.names) != sorted(columns):
                raise self.changed()
            for place in self.dictionaries:
                if place < places[0]:
                    reader.at(place)
            batches = (reader.at(place).select(columns).columns for place in places)
            return arrow.cut_batches(batches, rows, _checked)


def _checked(column: Any) -> Any:
    """Arrow trusts the offsets and codes in a file, and would crash on damaged ones."""
    column.validate(full=True)
    return arrow.compact(column)


def _width(kind: Any) -> float:
    return math.inf if pa.types.is_nested(kind) else 64 if arrow.is_text(kind) else 8


def _grouped(batches: list[_Batch], row_bytes: float) -> list[list[_Batch]]:
    most, n_rows = min(_GROUP_ROWS, _GROUP_BYTES / max(1, row_bytes)), math.inf
    groups: list[list[_Batch]] = []
    for batch in batches:
        if (n_rows := n_rows + batch.n_rows) > most:
            groups.append([])
            n_rows = batch.n_rows
        groups[-1].append(batch)
    return groups


def read_footer(file: RangedFile, asked: str) -> Footer:
    with file.location.failures(f"open {file.location}"):
        with _open(file) as reader:
            schema = reader.schema
        chosen = match_columns(asked, schema.names)
        narrowest = min(range(len(schema)), key=lambda i: _width(schema.types[i]))
        with _open(file, [narrowest]) as reader:
            batches = list(reader.batches(str(file.location)))
        # The first rows stand for all, in what is only an estimate of memory.
        with _open(file, map(schema.names.index, chosen or [schema.names[narrowest]])) as reader:
            first = reader.at(batches[0].place).columns if batches else []
    n_first = max([1, *map(len, first)])
    groups = _grouped(batches, sum(column.nbytes for column in first) / n_first)
    sizes = [sum(batch.n_rows for batch in group) for group in groups]
    buffers = [buffer for column in first for buffer in column.buffers() if buffer]
    is_mapped = file.location.is_local and not any(buffer.is_mutable for buffer in buffers)
    vectors = [column.field("values") for column in first if arrow.is_spark_vector(column.type)]
    return Footer(
        make=partial(
            _ArrowColumns,
            titles=schema.names,
            places=[np.array([batch.place for batch in group]) for group in groups],
            dictionaries=[batch.place for batch in batches if batch.has_dictionary],
        ),
        schema=schema,
        chosen=chosen,
        sizes=sizes,
        chunk_rows=1 if is_mapped else max(sizes, default=1),
        text_bytes=-(-sum(c.nbytes for c in first if arrow.is_text(c.type)) // n_first),
        n_values=sum(len(values.flatten()) for values in vectors) * sum(sizes) // n_first,
        categorical=arrow.categorical(schema),
        index=arrow.pandas_index(schema),
    )
