"""Many clusters of many features, as embeddings have."""

import time
from functools import partial

import numpy as np
import zarr
from scipy import sparse
from sklearn import metrics as sklearn

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.cluster import on_two_workers
from tests.benchmarks.harness import Line, Run, agree, in_new_process, speed_up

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


def cosine_many_clusters(bench):
    for work, inputs in _shapes(bench):
        ours = partial(dm.silhouette_score, *inputs, metric="cosine")
        runs = bench.race(ours, partial(numpy_cosine_silhouette, *inputs), rounds=3)
        yield speed_up(f"Cosine silhouette, {work}", *runs, "float32 NumPy", FLOAT32, least=1)


def _processor_time(score, *inputs):
    started = time.process_time()
    return Run(score(*inputs), time.process_time() - started)


def davies_bouldin_many_clusters(bench):
    for work, inputs in _shapes(bench):
        scores = (module.davies_bouldin_score for module in (dm, sklearn))
        runs = bench.race(*(partial(_processor_time, s, *inputs) for s in scores), rounds=3)
        ours, theirs = (Run(run.value.value, run.seconds) for run in runs)
        yield speed_up(f"Davies-Bouldin, {work}", ours, theirs, tolerance=FLOAT32, least=4)
        peer = "scikit-learn in processor time"
        yield speed_up(f"Davies-Bouldin, {work}", *(r.value for r in runs), peer, FLOAT32, least=4)


def _plan_and_evaluate(X, labels):
    arguments = {"X": X, "labels_pred": labels, "distance": "cosine"}
    return dm.plan(**arguments).peak_memory, dict(dm.evaluate(**arguments))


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
    n, d, k = bench.rows(200_000, 1200), bench.rows(768, 32), bench.rows(50_000, 300)
    centres = 0.5 * np.random.default_rng(2**32).standard_normal((k, d), np.float32)
    every_label = np.random.default_rng(1).permutation(n) % k

    def make(start, stop):
        own, rng = every_label[start:stop], np.random.default_rng(start)
        return centres[own] + rng.standard_normal((len(own), d), np.float32), own

    paths = data.write(bench.folder / "X.zarr", ["X", "labels"], n, 10_000, make, compressors=None)
    run = in_new_process(partial(on_two_workers, 4 * 10**9, partial(_plan_and_evaluate, *paths)))
    (planned, scores), peak = run.value
    inputs = list(map(zarr.load, paths))
    known = numpy_cosine_silhouette(*inputs), *_numpy_centroid_scores(*inputs)
    agree(list(scores.values()), known, FLOAT32)
    work = "Default metrics by cosines, 200,000 × 768, k = 50,000, on 4 GB workers"
    detail = f"{run.seconds:.0f} s, no worker restarted"
    yield Line(work, peak / 1e9, " GB per worker at peak", detail, most=4)
    yield Line(work, peak / planned, "× the plan's bound", most=1)
    yield Line(work, run.peak / 1e9, " GB in the client and scheduler")


BENCHMARKS = [cosine_many_clusters, davies_bouldin_many_clusters, fifty_thousand_clusters]
