import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.cluster import DBSCAN, KMeans
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import daskmetrics as dm
from daskmetrics.cli import main
from tests import oracles
from tests.support import clustered, configured, counted, reads, spelt_out, store

X, TRUE, PRED = clustered(400, spread=8)


@pytest.mark.parametrize("joined", [False, True])
def test_ranking_on_different_rows_is_refused_even_if_they_are_as_many(joined):
    def runs(*dropped):
        named = {
            i: np.where(np.isin(np.arange(400), rows), -1, PRED) for i, rows in enumerate(dropped)
        }
        if not joined:
            return dm.compare(labels_pred=named, labels_true=TRUE, ignore_pred=-1)
        named = {i: pd.Series(labels)[labels >= 0][:: 1 - 2 * i] for i, labels in named.items()}
        return dm.compare(
            labels_pred=named, labels_true=pd.Series(TRUE), on="index", unmatched="drop"
        )

    comparison = dm.Comparison.from_json(runs([0, 3], [1, 2]).to_json())
    for ask in (comparison.best, comparison.ranks):
        with pytest.raises(dm.InputError, match="different rows"):
            ask("ARI")
    assert "Warning: The clusterings were scored on different rows" in repr(comparison)
    with warnings.catch_warnings(action="error"):
        assert runs([0, 3], [0, 3]).best("ARI") == 0


def test_a_clustering_that_leads_on_fewer_rows_is_not_called_the_best():
    few = np.where(np.arange(400) < 40, TRUE, -1)
    given = {"labels_true": TRUE, "ignore_pred": -1, "intervals": True}
    text = repr(comparison := dm.compare(labels_pred={"few": few, "all": PRED}, **given))
    assert "Only all is ranked: the others were scored on fewer rows." in text
    assert "The best by" not in text
    assert list(comparison.to_frame().index) == ["all", "few"]
    with pytest.warns(dm.DataWarning, match="few was scored on 10.0%"):
        assert comparison.ranks("ARI") == {"all": 1}
    with pytest.raises(dm.InputError, match="different rows"):
        comparison.difference("few", "all", "ARI")


def test_batches_have_a_vote():
    batch = np.arange(400) % 2
    tight = (
        np.array([X[label == TRUE].mean(0) for label in range(TRUE.max() + 1)])[TRUE]
        + X[::-1] / 200
    )
    tight[:, 0] += batch
    given = {"X": {"apart": tight, "mixed": X}, "labels_pred": TRUE, "batch": batch}
    table = (comparison := dm.compare(**given)).to_frame()
    assert (comparison.best("SI"), list(table.index)) == ("apart", ["mixed", "apart"])
    assert comparison.ordered_by == ["silhouette_score", "bras_score"]
    expected = 0.6 * (table["silhouette_score"] + 1) / 2 + 0.4 * table["bras_score"]
    assert table["overall"].tolist() == pytest.approx(expected.tolist())
    assert "The best by overall score is mixed." in repr(comparison)
    assert "No winner is named" in repr(dm.compare(**given, metrics="SI,BSI"))


def test_random_labels_with_many_clusters_come_last():
    rng = np.random.default_rng(0)
    X, true, _ = clustered(6000, k=40, d=16, spread=0.5)
    runs = {
        "random": rng.integers(3000, size=6000),
        "real": KMeans(5, random_state=0).fit_predict(X),
    }
    comparison = dm.compare(labels_pred=runs, labels_true=true, X=X)
    assert comparison.best("NMI") == comparison.best("DBI") == "random"
    assert comparison.to_frame()["mean_rank"].to_dict() == {"real": 1, "random": 2}
    assert "The mean rank is by phi_score, adjusted_rand_score, silhouette_score" in repr(
        comparison
    )
    comparison = dm.compare(labels_pred=runs, labels_true=true, metrics="NMI,VMS")
    assert comparison.ordered_by == ["normalized_mutual_info_score"]
    assert "may reward many clusters" in repr(comparison)


