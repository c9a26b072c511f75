"""What the graph of a Dask array gives away: the stores that it reads, and shuffles of its rows."""

import re
from collections.abc import Iterator
from typing import Any

from daskmetrics._sources.base import Source

# The inner tasks of Dask's shuffles and joins. Their outputs keep their names once persisted.
_SHUFFLE = re.compile(
    r"(zpartd|shuffle-transfer|hash-join-transfer|split-\w*shuffle|inter-broadcastjoin)-"
)
_XARRAY_VIEWS = {"ImplicitToExplicitIndexingAdapter", "CopyOnWriteArray", "LazilyIndexedArray"}


def _layers(array: Any) -> dict[str, Any]:
    return dict(getattr(array.__dask_graph__(), "layers", {}))


def is_shuffled(array: Any) -> bool:
    layers = [layer for layer in _layers(array).values() if layer.is_materialized()]
    names = {key[0] for layer in layers for key in layer if isinstance(key, tuple)}
    return any(_SHUFFLE.match(str(name)) for name in names)


def stored_original(array: Any) -> Source | None:
    """The Zarr array that a Dask array merely reads, since only our reader sees absent chunks.

    For an array that is derived from some, this at least checks that their stores are there.
    """
    originals = list(_zarr_arrays(array))
    if not originals:
        return None
    from daskmetrics._sources.zarr_store import Address, ZarrNode

    stored = [ZarrNode(Address.of(original)).array() for original, _ in originals]
    read_whole = len(_layers(array)) <= 2 and array.name.startswith(("from-zarr-", "open_dataset-"))
    (_, undecoded), source = originals[0], stored[0]
    return source if read_whole and undecoded and source and source.shape == array.shape else None


def _zarr_arrays(array: Any) -> Iterator[tuple[Any, bool]]:
    """Each Zarr array in the graph, and whether its values arrive without xarray's decoding."""
    for name, layer in _layers(array).items():
        inlined = [value for value, axes in getattr(layer, "indices", ()) if axes is None]
        for value in layer.values() if name.startswith("original-") else inlined:
            undecoded = True
            while type(value).__module__.startswith("xarray.") and hasattr(value, "array"):
                undecoded &= type(value).__name__ in _XARRAY_VIEWS
                value = value.array
            if type(value).__name__ == "ZarrArrayWrapper":
                value = value.get_array()
            if hasattr(value, "store_path"):
                yield value, undecoded
