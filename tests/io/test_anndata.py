"""AnnData's objects and old files, and writing into its stores."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import daskmetrics as dm
from tests.support import clustered

pytestmark = [
    pytest.mark.usefixtures("small_blocks", "here"),
    pytest.mark.filterwarnings("ignore:.*(onsolidated|[zZ]arr)"),
]
X, LABELS, _ = clustered(240, k=12)
ORDER = [str(number) for number in range(12)]
VALUES = dm.silhouette_samples(X, LABELS)


def write(path, zarr_format=3):
    obs = pd.DataFrame(
        {"leiden": pd.Categorical(LABELS.astype(str), ORDER), "n": pd.array(LABELS, "Int64")},
        pd.Index([f"cell{row}" for row in range(240)], object),
    )
    data = anndata.AnnData(sparse.csr_matrix(X), obs, obsm={"X_pca": X})
    with anndata.settings.override(
        allow_write_nullable_strings=True, zarr_write_format=zarr_format
    ):
        (data.write_h5ad if path.endswith("h5ad") else data.write_zarr)(path)
    return data


@pytest.mark.parametrize("form", ["backed", "a.h5ad", "a.zarr"])
def test_objects_that_stay_on_disk(form):
    write("a.h5ad"), write("a.zarr")
    data = (
        anndata.read_h5ad("a.h5ad", "r")
        if form == "backed"
        else anndata.experimental.read_lazy(form)
    )
    for features, column in ((data.X, "leiden"), (data.obsm["X_pca"], "n")):
        assert dm.silhouette_score(features, data.obs[column]) == pytest.approx(VALUES.mean())
    with pytest.raises(dm.InputError, match="whole AnnData"):
        dm.silhouette_score(data, LABELS)


@pytest.mark.parametrize("shape", [(), (1,)])
def test_attributes_of_fixed_length(shape):
    write("a.h5ad")
    with h5py.File("a.h5ad", "r+") as file:
        for node in (file["X"], file["obs/leiden"]):
            node.attrs["encoding-type"] = np.full(shape, np.bytes_(node.attrs["encoding-type"]))
    assert dm.silhouette_score("a.h5ad#X", "a.h5ad#obs/leiden") == pytest.approx(VALUES.mean())


def test_files_from_before_0_7():
    records = np.zeros(240, [("index", "S4"), ("leiden", "i1")])
    with h5py.File("a.h5ad", "w") as file:
        file["obs"] = records
        file.create_group("X").attrs["h5sparse_format"] = "csr"
    zarr.create_group("a.zarr", zarr_format=2).create_array("obs", data=records)
    for features, labels in (
        (X, "a.h5ad#obs/leiden"),
        (X, "a.zarr/obs/leiden"),
        ("a.h5ad#X", LABELS),
    ):
        with pytest.raises(dm.InputError, match=r"before version 0\.7"):
            dm.silhouette_score(features, labels)


def test_categories_keep_their_order():
    obs = write("a.h5ad").obs
    obs.to_parquet("a.parquet")
    for labels in ("a.h5ad#obs/leiden", "a.parquet#leiden", obs["leiden"]):
        report = dm.evaluate(labels_true=labels, labels_pred=labels, X=X)
        for shown in (report, dm.Report.from_json(report.to_json())):
            assert list(shown.clusters().index) == list(shown.classes().index) == ORDER
        assert report.clusters()["silhouette"]["10"] == pytest.approx(VALUES[LABELS == 10].mean())


def into(path, **options):
    return dm.silhouette_samples("a.zarr/obsm/X_pca", "a.zarr/obs/leiden", out=path, **options)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_writing_a_column_and_replacing_it(zarr_format):
    write("a.zarr", zarr_format)
    into("a.zarr/obs/silhouette")
    np.testing.assert_allclose(anndata.read_zarr("a.zarr").obs["silhouette"], VALUES)
    single = dm.silhouette_samples(
        X.astype("f4"), LABELS % 2, out="a.zarr/obs/silhouette", overwrite=True
    )
    obs = anndata.read_zarr("a.zarr").obs
    assert list(obs) == ["leiden", "n", "silhouette"]
    np.testing.assert_array_equal(obs["silhouette"], single[:])
    np.testing.assert_array_equal(zarr.open_consolidated("a.zarr")["obs/silhouette"][:], single[:])


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("column", ["new", "silhouette"])
def test_a_failure_midway_leaves_the_store_as_it_was(here, monkeypatch, zarr_format, column):
    def content():
        return {file: file.is_file() and file.read_bytes() for file in here.rglob("*")}

    def fail_afterwards(*arguments, consolidate=zarr.consolidate_metadata, **options):
        consolidate(*arguments, **options)
        raise OSError(28, "No space left on device")

    write("a.zarr", zarr_format)
    into("a.zarr/obs/silhouette")
    before = content()
    monkeypatch.setattr(zarr, "consolidate_metadata", fail_afterwards)
    with pytest.raises(dm.StorageError, match="No space"):
        into(f"a.zarr/obs/{column}", overwrite=True, metric="cosine")
    assert content() == before


@pytest.mark.parametrize(
    "path",
    [
        "silhouette",
        "obs/_index",
        "var/silhouette",
        "layers/a",
        "obsp/a",
        "varm/a",
        "obs/n/values",
    ],
)
def test_places_that_would_break_the_store(path):
    write("a.zarr")
    with pytest.raises(dm.InputError, match=r"no place|3 rows|not a Zarr array"):
        into(f"a.zarr/{path}", overwrite=True)
    assert anndata.read_zarr("a.zarr").shape == (240, 3)
