"""Exact neighbours, and graphs."""

import os
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import zarr
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

import daskmetrics as dm
from tests import oracles
from tests.benchmarks import cluster, data, real
from tests.benchmarks.harness import Line, agree, speed_up, time_ratio

FOUR = ["ilisi_score", "clisi_score", "kbet_score", "graph_connectivity_score"]
_BLOCK = 10**6


def _lisis(distances, kinds):
    """Each line has a row's 89 neighbours."""
    pairs = zip(distances.astype(float), kinds, strict=True)
    return [1 / (np.bincount(own, oracles.gaussian_weights(d, 30)) ** 2).sum() for d, own in pairs]


def _by_faiss(X):
    import faiss

    squares, rows = faiss.knn(X, X, 90)
    return np.sqrt(squares.clip(0)), rows


def neighbours_against_peers(bench):
    """The peers only search. Our time includes each row's LISI, and writing those."""
    n = bench.rows(100_000)
    cases = {"blobs 100,000 × 50": data.blobs(n, 50, 20)[0]}
    cases["100,000 image patches in 50 components"] = PCA(50).fit_transform(real.patches(n))
    if not bench.tiny:
        cases["50,000 embeddings in 50 components"] = PCA(50).fit_transform(real.embeddings())
    for work, X in cases.items():
        X, out = np.ascontiguousarray(X, np.float32), bench.folder / "rows.parquet"
        batch = np.random.default_rng(1).integers(6, size=len(X))
        ours, *peers = bench.race(
            partial(dm.evaluate, X=X, labels_pred=batch, metrics="clisi", rows_out=out),
            partial(NearestNeighbors(n_neighbors=90, n_jobs=-1).fit(X).kneighbors, X),
            partial(_by_faiss, X),
            rounds=2,
        )
        distances, rows = (each[:200, 1:] for each in peers[0].value)
        gaps = pd.read_parquet(out)["clisi"][:200] - _lisis(distances, batch[rows])
        agree(np.quantile(abs(gaps), 0.9), 0, 1e-3)  # it orders copies in another way
        for name, theirs in zip(("scikit-learn", "faiss"), peers, strict=True):
            detail = f"{ours.seconds:.3g} s against {theirs.seconds:.3g} s"
            ratio = theirs.seconds / ours.seconds
            yield Line(f"90 neighbours, {work}", ratio, f"× as fast as {name}", detail, least=3)


def _write_cells(path, n):
    def make(start, stop):
        X, types = data.blobs(stop - start, 50, 20, start)
        batch = np.random.default_rng([1, start]).integers(6, size=len(X), dtype=np.int8)
        return X + np.float32(0.1) * (batch[:, None] == 0), types, batch

    names = ["X", "labels_pred", "batch"]
    return dict(zip(names, data.write(path, names, n, 50_000, make), strict=True))


def million_neighbours(bench):
    given, out = (
        _write_cells(bench.folder / "cells.zarr", bench.rows(1e6)),
        bench.folder / "r.parquet",
    )
    work = "LISIs, kBET and connectivity of 1e6 × 50 from Zarr, on 1 GB workers"
    yield from cluster.bounded(bench, work, 1, given | {"metrics": FOUR, "rows_out": out})
    X, batch = (zarr.open(given[name])[:] for name in ("X", "batch"))
    distances = cdist(X[-10:], X)
    rows = distances.argsort(axis=1)[:, 1:90]
    lisis = _lisis(np.take_along_axis(distances, rows, axis=1), batch[rows])
    agree(pd.read_parquet(out)["ilisi"][-10:], lisis, 1e-8)


