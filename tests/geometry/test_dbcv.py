import numpy as np
import pytest
from hdbscan.validity import validity_index
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.cluster import HDBSCAN
from sklearn.datasets import make_moons

import daskmetrics as dm
from tests import oracles
from tests.support import clustered, configured, counted, reads, same, store

NOISE = {"dbcv_score": {"noise": -1}}


def scattered(seed, n=120, d=3, k=6):
    X, labels, _ = clustered(n, d, k, seed, spread=[0, 1, 5][seed % 3])
    return X, labels - 1


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 5, 8]), st.integers(3, 50))
def test_against_brute_force_and_hdbscan(seed, d, k):
    X, labels = scattered(seed, d=d, k=k)
    assert dm.dbcv_score(X, labels) == pytest.approx(oracles.Internal(X, labels).dbcv_score())
    assert dm.dbcv_score(X, labels, ties="order") == pytest.approx(
        validity_index(X, labels), abs=1e-6
    )


def test_outliers_stay_leaves_so_that_a_good_run_beats_one_of_fragments():
    X, moons = make_moons(800, noise=0.07, random_state=0)
    runs = [HDBSCAN(size, copy=True).fit_predict(X) for size in (2, 3, 4, 10, 20)]
    assert dm.adjusted_rand_score(moons, runs[0]) < 0.1
    assert dm.adjusted_rand_score(moons, max(runs, key=lambda run: dm.dbcv_score(X, run))) > 0.95


def test_the_listing_has_plain_distances_whose_squares_give_the_validity():
    X, labels = scattered(2)
    given = {"X": X, "labels_pred": labels + 1, "metrics": "DBCV"}
    plain, squared = (dm.evaluate(**given, distance=d).clusters() for d in ("l2", "sqeuclidean"))
    squares = plain[["sparseness", "separation"]] ** 2
    gain = (squares["separation"] - squares["sparseness"]) / squares.max(axis=1)
    np.testing.assert_allclose(plain["dbcv"], gain)
    np.testing.assert_allclose(squared["dbcv"], gain)
    np.testing.assert_allclose(squared[list(squares)], squares)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ({"ties": "distance"}, "must be 'density', the default, or 'order'"),
        ({"dimension": 0}, "positive whole number"),
        ({"dimension": 2.5}, "positive whole number"),
    ],
)
def test_bad_options(option, words):
    with pytest.raises(dm.InputError, match=words):
        dm.dbcv_score(*scattered(2), **option)


def test_it_prefers_the_moons_where_the_silhouette_does_not_in_any_order():
    X, moons = make_moons(600, noise=0.04, random_state=0)
    comparison = dm.compare(
        labels_pred={"moons": moons, "halves": X[:, 0] > 0.5}, X=X, metrics="SI,DBCV"
    )
    assert (comparison.best("SI"), comparison.best("DBCV")) == ("halves", "moons")
    order = np.random.default_rng(0).permutation(600)
    for features in (X, X.round(1)):  # the second has duplicates and exact ties
        assert dm.dbcv_score(features[order], moons[order]) == dm.dbcv_score(features, moons)


@pytest.mark.parametrize("ties", ["density", "order"])
@pytest.mark.parametrize("d", [3, 384, 385])
def test_any_scale_and_many_features(ties, d):
    X, labels = scattered(2, d=d)
    score = dm.dbcv_score(X, labels, ties=ties)
    for factor in (1e-200, 1e-9, 1e200):
        assert dm.dbcv_score(X * factor, labels, ties=ties) == pytest.approx(score)
    if ties == "density":
        assert score == pytest.approx(oracles.Internal(X, labels).dbcv_score())


def test_duplicates_and_tiny_clusters():
    X, labels = scattered(2)
    X[labels == 0], X[100:110], labels[100:110] = 7, X[:10], labels[:10]
    labels[-3:] = [10, 11, 11]
    report = dm.evaluate(X=X, labels_pred=labels, metrics="DBCV", options=NOISE, noise=())
    listed, brute = report.clusters(), oracles.Internal(X, labels)
    assert listed["dbcv"].to_dict() == same(brute.validities() | {-1: np.nan, 10: 0})
    assert (listed.loc[0, "dbcv"], report.n_clusters) == (1, 8)
    assert listed.loc[11, "sparseness"] == pytest.approx(np.linalg.norm(X[-1] - X[-2]))
    assert dm.Report.from_json(report.to_json()).clusters().equals(listed)
    assert (
        f" {listed['dbcv'].idxmin()} "
        in repr(report).partition("Worst clusters")[2].splitlines()[2]
    )


