import json

import numpy as np
import pandas as pd
import pytest
import zarr

import daskmetrics as dm
from tests.support import clustered, store

X, TRUE, PRED = clustered(spread=8)
RUNS = {"noisy": PRED, "random": np.arange(200) % 3, "right": TRUE, "constant": TRUE * 0}


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("choices", [{}, {"sample_size": 50, "random_state": 1}], ids=str)
def test_each_report_is_what_evaluate_gives(choices):
    shared = {"X": X, "labels_true": TRUE, "metrics": "all", "ignore_pred": [2]} | choices
    comparison = dm.compare(labels_pred=RUNS, **shared)
    assert list(comparison) == list(RUNS)
    for name, labels in RUNS.items():
        alone = dm.evaluate(labels_pred=labels, **shared)
        assert dict(comparison[name]) == pytest.approx(dict(alone), nan_ok=True)
        assert comparison[name].n_dropped == alone.n_dropped


def test_ranks_follow_each_metrics_direction_and_skip_degenerate_scores():
    comparison = dm.compare(labels_pred=RUNS, X=X, labels_true=TRUE)
    for metric in ("silhouette_score", "DBI", "PhS"):
        assert comparison.ranks(metric) == {"right": 1, "noisy": 2, "random": 3}
    assert comparison.best("completeness_score") == "right"
    assert comparison.to_frame().index.tolist() == ["right", "noisy", "random", "constant"]
    assert json.loads(comparison.to_json())["ranks"]["davies_bouldin_score"]["right"] == 1
    assert repr(dm.Comparison.from_json(comparison.to_json())) == repr(comparison)


def test_mistakes_name_the_clustering():
    with pytest.raises(dm.InputError, match=r"labels_pred\['short'\] has 3"):
        dm.compare(labels_pred=RUNS | {"short": [0, 1, 1]}, labels_true=TRUE)
    with pytest.raises(dm.InputError, match="by name"):
        dm.compare(labels_pred=[PRED, TRUE], labels_true=TRUE)


def test_a_frame_or_a_zarr_group_names_its_clusterings(tmp_path):
    group = zarr.create_group(tmp_path)
    for name, labels in RUNS.items():
        store(tmp_path / name, labels)
    expected = dm.compare(labels_pred=RUNS, labels_true=TRUE)
    for runs in (pd.DataFrame(RUNS), group):
        assert dm.compare(labels_pred=runs, labels_true=TRUE) == expected
        assert dm.plan(labels_pred=runs, labels_true=TRUE).n_rows == 200


@pytest.mark.parametrize("choices", [{}, {"sample_size": 50}, {"distance": "cosine"}], ids=str)
def test_a_clustering_of_nothing_but_noise_gets_no_score_and_no_rank(choices):
    runs = {"all noise": np.full(200, -1), "right": TRUE}
    given = {"X": X, "labels_true": TRUE, "ignore_pred": -1, "metrics": "all"} | choices
    comparison = dm.compare(labels_pred=runs, **given)
    empty = comparison["all noise"]
    assert np.isnan(list(empty.values())).all()
    assert set(empty.notes.values()) == {"not computed: every row was left out"}
    assert comparison.ranks("ARI") == comparison.ranks("SI") == {"right": 1}
    assert repr(dm.Comparison.from_json(comparison.to_json())) == repr(comparison)


def test_a_clustering_without_features_gets_the_external_scores():
    labels, features = np.arange(40) % 4, np.eye(4)[np.arange(40) % 4]
    preds = {"a": labels % 2, "b": labels}
    comparison = dm.compare(labels_true=labels, labels_pred=preds, X={"a": None, "b": features})
    assert comparison["a"] == dm.evaluate(labels_true=labels, labels_pred=labels % 2)
    assert comparison["b"]["silhouette_score"] == 1
