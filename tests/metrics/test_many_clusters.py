"""Tables that are split over the workers."""

import math

import numpy as np
import pytest

import daskmetrics as dm
from tests.support import configured

MATCHING = {"normalized_pivoted_accuracy", "normalized_clustering_accuracy", "pair_sets_index"}


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("kind", ["integers", "text", "background"])
def test_shards_give_the_scores_of_the_whole_table(kind):
    rng = np.random.default_rng(0)
    true = rng.integers(-1500, 1500, 9000)
    pred = np.where(rng.random(9000) < 0.3, rng.integers(3000, size=9000), true // 2)
    if kind == "background":
        true[:3000], pred[2000:5000] = 0, 7
    if kind == "text":
        true = true.astype(str)
    given = {"labels_true": true, "labels_pred": pred, "metrics": "all", "ignore_pred": [5]}
    whole = dm.evaluate(**given)
    with configured(max_cells=1500, block_size=60_000):
        sharded = dm.evaluate(**given)
    assert "shards by class" in sharded.timings
    assert sharded.n_clusters == whole.n_clusters
    assert sharded.notes.keys() == MATCHING
    for name, value in whole.items():
        assert sharded[name] == pytest.approx(math.nan if name in MATCHING else value, nan_ok=True)


def test_a_table_past_the_limit_is_never_given_a_stand_in_value():
    labels = np.arange(5000)
    with configured(max_cells=100, block_size=20_000):
        with pytest.raises(ValueError, match="max-cells"):
            dm.pair_sets_index(labels, labels)
        with pytest.raises(dm.LimitError, match="Use evaluate"):
            dm.contingency(labels, labels)


def test_a_million_clusters_a_side():
    rows = np.arange(3_000_000)
    report = dm.evaluate(labels_true=rows // 2, labels_pred=rows // 3, metrics="all")
    assert report["pair_recall_score"] == pytest.approx(2 / 3)
    assert report["bcubed_precision_score"] == pytest.approx(5 / 9)
    assert 0 < report["adjusted_mutual_info_score"] < report["normalized_mutual_info_score"]
    assert len(report._repr_html_()) < 30_000
    assert len(report.to_json()) < 2_000_000
    with pytest.raises(dm.LimitError, match="sparse=True"):
        dm.contingency_matrix(rows // 2, rows // 3)
