"""From a user's argument to the source that reads it."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from daskmetrics._files import Location, StorageOptions, split_fragment
from daskmetrics._internals import is_xarray_loaded
from daskmetrics._sources.anndata import open_anndata
from daskmetrics._sources.base import Node, Role, Source, listing
from daskmetrics._sources.csv import open_csv
from daskmetrics._sources.hdf5 import Hdf5Node
from daskmetrics._sources.lazy import open_lazy
from daskmetrics._sources.memory import open_in_memory
from daskmetrics._sources.npy import open_npy
from daskmetrics._sources.ome import open_ome
from daskmetrics._sources.parquet import open_parquet
from daskmetrics._sources.xarray import open_xarray
from daskmetrics.errors import InputError

# Conventions on top of Zarr and HDF5. Each returns None for a node that is not its own.
_CONVENTIONS = (open_anndata, open_ome, open_xarray)


def open_source(data: Any, argument: str, role: Role, options: StorageOptions = None) -> Source:
    if isinstance(data, str | os.PathLike):
        try:
            return _open_path(os.fspath(data), role, options)
        except InputError as error:
            raise type(error)(f"{argument}: {error}") from None
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "zarr" in libraries and hasattr(data, "store_path"):
        from daskmetrics._sources.zarr_store import Address, ZarrNode

        return _open_node(ZarrNode(Address.of(data)))
    if "h5py" in libraries and hasattr(data, "file"):
        return _open_node(Hdf5Node(Location.parse(data.file.filename), data.name))
    if "xarray" in libraries:
        if not hasattr(data, "dtype"):
            raise InputError(f"{argument} is a dataset. Pass one of {listing(list(data))}.")
        if not is_xarray_loaded(data) and data.chunks is None:
            data = data.chunk(-1 if data.dtype == object else "auto")  # or `data` would load it all
        return replace(open_source(data.data, argument, role), dims=tuple(map(str, data.dims)))
    if hasattr(data, "__dask_graph__") and hasattr(data, "ndim"):
        return open_lazy(data, argument, role)
    return open_in_memory(data, argument, role)


def _open_path(text: str, role: Role, options: StorageOptions) -> Source:
    path, inner = split_fragment(text)
    if not path:
        raise InputError("The path is empty. Name an array, such as run.zarr/labels.")
    location = Location.parse(path, options)
    suffix = Path(location.url).suffix.lower()
    if suffix == ".npy":
        if inner:
            raise InputError(
                f"{location} is one array, with no member or column {inner!r}. Remove what "
                "follows #, or save that column as a file of its own."
            )
        return open_npy(location)
    if suffix in (".csv", ".tsv", ".txt"):
        if role == "features":
            raise InputError(
                f"{location} is text, which is read for labels only. Use .npy or Zarr."
            )
        return open_csv(location, inner)
    if suffix in (".h5ad", ".h5", ".hdf5"):
        return _open_node(Hdf5Node(location, inner))
    if suffix in (".parquet", ".pq", ".parq") or (inner and _is_parquet_folder(location)):
        return open_parquet(location, inner)
    from daskmetrics._sources.zarr_store import open_zarr

    return _open_node(open_zarr(location, inner))


def _is_parquet_folder(location: Location) -> bool:
    if re.search(r"\.(zarr|zip)\b|^http", location.url):
        return False
    filesystem, path = location.filesystem()
    with location.failures(f"list {location}"):
        return any(name.endswith((".parquet", ".pq")) for name in filesystem.find(path))


def _open_node(node: Node) -> Source:
    source = next(filter(None, (opener(node) for opener in _CONVENTIONS)), None) or node.array()
    if source is None:
        raise InputError(
            f"{node.name} is a group, not an array. Add one of its members to the path: "
            f"{listing(node.children())}."
        )
    return source
