"""Datasets and groups in HDF5 files, as `cells.h5ad#obs/leiden`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from daskmetrics._extras import require
from daskmetrics._files import Location, fingerprint, marks
from daskmetrics._sources.base import Absent, Piece, Region, Source, describe, listing
from daskmetrics.errors import DamagedDataError, PathNotFoundError


@contextmanager
def _open(location: Location, action: str) -> Iterator[Any]:
    h5py = require("h5py", extra="hdf5", purpose=f"Reading {location}")
    with (
        location.failures(action),
        location.open() as file,
        h5py.File(location.url if location.is_local else file, "r") as root,
    ):
        yield root


def _count_absent(dataset: Any) -> int:
    """The chunks, or the sources of a virtual dataset, that HDF5 would read as fill value."""
    if dataset.is_virtual:
        return sum(not _exists(dataset.file, source) for source in dataset.virtual_sources())
    if dataset.chunks:
        grid = zip(dataset.shape, dataset.chunks, strict=True)
        return int(math.prod(-(-n // size) for n, size in grid) - dataset.id.get_num_chunks())
    return int(dataset.size > 0 and not dataset.id.get_storage_size())


def _exists(file: Any, source: Any) -> bool:
    if source.file_name == ".":
        return source.dset_name in file
    if path := _find(file, source.file_name):
        with type(file)(path, "r") as other:
            return source.dset_name in other
    return False


def _find(file: Any, name: str) -> Path | None:
    return next((p for p in (Path(file.filename).parent / name, Path(name)) if p.is_file()), None)


def _other_files(dataset: Any, root: Any) -> list[Location]:
    names = [source.file_name for source in dataset.virtual_sources()] if dataset.is_virtual else []
    names += [name for name, *_ in dataset.external or ()]
    names += [dataset.file.filename] if dataset.file != root else []
    return [Location.parse(path) for name in names if (path := _find(dataset.file, name))]


@dataclass(kw_only=True, repr=False)
class Dataset(Source):
    location: Location
    path: str
    in_other_files: bool
    other_files: list[Location]
    """Those of them that are there."""

    def read(self, region: Region, absent: Absent) -> Piece:
        with _open(self.location, f"read {describe(region)} of {self.name}") as root:
            dataset = root[self.path]
            if dataset.shape != self.shape:
                raise DamagedDataError(f"{self.name} changed during the run. Score it again.")
            if not any(span.start for span in region) and (missing := _count_absent(dataset)):
                absent[self.name] = missing
            return dataset[region]

    def fingerprint(self) -> str | None:
        return None if self.in_other_files else fingerprint(self.location)

    def marks(self) -> list[str | None]:
        return [marks(location) for location in (self.location, *self.other_files)]


class Hdf5Node:
    def __init__(self, location: Location, path: str) -> None:
        self._location, self._path = location, path.strip("/")
        self.name = f"{location}#{self._path}".rstrip("#")
        self._source: Source | None = None
        with _open(location, f"open {location}") as root:
            if self._path and self._path not in root:
                above = self._path.rpartition("/")[0]
                group = root[above] if above and hasattr(root.get(above), "keys") else root
                raise PathNotFoundError(
                    f"{self.name} does not exist. {group.name} holds {listing(sorted(group))}."
                )
            node = root[self._path or "/"]
            self.attrs = dict(node.attrs)
            self._children = sorted(node) if hasattr(node, "keys") else []
            if hasattr(node, "shape"):
                self._source = Dataset(
                    name=self.name,
                    shape=node.shape,
                    dtype=node.dtype,
                    chunks=node.chunks,
                    location=location,
                    path=self._path,
                    in_other_files=bool(node.is_virtual or node.external or node.file != root),
                    other_files=_other_files(node, root),
                )

    def array(self) -> Source | None:
        return self._source

    def child(self, path: str) -> "Hdf5Node":
        return Hdf5Node(self._location, f"{self._path}/{path}")

    def parent(self) -> "Hdf5Node":
        return Hdf5Node(self._location, self._path.rpartition("/")[0])

    def children(self) -> list[str]:
        return self._children
