"""An input that is written to during a run gives an error, never a score of two versions."""

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr

import daskmetrics as dm
from daskmetrics._recipes.checks import Checks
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


def in_parquet(folder):
    def write(values):
        pd.DataFrame({"X": list(values)}).to_parquet(folder / "a.parquet")

    write(X)
    return f"{folder}/a.parquet#X", lambda: write(X[::-1])


LAYOUTS = {
    "Zarr": in_zarr(str),
    "wrapped store": in_zarr(counted),
    "derived Dask array": in_zarr(lambda path: da.from_zarr(path) * 2),
    "memory store": in_memory_store,
    "npy": in_npy(str),
    "memory map": in_npy(lambda path: np.load(path, mmap_mode="r")[:, :2]),
    "HDF5": in_hdf5("real"),
    "virtual HDF5": in_hdf5("virtual"),
    "Parquet": in_parquet,
}


def after_the_first_pass(monkeypatch, action):
    actions = [action]
    monkeypatch.setattr(Checks, "after_pass", lambda _: actions and actions.pop()())


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_features_rewritten_between_two_passes(tmp_path, monkeypatch, layout):
    features, rewrite = LAYOUTS[layout](tmp_path)
    after_the_first_pass(monkeypatch, rewrite)
    with pytest.raises(dm.DamagedDataError, match=r"^X .*changed during the run"):
        dm.evaluate(X=features, labels_pred=LABELS, metrics="SI", checkpoint=tmp_path / "parts")
    assert not list((tmp_path / "parts").rglob("*.npz"))
    assert dm.silhouette_score(features, LABELS) < 0


def test_rewritten_labels_leave_no_row_values_behind(tmp_path, monkeypatch):
    path = store(tmp_path / "labels", LABELS)
    after_the_first_pass(
        monkeypatch, lambda: zarr.open_array(path).set_basic_selection(0, LABELS[1])
    )
    with pytest.raises(dm.DamagedDataError, match="changed during the run"):
        dm.silhouette_samples(X, path, out=tmp_path / "values")
    assert [entry.name for entry in tmp_path.iterdir()] == ["labels"]


def test_a_neighbour_in_the_same_group_may_be_written(tmp_path, monkeypatch):
    group = zarr.create_group(tmp_path / "run.zarr")
    group.create_array("X", data=X)
    after_the_first_pass(monkeypatch, lambda: group.create_array("X2", data=X))
    assert dm.silhouette_score(group["X"], LABELS) == pytest.approx(dm.silhouette_score(X, LABELS))
