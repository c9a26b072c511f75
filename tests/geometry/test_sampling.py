import numpy as np
import pytest

import daskmetrics as dm
from tests import oracles
from tests.support import clustered, configured, store

X, _, LABELS = clustered(1500, 6)


def estimate(**arguments):
    return dm.evaluate(**{"X": X, "labels_pred": LABELS, "metrics": "SI"} | arguments)


@pytest.mark.parametrize("size", [60, 1000])
def test_the_interval_covers_the_exact_score_95_times_in_100(size):
    exact = dm.silhouette_score(X, LABELS, metric="sqeuclidean")
    reports = [
        estimate(sample_size=size, random_state=s, distance="sqeuclidean") for s in range(400)
    ]
    intervals = [report.intervals["silhouette_score"] for report in reports]
    assert 0.92 <= np.mean([low <= exact <= high for low, high in intervals]) <= 0.98


@pytest.mark.parametrize("skip", [True, False])
def test_a_sampled_row_is_scored_against_all_rows(skip):
    values = oracles.silhouettes(oracles.distances(X), LABELS)
    with configured(skip=skip):
        for seed in range(5):
            value = estimate(sample_size=1, random_state=seed)["silhouette_score"]
            assert abs(values - value).min() < 1e-12


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "chebyshev"])
def test_a_seed_picks_the_same_rows_whatever_the_chunks(tmp_path, distance):
    choices = {"sample_size": 100, "random_state": 3, "ignore_pred": [2], "distance": distance}
    expected = estimate(**choices)["silhouette_score"]
    for rows in (100, 333):
        with configured(block_size=rows * 80):
            report = estimate(X=store(tmp_path / str(rows), X, rows), **choices)
        assert report["silhouette_score"] == pytest.approx(expected, abs=1e-12)


def test_an_unseeded_report_names_the_seed_that_repeats_it():
    first = estimate(sample_size=50)
    assert estimate(sample_size=50, random_state=first.seed) == first
    assert estimate(sample_size=50) != first


def test_a_sample_of_all_rows_is_exact():
    report, exact = estimate(sample_size=10**6), dm.silhouette_score(X, LABELS)
    assert report.intervals["silhouette_score"] == (exact, exact)


@pytest.mark.parametrize("size", [0, -1, 0.5, True])
def test_bad_sizes_are_refused(size):
    with pytest.raises(dm.InputError, match="sample_size"):
        estimate(sample_size=size)


def test_a_cluster_is_not_ranked_or_drawn_from_a_row_or_two():
    X, labels, _ = clustered(6000, 2, 3, spread=8)
    rare = np.arange(0, 6000, 100)
    X[rare], labels[rare] = X[rare] / 20 + 30, 9
    strays = rare[::3]
    X[strays] = X[strays + 1]
    reports = (
        estimate(X=X, labels_pred=labels, sample_size=150, random_state=s) for s in range(99)
    )
    report = next(r for r in reports if r.clusters().loc[9, "negative"] == 1)
    clusters = report.clusters()
    assert (clusters["sampled"].sum(), clusters["sampled"][9] < 10) == (150, True)
    for shown in (report, dm.Report.from_json(report.to_json())):
        (worst,) = (part for part in shown._describe()[1] if part.heading == "Worst clusters")
        assert sorted(row[0] for row in worst.rows) == ["0", "1", "2"]
        assert "sampled" in worst.header
        assert "not ranked by it: 1 of 4" in worst.remarks[0]
        assert sorted(shown._details.histograms.labels) == [0, 1, 2]
