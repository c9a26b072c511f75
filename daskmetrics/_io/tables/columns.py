"""Columns of a table in one file or many, as `pairs.parquet#cluster`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from daskmetrics._io import arrow
from daskmetrics._io.column_names import check_columns, match_columns, refuse_categorical
from daskmetrics._io.layouts import Layout
from daskmetrics._io.memory import in_memory
from daskmetrics._io.parts.concatenated import Concatenated
from daskmetrics._io.parts.finding import Files, differing
from daskmetrics._io.parts.partitions import typed
from daskmetrics._io.row_ids import HEAD, Ids, Origin, is_id_name, range_ids
from daskmetrics._io.source import Purpose, Source, listing
from daskmetrics._io.tables import ipc, parquet
from daskmetrics._io.tables.file import FileColumns, Footer
from daskmetrics._io.values import feature_type
from daskmetrics.errors import InputError

_FOOTERS = {"parquet": parquet.read_footer, "arrow": ipc.read_footer}


def column_names(files: Files, layout: Layout, asked: str) -> list[str]:
    """The columns that a pattern matches, as far as the first file shows."""
    if layout == "text":
        from daskmetrics._io.tables.text import read_openings

        return next(filter(None, read_openings(files, asked, asked))).columns
    return _choose(files, [_FOOTERS[layout](files.parts[0].file, asked)], asked)


def open_table(files: Files, layout: Layout, asked: str, purpose: Purpose, beside: str) -> Source:
    """`beside` names the columns that the user gave with the path."""
    if layout == "text":
        from daskmetrics._io.tables.text import read_footers

        found = read_footers(files, asked, beside, purpose)
        parts = [part for part, footer in zip(files.parts, found, strict=True) if footer]
        files, footers = replace(files, parts=parts), list(filter(None, found))
    else:
        footers = [_FOOTERS[layout](part.file, asked) for part in files.parts]
    steps = _range_index(footers)
    if steps and asked in ("index", steps[0]) and asked not in footers[0].schema.names:
        return in_memory(np.asarray(steps[1]), f"{files.name}#{asked}")
    columns = _choose(files, footers, asked)
    name = f"{files.name}#{asked or columns[0]}"
    check_columns(columns, footers[0].schema.names, purpose, name)
    source = Concatenated.of(name, _parts(files, footers, columns, asked, purpose))
    origin = Origin(
        table=files.identity,
        ids=partial(_ids, source, files, footers),
        files=differing([str(part.file.location) for part in files.parts]),
        doubt=files.doubt,
        file_rows=tuple(sum(footer.sizes) for footer in footers),
    )
    return replace(source, origin=origin, watched=files.watched)


def _range_index(footers: list[Footer]) -> tuple[str, range] | None:
    """pandas stores only a range's name and ends, which say nothing of several files."""
    index = footers[0].index
    if len(index) == len(footers) == 1 and isinstance(steps := index[0], dict):
        return str(steps["name"] or ""), range(steps["start"], steps["stop"], steps["step"])
    return None


def _choose(files: Files, footers: list[Footer], asked: str) -> list[str]:
    stored = (name for footer in footers for name in footer.schema.names)
    names, index = list(dict.fromkeys([*stored, *files.parts[0].partition])), footers[0].index
    has_index = asked == "index" and len(index) == 1 and index[0] in names
    is_by_place = asked.startswith("@")
    columns = (
        match_columns(asked, [name for name in names if is_by_place or name not in index])
        or match_columns(asked, names)
        or (index if has_index else footers[0].chosen)
    )
    if not columns:
        raise InputError(
            f"{files.name} has no column {asked!r}. Add # and one of {listing(names)}."
        )
    return columns


def _parts(
    files: Files, footers: list[Footer], columns: list[str], asked: str, purpose: Purpose
) -> list[FileColumns]:
    name = f"{files.name}#{asked}".rstrip("#")
    partitions, parts = _partitions(files, columns, name, purpose), []
    for place, (part, footer) in enumerate(zip(files.parts, footers, strict=True)):
        stored = set(footer.schema.names)
        lacking = [column for column in columns if column not in stored]
        # In a Delta table, a column that was added later is null in the earlier files.
        if not files.is_delta and (unknown := [c for c in lacking if c not in partitions]):
            raise InputError(
                f"{part.file.location} lacks the column {unknown[0]!r}. Write it again."
            )
        constants = {key: values[place] for key, values in partitions.items() if key not in stored}
        own = footer.make(
            name=f"{part.file.location}#{asked or columns[0]}",
            shape=(sum(footer.sizes),),
            dtype=np.dtype(np.int64),
            chunks=(footer.chunk_rows,),
            text_bytes=footer.text_bytes or None,
            columns=tuple(columns),
            file=part.file,
            edges=np.cumsum([0, *footer.sizes]),
            constants=dict.fromkeys(lacking) | constants,
        )
        parts.append(own)
    kinds = [f.schema.field(columns[0]).type for f in footers if columns[0] in f.schema.names]
    if purpose == "labels":
        return _of_labels(parts, kinds, name)
    categorical = {column for footer in footers for column in footer.categorical}
    refuse_categorical([column for column in columns if column in categorical], name)
    return _of_features(parts, footers, kinds)


