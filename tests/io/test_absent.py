"""Absent chunks are refused where they are implausible, and otherwise only counted."""

import shutil

import anndata
import dask
import dask.array as da
import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from scipy import ndimage, sparse
from scipy.spatial.distance import cdist

import daskmetrics as dm
from tests.support import clustered, configured, counted, reads, store

pytestmark = [
    pytest.mark.filterwarnings("error::daskmetrics.DataWarning"),
    pytest.mark.usefixtures("here"),
]
RNG = np.random.default_rng(0)
X, _, SHUFFLED = clustered(600, 8)
SORTED = np.sort(SHUFFLED)
STATES = np.repeat(RNG.integers(4, size=120), RNG.integers(20, 300, size=120))
RARE = np.where(RNG.random(20_000) < 0.005, RNG.integers(1, 9, size=20_000), 0)
COUNTS = RNG.poisson(0.1, (600, 40)).astype(float)


def balls(shape, n, radius):
    """The n objects of an image or volume."""
    seeds = np.zeros(shape, int)
    seeds[tuple(RNG.integers(length, size=n) for length in shape)] = np.arange(1, n + 1)
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    return np.where(distance <= radius, seeds[tuple(nearest)], 0)


CELLS, TISSUE = balls((256, 256), 150, 6), balls((128, 128), 60, 999)
VOLUME = balls((32, 64, 64), 80, 5)
SQUARES = np.kron(np.arange(1, 17).reshape(4, 4), np.pad(np.ones((10, 10), int), (2, 4)))
NOISE = RNG.integers(5, size=(64, 64))


def without(values, lost, fill=0):
    values = values.copy()
    values[lost] = fill
    return values


def written(values, chunks, layout="zarr", fill=0):
    """With only the chunks that hold more than the fill value."""
    chunks = chunks if isinstance(chunks, tuple) else (chunks,) * values.ndim
    if layout == "hdf5":
        with h5py.File("a.h5", "w") as file:
            array = file.create_dataset(
                "a", values.shape, values.dtype, chunks=chunks, fillvalue=fill
            )
            for region in array.iter_chunks():
                if (values[region] != fill).any():
                    array[region] = values[region]
        return "a.h5#a"
    shards = tuple(4 * size for size in chunks) if layout == "shards" else None
    options = {"shards": shards, "zarr_format": 2 if layout == "format 2" else 3}
    zarr.create_array("a.zarr", data=values, chunks=chunks, fill_value=fill, **options)
    return "a.zarr"


def named(cases):
    return pytest.mark.parametrize(("values", "chunks"), cases.values(), ids=list(cases))


