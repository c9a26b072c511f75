import sys
from functools import partial
from importlib import import_module
from pkgutil import walk_packages

import dask.array as da
import numpy as np
import pytest
import zarr
from scipy.spatial.distance import cdist

import daskmetrics as dm
from daskmetrics._distances.catalogue import parse_distance
from daskmetrics._engine.statistic import Options, Statistic
from daskmetrics._evaluate.selection import UNWEIGHTED
from daskmetrics._geometry.batches.batch_silhouette import MIXED
from daskmetrics._geometry.dbcv.statistics import DENSITIES
from daskmetrics._geometry.graphs.connectivity import CONNECTIVITY
from daskmetrics._geometry.graphs.cuts import CUTS
from daskmetrics._geometry.graphs.nodes import ROW_IDS
from daskmetrics._geometry.neighbours.kbet import ACCEPTANCE
from daskmetrics._geometry.neighbours.lisi import BATCH_LISIS
from daskmetrics._geometry.neighbours.sampling import NEIGHBOURS_OF_SAMPLE
from daskmetrics._geometry.silhouette.row_values import row_values
from daskmetrics._geometry.silhouette.statistics import SILHOUETTES, WRITTEN_ROWS
from daskmetrics._job.job import compute
from daskmetrics._job.opening import open_inputs
from daskmetrics._job.planning import forecast
from daskmetrics.metrics._catalogue import DEFINITIONS
from tests.benchmarks.harness import in_new_process
from tests.support import clustered, configured, counted, reads, store, stored_run


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"metrics": ["ARI"]},
        {"metrics": "all"},
        {"distance": "cosine"},
        {"distance": "mahalanobis", "metrics": ["SI"]},
        {"sample_size": 30},
    ],
    ids=str,
)
def test_a_plan_reads_no_chunk_and_names_the_passes_that_run(tmp_path, choices):
    given = {name: counted(path) for name, path in stored_run(tmp_path).items()}
    plan = dm.plan(**given, **choices)
    assert all(reads(array) == {0} for array in given.values())
    ran = [set(stage.split(", ")) for stage in dm.evaluate(**given, **choices).timings]
    assert [set(step.stages) for step in plan.passes] == ran


@pytest.fixture
def graphs(internals):
    """The size of each graph that a scheduler is given, by pass. Tiny passes need none."""
    sizes, runners = [], []

    def note_pass(serve, self, *given):
        runners.append(self)
        if self is runners[0]:  # a task may have a runner of its own
            sizes.append(0)
        return serve(self, *given)

    def note_graph(run, self, graph, *rest):
        sizes[-1] += len(graph.tasks)
        return run(self, graph, *rest)

    internals.around("run_pass", note_pass)
    internals.around("run_graph", note_graph)
    return sizes


def every_statistic():
    """From every module of the package, so that none is lost wherever it lives."""
    names = (m.name for m in walk_packages(dm.__path__, "daskmetrics.") if "__main__" not in m.name)
    values = (value for name in names for value in vars(import_module(name)).values())
    found = {value for value in values if isinstance(value, Statistic)}
    assert {metric.statistic for metric in DEFINITIONS.values()} <= found
    # DBCV's last pass follows the data, and MIXED is only for the rows of one label.
    # UNWEIGHTED takes no pass, and WRITTEN_ROWS takes those of SILHOUETTES.
    # Those that need a sample, large labels or a graph have tests of their own.
    found -= {DENSITIES, MIXED, UNWEIGHTED, WRITTEN_ROWS}
    found -= {NEIGHBOURS_OF_SAMPLE, ACCEPTANCE, CUTS, ROW_IDS}
    return sorted({*found, row_values()}, key=lambda statistic: statistic.name)


def check_agreement(given, statistics, graphs, options=None, **opening):
    inputs, options = open_inputs(given, **opening), options or Options()
    planned = forecast(inputs, statistics, options, False).passes
    findings, *_ = compute(inputs, statistics, options).values()
    assert [", ".join(step.stages) for step in planned] == [name for name, _ in findings.timings]
    assert [step.n_tasks for step in planned] == [size or 1 for size in graphs]
    assert planned


@pytest.fixture(scope="module")
def hundred_clusters(tmp_path_factory):
    X, true, _ = clustered(3000, 6, 100)
    arrays = {"labels_true": true % 7, "labels_pred": true, "X": X}
    arrays |= {"by": np.arange(3000) % 100, "batch": np.arange(3000) % 3}
    folder = tmp_path_factory.mktemp("plan")
    return {name: store(folder / name, values, 500) for name, values in arrays.items()}


@pytest.mark.parametrize("statistic", every_statistic(), ids=lambda statistic: statistic.name)
def test_plan_and_run_agree_for_every_statistic(hundred_clusters, statistic, graphs):
    with configured(block_size=60_000, compile=True):
        check_agreement(hundred_clusters, [statistic], graphs)