@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("metric", ["adjusted_rand_score", "homogeneity_score"])
def test_agreement_of_runs_from_one_read(tmp_path, metric):
    runs = {"a": TRUE, "b": PRED, 3: PRED // 2, "one": 0 * TRUE}
    stored = {name: counted(store(tmp_path / f"{name}", labels)) for name, labels in runs.items()}
    matrix = dm.agreement(stored, metric=metric, singletons_pred=4)
    assert all(reads(array) == {1} for array in stored.values())
    for a in ("a", "b", 3):
        for b in ("a", "b", 3):
            brute = oracles.External(spelt_out(runs[a], [4]), spelt_out(runs[b], [4]))
            assert (
                matrix[a][b]
                == matrix.to_frame().loc[a, b]
                == pytest.approx(getattr(brute, metric)())
            )
    assert np.isnan(matrix["one"]["one"])
    assert matrix.notes["one", "one"][:20] in repr(matrix)
    assert [tick.get_text() for tick in matrix.plot().get_yticklabels()] == ["a", "b", "3", "one"]


def test_agreement_of_split_tables_and_mistakes():
    with configured(block_size=2000, max_cells=4):
        assert dm.agreement({"a": TRUE, "b": PRED})["b"]["a"] == dm.adjusted_rand_score(TRUE, PRED)
    with pytest.raises(dm.InputError, match=r"labels_pred\['b'\] has 1 missing"):
        dm.agreement({"a": [0, 1], "b": [0, None]})
    with pytest.raises(dm.InputError, match="external"):
        dm.agreement({"a": TRUE}, metric="SI")


def absorbed():
    rng = np.random.default_rng(0)
    sizes = np.append(30_000 // np.arange(1, 299), [150, 145])
    true = rng.permutation(np.repeat(np.arange(300), sizes))
    pred = np.where(rng.random(len(true)) < 0.03, rng.permutation(true), true)
    return np.char.add("class ", true.astype(str)), np.minimum(pred, 298)


@pytest.mark.parametrize("settings", [{}, {"block_size": 2**21, "max_cells": 1000}], ids=str)
def test_the_fused_cluster_is_the_worst_and_both_its_classes_are_named(settings):
    true, pred = absorbed()
    with configured(**settings):
        report = dm.evaluate(labels_true=true, labels_pred=pred, examples=3)
    first = repr(report).partition("Worst clusters")[2].splitlines()[2]
    assert all(name in first for name in (" 298 ", "class 298", "class 299"))
    listed = dm.Report.from_json(report.to_json()).clusters()
    counts = pd.crosstab(pred, true)
    second = np.sort(counts, axis=1)[:, -2] / counts.sum(axis=1)
    assert listed["second_share"].tolist() == pytest.approx(second.tolist())
    rows = listed.loc[298, "examples"]
    assert [(true[row], pred[row]) for row in rows] == [(listed.loc[298, "second_class"], 298)] * 3
    for name, found in report.classes().dropna().iterrows():
        assert set(true[found["examples"]]) == {name}
        assert found["best_cluster"] not in pred[found["examples"]]


@pytest.mark.usefixtures("scheduler", "small_blocks")
def test_examples_are_coordinates_or_ids_from_one_more_read(tmp_path):
    true = np.arange(8 * 9 * 10).reshape(1, 8, 9, 10) // 100
    pred = np.where(true == 5, 6, true)
    arrays = [
        counted(store(tmp_path / f"{i}", v, chunks=(1, 4, 3, 5)))
        for i, v in enumerate((true, pred))
    ]
    found = dm.evaluate(labels_true=arrays[0], labels_pred=arrays[1], examples=4).clusters()
    assert reads(arrays[0]) == {2}
    assert [true[at] for at in found.loc[6, "examples"]] == [found.loc[6, "second_class"]] * 4
    in_memory = dm.evaluate(labels_true=true, labels_pred=pred, examples=4).clusters()
    assert found["examples"].tolist() == in_memory["examples"].tolist()
    true, pred = (pd.Series(v.ravel(), [f"rec-{i}" for i in range(720)]) for v in (true, pred))
    for order in (1, -1):
        found = dm.evaluate(
            labels_true=true, labels_pred=pred[::order], on="index", examples=2
        ).clusters()
        assert true[found.loc[6, "examples"]].tolist() == [found.loc[6, "second_class"]] * 2


def test_background_is_no_merge_but_an_ordinary_cluster_0_is():
    def worst(true, pred):
        text = repr(dm.evaluate(labels_true=true, labels_pred=pred, ignore_true=0))
        return text.partition("Worst clusters")[2].splitlines()[2].split()[0]

    true = np.repeat(np.arange(10), 100)
    pred = np.where((true == 0) | (np.arange(1000) % 2 == 0), 0, true)
    pred[101:110:2] = 2
    assert worst(true, pred) == "2"
    assert worst(true, np.where(true == 0, 7, pred)) == "0"


def test_lookups_and_frames():
    report = dm.evaluate(labels_true=TRUE, labels_pred=PRED)
    assert report["ari"] == report["ARS"] == report["adjusted_rand_score"]
    assert "ARI" not in list(report)
    assert report.get("AMI") is report.get(3) is None
    frame = dm.contingency(TRUE.astype(str), PRED).to_frame()
    assert frame.to_dict() == pd.crosstab(TRUE.astype(str), PRED).to_dict()


def test_several_features_by_name(here):
    spaces = {"all": X, "first": X[:, :1]}
    comparison = dm.compare(labels_pred={"first": TRUE, "all": PRED}, X=spaces)
    assert comparison["first"]["SI"] == dm.silhouette_score(X[:, :1], TRUE)
    assert comparison["all"]["SI"] == dm.silhouette_score(X, PRED)
    assert dm.compare(labels_pred=TRUE, X=spaces)["first"] == comparison["first"]
    assert len(dm.plan(labels_pred=TRUE, X=spaces).passes) == 2 * len(
        dm.plan(labels_pred=TRUE, X=X).passes
    )
    with pytest.raises(dm.InputError, match="has 'all', 'first', 'other'"):
        dm.compare(labels_pred={"other": TRUE}, X=spaces)
    flags = [
        f"--features={name}={store(f'{name}.zarr', values)}" for name, values in spaces.items()
    ]
    result = CliRunner().invoke(
        main, ["compare", "--pred", store("y", TRUE), *flags, "--format=json"]
    )
    assert dm.Comparison.from_json(result.stdout)["first"] == comparison["first"]


def test_scorers_lead_searches_to_the_right_choice():
    scoring = {name: pickle.loads(pickle.dumps(dm.scorer(name))) for name in ("SI", "DBI", "ARI")}
    search = GridSearchCV(
        KMeans(n_init=3, random_state=0),
        {"n_clusters": [1, 2, 4, 9]},
        scoring=scoring,
        refit=False,
        cv=2,
    )
    with pytest.warns(UserWarning, match="non-finite"):
        results = search.fit(X, TRUE).cv_results_
    assert [results[f"rank_test_{name}"].argmin() for name in scoring] == [2, 2, 2]
    search = GridSearchCV(
        DBSCAN(),
        {"eps": [0.4, 2]},
        scoring=dm.scorer(dm.silhouette_score, singletons_pred=-1),
        cv=2,
    )
    assert search.fit(X).best_params_ == {"eps": 2}
    pipeline = make_pipeline(StandardScaler(), KMeans(4, random_state=0)).fit(X * [1, 1e3, 1])
    scaled = dm.silhouette_score(
        StandardScaler().fit_transform(X), pipeline[-1].labels_, metric="l1"
    )
    assert dm.scorer("SI", metric="l1")(pipeline, X * [1, 1e3, 1]) == pytest.approx(scaled)
    with pytest.raises(dm.InputError, match="no option 'betta'"):
        dm.scorer("VMS", betta=2)
