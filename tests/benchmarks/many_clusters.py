"""Many clusters of many features, as embeddings have."""

import time
from functools import partial

import numpy as np
import zarr
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics as sklearn

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.harness import Line, Run, agree, peak_memory, speed_up

FLOAT32 = 1e-5


def _means(X, labels):
    sizes, n = np.bincount(labels), len(labels)
    sums = sparse.csr_array((np.ones(n, X.dtype), (labels, np.arange(n)))) @ X
    return sums / sizes[:, None].astype(X.dtype), sizes


def numpy_cosine_silhouette(X, labels):
    """What a user would write, in the type of X. Every label from 0 on must have two rows."""
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    (means, sizes), values = _means(unit, labels), []
    for start in range(0, len(X), 1024):
        cosines, own = unit[start : start + 1024] @ means.T, labels[start : start + 1024]
        inside = (1 - cosines[np.arange(len(own)), own]) * sizes[own] / (sizes[own] - 1)
        cosines[np.arange(len(own)), own] = -np.inf
        outside = 1 - cosines.max(axis=1)
        values.append((outside - inside) / np.maximum(inside, outside))
    return np.concatenate(values).mean()


def _like_embeddings(n, d, k):
    """Topics within themes. The rows share a direction, and a few features are far the largest."""
    (X, labels), rng = data.blobs(n, d, k), np.random.default_rng(1)
    X += rng.standard_normal((40, d), np.float32)[labels % 40]
    X = (X * np.arange(1, d + 1, dtype=np.float32) ** -0.5) @ np.linalg.qr(X[:d])[0]
    X += 0.3 * rng.standard_normal(d, np.float32)
    X[:, :3] *= 8
    return X, labels


def _shapes(bench):
    n, d, k = bench.rows(200_000, 6000), bench.rows(384, 32), bench.rows(4000, 300)
    yield "blobs 200,000 × 384 float32, k = 4,000", data.blobs(n, d, k)
    yield "the same size with themes and uneven features", _like_embeddings(n, d, k)


def _cosine_silhouette(bench):
    for work, inputs in _shapes(bench):
        ours = partial(dm.silhouette_score, *inputs, metric="cosine")
        runs = bench.race(ours, partial(numpy_cosine_silhouette, *inputs), rounds=3)
        yield speed_up(f"Cosine silhouette, {work}", *runs, "float32 NumPy", FLOAT32, least=1)


def _processor_time(score, *inputs):
    started = time.process_time()
    return Run(score(*inputs), time.process_time() - started)


def _davies_bouldin(bench):
    for work, inputs in _shapes(bench):
        scores = (module.davies_bouldin_score for module in (dm, sklearn))
        runs = bench.race(*(partial(_processor_time, s, *inputs) for s in scores), rounds=3)
        peer = "scikit-learn in processor time"
        yield speed_up(f"Davies-Bouldin, {work}", *(r.value for r in runs), peer, FLOAT32, least=4)


def _on_one_worker(bench, clusters, **arguments):
    """The scores, the silhouettes of some clusters, and the worker's planned and true peaks."""
    with bench.workers(1, 4 * 10**9) as client:
        worker = min(client.nthreads())
        plan, report = dm.plan(**arguments), dm.evaluate(**arguments)
        peak = client.run(peak_memory)[worker]  # fails if it was restarted
    return dict(report), report.clusters().loc[clusters, "silhouette"], plan.peak_memory, peak


def _cluster_silhouette(X, labels, label, distance):
    sizes, own = np.bincount(labels), X[labels == label]
    distances = np.hstack([cdist(own, part, distance) for part in np.array_split(X, 20)])
    sums = np.array([np.bincount(labels, row) for row in distances])
    inside = sums[:, label] / (sizes[label] - 1)
    outside = np.delete(sums / sizes, label, axis=1).min(axis=1)
    return np.mean((outside - inside) / np.maximum(inside, outside))


def _numpy_centroid_scores(X, labels):
    """Davies-Bouldin and Calinski-Harabasz. scikit-learn would hold 20 GB of gaps."""
    means, sizes = _means(X, labels)
    squares, norms = ((X - means[labels]) ** 2).sum(axis=1), (means**2).sum(axis=1)
    radii, ratios = (np.bincount(labels, np.sqrt(squares)) / sizes).astype(X.dtype), []
    for own in np.array_split(np.arange(len(sizes)), 50):
        gaps = norms[own, None] + norms - 2 * (means[own] @ means.T)
        gaps[np.arange(len(own)), own] = np.inf
        ratios.extend(((radii[own, None] + radii) / np.sqrt(gaps)).max(axis=1))
    between = sizes @ ((means - X.mean(axis=0, dtype=float)) ** 2).sum(axis=1)
    n, k = len(X), len(sizes)
    return np.mean(ratios, dtype=float), between * (n - k) / (squares.sum(dtype=float) * (k - 1))


def fifty_thousand_clusters(bench):
    """The clusters are tight, or else the Euclidean silhouette would need all pairs of rows."""
    n, d, k = bench.rows(150_000, 900), bench.rows(768, 32), bench.rows(50_000, 300)
    centres = 0.5 * np.random.default_rng(2**32).standard_normal((k, d), np.float32)
    every_label = np.random.default_rng(1).permutation(n) % k

    def make(start, stop):
        own, rng = every_label[start:stop], np.random.default_rng(start)
        return centres[own] + 0.1 * rng.standard_normal((len(own), d), np.float32), own

    paths = data.write(bench.folder / "X.zarr", ["X", "labels"], n, 10_000, make, compressors=None)
    given, some = {"X": paths[0], "labels_pred": paths[1]}, [0, k // 2, k - 1]
    runs = {
        distance: bench.apart(partial(_on_one_worker, bench, some, **given, distance=distance))
        for distance in ("cosine", "euclidean")
    }
    X, labels = map(zarr.load, paths)
    known = _numpy_centroid_scores(X, labels)
    for distance, run in runs.items():
        scores, silhouettes, planned, peak = run.value
        agree([scores["davies_bouldin_score"], scores["calinski_harabasz_score"]], known, FLOAT32)
        agree(silhouettes, [_cluster_silhouette(X, labels, j, distance) for j in some], FLOAT32)
        work = f"Default metrics, {distance}, 150,000 × 768, k = 50,000, on a 4 GB worker"
        yield Line(work, peak / 1e9, " GB at peak", f"{run.seconds:.0f} s", most=4)
        yield Line(work, peak / planned, "× the plan's bound", most=1)
        yield Line(work, run.peak / 1e9, " GB in the client and scheduler")


def many_clusters(bench):
    yield from _cosine_silhouette(bench)
    yield from _davies_bouldin(bench)


BENCHMARKS = [many_clusters, fifty_thousand_clusters]
