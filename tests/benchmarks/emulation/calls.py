"""The calls that are emulated, and their efficiency."""

import math
import os
import time
from functools import partial

import dask.array as da
import numpy as np
import zarr

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.emulation.performance import Performance
from tests.benchmarks.emulation.rehearsal import Rehearsal
from tests.benchmarks.emulation.sleepers import sleeping_cluster
from tests.benchmarks.harness import Line, timed
from tests.internals import changed_internals

_MOST_CHUNKS_OF_LEAF = 12


def _repeating(path, values, chunk, n):
    """A store of `n` rows whose chunks are links to those of `values`."""
    shape = values.shape[1:]
    array = zarr.create_array(path, shape=(n, *shape), chunks=(chunk, *shape), dtype=values.dtype)
    array[: len(values)] = values
    period, ending = len(values) // chunk, "/0" * len(shape)
    for number in range(period, n // chunk):
        link = path / f"c/{number}{ending}"
        link.parent.mkdir(exist_ok=True)
        os.link(path / f"c/{number % period}{ending}", link)
    return path


def _blobs(bench, n):
    chunk, folder = bench.rows(50_000, 500), bench.folder / f"{n}.zarr"
    X, labels = data.blobs(2 * chunk, 64, bench.rows(100, 3))
    return _repeating(folder / "X", X, chunk, n), _repeating(folder / "labels", labels, chunk, n)


def _records(bench, n, text=False):
    """Both stores have the same ids in a chunk, so that one leaf of each makes a whole shard."""
    chunk, rng = bench.rows(1e6, 500), np.random.default_rng(0)
    period = min(n, _MOST_CHUNKS_OF_LEAF * chunk)
    ids = rng.choice(n, period, replace=False)
    if text:
        ids = np.array([f"record-{id:012}" for id in ids.tolist()], "T")
    for name, labels in zip(("true", "pred"), data.labelings(period, 1000), strict=True):
        order = rng.permuted(np.arange(period).reshape(-1, chunk), axis=1).ravel()
        zarr.open_group(folder := bench.folder / f"{name}{n}{text}.zarr")
        _repeating(folder / "id", ids[order], chunk, n)
        yield _repeating(folder / "labels", labels[order], chunk, n)


def _join(true, pred):
    return dm.evaluate(labels_true=true, labels_pred=pred, on="id")


def _piece_seconds(bench, side, n_bytes):
    """What real workers spend on each piece that Dask's shuffle moves."""

    def row(_):
        pieces = np.empty((1, side), object)
        pieces[0] = [bytes(n_bytes) for _ in range(side)]
        return pieces

    rows = da.empty((side, side), chunks=(1, side)).map_blocks(row, meta=np.empty((0, 0), object))
    counts = rows.rechunk((side, 1), method="p2p").map_blocks(np.ones_like, dtype=object).sum()
    with bench.workers(2, "2GB") as client:
        for _ in ("warm-up", "measured"):
            before = sum(client.run(time.process_time).values())
            assert counts.compute() == side**2
        return (sum(client.run(time.process_time).values()) - before) / side**2


def _with_part(player, call, **limits):
    with changed_internals(pieces_sent_as_tasks_on_cluster=0, **limits) as internals:
        internals.around("run_graph", player.run)
        for step in ("barrier", "send", "receive"):
            if hasattr(player, step):
                internals.around(f"p2p_{step}", getattr(player, step))
        return timed(call)


def _emulated(work, call, n_threads, piece_seconds):
    rehearsed = _with_part(rehearsal := Rehearsal(), call, threads_of_a_crowd=math.inf)
    for _ in ("warm-up, in which the workers connect to each other", "measured"):
        run = _with_part(performance := Performance(rehearsal, piece_seconds), call)
    assert run.value == rehearsed.value
    graphs, seconds = performance.graphs, run.seconds - performance.own_seconds
    busy = sum(graph.busy for graph in graphs)
    passes = "; ".join(
        f"{g.stage} {g.seconds:.1f} s at {g.busy / n_threads / g.seconds:.0%}, {g.n_tasks:,} tasks"
        for g in graphs
    )
    client = seconds - sum(graph.seconds for graph in graphs)
    detail = f"{seconds:.1f} s for {busy:,.0f} s of tasks: client {client:.1f} s; {passes}"
    unit = f"% efficiency on {n_threads} EMULATED threads"
    return Line(work, 100 * busy / n_threads / seconds, unit, detail, least=80)


def _calls(bench, many, fewer):
    seeded = partial(dm.silhouette_score, tolerance=0.01, random_state=0)
    return {
        "Silhouette to 0.01, blobs 1e9 × 64": partial(seeded, *_blobs(bench, many)),
        "Exact silhouette, blobs 1e7 × 64": partial(dm.silhouette_score, *_blobs(bench, fewer)),
        "Join of 1e9 shuffled integer ids": partial(_join, *_records(bench, many)),
        "Join of 1e9 shuffled text ids": partial(_join, *_records(bench, many, text=True)),
    }


def emulated_cluster(bench):
    n_threads = bench.rows(256, 8)
    piece_seconds = _piece_seconds(bench, bench.rows(200, 3), 40_000)
    yield Line("Dask's shuffle on real workers", piece_seconds * 1000, " ms for a piece of 40 kB")
    with sleeping_cluster(n_threads):
        for work, call in _calls(bench, bench.rows(1e9, 2000), bench.rows(1e7, 1000)).items():
            yield _emulated(work, call, n_threads, piece_seconds)


BENCHMARKS = [emulated_cluster]
