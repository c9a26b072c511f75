"""Every private name of a dependency that is relied on. A test fails when one of them moves."""

import itertools
import pickle
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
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


def run_in_zarr_loop(coroutine: Any) -> Any:
    """Remote stores work only in the event loop that opened them."""
    return import_module("zarr.core.sync").sync(coroutine)


def is_xarray_loaded(data: Any) -> bool:
    return bool(getattr(data, "variable", data)._in_memory)


def netcdf_variable(item: Any) -> tuple[Any, str] | None:
    """The file's name and the path within it, if `item` is xarray's reader of a netCDF variable."""
    if type(item).__name__ not in ("H5NetCDFArrayWrapper", "NetCDF4ArrayWrapper"):
        return None
    store = item.datastore
    if not str(store.format or "NETCDF4").startswith("NETCDF4"):  # older ones have no chunks
        return None
    return store._filename, f"{store._group or ''}/{item.variable_name}"


def is_task_cancelled(worker: Any) -> bool:
    """Whether the task that the calling thread runs has been cancelled."""
    task = worker.state.tasks.get(worker.get_current_task())
    return task is not None and task.state == "cancelled"


def p2p_barrier(name: str, sent: Sequence[Any], old_chunks: Any, new_chunks: Any) -> Any:
    """The task that follows all `p2p_send` of a rechunk, and comes before all `p2p_receive`.

    `rechunk(method="p2p")` has the same tasks, but would show Dask no true size of what it
    received, so that those results would be moved about and never spilled.
    """
    core, rechunk = (import_module(f"distributed.shuffle.{m}") for m in ("_core", "_rechunk"))
    disk = import_module("dask").config.get("distributed.p2p.storage.disk")
    spec = rechunk.ArrayRechunkSpec(id=name, old=old_chunks, new=new_chunks, disk=disk)
    return core.P2PBarrierTask(core.barrier_key(name), core.p2p_barrier, name, *sent, spec=spec)


def p2p_send(name: str, index: tuple[int, ...], chunk: Any) -> Any:
    return import_module("distributed.shuffle._rechunk").rechunk_transfer(chunk, name, index)


def p2p_receive(name: str, index: tuple[int, ...], barrier: Any) -> Any:
    return import_module("distributed.shuffle._rechunk").rechunk_unpack(name, index, barrier)


def worker_size(worker: Any) -> tuple[int | None, int]:
    """The worker's memory limit and its number of threads."""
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


def has_opaque_blocks(array: Any) -> bool:
    """Whether some of a Dask array's blocks come from `from_delayed`."""
    return any(name.startswith("from-value-") for name in _layers(array))


def regions_read(array: Any, shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """The blocks that a Dask array takes from array-like objects of this shape."""
    keys = {(array.name, *place) for place in itertools.product(*map(range, array.numblocks))}
    graph = array.__dask_graph__()
    if not hasattr(graph, "layers"):
        return []
    return [
        slices[key[1:]]
        for layer in graph.cull(keys).layers.values()
        for slices in getattr(layer, "io_deps", {}).values()
        if type(slices).__name__ == "ArraySliceDep" and tuple(map(sum, slices.chunks)) == shape
        for key in layer.get_output_keys()
    ]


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


@contextmanager
def compiling_for(cpu: str, features: str) -> Iterator[None]:
    """numba compiles for this processor meanwhile. Its settings would hold for users' code too."""
    context = _numba_context()
    with import_module("numba.core.compiler_lock").global_compiler_lock:
        usual, context._internal_codegen = context._internal_codegen, _code_generator(cpu, features)
        try:
            yield
        finally:
            context._internal_codegen = usual


@cache
def _numba_context() -> Any:
    context = import_module("numba.core.registry").cpu_target.target_context
    with import_module("numba.core.compiler_lock").global_compiler_lock:
        context.refresh()
    return context


@cache
def _code_generator(cpu: str, features: str) -> Any:
    usual = import_module("numba.core.codegen").JITCPUCodegen
    choices = {"_get_host_cpu_name": lambda _: cpu, "_get_host_cpu_features": lambda _: features}
    return type("Generator", (usual,), choices)("daskmetrics")


def lean_options(*, allocates: bool) -> dict[str, bool]:
    """They spare numba a wrapper for C, and the counting of references to arrays."""
    return {"no_cfunc_wrapper": True, "_nrt": allocates}


def kernel_to_bytes(compiled: Any) -> bytes:
    return bytes(import_module("numba.core.serialize").dumps(compiled._reduce()))


def kernel_from_bytes(code: bytes) -> Any:
    kind, context = import_module("numba.core.compiler").CompileResult, _numba_context()
    with import_module("numba.core.compiler_lock").global_compiler_lock:
        return kind._rebuild(context, *pickle.loads(code))


def in_place_of_signature(compiled: Any, types: tuple[Any, ...]) -> Any:
    """The same machine code, which a dispatcher then calls for arguments of other types."""
    return compiled._replace(signature=compiled.signature.replace(args=types))
