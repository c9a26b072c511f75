"""Things that are not labels or distances."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import zarr
from click.testing import CliRunner
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import clustered, store

X, LABELS, _ = clustered(60)


@pytest.mark.parametrize("form", [list, np.array])
def test_lists_of_members_or_of_labels_per_row(form):
    with pytest.raises(dm.InputError, match="each cluster's members"):
        dm.adjusted_rand_score(form([[0, 1, 2], [3, 4, 5]]), form([[0, 3, 4], [1, 2, 5]]))
    tags = form([[label, label + 1] for label in LABELS])
    with pytest.raises(dm.InputError, match="several labels per row"):
        dm.adjusted_rand_score(tags, tags)


def test_one_hot_labels_and_padded_members():
    hot = np.eye(20, dtype=bool)[np.arange(30) % 20]
    for labels, axis in ((hot, 1), (hot.T, 0)):
        with pytest.raises(dm.InputError, match=rf"one-hot. Pass labels.argmax\(axis={axis}\)"):
            dm.adjusted_rand_score(labels, labels[::-1])
    members = np.where(np.arange(60) % 20 < 12, np.arange(60), -1).reshape(3, 20)
    with pytest.raises(dm.InputError, match="members"):
        dm.evaluate(labels_true=members, labels_pred=members[::-1])


@pytest.mark.parametrize("form", [list, pd.Series, pa.array])
def test_ragged_lists(form):
    with pytest.raises(dm.InputError, match="label per row"):
        dm.adjusted_rand_score(form([[0, 1, 2], [3, 4]]), [0, 1])


def test_a_neighbour_graph_is_no_distance_matrix():
    with pytest.raises(dm.InputError, match="neighbour graph"):
        dm.silhouette_score(kneighbors_graph(X, 6, mode="distance"), LABELS, metric="precomputed")
    with pytest.raises(dm.InputError, match="count as 0"):
        dm.silhouette_score(kneighbors_graph(X, 50, mode="distance"), LABELS, metric="precomputed")
    whole = dm.silhouette_score(
        kneighbors_graph(X, 59, mode="distance"), LABELS, metric="precomputed"
    )
    assert whole == pytest.approx(dm.silhouette_score(X, LABELS))


def test_a_similarity_is_no_distance():
    with pytest.raises(dm.InputError, match="never negative"):
        dm.silhouette_score(X, LABELS, metric=np.dot)


def test_a_callable_may_handle_nan_itself():
    def ignoring_gaps(u, v):
        return np.sqrt(np.nansum((u - v) ** 2))

    given = {"X": np.c_[X, np.where(LABELS, 0, np.nan)], "labels_pred": LABELS}
    report = dm.evaluate(**given, metrics="SI", distance=ignoring_gaps)
    assert report["silhouette_score"] == pytest.approx(dm.silhouette_score(X, LABELS))
    assert report.clusters()["spread"].isna().tolist() == [True, False, False, False]
    for choices in (
        {"metrics": "CHI", "distance": ignoring_gaps},
        {"distance": lambda u, v: abs(u - v).sum(), "metrics": "SI"},
    ):
        with pytest.raises(dm.InputError, match=r"NaN|nan"):
            dm.evaluate(**given, **choices)


@pytest.mark.parametrize(
    "form",
    [
        lambda times: times[:, None],
        lambda times: times[:, None].astype("u8"),
        lambda times: times[:, None].astype(object),
        lambda times: [[time, 0.5] for time in times.tolist()],
        lambda times: sparse.csr_array(times[:, None]),
        lambda times: pd.DataFrame({"time": times, "size": X[:, 0]}),
    ],
)
def test_whole_numbers_that_a_float_would_round(form):
    with pytest.raises(dm.InputError, match="would round"):
        dm.silhouette_score(form(1_700_000_000_000_000_000 + 10 * LABELS + 1), LABELS)
    assert dm.silhouette_score(form(2**60 + 2**20 * LABELS), LABELS) > 0.99


def test_a_series_of_vectors():
    for vectors in (list(X), X.tolist()):
        assert dm.silhouette_score(pd.Series(vectors), LABELS) == dm.silhouette_score(X, LABELS)
    with pytest.raises(dm.InputError, match="different lengths"):
        dm.silhouette_score(pd.Series([*X[:-1], None]), LABELS)


@pytest.mark.parametrize(("zarr_format", "file"), [(2, ".zarray"), (3, "zarr.json")])
def test_a_missing_codec_is_named(tmp_path, zarr_format, file):
    path = store(tmp_path / "a", LABELS, zarr_format=zarr_format)
    metadata = tmp_path / "a" / file
    metadata.write_text(
        metadata.read_text().replace('"zstd"', '"rare"').replace('"blosc"', '"rare"')
    )
    with pytest.raises(dm.InputError, match=r"codec.*rare"):
        dm.phi_score(path, LABELS)


@pytest.mark.filterwarnings("error")
def test_strict_users_can_say_which_store_has_background(tmp_path):
    volume, path = np.pad(np.ones((12, 12), int), (0, 12)), str(tmp_path / "a")
    zarr.create_array(path, data=volume, chunks=(12, 12))
    given = {"labels_true": path, "labels_pred": volume, "strict": True, "metrics": "ARI"}
    assert dm.evaluate(**given, allow_absent="labels_true").absent_chunks == {path: 3}
    with pytest.raises(dm.DamagedDataError, match="allow_absent"):
        dm.evaluate(**given, allow_absent=["labels_pred"])
    with pytest.raises(dm.InputError, match="Name labels_true"):
        dm.evaluate(**given, allow_absent=True)
    command = ["compare", "--true", path, "--pred", path, "--strict", "--allow-absent=pred"]
    assert CliRunner().invoke(main, command).exit_code == 0


def test_a_metric_of_a_later_release_is_kept_and_shown():
    saved = json.loads(dm.evaluate(labels_true=LABELS, labels_pred=LABELS).to_json())
    saved["scores"]["later_score"] = 0.5
    report = dm.Report.from_json(json.dumps(saved))
    for text in (
        repr(report),
        report.to_html(),
        report.to_csv(),
        dm.Comparison({"a": report}).to_json(),
    ):
        assert "later_score" in text
