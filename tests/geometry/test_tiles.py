"""How pairwise work is cut, and that no cut changes a value."""

from collections import Counter

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from dask.callbacks import Callback
from dask.utils import key_split
from scipy import sparse
from scipy.spatial.distance import cdist

import daskmetrics as dm
from daskmetrics._engine.grid import Grid
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.tiling import Demand, Tiling
from daskmetrics._job.opening import open_inputs
from tests import oracles
from tests.support import cases, clustered, configured, counted, reads, store


def empty_run(folder, n, where):
    if where == "memory":
        return {"labels_pred": np.broadcast_to(0, n), "X": np.broadcast_to(np.float32(0), (n, 64))}
    return {
        "labels_pred": zarr.create_array(folder / "y", shape=n, chunks=(50_000,), dtype="i4"),
        "X": zarr.create_array(folder / "X", shape=(n, 64), chunks=(50_000, 64), dtype="f4"),
    }


@pytest.mark.parametrize("where", ["memory", "Zarr"])
@pytest.mark.parametrize(
    ("n", "demand"),
    [
        (10**6, Demand(1, True, 100, 100)),
        (10**6, Demand(1, True, 8, 8)),
        (10**6, Demand(1, False, 100, 300)),
        (10**6, Demand(1, True, 100, 100, 50_000)),
        (200_000, Demand(1, True, 50, 50)),
        (10**7, Demand(1, True, 100, 100)),
    ],
    ids=["k=100", "k=8", "Dunn", "sampled", "200,000 rows", "1e7 rows"],
)
def test_large_sweeps_have_many_tiles_of_similar_size_on_any_cluster(tmp_path, where, n, demand):
    inputs = open_inputs(empty_run(tmp_path, n, where))
    clusters = (Resources.of([(4 * 10**9, 1)] * n_workers, True) for n_workers in (1, 1000))
    (cut,) = {Tiling.of(inputs, resources, demand) for resources in clusters}
    heights = np.diff([*cut.panels.starts(), cut.panels.shape[0]])
    widths = np.diff([*(cut.members.starts()[stripe.start] for stripe in cut.stripes), n])
    sizes = np.outer(heights, widths)
    assert sizes.size >= (256 if n >= 10**6 else 128)
    assert sizes.max() <= 1.3 * sizes.mean()


@pytest.mark.parametrize("choices", [{}, {"sample_size": 50_000}, {"metrics": "DI"}], ids=str)
def test_a_million_rows_are_planned_in_many_tasks_and_few_reads(tmp_path, choices):
    with configured(memory_per_thread="4GB"):
        plan = dm.plan(**empty_run(tmp_path, 10**6, "Zarr"), **{"metrics": "SI"} | choices)
    assert plan.passes[-1].n_tasks > 256
    assert plan.passes[-1].n_bytes < 4 * plan.passes[0].n_bytes


@pytest.fixture
def mirrored_tiles(internals):
    internals.set(n_tiles=64, members_per_stripe=1, shortest_mirrored_run=2)


@pytest.fixture
def fine_tiles(mirrored_tiles, internals):
    internals.set(mirrored_panels=None)


def brute_force(X, labels):
    distances, same = cdist(X, X), labels[:, None] == labels
    means = np.stack([distances[:, labels == c].mean(axis=1) for c in np.unique(labels)], axis=1)
    inside = (distances * same).sum(axis=1) / (same.sum(axis=1) - 1)
    outside = np.where(np.unique(labels) == labels[:, None], np.inf, means).min(axis=1)
    dunn = distances[~same].min() / distances[same].max()
    return (outside - inside) / np.maximum(inside, outside), dunn


@pytest.mark.usefixtures("scheduler")
@cases(
    ["where", "skip", "tiles"],
    ["memory", "Zarr", "Dask"],
    [False, True],
    ["fine_tiles", "mirrored_tiles"],
    on_cluster=[
        ("Zarr", True, "mirrored_tiles"),
        ("Dask", False, "fine_tiles"),
    ],
)
def test_tiles_agree_with_brute_force(tmp_path, where, skip, tiles, request):
    request.getfixturevalue(tiles)
    X, _, labels = clustered(301, 6)
    values, dunn = brute_force(X[labels != 1], labels[labels != 1])
    X = {"memory": X, "Zarr": store(tmp_path / "X", X, 70), "Dask": da.from_array(X, (70, 4))}[
        where
    ]
    given = {"X": X, "labels_pred": labels, "ignore_pred": [1]}
    with configured(skip=skip):
        report = dm.evaluate(**given, metrics=["SI", "DI"])
        sampled = dm.evaluate(**given, metrics="SI", sample_size=len(values) - 1)
        out = dm.silhouette_samples(X, labels, ignore_pred=[1], out=tmp_path / "out")
    assert list(report.values()) == pytest.approx([values.mean(), dunn])
    np.testing.assert_allclose(out[:][labels != 1], values)
    left_out = values.sum() - sampled["silhouette_score"] * (len(values) - 1)
    assert np.isclose(values, left_out).any()


def lopsided(u, v):
    return np.maximum(u - v, (v - u) / 3).sum()


