"""DBCV, object scores and the scores of batches."""

from functools import partial

import numpy as np

import daskmetrics as dm
from tests.benchmarks import data, real
from tests.benchmarks.cluster import bounded
from tests.benchmarks.harness import Line, agree, speed_up, time_ratio


def dbcv_against_hdbscan(bench):
    from hdbscan.validity import validity_index

    n = bench.rows(20_000, 400)
    cases = {
        "blobs 20,000 × 10, k = 10": data.blobs(n, 10, 10),
        "20,000 image patches, k = 30": real.clustered(real.patches(n), bench.rows(30, 3)),
    }
    for work, (X, labels) in cases.items():
        # hdbscan's distances are exact only to 1e-8, which hides duplicates.
        X, firsts = np.unique(X.astype(float), axis=0, return_index=True)
        scores = partial(dm.dbcv_score, ties="order"), dm.dbcv_score, validity_index
        ours, default, theirs = bench.race(
            *(partial(f, X, labels[firsts]) for f in scores), rounds=2
        )
        yield speed_up(f"DBCV, {work}", ours, theirs, "hdbscan", 1e-6, least=10)
        yield time_ratio("The same with the default ties", default, ours, "hdbscan's ties")


def dbcv_large(bench):
    X, labels = data.write_blobs(bench.folder / "blobs.zarr", bench.rows(1e6), 10, 100)
    given = {"X": X, "labels_pred": labels, "metrics": "DBCV"}
    yield from bounded(bench, "DBCV from Zarr, blobs 1e6 × 10, k = 100", 1, given)
    n = bench.rows(100_000)
    run = bench.apart(partial(dm.dbcv_score, data.blobs(n + 100, 10, 1)[0], np.arange(n + 100) < n))
    yield Line(
        "DBCV with a cluster of 100,000", run.peak / 1e9, " GB", f"{run.seconds:.0f} s", most=1
    )


def _cubes(side):
    """Objects of 3 × 3 × 3 voxels, and a prediction in which the planes slip by up to one."""
    steps = np.arange(4 * side, dtype=np.int32)
    z, y, x = np.ix_(*[steps] * 3)
    true = (z // 4 * side + y // 4) * side + x // 4 + 1
    true *= (z % 4 < 3) & (y % 4 < 3) & (x % 4 < 3)
    slips = np.random.default_rng(0).integers(-1, 2, (4 * side, 2))
    names = np.append(0, 1 + np.random.default_rng(1).permutation(side**3)).astype(np.int32)
    return true, names[np.stack([np.roll(p, s, (0, 1)) for p, s in zip(true, slips, strict=True)])]


def million_objects(bench):
    volumes = _cubes(bench.rows(100, 5))
    scores = dm.panoptic_quality, dm.variation_of_information
    ours, theirs = bench.race(*(partial(score, *volumes) for score in scores), rounds=2)
    yield time_ratio("Panoptic quality of 1e6 objects", ours, theirs, "their VI", most=2)


def objects_against_stardist(bench):
    from stardist.matching import matching

    volumes, ious = _cubes(bench.rows(20, 5)), [0.1, 0.3, 0.5, 0.7]
    ours, theirs = bench.race(
        partial(dm.object_accuracy, *volumes, ious),
        lambda: [found.accuracy for found in matching(*volumes, ious)],
        rounds=2,
    )
    agree(dm.panoptic_quality(*volumes), matching(*volumes).panoptic_quality, 1e-6)
    yield speed_up("Object accuracy at four thresholds, 8,000 objects", ours, theirs, "StarDist")


def batches_against_scib(bench):
    from scib_metrics import bras, silhouette_batch

    n = bench.rows(50_000)
    batch = np.random.default_rng(1).integers(6, size=n)
    cases = {
        "blobs 50,000 × 50, 10 labels": data.blobs(n, 50, 10),
        "50,000 image patches, 30 labels": real.clustered(real.patches(n) / 255, 30),
    }
    for work, (X, labels) in cases.items():
        scores = dm.batch_silhouette_score, silhouette_batch
        runs = bench.race(*(partial(score, X, labels, batch) for score in scores), rounds=2)
        yield speed_up(f"Batch silhouette, {work}", *runs, "scib-metrics", 1e-3, least=10)
        X = X + 1e-3  # a zero row makes scib-metrics' cosines NaN
        runs = bench.race(*(partial(f, X, labels, batch) for f in (dm.bras_score, bras)), rounds=2)
        yield speed_up(f"BRAS, {work}", *runs, "scib-metrics", 1e-3, least=10)


BENCHMARKS = [
    dbcv_against_hdbscan,
    dbcv_large,
    million_objects,
    objects_against_stardist,
    batches_against_scib,
]
