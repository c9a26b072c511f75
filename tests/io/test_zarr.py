import shutil
import zipfile

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from zarr.storage import MemoryStore, ZipStore

import daskmetrics as dm
from tests.support import clustered, configured, snapshot, store, stored_run

X, TRUE, PRED = clustered()
EXPECTED = pytest.approx(dict(dm.evaluate(X=X, labels_true=TRUE, labels_pred=PRED)))


@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("layout", ["format 2", "format 3", "sharded"])
def test_formats_by_path_and_as_open_arrays(tmp_path, layout):
    def write(name, values, rows):
        chunks = (rows, *(2,) * (values.ndim - 1))
        shards = tuple(3 * size for size in chunks) if layout == "sharded" else None
        version = 2 if layout == "format 2" else 3
        return store(tmp_path / name, values, chunks=chunks, shards=shards, zarr_format=version)

    paths = {
        "X": write("X", X, 16),
        "labels_true": write("true", TRUE, 25),
        "labels_pred": write("pred", PRED, 11),
    }
    before = snapshot(tmp_path)
    assert dict(dm.evaluate(**paths)) == EXPECTED
    assert dict(dm.evaluate(**{k: zarr.open_array(path) for k, path in paths.items()})) == EXPECTED
    assert snapshot(tmp_path) == before


@settings(max_examples=15)
@given(st.lists(st.integers(20, 250), min_size=3, max_size=3), st.integers(2000, 20_000))
def test_no_chunking_changes_a_score(tmp_path_factory, chunks, block_size):
    folder = tmp_path_factory.mktemp("chunks")
    arrays = zip(("X", "labels_true", "labels_pred"), (X, TRUE, PRED), chunks, strict=True)
    with configured(block_size=block_size):
        report = dm.evaluate(**{k: store(folder / k, values, rows) for k, values, rows in arrays})
    assert dict(report) == EXPECTED


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("dtype", ["u8", ">i4", "i1", "f2", "f8", "U3", "S3", "T"])
def test_label_types(tmp_path, dtype):
    path = store(tmp_path / "a", TRUE.astype(dtype), zarr_format=2 if ">" in dtype else 3)
    assert dm.phi_score(path, PRED) == dm.phi_score(TRUE, PRED)


@pytest.mark.usefixtures("scheduler")
def test_volumes_with_different_grids(tmp_path):
    true, pred = np.random.default_rng(0).integers(5, size=(2, 1, 9, 14, 11))
    first = store(tmp_path / "true", true, chunks=(1, 4, 5, 11))
    second = store(tmp_path / "pred", pred[0], chunks=(3, 7, 2), shards=(3, 14, 4))
    with configured(block_size=5000):
        assert dm.contingency(first, second) == dm.contingency(true.ravel(), pred.ravel())


@pytest.mark.parametrize("version", [2, 3])
def test_ome_labels_are_read_at_full_resolution(tmp_path, version):
    volume = TRUE.reshape(1, 1, 2, 10, 10)
    scales = {"multiscales": [{"datasets": [{"path": "full"}, {"path": "0"}]}]}
    image = zarr.create_group(tmp_path / "image.zarr", zarr_format=version)
    cells = image.create_group("labels").create_group("cells")
    for group, attributes in ((image, scales), (cells, scales | {"image-label": {}})):
        group.attrs.update(attributes if version == 2 else {"ome": attributes})
    cells.create_array("full", data=volume)
    cells.create_array("0", data=volume[..., ::2, ::2])
    score = dm.phi_score(tmp_path / "image.zarr/labels/cells", PRED.reshape(2, 10, 10))
    assert score == dm.phi_score(TRUE, PRED)
    with pytest.raises(dm.InputError, match=r"is an image.*'cells'"):
        dm.phi_score(tmp_path / "image.zarr", volume)


@pytest.mark.usefixtures("scheduler", "small_blocks")
def test_zipped_stores(tmp_path):
    names = list(stored_run(tmp_path))
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        for file in (tmp_path / "run.zarr").rglob("*"):
            if file.is_file():
                archive.write(file, file.relative_to(tmp_path / "run.zarr"))
    for mark in "/#":
        assert dict(dm.evaluate(**{k: f"{tmp_path}/run.zip{mark}{k}" for k in names})) == EXPECTED


@pytest.mark.usefixtures("client", "small_blocks")
def test_stores_that_live_in_this_process_are_not_pickled(tmp_path):
    with ZipStore(tmp_path / "a.zip", mode="w") as zipped:
        true = zarr.create_array(zipped, data=TRUE, chunks=(50,))
        pred = zarr.create_array(MemoryStore(), data=PRED, chunks=(70,))
        assert dm.phi_score(true, pred) == dm.phi_score(TRUE, PRED)
    assert dm.phi_score(tmp_path / "a.zip", PRED) == dm.phi_score(TRUE, PRED)


@pytest.mark.usefixtures("client")
def test_relative_paths_mean_the_same_on_workers(here):
    store(here / "true", TRUE)
    for labels in ("true", zarr.open_array("true", mode="r")):
        assert dm.phi_score(labels, PRED) == dm.phi_score(TRUE, PRED)


def test_mistakes_get_a_cure_and_create_nothing(tmp_path):
    paths = stored_run(tmp_path)
    transposed = store(tmp_path / "XT", X.T)
    vast = zarr.create_array(tmp_path / "vast", shape=10**12, chunks=(10**12,), dtype="i4")
    (tmp_path / "notes.md").write_text("text")
    before = snapshot(tmp_path)
    for change, kind, message in [
        ({"X": tmp_path / "run.zarr"}, ValueError, "group.*'X', 'labels_pred', 'labels_true'"),
        ({"X": tmp_path / "run.zarr/x"}, FileNotFoundError, "X: .*run.zarr/x does not.*'X'"),
        ({"X": tmp_path / "typo.zarr/X"}, FileNotFoundError, "typo.zarr"),
        ({"X": tmp_path}, FileNotFoundError, "not a Zarr"),
        ({"X": tmp_path / "notes.md"}, ValueError, "not in a known layout"),
        ({"X": transposed}, ValueError, "transposed"),
        ({"labels_true": TRUE[1:]}, ValueError, "199 labels.*200"),
        ({"X": None, "labels_true": vast, "labels_pred": vast}, dm.LimitError, "Rechunk"),
    ]:
        with pytest.raises(kind, match=message):
            dm.evaluate(**paths | change)
    assert snapshot(tmp_path) == before


def test_a_zip_that_holds_the_folder_of_a_store(tmp_path):
    stored_run(tmp_path)
    zipped = shutil.make_archive(tmp_path / "run", "zip", tmp_path, "run.zarr")
    for path in ("labels_true", "run.zarr/labels_true"):
        assert dm.contingency(f"{zipped}/{path}", PRED) == dm.contingency(TRUE, PRED)


@pytest.mark.parametrize("name", ["rows.feather", "rows.CSV", "rows.csv.gz", "a.npy", "a.h5#s"])
@pytest.mark.parametrize("argument", ["out", "nearest_out"])
def test_an_output_named_as_another_format_is_refused(tmp_path, name, argument):
    with pytest.raises(dm.InputError, match="only as a Zarr array"):
        dm.silhouette_samples([[0], [1], [5], [7]], [0, 0, 1, 1], **{argument: tmp_path / name})
    assert not list(tmp_path.iterdir())
