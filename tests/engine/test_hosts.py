"""Clusters that scale from nothing, and calls from inside a task."""

import dask.array as da
import numpy as np
import pytest

import daskmetrics as dm
from tests.clusters import local_cluster
from tests.support import PATIENCE, clustered, store, stored_run


def test_an_adaptive_cluster_starts_from_no_workers(tmp_path):
    given = stored_run(tmp_path)
    calm = dm.evaluate(**given)
    with local_cluster(n_workers=0) as client:
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert dm.evaluate(**given) == calm


def test_a_call_inside_a_task_is_sized_for_its_worker(tmp_path):
    X, labels = np.ones((1_500_000, 64), np.float32), np.arange(1_500_000) % 5
    X[:, 0], X[::2, 1] = labels, 2
    given = {
        "X": store(tmp_path / "X", X, 10_000),
        "labels_pred": store(tmp_path / "y", labels, 10_000),
    }
    given |= {"metrics": ["SI", "DBI"], "sample_size": 20, "random_state": 0}
    expected = dict(dm.evaluate(**given))
    with local_cluster(False, n_workers=1, memory_limit="500MB") as client:
        workers = client.nthreads()
        assert client.submit(dm.plan, **given).result(PATIENCE).block_rows * 256 < 500e6 / 16
        found = client.submit(lambda: dict(dm.evaluate(**given))).result(PATIENCE)
        assert client.nthreads() == workers
    assert found == pytest.approx(expected)


def test_persisted_arrays_are_scored_inside_tasks_that_fill_the_cluster(client):
    X, labels, _ = clustered()
    with client.as_current():
        held = client.persist([da.from_array(X, (50, 3)), da.from_array(labels, 50)])
    tasks = [client.submit(dm.silhouette_score, *held, pure=False) for _ in range(2)]
    expected = pytest.approx(dm.silhouette_score(X, labels))
    assert [task.result(PATIENCE) for task in tasks] == [expected] * 2
