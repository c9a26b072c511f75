import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics as sk

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import clustered, configured, counted, reads, same, spelt_out, store

X, TRUE, PRED = clustered(400, 4, 4)
IS_NOISE = np.arange(400) % 5 == 0
NOISY = np.where(IS_NOISE, -1, PRED)


def silhouette(features=X, **options):
    return sk.silhouette_samples(features[~IS_NOISE], PRED[~IS_NOISE], **options).sum() / 400


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("spell", [np.asarray, lambda labels: labels.astype(str), pd.Categorical])
def test_each_family_follows_its_rule(spell):
    features = np.where(IS_NOISE[:, None], np.nan, X)  # HDBSCAN's -3 marks such rows
    noisy = np.where(IS_NOISE, -1 - np.arange(400) % 3, PRED)
    report = dm.evaluate(
        labels_true=TRUE, labels_pred=spell(noisy), X=features, metrics="ARI,SI,CHI,DBI"
    )
    rest = X[~IS_NOISE], PRED[~IS_NOISE]
    assert list(report.values()) == pytest.approx(
        [
            sk.adjusted_rand_score(TRUE, spelt_out(noisy, (-1, -2, -3))),
            silhouette(),
            sk.calinski_harabasz_score(*rest),
            sk.davies_bouldin_score(*rest),
        ]
    )
    assert report.n_noise == {"labels_true": 0, "labels_pred": 80}
    assert (report.n_rows, report.n_clusters, len(report.clusters())) == (400, 5, 5)


@pytest.mark.parametrize("distance", ["cosine", "manhattan", "precomputed"])
def test_every_route_to_the_silhouette(distance, small_blocks):
    matrix = sk.pairwise_distances(X)
    given = matrix if distance == "precomputed" else X
    report = dm.evaluate(X=given, labels_pred=NOISY, metrics="SI", distance=distance)
    assert report["SI"] == pytest.approx(silhouette(metric=distance.replace("precomputed", "l2")))


def test_estimates_count_noise_in_the_mean():
    features, _, labels = clustered(30_000, 4, 3)
    given = {"X": features, "labels_pred": np.where(np.arange(30_000) % 2, labels, -1)}
    exact = dm.evaluate(**given, metrics="SI")
    assert exact["SI"] == pytest.approx(dm.silhouette_score(features[1::2], labels[1::2]) / 2)
    low, high = dm.evaluate(**given, metrics="SI", random_state=0, tolerance=1e-3).intervals["SI"]
    assert low <= exact["SI"] <= high <= low + 1e-3
    how = {"metrics": "SI", "random_state": 0, "sample_size": 500}
    sampled, rest = (
        dm.evaluate(**given, **how),
        dm.evaluate(X=features[1::2], labels_pred=labels[1::2], **how),
    )
    assert [sampled["SI"], *sampled.intervals["SI"]] == pytest.approx(
        np.array([rest["SI"], *rest.intervals["SI"]]) / 2
    )


