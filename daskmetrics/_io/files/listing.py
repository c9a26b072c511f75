"""The files that a folder or a pattern names, through linked folders too."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from daskmetrics._io.files.location import Location
from daskmetrics.errors import PathNotFoundError

Listing = dict[str, dict[str, Any]]
"""Each file's path in its file system, and what a remote store tells of it."""
WILDCARD = re.compile(r"[*?\[]")


def is_pattern(location: Location) -> bool:
    if location.is_http or not WILDCARD.search(location.url):
        return False
    filesystem, path = location.filesystem()
    with location.failures(f"list {location}"):
        return not filesystem.exists(path)


def list_files(location: Location, *, nested: bool = True) -> Listing:
    """The files in a folder, or those that a pattern matches, with hidden ones and in order.

    `nested` adds all that lies deeper, in the folder or in the folders that the pattern matches.
    """
    with location.failures(f"list {location}"):
        found = (_list_local if location.is_local else _list_remote)(location, nested)
    return dict(sorted(found.items()))


def list_matches(pattern: Location) -> list[Location]:
    """The files and folders that a pattern matches."""
    filesystem, path = pattern.filesystem()
    with pattern.failures(f"list {pattern}"):
        if pattern.is_local:
            return [Location(str(each)) for each in _matches(Path("/"), path.split("/")[1:])]
        start = pattern.url.removesuffix(path)
        return [replace(pattern, url=start + name.rstrip("/")) for name in filesystem.glob(path)]


def _list_remote(location: Location, nested: bool) -> Listing:
    filesystem, path = location.filesystem()
    if is_pattern(location):
        found = filesystem.glob(path, detail=True)
        for name, info in list(found.items()):
            if nested and info["type"] == "directory":
                found |= filesystem.find(name, detail=True)
    else:
        found = filesystem.find(path, maxdepth=None if nested else 1, detail=True)
    # Some writers mark each folder of a bucket with an empty object, which is listed as a file.
    folders = {str(up) for name in found for up in PurePosixPath(name).parents}
    return {
        name: info
        for name, info in found.items()
        if info["type"] != "directory" and not name.endswith("/") and name not in folders
    }


def _list_local(location: Location, nested: bool) -> Listing:
    # fsspec enters no linked folder, and glob.glob goes round a loop until the system stops it.
    path = Path(location.filesystem()[1])
    parts = list(path.parts[1:])
    if nested:
        parts.append("**")
    elif path.is_dir():
        parts.append("*")
    matches = dict.fromkeys(_matches(Path(path.anchor), parts))
    files = [match for match in matches if not match.is_dir()]
    # A link such as `latest` must not double the files of a folder that is listed anyway.
    real = {folder: folder.resolve() for folder in sorted({file.parent for file in files})}
    names: dict[Path, Path] = {}
    for folder in sorted(real, key=_count_links):
        names.setdefault(real[folder], folder)
    return {file.as_posix(): {} for file in files if names[real[file.parent]] == file.parent}


def _count_links(folder: Path) -> int:
    return sum(each.is_symlink() for each in (folder, *folder.parents))


def _matches(path: Path, parts: list[str]) -> Iterator[Path]:
    if not parts:
        yield path
        return
    part, *rest = parts
    if part == "**":
        yield from _matches(path, rest)
        for child in _children(path):
            yield from _matches(child, parts)
    elif os.path.lexists(path / part):  # a name may hold brackets
        yield from _matches(path / part, rest)
    elif WILDCARD.search(part):
        for child in _children(path):
            if fnmatchcase(child.name, part):
                _check_link(child, rest)
                yield from _matches(child, rest)


def _children(folder: Path) -> list[Path]:
    children = folder.iterdir() if folder.is_dir() else ()
    return [child for child in children if not leads_back(child)]


def leads_back(path: Path) -> bool:
    """Whether it links to a folder on the way to it, or to one above those."""
    if not (path.is_symlink() and path.is_dir()):
        return False
    return any(parent.resolve().is_relative_to(path.resolve()) for parent in path.parents)


def _check_link(path: Path, rest: list[str]) -> None:
    """A dead link to a file fails when it is opened, but a folder's files would just be absent."""
    if rest not in ([], ["**"]) and not path.name.startswith(".") and not path.exists():
        raise PathNotFoundError(f"{path} is a link that leads nowhere. Repair or remove it.")
