"""Layouts, written by the libraries that own them."""

import subprocess
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
import zarr
from scipy import sparse

import daskmetrics as dm
from tests.support import clustered

pytestmark = [
    pytest.mark.usefixtures("small_blocks"),
    pytest.mark.filterwarnings("ignore:.*(onsolidated|[zZ]arr)"),
]
X, TRUE, PRED = clustered()
X = np.maximum(X, 0)
NAMES = np.array(["T cell", "B", "NK", "单核"])[TRUE]
GAPS = np.arange(200) % 9 == 0


def scores(**given):
    return dict(dm.evaluate(**{"X": X, "labels_true": TRUE, "labels_pred": PRED} | given))


EXPECTED = pytest.approx(scores())
WITH_GAPS = pytest.approx(scores(X=X[~GAPS], labels_true=TRUE[~GAPS], labels_pred=PRED[~GAPS]))


@pytest.fixture(scope="module", params=["zarr 2", "zarr 3", "h5ad"])
def cells(request, tmp_path_factory):
    """The start of a path into an AnnData file."""
    obs = {
        "type": pd.Categorical(NAMES, ["unused", *set(NAMES)]),
        "leiden": pd.Categorical(PRED.astype(str)),
        "text": NAMES.astype(object),
        "coded_gaps": pd.Categorical(np.where(GAPS, None, NAMES)),
        "number_gaps": pd.arrays.IntegerArray(TRUE, GAPS),
        "text_gaps": pd.array(np.where(GAPS, None, NAMES), "string"),
    }
    frame = pd.DataFrame(obs, index=pd.Index(map(str, range(200)), object))
    data = anndata.AnnData(sparse.csr_matrix(X), frame, obsm={"X_pca": X})
    data.layers["columns"] = sparse.csc_matrix(X)
    path = tmp_path_factory.mktemp("anndata") / "cells"
    with anndata.settings.override(allow_write_nullable_strings=True):
        if request.param == "h5ad":
            data.write_h5ad(f"{path}.h5ad", convert_strings_to_categoricals=False)
            return f"{path}.h5ad#"
        root = zarr.create_group(f"{path}.zarr", zarr_format=int(request.param[-1]))
        anndata.io.write_elem(root, "/", data)
    return f"{path}.zarr/"


@pytest.mark.usefixtures("scheduler")
def test_anndata(cells):
    for features, truth in (("X", "type"), ("obsm/X_pca", "text")):
        given = {"labels_true": f"{cells}obs/{truth}", "labels_pred": f"{cells}obs/leiden"}
        assert scores(X=cells + features, **given) == EXPECTED


@pytest.mark.parametrize("column", ["coded_gaps", "number_gaps", "text_gaps"])
def test_anndata_gaps_are_missing(cells, column):
    with pytest.raises(dm.InputError, match="23 missing labels"):
        scores(labels_true=f"{cells}obs/{column}")
    assert scores(labels_true=f"{cells}obs/{column}", missing="drop") == WITH_GAPS


def test_anndata_labels_keep_their_names(cells):
    table = dm.contingency(f"{cells}obs/type", f"{cells}obs/leiden", ignore_pred=[4])
    assert table == dm.contingency(NAMES[PRED != 4], PRED[PRED != 4].astype(str))


def test_anndata_mistakes(cells):
    for path, message in [("obs", "'leiden'"), ("obs/lieden", "'leiden'")]:
        with pytest.raises(dm.InputError, match=message):
            scores(labels_true=cells + path)
    with pytest.raises(dm.InputError, match="tocsr"):
        scores(X=f"{cells}layers/columns")


def test_the_writing_library_is_not_imported(cells):
    program = (
        f"import sys, daskmetrics as dm; dm.silhouette_score('{cells}X', '{cells}obs/type');"
        "sys.exit(bool({'anndata', 'xarray'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("part", "value"), [("X/indices", 3), ("X/indptr", -5), ("obs/a/codes", 9)]
)
def test_indexes_out_of_range_never_reach_a_kernel(tmp_path, part, value):
    path = tmp_path / "cells.h5ad"
    obs = pd.DataFrame({"a": pd.Categorical(TRUE)}, index=pd.Index(map(str, range(200)), object))
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(sparse.csr_matrix(X), obs).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        file[part][7] = value
    with pytest.raises(dm.DamagedDataError, match=r"cells\.h5ad"):
        dm.calinski_harabasz_score(f"{path}#X", f"{path}#obs/a")


@pytest.mark.parametrize("version", [2, 3])
def test_xarray_markers_scaling_and_axes(tmp_path, version):
    dataset = xr.Dataset(
        {
            "X": (("feature", "sample"), X.T),
            "whole": ("sample", np.where(GAPS, np.nan, TRUE)),
            "floats": ("sample", np.where(GAPS, np.nan, TRUE)),
            "pred": ("sample", PRED),
        }
    )
    encoding = {
        "X": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 5, "_FillValue": -9999},
        "whole": {"dtype": "i2", "_FillValue": -99},
        "floats": {"_FillValue": -99.0},
    }
    path = tmp_path / "a.zarr"
    dataset.to_zarr(path, zarr_format=version, encoding=encoding)
    decoded = xr.open_zarr(path)
    expected = scores(X=decoded.X.values.T[~GAPS], labels_true=TRUE[~GAPS], labels_pred=PRED[~GAPS])
    for truth in ("whole", "floats"):
        stored = {"X": path / "X", "labels_true": path / truth, "labels_pred": path / "pred"}
        opened = {key: decoded[where.name] for key, where in stored.items()}
        for given in (stored, opened):
            assert scores(**given, missing="drop") == pytest.approx(expected)


