"""Manhattan and Gower without pairs, tables with text and gaps, and `standardize`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import daskmetrics as dm
from daskmetrics._distances.gower import Gower
from tests.geometry.test_weighted_features import silhouettes
from tests.support import clustered, configured


def customers(n=300, gaps=0.1, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=n)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 50, n) + 15 * (labels == 1),
            "income": rng.lognormal(10, 0.3, n) * (1 + (labels == 2)),
            "region": np.where(
                (labels == 0) & (rng.random(n) < 0.9), "nord-é", rng.choice(["s", "w"], n)
            ),
            "plan": pd.Categorical(rng.choice(["a", "b", "c"], n)),
            "active": pd.array(rng.random(n) < 0.5, "boolean"),
            "country": 1,
        }
    )
    for name in ("income", "region", "plan", "active"):
        frame[name] = frame[name].mask(rng.random(n) < gaps)
    return frame, labels


def gower(frame):
    sums = counts = 0
    for _, column in frame.items():
        both = np.outer(column.notna(), column.notna())
        if column.dtype.kind in "if":
            values = column.to_numpy(float)
            terms = abs(values[:, None] - values) / ((column.max() - column.min()) or 1)
        else:
            terms = (codes := pd.factorize(column)[0])[:, None] != codes
        sums, counts = sums + np.where(both, terms, 0), counts + both
    return sums / counts


def expected_rows(frame, labels, weights=None):
    return silhouettes(gower(frame), labels, np.ones(len(labels)) if weights is None else weights)


@pytest.fixture
def always_sorting(internals):
    internals.set(sorting_cost=0, sorting_cost_per_cluster=1e-9)


@pytest.mark.parametrize("block_size", [None, 2048])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["plain", "ties", "far", "far apart", "float32", "many clusters"])
@pytest.mark.usefixtures("always_sorting")
def test_manhattan_by_sorting(kind, weighted, block_size):
    X, _, labels = clustered(250, 3, 4)
    X = {
        "ties": X.round(),
        "far": X + 1e12,
        "far apart": X + 1e9 * labels[:, None],
        "float32": (X + 1e4).astype("f4"),
    }.get(kind, X)
    labels = np.arange(250) % 90 if kind == "many clusters" else labels
    weights = np.random.default_rng(0).lognormal(0, 1, 250) if weighted else np.ones(250)
    with configured(block_size=block_size):
        given = {"sample_weight": weights if weighted else None}
        found = dm.silhouette_samples(X, labels, metric="manhattan", **given)
        assert dm.evaluate(X=X, labels_pred=labels, distance="l1", metrics="SI").pairs_computed == 0
    expected = silhouettes(cdist(X, X, "cityblock"), labels, weights)
    np.testing.assert_allclose(found, expected, atol=1e-7 if kind == "float32" else 1e-12)


def test_equal_rows_are_at_exactly_zero(always_sorting):
    found = dm.silhouette_samples(
        np.full((9, 2), 0.1), np.arange(9) % 2, metric="l1", sample_weight=np.full(9, 0.7)
    )
    assert not found.any()


def test_pairs_serve_very_many_clusters_and_few_rows():
    X = clustered(12_000, 3, 4)[0]

    def pairs(n, k):
        given = {
            "X": X[:n],
            "labels_pred": np.arange(n) % k,
            "distance": "manhattan",
            "metrics": "SI",
        }
        return dm.evaluate(**given).pairs_computed

    assert [pairs(12_000, 10), pairs(12_000, 3000), pairs(1000, 10)] == [0, 1, 1]


@given(st.integers(0, 999), st.sampled_from([0, 0.05, 0.6]), st.booleans(), st.booleans())
def test_gower_against_brute_force(seed, gaps, compiles, weighted):
    frame, labels = customers(120, gaps, seed)
    frame["age"] += 10**12
    weights = np.random.default_rng(seed).lognormal(0, 1, 120) if weighted else None
    with configured(compile=compiles, block_size=2048 if seed % 4 == 0 else None):
        found = dm.silhouette_samples(frame, labels, metric="gower", sample_weight=weights)
    np.testing.assert_allclose(found, expected_rows(frame, labels, weights), atol=1e-12)


def test_gower_by_hand():
    """Age spans 40. The first two rows share no income, so theirs is a mean of two columns."""
    rows = np.array([[20, 7, np.nan], [30, 7, 5], [60, 9, 15]])
    distance = Gower("gower").for_columns([1]).with_ranges(np.array([40.0, 2, 10]))
    expected = [[0, 0.125, 1], [0.125, 0, 2.75 / 3], [1, 2.75 / 3, 0]]
    np.testing.assert_allclose(distance.between(rows, rows), expected)


def test_every_form_of_a_table_gives_the_same(here, scheduler):
    frame, labels = customers()
    frame.to_parquet("all.parquet", row_group_size=70)
    frame.to_csv("all.csv", index=False, na_rep="NA")
    frame.to_csv("excel.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    for number, rows in enumerate(np.split(np.arange(300), 3)):
        frame.iloc[rows].to_csv(f"part{number}.csv", index=False)
        frame.iloc[rows].to_parquet(f"part{number}.parquet", index=False)
    paths = (
        "all.parquet#*",
        "all.csv#*",
        "excel.csv#*",
        "part?.csv#*",
        [f"part{i}.parquet#*" for i in range(3)],
    )
    frames = (
        frame,
        frame.astype({"region": object, "active": object}),
        pl.from_pandas(frame),
        pa.table(frame),
    )
    expected = expected_rows(frame, labels).mean()
    for X in (*paths, *frames, dd.from_pandas(frame, 3)):
        with configured(block_size=8192):
            report = dm.evaluate(X=X, labels_pred=labels, distance="gower")
        assert dict(report) == pytest.approx({"silhouette_score": expected})
        first = report.features().groupby("cluster")["feature"].first()
        assert first.tolist() == ["region=nord-é", "age", "income"]


def test_gower_with_ids_noise_groups_estimates_and_dbcv():
    frame, labels = customers(400)
    frame.insert(0, "id", [f"c{i}" for i in range(400)])
    pred = pd.DataFrame({"id": frame.id, "cluster": np.where(np.arange(400) < 20, -1, labels)})[
        ::-1
    ]
    given = {"X": frame, "labels_pred": pred, "on": "id", "distance": "gower"}
    by = frame[["id"]].assign(by=np.arange(400) % 2)
    report, distances = dm.evaluate(**given, by=by, metrics="SI,DBCV"), gower(frame.iloc[:, 1:])
    clustered_rows = silhouettes(distances[20:, 20:], labels[20:], np.ones(380))
    assert report["SI"] == pytest.approx(clustered_rows.sum() / 400)
    assert report["DBCV"] == pytest.approx(
        dm.dbcv_score(distances, pred.cluster[::-1].to_numpy(), metric="precomputed")
    )
    odd = gower(frame.iloc[1::2, 1:])[10:, 10:]
    assert report.groups[1]["SI"] == pytest.approx(
        silhouettes(odd, labels[21::2], np.ones(190)).sum() / 200
    )
    assert report.worst_rows().index[0] == f"c{20 + clustered_rows.argmin()}"
    assert dm.evaluate(**given, sample_size=300, random_state=0)["SI"] == pytest.approx(
        report["SI"], abs=0.02
    )


def test_a_tolerance_estimates_gower_where_sorting_takes_many_tiles():
    frame, labels = customers(9000, gaps=0.02)
    given = {"X": frame, "labels_pred": labels, "distance": "gower"}
    with configured(block_size=100_000):
        report = dm.evaluate(**given, tolerance=0.01, random_state=0)
    assert report.row_error
    assert report["SI"] == pytest.approx(dm.evaluate(**given)["SI"], abs=0.01)


def test_metrics_that_need_numbers_leave_the_default():
    frame, labels = customers()
    given = {"labels_pred": labels, "distance": "gower"}
    assert len(dm.evaluate(X=frame[["age", "country"]], **given)) == 3
    for X, message in ((frame, "needs numbers"), (frame[["age", "income"]], "has gaps")):
        assert list(dm.evaluate(X=X, **given)) == ["silhouette_score"]
        assert "davies_bouldin_score" not in dm.evaluate(X=X, metrics="all", **given)
        with pytest.raises(dm.InputError, match=message):
            dm.evaluate(X=X, metrics="DBI", **given)
    with pytest.raises(dm.InputError, match="gower"):
        dm.evaluate(X=frame, labels_pred=labels)


@pytest.mark.parametrize("compiles", [True, False])
def test_what_gower_cannot_take_is_named(here, compiles):
    frame, labels = customers(50, gaps=0)
    frame.assign(day=pd.Timestamp("2026-01-02")).to_parquet("day.parquet")
    frame.assign(day="2026-01-02").to_csv("day.csv", index=False)
    frame.assign(age=frame.age.astype(str).mask(frame.index == 30, "?")).to_csv(
        "typo.csv", index=False
    )
    frame.assign(price="$1,300").to_csv("prices.csv", index=False)
    for X, message in (
        ("day.parquet#*", "'day' of X holds dates"),
        ("day.csv#*", "'day' of X holds dates"),
        (frame.assign(day=pd.Timestamp("2026-01-02")), "'day' of X holds dates"),
        (frame.assign(day="3/15/2020"), "'day' of X holds dates"),
        ("prices.csv#*", r"'\$1,300', but looks like amounts"),
        (pd.read_csv("typo.csv"), "'age' .* looks like amounts"),
        (pl.from_pandas(frame.assign(rate="1.3%")), "'rate' .* looks like amounts"),
        ("typo.csv#*", r"'age' holds '\?'"),
        (frame.assign(income=np.inf), "infinity in column 1"),
        (frame[["income", "region"]].mask(frame.age.eq(frame.age[7]), axis=0), "no common column"),
    ):
        with configured(compile=compiles), pytest.raises(dm.InputError, match=message):
            dm.evaluate(X=X, labels_pred=labels, distance="gower")


def test_the_plan_of_a_sorted_silhouette_is_not_refused_where_pairs_would_be(tmp_path):
    import zarr

    X = zarr.create_array(tmp_path / "X", shape=(10**8, 20), chunks=(10**5, 20), dtype="f4")
    labels = zarr.create_array(tmp_path / "labels", shape=10**8, chunks=(10**6,), dtype="i4")
    cluster = {"workers": 20, "worker_threads": 4, "worker_memory": "16GiB"}
    for distance, is_refused in (("manhattan", False), ("gower", False), ("chebyshev", True)):
        plan = dm.plan(X=X, labels_pred=labels, distance=distance, metrics="SI", **cluster)
        assert any("refused" in note for note in plan.notes) == is_refused


@pytest.mark.once_on_cluster
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
def test_standardize_equals_scaling_first(distance, scheduler, tmp_path):
    X, true, pred = clustered(300, 4, 3)
    X = np.column_stack([X * [1, 1e6, 1e-6, 3] + [1e6, 0, 0, 5], np.full(300, 0.1)])
    X[pred == 3] *= 50
    kept, before = X[pred != 3], X.copy()
    scaled = np.column_stack([((X - kept.mean(axis=0)) / kept.std(axis=0))[:, :4], np.zeros(300)])
    given = {"labels_pred": pred, "ignore_pred": 3, "distance": distance, "by": true % 2}
    with configured(block_size=4096):
        report = dm.evaluate(X=X, standardize=True, checkpoint=tmp_path, **given)
        assert dm.evaluate(X=X, checkpoint=tmp_path, **given)["SI"] != report["SI"]
    expected = dm.evaluate(X=scaled, **given)
    assert dict(report) == pytest.approx(dict(expected))
    assert dict(report.groups[0]) == pytest.approx(dict(expected.groups[0]))
    row = report.features().iloc[0]
    assert row.value == pytest.approx(X[pred == 0, int(row.feature)].mean())
    assert 4 not in report.features().feature.tolist()
    assert (before == X).all()


def test_standardize_with_sparse_features_and_several_clusterings():
    X = scipy.sparse.random(200, 600, 0.03, random_state=0, format="csr")
    labels = {"a": np.arange(200) % 3, "b": np.arange(200) % 4 - 1}
    scaled = X.toarray() / np.where((spread := X.toarray().std(axis=0)) > 0, spread, 1)
    for name, report in dm.compare(X=X, labels_pred=labels, standardize=True).items():
        assert dict(report) == pytest.approx(dict(dm.evaluate(X=scaled, labels_pred=labels[name])))
    assert dm.plan(X=X, labels_pred=labels, standardize=True).passes[0].stages == ("scales",)
    for distance, message in (("cosine", "cannot be centred"), ("gower", "scale of its own")):
        with pytest.raises(dm.InputError, match=message):
            dm.evaluate(X=X, labels_pred=labels["a"], standardize=True, distance=distance)


def test_a_column_of_text_may_begin_with_a_part_of_gaps(here):
    X, labels, _ = clustered(3000, 2, 3)
    plans = np.where(np.arange(3000) < 2500, None, np.array(["a", "b", "c"])[labels])
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "plan": plans})
    for number, part in enumerate((frame[:2400], frame[2400:])):
        part.to_csv(f"part{number}.csv", index=False)
        pd.read_csv(f"part{number}.csv").to_parquet(f"part{number}.parquet")
    score = dm.silhouette_score("part?.csv#*", labels, metric="gower")
    assert score == pytest.approx(dm.silhouette_score(frame, labels, metric="gower"))
    with pytest.raises(dm.InputError, match="plan has different types in different files"):
        dm.silhouette_score("part?.parquet#*", labels, metric="gower")
