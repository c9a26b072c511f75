import numpy as np
import pytest
from scipy.spatial.distance import cdist

import daskmetrics as dm
from tests import oracles
from tests.support import cases, clustered, store

X, LABELS, _ = clustered(240)
BATCH = np.random.default_rng(0).choice(["donor A", "donor B", "donor C"], 240)
LABELS[:30], LABELS[30:33], BATCH[30:33], BATCH[LABELS == 3] = 0, 9, ["x", "y", "z"], "donor A"
X[BATCH == "donor B"] += 1


@pytest.mark.usefixtures("scheduler", "small_blocks")
@cases(["longest"], [10, 70, 1000], on_cluster=[(70,)])  # all labels large, some, or none
def test_against_brute_force_by_label_and_by_group(internals, longest, tmp_path):
    internals.set(rows_of_a_gathered_group=longest)
    data = {
        "X": store(tmp_path / "X", X),
        "labels_pred": LABELS,
        "batch": BATCH,
        "by": np.arange(240) % 2,
    }
    for _ in range(2):
        report = dm.evaluate(**data, metrics="BSI", checkpoint=tmp_path / "saved")
        assert report["BSI"] == pytest.approx(
            oracles.Internal(X, LABELS).batch_silhouette_score(BATCH)
        )
    odd = oracles.Internal(X[1::2], LABELS[1::2]).batch_silhouette_score(BATCH[1::2])
    assert report.groups[1]["BSI"] == pytest.approx(odd)
    listed = report.clusters()["batch_silhouette"]
    assert (listed.dropna().index.tolist(), listed.mean()) == (
        [0, 1, 2],
        pytest.approx(report["BSI"]),
    )


def test_other_distances():
    cosine = dm.batch_silhouette_score(X, LABELS, BATCH, metric="cosine")
    matrix = cdist(X, X, "cosine") * (1 - np.eye(240))
    assert dm.batch_silhouette_score(matrix, LABELS, BATCH, metric="precomputed") == pytest.approx(
        cosine
    )


def test_batches_add_it_to_the_usual_metrics():
    given = {"X": X, "labels_pred": LABELS, "batch": BATCH}
    assert {"silhouette_score", "batch_silhouette_score"} < dm.evaluate(**given).keys()
    assert "BSI" not in dm.evaluate(X=X, labels_pred=LABELS, metrics="all")
    assert dm.plan(**given, metrics="BSI").passes[-1].stages == ("batches",)


def test_mistakes():
    with pytest.raises(dm.UndefinedMetricError, match="no label has several batches"):
        dm.batch_silhouette_score(X, LABELS, LABELS)
    with pytest.raises(dm.InputError, match="batch has 1 missing"):
        dm.batch_silhouette_score(X, LABELS, [None, *BATCH[1:]])
    with pytest.raises(dm.InputError, match="in row 100"):
        dm.batch_silhouette_score(
            np.where(np.arange(240)[:, None] == 100, np.nan, X), LABELS, BATCH
        )
    with pytest.raises(dm.InputError, match="Pass batch"):
        dm.evaluate(X=X, labels_pred=LABELS, metrics="BSI")


def test_a_large_label_among_small_ones_takes_tiles_for_its_own_rows(internals):
    rng, n = np.random.default_rng(0), 100_000
    labels = np.where(np.arange(n) % 50, rng.integers(1, 100, n), 0)
    internals.set(rows_of_a_gathered_group=1900)
    graphs = internals.calls("run_graph")
    dm.batch_silhouette_score(rng.normal(size=(n, 32)), labels, rng.integers(3, size=n))
    (sweep,) = (graph for _, graph, *_ in graphs if graph.stage == "silhouette")
    assert len(sweep.steps.costs) <= 16
