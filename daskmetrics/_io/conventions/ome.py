"""OME-Zarr label images, at full resolution."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from daskmetrics._io.source import Node, Source, listing
from daskmetrics.errors import InputError, StorageError


def open_ome(node: Node) -> Source | None:
    attrs = node.attrs.get("ome", node.attrs)
    if "multiscales" not in attrs:
        return None
    if "image-label" not in attrs and "labels" in node.children():
        labels = listing(node.child("labels").children())
        raise InputError(f"{node.name} is an image. Pass one of {node.name}/labels: {labels}.")
    scales = attrs["multiscales"][0]
    source = node.child(scales["datasets"][0]["path"]).array()
    return source and _with_axes(source, scales)


def open_ome_level(node: Node) -> Source | None:
    """One resolution, named by its number, whose axes its group describes."""
    if not re.search(r"/s?\d+$", node.name) or (source := node.array()) is None:
        return None
    with suppress(InputError, StorageError, LookupError):
        attrs = node.parent().attrs
        return _with_axes(source, attrs.get("ome", attrs)["multiscales"][0])
    return None


def _with_axes(source: Source, scales: dict[str, Any]) -> Source:
    axes = [axis if isinstance(axis, str) else axis["name"] for axis in scales.get("axes", ())]
    return (
        replace(source, dims=tuple(map(str.lower, axes)))
        if len(axes) == len(source.shape)
        else source
    )
