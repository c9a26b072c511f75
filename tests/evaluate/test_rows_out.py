"""Each row's result, written beside its id."""

import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import s3fs
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

import daskmetrics as dm
from tests.support import clustered, configured

X, TRUE, PRED = clustered(500, 4, 3)
COLUMNS = ["cluster", "silhouette", "nearest_cluster", "centre_distance"]
pytestmark = pytest.mark.usefixtures("here")


def read(path="rows.parquet"):
    return pd.read_parquet(path)


@pytest.mark.once_on_cluster
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("compiles", [True, False])
def test_the_columns_against_brute_force(distance, compiles, scheduler, internals):
    internals.set(n_tiles=8, members_per_stripe=2)
    with configured(block_size=8192, compile=compiles):
        dm.evaluate(X=X, labels_pred=PRED, distance=distance, rows_out="rows.parquet")
    rows, distances = read(), cdist(X, X, distance.replace("manhattan", "cityblock"))
    assert list(rows) == ["row", *COLUMNS]
    assert (rows.row.tolist(), rows.cluster.tolist()) == (list(range(500)), PRED.tolist())
    np.testing.assert_allclose(
        rows.silhouette, silhouette_samples(X, PRED, metric=distance), atol=1e-9
    )
    means = np.stack(
        [np.where(j == PRED, np.inf, distances[:, j == PRED].mean(axis=1)) for j in range(4)]
    )
    assert rows.nearest_cluster.tolist() == means.argmin(axis=0).tolist()
    points = X / np.linalg.norm(X, axis=1)[:, None] if distance == "cosine" else X
    centres = pd.DataFrame(points).groupby(PRED).mean()
    to_centres = cdist(X, centres, "cosine" if distance == "cosine" else "euclidean")
    np.testing.assert_allclose(rows.centre_distance, to_centres[np.arange(500), PRED], atol=1e-9)
    assert [path.name for path in Path().iterdir()] == ["rows.parquet"]
    assert len(pl.read_parquet("rows.parquet")) == 500
    assert duckdb.sql("select count(*) from 'rows.parquet/*.parquet'").fetchall() == [(500,)]


