"""Zarr arrays and groups, formats 2 and 3, in a folder, a zip file, a bucket or a live store."""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from zipfile import ZipFile

import numpy as np
import zarr
from zarr.errors import NodeTypeValidationError
from zarr.storage import FsspecStore, LocalStore, MemoryStore, WrapperStore, ZipStore

from daskmetrics._internals import is_store_open, memory_store_objects, wrapped_store
from daskmetrics._io.absent.chunk_map import ChunkMap
from daskmetrics._io.conventions.anndata import refuse_before_0_7
from daskmetrics._io.files import Location, fingerprint, marks, redact
from daskmetrics._io.source import Absent, Piece, Region, Source, describe, listing
from daskmetrics._io.zarr.guard import Guard
from daskmetrics._io.zarr.listing import find_absent, place_of
from daskmetrics._kernels import Array
from daskmetrics.errors import DamagedDataError, InputError, PathNotFoundError, StorageError


@dataclass(frozen=True, repr=False)
class Address:
    """Enough to open a node again, read-only, in any process."""

    location: Location
    path: str = ""
    live: Any = None
    """The user's own store object, where a path cannot stand for it."""

    @classmethod
    def of(cls, node: Any) -> Self:
        store = node.store
        if type(store) is LocalStore:
            return cls(Location.parse(store.root / node.path))
        if type(store) is ZipStore and store.read_only:
            return cls(Location.parse(store.path), node.path)
        options = store.fs.storage_options if isinstance(store, FsspecStore) else {}
        name = store.fs.unstrip_protocol(store.path) if options else type(store).__name__
        return cls(Location(name, options), node.path, store)

    def __repr__(self) -> str:
        return redact(f"{self.location}/{self.path}".rstrip("/"))

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path}/{name}".strip("/"))

    @property
    def parent(self) -> "Address":
        within = replace(self, path=self.path.rpartition("/")[0])
        return within if self.path else Address(self.location.parent)

    @property
    def _unwrapped(self) -> Any:
        store = self.live
        while isinstance(store, WrapperStore):
            store = wrapped_store(store)
        return store

    @property
    def in_process(self) -> bool:
        """Unpickling a writable zip store would empty it, so that too stays here."""
        stays = isinstance(self._unwrapped, MemoryStore | ZipStore)
        return stays or self.location.url.startswith("memory:")

    @property
    def files(self) -> Location | None:
        """The folder or zip file that holds the node, if there is one."""
        store, root = self._unwrapped, self.location
        if isinstance(store, LocalStore | ZipStore):
            root = Location.parse(store.root if isinstance(store, LocalStore) else store.path)
        elif isinstance(store, FsspecStore):
            inner = getattr(store.fs, "sync_fs", store.fs)
            options = {k: v for k, v in inner.storage_options.items() if k != "asynchronous"}
            root = Location.parse(inner.unstrip_protocol(store.path), options)
        elif store is not None:
            return None
        zipped = root.is_local and Path(root.url).is_file()
        return root if zipped or not self.path else root / self.path

    def checksums(self) -> list[str | None]:
        """The checksums of the node's objects, if they are in memory."""
        store = self._unwrapped
        objects = dict(memory_store_objects(store)) if isinstance(store, MemoryStore) else {}
        return [
            f"{key} {zlib.crc32(objects[key].to_bytes())}"
            for key in sorted(objects)
            if key.startswith(f"{self.path}/".lstrip("/"))
        ]

    @contextmanager
    def open(self, zarr_format: Any = None) -> Iterator[tuple[Any, Guard]]:
        store = self.live
        if store is None and not self.location.is_local:
            options = self.location.reading_options
            store = FsspecStore.from_url(self.location.url, options, read_only=True)
        elif store is None:
            zipped = Path(self.location.url).is_file()
            store = (ZipStore if zipped else LocalStore)(self.location.url, read_only=True)
        guard = Guard(store)
        try:
            where: dict[str, Any] = {"path": self.path, "mode": "r", "zarr_format": zarr_format}
            try:
                node: Any = zarr.open_array(guard, **where)
            except (FileNotFoundError, NodeTypeValidationError):
                # Consolidated metadata goes stale after an append.
                node = zarr.open_group(guard, use_consolidated=False, **where)
            except (KeyError, ValueError) as error:
                if "rectilinear" in str(error).lower():
                    raise _uneven(self) from None
                if "codec" not in f"{type(error)} {error}".lower():
                    raise
                raise InputError(
                    f"{self} needs a codec that is not installed ({error}). Install the package "
                    "that provides it, also on the workers."
                ) from None
            yield node, guard
        finally:
            if self.live is None and is_store_open(store):
                store.close()


def _uneven(address: Address) -> InputError:
    return InputError(
        f"{address} has rectilinear chunks, of different sizes, which daskmetrics does not read. "
        "Copy it to an array with chunks of one size."
    )


