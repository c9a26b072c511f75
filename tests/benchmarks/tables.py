"""Weights, and silhouettes that sort columns."""

import os
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import zarr
from scipy.spatial.distance import cdist
from sklearn import metrics as sklearn

import daskmetrics as dm
from tests.benchmarks import cluster, data, real
from tests.benchmarks.harness import Line, agree, speed_up, time_ratio


def _write_weights(path, n, chunk_rows):
    def make(start, stop):
        whole = np.random.default_rng(start).integers(1, 9, stop - start, np.int32)
        return whole, (whole / 3).astype(np.float32)

    return data.write(path, ["whole", "fractional"], n, chunk_rows, make)


def _check_against_repeats(given, whole, n=20_000):
    counts, options = zarr.open(whole)[:n], {"distance": given.get("distance", "euclidean")}
    rows = {name: zarr.open(path)[:n] for name, path in given.items() if name not in options}
    weighted = dm.evaluate(**rows, **options, sample_weight=counts)
    repeated = dm.evaluate(**{name: own.repeat(counts, 0) for name, own in rows.items()}, **options)
    agree(list(weighted.values()), list(repeated.values()), 1e-5)


def weights(bench):
    store, n, m = bench.folder / "run.zarr", bench.rows(1e8), bench.rows(2e6)
    true, pred = data.write_labelings(store, n, 100)
    X, labels = data.write_blobs(store / "long", m, 64, 100)
    short_X, short_labels = data.write_blobs(store / "short", m // 10, 64, 100)
    cases = {
        "The default external metrics of 1e8 rows": (
            {"labels_true": true, "labels_pred": pred},
            _write_weights(store, n, 10**6),
        ),
        "The default internal metrics of 2e6 × 64 by cosines": (
            {"X": X, "labels_pred": labels, "distance": "cosine"},
            _write_weights(store / "long", m, 50_000),
        ),
        "The same of 200,000 × 64, Euclidean": (
            {"X": short_X, "labels_pred": short_labels},
            _write_weights(store / "short", m // 10, 50_000),
        ),
    }
    for work, (given, columns) in cases.items():
        _check_against_repeats(given, columns[0])
        calls = (partial(dm.evaluate, **given, sample_weight=own) for own in (None, *columns))
        plain, *weighted = bench.race(*calls, rounds=3)
        for kind, run in zip(("whole", "fractional"), weighted, strict=True):
            yield time_ratio(f"{work}, {kind} weights", run, plain, "none", most=1.5)


def _silhouettes(distances, labels, rows):
    """`distances` are those from `rows` to all."""
    sums, sizes = np.array([np.bincount(labels, own) for own in distances]), np.bincount(labels)
    cells = np.arange(len(rows)), labels[rows]
    within, means = sums[cells] / (sizes[labels[rows]] - 1), sums / sizes
    means[cells] = np.inf
    return (means.min(1) - within) / np.maximum(means.min(1), within)


def manhattan(bench):
    n, few = bench.rows(200_000), bench.rows(20_000, 1000)
    cases = {
        "blobs 200,000 × 20, k = 10": data.blobs(n, 20, 10),
        "200,000 image patches, k = 30": real.clustered(real.patches(n), 30),
    }
    for name, (X, labels) in cases.items():
        ours, theirs = bench.race(
            partial(dm.silhouette_samples, X, labels, metric="manhattan"),
            partial(sklearn.silhouette_score, X[:few], labels[:few], metric="manhattan", n_jobs=-1),
            rounds=3,
        )
        rows = np.arange(20)
        agree(ours.value[rows], _silhouettes(cdist(X[rows], X, "cityblock"), labels, rows), 1e-6)
        yield Line(
            f"Manhattan silhouette, {name}",
            theirs.seconds * (n / few) ** 2 / ours.seconds,
            "× as fast as scikit-learn",
            f"{ours.seconds:.3g} s, against {theirs.seconds:.3g} s for {few:,} rows, extrapolated",
        )


def _customers(n):
    """Twelve numbers and eight categories. Three columns have gaps."""
    (X, labels), rng = data.blobs(n, 20, 10), np.random.default_rng(1)
    frame = pd.DataFrame(X.astype(float)).add_prefix("x")
    for name in frame.columns[12:]:
        frame[name] = pd.cut(frame[name], 6, labels=list("abcdef"))
    for name in ("x0", "x1", "x12"):
        frame[name] = frame[name].mask(rng.random(n) < 0.1)
    return frame, labels


def _gower_by_hand(frame, labels):
    sums, shared = np.zeros((2, len(frame), len(frame)))
    for _, column in frame.items():
        is_number = column.dtype == float
        values = column.to_numpy() if is_number else column.cat.codes.to_numpy()
        gaps = abs(values[:, None] - values)
        both = np.outer(column.notna(), column.notna())
        terms = gaps / (column.max() - column.min()) if is_number else gaps > 0
        sums += np.where(both, terms, 0)
        shared += both
    return sklearn.silhouette_score(sums / shared, labels, metric="precomputed")


def gower(bench):
    small, large = _customers(bench.rows(8000, 300)), _customers(bench.rows(200_000))
    score = partial(dm.silhouette_score, metric="gower")
    ours, theirs, longer = bench.race(
        partial(score, *small), partial(_gower_by_hand, *small), partial(score, *large), rounds=3
    )
    yield speed_up("Gower silhouette, 8,000 × 20", ours, theirs, "a matrix and scikit-learn")
    yield time_ratio("The same, 200,000 × 20", longer, ours, "8,000 rows")


def long_table(bench):
    n, path = bench.rows(1e7), bench.folder / "table.parquet"

    def piece(start):
        X, labels = data.blobs(min(100_000, n - start), 20, 10, start)
        return pa.table({f"x{place}": own for place, own in enumerate(X.T)} | {"cluster": labels})

    with pq.ParquetWriter(path, piece(0).schema) as writer:
        for start in range(0, n, 100_000):
            writer.write_table(piece(start))
    os.sync()
    given = {"X": f"{path}#x*", "labels_pred": f"{path}#cluster", "distance": "manhattan"}
    work = "Manhattan silhouette of 1e7 × 20 from Parquet, on 1 GB workers"
    (report,) = yield from cluster.bounded(bench, work, 1, given | {"metrics": "SI"})
    table, worst = pd.read_parquet(path), report.worst_rows()[:3]
    labels, rows = table.pop("cluster").to_numpy(), worst.index.to_numpy()
    distances = cdist(table.iloc[rows], table, "cityblock")
    agree(worst["silhouette"], _silhouettes(distances, labels, rows), 1e-6)


BENCHMARKS = [weights, manhattan, gower, long_table]
