"""Telling a list of paths from a list of labels."""

import os
from pathlib import Path
from typing import Any

from daskmetrics._io.files import split_fragment
from daskmetrics._io.files.listing import WILDCARD
from daskmetrics._io.layouts import Layout, by_suffix


def layout_by_name(path: Any) -> Layout | None:
    text = split_fragment(os.fspath(path))[0]
    return by_suffix(text.partition("?")[0] if "://" in text else text)


def is_path_list(data: Any) -> bool:
    """Labels may be the names of files too, but then some of them repeat."""
    if not (isinstance(data, list | tuple) and data and isinstance(data[0], str | os.PathLike)):
        return False
    try:
        if not any(map(_may_be_path, (data[0], data[-1]))):
            return False
        if not all(isinstance(each, str | os.PathLike) for each in data):
            return False
        paths, inners = map(
            set, zip(*(split_fragment(os.fspath(each)) for each in set(data)), strict=True)
        )
    except (OSError, ValueError, RuntimeError):  # text that no path could be
        return False
    if all(inners) and layout_by_name(data[0]):
        return True
    return len(paths) == len(data) and len(inners) == 1


def _may_be_path(text: Any) -> bool:
    if not isinstance(text, str):
        return isinstance(text, os.PathLike)
    path, inner = split_fragment(text)
    is_data = bool(layout_by_name(path)) or ".zarr" in path
    if "://" in path or WILDCARD.search(path):
        return is_data or (bool(inner) and "/" in path)
    if is_data and inner:
        return True
    return (is_data or bool(inner) or "/" in path) and Path(path).expanduser().exists()
