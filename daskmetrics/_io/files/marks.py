"""Telling from a store's listing, without reading it, whether it was rewritten."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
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
    names = sorted(listing)
    columns = [[listing[name].get(field) for name in names] for field in fields]
    return hashlib.sha256(repr((names, columns)).encode()).hexdigest()


def _list(location: Location) -> Listing:
    with location.failures(f"list {location}"):
        if location.is_local:
            return _list_local(location.url)
        filesystem, path = location.filesystem()
        if location.is_http:
            return {path: filesystem.info(path)}
        return dict(filesystem.find(path, detail=True))


def _list_local(path: str) -> Listing:
    """Unlike fsspec's listing, this follows links, as reading does."""
    stats = dict(_stats(path := str(Path(path)))) or {path: Path(path).stat()}
    return {
        file: {"size": s.st_size, "mtime": s.st_mtime_ns, "created": s.st_ctime_ns}
        for file, s in stats.items()
    }


def _stats(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    """A large store has so many files that `Path`, or even `os.walk`, would take seconds."""
    try:
        entries = list(os.scandir(folder))
    except OSError:  # it is a file, or may be read but not listed
        return
    for entry in entries:
        if not entry.is_dir():
            with suppress(FileNotFoundError):  # a dead link, or a writer's draft
                yield entry.path, entry.stat()
        elif not (entry.is_symlink() and leads_back(Path(entry))):
            yield from _stats(entry.path)
