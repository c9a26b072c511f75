"""The stored data that the graph of a Dask array names, to be watched for rewrites."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from daskmetrics._io.files import Location, marks
from daskmetrics._io.hdf5.file import path_of
from daskmetrics._io.lazy.walk import library, walk

_DATA_FILE = re.compile(r"/[^\0]*\.(parquet|parq|pq|csv|tsv|h5|hdf5|h5ad|nc|npy|tiff?)(\.gz)?")


def mapped_file(array: Any) -> str | None:
    """The file of which a NumPy array is a view, if any."""
    while isinstance(array, np.ndarray) and not getattr(array, "filename", None):
        array = array.base
    return str(array.filename) if isinstance(array, np.memmap) else None


def watch_behind(array: Any) -> dict[str, Callable[[], object]]:
    """For each Zarr array and local file that it reads, a function that gives its marks."""
    found: dict[str, Callable[[], object]] = {}
    for item in walk(array.__dask_graph__()):
        if library(item) == "zarr" and hasattr(item, "nchunks"):
            from daskmetrics._io.zarr.store import Address, ZarrNode

            name = str(item.store_path)
            if name not in found and (source := ZarrNode(Address.of(item)).array()):
                found[name] = source.marks
        elif (file := _file(item)) and file not in found and Path(file).is_file():
            found[file] = partial(marks, Location.parse(file))
    return {name: found[name] for name in sorted(found)}


def _file(item: Any) -> str | None:
    if library(item) == "h5py" and hasattr(item, "dtype") and hasattr(item, "file"):
        return path_of(item.file) if item else None
    if library(item) == "pyarrow":
        item = getattr(item, "path", None)
    if isinstance(item, str | Path):
        return str(item) if _DATA_FILE.fullmatch(str(item)) else None
    return mapped_file(item)
