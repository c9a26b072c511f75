"""Scores from a truth that labels only some classes."""

import warnings

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests.benchmarks.data import entities, sampled
from tests.support import configured

TRUE, PRED = entities(8000)
SIX = ["PrS", "ReS", "FS", "B3P", "B3R", "B3F"]


@pytest.mark.parametrize("way", ["classes", "rows"])
def test_the_estimators_are_sums_over_labelled_rows(way):
    true = sampled(TRUE, way, 60, 0)
    rows = np.flatnonzero(~np.isnan(true))
    in_class, in_cluster = TRUE[rows, None] == TRUE, PRED[rows, None] == PRED
    a, b, c = in_class.sum(1), in_cluster.sum(1), (in_class & in_cluster).sum(1)
    w = 1 / a if way == "rows" else np.ones(len(a))
    pair, cubed = (
        (w @ (c - 1) / (w @ (b - 1)), w @ (c - 1) / (w @ (a - 1))),
        (w @ (c / b) / w.sum(), w @ (c / a) / w.sum()),
    )
    expected = [*pair, 5 / (1 / pair[0] + 4 / pair[1]), *cubed, 2 / (1 / cubed[0] + 1 / cubed[1])]
    given = {"labels_true": true, "labels_pred": PRED, "options": {"FS": {"beta": 2}}}
    report = dm.evaluate(**given, truth_sample=way)
    assert list(report.values()) == pytest.approx(expected)
    assert (report.n_rows, report.n_labelled, report.n_clusters) == (
        len(PRED),
        len(rows),
        len(set(PRED)),
    )
    clusters = report.clusters()
    assert clusters["size"].tolist() == np.bincount(PRED)[clusters.index].tolist()
    assert clusters["labelled"].tolist() == np.bincount(PRED[rows])[clusters.index].tolist()
    with configured(max_cells=2000, block_size=200_000):
        split = dm.evaluate(**given, truth_sample=way)
    assert (split, split.n_clusters, len(split.timings)) == (report, report.n_clusters, 2)


@pytest.mark.parametrize("way", ["classes", "rows"])
def test_the_intervals_cover_the_full_truth(way):
    full = dm.evaluate(labels_true=TRUE, labels_pred=PRED, metrics=SIX)
    given = {"labels_pred": PRED, "truth_sample": way}
    reports = [dm.evaluate(labels_true=sampled(TRUE, way, 200, s), **given) for s in range(200)]
    for name, value in full.items():
        low, high = np.array([report.intervals[name] for report in reports]).T
        assert np.mean((low <= value) & (value <= high)) >= 0.92, name
        assert np.median(high - low) < 8 * np.std([report[name] for report in reports]), name


def test_a_whole_truth_gives_the_plain_scores():
    report = dm.evaluate(labels_true=TRUE, labels_pred=PRED, truth_sample="classes")
    assert dict(report) == pytest.approx(
        dict(dm.evaluate(labels_true=TRUE, labels_pred=PRED, metrics=SIX))
    )


@pytest.mark.usefixtures("scheduler")
def test_absent_ids_are_unlabelled_and_other_metrics_have_a_note():
    true, X = sampled(TRUE, "classes", 100, 0), TRUE[:, None] * 1.0
    choices = {"truth_sample": "classes", "metrics": [*SIX, "ARI", "CHI"]}
    expected = dm.evaluate(labels_true=true, labels_pred=PRED, X=X, **choices)
    truth, pred = pd.Series(true).dropna()[::-1], pd.Series(PRED).map("c{}".format)
    report = dm.evaluate(
        labels_true=truth, labels_pred=pred, X=pd.DataFrame(X), on="index", **choices
    )
    assert dict(report) == pytest.approx(dict(expected), nan_ok=True)
    assert report["calinski_harabasz_score"] == pytest.approx(dm.calinski_harabasz_score(X, PRED))
    assert list(report.notes) == ["adjusted_rand_score"]
    assert "estimate from the sampled truth" in repr(dm.Report.from_json(report.to_json()))
    with pytest.raises(dm.InputError, match="another input lacks"):
        dm.evaluate(
            labels_true=truth,
            labels_pred=pred.drop(truth.index[0]),
            on="index",
            truth_sample="rows",
        )


@pytest.mark.parametrize(
    "choices", [{"missing": "drop"}, {"on": "index", "unmatched": "drop"}], ids=str
)
def test_dropping_most_rows_for_want_of_truth_warns_without_a_note(choices):
    def score(n_classes):
        true = pd.Series(sampled(TRUE, "classes", n_classes, 0))
        true = true.dropna() if "on" in choices else true
        return dm.evaluate(labels_true=true, labels_pred=pd.Series(PRED), **choices)

    with pytest.warns(dm.DataWarning, match="precision is overstated.*truth_sample"):
        assert not score(500).notes
    with warnings.catch_warnings(action="error"):
        score(7000)


def test_a_missing_prediction_is_still_an_error():
    with pytest.raises(dm.InputError, match="labels_pred has 1 missing label"):
        dm.evaluate(labels_true=[0, 0, None], labels_pred=[0, None, 1], truth_sample="rows")
    with pytest.raises(dm.InputError, match="'classes' or 'rows'"):
        dm.evaluate(labels_true=[0], labels_pred=[0], truth_sample=True)
