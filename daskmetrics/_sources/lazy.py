"""Dask arrays and frames. The engine feeds their blocks to its tasks through the graph."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._sources.base import Absent, Piece, Region, Role, Source
from daskmetrics._sources.memory import only_column


@dataclass(kw_only=True, repr=False)
class LazyArray(Source):
    array: Any

    @classmethod
    def of(cls, array: Any, name: str, dims: tuple[str, ...] | None = None) -> Self:
        if np.isnan(array.shape).any():  # blocks of unknown lengths would pair the wrong rows
            array = array.copy().compute_chunk_sizes()
        chunks = tuple(max(1, *sizes) for sizes in array.chunks)
        sparse = hasattr(array._meta, "tocsr")
        return cls(
            name=name,
            shape=tuple(map(int, array.shape)),
            dtype=array.dtype,
            shards=chunks,
            dims=dims,
            n_stored=int(array.size) if sparse else None,
            array=array,
        )

    def read(self, region: Region, absent: Absent) -> Piece:
        return self.array[region].compute()


def open_lazy(data: Any, name: str, role: Role) -> Source:
    if hasattr(data, "to_dask_array"):
        data = only_column(data, name) if role == "labels" else data
        dtypes = list(data.dtypes) if data.ndim == 2 else [data.dtype]
        if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
            # Left to itself, pandas turns nullable integers into floats.
            dtype = object if role == "labels" else np.float64
            meta = np.empty((0,) * data.ndim, dtype)
            return LazyArray.of(data.map_partitions(_to_numpy, dtype, meta=meta), name)
        data = data.to_dask_array()
    return _stored_original(data) or LazyArray.of(data, name)


def _stored_original(array: Any) -> Source | None:
    """The Zarr array behind an untouched `from_zarr`, since only our reader sees absent chunks.

    For an array that is derived from some, this at least checks that their stores are there.
    """
    layers = getattr(array.__dask_graph__(), "layers", {})
    originals = [
        original
        for name, layer in layers.items()
        if name.startswith("original-")
        for original in layer.values()
        if hasattr(original, "store_path")
    ]
    if not originals:
        return None
    from daskmetrics._sources.zarr_store import Address, ZarrNode

    stored = [ZarrNode(Address.of(original)).array() for original in originals]
    untouched = len(layers) == 2 and array.name.startswith("from-zarr")
    return stored[0] if untouched and stored[0] and stored[0].shape == array.shape else None


def _to_numpy(partition: Any, dtype: type) -> Any:
    return partition.astype(object).to_numpy(dtype, na_value=np.nan)
