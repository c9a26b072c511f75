"""Each singleton is a cluster, so many of them are planned and refused as quadratic work."""

import dask.array as da
import numpy as np
import pytest
from sklearn import metrics

import daskmetrics as dm
from tests.support import clustered, configured, counted, reads, spelt_out, store

N, ALONE = 400, 100
X, _, PRED = clustered(N)
PRED = np.where(np.arange(N) % 4 == 0, 9, PRED)
GIVEN = {"labels_pred": PRED, "singletons_pred": 9}
COSTS = [
    ({"metrics": "CHI,DBI"}, ALONE**2),
    ({"metrics": "XBI"}, ALONE**2),
    ({"metrics": "SI", "distance": "cosine"}, N * ALONE),
    ({"metrics": "SI", "distance": "sqeuclidean", "sample_size": 50}, 50 * ALONE),
]


@pytest.mark.parametrize(
    ("choices", "cost"), [*COSTS, ({"metrics": "SI", "tolerance": 0.1}, N * ALONE)]
)
def test_refused_before_the_features_are_read(tmp_path, choices, cost):
    stored = counted(store(tmp_path / "X", X))
    with (
        configured(max_distances=cost - 1, block_size=4000),
        pytest.raises(dm.LimitError, match=r"are 100 singletons.*max-distances.*in noise"),
    ):
        dm.evaluate(X=stored, **GIVEN, **choices)
    assert reads(stored) == {0}


@pytest.mark.parametrize(("choices", "cost"), COSTS)
def test_scored_at_the_limit(choices, cost):
    given = GIVEN | choices | {"X": X, "random_state": 0}
    unlimited = dm.evaluate(**given)
    with configured(max_distances=cost):
        assert dict(dm.evaluate(**given)) == dict(unlimited)
    assert "singletons" not in unlimited.timings


def test_missing_labels_count_as_singletons(scheduler):
    pred = np.where(PRED == 9, np.nan, PRED)
    with configured(max_distances=99**2), pytest.raises(dm.LimitError, match="are 100 singletons"):
        dm.evaluate(X=X, labels_pred=pred, missing="singleton", metrics="DBI")


def test_the_cures_work_and_linear_metrics_need_none():
    with configured(max_distances=10):
        kept = metrics.davies_bouldin_score(X[PRED != 9], PRED[PRED != 9])
        for cure in ({"noise": 9}, {"ignore_pred": 9}):
            report = dm.evaluate(X=X, labels_pred=PRED, metrics="DBI", singletons_pred=8, **cure)
            assert report["DBI"] == pytest.approx(kept)
        expected = metrics.calinski_harabasz_score(X, spelt_out(PRED, [9]))
        assert dm.evaluate(X=X, **GIVEN, metrics="CHI")["CHI"] == pytest.approx(expected)


def test_a_plan_states_the_cost_and_the_count():
    n = 10**8
    given = {"X": da.zeros((n, 4), chunks=(10**6, 4)), "labels_pred": da.zeros(n, dtype=int)}
    plan = dm.plan(**given, singletons_pred=9, metrics="DBI,SI", distance="cosine")
    assert (plan.passes[0].stages, plan.passes[0].inputs) == (("singletons",), ("labels_pred",))
    for most in ("10,000,000", "1,000,000"):
        assert any("1e+16" in note and f"more than {most} are" in note for note in plan.notes)
    assert "singleton" not in str(dm.plan(**given, metrics="DBI"))
