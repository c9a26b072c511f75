import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import daskmetrics as dm
from tests import oracles
from tests.support import clustered, configured, counted, reads, same, store

X, LABELS, _ = clustered(240, d=6)
BATCH = np.random.default_rng(0).choice(["donor A", "donor B", "donor C"], 240)
# Label 9 has a batch for each row, label 3 has one batch, and a batch of label 0 has one row.
LABELS[30:33], BATCH[30:33], BATCH[LABELS == 3] = 9, ["x", "y", "z"], "donor A"
LABELS[40], BATCH[40] = 0, "x"
X[BATCH == "donor B"] += 1


def expected(rows=slice(None), labels=LABELS):
    return pytest.approx(oracles.Internal(X[rows], labels[rows]).bras_score(BATCH[rows]), rel=1e-9)


def evaluate(**more):
    return dm.evaluate(**{"X": X, "labels_pred": LABELS, "batch": BATCH, "metrics": "BRAS"} | more)


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("longest", [10, 1000], ids=["large", "small"])
def test_against_brute_force_by_label_and_by_group(internals, longest, tmp_path):
    internals.set(rows_of_a_gathered_group=longest)
    given = {"X": store(tmp_path / "X", X), "by": np.arange(240) % 2}
    for _ in range(2):
        report = evaluate(**given, checkpoint=tmp_path / "saved")
        assert (report["BRAS"], report.n_clusters) == (expected(), 5)
        assert report.groups[1]["BRAS"] == expected(slice(1, None, 2))
    each = oracles.Internal(X, LABELS).bras_of_labels(BATCH) | {3: np.nan, 9: np.nan}
    assert report.clusters()["bras"].to_dict() == same(each)


def test_donors_that_mix_only_within_their_site_do_not_pass():
    donors = np.arange(240) % 4
    sites = X + 40 * (donors // 2)[:, None]
    assert (
        dm.bras_score(sites, LABELS, donors)
        < 0.5
        < dm.batch_silhouette_score(sites, LABELS, donors)
    )
    assert dm.bras_score(X, LABELS, donors) > 0.7


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_zero_rows_and_rows_of_one_direction(form):
    wide = np.pad(X, ((0, 0), (0, 600)))
    wide[::17] = 0
    brute = oracles.Internal(wide, LABELS).bras_score(BATCH)
    assert dm.bras_score(form(wide), LABELS, BATCH) == pytest.approx(brute, rel=1e-9)
    parallel = np.outer(np.arange(1, 241), wide[1])
    assert dm.bras_score(form(parallel), LABELS, BATCH) == 1


def test_sparse_counts():
    counts = np.random.default_rng(0).poisson(0.03, (240, 800))
    brute = oracles.Internal(counts, LABELS).bras_score(BATCH)
    assert dm.bras_score(csr_array(counts), LABELS, BATCH) == pytest.approx(brute, rel=1e-9)


@pytest.mark.usefixtures("small_blocks")
def test_rows_that_are_left_out_or_alone():
    rest, features = LABELS != 1, np.where(LABELS[:, None] == 1, np.nan, X)
    for rule in ({"ignore_pred": 1}, {"singletons_pred": 1}):
        assert evaluate(X=features, **rule)["BRAS"] == expected(rest)
    gapped = np.where(rest, LABELS.astype(str), None)
    for missing in ("drop", "singleton"):
        assert evaluate(labels_pred=gapped, missing=missing)["BRAS"] == expected(rest)
    late = np.arange(240) >= 100
    assert evaluate(batch=np.where(late, BATCH, None), missing="drop")["BRAS"] == expected(late)
    assert evaluate(labels_true=late, ignore_true=False)["BRAS"] == expected(late)


def test_joined_rows_and_labels_that_restart():
    labels, batch = (pd.Series(v).rename_axis("id")[::-1] for v in (LABELS, BATCH))
    features = pd.DataFrame(X).rename_axis("id")
    assert evaluate(X=features, labels_pred=labels, batch=batch, on="id")["BRAS"] == expected()
    by = np.arange(240) % 2
    assert evaluate(by=by, labels_restart=True)["BRAS"] == expected(labels=LABELS + 10 * by)


def test_it_reads_the_features_twice_as_its_plan_says(tmp_path):
    stored = counted(store(tmp_path / "X", X))
    plan = dm.plan(X=stored, labels_pred=LABELS, batch=BATCH, metrics="BRAS")
    assert [", ".join(step.stages) for step in plan.passes] == list(evaluate(X=stored).timings)
    assert reads(stored) == {2}


def test_batches_add_it_to_the_usual_metrics_unless_distances_are_given():
    assert evaluate(metrics=None, distance="manhattan")["BRAS"] == expected()
    matrix = {"X": oracles.distances(X), "distance": "precomputed"}
    assert "BRAS" not in evaluate(**matrix, metrics=None)
    with pytest.raises(dm.InputError, match="bras_score needs features"):
        evaluate(**matrix)


def test_means_that_do_not_fit_cost_only_this_score():
    wide = np.pad(X, ((0, 0), (0, 94)))
    with configured(memory_per_thread="1MB"):
        report = evaluate(X=wide, batch=np.arange(240) % 100, metrics="BRAS,CHI")
    assert "do not fit in memory" in report.notes["bras_score"]
    assert report["CHI"] == pytest.approx(dm.calinski_harabasz_score(X, LABELS))


def test_mistakes():
    with pytest.raises(dm.UndefinedMetricError, match="no label has several batches"):
        dm.bras_score(X, LABELS, LABELS)
    with pytest.raises(dm.InputError, match="batch has 1 missing"):
        dm.bras_score(X, LABELS, [None, *BATCH[1:]])
    with pytest.raises(dm.InputError, match="in row 100"):
        dm.bras_score(np.where(np.arange(240)[:, None] == 100, np.nan, X), LABELS, BATCH)
    with pytest.raises(dm.InputError, match="Pass batch"):
        evaluate(batch=None)
