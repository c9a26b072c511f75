import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import daskmetrics as dm
from tests import oracles
from tests.support import EXTERNAL, clustered, configured, same, spelt_out, store

pairs = st.lists(st.tuples(*[st.sampled_from([None, -1, 0, 1, 2, 3])] * 2), min_size=2, max_size=60)
NOISE = {"singletons_true": [3], "singletons_pred": [-1, 0], "missing": "singleton"}


def expanded(true, pred, **more):
    labels = {
        "labels_true": spelt_out(true, [None, 3]),
        "labels_pred": spelt_out(pred, [None, -1, 0]),
    }
    return dm.evaluate(**labels, noise=(), **more)


@given(pairs, st.booleans(), st.sampled_from([{}, {"block_size": 300, "max_cells": 3}]))
def test_noise_scores_as_if_each_row_had_a_label_of_its_own(rows, as_text, settings):
    true, pred = zip(*rows, strict=True)
    expected = expanded(true, pred, metrics=EXTERNAL)
    if as_text:
        true, pred = ([x if x is None else str(x) for x in side] for side in (true, pred))
    with configured(**settings):
        report = dm.evaluate(
            labels_true=true, labels_pred=pred, metrics=EXTERNAL, noise=(), **NOISE
        )
    assert dict(report) == same(expected)
    assert (report.notes, report.n_clusters) == (expected.notes, expected.n_clusters)
    listed, whole = report.classes(), expected.classes()
    columns = ["size", "coverage", "parts", "split_error"]
    np.testing.assert_allclose(listed[columns], whole.loc[listed.index.astype(str), columns])


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("kind", [int, str])
def test_every_metric_against_brute_force_with_whole_blocks_missing(kind):
    X, true, pred = clustered(240)
    pred = [None if 60 <= i < 170 else kind(label) for i, label in enumerate(pred.tolist())]
    report = dm.evaluate(X=X, labels_true=true, labels_pred=pred, metrics="all", **NOISE)
    labels = spelt_out(true, [3]), spelt_out(pred, [None, 0, "0"])
    brute = {True: oracles.External(*labels), False: oracles.Internal(X, labels[1])}
    in_cluster = np.array([label not in (None, 0, "0") for label in pred])
    neighbours = oracles.Internal(X[in_cluster], np.array(labels[1])[in_cluster])
    for name in report.keys() - report.notes.keys():
        metric = dm.list_metrics()[name]
        oracle = neighbours if metric.family in ("neighbours", "graphs") else brute[metric.external]
        expected = getattr(oracle, name)()
        assert report[name] == pytest.approx(expected, rel=1e-8), name
    assert report.notes.keys() <= {"banfeld_raftery_index"}
    assert report.clusters().index.tolist() == list(map(kind, [1, 2, 3, 4]))
    assert {"purity", "silhouette"} <= set(report.clusters().columns)
    assert "∅ row" not in report.to_json()
    assert "-92233" not in json.dumps(json.loads(report.to_json())["details"]["worst_rows"])


def test_each_rows_silhouette():
    X, _, pred = clustered(80)
    values, nearest = dm.silhouette_samples(X, pred, singletons_pred=4, return_nearest=True)
    assert values == pytest.approx(dm.silhouette_samples(X, spelt_out(pred, [4])))
    assert -1 in set(nearest) <= {-1, 0, 1, 2, 3}


@pytest.mark.usefixtures("small_blocks")
def test_singletons_in_boxes_of_a_volume_stay_apart_in_a_split_table(tmp_path):
    true, pred = np.random.default_rng(0).integers(-1, 150, (2, 6, 20, 20))
    paths = [store(tmp_path / f"{i}", v, chunks=(3, 5, 5)) for i, v in enumerate((true, pred))]
    with configured(max_cells=100):
        report = dm.evaluate(labels_true=paths[0], labels_pred=paths[1], metrics="NPA,NCA", **NOISE)
    assert dict(report) == same(expanded(true.ravel(), pred.ravel(), metrics="NPA,NCA"))


@pytest.mark.parametrize("unmatched", ["drop", "singleton"])
@pytest.mark.parametrize("with_features", [False, True])
def test_missing_labels_are_not_taken_for_unmatched_ids(unmatched, with_features):
    X, true, pred = clustered(90)
    pred = pd.Series(pred, dtype="Int64").mask(np.arange(90) % 7 == 0)
    given = {"labels_true": pd.Series(true), "labels_pred": pred[:9:-1]}
    given |= {"X": pd.DataFrame(X)} if with_features else {}
    report = dm.evaluate(**given, on="index", unmatched=unmatched, **NOISE)
    labels = [None if i < 10 or x is pd.NA else x for i, x in enumerate(pred)]
    rows = slice(10 if unmatched == "drop" else 0, None)
    assert dict(report) == same(
        expanded(true[rows], labels[rows], X=X[rows] if with_features else None)
    )


def test_a_sampled_truth_and_a_counted_table():
    _, true, pred = clustered(200, k=12)
    sample = {"labels_true": np.where(true < 6, true, np.nan), "truth_sample": "classes"}
    report = dm.evaluate(**sample, labels_pred=pred, singletons_pred=[2, 9])
    expected = dm.evaluate(**sample, labels_pred=spelt_out(pred, [2, 9]))
    assert (dict(report), report.n_clusters) == (same(expected), expected.n_clusters)
    report = dm.evaluate(contingency=dm.contingency(true, pred), metrics=EXTERNAL, **NOISE)
    assert dict(report) == same(expanded(true, pred, metrics=EXTERNAL))


def test_memory_does_not_grow_with_the_noise():
    true = (np.arange(4_000_000) % 5).astype(np.int8)
    pred = np.where(np.arange(len(true)) < 1000, true, np.int8(-1))
    given = {"labels_true": true, "labels_pred": pred, "metrics": EXTERNAL, "singletons_pred": -1}
    dm.evaluate(**given)  # kernels are loaded
    tracemalloc.start()
    report = dm.evaluate(**given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(true)
    assert report.n_clusters == len(true) - 995


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"singletons_pred": 1, "ignore_pred": "1"}, "both list 1"),
        ({"singletons_pred": [None]}, "missing='singleton'"),
        ({"singletons_true": 1, "labels_true": None, "X": [[0], [1]]}, "needs labels_true"),
        ({"singletons_pred": 0, "labels_pred": [0, 1 - 2**63]}, r"just above -2\*\*63"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(**{"labels_true": [0, 1], "labels_pred": [0, 1]} | arguments)


def test_listings_name_missing_labels_and_noise():
    report = dm.evaluate(labels_true=[1, 1, 1, 2, 2], labels_pred=[1, None, None, 1, 1], **NOISE)
    assert {*report.classes().loc[1, ["best_cluster", "second_cluster"]]} == {1, "∅ missing"}
    given = {
        "labels_true": [1, 1, 1, None],
        "labels_pred": [5, 5, -1, 5],
        "truth_sample": "classes",
    }
    assert dm.evaluate(**given, singletons_pred=-1).classes().loc[1, "second_cluster"] == -1
