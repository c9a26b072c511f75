"""Each private name of a dependency still means what `_internals.py` takes it to."""

import ast
import inspect
from pathlib import Path
from uuid import uuid4

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from dask.task_spec import Task
from distributed import Event, get_worker
from scipy.sparse import csr_array
from zarr.storage import LocalStore, MemoryStore, WrapperStore

import daskmetrics as dm
from daskmetrics import _internals
from tests.support import PATIENCE, store, wait_until


def test_zarr_stores(tmp_path):
    inner = MemoryStore()
    assert _internals.wrapped_store(WrapperStore(inner)) is inner
    assert not _internals.is_store_open(inner)
    zarr.create_array(inner, data=np.ones(3))
    assert _internals.is_store_open(inner)
    assert set(_internals.memory_store_objects(inner)) == {"zarr.json", "c/0"}

    class Spy(_internals.ReadsThroughGet, WrapperStore):
        async def get(self, key, prototype, byte_range=None):
            seen.append(key)
            return await super().get(key, prototype, byte_range)

    seen = []
    zarr.open_array(Spy(LocalStore(store(tmp_path / "a", [1, 2]), read_only=True)), mode="r")[:]
    assert "c/0" in seen


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_the_stores_behind_dask_and_xarray(tmp_path):
    xr.Dataset({"a": ("row", np.arange(9))}).to_zarr(tmp_path / "x.zarr")
    unloaded = xr.open_zarr(tmp_path / "x.zarr", chunks=None)["a"]
    assert not _internals.is_xarray_loaded(unloaded)
    assert _internals.is_xarray_loaded(unloaded.load())
    for array in (da.from_zarr(tmp_path / "x.zarr/a"), xr.open_zarr(tmp_path / "x.zarr")["a"].data):
        ((original, undecoded),) = _internals.zarr_arrays_behind(array)
        assert (original.shape, undecoded) == ((9,), True)
        assert _internals.only_reads(array)
        assert not _internals.only_reads(array + 1)


def test_dask_collections():
    array = da.ones((4, 4))
    assert _internals.has_sparse_blocks(array.map_blocks(csr_array))
    assert not _internals.has_sparse_blocks(array)
    frame = dd.from_pandas(pd.DataFrame({"a": np.arange(40) % 7}), 4)
    assert _internals.is_shuffled(frame.shuffle("a")["a"].to_dask_array())
    assert not _internals.is_shuffled(frame["a"].to_dask_array())


def test_workers(client):
    def until_cancelled(began, noticed):
        assert not _internals.is_task_cancelled(get_worker())
        began.set()
        wait_until(lambda: _internals.is_task_cancelled(get_worker()))
        noticed.set()

    began, noticed = Event(client=client), Event(client=client)
    task = client.submit(until_cancelled, began, noticed)
    assert began.wait(PATIENCE)
    task.release()
    assert noticed.wait(PATIENCE)
    assert client.submit(lambda: _internals.worker_size(get_worker())).result() == (3 * 10**9, 1)


def test_the_shuffle_transposes(client):
    array, name = np.arange(6).reshape(2, 3), f"test-{uuid4().hex}"
    sent = [Task(f"{name}-{i}", _internals.p2p_send, name, (i, 0), array[[i]]) for i in (0, 1)]
    refs = [task.ref() for task in sent]
    barrier = _internals.p2p_barrier(name, refs, ((1, 1), (3,)), ((2,), (1, 1, 1)))
    columns = [
        Task((name, j), _internals.p2p_receive, name, (0, j), barrier.ref()) for j in range(3)
    ]
    graph = {task.key: task for task in (*sent, barrier, *columns)}
    assert (np.hstack(client.get(graph, [task.key for task in columns])) == array).all()


def test_no_other_file_uses_a_private_name_of_a_dependency():
    files = set(Path(dm.__file__).parent.rglob("*.py")) - {Path(inspect.getfile(_internals))}
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    ours = {getattr(node, "name", None) or getattr(node, "id", None) for node in nodes}
    ours |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    used = {node.attr for node in attributes if node.attr[0] == "_" and node.attr[-1] != "_"}
    # Metrics are given the first through vars(), and the others are a named tuple's.
    assert used - ours == {"_definition", "_asdict", "_replace"}