@pytest.mark.usefixtures("scheduler")
def test_npy(tmp_path):
    np.save(tmp_path / "X.npy", np.asfortranarray(X).astype(">f8"))
    np.save(tmp_path / "y.npy", NAMES[:, None])
    assert scores(X=tmp_path / "X.npy", labels_true=tmp_path / "y.npy") == EXPECTED


def test_npy_that_is_pickled_or_cut(tmp_path):
    path = tmp_path / "y.npy"
    np.save(path, NAMES.astype(object))
    with pytest.raises(dm.InputError, match="pickled"):
        scores(labels_true=path)
    np.save(path, TRUE)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(dm.DamagedDataError, match=r"y\.npy"):
        scores(labels_true=path)


TABLE = pa.table(
    {
        "name": NAMES,
        "coded": pa.array(NAMES).dictionary_encode(),
        "id": pa.array(TRUE + 2**62, mask=GAPS),
        "lists": list(X),
        "fixed": pa.FixedSizeListArray.from_arrays(X.ravel(), 3),
    }
)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("folder", [False, True])
def test_parquet(tmp_path, folder):
    path = tmp_path / ("parts" if folder else "a.parquet")
    if folder:
        path.mkdir()
        (path / "_SUCCESS").touch()
        (path / "README.md").touch()
        for part in range(13):
            pq.write_table(TABLE.slice(17 * part, 17), path / f"part.{part:02}.parquet")
    else:
        pq.write_table(TABLE, path, row_group_size=33)
    assert scores(X=f"{path}#lists", labels_true=f"{path}#name") == EXPECTED
    assert scores(X=f"{path}#fixed", labels_true=f"{path}#coded") == EXPECTED
    assert scores(labels_true=f"{path}#id", missing="drop") == WITH_GAPS


def test_parquet_mistakes(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(TABLE.append_column("ragged", pa.array([[1.0]] + [[1.0, 2]] * 199)), path)
    with pytest.raises(dm.InputError, match="'name', 'coded', 'id'"):
        scores(labels_true=f"{path}#Name")
    with pytest.raises(dm.InputError, match="different lengths"):
        scores(X=f"{path}#ragged")


@pytest.mark.parametrize(
    ("module", "path", "extra"),
    [("h5py", "a.h5ad#X", "hdf5"), ("tifffile", "a.tif", "images")],
)
def test_a_missing_extra_is_named(here, monkeypatch, module, path, extra):
    (here / path.partition("#")[0]).touch()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(dm.MissingExtraError, match=rf"daskmetrics\[{extra}\]"):
        scores(X=path)


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_categoricals_of_anndata_0_7(tmp_path, kind):
    names, codes = np.unique(NAMES, return_inverse=True)
    codes, inner = np.where(GAPS, -1, codes).astype(np.int8), "__categories/type"
    if kind == "h5ad":
        with h5py.File(tmp_path / "a.h5ad", "w") as file:
            file[f"obs/{inner}"], file["obs/type"] = names.astype(object), codes
            file["obs/type"].attrs["categories"] = file[f"obs/{inner}"].ref
    else:
        group = zarr.create_group(tmp_path / "a.zarr", zarr_format=2)
        group.create_array(f"obs/{inner}", data=names)
        group.create_array("obs/type", data=codes, attributes={"categories": inner})
    table = dm.contingency(f"{tmp_path}/a.{kind}#obs/type", PRED, missing="drop")
    assert table == dm.contingency(NAMES[~GAPS], PRED[~GAPS])


def test_missing_text_that_xarray_stored_as_empty_is_missing(tmp_path):
    xr.Dataset({"a": ("row", np.where(GAPS, None, NAMES))}).to_zarr(tmp_path / "a.zarr")
    with pytest.raises(dm.InputError, match="23 missing labels"):
        scores(labels_true=tmp_path / "a.zarr/a")
    assert scores(labels_true=tmp_path / "a.zarr/a", ignore_true="") == WITH_GAPS


def test_npy_has_no_columns(here):
    np.save("two.npy", np.stack([TRUE, PRED], 1))
    with pytest.raises(dm.InputError, match="no member or column '0'"):
        dm.phi_score("two.npy#0", "two.npy#1")


def test_hdf5_objects(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["names"] = NAMES.astype(object)
    with h5py.File(tmp_path / "a.h5") as file:
        for names in (file["names"], file["names"].asstr()):
            assert dm.contingency(names, PRED) == dm.contingency(NAMES, PRED)
