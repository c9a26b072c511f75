"""An input that is written to during a run gives an error, never a score of two versions."""

from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr

import daskmetrics as dm
from tests.support import clustered, counted, store

X, LABELS, _ = clustered()
pytestmark = pytest.mark.usefixtures("small_blocks")


def in_zarr(opened):
    def layout(folder):
        path = store(folder / "X", X)
        return opened(path), lambda: zarr.open_array(path).set_basic_selection(..., X[::-1])

    return layout


def in_memory_store(folder):
    array = zarr.create_array({}, data=X, chunks=(50, 3))
    return array, lambda: array.set_basic_selection(..., X[::-1])


def in_npy(opened):
    def layout(folder):
        np.save(folder / "X.npy", X)
        return opened(folder / "X.npy"), lambda: np.save(folder / "X.npy", X[::-1])

    return layout


def in_hdf5(name):
    def layout(folder):
        def write(values):
            with h5py.File(folder / "real.h5", "w") as file:
                file["X"] = values

        write(X)
        with h5py.File(folder / "virtual.h5", "w") as file:
            view = h5py.VirtualLayout(X.shape, X.dtype)
            view[:] = h5py.VirtualSource(str(folder / "real.h5"), "X", X.shape)
            file.create_virtual_dataset("X", view)
        return f"{folder}/{name}.h5#X", lambda: write(X[::-1])

    return layout


def in_parquet(opened):
    def layout(folder):
        def write(values):
            columns = {"X": list(values), "a": values[:, 0], "b": values[:, 1]}
            pd.DataFrame(columns).to_parquet(folder / "a.parquet")

        write(X)
        return opened(folder / "a.parquet"), lambda: write(X[::-1])

    return layout


def with_a_dead_link(path):
    Path(path, "link").symlink_to("nowhere")
    return path


LAYOUTS = {
    "Zarr": in_zarr(str),
    "wrapped store": in_zarr(counted),
    "derived Dask array": in_zarr(lambda path: da.from_zarr(path) * 2),
    "memory store": in_memory_store,
    "npy": in_npy(str),
    "memory map": in_npy(lambda path: np.load(path, mmap_mode="r")[:, :2]),
    "HDF5": in_hdf5("real"),
    "virtual HDF5": in_hdf5("virtual"),
    "Parquet": in_parquet(lambda path: f"{path}#X"),
    "Dask frame": in_parquet(lambda path: dd.read_parquet(path, columns=["a", "b"])),
    "fused Dask array": in_zarr(lambda path: dask.optimize(da.from_zarr(path) * 2)[0]),
    "dead link": in_zarr(with_a_dead_link),
}


def after_the_first_pass(internals, action):
    actions = [action]
    internals.after_each_pass(lambda: actions and actions.pop()())


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_features_rewritten_between_two_passes(tmp_path, internals, layout):
    features, rewrite = LAYOUTS[layout](tmp_path)
    after_the_first_pass(internals, rewrite)
    with pytest.raises(dm.DamagedDataError, match=r"^X .*changed during the run"):
        dm.evaluate(X=features, labels_pred=LABELS, metrics="SI", checkpoint=tmp_path / "parts")
    assert not list((tmp_path / "parts").rglob("*.npz"))
    assert dm.silhouette_score(features, LABELS) < 0


def test_rewritten_labels_leave_no_row_values_behind(tmp_path, internals):
    path = store(tmp_path / "labels", LABELS)
    after_the_first_pass(internals, lambda: zarr.open_array(path).set_basic_selection(0, LABELS[1]))
    with pytest.raises(dm.DamagedDataError, match="changed during the run"):
        dm.silhouette_samples(X, path, out=tmp_path / "values")
    assert [entry.name for entry in tmp_path.iterdir()] == ["labels"]


def test_hdf5_behind_a_dask_array(tmp_path, internals):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["X"] = X
        file.flush()
        after_the_first_pass(internals, lambda: (file["X"].write_direct(-X), file.flush()))
        with pytest.raises(dm.DamagedDataError, match="changed during the run"):
            dm.davies_bouldin_score(da.from_array(file["X"], (50, 3)), LABELS)


def test_a_change_of_rights_is_no_rewrite(tmp_path, internals):
    np.save(tmp_path / "X.npy", X)
    after_the_first_pass(internals, lambda: (tmp_path / "X.npy").chmod(0o400))
    assert dm.silhouette_score(tmp_path / "X.npy", LABELS) > 0


def test_a_neighbour_in_the_same_group_may_be_written(tmp_path, internals):
    group = zarr.create_group(tmp_path / "run.zarr")
    group.create_array("X", data=X)
    after_the_first_pass(internals, lambda: group.create_array("X2", data=X))
    assert dm.silhouette_score(group["X"], LABELS) == pytest.approx(dm.silhouette_score(X, LABELS))
