"""Tables that are split over the workers."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.optimize import linear_sum_assignment

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import configured

MATCHING = {
    "clustering_accuracy",
    "normalized_pivoted_accuracy",
    "normalized_clustering_accuracy",
    "pair_sets_index",
}


@pytest.mark.once_on_cluster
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
    assert sharded.notes.keys() <= MATCHING
    for name in whole.keys() - sharded.notes.keys():
        assert sharded[name] == pytest.approx(whole[name])
    for listing in ("clusters", "classes"):
        pd.testing.assert_frame_equal(getattr(sharded, listing)(), getattr(whole, listing)())
    assert sharded._details.size_by_rank == whole._details.size_by_rank


def records(n, seed=0):
    """Small classes, and a prediction that moves a tenth of the rows to a nearby cluster."""
    rng = np.random.default_rng(seed)
    true = rng.integers(n // 3, size=n)
    return true, np.where(rng.random(n) < 0.1, true + rng.integers(-3, 4, n), true)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.once_on_cluster
@pytest.mark.parametrize("kind", [str, int])
def test_small_connected_parts_are_matched_across_shards(kind, internals):
    internals.set(small_part_cells=200)
    true, pred = records(7000)
    table = dm.contingency_matrix(true, pred)
    (m, n), a, b = (max(table.shape), 7000), table.sum(axis=1)[:, None], table.sum(axis=0)
    best = [
        w[linear_sum_assignment(w, True)].sum()
        for w in (table, table / a, table / np.maximum(a, b))
    ]
    chance = np.minimum(*(np.sort(s.ravel())[-min(table.shape) :] for s in (a, b))).sum() / n
    expected = (
        (m * best[0] / n - 1) / (m - 1),
        (best[1] - 1) / (len(a) - 1),
        (best[2] - chance) / (m - chance),
    )
    with configured(max_cells=1200, block_size=60_000):
        given = {"labels_true": true.astype(kind), "labels_pred": pred.astype(kind)}
        report = dm.evaluate(**given, metrics=["NPA", "NCA", "PSI"])
    assert "matching" in report.timings
    assert list(report.values()) == pytest.approx(expected, abs=1e-12)


def test_the_worst_of_a_split_table_are_the_worst_of_all():
    true, pred = records(90_000)
    whole = dm.evaluate(labels_true=true, labels_pred=pred).clusters()
    with configured(max_cells=20_000, block_size="1MB"):
        report = dm.evaluate(labels_true=true, labels_pred=pred)
    with pytest.warns(dm.DataWarning, match=f"worst 10,000 of {len(whole):,} clusters"):
        listed = report.clusters()
    pd.testing.assert_frame_equal(listed, whole.loc[listed.index])
    assert whole.drop(listed.index)["merge_error"].max() <= listed["merge_error"].min()


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("name", ["clusters.csv", "clusters.parquet"])
@pytest.mark.parametrize("max_cells", [None, 9000])
def test_the_command_writes_every_cluster_and_keeps_a_missed_gate(here, name, max_cells):
    true, pred = records(36_000)
    pred[:3000] = 5  # a cluster that is spread over all shards
    frame = pd.DataFrame({"true": true, "pred": [f"c{label}" for label in pred], "x": true % 7})
    frame.to_parquet("run.parquet", row_group_size=4000)
    flags = (
        "--true run.parquet#true --pred run.parquet#pred --features run.parquet#x --metrics ARI,CHI"
    )
    with configured(max_cells=max_cells, block_size="500kB"):
        result = CliRunner().invoke(main, f"evaluate {flags} --require ARI>=0.99 --clusters {name}")
    assert result.exit_code == 4
    assert ("shard by shard" if max_cells else "in order of label") in result.stderr
    written = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(name).set_index("cluster")
    given = {"labels_true": true, "labels_pred": frame["pred"], "X": frame[["x"]]}
    expected = dm.evaluate(**given, metrics=["ARI", "CHI"]).clusters()
    pd.testing.assert_frame_equal(written.sort_index(), expected.astype({"second_class": float}))


def test_a_table_past_the_limit_is_never_given_a_stand_in_value():
    labels = np.arange(10_000)
    with configured(max_cells=2000, block_size=100_000):
        with pytest.raises(ValueError, match="max-cells"):
            dm.pair_sets_index(labels // 2, (labels + 1) // 2)  # one chain of cells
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


@pytest.mark.parametrize(("lowest", "kind"), [(0, "uint64"), (-1, "str")])
def test_shards_with_labels_of_different_types_share_a_parquet_file(here, lowest, kind):
    pred = [2**64 - 1, lowest, *range(1, 8999)]
    pd.DataFrame({"true": np.arange(9000) // 2, "pred": pred}).to_csv("run.csv", index=False)
    flags = "evaluate --true run.csv#true --pred run.csv#pred --clusters all.parquet --noise none"
    with configured(max_cells=2000, block_size=50_000):
        assert "shard by shard" in CliRunner().invoke(main, flags).stderr
    written = pd.read_parquet("all.parquet")["cluster"]
    assert set(written) == set(map(str if kind == "str" else int, pred))