def test_noise_by_any_name_and_sparse_features():
    X, labels = scattered(2)
    score, names = dm.dbcv_score(X, labels), np.where(labels < 0, "noise", labels.astype(str))
    X[labels < 0] = np.nan
    assert dm.dbcv_score(X, names, noise="noise") == pytest.approx(score)
    report = dm.evaluate(X=X, labels_pred=names, metrics="DBCV", singletons_pred="noise")
    assert report["DBCV"] == pytest.approx(score)
    with pytest.raises(dm.InputError, match=f"in row {np.argmin(labels)}"):
        dm.dbcv_score(X, labels, noise=None)
    wide = np.pad(np.nan_to_num(X), ((0, 0), (0, 600)))
    assert dm.dbcv_score(csr_array(wide), labels) == dm.dbcv_score(wide, labels)


@pytest.mark.usefixtures("scheduler")
def test_rivals_in_many_shards_with_a_plan_and_a_checkpoint(tmp_path, internals):
    X, labels = scattered(1, n=600, k=40)
    internals.set(clusters_compared_on_client=10, dbcv_band_seconds=1e-9)
    paths = {"X": store(tmp_path / "X", X, 100), "labels_pred": store(tmp_path / "y", labels, 100)}
    given = paths | {"metrics": "DBCV", "options": NOISE, "checkpoint": tmp_path / "saved"}
    with configured(block_size=8000):
        report = dm.evaluate(**given)
        assert [step.stages[0] for step in dm.plan(**given).passes] == list(report.timings)
        internals.forbid_passes()
        assert dm.evaluate(**given) == report
    assert report["DBCV"] == pytest.approx(oracles.Internal(X, labels).dbcv_score())


def test_groups_with_labels_that_restart():
    (X, labels), by = scattered(2), np.arange(120) % 2
    given = {"by": by, "labels_restart": True, "options": NOISE}
    report = dm.evaluate(X=X, labels_pred=labels, metrics="DBCV", **given)
    assert report.groups[1]["DBCV"] == dm.dbcv_score(X[1::2], labels[1::2])
    assert report["DBCV"] == pytest.approx(
        dm.dbcv_score(X, np.where(labels < 0, -1, labels + 10 * by))
    )


def test_too_much_is_refused_before_the_features_are_read_and_is_not_in_all(tmp_path):
    X, labels = scattered(0, n=12_000)
    stored = counted(store(tmp_path / "X", X, 4000))
    with (
        configured(max_distances=1e8),
        pytest.raises(dm.LimitError, match="clusters of 1,000 rows"),
    ):
        dm.dbcv_score(stored, labels)
    with (
        configured(memory_per_thread="100kB"),
        pytest.raises(dm.LimitError, match="raise the memory per thread"),
    ):
        dm.dbcv_score(stored, labels)
    assert reads(stored) == {0}
    assert "DBCV" not in dm.evaluate(X=X, labels_pred=labels, metrics="all")


def test_ties_on_a_grid_hold_in_any_unit():
    X, labels = scattered(2)
    score = dm.dbcv_score(X.round(), labels)
    for unit in (0.1, 1 / 3, 2.54):
        assert dm.dbcv_score(X.round() * unit, labels) == pytest.approx(score)


def test_all_leaves_it_out_where_it_would_be_slow_or_refused():
    X, labels = scattered(2)
    wide = csr_array((X[:, 0], (np.arange(120), np.arange(120))), shape=(120, 10_000))
    assert "dbcv_score" in dm.evaluate(X=X, labels_pred=labels, metrics="all")
    assert "dbcv_score" not in dm.evaluate(X=wide, labels_pred=labels, metrics="all")
    with configured(max_distances=20_000):
        assert "dbcv_score" not in dm.evaluate(X=X, labels_pred=labels, metrics="all")


def test_a_warning_of_scores_that_chance_reaches():
    X, labels = scattered(2)
    chance = {"pairs": np.arange(120) // 2, "thirds": np.arange(120) % 3}
    assert "No dbcv_score is clearly" in repr(dm.compare(X=X, labels_pred=chance, metrics="DBCV"))
    real = chance | {"real": labels}
    assert "No dbcv_score" not in repr(dm.compare(X=X, labels_pred=real, metrics="DBCV"))
