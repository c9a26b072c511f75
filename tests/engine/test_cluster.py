"""Behaviour on a healthy cluster."""

import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import futures_of
from threadpoolctl import threadpool_info

import daskmetrics as dm
from tests.support import clustered, configured, stored_run, wait_until

pytestmark = pytest.mark.usefixtures("small_blocks")


def test_every_metric_has_the_same_bits_on_any_scheduler(client, tmp_path):
    given = stored_run(tmp_path, d=6) | {"metrics": "all"}
    on_cluster = dm.evaluate(**given)
    for scheduler in ("threads", "synchronous"):
        with dask.config.set(scheduler=scheduler):
            assert dm.evaluate(**given) == on_cluster


def tasks_of(client, given):
    """They are told by their keys, since the workers' times drift on a busy machine."""

    def latest(dask_scheduler):
        return [(task["key"], task["worker"]) for task in dask_scheduler.get_task_stream()]

    earlier = dict(client.run_on_scheduler(latest))
    dm.evaluate(**given)
    return {key: own for key, own in client.run_on_scheduler(latest) if key not in earlier}


def test_tasks_have_readable_names_run_on_all_workers_and_are_released(client, tmp_path):
    tasks = tasks_of(client, stored_run(tmp_path, 600))
    names = set(map(dask.utils.key_split, tasks))
    assert {"contingency", "radii", "silhouette", "merge"} <= names
    assert len(names) <= 8
    assert len(set(tasks.values())) == 2
    wait_until(lambda: not client.cluster.scheduler.tasks)


@pytest.mark.parametrize("more", ["metrics", "by", "batch", "on"])
def test_a_persisted_input_is_freed_without_a_garbage_collection(client, request, more):
    (X, true, pred), rows = clustered(600, 3, 4), np.arange(600)
    on = {"X": rows, "labels_true": rows[::-1], "labels_pred": rows}
    given = {"metrics": "all", "by": rows % 3, "batch": rows % 2, "on": on}
    gc.disable()
    request.addfinalizer(gc.enable)
    persisted = client.persist(da.from_array(X, (200, 3)))
    future = weakref.ref(futures_of(persisted)[0])
    dm.evaluate(X=persisted, labels_true=true, labels_pred=pred, **{more: given[more]})
    del persisted
    wait_until(lambda: future() is None, seconds=10)


def test_each_evaluation_is_one_span(client, tmp_path):
    spans = client.cluster.scheduler.extensions["spans"].spans_search_by_name
    before = len(spans[("daskmetrics",)])
    dm.evaluate(**stored_run(tmp_path))
    assert len(spans[("daskmetrics",)]) == before + 1


@pytest.mark.usefixtures("scheduler")
def test_simultaneous_evaluations_do_not_disturb_each_other():
    def score(seed):
        X, true, pred = clustered(seed=seed // 2, d=6)
        if seed == 0:
            with pytest.raises(dm.InputError):
                dm.silhouette_score(X * np.nan, pred)
        return dm.evaluate(X=X, labels_true=true, labels_pred=pred)

    alone, threads = list(map(score, range(4))), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(score, range(4))) == alone
    assert threadpool_info() == threads


def test_a_metric_may_be_called_inside_a_task(client):
    _, true, pred = clustered()
    futures = client.map(dm.phi_score, [true] * 4, [pred] * 4, pure=False)
    assert client.gather(futures) == [dm.phi_score(true, pred)] * 4


def test_a_callable_distance_runs_on_the_workers(client):
    X, labels, _ = clustered(60)
    here = os.getpid()

    def manhattan(u, v):
        assert os.getpid() != here
        return abs(u - v).sum()

    expected = dm.silhouette_score(X, labels, metric="manhattan")
    assert dm.silhouette_score(X, labels, metric=manhattan) == pytest.approx(expected)


def test_blocks_are_sized_from_the_workers_memory(client):
    labels = np.broadcast_to(np.int32(0), 10**9)
    rows = {}
    for memory in (None, "100MB"):
        with configured(block_size=None, memory_per_thread=memory):
            rows[memory] = dm.plan(labels_true=labels, labels_pred=labels).block_rows
    assert rows["100MB"] * 24 < 100e6 / 16 < rows[None] * 24 < 3e9 / 16


def _kinds(graphs):
    return {key[0].rpartition("-")[2] for _, graph, *_ in graphs for key in graph.tasks}


def test_the_long_tasks_of_a_large_cluster_change_no_bit(client, tmp_path, internals):
    score = partial(dm.evaluate, **stored_run(tmp_path, 900, d=8), metrics=["CHI", "SI"])
    internals.set(
        n_tiles=512, members_per_stripe=1, mirrored_panels=None, reduction_parts=2, shared_bytes=0
    )
    with dask.config.set(scheduler="synchronous"):
        expected = score()
    internals.set(threads_of_a_crowd=2)
    graphs = internals.calls("run_graph")
    assert score() == expected
    assert {"run", "measure_all"} <= _kinds(graphs)


def test_a_few_tasks_that_share_their_input_are_dealt_to_all_workers(client, tmp_path):
    given = stored_run(tmp_path, 200) | {"metrics": "CHI"}

    def homes(**annotations):
        with dask.annotate(**annotations):
            tasks = tasks_of(client, given)
        return {worker for key, worker in tasks.items() if dask.utils.key_split(key) == "moments"}

    first, second = client.nthreads()
    with configured(block_size=4096):
        assert homes() == {first, second}
        assert homes(workers=[first]) == {first}


def test_workers_of_another_python_version_are_sent_no_bytecode(client, internals):
    X, true, pred = clustered(120)
    given = {"X": X, "labels_true": true, "labels_pred": pred, "by": np.arange(120) % 3}
    internals.set(python_version="3.0")
    assert len(dm.evaluate(**given).groups) == 3
    with pytest.raises(dm.ClusterError, match=r"<lambda> is from Python 3\.0"):
        dm.silhouette_score(X, pred, metric=lambda u, v: 1.0)
