"""Datasets and groups in HDF5 files, as `cells.h5ad#obs/leiden`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from daskmetrics._extras import require
from daskmetrics._files import Location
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


@dataclass(kw_only=True, repr=False)
class Dataset(Source):
    location: Location
    path: str

    def read(self, region: Region, absent: Absent) -> Piece:
        with _open(self.location, f"read {describe(region)} of {self.name}") as root:
            dataset = root[self.path]
            if dataset.shape != self.shape:
                raise DamagedDataError(f"{self.name} changed during the run. Score it again.")
            if self.chunks and not any(span.start for span in region):
                grid = zip(self.shape, self.chunks, strict=True)
                expected = 1
                for length, size in grid:
                    expected *= -(-length // size)
                if missing := expected - dataset.id.get_num_chunks():
                    absent[self.name] = missing
            return dataset[region]

    def fingerprint(self) -> str | None:
        return self.location.fingerprint()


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
                )

    def array(self) -> Source | None:
        return self._source

    def child(self, path: str) -> "Hdf5Node":
        return Hdf5Node(self._location, f"{self._path}/{path}")

    def children(self) -> list[str]:
        return self._children
