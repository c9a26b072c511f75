"""Silhouettes to a tolerance, against the exact ones, which other tests hold to brute force."""

import json

import dask.array as da
import numpy as np
import pytest
import zarr
from scipy import sparse
from scipy.spatial.distance import cdist

import daskmetrics as dm
from tests.benchmarks.data import AWKWARD
from tests.support import clustered, configured, counted, reads, store

X, LABELS, _ = clustered(12_000, 8, 4, spread=1)


@pytest.fixture
def no_sorting(internals):
    """Sorting gives exact Manhattan distances sooner, unless the rows fill many tiles."""
    internals.set(sorting_cost=1e12)


def estimate(**arguments):
    given = {"X": X, "labels_pred": LABELS, "metrics": ["SI", "SWI"], "tolerance": 1e-3}
    return dm.evaluate(**given | {"random_state": 0} | arguments)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def brute_force(X, labels, rows, metric="euclidean"):
    """The silhouettes and nearest clusters of some rows."""
    sizes, own = np.bincount(labels), (np.arange(len(rows)), labels[rows])
    sums = cdist(X[rows], X, metric) @ np.eye(len(sizes))[labels]
    inside, means = sums[own] / (sizes[labels[rows]] - 1), sums / sizes
    means[own] = np.inf
    return (means.min(1) - inside) / np.maximum(means.min(1), inside), means.argmin(1)


@pytest.mark.parametrize("kind", AWKWARD)
def test_the_interval_and_the_row_error_are_true(kind, internals):
    internals.set(audited_rows=400)
    X, labels = AWKWARD[kind](8000, 3)
    given = {"X": X, "labels_pred": labels}
    exact, rows = estimate(**given, tolerance=None), dm.silhouette_samples(X, labels)
    reports = [estimate(**given, tolerance=0.05, random_state=seed) for seed in range(40)]
    for name in exact:
        ends = np.array([report.intervals[name] for report in reports])
        assert (np.diff(ends) > 0).all()
        assert np.mean((ends[:, 0] <= exact[name]) & (exact[name] <= ends[:, 1])) >= 0.93
    for seed in range(5):
        values = dm.silhouette_samples(X, labels, tolerance=0.5, random_state=seed)
        assert reports[seed].row_error == pytest.approx(rms(values - rows), rel=0.5, abs=1e-7)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", "seuclidean"])
@pytest.mark.usefixtures("no_sorting")
def test_rows_meet_their_tolerance_against_brute_force(metric):
    tolerance, rows = 5e-4 if metric == "euclidean" else 0.03, np.arange(0, len(X), 20)
    values, nearest = dm.silhouette_samples(
        X, LABELS, metric=metric, tolerance=tolerance, random_state=1, return_nearest=True
    )
    scaled = (X / X.std(axis=0), "euclidean") if metric == "seuclidean" else (X, metric)
    expected, neighbours = brute_force(scaled[0], LABELS, rows, scaled[1])
    assert 1e-7 < rms(values[rows] - expected) < tolerance
    assert np.mean(nearest[rows] == neighbours) > 0.9


def test_wide_sparse_features_are_estimated_from_members():
    noise = sparse.random_array((12_000, 3000), density=0.002, rng=0)
    wide = sparse.hstack([noise, sparse.csr_array(X[:, :3])], "csr")
    report, exact = estimate(X=wide, tolerance=2e-3), dm.silhouette_score(wide, LABELS)
    low, high = report.intervals["silhouette_score"]
    assert low < exact < high <= low + 4e-3
    assert report.pairs_computed < 0.4


def test_a_missed_tolerance_takes_another_turn(internals):
    internals.set(stand_ins_per_cluster=4, audited_rows=300)
    first = estimate(tolerance=0.1)
    low, high = first.intervals["silhouette_score"]
    closer = estimate(tolerance=(high - low) / 6)
    assert 0 < np.diff(closer.intervals["silhouette_score"]) <= (high - low) / 3
    values = dm.silhouette_samples(X, LABELS, tolerance=first.row_error / 2, random_state=0)
    assert 1e-7 < rms(values - dm.silhouette_samples(X, LABELS)) < first.row_error / 2