def sampled_neighbours(bench):
    n, choices = (
        bench.rows(2e7, 6000),
        {"metrics": FOUR[:3], "sample_size": 2000, "random_state": 0},
    )
    long, short = (
        _write_cells(bench.folder / f"{size}.zarr", size) | choices for size in (n, n // 10)
    )
    runs = bench.race(*(partial(dm.evaluate, **own) for own in (long, short)), rounds=1)
    work = "LISIs and kBET of 2,000 of 2e7 × 50 rows from Zarr"
    yield time_ratio(work, *runs, "2e6 rows", most=12)
    (report,) = yield from cluster.bounded(bench, f"{work}, on 1 GB workers", 1, long)
    agree(list(report.values()), list(runs[0].value.values()))


def neighbour_intervals(bench):
    n, n_seeds = bench.rows(20_000, 1000), bench.rows(200, 2)
    X, labels = real.clustered(real.patches(n), bench.rows(12, 3))
    batch = np.random.default_rng(1).choice(3, n, p=[0.6, 0.3, 0.1])
    X[batch == 2, ::3] += 1  # a tint
    labels[::8] = labels[1::8]  # or the median row has only its own label around it
    score = partial(dm.evaluate, X=X, labels_pred=labels, batch=batch, metrics=FOUR[:3])
    reports = [score(sample_size=300, random_state=seed) for seed in range(n_seeds)]
    for name, exact in score().items():
        low, high = np.array([report.intervals[name] for report in reports]).T
        held, detail = (
            100 * np.mean((low <= exact) & (exact <= high)),
            f"±{np.mean(high - low) / 2:.2g} around {exact:.3g}",
        )
        yield Line(
            f"{name} from 300 of 20,000 image patches",
            held,
            "% of intervals hold it",
            detail,
            least=92,
        )


def _ids(rows):
    return pc.binary_join_element_wise("doc", pa.array(rows * 7919 + 10**11).cast("string"), "-")


def _write_graph(folder, n_edges, as_text):
    """Clusters of 1,000 scattered rows, ten edges a row, and a fifth of the edges anywhere.

    It gives the arguments, and the modularity from plain sums.
    """
    n, name = max(2000, n_edges // 10), _ids if as_text else pa.array
    k, inside, total = n // 1000, 0.0, 0.0
    volumes, writer = np.zeros(k), None
    for start in range(0, n_edges, _BLOCK):
        rng, size = np.random.default_rng(start), min(_BLOCK, n_edges - start)
        source, weight = rng.integers(n, size=size), rng.random(size)
        near = (source + k * rng.integers(1000, size=size)) % n
        target = np.where(rng.random(size) < 0.2, rng.integers(n, size=size), near)
        table = pa.table({"source": name(source), "target": name(target), "weight": weight})
        writer = writer or pq.ParquetWriter(folder / "edges.parquet", table.schema)
        writer.write_table(table)
        inside, total = inside + weight[source % k == target % k].sum(), total + weight.sum()
        volumes += np.bincount(source % k, weight, k) + np.bincount(target % k, weight, k)
    writer.close()
    pq.write_table(
        pa.table({"id": name(np.arange(n)), "cluster": np.arange(n) % k}), folder / "rows.parquet"
    )
    os.sync()
    given = {
        "graph": f"{folder}/edges.parquet#source,target,weight",
        "on": "id" if as_text else None,
    }
    given["labels_pred"] = f"{folder}/rows.parquet#cluster"
    return given, inside / total - ((volumes / (2 * total)) ** 2).sum()


def _by_igraph(folder, as_text):
    import igraph

    edges, rows = (pd.read_parquet(folder / f"{name}.parquet") for name in ("edges", "rows"))
    find = pd.Index(rows["id"]).get_indexer if as_text else np.asarray
    graph = igraph.Graph(len(rows), np.c_[find(edges["source"]), find(edges["target"])])
    return graph.modularity(rows["cluster"].tolist(), edges["weight"].tolist())


def modularity_against_igraph(bench):
    for ends, as_text in (("row numbers", False), ("text ids", True)):
        given, _ = _write_graph(bench.folder, bench.rows(1e7), as_text)
        runs = bench.race(
            lambda given=given: dm.evaluate(**given)["modularity_score"],
            partial(_by_igraph, bench.folder, as_text),
            rounds=2,
        )
        yield speed_up(f"Modularity of 1e7 edges from Parquet, by {ends}", *runs, "igraph", least=1)


def huge_graph(bench):
    for ends, as_text in (("row numbers", False), ("text ids", True))[bench.tiny :]:
        given, modularity = _write_graph(bench.folder, bench.rows(1e8), as_text)
        work = f"Modularity and connectivity of 1e8 edges by {ends}, on 2 GB workers"
        (report,) = yield from cluster.bounded(
            bench, work, 2, given | {"metrics": "all"}, in_client=2
        )
        agree(report["modularity_score"], modularity)


BENCHMARKS = [
    neighbours_against_peers,
    million_neighbours,
    sampled_neighbours,
    neighbour_intervals,
    modularity_against_igraph,
    huge_graph,
]
