"""Clusterings whose statistics do not fit together take turns."""

import gc
import pickle
import tracemalloc

import dask
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import daskmetrics as dm
from tests.support import cases, clustered, configured, counted, reads, same, store

N = 3000
X, TRUE, _ = clustered(N, 3, 40)
SIZES = 60, 3, 2, 80, 4, 70, 5, 90
RUNS = {f"k={k}": np.random.default_rng(k).integers(k, size=N) for k in SIZES}


@cases(["room", "block_size"], [1, 40_000], [None, 20_000], on_cluster=[(40_000, 20_000)])
def test_turns_change_no_score_and_no_listing(scheduler, internals, room, block_size):
    given = {"labels_true": TRUE, "labels_pred": RUNS, "X": X, "metrics": "ARI,AMI,CHI,DBI"}
    with configured(block_size=block_size):
        together = dm.compare(**given, examples=1)
        internals.set(turn_bytes=room)
        in_turns = dm.compare(**given, examples=1)
    assert list(in_turns) == list(RUNS)
    for name, report in in_turns.items():
        assert report["ARI"] == pytest.approx(metrics.adjusted_rand_score(TRUE, RUNS[name]))
        assert report["DBI"] == pytest.approx(metrics.davies_bouldin_score(X, RUNS[name]))
        assert dict(report) == dict(together[name])
        for copy in (report, pickle.loads(pickle.dumps(report))):
            pd.testing.assert_frame_equal(copy.clusters(), together[name].clusters())
            pd.testing.assert_frame_equal(copy.classes(), together[name].classes())


@pytest.mark.parametrize("room", [1, 40_000])
@pytest.mark.parametrize(
    ("settings", "choices"),
    [
        ({"max_cells": 500}, {}),
        ({}, {"by": np.arange(N) % 3}),
        ({}, {"intervals": True}),
        ({"memory_per_thread": 300_000}, {"X": X, "metrics": "ARI,CHI,DBI"}),  # several bundles
    ],
)
def test_turns_with_other_choices(internals, room, settings, choices):
    given = {"labels_true": TRUE, "metrics": "ARI"} | choices
    with configured(block_size=20_000, **settings):
        internals.set(turn_bytes=room)
        for name, report in dm.compare(labels_pred=RUNS, **given).items():
            alone = dm.evaluate(labels_pred=RUNS[name], **given)
            assert (dict(report), report.intervals) == (same(alone), alone.intervals)
            assert dict(report.groups) == dict(alone.groups)


@pytest.mark.parametrize(("room", "times"), [(10**6, 1), (90_000, 2), (1, 6)])
def test_the_truth_is_read_once_for_each_turn(tmp_path, internals, room, times):
    internals.set(turn_bytes=room)
    runs = {i: np.random.default_rng(i).integers(50, size=N) for i in range(6)}  # 25 kB each
    true = counted(store(tmp_path / "true", TRUE, 500))
    given = {"labels_true": true, "labels_pred": runs, "metrics": "ARI"}
    with configured(block_size=20_000):
        assert any("take turns" in n and "at most 6 times" in n for n in dm.plan(**given).notes)
        dm.compare(**given)
    assert reads(true) == {times}


def test_a_plan_of_small_or_single_clusterings_has_no_turns():
    assert dm.plan(labels_true=TRUE, labels_pred=RUNS).notes == ()
    with configured(memory_per_thread="1MB"):
        assert not any("turns" in n for n in dm.plan(labels_true=TRUE, labels_pred=TRUE).notes)


def test_memory_does_not_grow_with_the_clusterings():
    rng, n = np.random.default_rng(0), 100_000
    true, *runs = rng.integers(250, size=(25, n), dtype=np.uint8)  # tables of 0.8 MB

    def measure(some):
        given = {"labels_true": true, "labels_pred": dict(enumerate(some)), "metrics": "ARI"}
        gc.collect()
        tracemalloc.start()
        try:
            dm.compare(**given)
            return tracemalloc.get_traced_memory()[1], dm.plan(**given).peak_memory
        finally:
            tracemalloc.stop()

    with configured(memory_per_thread="40MB"), dask.config.set(scheduler="synchronous"):
        measure(runs[:2])  # it compiles
        (few, few_planned), (many, many_planned) = measure(runs[:8]), measure(runs)
    assert many < few + 2_000_000
    assert many_planned == few_planned


def test_each_turn_settles_its_own_noise(internals):
    internals.set(turn_bytes=1)
    signs = np.sort(np.resize([-1, 1], N))  # its first blocks look like nothing but noise
    runs = {"a": TRUE - 1, "b": signs, "c": np.sort(TRUE) - 1, "d": signs[::-1], "e": TRUE}
    with configured(block_size=20_000):
        for name, report in dm.compare(labels_true=TRUE, labels_pred=runs).items():
            alone = dm.evaluate(labels_true=TRUE, labels_pred=runs[name])
            assert (dict(report), report.n_noise) == (same(alone), alone.n_noise)
            assert bool(report.n_noise["labels_pred"]) == (name in "ac")


def test_checks_span_the_turns(internals):
    internals.set(turn_bytes=1)
    true, plain, odd = list("aabb"), list("xxyy"), ["x", "x", "y", "outlier"]
    for first, second in ((plain, odd), (odd, plain)):
        given = {"labels_true": true, "labels_pred": {1: first, 2: second}, "metrics": "ARI"}
        found = dm.compare(**given, noise="outlier")
        assert sum(report.n_noise["labels_pred"] for report in found.values()) == 1
        with pytest.raises(dm.InputError, match="but some have 'outlier'"):
            dm.compare(**given, noise="outliers")
    with pytest.raises(dm.InputError, match="1 missing label"):
        dm.compare(labels_true=true, labels_pred={1: plain, 2: ["x", "x", "y", None]})


def test_turns_resume_from_a_checkpoint(tmp_path, internals):
    internals.set(turn_bytes=40_000)
    runs = {name: store(tmp_path / name, labels, 500) for name, labels in RUNS.items()}
    given = {"labels_true": store(tmp_path / "true", TRUE, 500), "checkpoint": tmp_path / "saved"}
    with configured(block_size=20_000):
        first = dm.compare(labels_pred=runs, **given)
        internals.forbid_passes()
        assert dict(dm.compare(labels_pred=runs, **given)) == dict(first)


def test_agreement_in_turns(internals):
    internals.set(turn_bytes=40_000)
    found = dm.agreement(RUNS)
    for name, labels in RUNS.items():
        expected = {other: metrics.adjusted_rand_score(labels, RUNS[other]) for other in RUNS}
        assert found[name] == same(expected)


def test_reports_leave_no_files_and_do_without_a_disk(tmp_path, internals):
    internals.set(turn_bytes=1)
    with dask.config.set({"temporary-directory": tmp_path}):
        shelved = dm.compare(labels_true=TRUE, labels_pred=RUNS)
    assert list(tmp_path.iterdir()) == []
    with (
        dask.config.set({"temporary-directory": tmp_path / "absent"}),
        pytest.warns(dm.DataWarning, match="stay in memory. Set Dask's temporary-directory"),
    ):
        held = dm.compare(labels_true=TRUE, labels_pred=RUNS)
    pd.testing.assert_frame_equal(held["k=60"].clusters(), shelved["k=60"].clusters())
