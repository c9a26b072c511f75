"""Removing and copying many files by their exact names.

fsspec's `rm` and `copy` take `[`, `*` and `?` in a name for a pattern, and so reach other files.
"""

import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from daskmetrics._io.files.location import Location

_REQUESTS_AT_ONCE = 16


def remove_tree(folder: Location) -> None:
    """Remove a folder and all that it holds, if it is there."""
    if folder.is_local:
        if Path(folder.url).is_symlink():
            Path(folder.url).unlink()
        elif Path(folder.url).exists():
            shutil.rmtree(folder.url)
        return
    filesystem, path = folder.filesystem()
    _for_each(filesystem.rm_file, filesystem.find(path))
    # Some file systems keep empty folders. A name without a slash is a bucket, which stays.
    for name in sorted(filesystem.find(path, withdirs=True), reverse=True):
        if "/" in name.strip("/"):
            with suppress(OSError):
                filesystem.rmdir(name)


def copy_files(filesystem: Any, sources: Iterable[str], targets: Iterable[str]) -> None:
    _for_each(filesystem.cp_file, sources, targets)


def _for_each(request: Callable[..., object], *arguments: Iterable[str]) -> None:
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(request, *arguments))
