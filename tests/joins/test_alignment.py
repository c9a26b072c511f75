"""Rows pair by position, so inputs whose ids disagree are refused."""

import uuid

import anndata
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from deltalake import write_deltalake

import daskmetrics as dm
from tests.support import configured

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
    "Dask series": lambda frame, _: dd.from_pandas(frame, 3, sort=False)["a"],
}
ORDERS = {"reversed": np.arange(N)[::-1], "swapped": np.r_[:2500, 2501, 2500, 2502:N]}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("first", ["h5ad", "Parquet index"])
def test_ids_that_disagree(first, form):
    truth = FORMS[first](FRAME, "truth")
    assert dm.phi_score(truth, FORMS[form](FRAME, "same")) == 1
    for name, order in ORDERS.items():
        with pytest.raises(dm.InputError, match=r"'cell.*on= .*on=False"):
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
    with pytest.raises(dm.InputError, match="the column 'id' has '0'"):
        dm.phi_score(save(frame, "a"), save(frame[::-1].reset_index(drop=True), "b"))


def test_a_default_index_and_columns_of_one_file_pair_by_position():
    assert dm.phi_score(in_anndata(FRAME, "a.h5ad"), FRAME["a"].reset_index(drop=True)) == 1
    path = in_parquet(FRAME.assign(b=FRAME.a)[::-1], "a")
    assert dm.phi_score(path, "a.parquet#b") == 1


def test_a_flipped_coordinate_of_a_map():
    zones = xr.DataArray(
        np.arange(600).reshape(20, 30) // 70, {"y": np.arange(20) / 10, "x": range(30)}
    )
    zones.to_dataset(name="a").to_zarr("a.zarr")
    assert dm.phi_score("a.zarr/a", zones.T) == 1
    with pytest.raises(dm.InputError, match="the index 'y'"):
        dm.phi_score("a.zarr/a", zones[::-1])


