"""Data in this process: lists, NumPy and SciPy arrays, pandas and Arrow columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._io.files import Location, marks
from daskmetrics._io.frames import check_features, collected, only_column
from daskmetrics._io.lazy.stored import mapped_file
from daskmetrics._io.row_ids import index_origin
from daskmetrics._io.source import Absent, Coded, Piece, Purpose, Region, Source
from daskmetrics._io.values import as_labels
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError


@dataclass(kw_only=True, repr=False)
class InMemory(Source):
    values: Piece

    def read(self, region: Region, absent: Absent) -> Piece:
        if isinstance(self.values, Labels):
            return self.values.take(region[0])
        if isinstance(self.values, Coded):
            return Coded(self.values.codes[region], self.values.categories)
        return self.values[region if self.n_stored is None else region[0]]

    def marks(self) -> list[str | None]:
        return [marks(Location.parse(file))] if (file := mapped_file(self.values)) else []

    def row_pointers(self, stride: int) -> Array | None:
        return None if self.n_stored is None else self.values.indptr[:-1:stride]


@dataclass(kw_only=True, repr=False)
class ArrowText(Source):
    """It is coded a block at a time, so that tasks share that work."""

    column: Any

    def read(self, region: Region, absent: Absent) -> Piece:
        from daskmetrics._io import arrow

        chunks = self.column[region[0]].chunks
        return arrow.arrow_labels(arrow.joined([*map(arrow.compact, chunks)], self.name), self.name)


def in_memory(values: Piece, name: str, **described: Any) -> Source:
    array = values.codes if isinstance(values, Coded) else values
    array = values.keys if isinstance(values, Labels) else array
    return InMemory(
        name=name, shape=array.shape, dtype=array.dtype, in_process=True, values=values, **described
    )


def open_in_memory(data: Any, name: str, purpose: Purpose) -> Source:
    data = collected(data)
    if purpose == "features":
        check_features(data, name)
    else:
        data = only_column(data, name)
    if hasattr(data, "tocsr"):
        rows = data.tocsr()
        return in_memory(rows, name, n_stored=rows.nnz)
    if hasattr(data, "isna"):
        index = getattr(data, "index", None)
        origin = None if index is None else index_origin({str(index.name or ""): index})
        if purpose == "labels" and _is_arrow_text(data):
            return replace(_from_arrow(data.array.__arrow_array__(), name, purpose), origin=origin)
        return _categorised(_from_pandas(data, name, purpose), name, origin=origin)
    if purpose == "labels" and hasattr(data, "to_arrow") and hasattr(data, "dtype"):  # from polars
        data = data.to_arrow()
    if hasattr(data, "to_pylist") and hasattr(data, "null_count"):
        return _from_arrow(data, name, purpose)
    if hasattr(data, "obs_names"):
        raise InputError(
            f"{name} is a whole AnnData. Pass a part, as .obs['leiden'] or .obsm['X_pca']."
        )
    if isinstance(data, np.ma.MaskedArray):
        return in_memory(data, name)
    if isinstance(data, Mapping) or not (isinstance(data, Sequence) or hasattr(data, "__array__")):
        raise InputError(
            f"{name} is a {type(data).__name__}. Pass a list, an array, a column or a path."
        )
    is_label_list = purpose == "labels" and isinstance(data, Sequence)
    try:
        values = np.asarray(data, object if is_label_list and _holds_text(data) else None)
    except ValueError as error:
        cure = "Pass one label per row, not each cluster's members or several labels for a row."
        cure = cure if purpose == "labels" else "Pass a regular array."
        raise InputError(f"{name} has rows of different lengths. {cure}") from error
    rounded = purpose == "features" and isinstance(data, Sequence) and values.dtype.kind == "f"
    if rounded and (abs(values) >= 2**53).any():  # so that whole numbers can be checked
        values = np.array(data, object)
    if is_label_list and values.dtype.kind not in "iubO":
        values = np.array(data, object)  # NumPy would turn NaN into "nan" and large ids into floats
    return in_memory(values, name)


def _categorised(values: Piece, name: str, **described: Any) -> Source:
    order = values.categories.in_order if isinstance(values, Coded) else None
    return in_memory(values, name, categories=order, **described)


def _is_arrow_text(column: Any) -> bool:
    in_arrow = str(getattr(column.dtype, "storage", "")).startswith("pyarrow")
    return in_arrow and column.dtype.kind in "OU" and hasattr(column, "array")


def _from_arrow(data: Any, name: str, purpose: Purpose) -> Source:
    import pyarrow as pa

    from daskmetrics._io import arrow

    chunks = getattr(data, "chunks", [data])
    if purpose == "labels" and arrow.is_text(data.type) and not hasattr(data.type, "index_type"):
        described: dict[str, Any] = {
            "shape": (len(data),),
            "text_bytes": data.nbytes // max(1, len(data)),
        }
        column = pa.chunked_array(chunks, data.type)
        return ArrowText(
            name=name, dtype=np.dtype("O"), in_process=True, column=column, **described
        )
    column = arrow.joined(list(map(arrow.compact, chunks)), name)
    if purpose == "features":
        rows = arrow.arrow_features({name: column}, name)
        return in_memory(rows, name, n_stored=getattr(rows, "nnz", None))
    wrap = _categorised if hasattr(data.type, "index_type") else in_memory
    return wrap(arrow.arrow_labels(column, name), name)


def _stacked(vectors: Any, name: str) -> Piece:
    try:
        return np.stack([np.asarray(vector) for vector in vectors])
    except ValueError:
        raise InputError(
            f"{name} has missing vectors or vectors of different lengths. Give every row the "
            "same number of features."
        ) from None


def _holds_text(labels: Sequence[Any]) -> bool:
    """NumPy would give every label the room of the longest."""
    kinds = set(map(type, labels))
    if kinds <= {list, tuple}:
        return any(map(_holds_text, labels))
    return any(issubclass(kind, str | bytes) for kind in kinds)


def _from_pandas(data: Any, name: str, purpose: Purpose) -> Piece:
    if purpose == "features":
        values = data.to_numpy()
        if values.dtype == object and values.size == len(values) > 0 and np.ndim(values.flat[0]):
            return _stacked(values.ravel(), name)
        # Beside floats, pandas would round whole numbers unseen.
        mixed = (
            values.dtype.kind == "f" and data.ndim == 2 and any(t.kind in "iu" for t in data.dtypes)
        )
        if values.dtype == object or (mixed and np.nanmax(abs(values), initial=0) >= 2**53):
            return data.astype(object).to_numpy(na_value=np.nan)
        return values
    column = getattr(data, "array", data)
    if hasattr(column, "to_dense"):
        return column.to_dense()
    if hasattr(getattr(column, "categories", None), "left"):  # the bins of `cut`, by number
        return np.ma.masked_less(column.codes, 0)
    if hasattr(column, "categories"):
        return Coded(column.codes, as_labels(_from_pandas(column.categories, name, purpose), name))
    if isinstance(data.dtype, np.dtype):
        return data.to_numpy()
    if data.dtype.kind in "iub":
        values = column.to_numpy(
            data.dtype.numpy_dtype, na_value=False if data.dtype.kind == "b" else 0
        )
        return np.ma.MaskedArray(values, np.asarray(column.isna()))
    return np.asarray(column.astype(object))
