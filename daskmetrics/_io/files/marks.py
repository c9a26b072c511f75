"""Telling from a store's listing, without reading it, whether it was rewritten."""

import hashlib
import os
from pathlib import Path
from typing import Any

from daskmetrics._io.files.listing import leads_back
from daskmetrics._io.files.location import Location

Listing = dict[str, dict[str, Any]]
_CONCLUSIVE = {"mtime", "ETag", "generation"}
_MARKS = sorted({*_CONCLUSIVE, "size", "LastModified", "Last-Modified"})


def fingerprint(location: Location) -> str | None:
    """A digest that changes when anything stored here is rewritten, if the store can tell."""
    if location.is_http:  # a server lists no folder
        return None
    listing = _list(location)
    conclusive = listing and all(info.keys() & _CONCLUSIVE for info in listing.values())
    return _digest(listing, [*_MARKS, "created"]) if conclusive else None


def marks(location: Location) -> str:
    """A digest of whatever the store tells, which may be too little to show every rewrite.

    A change of rights or a backup's hard link does not show, since it must not fail a run.
    """
    return _digest(_list(location), _MARKS)


def _digest(listing: Listing, fields: list[str]) -> str:
    entries = sorted((name, *map(str, map(info.get, fields))) for name, info in listing.items())
    return hashlib.sha256(repr(entries).encode()).hexdigest()


def _list(location: Location) -> Listing:
    with location.failures(f"list {location}"):
        if location.is_local:
            return _list_local(location.url)
        filesystem, path = location.filesystem()
        if location.is_http:
            return {path: filesystem.info(path)}
        return dict(filesystem.find(path, detail=True))


def _list_local(path: str) -> Listing:
    # Unlike fsspec's listing, this follows links, as reading does.
    # Paths are joined as text, since a large store has so many that Path would take seconds.
    files: list[str] = []
    for folder, inner, names in os.walk(path := str(Path(path)), followlinks=True):
        links = (name for name in inner if os.path.islink(f"{folder}{os.sep}{name}"))  # noqa: PTH114
        for name in [name for name in links if leads_back(Path(folder, name))]:
            inner.remove(name)
        files += [f"{folder}{os.sep}{name}" for name in names]
    listing: Listing = {}
    for file in files or [path]:
        try:
            s = os.stat(file)  # noqa: PTH116
        except FileNotFoundError:
            if files:  # a dead link, or a writer's draft
                continue
            raise
        listing[file] = {"size": s.st_size, "mtime": s.st_mtime_ns, "created": s.st_ctime_ns}
    return listing
