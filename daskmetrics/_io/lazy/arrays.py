"""Dask arrays and frames. The engine feeds their blocks to its tasks through the graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from daskmetrics._internals import has_sparse_blocks, is_shuffled, only_reads, zarr_arrays_behind
from daskmetrics._io.frames import check_features, only_column
from daskmetrics._io.lazy.stored import watch_behind
from daskmetrics._io.row_ids import Ids, Origin
from daskmetrics._io.source import Absent, Piece, Purpose, Region, Source
from daskmetrics.errors import InputError


@dataclass(kw_only=True, repr=False)
class LazyArray(Source):
    array: Any

    @classmethod
    def of(cls, array: Any, name: str, dims: tuple[str, ...] | None = None) -> Self:
        if np.isnan(array.shape).any():  # blocks of unknown lengths would pair the wrong rows
            array = array.copy().compute_chunk_sizes()
        chunks = tuple(max(1, *sizes) for sizes in array.chunks)
        return cls(
            name=name,
            shape=tuple(map(int, array.shape)),
            dtype=array.dtype,
            shards=chunks,
            dims=dims,
            n_stored=int(array.size) if has_sparse_blocks(array) else None,
            array=array,
        )

    def read(self, region: Region, absent: Absent) -> Piece:
        return self.array[region].compute()

    def marks(self) -> list[str | None]:
        return [str(marks()) for marks in self._watched.values()]

    def paths(self) -> list[str]:
        return [self.name, *(name for name in self._watched if name.startswith("/"))]

    @cached_property
    def _watched(self) -> dict[str, Callable[[], object]]:
        """The stores behind the array are found once, since running the tasks may open more."""
        return watch_behind(self.array)


def open_lazy(data: Any, name: str, purpose: Purpose) -> Source:
    if purpose == "features":
        check_features(data, name)
    table = data if hasattr(data, "to_dask_array") else None
    if table is not None:
        data = _as_array(only_column(data, name) if purpose == "labels" else data)
    if is_shuffled(data):
        raise InputError(
            f"{name} comes from a merge, sort or other shuffle of a Dask frame. Dask may order its "
            "rows anew for each column, and rows pair by position. Take the columns from "
            "frame.persist(), or write the frame to Parquet and pass its path."
        )
    # Only our own reader sees absent chunks, so it takes over from one that merely reads.
    for source, undecoded in _stored_behind(data):
        if undecoded and only_reads(data) and source.shape == data.shape:
            return source
    source = LazyArray.of(data, name)
    return source if table is None else replace(source, origin=_origin(table, source))


def _origin(table: Any, source: LazyArray) -> Origin | None:
    index = table.index
    # Without a name or divisions, whole numbers are each partition's own count of its rows.
    if index.name is None and index.dtype.kind in "iu" and not index.known_divisions:
        return None
    lengths, column = source.array.chunks[0], index.to_series()
    column = column if isinstance(column.dtype, np.dtype) else column.astype(object)
    read = partial(_compute_rows, column.to_dask_array(lengths=lengths))
    ids = Ids(str(index.name or ""), sum(lengths), read, is_index=True, chunk_rows=max(1, *lengths))
    return Origin(_frame_behind(table), lambda: [ids])


def _frame_behind(table: Any) -> str:
    """A key that the columns of one frame share, so that their index need not be computed."""
    step = table.expr
    while type(step).__name__ in ("Projection", "Assign", "AsType"):
        step = step.frame
    return str(step.__dask_keys__()[0])


def _compute_rows(array: Any, rows: slice) -> Any:
    return array[rows].compute()


def _stored_behind(array: Any) -> list[tuple[Source, bool]]:
    """Opening them also checks that their stores are there."""
    originals = list(zarr_arrays_behind(array))
    if not originals:
        return []
    from daskmetrics._io.zarr.store import Address, ZarrNode

    opened = [(ZarrNode(Address.of(node)).array(), undecoded) for node, undecoded in originals]
    return [(source, undecoded) for source, undecoded in opened if source]


def _as_array(table: Any) -> Any:
    dtypes = list(table.dtypes) if table.ndim == 2 else [table.dtype]
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return table.to_dask_array()
    # Left to itself, pandas turns nullable integers into floats.
    return table.map_partitions(_to_objects, meta=np.empty((0,) * table.ndim, object))


def _to_objects(partition: Any) -> Any:
    return partition.astype(object).to_numpy(object, na_value=np.nan)
