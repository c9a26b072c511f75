"""Every way of moving rows gives the same bits, reads once, and survives or names its faults."""

import os
import shutil
import signal
from pathlib import Path

import dask
import numpy as np
import pytest
import zarr
from click.testing import CliRunner
from dask.utils import key_split
from distributed import WorkerPlugin

import daskmetrics as dm
from daskmetrics.cli import main
from tests.clusters import local_cluster
from tests.support import clustered, configured, counted, reads, store, wait_until

N = 6000
X, TRUE, PRED = clustered(N, 3, 5)
ROWS = np.random.default_rng(0).permutation(N)
CALLS = {
    "split table": {
        "labels_true": ROWS // 3,
        "labels_pred": (ROWS + (ROWS % 7 == 0)) // 3,
        "metrics": ["ARI", "NMI", "ACC"],
    },
    "groups": {"X": X, "labels_pred": PRED, "by": ROWS % 80, "metrics": ["CHI"]},
    "batches": {"X": X, "labels_true": ROWS % 80, "labels_pred": PRED, "batch": TRUE % 3},
    "DBCV": {"X": X, "labels_pred": ROWS % 40, "metrics": ["dbcv_score"]},
}
CALLS["batches"] |= {"metrics": ["batch_silhouette_score"]}


@pytest.fixture(autouse=True)
def _many_shards():
    with configured(max_cells=1000, block_size=20_000):
        yield


def never_as_tasks(internals):
    internals.set(pieces_sent_as_tasks_here=0, pieces_sent_as_tasks_on_cluster=0)


@pytest.fixture
def records(tmp_path):
    """Stores in different orders, as arguments of `evaluate`."""
    given = {"on": "id", "metrics": ["ARI", "NMI"]}
    for key, labels, order in (("labels_true", TRUE, ROWS), ("labels_pred", PRED, ROWS[::-1])):
        zarr.create_group(tmp_path / f"{key}.zarr")
        store(tmp_path / f"{key}.zarr/id", order, 300)
        given[key] = store(tmp_path / f"{key}.zarr/labels", labels[order], 300)
    return given


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("name", CALLS)
def test_a_shuffle_gives_the_bits_of_pieces_that_are_tasks(name, internals):
    with dask.config.set(scheduler="threads"):
        expected = dm.evaluate(**CALLS[name])
    never_as_tasks(internals)
    graphs = internals.calls("run_graph")
    report = dm.evaluate(**CALLS[name])
    assert (report, report.groups) == (expected, expected.groups)
    names = {key_split(key) for _, graph, *_ in graphs for key in graph.tasks}
    assert names & {"shuffle-barrier", "wait"}


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("name", ["split table", "join", "join with X"])
def test_runs_of_shards_change_no_bit(name, records, internals):
    given = CALLS.get(name, records | {"intervals": True, "random_state": 0})
    if name == "join with X":
        ids = {key: Path(records[key]).with_name("id") for key in ("labels_true", "labels_pred")}
        given = records | {"X": X, "on": ids | {"X": np.arange(N)}, "metrics": ["ARI", "CHI"]}
    graphs = internals.calls("run_graph")
    expected, n_tasks = dm.evaluate(**given), _receiving(graphs)
    graphs.clear()
    never_as_tasks(internals)
    internals.set(threads_of_a_crowd=2)
    assert dm.evaluate(**given) == expected
    assert 0 < _receiving(graphs) < n_tasks / 2


def _receiving(graphs):
    return sum("summarise" in key[0] for _, graph, *_ in graphs for key in graph.calls)


@pytest.mark.usefixtures("scheduler")
def test_a_join_of_hundreds_of_shards_reads_each_label_once(records, internals):
    never_as_tasks(internals)
    labels = {key: counted(records[key]) for key in ("labels_true", "labels_pred")}
    ids = {key: Path(records[key]).with_name("id") for key in labels}
    with configured(max_cells=60):
        report = dm.evaluate(**records | labels | {"on": ids})
    assert report["ARI"] == dm.adjusted_rand_score(TRUE, PRED)
    assert [reads(array) for array in labels.values()] == [{1}, {1}]


class DieAfter(WorkerPlugin):
    """The first worker to finish its second task of some name dies."""

    def __init__(self, role, mark):
        self.role, self.mark, self.finished = role, mark, 0

    def transition(self, key, start, finish, **_):
        self.finished += (key_split(key), finish) == (self.role, "memory")
        if self.finished == 2 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_that_dies_as_it_sends_or_receives_changes_no_bit(records, internals, tmp_path):
    calm = dm.evaluate(**records)
    never_as_tasks(internals)
    with local_cluster() as client:
        for role in ("split", "join"):
            client.register_plugin(DieAfter(role, tmp_path / role), name="fate")
            assert dm.evaluate(**records) == calm
            assert (tmp_path / role).exists()


@pytest.mark.usefixtures("scheduler")
def test_a_checkpoint_with_some_shards_is_resumed(internals, tmp_path):
    class Crash(Exception):
        pass

    def crash_among_shards(save, checkpoint, name, *rest):
        save(checkpoint, name, *rest)
        if "shards" in name and not crashes:
            crashes.append(name)
            raise Crash

    given, crashes = CALLS["split table"] | {"metrics": ["ARI", "NMI"]}, []
    calm = dm.evaluate(**given)
    never_as_tasks(internals)
    internals.around("save_checkpoint", crash_among_shards)
    with pytest.raises(Crash):
        dm.evaluate(**given, checkpoint=tmp_path)
    graphs = internals.calls("run_graph")
    assert dm.evaluate(**given, checkpoint=tmp_path) == calm
    assert any("-saved" in key[0] for _, graph, *_ in graphs for key in graph.tasks)


def _left_on(dask_worker):
    shuffles = Path(dask_worker.local_directory).glob("shuffle-*")
    return [*dask_worker.state.tasks, *shuffles]


@pytest.mark.parametrize("stage", ["join", "contingency"])
def test_an_interrupted_join_leaves_nothing(client, records, internals, stage):
    def interrupt(_):
        raise KeyboardInterrupt

    def interrupt_after_a_step(run, scheduler, graph, keys, watchers):
        if graph.stage == stage:
            watchers = {next(iter(graph.steps.costs)): interrupt}
        return run(scheduler, graph, keys, watchers)

    never_as_tasks(internals)
    internals.around("run_graph", interrupt_after_a_step)
    with pytest.raises(KeyboardInterrupt) as held:
        dm.evaluate(**records)
    wait_until(lambda: not client.cluster.scheduler.tasks)
    wait_until(lambda: not any(client.run(_left_on).values()))
    assert held.traceback  # a notebook keeps it too, with all that its frames refer to


def test_a_temporary_file_that_vanishes_is_worth_a_retry(records, internals, tmp_path):
    def clean_up(run, one_blas, in_numpy, job, method, *arguments):
        if method == "receive_and_summarise":
            for folder in scratch.iterdir():
                shutil.rmtree(folder, ignore_errors=True)
        return run(one_blas, in_numpy, job, method, *arguments)

    (scratch := tmp_path / "scratch").mkdir()
    never_as_tasks(internals)
    internals.around("run_task", clean_up)
    flags = "--true", records["labels_true"], "--pred", records["labels_pred"], "--on", "id"
    with dask.config.set({"temporary-directory": str(scratch)}):
        result = CliRunner().invoke(main, ["evaluate", *flags])
    assert result.exit_code == 3
    assert "temporary-directory" in result.stderr
