"""Datasets and groups in HDF5 files, as `cells.h5ad#obs/leiden`."""

import math
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from daskmetrics._extras import require
from daskmetrics._files import Location, RangedFile, fingerprint, marks
from daskmetrics._sources.anndata import refuse_before_0_7
from daskmetrics._sources.base import Absent, Piece, Region, Source, describe, listing
from daskmetrics.errors import DamagedDataError, InputError, PathNotFoundError

_MOST_LINKS = 16


@contextmanager
def _open(file: RangedFile, action: str) -> Iterator[Any]:
    location = file.location
    h5py = require("h5py", extra="hdf5", purpose=f"Reading {location}")
    with (
        location.failures(action),
        file.open() as opened,
        h5py.File(location.url if location.is_local else opened, "r") as root,
    ):
        yield root


def _plain(attribute: Any) -> Any:
    """R and older libraries write text in a fixed length, and even as an array of one."""
    if isinstance(attribute, np.ndarray) and attribute.size == 1 and attribute.dtype.kind in "SO":
        attribute = attribute.item()
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else attribute


def _dims(dataset: Any) -> tuple[str, ...] | None:
    """As netCDF names them."""
    if "DIMENSION_LIST" not in dataset.attrs or not all(dataset.dims):
        return None
    return tuple(str(scales[0].name).rpartition("/")[2] for scales in dataset.dims)


def _follow_links(file: RangedFile, path: str) -> tuple[RangedFile, str]:
    """Without a path of its own, HDF5 would look for a link's target in the same file."""
    for _ in range(_MOST_LINKS):
        with _open(file, f"open {file.location}") as root:
            steps = list(filter(None, path.split("/")))
            for depth in range(len(steps)):
                above, rest = "/".join(steps[:depth]), "/".join(steps[depth + 1 :])
                group = root[f"/{above}"]
                link = group.get(steps[depth], getlink=True) if hasattr(group, "keys") else None
                if link is None:
                    return file, path
                if hasattr(link, "path"):
                    break
            else:
                return file, path
        path = posixpath.normpath(posixpath.join("/", above, link.path, rest)).strip("/")
        if other := getattr(link, "filename", None):
            if posixpath.isabs(other):
                raise InputError(
                    f"{file.location} links to {other}, which no URL reaches. Name that file."
                )
            file = RangedFile.of(file.location.parent / posixpath.normpath(other))
            path = posixpath.join(link.path, rest).strip("/")
    raise DamagedDataError(f"The links in {file.location} lead in a circle. Write it again.")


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
    file: RangedFile
    path: str
    in_other_files: bool
    other_files: list[Location]
    """Those of them that are there."""

    def read(self, region: Region, absent: Absent) -> Piece:
        with _open(self.file, f"read {describe(region)} of {self.name}") as root:
            dataset = root[self.path]
            if dataset.shape != self.shape:
                raise DamagedDataError(f"{self.name} changed during the run. Score it again.")
            if not any(span.start for span in region) and (missing := _count_absent(dataset)):
                absent[self.name] = missing
            return dataset[region]

    def fingerprint(self) -> str | None:
        return None if self.in_other_files else fingerprint(self.file.location)

    def marks(self) -> list[str | None]:
        return [marks(location) for location in (self.file.location, *self.other_files)]


def _needs_other_files(file: RangedFile, dataset: Any, depth: int = 0) -> bool:
    sources = dataset.virtual_sources() if dataset.is_virtual else []
    if dataset.external or depth > _MOST_LINKS or any(s.file_name != "." for s in sources):
        return True
    return any(
        _follow_links(file, name)[0] != file
        or (name in dataset.file and _needs_other_files(file, dataset.file[name], depth + 1))
        for name in {source.dset_name for source in sources}
    )


class Hdf5Node:
    def __init__(self, file: RangedFile, path: str) -> None:
        self._file, self._path = file, path.strip("/")
        self.name = f"{file.location}#{self._path}".rstrip("#")
        self._source: Source | None = None
        file, path = (
            (file, self._path) if file.location.is_local else _follow_links(file, self._path)
        )
        with _open(file, f"open {file.location}") as root:
            if path and path not in root:
                raise self._not_found(root, path)
            node = root[path or "/"]
            self.attrs = {name: _plain(value) for name, value in node.attrs.items()}
            self._children = sorted(node) if hasattr(node, "keys") else []
            if hasattr(node, "shape"):
                self._source = self._dataset(file, path, node, root)

    def _not_found(self, root: Any, path: str) -> InputError:
        above = root.get(path.rpartition("/")[0] or "/")
        if getattr(getattr(above, "dtype", None), "names", None) and re.match("(obs|var)m?/", path):
            return refuse_before_0_7(self.name)
        group = above if hasattr(above, "keys") else root
        return PathNotFoundError(
            f"{self.name} does not exist. {group.name} holds {listing(sorted(group))}."
        )

    def _dataset(self, file: RangedFile, path: str, node: Any, root: Any) -> Source:
        if not file.location.is_local and _needs_other_files(file, node):
            raise InputError(
                f"{self.name} is a virtual or external dataset, whose other files HDF5 cannot "
                "reach from a URL. Download them all, or name the dataset in its own file."
            )
        return Dataset(
            name=self.name,
            shape=node.shape,
            dtype=node.dtype,
            chunks=node.chunks,
            dims=_dims(node),
            file=file,
            path=path,
            in_other_files=bool(node.is_virtual or node.external or node.file != root),
            other_files=_other_files(node, root),
        )

    def array(self) -> Source | None:
        return self._source

    def child(self, path: str) -> "Hdf5Node":
        return Hdf5Node(self._file, f"{self._path}/{path}")

    def parent(self) -> "Hdf5Node":
        return Hdf5Node(self._file, self._path.rpartition("/")[0])

    def children(self) -> list[str]:
        return self._children