@pytest.mark.parametrize(
    "choices",
    [
        {"tolerance": 1e-9},
        {"tolerance": 1e-14},
        {"distance": "cosine"},
        {"X": X[:900], "labels_pred": LABELS[:900]},
        {"labels_pred": np.arange(len(X)) // 40},
    ],
    ids=["out of reach", "below rounding", "linear", "few rows", "small clusters"],
)
def test_the_result_is_exact_where_that_is_no_dearer(choices):
    report, exact = estimate(**choices), estimate(**choices | {"tolerance": None})
    assert dict(report) == pytest.approx(dict(exact), abs=1e-13)
    assert report.intervals == {name: (value, value) for name, value in report.items()}
    assert (report.row_error, exact.row_error) == (0, None)
    assert "is exact" in repr(report)


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@pytest.mark.usefixtures("no_sorting")
def test_a_seed_gives_one_result_whatever_the_chunks(tmp_path, distance):
    choices = {"distance": distance, "ignore_pred": [2], "tolerance": 5e-3}
    expected = estimate(**choices)
    assert expected.row_error
    for features, size in ((store(tmp_path / "X", X, 700), 70_000), (da.from_array(X, 5000), 4e5)):
        with configured(block_size=int(size)):
            report = estimate(X=features, **choices)
        assert dict(report) == pytest.approx(dict(expected), abs=1e-10)
        assert report.row_error == pytest.approx(expected.row_error, rel=1e-6)


def test_an_unseeded_report_names_its_seed():
    first = estimate(random_state=None)
    assert estimate(random_state=first.seed) == first != estimate(random_state=None)


@pytest.mark.parametrize(("dtype", "scale", "shift"), [("f4", 1e-20, 0), ("f8", 1e15, 1e24)])
def test_scale_and_offset_do_not_matter(dtype, scale, shift):
    report, plain = estimate(X=(X * scale + shift).astype(dtype)), estimate()
    assert dict(report) == pytest.approx(dict(plain), abs=1e-5)
    assert report.row_error == pytest.approx(plain.row_error, rel=0.1)


def test_it_reads_five_times_and_resumes(tmp_path):
    features = counted(store(tmp_path / "X", X, 3000))
    given = {"X": features, "labels_pred": LABELS, "metrics": "SI", "tolerance": 1e-3}
    assert dm.evaluate(**given).row_error
    assert reads(features) == {5}
    given |= {"X": str(tmp_path / "X"), "checkpoint": tmp_path / "parts"}
    assert dm.evaluate(**given) == dm.evaluate(**given) != dm.evaluate(**given | {"tolerance": 1})


def test_clusterings_share_every_pass(tmp_path):
    features = counted(store(tmp_path / "X", X, 3000))
    runs = {"four": LABELS, "two": LABELS % 2}
    found = dm.compare(X=features, labels_pred=runs, metrics="SI", tolerance=1e-3, random_state=0)
    assert reads(features) == {5}
    assert found["two"] == estimate(labels_pred=LABELS % 2, metrics="SI")
    assert "two: silhouette_score is an estimate" in repr(found)


@pytest.mark.usefixtures("scheduler")
def test_estimates_are_written_listed_and_saved(tmp_path):
    choices = {"tolerance": 1e-2, "random_state": 0, "ignore_pred": [3]}
    values, report = dm.silhouette_samples(X, LABELS, **choices), estimate(**choices)
    np.testing.assert_array_equal(np.isnan(values), LABELS == 3)
    dm.silhouette_samples(X, LABELS, **choices, out=tmp_path / "out")
    np.testing.assert_allclose(zarr.load(tmp_path / "out"), values)
    means = estimate(ignore_pred=[3], tolerance=None).clusters()["silhouette"]
    np.testing.assert_allclose(report.clusters()["silhouette"], means, atol=report.row_error / 10)
    assert dm.Report.from_json(report.to_json()).row_error == report.row_error > 0
    assert json.loads(report.to_json())["options"]["tolerance"] == 1e-2
    assert "is an estimate for all rows" in report.to_html()


def test_it_goes_past_the_limit_whose_refusal_names_it():
    with configured(max_distances=3e7):
        with pytest.raises(dm.LimitError, match="Pass tolerance"):
            estimate(tolerance=None)
        assert estimate().row_error > 0
        with pytest.raises(dm.LimitError, match="within 1e-09 takes far fewer"):
            estimate(tolerance=1e-9)


@pytest.mark.parametrize("function", [dm.silhouette_score, dm.silhouette_samples])
def test_a_callable_distance_keeps_its_own_tolerance(function):
    def distance(u, v, tolerance=100):
        return max(0, abs(u - v).sum() - (tolerance or 0))

    for tolerance in (2, None):
        found = function(X[:30], LABELS[:30], metric=distance, tolerance=tolerance)
        D = np.maximum(0, cdist(X[:30], X[:30], "cityblock") - (tolerance or 0))
        np.testing.assert_allclose(found, function(D, LABELS[:30], metric="precomputed"))


def test_the_default_may_be_spelt_out_beside_any_callable():
    given = {"X": X[:30], "labels": LABELS[:30], "metric": lambda u, v: abs(u - v).sum()}
    assert dm.silhouette_score(**given, tolerance=None) == dm.silhouette_score(**given)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@pytest.mark.usefixtures("no_sorting")
def test_outliers_do_not_shift_the_listing_of_clusters(distance):
    wild = np.r_[1e4 * np.random.default_rng(0).normal(size=(8, 8)), X[8:]]
    found, exact = (estimate(X=wild, distance=distance, tolerance=t) for t in (5e-3, None))
    assert found.row_error > 1e-4
    listed, expected = (report.clusters()["silhouette"] for report in (found, exact))
    np.testing.assert_allclose(listed, expected, atol=found.row_error / 3)


def test_many_wide_clusters_still_get_members(internals):
    internals.set(stand_in_bytes=1000)
    assert estimate(distance="manhattan", tolerance=0.1).pairs_computed < 0.2


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf, True, "1e-4"])
def test_bad_tolerances_are_refused(tolerance):
    with pytest.raises(dm.InputError, match="tolerance is"):
        estimate(tolerance=tolerance)


def test_it_excludes_a_sample():
    with pytest.raises(dm.InputError, match="either tolerance"):
        estimate(sample_size=10)


@pytest.mark.parametrize("choice", [{"tolerance": 1e-3}, {"sample_size": 10}], ids=str)
def test_an_estimate_that_no_metric_uses_gets_a_warning(choice):
    with pytest.warns(dm.DataWarning, match=f"{next(iter(choice))} applies to none of"):
        report = dm.evaluate(X=X, labels_pred=LABELS, metrics="CHI", **choice)
    assert (report.intervals, report.row_error) == ({}, None)
