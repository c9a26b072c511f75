"""Dask arrays and frames. The engine feeds their blocks to its tasks through the graph."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daskmetrics._sources.base import Absent, Piece, Region, Role, Source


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
        dtypes = list(data.dtypes) if data.ndim == 2 else [data.dtype]
        if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
            # Left to itself, pandas turns nullable integers into floats.
            dtype = object if role == "labels" else np.float64
            meta = np.empty((0,) * data.ndim, dtype)
            return LazyArray.of(data.map_partitions(_to_numpy, dtype, meta=meta), name)
        data = data.to_dask_array()
    return LazyArray.of(data, name)


def _to_numpy(partition: Any, dtype: type) -> Any:
    return partition.astype(object).to_numpy(dtype, na_value=np.nan)
