"""The ways in which a store lies."""

import shutil
from functools import partial
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pytest
import xarray as xr
import zarr
from zarr.codecs import BloscCodec

import daskmetrics as dm
from tests.support import clustered, configured, store

X, TRUE, PRED = clustered()


@pytest.mark.usefixtures("scheduler")
def test_an_open_array_whose_store_is_gone_is_not_read_as_zeros(tmp_path):
    array = zarr.open_array(store(tmp_path / "a", TRUE))
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(FileNotFoundError, match="/a does not exist"):
        dm.adjusted_rand_score(array, array)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("change", ["removed", "resized", "relabelled"])
def test_a_store_that_changes_during_the_run(tmp_path, change, internals):
    path = store(tmp_path / "a", TRUE)

    def meddle():
        if change == "removed":
            shutil.rmtree(path, ignore_errors=True)
        elif change == "resized":
            zarr.open_array(path).resize(300)
        else:
            zarr.open_array(path)[0] = 99

    internals.after_each_pass(meddle)
    with pytest.raises(dm.StorageError, match=r"not there|changed"):
        dm.davies_bouldin_score(X, path)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("block_size", [600, None])
@pytest.mark.parametrize("shards", [None, (50,)])
def test_absent_chunks_are_counted_once_and_refused_when_strict(tmp_path, shards, block_size):
    path = store(tmp_path / "a", TRUE, 25 if shards else 50, shards=shards)
    for chunk in ("0", "3"):
        (tmp_path / "a/c" / chunk).unlink()
    given = {"X": X, "labels_pred": path, "metrics": ["DBI"]}
    with configured(block_size=block_size):
        report = dm.evaluate(**given, allow_absent="labels_pred")
        with pytest.raises(dm.DamagedDataError, match="/a lacks 2 "):
            dm.evaluate(**given, strict=True)
    assert report.absent_chunks == {path: 2}
    assert "absent" in repr(report)


def test_plain_functions_follow_the_strict_setting(tmp_path):
    array = zarr.create_array(tmp_path / "a", data=np.sort(TRUE), chunks=(50,))
    assert dm.adjusted_rand_score(array, array) == 1
    with configured(strict=True), pytest.raises(dm.DamagedDataError):
        dm.adjusted_rand_score(array, array)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("kept", [0, 0.5, 0.99])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compressors": None},
        {"compressors": BloscCodec(clevel=0)},
        {"zarr_format": 2, "compressors": {"id": "blosc", "clevel": 0}},
        {"chunks": (10,), "shards": (50,)},
        {"chunks": (10,), "shards": {"shape": (50,), "index_location": "start"}},
    ],
    ids=["zstd", "raw", "blosc", "blosc format 2", "shard", "shard index first"],
)
def test_a_cut_chunk_names_the_array_and_rows(tmp_path, options, kept):
    path = store(tmp_path / "a", TRUE, **options)
    chunk = tmp_path / ("a/2" if "zarr_format" in options else "a/c/2")
    chunk.write_bytes(chunk.read_bytes()[: int(chunk.stat().st_size * kept)])
    with (
        configured(block_size=1600),
        pytest.raises(dm.DamagedDataError, match=r"100 to 149 of .*/a"),
    ):
        dm.phi_score(path, PRED)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_stale_consolidated_metadata_is_not_trusted(tmp_path, version):
    group = zarr.create_group(tmp_path / "g", zarr_format=version)
    array = group.create_array("a", data=TRUE[:100], chunks=(50,))
    zarr.consolidate_metadata(tmp_path / "g")
    array.append(TRUE[100:])
    for given in (tmp_path / "g/a", zarr.open_group(tmp_path / "g")["a"]):
        assert dm.phi_score(given, PRED) == dm.phi_score(TRUE, PRED)


@pytest.mark.usefixtures("client")
def test_a_rewritten_store_is_scored_anew(tmp_path):
    path = store(tmp_path / "a", PRED)
    assert dm.phi_score(TRUE, path) < 1
    zarr.open_array(path)[:] = TRUE
    assert dm.phi_score(TRUE, path) == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.usefixtures("small_blocks")
def test_features_that_are_not_finite_name_their_row(bad, metric):
    spoilt = X.copy()
    spoilt[137, 1] = bad
    with pytest.raises(dm.InputError, match="row 137"):
        dm.silhouette_score(spoilt, TRUE, metric=metric)


def through_xarray(path, **options):
    return xr.open_zarr(Path(path).parent, consolidated=False, **options)["a"]


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize(
    "open_array", [da.from_zarr, partial(da.from_zarr, inline_array=True), through_xarray]
)
def test_a_dask_array_hides_no_damage_in_its_store(tmp_path, open_array):
    zarr.create_group(tmp_path)
    array = open_array(store(tmp_path / "a", TRUE, dimension_names=["row"]))
    assert dm.phi_score(array, TRUE) == dm.phi_score(array[::-1], TRUE[::-1]) == 1
    (tmp_path / "a/c/1").unlink()
    with pytest.raises(dm.DamagedDataError, match="lacks 1 "):
        dm.contingency(array, TRUE, strict=True)
    with pytest.raises(dm.DamagedDataError, match="lacks 1 "):
        dm.contingency(array + 1, TRUE, strict=True)
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(FileNotFoundError, match="/a does not exist"):
        dm.contingency(array + 1, TRUE)


@pytest.mark.parametrize("chunks", [None, 50])
def test_what_xarray_decodes_is_scored_decoded_and_not_once_its_store_is_gone(tmp_path, chunks):
    zarr.create_group(tmp_path)
    described = {"dimension_names": ["row"], "attributes": {"add_offset": 10}}
    array = through_xarray(store(tmp_path / "a", TRUE, **described), chunks=chunks)
    assert dm.contingency(array, PRED) == dm.contingency(TRUE + 10, PRED)
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(FileNotFoundError, match="/a does not exist"):
        dm.contingency(array, PRED)


@pytest.fixture
def linked(tmp_path):
    """An HDF5 file whose datasets lie in part.h5."""
    with h5py.File(tmp_path / "part.h5", "w") as part, h5py.File(tmp_path / "a.h5", "w") as file:
        part["labels"] = PRED
        layout = h5py.VirtualLayout(PRED.shape, PRED.dtype)
        layout[:] = h5py.VirtualSource("part.h5", "labels", PRED.shape)
        file.create_virtual_dataset("virtual", layout)
        file["link"] = h5py.ExternalLink("part.h5", "labels")
        file.create_dataset("unwritten", PRED.shape, int)
    return tmp_path / "a.h5"


@pytest.mark.parametrize("name", ["virtual", "unwritten"])
def test_absent_hdf5_data_is_not_read_as_zeros(linked, name):
    (linked.parent / "part.h5").unlink()
    with pytest.raises(dm.DamagedDataError, match=f"{name} lacks 1 "):
        dm.contingency(TRUE, f"{linked}#{name}")


@pytest.mark.parametrize("name", ["virtual", "link"])
def test_a_checkpoint_notices_a_change_behind_an_hdf5_link(linked, name):
    given = {"labels_true": store(linked.parent / "true", TRUE), "labels_pred": f"{linked}#{name}"}
    given |= {"checkpoint": linked.parent / "checkpoint", "strict": True}
    assert dm.evaluate(**given)["phi_score"] < 1
    with h5py.File(linked.parent / "part.h5", "w") as part:
        part["labels"] = TRUE
    assert dm.evaluate(**given)["phi_score"] == 1
