"""The stored arrays that a Dask array reads in tasks of its own, which report no absent chunks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from daskmetrics._internals import netcdf_variable, regions_read
from daskmetrics._io.absent.chunk_map import ChunkMap
from daskmetrics._io.conventions.anndata import open_anndata
from daskmetrics._io.files import Location, RangedFile
from daskmetrics._io.hdf5.datasets import Hdf5Node
from daskmetrics._io.hdf5.file import file_of
from daskmetrics._io.lazy.walk import library, walk
from daskmetrics._io.source import Absent, Derived, Node, Piece, Region, Source
from daskmetrics.errors import InputError


@dataclass(kw_only=True, repr=False)
class Loaded(Derived):
    """Values that another library has read from these stored arrays."""

    behind: tuple[Source, ...]

    def read(self, region: Region, absent: Absent) -> Piece:
        return self.inner.read(region, absent)


def sources_behind(holder: Any) -> list[Source]:
    """The stored arrays that a Dask graph, or another lazy object, reads."""
    found: dict[str, Source] = {}
    for node in _nodes(holder):
        if source := _whole_element(node) or node.array():
            found.setdefault(source.name, source)
    return [found[name] for name in sorted(found)]


def _nodes(holder: Any) -> Iterator[Node]:
    for item in walk(holder):
        if library(item) == "zarr" and hasattr(item, "store_path") and hasattr(item, "attrs"):
            from daskmetrics._io.zarr.store import Address, ZarrNode

            yield ZarrNode(Address.of(item))
        elif (variable := netcdf_variable(item)) and Path(str(variable[0])).is_file():
            yield Hdf5Node(RangedFile.of(Location.parse(variable[0])), variable[1])
        elif library(item) == "h5py" and hasattr(type(item), "file") and item and item.name:
            yield Hdf5Node(file_of(item), item.name)


def _whole_element(node: Node) -> Source | None:
    """AnnData's codes and masks are judged with the element that they are part of."""
    try:
        is_part = node.name.endswith(("/codes", "/values", "/mask"))
        return open_anndata(node.parent() if is_part else node)
    except InputError:  # a layout that only AnnData itself reads
        return None


def count_absent_read(chunks: ChunkMap, array: Any) -> int:
    """How many of the absent chunks a Dask array reads. A slice of a store may avoid them all."""
    regions = regions_read(array, chunks.source.shape)
    if not regions:
        return int(chunks.absent.sum())
    is_read = np.zeros_like(chunks.absent)
    for region in regions:
        axes = zip(region, chunks.chunk_shape, strict=True)
        is_read[tuple(slice(s.start // size, -(-s.stop // size)) for s, size in axes)] = True
    return int((chunks.absent & is_read).sum())
