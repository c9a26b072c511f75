"""Plans for clusters that do not exist."""

import json

import pytest
import zarr
from click.testing import CliRunner

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import as_flags, stored_run

LARGE = {"workers": 500, "worker_threads": 4, "worker_memory": "16GiB"}


def empty(path, n, dtype, *features):
    chunks = (50_000 if features else 10**6, *features)
    return zarr.create_array(path, shape=(n, *features), chunks=chunks, dtype=dtype)


@pytest.mark.parametrize("n", [10**8, 10**9, 10**10])
def test_a_join_reads_once_at_any_size(tmp_path, n):
    for name in ("true", "pred"):
        zarr.create_group(tmp_path / name)
        empty(tmp_path / name / "id", n, "i8")
        empty(tmp_path / name / "labels", n, "i4")
    paths = {f"labels_{name}": tmp_path / name / "labels" for name in ("true", "pred")}
    plan = dm.plan(**paths, on="id", **LARGE)
    assert (plan.passes[0].stages, plan.passes[0].n_bytes) == (("join",), 2 * n * (8 + 4))
    assert max(step.n_tasks for step in plan.passes) <= 300_000
    assert (plan.n_threads, plan.fits) == (2000, True)
    assert plan.disk_bytes >= plan.passes[0].n_bytes


@pytest.mark.parametrize(
    ("column", "metric", "stage"),
    [("by", "CHI", "groups"), ("batch", "batch_silhouette_score", "batches")],
)
def test_groups_and_batches_read_the_features_once(tmp_path, column, metric, stage):
    n = 10**9
    X, labels = empty(tmp_path / "X", n, "f4", 64), empty(tmp_path / "y", n, "i4")
    given = {"X": X, "labels_true": labels, "labels_pred": labels, column: labels}
    plan = dm.plan(**given, metrics=metric, **LARGE)
    (regroup,) = (step for step in plan.passes if step.stages == (stage,))
    assert X.nbytes < regroup.n_bytes < 2 * X.nbytes
    assert 2 * plan.n_threads < regroup.n_tasks <= 300_000


def test_a_described_cluster_has_the_plan_of_the_real_one(client, tmp_path):
    given = stored_run(tmp_path)
    assert dm.plan(**given, workers=2, worker_memory="3GB") == dm.plan(**given)


def test_the_verdict_follows_the_memory(tmp_path):
    given = {"X": empty(tmp_path / "X", 10**8, "f4", 64), "metrics": "CHI", "workers": 4}
    given["labels_pred"] = empty(tmp_path / "y", 10**8, "i4")
    roomy, tight = (dm.plan(**given, worker_memory=memory) for memory in ("16GB", "500MB"))
    assert (roomy.fits, tight.fits) == (True, False)
    assert (roomy.memory_limit, tight.memory_limit) == (16 * 10**9, 5 * 10**8)
    assert "may not fit" in repr(tight)
    assert "more memory" not in repr(roomy)


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ({"workers": 4}, "together"),
        ({"worker_threads": 4, "worker_memory": "4GB"}, "together"),
        ({"workers": 0, "worker_memory": "4GB"}, "workers is 0"),
        ({"workers": 2, "worker_threads": 1.5, "worker_memory": "4GB"}, "worker_threads is 1.5"),
        ({"workers": 2, "worker_memory": 16}, "with a unit"),
        ({"workers": 2, "worker_memory": "plenty"}, "with a unit"),
    ],
)
def test_a_cluster_that_is_described_wrongly(cluster, message):
    with pytest.raises(dm.InputError, match=message):
        dm.plan(labels_true=[0, 1], labels_pred=[0, 1], **cluster)


def test_a_dry_run_starts_no_workers(tmp_path):
    command = ["evaluate", *as_flags(stored_run(tmp_path)), "--dry-run", "--format", "json"]
    size = ["--workers", "5000", "--worker-threads", "4"]
    result = CliRunner().invoke(main, [*command, *size, "--worker-memory", "16GiB"])
    plan = json.loads(result.stdout)
    assert (plan["n_threads"], plan["memory_limit"], plan["fits"]) == (20_000, 2**34, True)
    for flags, cure in ((size, "--worker-memory"), (size[2:], "--workers")):
        result = CliRunner().invoke(main, [*command, *flags])
        assert (result.exit_code, cure in result.stderr) == (2, True)