@pytest.mark.usefixtures("mirrored_tiles")
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev", lopsided])
@pytest.mark.parametrize("form", ["float32", "copies", "sparse"])
def test_mirrored_tiles_serve_both_rows(metric, form):
    X, _, labels = clustered(330, 6, spread=1)
    X = X[np.arange(330) % 11 * (np.arange(330) % 3 > 0)] if form == "copies" else X.astype("f4")
    expected = oracles.silhouettes(cdist(X, X, metric), labels)
    if form == "sparse":
        X = sparse.hstack([sparse.csr_array(X), sparse.csr_array((330, 600))], "csr")
    with configured(skip=True):
        values = dm.silhouette_samples(X, labels, metric=metric)
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-6 if form == "float32" else 1e-7)


def test_mirrored_tiles_take_long_clusters_in_batches():
    X, labels, _ = clustered(24_000, 5, 2, spread=0.5)
    values, rows = dm.silhouette_samples(X, labels), np.arange(0, 24_000, 97)
    sums = cdist(X[rows], X) @ np.eye(2)[labels]
    a, b = (sums[np.arange(len(rows)), side] for side in (labels[rows], 1 - labels[rows]))
    a, b = a / 11_999, b / 12_000
    np.testing.assert_allclose(values[rows], (b - a) / np.maximum(a, b), rtol=0, atol=1e-12)


@pytest.mark.usefixtures("mirrored_tiles")
def test_mirrored_tiles_resume_and_give_the_same_bits_on_any_threads(tmp_path):
    X, _, labels = clustered(900, 6)
    given, tiles = {"X": store(tmp_path / "X", X), "labels_pred": labels, "metrics": "SI"}, []

    def note(key, *_):
        if key_split(key) == "silhouette":
            tiles.append(key)
        if len(tiles) == stop:
            raise KeyboardInterrupt

    stop = 50
    with dask.config.set(num_workers=1), Callback(posttask=note):
        with pytest.raises(KeyboardInterrupt):
            dm.evaluate(**given, checkpoint=tmp_path / "parts")
        tiles, stop = [], None
        resumed = dm.evaluate(**given, checkpoint=tmp_path / "parts")
    assert 16 <= len(tiles) < 33  # of 66
    with dask.config.set(num_workers=32):
        assert dm.evaluate(**given) == resumed


@pytest.mark.usefixtures("fine_tiles")
def test_neither_rounds_nor_staging_nor_threads_change_a_bit(tmp_path, internals):
    X, _, labels = clustered(900, 6)
    given = {"X": store(tmp_path / "X", X), "labels_pred": labels, "metrics": ["SI", "DHI"]}
    graphs, reports = [], []
    for threads, leaves in ((1, 10**4), (32, 10**4), (2, 100), (2, 10)):
        internals.set(sweep_leaves=leaves)
        graphs.append(0)
        with (
            dask.config.set(num_workers=threads),
            configured(block_size=4096),
            Callback(start=lambda _: graphs.append(graphs.pop() + 1)),
        ):
            reports.append(dm.evaluate(**given))
    assert all(report == reports[0] for report in reports)
    assert len(set(graphs)) == 3


@pytest.mark.usefixtures("fine_tiles", "scheduler")
def test_a_sweep_decodes_a_small_store_once(tmp_path):
    X, labels, _ = clustered(800, 6, 3)
    X = counted(store(tmp_path / "X", X, 200))
    dm.silhouette_score(X, labels)
    assert reads(X) == {2}


@pytest.mark.usefixtures("fine_tiles")
def test_few_panels_are_open_at_once_on_threads():
    counts, most = Counter(), 0

    def note(key, *_):
        nonlocal most
        counts[key[0].rpartition("-")[2]] += 1
        most = max(most, counts["begin"] - counts["end"])

    with dask.config.set(num_workers=2), Callback(posttask=note):
        dm.silhouette_score(*clustered(800, 6, 3)[:2])
    assert (counts["measure"], counts["end"]) == (64, 8)
    assert most <= 2


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("method", ["measure", "meet"])
def test_no_task_changes_what_another_returned(tmp_path, internals, method):
    panels = Grid((1200,), (300,)) if method == "meet" else None
    internals.set(mirrored_panels=panels)

    def frozen(value):
        """Its arrays, which a cached property may add to but nothing may write to."""
        arrays = []
        cloudpickle.dumps(value, 5, arrays.append)
        return [(array, array.raw().tobytes()) for array in arrays]

    def checked(run, one_blas, in_numpy, job, method, *arguments):
        before, result = frozen(arguments), run(one_blas, in_numpy, job, method, *arguments)
        assert all(array.raw().tobytes() == content for array, content in before), method
        methods.add(method)
        return result

    methods, (X, true, pred) = set(), clustered(1200 if panels else 500, 6)
    internals.around("run_task", checked)
    with configured(skip=True, max_cells=8):
        features = store(tmp_path / "X", X, chunks=(len(X), 1))
        dm.evaluate(X=features, labels_true=true, labels_pred=pred, metrics="all")
    assert methods >= {"leaf", "merge", "finish", "join", method, "end", "gather"}
