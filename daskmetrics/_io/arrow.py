"""Arrow's columns as labels or features."""

import json
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskmetrics._core.labels import FEW_TEXTS, SMALL, Labels
from daskmetrics._io.column_names import FOR_MIXED
from daskmetrics._io.source import Coded, Piece
from daskmetrics._io.values import arrow_texts, as_features, as_labels
from daskmetrics._kernels import Array
from daskmetrics.errors import DamagedDataError, InputError

_SHORT_TEXT = 100
_SPARK_VECTOR = {"type", "size", "indices", "values"}


def is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field")


def is_spark_vector(kind: Any) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == _SPARK_VECTOR


def categorical(schema: Any) -> set[str]:
    return {field.name for field in schema if pa.types.is_dictionary(field.type)}


def pandas_index(schema: Any) -> list[Any]:
    """The columns, or ranges, that pandas stored as the frame's index."""
    return list(json.loads((schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", []))


def cut_batches(
    batches: Iterable[Sequence[Any]], rows: slice, finish: Callable[[Any], Any]
) -> list[list[Any]]:
    """The finished pieces of each column that hold some rows. It takes no batch past those."""
    pieces, start = [], 0
    for columns in batches:
        if start + len(columns[0]) > rows.start:
            own = slice(max(0, rows.start - start), rows.stop - start)
            pieces.append([finish(column[own]) for column in columns])
        if (start := start + len(columns[0])) >= rows.stop:
            return list(map(list, zip(*pieces, strict=True)))
    raise EOFError("it has fewer rows than when it was opened")


def compact(part: Any) -> Any:
    """Text as codes into a list, which is shorter if it repeats, in one type whoever wrote it."""
    if not is_text(part.type):
        return part.dictionary_decode() if pa.types.is_dictionary(part.type) else part
    text = pa.large_string() if "string" in str(part.type) else pa.large_binary()
    if pa.types.is_dictionary(part.type):
        indices, names = part.indices.cast(pa.int32()), part.dictionary.cast(text)
    elif _seldom_repeats(names := part.cast(text)):
        missing = names.is_null().to_numpy(zero_copy_only=False) if names.null_count else None
        places = np.arange(len(names)) if missing is None else np.cumsum(~missing) - 1
        indices, names = pa.array(places.astype(np.int32), mask=missing), names.drop_null()
    else:
        return names.dictionary_encode()
    return pa.DictionaryArray.from_arrays(indices, names, safe=False)


def _seldom_repeats(texts: Any) -> bool:
    short = len(texts) >= 1024 and texts.nbytes < _SHORT_TEXT * len(texts)
    return short and len(texts[:1024].unique()) > 200


def joined(parts: Sequence[Any], name: str) -> Any:
    """One column of compact parts, which may be of narrower types or hold nothing but nulls."""
    schemas = [pa.schema([("", kind)]) for kind in {part.type for part in parts} or [pa.null()]]
    try:
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        parts = [part.cast(kind) for part in parts]
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        raise InputError(
            f"{name} has different types in different files. Cast it to one."
        ) from None
    if not pa.types.is_dictionary(kind) or sum(len(part.dictionary) for part in parts) < SMALL:
        return pa.chunked_array(parts, kind).combine_chunks()
    # Arrow would make the lists distinct, which takes longer than all that follows.
    starts = np.cumsum([0, *(len(part.dictionary) for part in parts[:-1])], dtype=np.int32)
    indices = pa.concat_arrays([pc.add(p.indices, s) for p, s in zip(parts, starts, strict=True)])
    names = pa.concat_arrays([part.dictionary for part in parts])
    return pa.DictionaryArray.from_arrays(indices, names, safe=False)


def arrow_labels(column: Any, name: str) -> Piece:
    if (
        is_list(column.type)
        and pc.all(pc.equal(column.value_lengths(), 1), skip_nulls=False).as_py()
    ):
        column = column.flatten()
    if pa.types.is_nested(column.type):
        raise InputError(
            f"{name} holds a list or a record in each row, but a row has one label. Pass a column "
            "with one label per row; if these are features, pass them as X."
        )
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    column = column if is_text(column.type) else compact(column)
    has_zone = getattr(column.type, "tz", None)
    if has_zone or pa.types.is_decimal(column.type) or pa.types.is_fixed_size_binary(column.type):
        column = column.dictionary_encode()
    elif is_text(column.type):
        column = compact(column)
    if pa.types.is_dictionary(column.type):
        codes = column.indices.fill_null(-1) if column.null_count else column.indices
        return Coded(codes.to_numpy(), _names(column.dictionary, name))
    if column.null_count and pa.types.is_integer(column.type):  # to_numpy would give floats
        missing = column.is_null().to_numpy(zero_copy_only=False)
        return np.ma.MaskedArray(column.fill_null(0).to_numpy(), missing)
    return column.to_numpy(zero_copy_only=False)


def _names(column: Any, name: str) -> Labels:
    if len(column) > FEW_TEXTS and is_text(column.type):
        with suppress(pa.ArrowInvalid):  # bytes that are no UTF-8 are shown with escapes
            return arrow_texts(column.cast(pa.large_string()))
    return as_labels(as_objects(column), name)


def as_objects(column: Any) -> Array:
    """Parquet stores a UUID as sixteen bytes, which not every version of Arrow tells apart."""
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    if pa.types.is_timestamp(column.type):  # without pandas, Python has no nanoseconds
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    values = column.to_pylist()
    if column.type == pa.binary(16):
        values = [value and str(uuid.UUID(bytes=value)) for value in values]
    return np.fromiter(values, object, len(values))


def arrow_features(columns: Mapping[str, Any], name: str) -> Piece:
    """Put columns side by side. Each holds numbers, lists of them or Spark's vectors."""
    parts = [
        _features(column, name if len(columns) == 1 else f"The column {title!r} of {name}")
        for title, column in columns.items()
    ]
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([as_features(part, name, keep_sparse=False) for part in parts], axis=1)


def _features(column: Any, name: str) -> Piece:
    column = column.storage if isinstance(column, pa.ExtensionArray) else column
    if is_spark_vector(column.type):
        return _from_spark(column, name)
    if not is_list(column.type):
        return _numbers(column, name)[:, None]
    width = _one_length(column.value_lengths(), name)
    return _numbers(column.flatten(), name).reshape(len(column), width)


def _numbers(column: Any, name: str) -> Piece:
    kind = column.type
    if pa.types.is_decimal(kind):
        return as_objects(column) if not kind.scale else _numbers(column.cast(pa.float64()), name)
    if pa.types.is_integer(kind):
        return arrow_labels(column, name)
    if pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return _numbers(column.cast(pa.float64()), name)
    if not pa.types.is_floating(kind):
        shown = "text" if is_text(kind) else kind
        raise InputError(
            f"{name} holds {shown}, but features are numbers. Name only such columns. {FOR_MIXED}"
        )
    return column.to_numpy(zero_copy_only=False)


def _one_length(lengths: Any, name: str) -> int:
    if lengths.null_count or len(distinct := lengths.unique()) != 1:
        raise InputError(
            f"{name} has missing lists or lists of different lengths. Give every row the same "
            "number of features."
        )
    return int(distinct[0].as_py())


def _from_spark(vectors: Any, name: str) -> Piece:
    """Type 1 is dense, and type 0 has a size and the indices of its values."""
    from scipy.sparse import csr_array

    fields = dict(zip((field.name for field in vectors.type), vectors.flatten(), strict=True))
    is_dense, lengths = pc.equal(fields["type"], 1), fields["values"].value_lengths()
    width = _one_length(pc.if_else(is_dense, lengths, fields["size"]), name)
    values = _numbers(fields["values"].flatten(), name)
    dense, counts = is_dense.to_numpy(zero_copy_only=False), lengths.fill_null(0).to_numpy()
    if dense.all():
        return values.reshape(len(vectors), width)
    starts = np.append(0, np.cumsum(counts))
    columns = np.arange(len(values)) - np.repeat(starts[:-1], counts)
    sparse = fields["indices"].filter(pc.invert(is_dense))
    given = sparse.flatten().cast(pa.int64()).fill_null(-1).to_numpy()
    matching = np.array_equal(sparse.value_lengths().fill_null(0).to_numpy(), counts[~dense])
    if not matching or ((given < 0) | (given >= width)).any():
        raise DamagedDataError(f"{name} has a vector with impossible indices. Write it again.")
    columns[np.repeat(~dense, counts)] = given
    return csr_array((values, columns, starts), (len(vectors), width))
