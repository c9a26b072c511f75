"""The exact silhouette against that of release 0.1, which runs in turns in a process of its own."""

import multiprocessing
import subprocess
import sys
import tarfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from tests.benchmarks import data, real
from tests.benchmarks.harness import speed_up, time_ratio

RELEASE = "ac31397"
_held = {}


def _hold(X, labels):
    _held.update(X=X, labels_pred=labels)


def _score():
    import daskmetrics

    report = daskmetrics.evaluate(**_held, metrics="SI", progress=False)
    return report["silhouette_score"], report.pairs_computed


def _use(folder):
    for name in [name for name in sys.modules if name.partition(".")[0] == "daskmetrics"]:
        del sys.modules[name]
    sys.path.insert(0, folder)


@contextmanager
def _racer(bench):
    """Gives a function that races the two. The tests race today's code against itself."""
    folder = Path(__file__).parents[2]
    if not bench.tiny:
        command = ["git", "archive", RELEASE, "daskmetrics", "-o", bench.folder / "release.tar"]
        subprocess.run(command, cwd=folder, check=True)
        with tarfile.open(bench.folder / "release.tar") as archive:
            archive.extractall(folder := bench.folder)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, _use, (str(folder),)) as pool:

        def race(work, X, labels, rounds=5, **target):
            for rows in (slice(20_000), slice(None))[bench.tiny :]:  # the first compiles kernels
                _hold(X[rows], labels[rows])
                pool.submit(_hold, X[rows], labels[rows]).result()
                runs = bench.race(
                    _score,
                    lambda: pool.submit(_score).result(),
                    rounds=0 if rows.stop else rounds,
                    patience=100,
                )
            shares = f"{runs[0].value[1]:.2%} of the pairs against {runs[1].value[1]:.2%}"
            runs = [replace(run, value=run.value[0]) for run in runs]
            line = speed_up(f"Silhouette, {work}", *runs, "release 0.1", 1e-7, **target)
            return replace(line, detail=f"{line.detail}; {shares}")

        yield race


def _with_copies(n, share):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 128), np.float32)
    X[rng.random(n) < share] = X[0]
    return X, rng.integers(10, size=n)


def exact_awkward(bench):
    rng, n = np.random.default_rng(1), bench.rows(40_000)
    X, labels = data.blobs(bench.rows(30_000), 64, 50)
    counts = sparse.random(bench.rows(16_000, 600), 2000, 0.05, "csr", random_state=0)
    giant = rng.standard_normal((n, 64), np.float32), np.arange(n) % 2 * np.arange(n)
    with _racer(bench) as race:
        yield race("30,000 × 64, random labels", X, rng.permutation(labels), 10, least=1.5)
        yield race("40,000 × 64, one cluster and 20,000 singletons", *giant, 2, least=3)
        yield race("sparse 16,000 × 2,000", counts, labels[: counts.shape[0]], least=2)

    def score(inputs):
        _hold(*inputs)
        return _score()

    inputs = (_with_copies(bench.rows(15_000), share) for share in (0.9, 0))
    runs = bench.race(*(partial(score, each) for each in inputs))
    yield time_ratio("Silhouette, 15,000 × 128, 90% identical rows", *runs, "random rows", most=1)


def exact_real(bench):
    with _racer(bench) as race:
        yield race("elongated 100,000 × 64, k = 50", *data.elongated(bench.rows(1e5), 64, 50), 2)
        patches = real.clustered(real.patches(bench.rows(1e5)), 30)
        yield race("100,000 image patches, k = 30", *patches)
        for k in () if bench.tiny else (28, 500):
            yield race(
                f"50,000 sentence embeddings, k = {k}", *real.clustered(real.embeddings(), k)
            )


def exact_large(bench):
    with _racer(bench) as race:
        yield race("blobs 1e6 × 64, k = 100", *data.blobs(bench.rows(1e6), 64, 100), 2, least=1.8)
        many = data.blobs(bench.rows(200_000), 64, bench.rows(10_000, 300))
        yield race("blobs 200,000 × 64, k = 10,000", *many, 1, least=8)


BENCHMARKS = [exact_awkward, exact_real, exact_large]
