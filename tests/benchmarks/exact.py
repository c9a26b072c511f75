"""The exact silhouette of awkward and of real data."""

from functools import partial

import numpy as np

import daskmetrics as dm
from tests.benchmarks import data, real
from tests.benchmarks.harness import speed_up, time_ratio
from tests.benchmarks.internal import FLOAT32, against_sklearn


def _with_copies(n, share):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 128), np.float32)
    X[rng.random(n) < share] = X[0]
    return X, rng.integers(10, size=n)


def exact_awkward(bench):
    rng, n = np.random.default_rng(1), bench.rows(16_000, 600)
    giant = rng.standard_normal((n, 64), np.float32), np.arange(n) % 2 * np.arange(n)
    work = "Silhouette, 16,000 × 64, one cluster and 8,000 singletons"
    yield speed_up(work, *against_sklearn(bench, *giant, rounds=2), tolerance=FLOAT32)
    inputs = (_with_copies(bench.rows(15_000), share) for share in (0.9, 0))
    runs = bench.race(*(partial(dm.silhouette_score, *each) for each in inputs))
    yield time_ratio("Silhouette, 15,000 × 128, 90% identical rows", *runs, "random rows", most=1)


def exact_real(bench):
    n = bench.rows(30_000, 1000)
    cases = {
        "elongated clusters 30,000 × 64, k = 50": data.elongated(n, 64, 50),
        "30,000 image patches, k = 30": real.clustered(real.patches(n), 30),
    }
    if not bench.tiny:
        cases["30,000 embeddings, k = 28"] = real.clustered(real.embeddings()[:n], 28)
    for work, inputs in cases.items():
        runs = against_sklearn(bench, *inputs, rounds=2)
        yield speed_up(f"Silhouette, {work}", *runs, tolerance=FLOAT32)


BENCHMARKS = [exact_awkward, exact_real]
