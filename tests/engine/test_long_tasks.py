"""Tasks that have whole clusters or groups move the bar as they go, and stop when told to."""

import signal
import sys
import threading
import traceback

import numpy as np
import pytest

import daskmetrics as dm
from tests.support import cases, clustered, store, wait_until


def long_run(kind, folder):
    """Its two long tasks would take minutes. Also gives their stage."""
    if kind == "groups":
        X, labels, _ = clustered(60_000, 64, 2)
        given = {"batch": np.arange(60_000) % 3, "metrics": "batch_silhouette_score"}
        X = store(folder / "X", X, 20_000)
        return {"X": X, "labels_pred": labels, "distance": "canberra"} | given, "batches"
    X, labels, _ = clustered(400_000, 8, 2)
    X = store(folder / "X", X, 100_000)
    return {"X": X, "labels_pred": labels, "metrics": "DBCV", "distance": kind}, "trees"


def is_computing():
    frames = (f for top in sys._current_frames().values() for f, _ in traceback.walk_stack(top))
    return any(frame.f_code.co_name == "work_on_each" for frame in frames)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@cases(["kind"], ["euclidean", "groups"], on_cluster=[("l1",), ("groups",)])
def test_the_bar_moves_within_a_task_which_an_interrupt_ends(
    scheduler, kind, internals, request, tmp_path
):
    def advance(original, stage, steps, computed=True):
        original(stage, steps, computed)
        if stage.name == name and steps and is_busy.is_set():
            shares.append(stage.share)

    def anywhere():
        return any(client.run(is_computing).values()) if client else is_computing()

    def interrupt():
        try:
            wait_until(anywhere)
            is_busy.set()
            wait_until(lambda: len(shares) >= 4)
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    client = request.getfixturevalue("client") if scheduler == "cluster" else None
    (given, name), shares, is_busy = long_run(kind, tmp_path), [], threading.Event()
    internals.around("advance_progress", advance)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as kept_alive:
        dm.evaluate(**given, progress=True)
    assert 0 < shares[0] < shares[3] < 0.5
    wait_until(lambda: not anywhere(), seconds=30)
    if client:
        wait_until(lambda: not client.cluster.scheduler.tasks)
        wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))
    del kept_alive  # a notebook holds the traceback too


def test_a_cluster_counts_for_the_square_of_its_rows(client, internals):
    graphs = internals.calls("run_graph")
    labels = np.repeat([0, 1], [3000, 9000])
    dm.evaluate(X=clustered(12_000)[0], labels_pred=labels, metrics="DBCV", progress=True)
    steps = [step for _, graph, *_ in graphs for step in graph.steps.costs.items()]
    small, large = (cost for (name, _), cost in steps if name.startswith("trees"))
    assert large / small == pytest.approx(9, rel=0.01)
