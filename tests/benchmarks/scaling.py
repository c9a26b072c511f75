"""How work spreads: over crossing chunk grids, and over all cores."""

from functools import partial

import numpy as np
import zarr
from dask.system import CPU_COUNT

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.harness import Line, agree, time_ratio, timed


def _store(path, values, chunks):
    zarr.create_array(path, data=values, chunks=chunks, config={"write_empty_chunks": True})
    return path


def _boxes(side, shift):
    steps = np.arange(side, dtype=np.int32) + shift
    return (steps[:, None, None] // 16 * 100 + steps[:, None] // 20) * 100 + steps // 24


def crossing_grids(bench):
    def compared(work, score, crossing, aligned):
        runs = bench.race(partial(score, *crossing), partial(score, *aligned), rounds=2)
        agree(*(run.value for run in runs))
        return time_ratio(work, *runs, "aligned chunks", most=3)

    for size in (1, 10):
        folder, side = bench.folder / str(size), round(bench.rows(2e7 * size, 8000) ** (1 / 3))
        true = _store(folder / "true", _boxes(side, 0), (1, side, side))
        chunkings = {"walls": (side, side, 1), "planes": (1, side, side)}
        pairs = [(true, _store(folder / k, _boxes(side, 3), c)) for k, c in chunkings.items()]
        work = f"ARI of {side**3:.0e} voxels, planes against planes at a right angle"
        yield compared(work, dm.adjusted_rand_score, *pairs)
        X, labels = data.blobs(bench.rows(4e5 * size), 64, 50)
        labels = _store(folder / "labels", labels, (50_000,))
        chunkings = {"columns": (len(X), 1), "rows": (50_000, 64)}
        pairs = [(_store(folder / k, X, c), labels) for k, c in chunkings.items()]
        work = f"Calinski-Harabasz of {len(X):.0e} × 64, a chunk per column"
        yield compared(work, dm.calinski_harabasz_score, *pairs)


def _timed_on(bench, n_workers, warm_up, calls):
    with bench.workers(n_workers, "2GB"):
        dm.evaluate(**warm_up)
        return [timed(dm.evaluate, **given) for given in calls]


def all_cores(bench):
    """The work grows with the cores, so that each has some seconds of it."""
    n_cores = 2 if bench.tiny else CPU_COUNT

    def blobs(n):
        X, labels = data.write_blobs(bench.folder / f"{n}.zarr", n, 64, 100)
        return {"X": X, "labels_pred": labels, "metrics": ["SI"]}

    n, many = bench.rows(350_000 * n_cores**0.5, 2500), bench.rows(2e6 * n_cores)
    estimated = {"tolerance": 0.01, "random_state": 0}
    calls = {
        f"Exact silhouette, blobs {n:,} × 64": blobs(n),
        f"Silhouette to 0.01, blobs {many:,} × 64": blobs(many) | estimated,
        f"Join of {5 * many:,} shuffled ids": data.write_records(bench.folder, 5 * many),
    }
    warm_up = blobs(bench.rows(50_000, 2000))
    spread, alone = (
        bench.apart(partial(_timed_on, bench, count, warm_up, [*calls.values()])).value
        for count in (n_cores, 1)
    )
    for work, ours, theirs in zip(calls, spread, alone, strict=True):
        assert ours.value == theirs.value
        detail = f"{ours.seconds:.3g} s against {theirs.seconds:.3g} s"
        unit = f"× as fast on {n_cores} workers as on one"
        yield Line(work, theirs.seconds / ours.seconds, unit, detail, least=0.8 * n_cores)


BENCHMARKS = [crossing_grids, all_cores]
