"""Arguments that must not change each other's results."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import clustered, configured, counted, reads, same, store

X, TRUE, PRED = clustered(900, 4, 5)
ROWS = np.arange(900)
SINGLETON = {"on": "index", "unmatched": "singleton"}


@pytest.mark.parametrize("features", [{}, {"X": X}], ids=["labels", "features"])
@pytest.mark.parametrize("spell", [np.asarray, lambda groups: groups.astype(str)])
def test_a_group_pairs_its_rows_as_if_it_were_scored_alone(features, spell, small_blocks):
    runs = {"a": np.where(ROWS % 7 == 0, 0, TRUE), "b": np.where(ROWS % 14 < 2, 0, TRUE)}
    how = {"metrics": ["ARI", *(["CHI"] if features else [])], "intervals": True}
    groups = spell(ROWS // 450)
    comparison = dm.compare(labels_true=TRUE, labels_pred=runs, by=groups, **features, **how)
    first = {name: labels[:450] for name, labels in runs.items()}
    alone = dm.compare(labels_true=TRUE[:450], labels_pred=first, metrics="ARI", intervals=True)
    found = comparison.groups[groups[0]].difference("a", "b", "ARI")
    assert found == pytest.approx(alone.difference("a", "b", "ARI"))


def test_equally_good_clusterings_are_seldom_called_different_within_a_group():
    called = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        runs = {
            name: np.where(rng.random(900) < 0.2, rng.integers(5, size=900), TRUE) for name in "ab"
        }
        found = dm.compare(
            labels_true=TRUE, labels_pred=runs, by=ROWS % 2, metrics="ARI", intervals=True
        )
        called += np.prod(found.groups[1].difference("a", "b", "ARI")[1:]) > 0
    assert called <= 4


def test_groups_with_intervals_take_one_read(tmp_path):
    pred = counted(store(tmp_path / "pred", PRED))
    report = dm.evaluate(labels_true=TRUE, labels_pred=pred, by=ROWS % 2, intervals=True)
    assert "adjusted_rand_score" in report.groups[0].intervals
    assert reads(pred) == {1}


def test_tables_have_intervals_but_no_difference():
    tables = {"a": dm.contingency(TRUE, PRED), "b": dm.contingency(TRUE, PRED[::-1])}
    reports = {name: dm.evaluate(contingency=t, intervals=True) for name, t in tables.items()}
    assert "adjusted_rand_score" in reports["a"].intervals
    with pytest.raises(dm.InputError, match="Pass the labels to compare"):
        dm.Comparison(reports).difference("a", "b", "ARI")


@pytest.mark.parametrize("seed", [None, np.random.default_rng(0)], ids=["none", "generator"])
def test_one_call_draws_one_seed(seed):
    how = {"metrics": "SI", "sample_size": 20, "random_state": seed}
    named = dm.compare(labels_pred=PRED, X={"a": X, "b": X}, **how)
    runs = {"a": pd.Series(PRED), "b": pd.Series(PRED)[::-1]}
    joined = dm.compare(labels_pred=runs, X=pd.DataFrame(X), on="index", **how)
    for found in (named, joined):
        assert (found["a"]["SI"], found["a"].seed) == (found["b"]["SI"], found["b"].seed)


def test_features_choose_the_rows_even_if_no_metric_reads_them():
    given = {"labels_true": pd.Series(TRUE), "labels_pred": pd.Series(PRED), "on": "index"}
    report = dm.evaluate(**given, X=pd.DataFrame(X[:200]), unmatched="drop", metrics="ARI")
    assert report["ARI"] == pytest.approx(dm.adjusted_rand_score(TRUE[:200], PRED[:200]))
    assert (report.n_rows, report.n_dropped) == (200, 700)


@pytest.mark.parametrize("spell", [int, str])
def test_unmatched_rows_stay_apart_in_tables_that_are_added_and_saved(spell, tmp_path):
    true, pred = (pd.Series(labels).map(spell) for labels in (TRUE, PRED))
    days = [(true[:400], pred[50:450]), (true[500:], pred[450:800])]
    (dm.contingency(*days[0], **SINGLETON) + dm.contingency(*days[1], **SINGLETON)).save(
        tmp_path / "t.npz"
    )
    table = dm.Contingency.load(tmp_path / "t.npz")
    true, pred = map(pd.concat, zip(*days, strict=True))
    direct = dm.evaluate(labels_true=true, labels_pred=pred, **SINGLETON, metrics="all")
    assert dm.evaluate(contingency=table, metrics="all") == same(direct)
    assert (len(direct.clusters()), direct.n_clusters, table.shape) == (6, 156, (105, 156))
    matrix = dm.Contingency.from_matrix(table.to_sparse(), table.true_labels, table.pred_labels)
    assert dm.evaluate(contingency=matrix, metrics="all") == same(direct)


@pytest.mark.parametrize("how", ["drop", "singleton"])
@pytest.mark.parametrize("joined", [False, True])
def test_rows_in_no_group_escape_no_gate(how, joined):
    groups = pd.Series(np.where(ROWS < 30, 1, np.nan))
    given = (
        {"by": groups[:30], "on": "index", "unmatched": how}
        if joined
        else {"by": groups, "missing": how}
    )
    given |= {"labels_true": pd.Series(TRUE), "require": ["each:ARI>=0.9"]}
    bad = dm.evaluate(**given, labels_pred=pd.Series(np.where(ROWS < 30, TRUE, TRUE[::-1])))
    assert (bad.passed, list(bad.groups)) == (False, [1])
    assert "870 rows" in bad.gates[0].reason
    assert dm.evaluate(**given, labels_pred=pd.Series(TRUE)).passed == (how == "singleton")


def test_a_sampled_truth_keeps_its_columns_beside_features():
    given = {"labels_true": np.where(TRUE < 2, TRUE, np.nan), "labels_pred": TRUE, "X": X}
    report = dm.evaluate(**given, truth_sample="classes", metrics="B3F,SI")
    for own in (report, dm.Report.from_json(report.to_json())):
        assert own.clusters()["purity"].fillna(-1).tolist() == [1, 1, -1, -1, -1]
        assert own.clusters()["silhouette"].notna().all()
        assert "worst first" in own.to_html()


def test_a_split_listing_has_each_clusters_own_match(here, internals):
    internals.set(listed_clusters=10)
    true = 1 + ROWS // 4
    np.save("t.npy", true), np.save("p.npy", np.where(ROWS % 8 == 0, true + 1, true))
    with configured(max_cells=60, block_size=4000):
        CliRunner().invoke(
            main, "evaluate --true t.npy --pred p.npy --metrics ARI,OF1 --clusters c.csv"
        )
    listed = pd.read_csv("c.csv").dropna(subset="match")
    assert len(listed) == 225
    assert (listed["match"] == listed["cluster"]).all()


def test_every_output_is_written_and_no_flag_is_dropped(here):
    np.save("t.npy", TRUE)
    command = "evaluate --true t.npy --pred t.npy --output a.json --output a.txt"
    assert CliRunner().invoke(main, command).exit_code == 0
    assert dm.Report.from_json((here / "a.json").read_text())["ARI"] == 1
    assert "adjusted_rand_score" in (here / "a.txt").read_text()
    twice = CliRunner().invoke(main, f"{command} --clusters a.csv --clusters b.csv")
    assert (twice.exit_code, "--clusters is given 2 times" in twice.stderr) == (2, True)
