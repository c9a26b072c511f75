"""From a user's argument to the source that reads it."""

import glob
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from daskmetrics._internals import is_xarray_loaded
from daskmetrics._io.absent.lazy import Loaded, sources_behind
from daskmetrics._io.conventions.anndata import (
    Categorical,
    anndata_origin,
    frame_of,
    index_of,
    open_anndata,
)
from daskmetrics._io.conventions.ome import open_ome, open_ome_level
from daskmetrics._io.conventions.xarray import open_xarray
from daskmetrics._io.files import Location, RangedFile, StorageOptions, split_fragment
from daskmetrics._io.hdf5.datasets import Hdf5Node
from daskmetrics._io.hdf5.file import file_of
from daskmetrics._io.images.formats import open_png, open_tiff
from daskmetrics._io.images.sets import open_image_set
from daskmetrics._io.lazy.arrays import open_lazy
from daskmetrics._io.memory import open_in_memory
from daskmetrics._io.npy import open_npy
from daskmetrics._io.row_ids import index_origin
from daskmetrics._io.source import Derived, Node, Purpose, Source, listing
from daskmetrics.errors import InputError

# Conventions on top of Zarr and HDF5. Each returns None for a node that is not its own.
_CONVENTIONS = (open_anndata, open_ome, open_ome_level, open_xarray)
_TEXT_TABLE = re.compile(r"\.(csv|tsv|txt)(\.(gz|bz2|xz|zip|zst))?$", re.IGNORECASE)


def open_source(
    data: Any, argument: str, purpose: Purpose, options: StorageOptions = None
) -> Source:
    if isinstance(data, str | os.PathLike):
        try:
            return _open_path(os.fspath(data), purpose, options)
        except InputError as error:
            raise type(error)(f"{argument}: {error}") from None
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "anndata" in libraries and hasattr(data, "group"):  # a backed sparse matrix
        return open_source(data.group, argument, purpose)
    if "zarr" in libraries and hasattr(data, "store_path"):
        from daskmetrics._io.zarr.store import Address, ZarrNode

        return _open_node(ZarrNode(Address.of(data)), purpose)
    if "h5py" in libraries and hasattr(type(data), "file"):
        return _open_node(Hdf5Node(file_of(data), data.name), purpose)
    if "xarray" in libraries:
        return _open_labelled(data, argument, purpose)
    if hasattr(data, "__dask_graph__") and hasattr(data, "ndim"):
        return open_lazy(data, argument, purpose)
    return open_in_memory(data, argument, purpose)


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


def _open_path(text: str, purpose: Purpose, options: StorageOptions) -> Source:
    path, inner = split_fragment(text)
    if not path:
        raise InputError("The path is empty. Name an array, such as run.zarr/labels.")
    location = Location.parse(path, options)
    suffix = Path(location.url).suffix.lower()
    if suffix in (".npy", ".png") and inner:
        raise InputError(
            f"{location} is one array, with no member or column {inner!r}. Remove what "
            "follows #, or save that column as a file of its own."
        )
    is_pattern = suffix in ("", ".*", ".png", ".tif", ".tiff", ".tif*") and glob.has_magic(path)
    if is_pattern and not inner and (images := open_image_set(location)):
        return images
    if suffix == ".npy":
        return open_npy(location)
    if suffix == ".png":
        return open_png(location)
    if suffix in (".tif", ".tiff"):
        return open_tiff(location, inner)
    if suffix in (".jpg", ".jpeg"):
        raise InputError(f"{location} is a JPEG image, which alters labels. Export PNG or TIFF.")
    if _TEXT_TABLE.search(location.url):
        from daskmetrics._io.csv.columns import open_csv

        return _in_table(open_csv, location, inner, purpose)
    if suffix in (".h5ad", ".h5", ".hdf5", ".nc"):
        return _open_node(Hdf5Node(RangedFile.of(location), inner), purpose)
    if suffix in (".parquet", ".pq", ".parq") or _holds_parquet(location, inner):
        from daskmetrics._io.parquet.columns import open_parquet

        return _in_table(open_parquet, location, inner, purpose)
    from daskmetrics._io.zarr.store import open_zarr

    try:
        node = open_zarr(location, inner)
    except InputError:
        if inner or not (images := open_image_set(location)):
            raise
        return images
    return _open_node(node, purpose)


def _in_table(
    opener: Callable[[Location, str, Purpose], Source],
    location: Location,
    columns: str,
    purpose: Purpose,
) -> Source:
    return replace(
        opener(location, columns, purpose), sibling=lambda name: opener(location, name, "labels")
    )


def _holds_parquet(location: Location, inner: str) -> bool:
    """Judge by the content, since Hive and others give their files no suffix."""
    if re.search(r"\.(zarr|zip)(/|$)", location.url) or not (inner or location.is_local):
        return False
    filesystem, path = location.filesystem()
    with location.failures(f"list {location}"), suppress(FileNotFoundError):
        if any(filesystem.exists(f"{path}/{name}") for name in ("zarr.json", ".zgroup", ".zarray")):
            return False
        files = [path] if location.is_http else filesystem.find(path) or filesystem.glob(path)
        visible = (name for name in files if not re.search(r"/[._][^/=]*$|\.(md|txt|json)$", name))
        return any(name.endswith((".parquet", ".pq")) for name in files) or any(
            filesystem.isdir(name) or filesystem.cat_file(name, start=0, end=4)[:4] == b"PAR1"
            for name in islice(visible, 3)
        )
    return False


def _open_node(node: Node, purpose: Purpose) -> Source:
    source = next(filter(None, (opener(node) for opener in _CONVENTIONS)), None)
    if source is None:
        raise InputError(
            f"{node.name} is a group, not an array. Add one of its members to the path: "
            f"{listing(node.children())}."
        )
    if purpose == "features" and isinstance(source, Categorical):
        raise InputError(
            f"{node.name} is categorical, and its codes are no distances. Pass numeric features "
            "as X, or encode the column one-hot."
        )
    return replace(
        source, origin=source.origin or anndata_origin(node), sibling=partial(_open_sibling, node)
    )


def _open_sibling(node: Node, name: str) -> Source:
    group = frame_of(node) or node.parent()
    if name == "index" and (index := index_of(group)):
        return index[1]
    return _open_node(group.child(name), "labels")
