"""Reaching an HDF5 file: by its path or URL, or through the handle that the user opened."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from daskmetrics._extras import require
from daskmetrics._io.files import Location, RangedFile
from daskmetrics.errors import InputError


@dataclass(frozen=True)
class OpenFile:
    """A file that no path can stand for, as it is in memory, open for writing, or was replaced."""

    location: Location
    """Only a name for messages."""
    root: Any


Hdf5File = RangedFile | OpenFile


def path_of(file: Any) -> str | None:
    """Where an open file is now. Its `filename` may be relative to an earlier working directory."""
    if file.driver not in ("sec2", "windows"):
        return None
    descriptor = file.id.get_vfd_handle()
    for path in (Path(file.filename).absolute(), Path(f"/proc/self/fd/{descriptor}").resolve()):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return str(path)
    return None


def file_of(node: Any) -> Hdf5File:
    """The file that holds an open dataset or group."""
    if not node:
        raise InputError("An HDF5 dataset's file is closed. Keep it open, or pass its path.")
    file = node.file
    path = path_of(file)
    if path and file.mode == "r" and not file.swmr_mode:
        return RangedFile.of(Location(path))
    return OpenFile(Location(path or f"open HDF5 file {file.id.fileno[0]}"), file)


@cache
def _register_filters() -> None:
    with suppress(ImportError):
        import_module("hdf5plugin")


@contextmanager
def open_root(file: Hdf5File, action: str) -> Iterator[Any]:
    location = file.location
    h5py = require("h5py", extra="hdf5", purpose=f"Reading {location}")
    _register_filters()
    with location.failures(action):
        if isinstance(file, OpenFile):
            yield file.root
            return
        with (
            nullcontext(location.url) if location.is_local else file.open() as opened,
            h5py.File(opened, "r") as root,
        ):
            yield root


def read_values(dataset: Any, region: tuple[slice, ...], name: str) -> Any:
    try:
        return dataset[region]
    except OSError as error:
        if not re.search("plugin|not registered|can't open directory", str(error)):
            raise
        raise InputError(
            f"{name} has a compression that HDF5 lacks, such as Blosc or Zstandard. Install "
            "hdf5plugin, also on the workers, or write it again with gzip."
        ) from None
