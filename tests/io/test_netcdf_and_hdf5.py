"""netCDF's text, and HDF5 datasets that are already open."""

import contextlib
import io

import anndata
import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import daskmetrics as dm
from tests.support import clustered

pytestmark = pytest.mark.usefixtures("here", "small_blocks")
X, TRUE, PRED = clustered()
NAMES = np.array(["forest", "fen", "Wüste", "unknown"])


def saved(layout, values, **encoding):
    dataset = xr.Dataset({"a": (("y", "x")[: values.ndim], values)})
    if layout == "netcdf":
        dataset.to_netcdf("a.nc", engine="h5netcdf", encoding={"a": encoding})
        return "a.nc#a"
    dataset.to_zarr("a.zarr", zarr_format=layout, encoding={"a": encoding}, consolidated=False)
    return "a.zarr/a"


@pytest.mark.filterwarnings("ignore:The data type")
@pytest.mark.parametrize("layout", ["netcdf", 2, 3])
@pytest.mark.parametrize("shape", [(200,), (10, 20)])
@pytest.mark.parametrize("as_bytes", [False, True])
def test_characters_are_read_as_text(layout, shape, as_bytes):
    texts = NAMES[TRUE].reshape(shape)
    path = saved(layout, np.char.encode(texts, "utf-8") if as_bytes else texts, dtype="S1")
    assert dm.contingency(path, PRED.reshape(shape)) == dm.contingency(NAMES[TRUE], PRED)


def test_a_map_of_letters_stays_a_map():
    letters = np.array([b"a", b"b", b"c", b"d"])[TRUE].reshape(10, 20)
    with h5netcdf.File("a.nc", "w") as file:
        file.dimensions = {"y": 10, "x": 20}
        file.create_variable("a", ("y", "x"), data=letters)
        file.create_variable("height", ("y", "x"), data=np.ones((10, 20)))
    assert dm.rand_score("a.nc#a", TRUE.reshape(10, 20)) == 1


@pytest.mark.parametrize("marker", ["unknown", ""])
def test_a_text_fill_value_is_missing(marker):
    texts = np.where(TRUE == 3, marker, NAMES[TRUE]).astype(object)
    with h5netcdf.File("a.nc", "w") as file:
        file.dimensions = {"row": 200}
        file.create_variable("a", ("row",), h5py.string_dtype(), fillvalue=marker)[:] = texts
    assert dm.contingency("a.nc#a", PRED, missing="drop").n_rows == 150


@pytest.mark.parametrize(
    ("dims", "dtype", "fill"), [(("row", "n"), "S1", b"-"), (("row",), "i4", None)]
)
def test_what_netcdf_never_wrote_is_missing(dims, dtype, fill):
    with h5netcdf.File("a.nc", "w") as file:
        file.dimensions = {"row": 200, "n": 3}
        variable = file.create_variable("a", dims, dtype, fillvalue=fill or -2147483647)
        variable[:150] = np.full((150, 3), b"a") if fill else TRUE[:150]
    if not fill:  # the C library writes no attribute for its default
        with h5py.File("a.nc", "r+") as file:
            del file["a"].attrs["_FillValue"]
    assert dm.contingency("a.nc#a", PRED, missing="drop").n_rows == 150


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("how", ["read", "written", "in memory", "file object", "replaced"])
def test_an_open_dataset_is_the_one_that_is_scored(here, how):
    (here / "other").mkdir()
    for name, labels in (("a.h5", TRUE), ("other/a.h5", PRED), ("new.h5", PRED)):
        with h5py.File(name, "w") as file:
            file["a"] = PRED if how in ("written", "in memory") else labels
    name = io.BytesIO((here / "a.h5").read_bytes()) if how == "file object" else "a.h5"
    options = {"driver": "core", "backing_store": False} if how == "in memory" else {}
    with h5py.File(name, "r" if how in ("read", "replaced") else "r+", **options) as file:
        if how == "replaced":
            (here / "new.h5").replace("a.h5")
        elif how != "read":
            file["a"][:] = TRUE
        with contextlib.chdir("other"):
            dataset = file["a"]
            assert dm.rand_score(dataset, TRUE) == 1
    with pytest.raises(dm.InputError, match="closed"):
        dm.rand_score(dataset, TRUE)


def test_a_memory_map_after_a_change_of_folder(here):
    (here / "other").mkdir()
    np.save("a.npy", TRUE)
    np.save("other/a.npy", PRED)
    mapped = np.load("a.npy", mmap_mode="r")
    with contextlib.chdir("other"):
        assert dm.rand_score(mapped, TRUE) == 1


def test_a_stored_categorical_is_no_feature():
    obs = pd.DataFrame({"zip": pd.Categorical(TRUE)}, index=np.arange(200).astype(str))
    anndata.AnnData(obs=obs).write_h5ad("a.h5ad")
    with pytest.raises(dm.InputError, match="obs/zip is categorical"):
        dm.silhouette_score("a.h5ad#obs/zip", PRED)
