"""From a user's argument to the source that reads it."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from daskmetrics._core.schema import role_of
from daskmetrics._internals import is_xarray_loaded
from daskmetrics._io.absent.lazy import Loaded, sources_behind
from daskmetrics._io.files import StorageOptions
from daskmetrics._io.hdf5.datasets import Hdf5Node
from daskmetrics._io.hdf5.file import file_of
from daskmetrics._io.lazy.arrays import open_lazy
from daskmetrics._io.memory import open_in_memory
from daskmetrics._io.nodes import open_node
from daskmetrics._io.path_lists import is_path_list
from daskmetrics._io.paths import open_path, open_path_list
from daskmetrics._io.row_ids import index_origin
from daskmetrics._io.source import Derived, Purpose, Source, listing
from daskmetrics.errors import InputError


def open_source(
    data: Any, argument: str, purpose: Purpose, options: StorageOptions = None
) -> Source:
    try:
        if isinstance(data, str | os.PathLike):
            return open_path(os.fspath(data), purpose, options)
        if is_path_list(data):
            return open_path_list(data, purpose, options)
    except InputError as error:
        raise type(error)(f"{argument}: {error}") from None
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "anndata" in libraries and hasattr(data, "group"):  # a backed sparse matrix
        return open_source(data.group, argument, purpose)
    if "zarr" in libraries and hasattr(data, "store_path"):
        from daskmetrics._io.zarr.store import Address, ZarrNode

        return open_node(ZarrNode(Address.of(data)), purpose)
    if "h5py" in libraries and hasattr(type(data), "file"):
        return open_node(Hdf5Node(file_of(data), data.name), purpose)
    if "xarray" in libraries:
        return _open_labelled(data, argument, purpose)
    if hasattr(data, "__dask_graph__") and hasattr(data, "ndim"):
        return open_lazy(data, argument, purpose)
    return open_in_memory(data, argument, purpose)


def open_column(data: Any, key: str, options: StorageOptions = None) -> Source:
    """The labels, or the quantities, of the input with this key."""
    return open_source(data, key, "features" if role_of(key).holds_numbers else "labels", options)


def _open_labelled(data: Any, argument: str, purpose: Purpose) -> Source:
    if not hasattr(data, "dtype"):
        raise InputError(f"{argument} is a dataset. Pass one of {listing(list(data))}.")
    behind: list[Source] = []
    if not isinstance(data.dtype, np.dtype):  # a categorical or nullable column, as of read_lazy
        behind = [] if is_xarray_loaded(data) else sources_behind(getattr(data, "variable", data))
        values = data.variable.compute().data if hasattr(data, "variable") else data.data
    elif not is_xarray_loaded(data) and data.chunks is None:
        values = data.chunk(-1 if data.dtype == object else "auto").data  # or it would load it all
    else:
        values = data.data
    indexes = {str(dim): index for dim, index in getattr(data, "indexes", {}).items()}
    origin = index_origin({dim: index for dim, index in indexes.items() if dim in data.dims})
    source = open_source(values, argument, purpose)
    if behind:
        source = Loaded(**Derived.like(source), behind=tuple(behind))
    return replace(source, dims=tuple(map(str, data.dims)), origin=origin)
