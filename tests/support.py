"""Data, stores and clusters for the tests."""

import itertools
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import dask
import numpy as np
import pytest
import zarr
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from zarr.storage import LocalStore, WrapperStore

import daskmetrics as dm

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "daskmetrics"]
PATIENCE = 180
"""Seconds after which a test takes a process to hang."""
METRICS = dm.list_metrics()
OBJECTS = [name for name, m in METRICS.items() if m.family == "objects"]
EXTERNAL = [
    name for name, m in METRICS.items() if m.external and m.family not in ("binary", "objects")
]
INTERNAL = [
    name
    for name, m in METRICS.items()
    if not m.external and m.family not in ("batch", "neighbours", "graphs")
]


def configured(**settings):
    return dask.config.set({f"daskmetrics.{k.replace('_', '-')}": v for k, v in settings.items()})


def clustered(n=200, d=3, k=4, seed=0, spread=3.0):
    """Features, their classes, and a prediction with one more cluster and some wrong rows."""
    rng = np.random.default_rng(seed)
    true = rng.permutation(np.arange(n) % k)
    X = spread * rng.standard_normal((k, d))[true] + rng.standard_normal((n, d))
    return X, true, np.where(rng.random(n) < 0.25, rng.integers(k + 1, size=n), true)


def graph_of(X, n_neighbors=5):
    """Each row's weights for its nearest rows, itself among them. It is not symmetric."""
    squares = cdist(X, X, "sqeuclidean")
    ranks = squares.argsort(axis=1).argsort(axis=1)
    return csr_array(np.where(ranks < n_neighbors, 1 / (1 + ranks), 0))


def store(path, values, rows=50, **options):
    """Write a Zarr array with all its chunks, and return its path."""
    values = np.asarray(values)
    options = {"chunks": (rows, *values.shape[1:])} | options
    array = zarr.create_array(
        path, shape=values.shape, dtype=values.dtype, config={"write_empty_chunks": True}, **options
    )
    array[...] = values
    return str(path)


def stored_run(folder, n=200, rows=50, **options):
    """`clustered` in Zarr, as arguments of `evaluate`."""
    arrays = zip(("X", "labels_true", "labels_pred"), clustered(n, **options), strict=True)
    zarr.create_group(folder / "run.zarr")
    return {name: store(folder / "run.zarr" / name, values, rows) for name, values in arrays}


def as_flags(arguments):
    names = {"X": "--features", "labels_true": "--true", "labels_pred": "--pred"}
    return [part for name, path in arguments.items() for part in (names[name], path)]


def snapshot(folder):
    return {p: p.is_file() and (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*")}


class CountingStore(WrapperStore):
    """Logs chunk reads to a file, so that those of worker processes count too."""

    _supports_sync_io = False

    def __init__(self, inner, log=None):
        super().__init__(inner)
        self.log = log or inner.root.with_suffix(".log")

    async def get(self, key, prototype, byte_range=None):
        if key.startswith("c/"):
            with self.log.open("a") as file:
                print(key, file=file)
        return await super().get(key, prototype, byte_range)


def counted(path):
    return zarr.open_array(CountingStore(LocalStore(path, read_only=True)), mode="r")


def reads(array):
    """The set of how many times the array's chunks were read."""
    log = array.store.log
    counts = Counter(log.read_text().split() if log.exists() else [])
    return {*counts.values(), *([0] if len(counts) < array.nchunks else [])}


def cases(names, *values, on_cluster):
    """All combinations of `values` on threads, and some of them on worker processes too."""
    each = [("threads", *case) for case in itertools.product(*values)]
    each += [("cluster", *case) for case in on_cluster]
    return pytest.mark.parametrize(("scheduler", *names), each, indirect=["scheduler"], ids=str)


@contextmanager
def running(command, **options):
    """A process of our own, which does not outlive the test."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **(pipes | options)) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def same(scores, tolerance=1e-9):
    return pytest.approx(dict(scores), rel=tolerance, abs=1e-12, nan_ok=True)


def spelt_out(labels, alone):
    """With a new label for each row whose label is in `alone`."""
    return [f"row {i}" if label in alone else f"{label}" for i, label in enumerate(labels)]
