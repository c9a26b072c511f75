import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels
from tests import oracles
from tests.benchmarks.decisions import coverage, false_alarms, noisy
from tests.support import EXTERNAL, clustered, configured, counted, reads, stored_run


def test_intervals_hold_the_populations_scores():
    assert all(0.9 <= share <= 0.99 for share in coverage(500, runs=150).values())


def test_equally_good_clusterings_are_rarely_called_different():
    assert max(false_alarms(400, runs=60).values()) <= 0.1


@pytest.mark.parametrize("n", [300, 30_000])
def test_each_lot_is_left_out_in_turn_whatever_the_blocks(n):
    _, true, pred = clustered(n)
    report = dm.evaluate(labels_true=true, labels_pred=pred, metrics="ARI", intervals=True)
    folds = np.concatenate([Block(i, Labels(pred[i : i + 999])).folds() for i in range(0, n, 999)])
    rest = [dm.adjusted_rand_score(true[folds != fold], pred[folds != fold]) for fold in range(32)]
    assert report._shifts["adjusted_rand_score"] == pytest.approx(np.subtract(rest, report["ARI"]))
    with configured(block_size=10 * n):
        again = dm.evaluate(labels_true=true, labels_pred=pred, metrics="ARI", intervals=True)
    assert again.intervals == report.intervals


def test_the_scores_stay_and_nothing_more_is_read(tmp_path):
    given = {name: counted(path) for name, path in stored_run(tmp_path, 600).items() if name != "X"}
    report = dm.evaluate(**given, metrics=EXTERNAL, intervals=True)
    assert [reads(array) for array in given.values()] == [{1}, {1}]
    brute = oracles.External(*clustered(600)[1:])
    for name, (low, high) in report.intervals.items():
        assert low < report[name] == pytest.approx(getattr(brute, name)())
        assert report[name] < high
    assert set(EXTERNAL) - report.intervals.keys() == {"mc_nemar_score"}  # it grows with the rows
    assert "mc_nemar_score" in report.notes["intervals"]


def test_sorted_rows_a_counted_table_and_groups_get_intervals_as_wide():
    true, pred = noisy(np.random.default_rng(0), 5000)
    order, choices = np.lexsort((pred, true)), {"metrics": "ARI", "intervals": True}
    reports = [
        dm.evaluate(labels_true=true, labels_pred=pred, **choices),
        dm.evaluate(labels_true=true[order], labels_pred=pred[order], **choices),
        dm.evaluate(contingency=dm.contingency(true, pred), **choices),
        dm.evaluate(labels_true=true, labels_pred=pred, by=0 * true, **choices).groups[0],
    ]
    widths = [np.ptp(report.intervals["adjusted_rand_score"]) for report in reports]
    assert max(widths) < 1.7 * min(widths)


def test_small_clusters_get_no_interval_but_a_reason_and_still_rank():
    true = np.arange(3000) // 3
    runs = {"a": true, "b": np.arange(3000) // 2}
    comparison = dm.compare(labels_pred=runs, labels_true=true, intervals=True)
    assert not comparison["b"].intervals
    assert "under 10 rows on average" in repr(comparison["b"])
    assert comparison.best("ARI") == "a"
    with pytest.raises(dm.UndefinedMetricError, match="under 10 rows"):
        comparison.difference("a", "b", "ARI")


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("joined", [False, True])
def test_a_paired_difference_sees_what_the_two_intervals_do_not(joined):
    X, true, pred = clustered(2000)
    worse = np.where(np.arange(2000) % 50 == 0, (pred + 1) % 4, pred)
    given = {"labels_pred": {"a": pred, "b": worse}, "labels_true": true, "X": X}
    if joined:
        runs = {"a": pd.Series(pred), "b": pd.Series(worse)[::-1]}
        given = {"labels_pred": runs, "labels_true": pd.Series(true), "on": "index"}
    comparison = dm.Comparison.from_json(dm.compare(**given, intervals=True).to_json())
    assert comparison["b"].intervals["phi_score"][1] > comparison["a"].intervals["phi_score"][0]
    for metric in ["PhS", "NMI"] if joined else ["PhS", "NMI", "SI"]:
        estimate, low, high = comparison.difference("a", "b", metric)
        assert 0 < low < estimate == comparison["a"][metric] - comparison["b"][metric] < high
        assert comparison.difference("b", "a", metric) == pytest.approx((-estimate, -high, -low))
    assert "Leads" in repr(comparison)


def test_mistakes():
    X, true, pred = clustered(300)
    given = {"labels_pred": {"a": pred, "b": true}, "labels_true": true, "X": X}
    with pytest.raises(dm.InputError, match="intervals=True"):
        dm.compare(**given).difference("a", "b", "ARI")
    comparison = dm.compare(**given, intervals=True)
    with pytest.raises(dm.InputError, match="no clustering 'c'"):
        comparison.difference("a", "c", "ARI")
    with pytest.raises(dm.InputError, match="external metric or the silhouette"):
        comparison.difference("a", "b", "DBI")


def test_no_error_in_the_sample_is_no_proof_of_none():
    true = np.arange(600) % 3
    intervals = dm.evaluate(labels_true=true, labels_pred=true, intervals=True).intervals
    three_wrong = dm.adjusted_rand_score(true, np.append([1, 2, 0], true[3:]))
    assert 0.97 < intervals["ARI"][0] < three_wrong
    assert intervals["adjusted_rand_score"][1] == 1
