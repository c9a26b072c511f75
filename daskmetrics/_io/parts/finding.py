"""Which files make up an input, and in which order."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from daskmetrics._io.files import Location, RangedFile
from daskmetrics._io.files.listing import WILDCARD, Listing, is_pattern, list_files
from daskmetrics._io.layouts import by_suffix
from daskmetrics._io.parts import bookkeeping
from daskmetrics._io.parts.delta import live_files
from daskmetrics._io.parts.partitions import parse_partitions
from daskmetrics._io.versions import identity, pin, remembered
from daskmetrics.errors import InputError, PathNotFoundError

# Hidden files and folders are not data, but a partition's name may begin with an underscore.
_NOT_DATA = re.compile(
    r"(^|/)(\.|_[^/=]*(/|$)|(readme|licen[cs]e)(\.\w+)?$)|\.(md|json|ya?ml|crc|log|bak)$|_\$folder\$$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Part:
    file: RangedFile
    partition: dict[str, Any]
    """The columns that have one value in all its rows, and are not stored in it."""


@dataclass(frozen=True)
class Files:
    name: str
    identity: str
    """All paths to these files share it."""
    parts: list[Part]
    watched: list[Location]
    """Where a rewrite would show."""
    doubt: str = ""
    """Why another reader may give the rows in another order."""
    is_delta: bool = False
    is_one_file: bool = False
    """Whether the user named a file, and no folder, pattern or list."""


def find_files(location: Location) -> Files:
    files = remembered("files", location, partial(_find_files, location))
    pin(location, files.watched)
    return files


def find_listed(locations: Sequence[Location]) -> Files:
    """The files of several paths, in the order of their list."""
    each = list(map(find_files, locations))
    return Files(
        name=name_of_list(locations),
        identity=" ".join(files.identity for files in each),
        parts=[part for files in each for part in files.parts],
        watched=[location for files in each for location in files.watched],
        doubt=next((files.doubt for files in each if files.doubt), ""),
        is_delta=all(files.is_delta for files in each),
    )


def name_of_list(locations: Sequence[Location]) -> str:
    first, *others = locations
    return f"[{first} and {len(others):,} more]" if others else str(first)


def _find_files(location: Location) -> Files:
    filesystem, path = location.filesystem()
    pattern, folder = is_pattern(location), location
    while pattern and WILDCARD.search(folder.url):
        folder = folder.parent
    found = partial(Files, str(location), identity(location))
    with location.failures(f"open {location}"):
        if not pattern and (location.is_http or not filesystem.isdir(path)):
            return found([Part(RangedFile.of(location), {})], [location], is_one_file=True)
        root = bookkeeping.table_root(folder)
        infos = _within(root, location)
        around = set(infos) | (set() if root == location else bookkeeping.records(root))
        ups = {str(up) for name in infos if pattern for up in PurePosixPath(name).parents[:-1]}
        around |= {f"{up}/{name}" for up in ups for name in bookkeeping.records(root / up)}
    is_delta = any(name.startswith("_delta_log/") for name in around)
    bookkeeping.check_folder(root, around, is_delta)
    if is_delta:
        parts = _delta_parts(root, location, infos)
        doubt = "is a Delta table, whose files have no fixed order" if len(parts) > 1 else ""
        return _refuse_empty(found(parts, [], doubt, is_delta=True))
    names = _data_files(bookkeeping.of_data_set(root, list(infos)))
    bookkeeping.check_numbering(root, names, is_whole=not pattern)
    partitions = zip(names, parse_partitions(names), strict=True)
    parts = [Part(RangedFile.of(root / name, infos[name]), values) for name, values in partitions]
    watched = [part.file.location for part in parts] if pattern else [location]
    return _refuse_empty(found(parts, watched, doubt_order(names)))


def _within(root: Location, location: Location) -> Listing:
    top = f"{root.filesystem()[1].rstrip('/')}/"
    return {name.removeprefix(top): info for name, info in list_files(location).items()}


def _data_files(names: list[str]) -> list[str]:
    names = [name for name in names if not _NOT_DATA.search(name)]
    if any(
        by_suffix(name) not in (None, "text") for name in names
    ):  # beside those, a .txt file is a note
        names = [name for name in names if not name.endswith(".txt")]
    return sorted(names, key=natural)


def _delta_parts(root: Location, location: Location, infos: Listing) -> list[Part]:
    live = remembered("log", root, partial(live_files, root))
    if root != location:
        infos = _within(root, location)  # anew, since the log may name files written meanwhile
        live = {name: values for name, values in live.items() if name in infos}
    return [Part(RangedFile.of(root / name, infos.get(name)), live[name]) for name in live]


def _refuse_empty(files: Files) -> Files:
    if not files.parts:
        raise PathNotFoundError(f"{files.name} holds no data files. Check the path.")
    return files


def refuse_mixed(files: Files) -> None:
    """Leaving out either kind might lose rows, and reading both might double them."""
    paths = [PurePosixPath(str(part.file.location)) for part in files.parts]
    kinds = {by_suffix(path.name): path for path in paths if path.suffix}
    stored = set(paths)
    copies = [
        (path, path.with_suffix(""))
        for path in paths
        if path.suffix and path.with_suffix("") in stored
    ]
    if len(kinds) > 1 or copies:
        first, second = copies[0] if copies else list(kinds.values())[:2]
        raise InputError(
            f"{files.name} holds files of several kinds, such as {first.name} and {second.name}. "
            f"Name those to read with a pattern, as *{second.suffix}."
        )


def natural(name: str) -> list[Any]:
    """Sorts part.2 before part.10, the order in which they were written."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def doubt_order(names: list[str]) -> str:
    for ours, theirs in zip(names, sorted(names), strict=True):
        if ours != theirs:
            return (
                f"is read in natural order, with {ours} before {theirs}, but pandas, polars, "
                "DuckDB and a sorted list have them the other way round"
            )
    return ""


def differing(names: Sequence[str]) -> tuple[str, ...]:
    """What tells the names apart, which emb_1, emb_2 and ids_1, ids_2 have in common."""
    start = _common_length(names)
    end = _common_length([name[start:][::-1] for name in names])
    return tuple(name[start : len(name) - end] for name in names)


def _common_length(texts: Sequence[str]) -> int:
    return len(
        list(takewhile(lambda pair: pair[0] == pair[1], zip(min(texts), max(texts), strict=False)))
    )