@pytest.mark.usefixtures("scheduler")
@pytest.mark.once_on_cluster
@pytest.mark.parametrize("sample_size", [200, None])
def test_plan_and_run_agree_for_neighbours(hundred_clusters, sample_size, graphs):
    statistics = [each.given(n_neighbors=10) for each in (ACCEPTANCE, BATCH_LISIS, CONNECTIVITY)]
    with configured(block_size=100_000, compile=True):
        check_agreement(hundred_clusters, statistics, graphs, Options(sample_size=sample_size))


@pytest.mark.usefixtures("scheduler")
def test_plan_and_run_agree_for_a_graph(hundred_clusters, graphs):
    edges = tuple(np.random.default_rng(0).integers(3000, size=(2, 20_000)))
    with configured(block_size=100_000):
        check_agreement(hundred_clusters, [CUTS, CONNECTIVITY], graphs, graph=edges)


def test_a_plan_says_where_it_stops(hundred_clusters):
    with configured(block_size=2000):
        assert "further passes" in repr(
            dm.plan(**hundred_clusters, metrics="batch_silhouette_score")
        )


@pytest.mark.usefixtures("scheduler")
@pytest.mark.once_on_cluster
@pytest.mark.parametrize(
    ("distance", "sample_size"), [("cosine", None), ("seuclidean", 50), ("euclidean", None)]
)
def test_plan_and_run_agree_for_all_at_once(hundred_clusters, distance, sample_size, graphs):
    given = hundred_clusters | {"another": np.arange(3000) % 100}
    given["X"] = da.from_zarr(given["X"]) + 1
    with configured(block_size=100_000, compile=True):
        check_agreement(
            given, every_statistic(), graphs, Options(parse_distance(distance, {}), sample_size)
        )


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
@pytest.mark.parametrize("tolerance", [None, 0.1])
def test_plan_and_run_agree_for_estimates_and_mirrored_tiles(graphs, distance, tolerance):
    X, labels, _ = clustered(80_000, 3, 100)
    options = Options(parse_distance(distance, {}), tolerance=tolerance)
    check_agreement({"labels_pred": labels, "X": X.astype("f4")}, [SILHOUETTES], graphs, options)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("sample_size", [None, 20])
def test_plan_and_run_agree_for_precomputed_distances(graphs, sample_size):
    X, labels, _ = clustered(60)
    options = Options(parse_distance("precomputed", {}), sample_size)
    check_agreement({"labels_pred": labels, "X": cdist(X, X)}, [SILHOUETTES], graphs, options)


@pytest.mark.usefixtures("small_blocks")
def test_planned_bytes(tmp_path):
    plan = dm.plan(**stored_run(tmp_path, 2000), metrics=["ARI", "DBI"])
    assert [step.n_bytes for step in plan.passes] == [2000 * 8 * 5, 2000 * 8 * 4]


def test_a_trillion_rows_make_a_graph_of_bounded_size(tmp_path):
    labels = zarr.create_array(tmp_path / "a", shape=10**12, chunks=(10**6,), dtype="i4")
    (step,) = dm.plan(labels_true=labels, labels_pred=labels).passes
    assert step.n_bytes == 8 * 10**12
    assert 20_000 < step.n_tasks <= 50_000


def test_a_plan_warns_that_a_silhouette_would_be_refused(tmp_path):
    X = zarr.create_array(tmp_path / "X", shape=(10**10, 8), chunks=(10**5, 8), dtype="f4")
    labels = zarr.create_array(tmp_path / "y", shape=10**10, chunks=(10**6,), dtype="i4")
    assert "sample_size" in repr(dm.plan(X=X, labels_pred=labels))
    assert "refused" not in repr(dm.plan(X=X, labels_pred=labels, sample_size=1000))


def _score_within(memory, arguments):
    with configured(memory_per_thread=memory):
        return dm.plan(**arguments), dm.evaluate(**arguments).n_rows


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("work", ["features", "many clusters"])
def test_the_projected_memory_is_an_upper_bound(tmp_path, work):
    rng = np.random.default_rng(0)
    if work == "features":
        n, choices = 1_500_000, {"sample_size": 500}
        arrays = {"X": rng.random((n, 64), np.float32), "labels_pred": rng.integers(50, size=n)}
    else:
        n, choices = 5_000_000, {}
        arrays = {name: rng.integers(n // 3, size=n) for name in ("labels_true", "labels_pred")}
    paths = {k: store(tmp_path / k, a, 50_000, compressors=None) for k, a in arrays.items()}
    run = in_new_process(partial(_score_within, "400MB", paths | choices))
    plan, n_rows = run.value
    assert n_rows == n
    assert (
        run.peak <= (plan.usual_memory if work == "features" else plan.peak_memory) < 4 * run.peak
    )
