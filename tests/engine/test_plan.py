import sys
from functools import partial

import numpy as np
import pytest
import zarr
from dask.callbacks import Callback

import daskmetrics as dm
from tests.benchmarks.harness import in_new_process
from tests.support import configured, counted, reads, store, stored_run


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"metrics": ["ARI"]},
        {"metrics": "all"},
        {"distance": "cosine"},
        {"distance": "mahalanobis", "metrics": ["SI"]},
        {"sample_size": 30},
    ],
    ids=str,
)
def test_a_plan_reads_no_chunk_and_names_the_passes_that_run(tmp_path, choices):
    given = {name: counted(path) for name, path in stored_run(tmp_path).items()}
    plan = dm.plan(**given, **choices)
    assert all(reads(array) == {0} for array in given.values())
    ran = [set(stage.split(", ")) for stage in dm.evaluate(**given, **choices).timings]
    assert [set(step.stages) for step in plan.passes] == ran


@pytest.mark.usefixtures("small_blocks")
def test_planned_bytes_and_tasks(tmp_path):
    given, tasks = stored_run(tmp_path, 2000) | {"metrics": ["ARI", "DBI"]}, []
    plan = dm.plan(**given)
    with Callback(start=lambda graph: tasks.append(len(graph))):
        dm.evaluate(**given, progress=True)
    assert [step.n_bytes for step in plan.passes] == [2000 * 8 * 5, 2000 * 8 * 4]
    assert [step.n_tasks for step in plan.passes] == pytest.approx(tasks, abs=1)


def test_a_trillion_rows_make_a_graph_of_bounded_size(tmp_path):
    labels = zarr.create_array(tmp_path / "a", shape=10**12, chunks=(10**6,), dtype="i4")
    (step,) = dm.plan(labels_true=labels, labels_pred=labels).passes
    assert step.n_bytes == 8 * 10**12
    assert 20_000 < step.n_tasks <= 50_000


def test_a_plan_warns_that_a_silhouette_would_be_refused(tmp_path):
    X = zarr.create_array(tmp_path / "X", shape=(10**10, 8), chunks=(10**5, 8), dtype="f4")
    labels = zarr.create_array(tmp_path / "y", shape=10**10, chunks=(10**6,), dtype="i4")
    assert "sample_size" in repr(dm.plan(X=X, labels_pred=labels))
    assert "refused" not in repr(dm.plan(X=X, labels_pred=labels, sample_size=1000))


def _score_within(memory, arguments):
    with configured(memory_per_thread=memory):
        return dm.plan(**arguments), dm.evaluate(**arguments).n_rows


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("work", ["features", "many clusters"])
def test_the_projected_memory_is_an_upper_bound(tmp_path, work):
    rng = np.random.default_rng(0)
    if work == "features":
        n, choices = 1_500_000, {"sample_size": 500}
        arrays = {"X": rng.random((n, 64), np.float32), "labels_pred": rng.integers(50, size=n)}
    else:
        n, choices = 8_000_000, {}
        arrays = {name: rng.integers(n // 3, size=n) for name in ("labels_true", "labels_pred")}
    paths = {k: store(tmp_path / k, a, 50_000, compressors=None) for k, a in arrays.items()}
    run = in_new_process(partial(_score_within, "400MB", paths | choices))
    plan, n_rows = run.value
    assert n_rows == n
    assert (
        run.peak <= (plan.usual_memory if work == "features" else plan.peak_memory) < 4 * run.peak
    )