@dataclass(kw_only=True, repr=False)
class ZarrArray(Source):
    address: Address
    zarr_format: int
    fill_value: Any

    def read(self, region: Region, absent: Absent) -> Piece:
        # A handle whose store has gone reads as all fill value, so open it anew each time.
        try:
            with (
                self.address.location.failures(f"read {describe(region)} of {self.name}"),
                self.address.open(self.zarr_format) as (array, guard),
            ):
                found = getattr(array, "shape", None), getattr(array, "dtype", None)
                if found != (self.shape, self.dtype):
                    raise DamagedDataError(
                        f"{self.name} changed its shape or type during the run. "
                        "Score it once nothing writes to it."
                    )
                guard.watch(array)
                values = array[region]
        except PathNotFoundError:
            raise StorageError(
                f"{self.name} is not there for reading {describe(region)}. It was moved, or this "
                "worker lacks the mount; use a path or URL that every worker can reach."
            ) from None
        missing = sum(self._starts_in(key, region) for key in guard.absent)
        missing += sum(
            self._count_within(key, lacking, region) for key, lacking in guard.absent_within.items()
        )
        if missing:
            absent[self.name] += missing
        return values

    def _starts_in(self, key: str, region: Region) -> bool:
        """A chunk that several regions share counts for one of them."""
        places = place_of(key, len(region))
        grid = self.shards or self.chunks or self.shape
        return all(p * size >= s.start for p, size, s in zip(places, grid, region, strict=True))

    def _count_within(self, key: str, absent: Array, region: Region) -> int:
        """The absent chunks of a shard that start in the region."""
        assert self.chunks
        firsts = np.multiply(place_of(key, len(region)), absent.shape)
        starts = (firsts + np.argwhere(absent)) * self.chunks
        inside = (starts >= [s.start for s in region]) & (starts < [s.stop for s in region])
        return int(inside.all(axis=1).sum())

    def chunk_map(self) -> ChunkMap:
        files = self.address.files
        with (
            self.address.location.failures(f"list the chunks of {self.name}"),
            self.address.open(self.zarr_format) as (array, _),
        ):
            absent = find_absent(array, can_list=not (files and files.is_http))
        fill = self.fill_value
        if fill is None:  # format 2 may name none
            fill = np.zeros(1, self.dtype)[0]
        return ChunkMap(self, absent, fill)

    def fingerprint(self) -> str | None:
        files = self.address.files
        return fingerprint(files) if files and self.address.live is None else None

    def marks(self) -> list[str | None]:
        files = self.address.files
        if files is None:
            return self.address.checksums()
        if not files.is_http:
            return [marks(files)]
        return [_marks_if_there(files / key) for key in self._some_chunks()]

    def _some_chunks(self) -> list[str]:
        """The keys of a few chunks from the first to the last, for a server that lists none."""
        with self.address.location.failures(f"open {self.name}"), self.address.open() as (node, _):
            last = -(-np.array(node.shape) // (node.shards or node.chunks)) - 1
            places = {tuple((last * step // 7).tolist()) for step in range(8)}
            return [node.metadata.encode_chunk_key(place) for place in sorted(places)]


def _marks_if_there(chunk: Location) -> str | None:
    with suppress(PathNotFoundError):
        return marks(chunk)
    return None


class ZarrNode:
    def __init__(self, address: Address) -> None:
        self.address, self.name = address, repr(address)
        try:
            with address.location.failures(f"open {address}"), address.open() as (node, _):
                self._node, self.attrs = node, dict(node.attrs)
        except PathNotFoundError as error:
            raise PathNotFoundError(self._not_found()) from error

    def _not_found(self) -> str:
        location, path = self.address.location, self.address.path
        if not path and location.is_local and Path(location.url).is_dir():
            inside = listing(sorted(entry.name for entry in Path(location.url).iterdir()))
            return (
                f"{self.name} is a folder, but not a Zarr array or group, nor are its files in a "
                f"known layout. It holds {inside}."
            )
        above = self.address.parent
        if re.search(r"/(obs|var)m?$", repr(above)) and _is_record_array(above):
            return str(refuse_before_0_7(self.name))
        message = f"{self.name} does not exist."
        siblings = _children(above)
        return message + (
            f" {above} holds {listing(siblings)}." if siblings else " Check the path."
        )

    def array(self) -> Source | None:
        node = self._node
        if not isinstance(node, zarr.Array):
            return None
        if "Rectilinear" in type(getattr(node.metadata, "chunk_grid", None)).__name__:
            raise _uneven(self.address)
        dims = self.attrs.get("_ARRAY_DIMENSIONS") or getattr(
            node.metadata, "dimension_names", None
        )
        return ZarrArray(
            name=self.name,
            shape=node.shape,
            dtype=np.dtype(node.dtype),
            chunks=node.chunks,
            shards=node.shards,
            dims=tuple(dims) if dims else None,
            in_process=self.address.in_process,
            address=self.address,
            zarr_format=node.metadata.zarr_format,
            fill_value=node.fill_value,
        )

    def child(self, path: str) -> "ZarrNode":
        return ZarrNode(self.address / path)

    def parent(self) -> "ZarrNode":
        return ZarrNode(self.address.parent)

    def children(self) -> list[str]:
        return _children(self.address)


def _children(address: Address) -> list[str]:
    """The members are only a hint in a message, so a store that cannot be listed gives none."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"), address.open() as (node, _):
        return sorted(node.keys())
    return []


def _is_record_array(address: Address) -> bool:
    with suppress(Exception), address.open() as (node, _):
        return bool(node.dtype.names)
    return False


def _in_zip(archive: Location, path: str) -> Address:
    """Zipping a store's folder puts the store one level down."""
    with archive.failures(f"open {archive}"), ZipFile(archive.url) as file:
        tops = {"".join(name.partition("/")[:2]) for name in file.namelist()} - {"__MACOSX/"}
    top = tops.pop() if len(tops) == 1 else ""
    nested = top.endswith("/") and not f"{path}/".startswith(top)
    return Address(archive, f"{top}{path}".strip("/") if nested else path)


def open_zarr(location: Location, inner: str) -> ZarrNode:
    zipped = re.fullmatch(r"(.*?\.zip)(?:/(.*))?", location.url, re.IGNORECASE)
    if zipped and not location.is_local:
        raise InputError(
            f"{location} is a remote zip file. Download it, or unzip it in the bucket."
        )
    if zipped and Path(zipped[1]).is_file():
        return ZarrNode(_in_zip(Location(zipped[1]), f"{zipped[2] or ''}/{inner}".strip("/")))
    return ZarrNode(Address(location / inner if inner else location))
