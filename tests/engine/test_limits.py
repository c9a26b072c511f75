"""Lopsided inputs run within a small worker's memory, and impossible ones are refused at once."""

import sys
import tracemalloc

import anndata
import dask
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from scipy import sparse
from sklearn import metrics as sklearn

import daskmetrics as dm
from tests.benchmarks.harness import peak_memory
from tests.clusters import local_cluster
from tests.support import configured, counted, reads, store


@pytest.fixture
def within_plan():
    """Scores on a small worker, which must live and stay within the plan's bound."""
    if sys.platform != "linux":
        pytest.skip("reads the peak from /proc")

    def score(memory=10**9, **given):
        with local_cluster(n_workers=1, memory_limit=memory) as client:
            (worker,), plan, report = client.nthreads(), dm.plan(**given), dm.evaluate(**given)
            assert client.run(peak_memory)[worker] <= min(memory, plan.usual_memory)
        return report

    return score


@pytest.mark.parametrize("kind", ["text", "categories"])
def test_a_million_long_labels_in_one_row_group(tmp_path, within_plan, kind):
    codes, names = np.arange(10**6) % 9, [str(number) * 500 for number in range(9)]
    table = pa.table({"a": pa.DictionaryArray.from_arrays(codes, names)})
    pq.write_table(table, tmp_path / "a.parquet", store_schema=kind == "categories")
    given = {"labels_true": f"{tmp_path}/a.parquet#a", "labels_pred": codes.astype("i1")}
    assert within_plan(**given, metrics="ARI")["adjusted_rand_score"] == 1


def test_a_row_group_of_too_much_text_is_refused(tmp_path):
    names = [f"{number:01000}" for number in range(40_000)]
    pq.write_table(pa.table({"a": names}), tmp_path / "a.parquet")
    with configured(memory_per_thread="50MB"), pytest.raises(dm.LimitError, match="Rechunk"):
        dm.phi_score(f"{tmp_path}/a.parquet#a", np.arange(40_000))


