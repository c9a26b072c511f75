"""From a path, a URL, a pattern or a list of those to the source that reads it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from daskmetrics._io import layouts
from daskmetrics._io.files import Location, RangedFile, StorageOptions, split_fragment
from daskmetrics._io.files.listing import WILDCARD, is_pattern, list_matches
from daskmetrics._io.hdf5.datasets import Hdf5Node
from daskmetrics._io.images.formats import open_png, open_tiff
from daskmetrics._io.images.sets import open_image_set
from daskmetrics._io.layouts import Layout
from daskmetrics._io.nodes import open_node
from daskmetrics._io.npy import open_npy
from daskmetrics._io.parts import finding
from daskmetrics._io.parts.concatenated import concatenate_arrays
from daskmetrics._io.parts.finding import Files
from daskmetrics._io.row_ids import Origin
from daskmetrics._io.source import Node, Purpose, Source, listing
from daskmetrics._io.versions import identity
from daskmetrics.errors import InputError, PathNotFoundError


def _parse(text: str, options: StorageOptions) -> tuple[Location, str]:
    path, inner = split_fragment(text)
    if not path:
        raise InputError("The path is empty. Name an array, such as run.zarr/labels.")
    return Location.parse(path, options), inner


def open_path(text: str, purpose: Purpose, options: StorageOptions) -> Source:
    location, inner = _parse(text, options)
    if _is_zarr(location, inner):
        if _names_stores(location):
            return _open_stores(location, inner, purpose)
        if is_pattern(location) and (names := named_paths(text, options)):
            raise InputError(
                f"{location} names the members {listing(list(names))}. Pick one, or call compare "
                "to score each. If their rows follow each other, pass a list of their paths."
            )
        return open_node(_zarr_node(location, inner), purpose)
    may_be_images = layouts.by_suffix(location.url) in (None, "png", "tiff") and not inner
    if may_be_images and (images := open_image_set(location)):
        return images
    return _open_files(*_find(location, inner), inner, purpose)


def open_path_list(texts: Sequence[Any], purpose: Purpose, options: StorageOptions) -> Source:
    locations, inners = zip(*(_parse(os.fspath(text), options) for text in texts), strict=True)
    if len(set(inners)) > 1:
        raise InputError(
            f"The files' rows follow each other, but they name {listing(sorted(set(inners)), 3)} "
            "after #. Name the same in each. To score several clusterings, call compare."
        )
    if _is_zarr(locations[0], inners[0]):
        return _open_zarr_parts(finding.name_of_list(locations), locations, inners[0], purpose, "")
    files = finding.find_listed(locations)
    return _open_files(files, _layout(files, inners[0]), inners[0], purpose)


@dataclass(frozen=True)
class TableColumns:
    """The columns that a path names, which can be opened one by one."""

    name: str
    names: list[str]
    is_text: bool
    open: Callable[[str, Purpose], Source]


def table_columns(paths: Any, options: StorageOptions, every: bool = False) -> TableColumns | None:
    """None if the path, or the list of paths, is that of an array.

    With `every`, a path that names no column stands for all.
    """
    texts = [paths] if (is_one := isinstance(paths, str | os.PathLike)) else paths
    locations, inners = zip(*(_parse(os.fspath(text), options) for text in texts), strict=True)
    if len(set(inners)) > 1 or _is_zarr(locations[0], inner := inners[0]):
        return None
    files = finding.find_files(locations[0]) if is_one else finding.find_listed(locations)
    if (layout := _layout(files, inner)) not in layouts.TABLES:
        return None
    from daskmetrics._io.tables.columns import column_names

    name, inner = f"{files.name}#{inner}".rstrip("#"), inner or "*" * every
    return TableColumns(
        name,
        column_names(files, layout, inner),
        layout == "text",
        lambda name, purpose: _open_columns(files, layout, inner, purpose, name),
    )


def named_paths(text: str, options: StorageOptions) -> dict[str, str]:
    """The path of each column, or member of a group, if the text is a pattern of those."""
    location, inner = _parse(text, options)
    last = (inner or location.url).rpartition("/")[2]
    if not re.search(r"[*?\[,]|^@\d+-", inner or last):
        return {}
    is_zarr = _is_zarr(location if inner else location.parent, "")
    if not inner and (not is_zarr or last.endswith(".zarr") or _has_metadata(location, "")):
        return {}  # it names files or stores, or one array
    group, start = inner.rpartition("/")[0], text.rpartition(last)
    if is_zarr:
        store = location if inner else location.parent
        store = _matching_stores(store)[0] if _names_stores(store) else store
        names = _members(_zarr_node(store, group), last)
    elif (found := _find(location, inner))[1] == "hdf5":
        names = _members(Hdf5Node(found[0].parts[0].file, group), last)
    elif found[1] in layouts.TABLES:
        from daskmetrics._io.tables.columns import column_names

        names, last, start = column_names(*found, inner), inner, text.rpartition(inner)
    else:
        return {}
    return {} if names == [last] else {name: f"{start[0]}{name}{start[2]}" for name in names}


def _members(group: Node, pattern: str) -> list[str]:
    names = [name for name in group.children() if name != group.attrs.get("_index")]
    parts = [pattern] if pattern in names else [part.strip() for part in pattern.split(",")]
    found = [[name for name in names if name == p or fnmatchcase(name, p)] for p in parts]
    if not all(found):
        raise PathNotFoundError(f"{group.name} has no member {pattern}. It has {listing(names)}.")
    return list(dict.fromkeys(n for some in found for n in sorted(some, key=finding.natural)))


def _is_zarr(location: Location, inner: str) -> bool:
    if layouts.by_suffix(location.url):
        return False
    if re.search(r"\.(zarr|zip)(/|$)", location.url, re.IGNORECASE):
        return True
    return _has_metadata(location, inner)


def _has_metadata(location: Location, inner: str) -> bool:
    filesystem, path = location.filesystem()
    folders = [path, f"{path}/{inner}"] if inner and not WILDCARD.search(inner) else [path]
    with location.failures(f"open {location}"):
        names = ("zarr.json", ".zgroup", ".zarray")
        return any(filesystem.exists(f"{folder}/{name}") for folder in folders for name in names)


def _zarr_node(location: Location, inner: str) -> Node:
    from daskmetrics._io.zarr.store import open_zarr

    try:
        return open_zarr(location, inner)
    except PathNotFoundError:
        layouts.refuse_icechunk(location)
        raise


def _names_stores(location: Location) -> bool:
    return bool(re.search(r"[*?\[].*\.zarr(/|$)", location.url)) and is_pattern(location)


def _matching_stores(pattern: Location) -> list[Location]:
    if not (found := sorted(list_matches(pattern), key=lambda each: finding.natural(each.url))):
        raise PathNotFoundError(f"{pattern} matches nothing. Check the path.")
    return found


def _open_stores(pattern: Location, inner: str, purpose: Purpose) -> Source:
    found = _matching_stores(pattern)
    doubt = finding.doubt_order(list(map(str, found)))
    return _open_zarr_parts(str(pattern), found, inner, purpose, doubt)


def _open_zarr_parts(
    name: str, stores: Sequence[Location], inner: str, purpose: Purpose, doubt: str
) -> Source:
    parts = [open_node(_zarr_node(store, inner), purpose) for store in stores]
    roots = [replace(store, url=re.sub(r"(?<=\.zarr)/.*", "", store.url)) for store in stores]
    files = finding.differing(list(map(str, roots)))
    origin = Origin(" ".join(map(identity, roots)), tuple, files, doubt)
    return concatenate_arrays(f"{name}#{inner}".rstrip("#"), parts, purpose, origin)


def _find(location: Location, inner: str) -> tuple[Files, Layout]:
    if ".lance" in location.url and not layouts.by_suffix(location.url):  # it may end in a column
        layouts.refuse_other_kind(location)
    try:
        files = finding.find_files(location)
        return files, _layout(files, inner)
    except PathNotFoundError:
        if not layouts.by_suffix(location.url) and not is_pattern(location):
            _zarr_node(location, "")  # its error tells what is there instead
        raise


def _layout(files: Files, inner: str) -> Layout:
    finding.refuse_mixed(files)
    each = [part.file for part in files.parts]
    file = next((file for file in each if layouts.by_suffix(file.location.url)), each[0])
    if layout := layouts.layout_of(file, names_column=bool(inner)):
        return layout
    raise (InputError if files.is_one_file else PathNotFoundError)(
        f"{file.location} is not in a known layout. Those are Zarr, Parquet, Arrow, NumPy, HDF5, "
        "TIFF, PNG and text. If it is a text table, add # and a column."
    )


def _open_files(files: Files, layout: Layout, inner: str, purpose: Purpose) -> Source:
    if layout in layouts.TABLES:
        opener = partial(_open_columns, files, layout, inner)
        return replace(opener(purpose, inner), sibling=partial(opener, "labels"))
    parts = [_open_array(part.file, layout, inner, purpose) for part in files.parts]
    if files.is_one_file:
        return parts[0]
    names = finding.differing([str(part.file.location) for part in files.parts])
    origin = Origin(files.identity, tuple, names, files.doubt)
    return concatenate_arrays(f"{files.name}#{inner}".rstrip("#"), parts, purpose, origin)


def _open_columns(
    files: Files, layout: Layout, beside: str, purpose: Purpose, asked: str
) -> Source:
    """`beside` names the columns that the user gave with the path."""
    if layout == "text" and files.is_one_file:
        from daskmetrics._io.csv.columns import open_csv

        return open_csv(files.parts[0].file, asked, purpose, beside)
    from daskmetrics._io.tables.columns import open_table

    return open_table(files, layout, asked, purpose, beside)


def _open_array(file: RangedFile, layout: Layout, inner: str, purpose: Purpose) -> Source:
    if layout == "hdf5":
        return open_node(Hdf5Node(file, inner), purpose)
    if layout == "tiff":
        return open_tiff(file.location, inner)
    if inner:
        raise InputError(
            f"{file.location} is one array, with no member or column {inner!r}. Remove what "
            "follows #, or save that column as a file of its own."
        )
    return open_npy(file) if layout == "npy" else open_png(file.location)
