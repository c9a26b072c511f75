"""Estimates of the silhouette: how true their errors are, and what they cost."""

import os
from functools import partial

import numpy as np
from sklearn import metrics as sklearn

import daskmetrics as dm
from tests.benchmarks import data, real
from tests.benchmarks.cluster import on_two_workers
from tests.benchmarks.harness import Line, time_ratio, timed


def _rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def _estimate(X, labels, tolerance, seed=0, **choices):
    given = {"tolerance": tolerance, "random_state": seed, "progress": False} | choices
    return dm.evaluate(X=X, labels_pred=labels, metrics="SI", **given)


def _datasets(bench):
    n, k = bench.rows(50_000, 12_000), bench.rows(10, 2)
    yield from ((name, make(n, k)) for name, make in data.AWKWARD.items())
    yield "image patches", real.clustered(real.patches(n), k)
    if not bench.tiny:
        yield "sentence embeddings", real.clustered(real.embeddings(), 28)


def estimate_coverage(bench):
    tolerance = 1e-2 if bench.tiny else 1e-3
    for name, (X, labels) in _datasets(bench):
        rows = dm.silhouette_samples(X.astype(float), labels)
        reports = [_estimate(X, labels, tolerance, seed) for seed in range(bench.rows(200, 2))]
        lows, highs = np.array([report.intervals["silhouette_score"] for report in reports]).T
        assert (lows < highs).all(), "an exact score is no test of the interval"
        errors = [report["silhouette_score"] - rows.mean() for report in reports]
        detail = f"half-width {np.mean(highs - lows) / 2:.1e}, true error {_rms(errors):.1e}"
        held = 100 * np.mean((lows <= rows.mean()) & (rows.mean() <= highs))
        yield Line(f"Interval on {name}", held, "% hold the exact score", detail, least=93)
        # Any first turn meets a tolerance of 1, so that the two calls make the same estimates.
        found = []
        for seed in range(bench.rows(20, 1)):
            values = dm.silhouette_samples(X, labels, tolerance=1, random_state=seed)
            found.append((_estimate(X, labels, 1, seed).row_error, _rms(values - rows)))
        stated, true = np.array(found).T
        factor, detail = np.exp(abs(np.log(stated / true))).max(), f"about {true.mean():.1e}"
        yield Line(f"row_error on {name}", factor, "× off at most", detail, most=2)


def _three_runs(small, large):
    _estimate(*small, 1e-4), _estimate(*small, None, distance="cosine")  # load the kernels
    work = (small, 1e-4, "euclidean"), (large, 1e-4, "euclidean"), (large, None, "cosine")
    return [timed(_estimate, *paths, t, distance=distance) for paths, t, distance in work]


def estimate_scaling(bench):
    sizes = bench.rows(1e6), bench.rows(1e7, 30_000)
    stores = [data.write_blobs(bench.folder / f"{n}.zarr", n, 64, 100) for n in sizes]
    run = bench.apart(partial(on_two_workers, bench, 10**9, partial(_three_runs, *stores)))
    (small, large, cosine), peak = run.value
    work = "Silhouette to 1e-4 from Zarr, blobs 1e7 × 64, k = 100, two workers"
    yield time_ratio(work, large, cosine, "the cosine silhouette", most=5)
    yield time_ratio(work, large, small, "1e6 rows", most=12)
    yield Line(work, peak / 1e9, " GB a worker", f"row error {large.value.row_error:.1e}", most=1)


def _against_peers(bench, work, X, labels):
    from silhouette_scalable import compute_global, compute_local

    X, m, cores = X.astype(float), bench.rows(2000, 200), os.cpu_count()
    rows = dm.silhouette_samples(X, labels)

    def scalable(t, seed):
        return compute_global(X, labels, m=m, t=t, seed=seed, threads=cores)["global_silhouette"]

    def scalable_rows(seed):
        return np.array(compute_local(X, labels, seed=seed, threads=cores)["local_silhouette"])

    def seeded(function, **choices):
        return lambda seed: function(X, labels, random_state=seed, **choices)

    contenders = {
        "score to a tolerance of 1e-4": seeded(dm.silhouette_score, tolerance=1e-4),
        "score from sample_size=2000": seeded(dm.silhouette_score, sample_size=m),
        "scikit-learn's score from 2,000 rows": seeded(sklearn.silhouette_score, sample_size=m),
        # It samples t members of each cluster. 64 is its default.
        **{f"silhouette-scalable's score, t = {t}": partial(scalable, t) for t in (64, 256)},
        "rows to a tolerance of 1e-2": seeded(dm.silhouette_samples, tolerance=1e-2),
        "silhouette-scalable's rows, t = 64": scalable_rows,
    }
    for name, contender in contenders.items():
        runs = [timed(contender, seed) for seed in range(bench.rows(3, 1))]
        exact = rows if np.ndim(runs[0].value) else rows.mean()
        error, seconds = _rms([r.value - exact for r in runs]), min(r.seconds for r in runs)
        yield Line(f"{work}, {name}", error, " root-mean-square error", f"{seconds:.3g} s")


def estimate_against_peers(bench):
    blobs = data.blobs(bench.rows(300_000, 12_000), 64, bench.rows(20, 2))
    yield from _against_peers(bench, "Blobs 300,000 × 64, k = 20", *blobs)
    if not bench.tiny:
        embeddings = real.clustered(real.embeddings(), 28)
        yield from _against_peers(bench, "50,000 sentence embeddings, k = 28", *embeddings)


BENCHMARKS = [estimate_coverage, estimate_scaling, estimate_against_peers]
