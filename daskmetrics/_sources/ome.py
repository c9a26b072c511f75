"""OME-Zarr label images, at full resolution."""

from daskmetrics._sources.base import Node, Source, listing
from daskmetrics.errors import InputError


def open_ome(node: Node) -> Source | None:
    attrs = node.attrs.get("ome", node.attrs)
    if "multiscales" not in attrs:
        return None
    if "image-label" not in attrs and "labels" in node.children():
        labels = listing(node.child("labels").children())
        raise InputError(f"{node.name} is an image. Pass one of {node.name}/labels: {labels}.")
    return node.child(attrs["multiscales"][0]["datasets"][0]["path"]).array()
