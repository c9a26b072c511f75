"""Metrics on features."""

from functools import partial

import dask
import numpy as np
import zarr
from scipy import sparse
from sklearn import metrics as sklearn

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.harness import Line, agree, speed_up, time_ratio, timed

FLOAT32 = 1e-5


def against_sklearn(bench, X, labels, *others, metric="euclidean", rounds=5):
    """scikit-learn runs with and without `n_jobs`, and the quicker counts."""
    ours = partial(dm.silhouette_score, metric=metric)
    theirs = (partial(sklearn.silhouette_score, metric=metric, n_jobs=n) for n in (None, -1))
    calls = (partial(score, X, labels) for score in (ours, *theirs, *others))
    runs = bench.race(*calls, rounds=rounds)
    return runs[0], min(runs[1:3], key=lambda run: run.seconds), *runs[3:]


def _without_skipping(X, labels):
    with dask.config.set({"daskmetrics.skip": False}):
        return dm.silhouette_score(X, labels)


def silhouette_birch1(bench):
    from genieclust.cluster_validity import silhouette_index

    if bench.birch1:
        X, work = np.loadtxt(bench.birch1 / "birch1.data.gz"), "Silhouette, birch1"
        labels = np.loadtxt(bench.birch1 / "birch1.labels0.gz", int) - 1
    else:
        X, labels = data.grid_of_blobs(bench.rows(100_000))
        work = "Silhouette, a generated stand-in for birch1 (see --birch1)"
    ours, theirs, genie = against_sklearn(bench, X, labels, silhouette_index)
    yield speed_up(work, ours, theirs, least=200)
    yield speed_up(work, ours, genie, "genieclust", tolerance=1e-7)


def silhouette_blobs(bench):
    for d, least in ((64, 40), (768, 15)):
        runs = against_sklearn(bench, *data.blobs(bench.rows(30_000), d, 50))
        work = f"Silhouette, blobs 30,000 × {d} float32, k = 50"
        yield speed_up(work, *runs, tolerance=FLOAT32, least=least)


