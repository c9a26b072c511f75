"""What a report says a cluster is, and what to do with it."""

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests.geometry.test_mixed_tables import customers
from tests.support import clustered, configured


@pytest.mark.parametrize("compiles", [True, False])
def test_the_five_most_telling_features_against_pandas(compiles):
    X, _, labels = clustered(400, 9, 3)
    frame = pd.DataFrame(X * np.arange(1, 10) + 1e6, columns=list("abcdefghi"))
    with configured(compile=compiles, block_size=4096):
        report = dm.evaluate(X=frame, labels_pred=labels)
    means = frame.groupby(labels).mean()
    effects = (means - frame.mean()) / frame.std(ddof=0)
    found = report.features()
    assert list(found) == ["cluster", "feature", "value", "overall", "effect"]
    for cluster, own in found.groupby("cluster"):
        names = effects.loc[cluster].abs().nlargest(5).index.tolist()
        assert own.feature.tolist() == names
        expected = means.loc[cluster, names], frame.mean()[names], effects.loc[cluster, names]
        np.testing.assert_allclose(own[["value", "overall", "effect"]].T, expected, rtol=1e-7)
    pd.testing.assert_frame_equal(dm.Report.from_json(report.to_json()).features(), found)
    assert report.to_csv("features").startswith("cluster,feature,value")
    assert len(dm.plan(X=frame, labels_pred=labels, metrics="CHI").passes) == 1


def test_categories_have_shares_and_ids_are_left_out():
    frame, labels = customers(12_000, gaps=0.01)
    frame = frame.assign(name=frame.index.astype(str)).rename(columns={"region": "<b>=1"})
    weights = np.arange(12_000) % 3 + 0.5
    report = dm.evaluate(X=frame, labels_pred=labels, distance="gower", sample_weight=weights)
    first, known = report.features().iloc[0], frame["<b>=1"].notna().to_numpy()
    north, own = (frame["<b>=1"] == "nord-é").to_numpy(), known & (labels == 0)
    value, overall = (np.average(north[rows], weights=weights[rows]) for rows in (own, known))
    assert first.feature == "<b>=1=nord-é"
    assert first.iloc[2:].tolist() == pytest.approx(
        [value, overall, (value - overall) / np.sqrt(overall * (1 - overall))]
    )
    assert not report.features().feature.str.match("name|country").any()
    assert "nord-é" in report.to_html()
    assert "<b>=" not in report.to_html() + report._repr_html_()


@pytest.mark.parametrize(("d", "spread"), [(2, 12), (20, 1.5), (300, 0.4)])
@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_the_halves_of_a_split_cluster_overlap_most(d, spread, distance):
    X, labels, _ = clustered(3000, d, 6, spread=spread, seed=3)
    X = np.column_stack([X, np.full(3000, 3 * spread)])
    labels = np.where((labels == 0) & (X[:, 0] > X[labels == 0, 0].mean()), 6, labels)
    clusters = dm.evaluate(X=X, labels_pred=labels, distance=distance).clusters()
    assert clusters.overlap.between(0, 1).all()
    assert clusters.nlargest(2, "overlap").nearest_cluster.to_dict() == {0: 6, 6: 0}


@pytest.mark.parametrize("metrics", [None, "CHI"])
def test_the_worst_cluster_is_not_a_tiny_one(metrics):
    X, labels, _ = clustered(4000, 8, 5, spread=6)
    labels[(labels == 1) & (np.arange(4000) % 3 == 0)] = 0
    labels[:60] = 10 + np.arange(60) // 3
    report = dm.evaluate(X=X, labels_pred=labels, metrics=metrics)
    worst = repr(report).partition("Worst clusters")[2].splitlines()
    assert next(line.split()[0] for line in worst[1:] if line.strip()[:1].isdigit()) == "0"


def test_without_the_means_the_central_row_is_the_medoid():
    report = dm.evaluate(
        X=[[0], [1], [9], [20], [21], [23]],
        labels_pred=[0, 0, 0, 1, 1, 1],
        distance="gower",
        metrics="SI",
    )
    assert report.clusters().central_row.tolist() == [1, 4]


def test_many_pieces_of_one_cluster_overlap_more_than_two_real_neighbours():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(4000, 32)), np.repeat([0, 1, 2], [3000, 500, 500])
    X[labels > 0, 0] += 30
    X[labels == 2, 1] += 6
    labels[:3000] = 10 + X[:3000, :6].argmax(axis=1)
    overlap = dm.evaluate(X=X, labels_pred=labels).clusters().overlap
    assert overlap.loc[10:].min() > overlap.loc[:2].max()
