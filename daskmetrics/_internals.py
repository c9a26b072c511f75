"""Every private name of a dependency that is relied on. A test fails when one of them moves."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# The inner tasks of Dask's shuffles and joins. Their outputs keep their names once persisted.
_SHUFFLE = re.compile(
    r"(zpartd|shuffle-transfer|hash-join-transfer|split-\w*shuffle|inter-broadcastjoin)-"
)
_XARRAY_VIEWS = {"ImplicitToExplicitIndexingAdapter", "CopyOnWriteArray", "LazilyIndexedArray"}


class ReadsThroughGet:
    """A base for a Zarr store whose `get` must see every read."""

    _supports_sync_io = False


def wrapped_store(wrapper: Any) -> Any:
    return wrapper._store


def is_store_open(store: Any) -> bool:
    return bool(store._is_open)


def memory_store_objects(store: Any) -> Mapping[str, Any]:
    objects: Mapping[str, Any] = store._store_dict
    return objects


def is_xarray_loaded(data: Any) -> bool:
    return bool(getattr(data, "variable", data)._in_memory)


def is_task_cancelled(worker: Any) -> bool:
    """Of the task that the calling thread runs."""
    task = worker.state.tasks.get(worker.get_current_task())
    return task is not None and task.state == "cancelled"


def worker_size(worker: Any) -> tuple[int | None, int]:
    """Its memory limit and its threads."""
    return worker.memory_manager.memory_limit, worker.state.nthreads


def has_sparse_blocks(array: Any) -> bool:
    return hasattr(array._meta, "tocsr")


def _layers(array: Any) -> dict[str, Any]:
    return dict(getattr(array.__dask_graph__(), "layers", {}))


def is_shuffled(array: Any) -> bool:
    layers = [layer for layer in _layers(array).values() if layer.is_materialized()]
    names = {key[0] for layer in layers for key in layer if isinstance(key, tuple)}
    return any(_SHUFFLE.match(str(name)) for name in names)


def only_reads(array: Any) -> bool:
    """Whether a Dask array is a stored one as Dask or xarray opened it."""
    return len(_layers(array)) <= 2 and array.name.startswith(("from-zarr-", "open_dataset-"))


def zarr_arrays_behind(array: Any) -> Iterator[tuple[Any, bool]]:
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