def test_a_folder_that_others_read_in_another_order():
    for folder in ("t", "u"):
        FRAME.assign(month=np.arange(N) * 12 // N + 1).to_parquet(
            folder, index=False, partition_cols=["month"], basename_template="{i}.parquet"
        )
    with pytest.raises(dm.InputError, match=r"month=2/0.parquet before month=10/"):
        dm.phi_score("t#a", pd.read_parquet("t")["a"].to_numpy())
    assert dm.contingency("t#a", "t#month") == dm.contingency(FRAME.a, np.arange(N) * 12 // N + 1)
    assert dm.phi_score("t#a", "u#a") == 1
    assert dm.evaluate(labels_true="t#a", labels_pred=FRAME.a, on=False)["phi_score"] == 1


def test_a_delta_table_of_several_files_needs_ids_beside_other_inputs():
    for rows in (FRAME[:100], FRAME[100:]):
        write_deltalake("t", rows.reset_index(), mode="append")
    with pytest.raises(dm.InputError, match=r"no fixed order.*on=False"):
        dm.phi_score("t#a", FRAME["a"].to_numpy())
    assert dm.evaluate(labels_true="t#a", labels_pred=FRAME, on="barcode")["phi_score"] == 1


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
        with pytest.raises(dm.InputError, match="same order first"):
            dm.phi_score(first, frame["a"][::-1])


ROWS, SHUFFLED = np.arange(N), np.random.default_rng(0).permutation(N)


def saved(save, name, order=ROWS, **columns):
    return save(pd.DataFrame({"a": ROWS % 7, **columns}).iloc[order].reset_index(drop=True), name)


@pytest.fixture
def small_steps(internals):
    internals.set(ids_per_step=700, csv_batch_bytes=4000)
    with configured(block_size="500kB"):
        yield


@pytest.mark.usefixtures("scheduler", "small_steps")
@pytest.mark.parametrize("form", ["h5ad", "AnnData in Zarr", "Parquet column", "CSV"])
def test_all_ids_are_compared_block_by_block(form):
    truth = in_parquet(FRAME, "truth")
    report = dm.evaluate(labels_true=truth, labels_pred=FORMS[form](FRAME, "same"), metrics="ARI")
    assert report["ARI"] == 1
    with pytest.raises(dm.InputError, match=r"place 2,500.*'cell2500'.*'cell2501'"):
        dm.phi_score(truth, FORMS[form](FRAME.iloc[ORDERS["swapped"]], "other"))


KEYS = {
    "few sources": {"source": ROWS // 2500, "number": ROWS % 2500},
    "many sources": {"source": [f"s{row // 50}" for row in ROWS], "number": ROWS % 50},
    "three columns": {"plate": ROWS // 100, "line": ROWS // 10 % 10, "well": ROWS % 10},
    "station and day": {"station": ROWS % 50, "day": np.datetime64("2020-01-01") + ROWS // 50},
    "plain name": {"customer": 7 * ROWS + 100},
    "long ids": {"id": 2**62 + 3 * ROWS},
}


@pytest.mark.parametrize("save", [in_parquet, in_csv])
@pytest.mark.parametrize("kind", KEYS)
def test_keys_of_any_columns(kind, save):
    columns, noise = KEYS[kind], np.random.default_rng(1).integers(9, size=(2, N))
    truth = saved(in_parquet, "truth", **columns, other=noise[0])
    assert dm.phi_score(truth, saved(save, "same", **columns, other=noise[1])) == 1
    for order in (SHUFFLED, np.roll(ROWS, 2500), ORDERS["swapped"]):
        with pytest.raises(dm.InputError, match="different ids"):
            dm.phi_score(truth, saved(save, "other", order, **columns, other=noise[1]))
    first, last = (saved(save, str(rows[0]), rows, **columns) for rows in (ROWS[:-9], ROWS[9:]))
    with pytest.raises(dm.InputError, match="different ids"):
        dm.phi_score(first, last)


def test_a_partition_column_is_part_of_a_key():
    frame = pd.DataFrame({"a": ROWS % 2500 % 7, **KEYS["few sources"]})
    frame.to_parquet("t", partition_cols=["source"], index=False)
    assert dm.phi_score("t#a", in_csv(frame, "same")) == 1
    with pytest.raises(dm.InputError, match="'number' with 'source'"):
        dm.phi_score("t#a", in_csv(frame.assign(source=frame.source * 2), "other"))


@pytest.mark.parametrize("save", [in_parquet, in_csv])
@pytest.mark.parametrize("ids", [None, ROWS, FRAME.index], ids=["no id", "a count", "barcodes"])
def test_what_each_run_measures_is_no_id(ids, save):
    def run(seed):
        rng = np.random.default_rng(seed)
        columns = {
            "score": rng.random(N),
            "reads": rng.choice(10**6, N, replace=False),
            "rank": rng.permutation(N),
            "degree": rng.integers(3000, size=N),
            "size": rng.integers(50, size=N),
            "cluster_id": np.where(rng.random(N) < 0.1, 0, ROWS % 9),
            "written": np.datetime64("2026-01-01T00:00:00") + seed * N + ROWS,
        }
        if ids is not None:
            columns |= {"uuid": [str(uuid.uuid4()) for _ in ROWS], "id": ids}
        return saved(save, f"run{seed}", **columns)

    assert dm.phi_score(run(1), run(2)) == 1


@pytest.mark.parametrize("regenerated", [{"id": ROWS}, {"offset": 8 * ROWS}], ids=["id", "offset"])
def test_numbers_given_after_a_shuffle_do_not_excuse_it(regenerated):
    frames = (frame.reset_index().assign(**regenerated) for frame in (FRAME, FRAME.iloc[SHUFFLED]))
    with pytest.raises(dm.InputError, match="'barcode'"):
        dm.phi_score(*map(in_parquet, frames, "ab"))


@pytest.mark.parametrize("form", ["series", "Parquet index", "CSV"])
@pytest.mark.parametrize("start", [0, 1])
def test_a_row_count_beside_other_ids(form, start):
    counted = FORMS[form](FRAME.set_axis(range(start, N + start)), "count")
    for index in (5 * SHUFFLED, range(N, 2 * N), np.r_[:3000, 3001 : N + 1], ROWS % 2500):
        assert dm.phi_score(counted, FRAME["a"].set_axis(index)) == 1
    with pytest.raises(dm.InputError, match="on=False"):
        dm.phi_score(counted, FRAME["a"].set_axis(SHUFFLED))


def test_two_splits_are_other_records():
    first, second = (FRAME["a"].set_axis(step * SHUFFLED) for step in (2, 3))
    with pytest.raises(dm.InputError, match="different ids"):
        dm.phi_score(first, second)
    assert dm.evaluate(labels_true=first, labels_pred=second, on=False)["phi_score"] == 1


def test_counts_that_restart_in_each_of_dasks_partitions():
    for name, n_parts in (("t", 2), ("u", 3)):
        frame = dd.from_pandas(FRAME.reset_index(drop=True), n_parts)
        frame.reset_index(drop=True).to_parquet(name)
    assert dm.phi_score("t#a", "u#a") == 1


def test_coordinates_in_single_precision():
    zones = xr.DataArray(ROWS % 7, {"x": ROWS / 7 + 0.01})
    assert dm.phi_score(zones, zones.assign_coords(x=zones.x.astype("f4"))) == 1


def test_columns_of_one_table_are_not_compared(internals):
    internals.forbid("compare_ids")
    frame = FRAME.assign(b=FRAME.a)
    lazy, path = dd.from_pandas(frame, 3), in_parquet(frame, "a")
    for columns in ((frame.a, frame.b), (lazy.a, lazy.b), (path, "./a.parquet#b")):
        assert dm.phi_score(*columns) == 1
