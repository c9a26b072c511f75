"""Datasets and groups in HDF5 files, as `cells.h5ad#obs/leiden`."""

import math
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from daskmetrics._io.absent.chunk_map import ChunkMap, grid_shape
from daskmetrics._io.conventions.anndata import refuse_before_0_7
from daskmetrics._io.files import Location, RangedFile, fingerprint, marks
from daskmetrics._io.hdf5.file import Hdf5File, OpenFile, open_root, path_of, read_values
from daskmetrics._io.source import Absent, Piece, Region, Source, describe, listing
from daskmetrics._kernels import Array
from daskmetrics.errors import DamagedDataError, InputError, PathNotFoundError

_MOST_LINKS = 16


def _plain(attribute: Any) -> Any:
    """R and older libraries write text in a fixed length, and even as an array of one."""
    if type(attribute).__name__ == "Empty" and attribute.dtype.kind == "S":  # netCDF's ""
        return ""
    if isinstance(attribute, np.ndarray) and attribute.size == 1 and attribute.dtype.kind in "SO":
        attribute = attribute.item()
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else attribute


def _dims(dataset: Any) -> tuple[str, ...] | None:
    """The names that netCDF gives the dataset's dimensions."""
    if "DIMENSION_LIST" not in dataset.attrs or not all(dataset.dims):
        return None
    return tuple(str(scales[0].name).rpartition("/")[2] for scales in dataset.dims)


def _fill_value(dataset: Any) -> Any:
    """What unwritten elements read as."""
    if dataset.dtype.kind not in "biufSO" or dataset.shape is None:
        return None
    return b"" if dataset.fillvalue is None else dataset.fillvalue


def _follow_links(file: Hdf5File, path: str) -> tuple[Hdf5File, str]:
    """Without a path of its own, HDF5 would look for a link's target in the same file."""
    for _ in range(_MOST_LINKS):
        with open_root(file, f"open {file.location}") as root:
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
        n_chunks = math.prod(grid_shape(dataset.shape, dataset.chunks))
        return int(n_chunks - dataset.id.get_num_chunks())
    return int(dataset.size > 0 and not dataset.id.get_storage_size())


def _find_absent(dataset: Any) -> Array:
    if not dataset.chunks:
        return np.full((1,) * dataset.ndim, _count_absent(dataset) > 0)
    absent = np.ones(grid_shape(dataset.shape, dataset.chunks), bool)

    def mark(chunk: Any) -> None:
        absent[tuple(np.floor_divide(chunk.chunk_offset, dataset.chunks))] = False

    if hasattr(dataset.id, "chunk_iter"):  # from HDF5 1.12.3
        dataset.id.chunk_iter(mark)
    else:
        for number in range(dataset.id.get_num_chunks()):
            mark(dataset.id.get_chunk_info(number))
    return absent


def _exists(file: Any, source: Any) -> bool:
    if source.file_name == ".":
        return source.dset_name in file
    if path := _find(file, source.file_name):
        with type(file)(path, "r") as other:
            return source.dset_name in other
    return False


def _find(file: Any, name: str) -> Path | None:
    folder = Path(path_of(file) or file.filename).parent
    return next((path for path in (folder / name, Path(name)) if path.is_file()), None)


def _other_files(dataset: Any, root: Any) -> list[Location]:
    names = [source.file_name for source in dataset.virtual_sources()] if dataset.is_virtual else []
    names += [name for name, *_ in dataset.external or ()]
    if dataset.file != root:
        names.append(dataset.file.filename)
    return [Location.parse(path) for name in names if (path := _find(dataset.file, name))]


@dataclass(kw_only=True, repr=False)
class Dataset(Source):
    file: Hdf5File
    path: str
    in_other_files: bool
    other_files: list[Location]
    """The other files that it needs, as far as they exist."""
    fill_value: Any

    def read(self, region: Region, absent: Absent) -> Piece:
        with open_root(self.file, f"read {describe(region)} of {self.name}") as root:
            dataset = root[self.path]
            if dataset.shape != self.shape:
                raise DamagedDataError(f"{self.name} changed during the run. Score it again.")
            if not any(span.start for span in region) and (missing := _count_absent(dataset)):
                absent[self.name] = missing
            return read_values(dataset, region, self.name)

    def chunk_map(self) -> ChunkMap | None:
        """Find its absent chunks. Gives None if it is virtual and has lost a source."""
        with open_root(self.file, f"list the chunks of {self.name}") as root:
            dataset = root[self.path]
            if dataset.is_virtual and _count_absent(dataset):
                return None
            return ChunkMap(self, _find_absent(dataset), self.fill_value)

    def fingerprint(self) -> str | None:
        return None if self.in_other_files or self.in_process else fingerprint(self.file.location)

    def marks(self) -> list[str | None]:
        if self.in_process:
            return []
        return [marks(location) for location in (self.file.location, *self.other_files)]


def _needs_other_files(file: Hdf5File, dataset: Any, depth: int = 0) -> bool:
    sources = dataset.virtual_sources() if dataset.is_virtual else []
    if dataset.external or depth > _MOST_LINKS or any(s.file_name != "." for s in sources):
        return True
    return any(
        _follow_links(file, name)[0] != file
        or (name in dataset.file and _needs_other_files(file, dataset.file[name], depth + 1))
        for name in {source.dset_name for source in sources}
    )


class Hdf5Node:
    def __init__(self, file: Hdf5File, path: str) -> None:
        self._file, self._path = file, path.strip("/")
        self.name = f"{file.location}#{self._path}".rstrip("#")
        self._source: Source | None = None
        path = self._path
        if not file.location.is_local:
            file, path = _follow_links(file, path)
        with open_root(file, f"open {file.location}") as root:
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

    def _dataset(self, file: Hdf5File, path: str, node: Any, root: Any) -> Source:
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
            in_process=isinstance(file, OpenFile),
            fill_value=_fill_value(node),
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