def silhouette_worst_case(bench):
    """With random labels the bounds skip nothing."""
    n, d = bench.rows(30_000), 64
    X, labels = data.blobs(n, d, 50)
    labels = np.random.default_rng(1).permutation(labels)
    work = "Silhouette, 30,000 × 64 float32, random labels, k = 50"
    yield speed_up(work, *against_sklearn(bench, X, labels), tolerance=FLOAT32, least=6)
    calls = (partial(score, X, labels) for score in (dm.silhouette_score, _without_skipping))
    ours, plain = bench.race(*calls, rounds=20)  # a few percent take more rounds to resolve
    agree(ours.value, plain.value)
    yield time_ratio(work, ours, plain, "skipping turned off", most=1.1)
    left, right, product = np.ones((3, n // 10, n // 10), np.float32)
    (blas,) = bench.race(partial(np.matmul, left, right, out=product), rounds=10)
    rate, best = 2 * n * n * d / plain.seconds / 1e9, 2 * len(product) ** 3 / blas.seconds / 1e9
    detail = (
        f"{rate:.0f} against {best:.0f} GFLOP/s for one large product; mirrored pairs count twice"
    )
    yield Line("Distance tiles, 64 float32 features", 100 * rate / best, "% of BLAS", detail)


def silhouette_other_shapes(bench):
    n = bench.rows(16_000, 600)
    blobs, counts = data.blobs(n, 64, 50), sparse.random(n, 2000, 0.05, "csr", random_state=0)
    cases = {
        "blobs 16,000 × 64 in 4,000 clusters": (data.blobs(n, 64, n // 4), "euclidean"),
        "blobs 16,000 × 64, Manhattan": (blobs, "manhattan"),
        "blobs 16,000 × 64, Chebyshev through SciPy": (blobs, "chebyshev"),
        "sparse 16,000 × 2,000, 5% stored, random labels": ((counts, blobs[1]), "euclidean"),
    }
    for work, (inputs, metric) in cases.items():
        yield speed_up(
            f"Silhouette, {work}",
            *against_sklearn(bench, *inputs, metric=metric, rounds=2),
            tolerance=FLOAT32,
        )


def _warm_up(n, metric):
    dm.silhouette_score(*data.blobs(n, 64, 100), metric=metric)


def _score_store(bench, X, labels, metric):
    score = partial(dm.evaluate, X=X, labels_pred=labels, metrics="SI", distance=metric)
    return bench.apart(score, partial(_warm_up, bench.rows(30_000), metric))


def _direct_silhouettes(X, labels, rows):
    sizes = np.bincount(labels)
    for row in rows:
        sums = np.bincount(labels, np.linalg.norm(X - X[row].astype(float), axis=1))
        inside = sums[labels[row]] / (sizes[labels[row]] - 1)
        outside = np.delete(sums / sizes, labels[row]).min()
        yield (outside - inside) / max(inside, outside)


def silhouette_million(bench):
    n, m = bench.rows(1e6), bench.rows(30_000, 2000)
    paths = data.write_blobs(bench.folder / "blobs.zarr", n, 64, 100)
    ours, (X, labels) = _score_store(bench, *paths, "euclidean"), map(zarr.load, paths)
    theirs = timed(sklearn.silhouette_score, X[:m], labels[:m])
    agree(dm.silhouette_score(X[:m], labels[:m]), theirs.value, FLOAT32)
    # No peer finishes, so check the mean against all rows' values, and some of those directly.
    values, rows = dm.silhouette_samples(X, labels), range(0, n, n // 20)
    agree(ours.value["silhouette_score"], values.mean(), FLOAT32)
    agree(values[rows], list(_direct_silhouettes(X, labels, rows)), FLOAT32)
    work = "Silhouette from Zarr, blobs 1e6 × 64 float32, k = 100"
    extrapolated = theirs.seconds * (n / m) ** 2
    detail = f"{ours.seconds:.3g} s against {extrapolated:,.0f} s"
    unit = "× as fast as scikit-learn extrapolated from 30,000 rows"
    yield Line(work, extrapolated / ours.seconds, unit, detail, least=200)
    detail = f"{ours.value.pairs_computed:.1%} of the pairs computed"
    yield Line(work, ours.peak / 1e9, " GB at peak", detail, most=2)


def cosine_scaling(bench):
    small, large = (
        _score_store(bench, *data.write_blobs(bench.folder / f"{n}.zarr", n, 64, 100), "cosine")
        for n in (bench.rows(1e6), bench.rows(1e7, 6000))
    )
    X, labels = data.blobs(3000, 64, 100)
    scores = (m.silhouette_score(X, labels, metric="cosine") for m in (dm, sklearn))
    agree(*scores, FLOAT32)
    work = "Cosine silhouette from Zarr, 1e7 × 64"
    yield time_ratio(work, large, small, "1e6 rows", most=12)
    detail = f"{large.peak / 1e9:.2f} GB"
    yield Line(work, large.peak / small.peak, "× the peak memory of 1e6 rows", detail, most=1.2)


def centroid_indices(bench):
    X, labels = data.blobs(bench.rows(2e6), 64, 100)
    names = ["calinski_harabasz_score", "davies_bouldin_score"]
    runs = bench.race(
        lambda: list(dm.evaluate(X=X, labels_pred=labels, metrics=names).values()),
        lambda: [getattr(sklearn, name)(X, labels) for name in names],
    )
    work = "Calinski-Harabasz and Davies-Bouldin, 2e6 × 64 float32, k = 100"
    yield speed_up(work, *runs, tolerance=FLOAT32, least=5)


BENCHMARKS = [
    silhouette_birch1,
    silhouette_blobs,
    silhouette_worst_case,
    silhouette_other_shapes,
    silhouette_million,
    cosine_scaling,
    centroid_indices,
]