COMPLETE_LABELS = {
    "sorted": (SORTED, 50),
    "sorted downward": (SORTED[::-1], 50),
    "sorted to the chunk": (np.arange(600) // 100, 100),
    "sorted downward to the chunk": (5 - np.arange(600) // 100, 50),
    "two sorted classes": (np.arange(600) // 300, 100),
    "sorted around zero": (SORTED - 2, 25),
    "sorted after much noise": (np.r_[np.zeros(330, int), 1 + np.arange(270) // 2], 100),
    "grouped": (np.array([3, 1, 0, 4, 2])[SORTED], 25),
    "grouped with zero last": (np.array([3, 1, 4, 0, 0])[SORTED], 25),
    "a short last chunk": (np.r_[SHUFFLED, 0, 0], 100),
    "tiny chunks": (SHUFFLED, 2),
    "states": (STATES, 50),
    "rare events": (RARE, 100),
    "one event": (without(np.zeros(600, int), slice(210, 240), 1), 100),
    "bursts": (np.tile(np.r_[np.zeros(470, int), SHUFFLED[:60]], 5), 100),
    "padded squares": (np.pad(SQUARES, 64), 32),
    "squares in a corner": (np.pad(SQUARES, (0, 64)), 32),
    "squares flush with chunks": (np.pad(np.roll(SQUARES, 4, (0, 1)), 64), 32),
    "one square": (np.pad(np.ones((10, 10), int), (3, 115)), 32),
    "a box of whole chunks": (np.pad(np.ones((16, 16, 16), int), 16), 8),
    "a dense crop": (np.pad(TISSUE, 32), 32),
    "a dense crop off the grid": (np.pad(TISSUE, (41, 70)), 32),
    "a box of noise": (np.pad(NOISE, 32), 16),
    "a box of noise off the grid": (np.pad(NOISE, 37), 16),
    "cells": (CELLS, 16),
    "few cells": (balls((256, 256), 6, 8), 32),
    "a volume": (VOLUME, 8),
    "a volume in planes": (balls((64, 40, 40), 3, 5), (1, 40, 40)),
    "an empty image in a stack": (
        np.stack([CELLS, CELLS.T, 0 * CELLS, CELLS[::-1]]),
        (1, 256, 256),
    ),
}
UNFINISHED_LABELS = {
    "nothing stored": (0 * SHUFFLED, 100),
    "shuffled": (without(SHUFFLED, np.s_[300:]), 100),
    "stopped inside a chunk": (without(SHUFFLED, np.s_[310:]), 100),
    "hardly begun": (without(SHUFFLED, np.s_[20:]), 100),
    "the first chunk": (without(SHUFFLED, np.s_[:100]), 100),
    "a middle chunk": (without(SHUFFLED, np.s_[200:250]), 50),
    "a middle range": (without(SHUFFLED, np.s_[150:450]), 100),
    "a last chunk of 40": (np.r_[SHUFFLED, np.zeros(40, int)], 100),
    "two classes": (without(SHUFFLED % 2, np.s_[500:]), 100),
    "a rare class": (without((SHUFFLED == 4).astype(int), np.s_[200:]), 100),
    "never zero, a last row": (np.r_[SHUFFLED + 1, 0], 100),
    "sorted": (without(SORTED, np.s_[400:]), 50),
    "sorted, stopped inside a chunk": (without(SORTED, np.s_[420:]), 50),
    "sorted from one": (without(SORTED + 1, np.s_[300:]), 50),
    "sorted, a middle chunk": (without(SORTED, np.s_[350:400]), 50),
    "small sorted clusters, the first chunk": (without(np.arange(600) // 4, np.s_[:100]), 100),
    "states": (without(STATES, np.s_[10_000:]), 50),
    "squares": (without(np.tile(SQUARES, (2, 2)), np.s_[64:]), 32),
    "four chunks of squares": (without(SQUARES, np.s_[32:]), 32),
    "cells": (without(CELLS, np.s_[128:]), 32),
    "cells by columns": (without(CELLS, np.s_[:, 128:]), 32),
    "cells among background": (without(np.pad(CELLS, 64), np.s_[192:]), 32),
    "cells, stopped inside a chunk": (without(CELLS, np.s_[100:]), 64),
    "a tile of tissue": (without(TISSUE, np.s_[32:64, 32:64]), 32),
    "a tile of padded tissue": (without(np.pad(TISSUE, 40), np.s_[64:96, 64:96]), 32),
    "a tile of noise": (without(NOISE, np.s_[16:32, 16:32]), 16),
    "a volume": (without(VOLUME, np.s_[16:]), 16),
    "planes": (without(VOLUME, np.s_[20:]), (1, 64, 64)),
    "a middle plane": (without(VOLUME, np.s_[15]), (1, 64, 64)),
    "a stack": (np.stack([SQUARES, SQUARES, 0 * SQUARES, 0 * SQUARES]), (1, 64, 64)),
}
COMPLETE_FEATURES = {
    "one-hot of sorted classes": (np.eye(5)[SORTED], (50, 2)),
    "unexpressed genes": (without(COUNTS, np.s_[:, 8:20]), (100, 5)),
    "blank last columns": (without(COUNTS, np.s_[:, 28:]), (100, 5)),
    "a constant column": (without(X, np.s_[:, 3]), (100, 1)),
    "a last row without counts": (np.vstack([COUNTS, np.zeros((1, 40))]), (100, 40)),
}
UNFINISHED_FEATURES = {
    "dense": (without(X, np.s_[500:]), (100, 8)),
    "stopped inside a chunk": (without(X, np.s_[430:]), (100, 8)),
    "a last row": (np.vstack([X, np.zeros((1, 8))]), (100, 8)),
    "a tile": (without(X, np.s_[100:200, 4:]), (100, 4)),
    "the last columns": (without(X, np.s_[:, 4:]), (600, 2)),
    "counts": (without(COUNTS, np.s_[200:300, :20]), (100, 20)),
}


@named(COMPLETE_LABELS)
@pytest.mark.parametrize("layout", ["zarr", "shards", "hdf5"])
def test_labels_that_need_no_more_chunks(values, chunks, layout):
    report = dm.evaluate(
        labels_true=values, labels_pred=written(values, chunks, layout), metrics="ARI"
    )
    assert report["ARI"] == 1
    assert report.absent_chunks


@named(UNFINISHED_LABELS)
@pytest.mark.parametrize("layout", ["zarr", "shards", "hdf5"])
def test_unfinished_labels(values, chunks, layout):
    with pytest.raises(dm.DamagedDataError, match=r"lacks \d+ .*unfinished.*allow_absent"):
        dm.rand_score(values, written(values, chunks, layout))


@named(COMPLETE_FEATURES)
def test_features_that_need_no_more_chunks(values, chunks):
    labels = np.arange(len(values)) % 3
    report = dm.evaluate(X=written(values, chunks), labels_pred=labels, metrics="CHI")
    assert report["CHI"] == pytest.approx(dm.calinski_harabasz_score(values, labels))
    assert report.absent_chunks


@named(UNFINISHED_FEATURES)
@pytest.mark.parametrize("layout", ["format 2", "shards", "hdf5"])
def test_unfinished_features(values, chunks, layout):
    with pytest.raises(dm.DamagedDataError, match="unfinished"):
        dm.calinski_harabasz_score(written(values, chunks, layout), np.arange(len(values)) % 3)


def test_unfinished_distances():
    path = written(without(cdist(X, X), np.s_[400:]), 200)
    with pytest.raises(dm.DamagedDataError, match="unfinished"):
        dm.silhouette_score(path, SHUFFLED, metric="precomputed")


@pytest.mark.parametrize("fill", [-1, np.nan, ""])
def test_other_fill_values(fill):
    values = SHUFFLED.astype({int: int, float: float, str: "T"}[type(fill)])
    path = written(without(values, np.s_[300:], fill), 100, fill=fill)
    with pytest.raises(dm.DamagedDataError, match="unfinished"):
        dm.evaluate(labels_true=SHUFFLED, labels_pred=path, missing="drop")


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("block_size", [500, 5000, None])
def test_the_verdict_and_the_count_do_not_depend_on_the_cut(block_size):
    labels = np.arange(600) // 130
    with configured(block_size=block_size):
        report = dm.evaluate(labels_true=labels, labels_pred=written(labels, 10, "shards"))
        assert list(report.absent_chunks.values()) == [4]  # three shards, and a chunk of the next
        zarr.open_array("a.zarr")[590:] = 0
        with pytest.raises(dm.DamagedDataError, match="lacks 5 "):
            dm.rand_score(labels, "a.zarr")


def test_strict_refuses_all_and_allow_absent_accepts_all():
    with pytest.raises(dm.DamagedDataError, match="strict refuses"):
        dm.evaluate(labels_true=SORTED, labels_pred=written(SORTED, 50), strict=True)
    half = without(SHUFFLED, np.s_[300:])
    path = written(half, 100, "hdf5")
    assert dm.evaluate(labels_true=half, labels_pred=path, allow_absent="labels_pred")["ARI"] == 1
    with configured(allow_absent=True):
        assert dm.adjusted_rand_score(half, path) == 1


def test_a_complete_array_is_read_once(here):
    array = counted(store(here / "a", SHUFFLED))
    dm.rand_score(array, SHUFFLED)
    assert reads(array) == {1}
    dm.rand_score(da.from_zarr(array) + 1, SHUFFLED)
    assert reads(array) == {2}


def test_chunks_in_a_linked_folder(here):
    written(SORTED, 50)
    (here / "a.zarr/c").rename(here / "elsewhere")
    (here / "a.zarr/c").symlink_to(here / "elsewhere")
    assert dm.rand_score("a.zarr", SORTED) == 1


def annotated(**columns):
    obs = pd.DataFrame(columns, index=np.arange(600).astype(str))
    anndata.AnnData(sparse.csr_matrix(COUNTS), obs).write_zarr("a.zarr")


def test_anndata_needs_no_mask_and_no_codes_of_a_single_category():
    nothing = pd.array([None] * 600, "Int64")
    annotated(full=pd.array(SHUFFLED, "Int64"), batch=pd.Categorical(["a"] * 600), none=nothing)
    assert dm.evaluate(labels_true="a.zarr/obs/full", labels_pred=SHUFFLED, strict=True)["ARI"] == 1
    assert dm.rand_score("a.zarr/obs/batch", 0 * SHUFFLED) == 1
    lazy = anndata.experimental.read_lazy("a.zarr").obs
    assert dm.contingency(lazy["full"], lazy["batch"], strict=False).n_rows == 600
    assert dm.contingency(lazy["full"], SHUFFLED, strict=True).n_rows == 600
    with pytest.raises(dm.InputError, match="600 missing"):
        dm.rand_score("a.zarr/obs/none", SHUFFLED)


@pytest.mark.filterwarnings("ignore::UserWarning:anndata", "ignore:.*consolidated")
def test_anndata_that_lost_a_chunk(here):
    annotated(type=pd.Categorical(SHUFFLED))
    for part in ("obs/type/codes", "X/indices"):
        next((here / "a.zarr" / part).glob("[0c]")).rename(here / part.replace("/", "-"))
    with pytest.raises(dm.DamagedDataError, match="codes lacks 1 "):
        dm.rand_score("a.zarr/obs/type", SHUFFLED)
    with pytest.raises(dm.DamagedDataError, match="indices lacks 1 "):
        dm.calinski_harabasz_score("a.zarr/X", SHUFFLED)
    lazy = anndata.experimental.read_lazy("a.zarr")
    with pytest.raises(dm.DamagedDataError, match="codes lacks 1 "):
        dm.rand_score(lazy.obs["type"], SHUFFLED)
    with pytest.raises(dm.DamagedDataError, match="indices lacks 1 "):
        dm.calinski_harabasz_score(lazy.X, SHUFFLED)


@pytest.mark.parametrize("layout", ["zarr", "shards", "hdf5"])
def test_a_store_behind_a_dask_array(layout):
    def lazy(values):
        shutil.rmtree("a.zarr", ignore_errors=True)
        path = written(values, 50, layout)
        return da.from_array(h5py.File("a.h5")["a"], 50) if layout == "hdf5" else da.from_zarr(path)

    report = dm.evaluate(labels_true=SORTED, labels_pred=lazy(SORTED) + 1)
    assert (report["ARI"], list(report.absent_chunks.values())) == (1, [2])
    half = lazy(without(SHUFFLED, np.s_[300:]))
    with pytest.raises(dm.DamagedDataError, match="lacks 6 "):
        dm.rand_score(half + 1, SHUFFLED)
    assert dm.contingency(half[:300], SHUFFLED[:300], strict=True).n_rows == 300


@pytest.mark.parametrize("chunks", [None, {}, 200])
def test_features_that_xarray_decodes(chunks, here):
    encoding = {"X": {"chunks": (8, 100), "dtype": "i2", "scale_factor": 0.01, "_FillValue": -9999}}
    xr.Dataset({"X": (("band", "row"), X.T)}).to_zarr(
        "a.zarr", encoding=encoding, consolidated=False
    )
    (here / "a.zarr/X/c/0/4").unlink()
    features = xr.open_zarr("a.zarr", chunks=chunks, consolidated=False)["X"].T
    with pytest.raises(dm.DamagedDataError, match="X lacks 1 "):
        dm.calinski_harabasz_score(features, SHUFFLED)


@pytest.mark.parametrize("layout", ["zarr", "netcdf"])
def test_only_the_variable_that_xarray_reads_is_judged(layout):
    variables = {"whole": SHUFFLED, "half": SHUFFLED[:300]}
    if layout == "zarr":
        group = zarr.create_group("a.zarr")
        for name, values in variables.items():
            described = {"shape": 600, "dtype": int, "chunks": (100,), "dimension_names": ["row"]}
            group.create_array(name, **described)[: len(values)] = values
        opened = xr.open_zarr("a.zarr", consolidated=False)
    else:
        with h5netcdf.File("a.nc", "w") as file:
            file.dimensions = {"row": 600}
            for name, values in variables.items():
                file.create_variable(name, ("row",), int, chunks=(100,))[: len(values)] = values
        opened = xr.open_dataset("a.nc", engine="h5netcdf", chunks={})
    with opened:
        assert dm.contingency(opened["whole"] + 1, SHUFFLED, strict=True).n_rows == 600
        with pytest.raises(dm.DamagedDataError, match="half lacks 3 "):
            dm.rand_score(opened["half"] + 1, SHUFFLED)


def test_strict_refuses_only_dask_arrays_that_it_cannot_see_into():
    assert dm.contingency(da.from_array(SHUFFLED, 100) + 1, SHUFFLED, strict=True).n_rows == 600
    opaque = da.from_delayed(dask.delayed(np.copy)(SHUFFLED), (600,), int)
    with pytest.raises(dm.InputError, match=r"strict cannot see.*Pass the store's path"):
        dm.contingency(opaque, SHUFFLED, strict=True)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_a_good_clustering_of_sorted_rows_needs_no_chunks_for_one_class(order, tmp_path):
    true = np.repeat(order, 1500)
    pred = np.where((np.arange(6000) % 50 == 0) & (true > 0), 1, true)
    stored = zarr.create_array(tmp_path / "pred", data=pred, chunks=(500,))
    assert dm.adjusted_rand_score(true, stored) == dm.adjusted_rand_score(true, pred)
