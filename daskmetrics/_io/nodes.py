"""An array or group in Zarr or HDF5 as a source, by the conventions that it follows."""

from dataclasses import replace
from functools import partial

from daskmetrics._io.conventions.anndata import (
    Categorical,
    anndata_origin,
    frame_of,
    index_of,
    open_anndata,
)
from daskmetrics._io.conventions.ome import open_ome, open_ome_level
from daskmetrics._io.conventions.times import with_times
from daskmetrics._io.conventions.xarray import open_xarray
from daskmetrics._io.source import Node, Purpose, Source, listing
from daskmetrics.errors import InputError

# Each returns None for a node that is not its own.
_CONVENTIONS = (open_anndata, open_ome, open_ome_level, open_xarray)


def open_node(node: Node, purpose: Purpose) -> Source:
    source = next(filter(None, (opener(node) for opener in _CONVENTIONS)), None)
    if source is None:
        raise InputError(
            f"{node.name} is a group, not an array. Add one of its members to the path: "
            f"{listing(node.children())}."
        )
    if purpose == "features" and isinstance(source, Categorical):
        raise InputError(
            f"{node.name} is categorical, and its codes are no distances. Pass numeric features "
            "as X, or encode the column one-hot."
        )
    source = with_times(node, source) if purpose == "labels" else source
    return replace(
        source, origin=source.origin or anndata_origin(node), sibling=partial(_open_sibling, node)
    )


def _open_sibling(node: Node, name: str) -> Source:
    group = frame_of(node) or node.parent()
    if name == "index" and (index := index_of(group)):
        return index[1]
    return open_node(group.child(name), "labels")
