"""Rows pair by position, so inputs whose ids disagree get a warning."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import daskmetrics as dm

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.filterwarnings("error::daskmetrics.DataWarning", "ignore:.*(onsolidated|[zZ]arr)"),
]
N = 5000
FRAME = pd.DataFrame(
    {"a": np.arange(N) % 7}, pd.Index([f"cell{i}" for i in range(N)], object, name="barcode")
)


def in_anndata(frame, path):
    with anndata.settings.override(allow_write_nullable_strings=True):
        data = anndata.AnnData(obs=frame)
        (data.write_h5ad if path.endswith("h5ad") else data.write_zarr)(path)
    return f"{path}#obs/a"


def in_parquet(frame, name):
    frame.to_parquet(f"{name}.parquet", row_group_size=1000)
    return f"{name}.parquet#a"


def in_csv(frame, name):
    frame.to_csv(f"{name}.csv")
    return f"{name}.csv#a"


def in_xarray(frame, name):
    frame.to_xarray().to_zarr(f"{name}.zarr")
    return f"{name}.zarr/a"


FORMS = {
    "h5ad": lambda frame, name: in_anndata(frame, f"{name}.h5ad"),
    "AnnData in Zarr": lambda frame, name: in_anndata(frame, f"{name}.zarr"),
    "Parquet index": in_parquet,
    "Parquet column": lambda frame, name: in_parquet(frame.reset_index(), name),
    "column of another name": lambda frame, name: in_parquet(frame.reset_index(names="id"), name),
    "CSV": in_csv,
    "xarray in Zarr": in_xarray,
    "xarray": lambda frame, _: frame["a"].to_xarray(),
    "series": lambda frame, _: frame["a"],
}
ORDERS = {"reversed": np.arange(N)[::-1], "last swapped": np.r_[: N - 2, N - 1, N - 2]}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("first", ["h5ad", "Parquet index"])
def test_ids_that_disagree(first, form):
    truth = FORMS[first](FRAME, "truth")
    assert dm.phi_score(truth, FORMS[form](FRAME, "same")) == 1
    for name, order in ORDERS.items():
        with pytest.warns(dm.DataWarning, match="'cell.*same order first"):
            dm.phi_score(truth, FORMS[form](FRAME.iloc[order], name))


@pytest.mark.parametrize("save", [in_parquet, in_csv])
def test_columns_that_both_files_have(save):
    frame = FRAME.reset_index(drop=True).assign(id=np.arange(N) * 3, noise=np.arange(N) % 50)
    other = frame.assign(noise=frame.noise[::-1].to_numpy())
    assert (
        dm.phi_score(
            save(frame.assign(p=frame.id / 7), "a"), save(other.assign(p=frame.id / 9), "b")
        )
        == 1
    )
    with pytest.warns(dm.DataWarning, match="the column 'id' has '0'"):
        dm.phi_score(save(frame, "a"), save(frame[::-1].reset_index(drop=True), "b"))


def test_a_default_index_and_columns_of_one_file_never_warn():
    assert dm.phi_score(in_anndata(FRAME, "a.h5ad"), FRAME["a"].reset_index(drop=True)) == 1
    path = in_parquet(FRAME.assign(b=FRAME.a)[::-1], "a")
    assert dm.phi_score(path, "a.parquet#b") == 1


def test_a_flipped_coordinate_of_a_map():
    zones = xr.DataArray(
        np.arange(600).reshape(20, 30) // 70, {"y": np.arange(20) / 10, "x": range(30)}
    )
    zones.to_dataset(name="a").to_zarr("a.zarr")
    assert dm.phi_score("a.zarr/a", zones.T) == 1
    with pytest.warns(dm.DataWarning, match="the index 'y'"):
        dm.phi_score("a.zarr/a", zones[::-1])


def test_a_folder_that_others_read_in_another_order():
    for folder in ("t", "u"):
        FRAME.assign(month=np.arange(N) * 12 // N + 1).to_parquet(
            folder, index=False, partition_cols=["month"], basename_template="{i}.parquet"
        )
    with pytest.warns(dm.DataWarning, match="month=2/0.parquet before month=10/"):
        dm.phi_score("t#a", pd.read_parquet("t")["a"].to_numpy())
    with warnings.catch_warnings(action="error"):
        dm.phi_score("t#a", "t#month")
        assert dm.phi_score("t#a", "u#a") == 1


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("level", ["", "/0"])
@pytest.mark.parametrize("axes", ["xyz", "tyxz", "yzx"])
def test_ome_axes_in_another_order(axes, level):
    volume = np.random.default_rng(0).integers(5, size=(1, 6, 6, 6))
    for name in ("zyx", axes):
        group = zarr.create_group(f"{name}.zarr")
        group.create_array("0", data=np.einsum(f"tzyx->{name}", volume).copy())
        scales = {"axes": [{"name": axis} for axis in name], "datasets": [{"path": "0"}]}
        group.attrs["ome"] = {"image-label": {}, "multiscales": [scales]}
    assert dm.phi_score(f"zyx.zarr{level}", f"{axes}.zarr{level}") == 1


@pytest.mark.parametrize(
    ("stored", "held"),
    [
        (range(1, 21), range(20)),
        (pd.date_range("2020", periods=20), pd.date_range("2020", periods=20)),
        ([f"{5 * row:04}" for row in range(20)], range(0, 100, 5)),
    ],
    ids=["R's row names", "dates", "leading zeros"],
)
def test_ids_that_are_only_spelt_differently(stored, held):
    frame = FRAME[:20]
    assert dm.phi_score(in_csv(frame.set_axis(stored), "a"), frame["a"].set_axis(held)) == 1


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_product([list("abcd"), range(5)]),
        pd.Index(4_500_000.25 + 0.3 * np.arange(20)),
        pd.Index([pd.NA, *"abcdefghijklmnopqrs"], "string"),
    ],
    ids=["two levels", "fine coordinates", "a gap"],
)
def test_other_kinds_of_index(index):
    frame = FRAME[:20].set_axis(index)
    for first in (in_parquet(frame, "a"), frame["a"]):
        with pytest.warns(dm.DataWarning, match="same order first"):
            dm.phi_score(first, frame["a"][::-1])
