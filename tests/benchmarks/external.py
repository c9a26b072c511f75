"""Metrics on two labelings."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
import zarr
from pyarrow import csv
from sklearn import metrics as sklearn

import daskmetrics as dm
from tests.benchmarks import data
from tests.benchmarks.harness import Line, agree, speed_up, time_ratio


def _read(paths):
    arrays = [zarr.open_array(path, mode="r") for path in paths]
    n, step = arrays[0].shape[0], arrays[0].chunks[0]
    with ThreadPoolExecutor(2) as pool:
        starts = range(0, n, step)
        return sum(pool.map(lambda at: sum(len(a[at : at + step]) for a in arrays), starts))


def external_from_zarr(bench):
    true, pred = data.write_labelings(bench.folder / "labels.zarr", bench.rows(1e8), 100)
    score = partial(dm.evaluate, labels_true=true, labels_pred=pred)
    ours, read, ignoring = bench.race(
        score, partial(_read, [true, pred]), partial(score, ignore_true=[0], ignore_pred=[1])
    )
    t, p = zarr.load(true), zarr.load(pred)
    agree(ours.value["adjusted_rand_score"], sklearn.adjusted_rand_score(t, p))
    assert ignoring.value.n_rows == np.count_nonzero((t != 0) & (p != 1))
    work = "Seven external metrics from Zarr, 1e8 rows, k = 100"
    yield time_ratio(work, ours, read, "reading on two threads", most=1.5)
    yield time_ratio("The same, ignoring a label a side", ignoring, ours, "keeping all", most=1.3)


def external_from_quick_zarr(bench):
    """The worst case for the ratio: LZ4 decodes three times as fast as the default Zstandard."""
    lz4 = zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")
    paths = data.write_labelings(bench.folder / "a.zarr", bench.rows(1e8), 100, compressors=lz4)
    ours, read = bench.race(partial(dm.contingency, *paths), partial(_read, paths))
    assert 2 * ours.value.n_rows == read.value
    yield time_ratio("Contingency table from Zarr in LZ4, 1e8 rows", ours, read, "reading")


def dropping_missing(bench):
    def make(start, stop):
        true, pred = data.labelings(stop - start, 100, start)
        gaps = np.random.default_rng(start + 1).random(len(true)) < 0.1
        return true.astype(np.float32), np.where(gaps, np.nan, true).astype(np.float32), pred

    names, n = ["whole", "gaps", "pred"], bench.rows(1e8)
    whole, gaps, pred = data.write(bench.folder / "labels.zarr", names, n, 10**6, make)
    score = partial(dm.evaluate, labels_pred=pred)
    ours, plain = bench.race(
        partial(score, labels_true=gaps, missing="drop"), partial(score, labels_true=whole)
    )
    assert ours.value.n_dropped == np.isnan(zarr.load(gaps)).sum()
    work = "Seven external metrics from Zarr, 1e8 float labels, dropping 10% as NaN"
    yield time_ratio(work, ours, plain, "labels without gaps", most=1.3)


def _against_sklearn(bench, name, *labels):
    return bench.race(*(partial(getattr(library, name), *labels) for library in (dm, sklearn)))


def ari_in_memory(bench):
    from genieclust.compare_partitions import adjusted_rand_score

    labels, work = data.labelings(bench.rows(1e7), 100), "ARI in memory, 1e7 rows, k = 100"
    scores = dm.adjusted_rand_score, sklearn.adjusted_rand_score, adjusted_rand_score
    ours, theirs, genie = bench.race(*(partial(score, *labels) for score in scores))
    yield speed_up(work, ours, theirs, least=50)
    yield speed_up(work, ours, genie, "genieclust")


def ari_many_clusters(bench):
    labels = data.labelings(bench.rows(1e7), bench.rows(2e6, 600))
    runs = _against_sklearn(bench, "adjusted_rand_score", *labels)
    yield speed_up("ARI, 1e7 rows, 2e6 clusters a side", *runs, least=10)


def ami(bench):
    labels = data.labelings(bench.rows(200_000), bench.rows(1000, 30))
    runs = _against_sklearn(bench, "adjusted_mutual_info_score", *labels)
    yield speed_up("AMI, 200,000 rows, 1,000 clusters a side", *runs, tolerance=1e-7, least=50)


def compare_ten(bench):
    def make(start, stop):
        true, _ = data.labelings(stop - start, 100, start)
        _, pred = data.labelings(stop - start, 100, start)
        return true, *(pred % k for k in range(10, 101, 10))

    names = ["true", *(f"k{k}" for k in range(10, 101, 10))]
    true, *preds = data.write(bench.folder / "sweep.zarr", names, bench.rows(3e7), 10**6, make)
    together, apart = bench.race(
        lambda: list(dm.compare(labels_pred=dict(enumerate(preds)), labels_true=true).values()),
        lambda: [dm.evaluate(labels_true=true, labels_pred=pred) for pred in preds],
    )
    assert together.value == apart.value
    work = "compare, ten labelings from Zarr, 3e7 rows"
    yield time_ratio(work, together, apart, "ten evaluate calls", most=0.7)


def external_memory(bench):
    runs = []
    for n in (bench.rows(1e8), bench.rows(1e9, 30_000)):
        true, pred = data.write_labelings(bench.folder / f"{n}.zarr", n, 100)
        runs.append(bench.apart(partial(dm.evaluate, labels_true=true, labels_pred=pred)))
        assert runs[-1].value.n_rows == n
    small, large = runs
    work = "Peak memory, 1e9 label rows from Zarr"
    yield Line(work, large.peak / 1e9, " GB", f"{large.seconds:.3g} s", most=1)
    yield Line(work, large.peak / small.peak, "× the peak at 1e8", most=1.2)


def text_table(bench):
    labels, path = data.labelings(bench.rows(1e7), 100)[0], bench.folder / "labels.csv"
    csv.write_csv(pa.table({"cluster": labels}), path)
    ours, theirs = bench.race(
        lambda: dm.plan(labels_true=labels, labels_pred=path).n_rows,
        lambda: csv.read_csv(path).num_rows,
    )
    agree(ours.value, theirs.value)
    yield time_ratio("Reading 1e7 labels from CSV", ours, theirs, "pyarrow's reader", most=3)
    run = bench.apart(partial(dm.adjusted_rand_score, path, path))
    yield Line("ARI of two such columns", run.peak / 1e9, " GB at peak")


BENCHMARKS = [
    text_table,
    external_from_zarr,
    external_from_quick_zarr,
    dropping_missing,
    ari_in_memory,
    ari_many_clusters,
    ami,
    compare_ten,
    external_memory,
]