@pytest.mark.parametrize(
    "ids",
    [
        np.arange(500) * 7,
        np.char.add("doc ", np.arange(500).astype(str)),
        np.arange(500, dtype="u8") * 2**55,
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_results_go_back_by_id(ids, step, small_blocks):
    pd.DataFrame({"doc": ids, "vector": list(X)}).to_parquet("X.parquet", row_group_size=90)
    pd.DataFrame({"doc": ids, "pred": PRED, "true": TRUE})[::step].to_parquet(
        "labels.parquet", index=False
    )
    given = {
        "labels_pred": "labels.parquet#pred",
        "labels_true": "labels.parquet#true",
        "on": "doc",
    }
    report = dm.evaluate(X="X.parquet#vector", rows_out="rows.parquet", examples=2, **given)
    rows, expected = read(), pd.Series(silhouette_samples(X, PRED), ids)
    assert rows.id.tolist() == ids.tolist()
    np.testing.assert_allclose(rows.silhouette, expected, atol=1e-9)
    for own in (report, dm.Report.from_json(report.to_json())):
        assert own.worst_rows().index.name == "id"
        assert own.worst_rows().index.tolist() == expected.nsmallest(100).index.tolist()
        central = rows.loc[rows.groupby("cluster").centre_distance.idxmin(), "id"]
        assert own.clusters().central_row.tolist() == central.tolist()
        assert set(own.clusters().examples[0]) <= set(ids.tolist())
    sampled = dm.evaluate(X="X.parquet#vector", sample_size=50, **given).worst_rows()
    np.testing.assert_allclose(sampled.silhouette, expected[sampled.index], atol=1e-9)


def test_noise_and_rows_that_are_left_out_keep_their_places(small_blocks):
    labels = np.array(["a", "b", "c", "skip"], object)[PRED]
    labels[:150], labels[150:160] = None, "junk"
    given = {"missing": "drop", "noise": "junk", "ignore_pred": "skip"}
    report = dm.evaluate(X=X, labels_pred=labels, rows_out="rows.parquet", **given)
    rows = read()
    assert rows.cluster.fillna("").tolist() == [label or "" for label in labels]
    assert rows.silhouette.mean() == pytest.approx(report["SI"])
    assert (rows.silhouette[150:160] == 0).all()
    assert rows.nearest_cluster.notna().tolist() == [label in ("a", "b", "c") for label in labels]


def test_an_undefined_silhouette_still_replaces_the_rows_of_the_last_run():
    dm.evaluate(X=X, labels_pred=PRED, rows_out="rows.parquet")
    dm.evaluate(X=X[:9], labels_pred=np.zeros(9, int), rows_out="rows.parquet")
    assert (len(read()), read().silhouette.count()) == (9, 0)


def test_it_takes_no_further_pass_and_groups_write_nothing(internals):
    given = {"X": X, "labels_pred": PRED, "by": TRUE}
    internals.set(rows_of_a_gathered_group=0)
    passes = internals.calls("run_pass")
    dm.evaluate(**given)
    n_without = len(passes)
    dm.evaluate(**given, rows_out="rows.parquet")
    assert len(passes) == 2 * n_without
    np.testing.assert_allclose(read().silhouette, silhouette_samples(X, PRED), atol=1e-9)


def test_estimates_and_checkpoints():
    features, _, labels = clustered(14_000, 4, 3)
    for _ in range(2):
        given = {"tolerance": 0.01, "random_state": 0, "checkpoint": "saved"}
        report = dm.evaluate(X=features, labels_pred=labels, rows_out="rows.parquet", **given)
        assert report.row_error
        assert read().row.tolist() == list(range(14_000))
        assert read().silhouette.mean() == pytest.approx(report["SI"], abs=0.01)


def test_a_failed_run_leaves_the_earlier_rows(small_blocks):
    dm.evaluate(X=X, labels_pred=PRED, rows_out="rows.parquet")
    before, calls = read(), iter(range(10**9))

    def failing(a, b):
        return abs(a - b).sum() if next(calls) < 60_000 else np.nan

    with pytest.raises(dm.InputError):
        dm.evaluate(X=X, labels_pred=TRUE, distance=failing, rows_out="rows.parquet")
    pd.testing.assert_frame_equal(read(), before)
    assert [path.name for path in Path().iterdir()] == ["rows.parquet"]


def test_nothing_else_is_overwritten(here, internals):
    dm.evaluate(X=X, labels_pred=PRED, rows_out="rows.parquet")
    pd.DataFrame({"a": [1]}).to_parquet("mine.parquet")
    internals.forbid_passes()
    for changes, message in (
        ({"labels_pred": "rows.parquet#cluster"}, "overlaps the input"),
        ({"sample_weight": "rows.parquet#centre_distance"}, "overlaps the input"),
        ({"rows_out": "mine.parquet"}, "holds something other"),
        ({"rows_out": "rows.csv"}, "End its name with .parquet"),
        ({"history": "rows.parquet"}, "overlaps"),
        ({"sample_size": 9}, "tolerance"),
        ({"metrics": "DBI"}, "silhouette_score"),
    ):
        with pytest.raises(dm.InputError, match=message):
            dm.evaluate(**{"X": X, "labels_pred": PRED, "rows_out": "rows.parquet"} | changes)
    with pytest.raises(dm.InputError, match="one clustering"):
        dm.compare(X=X, labels_pred={"a": PRED, "b": TRUE}, rows_out="rows.parquet")


def test_silhouette_samples_writes_the_same_table():
    dm.evaluate(X=X, labels_pred=PRED, rows_out="rows.parquet")
    found = dm.silhouette_samples(X, PRED, out="own.parquet")
    pd.testing.assert_frame_equal(found.to_table().to_pandas(), read())
    with pytest.raises(dm.InputError, match="overwrite=True"):
        dm.silhouette_samples(X, TRUE, out="own.parquet")
    dm.silhouette_samples(X, TRUE, out="own.parquet", overwrite=True)
    assert read("own.parquet").cluster.tolist() == TRUE.tolist()


def test_to_a_bucket(s3_endpoint, client):
    options = {"endpoint_url": s3_endpoint, "key": "dummy", "secret": "dummy"}
    bucket = s3fs.S3FileSystem(**options, use_listings_cache=False)
    bucket.makedirs("row-results", exist_ok=True)
    for block_size in (8192, None):
        with configured(block_size=block_size):
            dm.evaluate(
                X=X,
                labels_pred=PRED,
                rows_out="s3://row-results/rows.parquet",
                storage_options=options,
            )
    assert bucket.find("row-results") == ["row-results/rows.parquet/rows-00000-of-00001.parquet"]
    assert len(pd.read_parquet("row-results/rows.parquet", filesystem=bucket)) == 500


def test_the_command_with_weights_and_scaling():
    pd.DataFrame(X).add_prefix("x").assign(id=np.arange(500) + 10, pred=PRED, w=TRUE).to_csv(
        "t.csv", index=False
    )
    flags = "--pred t.csv#pred --features t.csv#x* --on id --weights t.csv#w --standardize"
    command = [
        sys.executable,
        "-m",
        "daskmetrics",
        "evaluate",
        *flags.split(),
        "--rows",
        "new/rows.parquet",
    ]
    shown = subprocess.check_output(command, text=True)
    assert "What sets the clusters apart" in shown
    rows = read("new/rows.parquet")
    assert (rows.id[0], rows.silhouette.notna().tolist()) == (10, (TRUE > 0).tolist())


def test_rows_that_a_dask_frame_reads_are_not_replaced():
    dm.evaluate(X=X, labels_pred=PRED, rows_out="rows.parquet")
    labels = dd.read_parquet("rows.parquet").cluster
    with pytest.raises(dm.InputError, match="overlaps the input"):
        dm.evaluate(X=X, labels_pred=labels, rows_out="rows.parquet")


def test_clusters_have_the_names_of_the_listing_where_labels_restart():
    given = {"by": np.arange(len(X)) % 2, "labels_restart": True}
    report = dm.evaluate(X=X, labels_pred=PRED, rows_out="rows.parquet", **given)
    assert read().cluster.value_counts().to_dict() == report.clusters()["size"].to_dict()


def test_the_lines_follow_the_features_whatever_the_ids(small_blocks):
    ids = [number.to_bytes(16) for number in range(200, 200 + len(X))]
    pd.DataFrame({"doc": ids, "vector": list(X)}).to_parquet("X.parquet", row_group_size=90)
    pd.DataFrame({"doc": ids, "pred": PRED})[:9:-1].to_parquet("labels.parquet", index=False)
    given = {"X": "X.parquet#vector", "labels_pred": "labels.parquet#pred", "on": "doc"}
    dm.evaluate(**given, unmatched="drop", rows_out="rows.parquet")
    expected = np.append(np.full(10, np.nan), silhouette_samples(X[10:], PRED[10:]))
    np.testing.assert_allclose(read().silhouette, expected, atol=1e-9)
