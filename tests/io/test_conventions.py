"""CF decoding, against xarray's own, over a grid of encodings."""

import itertools
import warnings
from collections import Counter

import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

import daskmetrics as dm
from daskmetrics._io.opening import open_source
from tests.support import clustered

MARKERS = [
    {},
    {"_FillValue": 0},
    {"_FillValue": 100, "missing_value": [1, 2]},
    {"_FillValue": -1},
    {"missing_value": -1},
    {"missing_value": 255},
    {"missing_value": 1e20},
    {"missing_value": 1.5},
    {"missing_value": 256 + 2},
]
SIGNS = [{}, {"_Unsigned": "true"}, {"_Unsigned": "false"}]
SCALES = [{}, {"scale_factor": 0.5, "add_offset": 3.0}]


def ours(path):
    source = open_source(path, "X", "features")
    values = source.read((slice(0, source.shape[0]),), Counter())
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def encodings(dtype):
    for markers, signs, scales in itertools.product(MARKERS, SIGNS, SCALES):
        fill = markers.get("_FillValue", 0)
        if not (dtype[0] == "u" and fill < 0) and not (signs and dtype[0] == "f"):
            typed = {"_FillValue": np.dtype(dtype).type(fill)} if "_FillValue" in markers else {}
            yield markers | typed | signs | scales


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "f4"])
@pytest.mark.parametrize("layout", ["Zarr 2", "Zarr 3", "HDF5"])
def test_values_are_decoded_as_xarray_does(tmp_path, layout, dtype):
    raw = np.array([0, 1, 2, 100, -1, -128]).astype(dtype)
    dataset = xr.Dataset({f"v{n}": ("row", raw, attrs) for n, attrs in enumerate(encodings(dtype))})
    with warnings.catch_warnings(action="ignore"):
        if layout == "HDF5":
            with h5py.File(tmp_path / "a.nc", "w") as file:
                for name, variable in dataset.items():
                    file[name] = raw
                    for key, value in variable.attrs.items():  # netCDF's text has a fixed length
                        file[name].attrs[key] = (
                            np.bytes_(value) if isinstance(value, str) else [value]
                        )
            path, expected = tmp_path / "a.nc", xr.decode_cf(dataset)
        else:
            dataset.to_zarr(path := tmp_path / "a.zarr", zarr_format=int(layout[-1]))
            expected = xr.open_zarr(path).load()
    for name, variable in expected.items():
        found = ours(f"{path}#{name}")
        np.testing.assert_array_equal(found, variable.to_numpy(), str(dataset[name].attrs))


@pytest.mark.filterwarnings("ignore:Consolidated")
def test_the_fill_value_of_a_zarr_3_array_marks_nothing(tmp_path):
    attributes = {"_ARRAY_DIMENSIONS": ["row"]}
    group = zarr.create_group(tmp_path / "a.zarr")
    group.create_array("a", data=np.arange(3), dimension_names=["row"], attributes=attributes)
    np.testing.assert_array_equal(ours(tmp_path / "a.zarr/a"), xr.open_zarr(tmp_path / "a.zarr").a)


@pytest.mark.filterwarnings("ignore:Consolidated")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_row_values_join_an_xarray_store(tmp_path, zarr_format):
    X, labels, _ = clustered()
    path, arrays = tmp_path / "a.zarr", {"X": (("row", "band"), X), "zone": ("row", labels)}
    xr.Dataset(arrays).to_zarr(path, zarr_format=zarr_format)
    values = dm.silhouette_samples(path / "X", path / "zone", out=path / "fit")
    xr.testing.assert_equal(xr.open_zarr(path)["fit"], xr.DataArray(values[:], dims="row"))
