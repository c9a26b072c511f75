"""What DBCV holds, reads and refuses, and how it resumes."""

import pickle

import dask
import pytest
import zarr

import daskmetrics as dm
from tests import oracles
from tests.support import clustered, configured, counted, reads, same, store, wait_until


def blobs(n, d, k, spread):
    return clustered(n, d, k, spread=spread)[:2]


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@pytest.mark.parametrize("ties", ["density", "order"])
def test_short_steps_many_bands_and_the_disk_change_no_bit(distance, ties, tmp_path, internals):
    X, labels = blobs(900, 4, 12, spread=2)
    options = {"dbcv_score": {"ties": ties}}
    given = {"X": X, "labels_pred": labels, "distance": distance, "options": options}
    expected = dm.evaluate(**given, metrics="DBCV").clusters()
    internals.set(dbcv_step_seconds=1e-6, dbcv_band_seconds=1e-12, dbcv_tile_side=9)
    internals.set(rows_per_gathered_shard=100, shared_bytes=1)
    with dask.config.set(temporary_directory=str(tmp_path)):
        assert dm.evaluate(**given, metrics="DBCV").clusters().equals(expected)
    assert not list(tmp_path.iterdir())


def test_rows_are_read_once_and_never_reach_the_client(client, tmp_path, internals):
    def traffic(n):
        sizes.clear()
        X, labels = blobs(n, 3, 8, spread=2)
        stored = counted(store(tmp_path / f"X{n}", X, n // 4))
        score = dm.dbcv_score(stored, store(tmp_path / f"y{n}", labels, n // 4))
        total = sum(sizes)
        with dask.config.set(scheduler="threads"):
            assert score == dm.dbcv_score(X, labels)
        assert reads(stored) == {1}
        return total

    def measure(run, scheduler, graph, *rest):
        results = run(scheduler, graph, *rest)
        if scheduler.resources.remote:
            sizes.append(len(pickle.dumps((graph.tasks, results))))
        return results

    sizes = []
    internals.set(rows_per_gathered_shard=100, dbcv_band_seconds=1e-7)
    internals.around("run_graph", measure)
    assert traffic(32_000) < 1.5 * traffic(4000)
    wait_until(lambda: not client.cluster.scheduler.tasks)


def test_a_plan_of_a_billion_rows_states_the_distances_and_has_few_tasks(tmp_path):
    zarr.create_array(tmp_path / "X", shape=(10**9, 64), chunks=(10**5, 64), dtype="f4")
    zarr.create_array(tmp_path / "y", shape=(10**9,), chunks=(10**5,), dtype="i4")
    with configured(allow_absent=True, memory_per_thread="4GB"):
        plan = dm.plan(X=tmp_path / "X", labels_pred=tmp_path / "y", metrics="DBCV")
    assert max(step.n_tasks for step in plan.passes) < 100_000
    assert sum("X" in step.inputs for step in plan.passes) == 2
    assert any("1e+13 distances within them, and up to 5e+17" in note for note in plan.notes)


def test_only_clusters_that_overlap_are_refused_and_before_any_tree(internals):
    apart, near = (blobs(20_000, 64, 200, spread) for spread in (30, 0.7))
    expected = dm.dbcv_score(*apart)
    with configured(max_distances=5e6):  # the trees take 2e6, and all pairs would be 2e8
        assert dm.dbcv_score(*apart) == expected
        internals.forbid("build_dbcv_trees")
        with pytest.raises(dm.LimitError, match="clusters overlap"):
            dm.dbcv_score(*near)


def test_an_interrupted_run_builds_only_the_trees_that_it_lacks(tmp_path, internals):
    def build(original, *arguments):
        built.append(arguments[2])
        if len(built) == 5:
            raise KeyboardInterrupt
        return original(*arguments)

    (X, labels), built = blobs(400, 3, 8, spread=2), []
    given = {"X": X, "labels_pred": labels, "metrics": "DBCV", "checkpoint": tmp_path}
    internals.set(rows_per_gathered_shard=50)
    internals.around("build_dbcv_trees", build)
    with dask.config.set(scheduler="synchronous"):
        with pytest.raises(KeyboardInterrupt):
            dm.evaluate(**given)
        report = dm.evaluate(**given)
        assert (len(built), len(set(built))) == (9, 8)
        assert "gather" not in dm.evaluate(**given).timings
    assert report.clusters()["dbcv"].to_dict() == same(oracles.Internal(X, labels).validities())