@pytest.mark.parametrize("block_size", [64, 2**20])
@pytest.mark.parametrize(
    ("labels", "n_noise"),
    [
        ([-1, 0, 1], 20),
        ([-1, 1, 2], 20),
        ([-3, -1, 1], 40),
        ([-1, -1, -1], 60),
        ([-1, 1, 1], 0),
        ([-1, 0, -4], 0),
        (["-1", "1", "1"], 0),
        (["-1.0", "1.0", "7.0"], 20),
        (["-1", "7", "seven"], 0),
    ],
    ids=str,
)
def test_auto_goes_by_all_the_labels_whatever_a_block_shows(labels, n_noise, block_size):
    pred, true = np.repeat(labels, 20), np.arange(60) // 15
    with configured(block_size=block_size):
        report = dm.evaluate(labels_true=true, labels_pred=pred, metrics="B3P", by=true // 2)
    assert report.n_noise["labels_pred"] == n_noise
    assert sum(group.n_noise["labels_pred"] for group in report.groups.values()) == n_noise
    alone = [label for label in labels if str(label).startswith("-")] if n_noise else ()
    assert report["B3P"] == pytest.approx(dm.bcubed_precision_score(true, spelt_out(pred, alone)))


def test_millions_of_texts_are_judged_alike():
    pred = np.append(np.arange(30_000) // 2, [-1] * 7).astype(str)
    assert dm.evaluate(labels_true=pred, labels_pred=pred).n_noise["labels_true"] == 7
    pred[5] = "x"
    assert dm.evaluate(labels_true=pred, labels_pred=pred).n_noise["labels_true"] == 0


@pytest.mark.parametrize("labels", [NOISY, np.where(PRED < 2, -1, 1)])
def test_auto_takes_no_read_of_its_own(labels, tmp_path):
    stored = counted(store(tmp_path / "labels", labels))
    dm.evaluate(labels_true=TRUE, labels_pred=stored)
    assert reads(stored) == {1}


def test_other_arguments_come_first():
    given = {"labels_true": TRUE, "labels_pred": NOISY, "X": X, "metrics": "ARI,SI"}
    assert list(dm.evaluate(**given, noise=()).values()) == pytest.approx(
        [sk.adjusted_rand_score(TRUE, NOISY), sk.silhouette_score(X, NOISY)]
    )
    assert dm.evaluate(**given, ignore_pred=-1).n_rows == 320
    alone = dm.evaluate(**given, singletons_pred=-1)
    assert alone["SI"] == pytest.approx(sk.silhouette_score(X, spelt_out(NOISY, [-1])))
    assert (alone.n_noise["labels_pred"], alone.n_clusters) == (0, 85)
    named = given | {"labels_pred": np.where(IS_NOISE, "outlier", PRED)}
    assert dm.evaluate(**named, noise="outlier") == same(dm.evaluate(**given))


def test_images_have_no_noise():
    given = {"labels_true": TRUE.reshape(20, 20), "labels_pred": NOISY.reshape(20, 20)}
    assert dm.evaluate(**given)["ARI"] == pytest.approx(sk.adjusted_rand_score(TRUE, NOISY))


def test_tables_agreement_and_searches_follow():
    expected = dm.evaluate(labels_true=TRUE, labels_pred=NOISY)
    counted_first = dm.evaluate(contingency=dm.contingency(TRUE, NOISY))
    assert counted_first == same(expected)
    assert (counted_first.n_noise, counted_first.n_clusters) == (expected.n_noise, 5)
    assert dm.agreement({"a": TRUE, "b": NOISY})["b"]["a"] == pytest.approx(expected["ARI"])

    class Fixed:
        def predict(self, X):
            return NOISY

    assert dm.scorer("SI")(Fixed(), X) == pytest.approx(silhouette())
    with pytest.raises(dm.InputError, match="leaves out the 80 rows of noise"):
        dm.scorer("CHI")(Fixed(), X)


def test_the_opening_says_so_and_the_flag_turns_it_off(here):
    report = dm.evaluate(labels_true=TRUE, labels_pred=NOISY)
    for own in (report, dm.Report.from_json(report.to_json())):
        opening = " ".join(repr(own).partition("\nScores")[0].split())
        assert "80 rows of labels_pred" in opening
        assert "noise=() (--noise none)" in opening
    np.save("t.npy", TRUE), np.save("p.npy", NOISY)
    for flag, n_noise in (("", 80), ("--noise none", 0), ("--noise=-1,4", (NOISY % 5 == 4).sum())):
        result = CliRunner().invoke(
            main, f"evaluate --true t.npy --pred p.npy --format json {flag}"
        )
        assert json.loads(result.stdout)["n_noise"]["labels_pred"] == n_noise


def test_giving_up_on_hard_rows_wins_nothing():
    hard = sk.silhouette_samples(X, TRUE) < np.median(sk.silhouette_samples(X, TRUE))
    runs = {"timid": np.where(hard, -1, TRUE), "right": TRUE, "poor": PRED}
    comparison = dm.compare(labels_pred=runs, X=X)
    assert comparison["timid"]["DBI"] < comparison["right"]["DBI"]
    for own in (comparison, dm.Comparison.from_json(comparison.to_json())):
        assert own.ranks("DBI") == {"right": 1, "poor": 2}
        assert (own.ordered_by, own.to_frame().index[0]) == (["silhouette_score"], "right")
    alike = {name: np.where(hard, -1, labels) for name, labels in (("a", PRED), ("b", TRUE))}
    assert dm.compare(labels_pred=alike, X=X).best("CHI") == "b"
    with pytest.raises(dm.InputError, match="different rows of it"):
        dm.compare(labels_pred=alike | {"a": np.where(~hard, -1, PRED)}, X=X).best("CHI")


def test_the_difference_of_silhouettes_sees_noise():
    runs = {"full": PRED, "noisy": NOISY}
    comparison = dm.compare(labels_pred=runs, X=X, metrics="SI", intervals=True)
    estimate, low, high = comparison.difference("full", "noisy", "SI")
    assert estimate == pytest.approx(sk.silhouette_score(X, PRED) - silhouette())
    assert 0 < low < estimate < high


def before_noise(report):
    saved = json.loads(report.to_json())
    del saved["options"]["noise"], saved["n_noise"]
    return dm.Report.from_json(json.dumps(saved | {"format_version": 2}))


def test_a_baseline_under_another_rule_is_refused():
    given = {"labels_true": TRUE, "labels_pred": NOISY, "require": "ARI>=baseline-0.5"}
    as_cluster = dm.evaluate(labels_true=TRUE, labels_pred=NOISY, noise=())
    as_noise = dm.evaluate(labels_true=TRUE, labels_pred=NOISY)
    for baseline, noise in (
        (as_cluster, "auto"),
        (before_noise(as_cluster), "auto"),
        (as_noise, ()),
    ):
        with pytest.raises(dm.InputError, match="another rule for the noise"):
            dm.evaluate(**given, baseline=baseline, noise=noise)
    assert dm.evaluate(**given, baseline=as_noise).passed
    assert dm.evaluate(**given, baseline=before_noise(as_cluster), noise=()).passed
    without_any = before_noise(dm.evaluate(labels_true=TRUE, labels_pred=PRED))
    assert dm.evaluate(**given, baseline=without_any).passed


def test_a_baseline_with_the_old_dbcv_is_refused():
    given = {"X": X, "labels_pred": PRED, "metrics": "DBCV"}
    with pytest.raises(dm.InputError, match="another definition"):
        dm.evaluate(**given, require="DBCV>=baseline", baseline=before_noise(dm.evaluate(**given)))


@pytest.mark.parametrize("none", [False, None, "none"])
def test_other_ways_to_say_none(none):
    report = dm.evaluate(labels_true=TRUE, labels_pred=NOISY, noise=none)
    assert report.n_noise == {"labels_true": 0, "labels_pred": 0}


def test_a_poor_run_does_not_win_for_having_no_noise():
    comparison = dm.compare(X=X, labels_pred={"good": NOISY, "junk": np.arange(400) % 3})
    assert (comparison.ranks("CHI"), comparison.best("SI")) == ({}, "good")
    with pytest.raises(dm.InputError, match="different rows of it"):
        comparison.best("CHI")
    mixed = dm.compare(X=X, labels_pred={"all": PRED, "drops": NOISY}, batch=np.arange(400) % 2)
    assert mixed.ordered_by == ["silhouette_score"]
    assert "No fair winner" in repr(mixed)


def test_more_noise_passes_no_gate_that_leaves_it_out():
    hard = sk.silhouette_samples(X, TRUE) < np.quantile(sk.silhouette_samples(X, TRUE), 0.7)
    given = {"X": X, "labels_pred": np.where(hard, -1, TRUE)}
    report = dm.evaluate(
        **given, baseline=dm.evaluate(X=X, labels_pred=TRUE), require="DBI<=baseline"
    )
    assert (report.gates[0].value < report.gates[0].threshold, report.passed) == (True, False)
    with pytest.warns(dm.DataWarning, match="only 30.0% of the rows"):
        dm.evaluate(**given, require="DBI<=9")


def test_where_all_is_noise():
    report = dm.evaluate(X=X, labels_pred=np.full(400, -1))
    assert (report.n_clusters, len(report.clusters())) == (0, 0)
    odd = np.arange(400) % 2
    grouped = dm.evaluate(labels_true=TRUE, labels_pred=np.where(odd, -1, TRUE), by=odd)
    assert "There is no phi_score for 1 group: 1." in repr(grouped)
    assert "The worst of" not in repr(grouped)