def _partitions(
    files: Files, columns: list[str], name: str, purpose: Purpose
) -> dict[str, list[Any]]:
    """The value of each partition column in each part."""
    found = {}
    for key in files.parts[0].partition:
        values = [part.partition.get(key) for part in files.parts]
        if key in columns:
            found[key] = typed(values, files.is_delta, name, purpose)
        else:
            with suppress(InputError):  # a column that is not scored must not end the run
                found[key] = typed(values, files.is_delta, name, "labels")
    return found


def _first_row(parts: list[FileColumns]) -> tuple[FileColumns, list[Any]]:
    first = next(part for part in parts if part.shape[0])
    return first, first.arrow_columns(first.columns, slice(0, 1), streams=True)


def _of_labels(parts: list[FileColumns], kinds: list[Any], name: str) -> list[FileColumns]:
    if not kinds or not any(part.shape[0] for part in parts):
        return parts
    arrow.joined([arrow.compact(pa.nulls(0, kind)) for kind in set(kinds)], name)  # or it refuses
    if pa.types.is_nested(kinds[0]):
        arrow.arrow_labels(_first_row(parts)[1][0], name)
    if pa.types.is_dictionary(kinds[0]):
        return [replace(part, categories=partial(_categories, parts)) for part in parts]
    return parts


def _categories(parts: list[FileColumns]) -> list[Any]:
    _, (first,) = _first_row(parts)
    return list(first.dictionary.to_pylist()) if pa.types.is_dictionary(first.type) else []


def _of_features(
    parts: list[FileColumns], footers: list[Footer], kinds: list[Any]
) -> list[FileColumns]:
    if not any(part.shape[0] for part in parts):
        return [replace(part, shape=(0, 0)) for part in parts]
    # A second axis makes a part read features, whatever its length.
    first, columns = _first_row([replace(part, shape=(*part.shape, 0)) for part in parts])
    row = first.features(columns)
    are_vectors = len(columns) == 1 and kinds and arrow.is_spark_vector(kinds[0])
    types = {
        (f.name, f.type) for footer in footers for f in footer.schema if f.name in first.columns
    }
    dtype = feature_type(row.dtype) if len(types) <= len(columns) else np.dtype(np.float64)
    return [
        replace(
            part,
            shape=(*part.shape, row.shape[1]),
            chunks=(footer.chunk_rows, row.shape[1]),
            dtype=dtype,
            text_bytes=None,
            n_stored=footer.n_values if are_vectors else None,
        )
        for part, footer in zip(parts, footers, strict=True)
    ]


def _ids(source: Concatenated, files: Files, footers: list[Footer]) -> Iterator[Ids]:
    schema, index = footers[0].schema, footers[0].index
    chunk_rows = max(footer.chunk_rows for footer in footers)

    def ids(title: str, column: str, **traits: bool) -> Ids:
        read = partial(_read_ids, source, column)
        return Ids(title, source.shape[0], read, in_process=False, chunk_rows=chunk_rows, **traits)

    if steps := _range_index(footers):
        yield range_ids(*steps)
    for field in schema:
        kind, everywhere = field.type, all(f.schema.names.count(field.name) == 1 for f in footers)
        measured = pa.types.is_nested(kind) or (
            pa.types.is_floating(kind) and not is_id_name(field.name)
        )
        if everywhere and (field.name in index or not (measured or field.name in source.columns)):
            yield ids(
                "" if field.name.startswith("__index_level_") else field.name,
                field.name,
                is_index=index == [field.name],
                is_level=len(index) > 1 and field.name in index,
            )
    first: Any = source.parts[0]
    for key in files.parts[0].partition:
        if key in first.constants and key not in source.columns:
            yield ids(key, key)


def _read_ids(source: Concatenated, column: str, rows: slice) -> Any:
    streams = rows.stop <= HEAD
    found = [part.arrow_columns([column], own, streams)[0] for part, own in source.spans(rows)]
    return arrow.joined(list(map(arrow.compact, found)), source.name)