def top_heavy(n, fullest, d=2000):
    """The first hundredth of the rows hold `fullest` values, and the rest one."""
    counts = np.where(np.arange(n) < n // 100, fullest, 1)
    starts = np.append(0, np.cumsum(counts))
    columns = (np.arange(starts[-1]) % d).astype(np.int32)
    values = np.random.default_rng(0).random(starts[-1], np.float32)
    return sparse.csr_matrix((values, columns, starts), (n, d))


@pytest.mark.filterwarnings("ignore:zarr v3 autosharding")
def test_sparse_rows_of_very_unequal_length(tmp_path, within_plan):
    X, labels = top_heavy(1_500_000, 1500), np.arange(1_500_000) % 4
    anndata.io.write_elem(zarr.create_group(tmp_path / "a.zarr"), "X", X)
    given = {"labels_pred": labels.astype("i1"), "metrics": ["CHI", "DBI"]}
    found = within_plan(X=tmp_path / "a.zarr/X", **given)
    assert dict(found) == pytest.approx(dict(dm.evaluate(X=X, **given)))


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_uneven_blocks_give_the_same_silhouettes(tmp_path, metric):
    X, labels = top_heavy(1000, 1500).astype(float), np.arange(1000) % 4
    expected = sklearn.silhouette_samples(X, labels, metric=metric)
    with configured(block_size=100_000):
        out = dm.silhouette_samples(X, labels, metric=metric, out=tmp_path / "out")
        sampled = dm.silhouette_score(X, labels, metric=metric, sample_size=90, random_state=0)
    np.testing.assert_allclose(out[:], expected, atol=1e-7)
    whole = dm.silhouette_score(X, labels, metric=metric, sample_size=90, random_state=0)
    assert sampled == pytest.approx(whole)


@pytest.mark.parametrize("chunk_rows", [1, 7, 333, 1000])
def test_row_values_have_chunks_of_their_own_size(tmp_path, internals, chunk_rows):
    X, labels = top_heavy(1000, 1500), np.arange(1000) % 4
    internals.set(output_chunk_rows=chunk_rows)
    with configured(block_size=50_000):
        out = dm.silhouette_samples(X, labels, metric="cosine", out=tmp_path / "out")
        np.testing.assert_array_equal(out[:], dm.silhouette_samples(X, labels, metric="cosine"))
    assert out.chunks == (chunk_rows,)


def test_scatter_matrices_that_do_not_fit_together_take_turns(tmp_path):
    X = counted(wide_run(tmp_path, 600, 200)["X"])
    runs = {k: np.arange(600) % k for k in range(2, 8)}
    with configured(memory_per_thread="10MB"), dask.config.set(num_workers=1):
        found = dm.compare(X=X, labels_pred=runs, metrics="DRI")
    assert min(reads(X)) > 2
    for k, labels in runs.items():
        assert found[k]["det_ratio_index"] == pytest.approx(dm.det_ratio_index(X, labels))


def wide_run(folder, n, d):
    X = np.random.default_rng(0).standard_normal((n, d), np.float32)
    return {"X": store(folder / "X", X, 500, compressors=None), "labels_pred": np.arange(n) % 3}


def test_a_scatter_matrix_that_is_too_large_is_refused_before_reading(tmp_path):
    given = wide_run(tmp_path, 600, 4096)
    X = counted(given["X"])
    with configured(memory_per_thread="500MB"):
        assert "more memory" in repr(dm.plan(**given, metrics="DRI"))
        with pytest.raises(ValueError, match="more memory"):
            dm.det_ratio_index(X, given["labels_pred"])
    assert reads(X) == {0}


def test_the_largest_scatter_matrix_that_is_accepted_fits(tmp_path, within_plan):
    with configured(memory_per_thread="700MB"), dask.config.set(num_workers=1):
        (note,) = dm.plan(**wide_run(tmp_path / "wide", 9, 4096), metrics="DRI").notes
    d = int(note.partition("limited to ")[2].split()[0].replace(",", ""))
    assert within_plan(7 * 10**8, **wide_run(tmp_path, d + 500, d), metrics="DRI")["DRI"] > 1


@pytest.mark.parametrize("shape", [(50_000,), (250, 200)])
def test_one_long_label_in_a_list_costs_only_itself(shape):
    labels = np.array(["x" * 5000, *["a"] * 49_999], object).reshape(shape).tolist()
    dm.phi_score(labels, labels)  # loads the kernels
    tracemalloc.start()
    try:
        assert dm.phi_score(labels, labels) == 1
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def empty(folder, name, shape, chunks):
    return zarr.create_array(folder / name, shape=shape, chunks=chunks, dtype="i4")


@pytest.mark.parametrize("shape", [(2**64,), (2**32, 2**32), (2**62,)], ids=str)
def test_too_many_rows(tmp_path, shape):
    labels = empty(tmp_path, "y", shape, (1000,) * len(shape))
    for call in (dm.evaluate, dm.plan):
        with pytest.raises(dm.LimitError, match="the limit is 1e"):
            call(labels_true=labels, labels_pred=labels)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_too_many_features(tmp_path, distance):
    for X in (empty(tmp_path, "X", (6, 10**9), (1, 10**6)), sparse.csr_array((6, 10**9))):
        for call in (dm.evaluate, dm.plan):
            with (
                configured(memory_per_thread="8GB"),
                pytest.raises(dm.LimitError, match="features"),
            ):
                call(X=X, labels_pred=[0, 0, 0, 1, 1, 1], distance=distance)


def test_too_many_blocks(tmp_path):
    X, labels = empty(tmp_path, "X", (10**15, 64), (10**5, 64)), empty(tmp_path, "y", 10**15, 10**5)
    with pytest.raises(dm.LimitError, match="blocks"):
        dm.plan(X=X, labels_pred=labels, metrics="CHI")


def test_dunns_index_refuses_before_it_reads(tmp_path):
    empty(tmp_path, "X", (10**9, 8), (10**5, 8))
    X, labels = counted(tmp_path / "X"), empty(tmp_path, "y", 10**9, (10**6,))
    with pytest.raises(ValueError, match="max-distances"):
        dm.dunn_index(X, labels)
    assert reads(X) == {0}
