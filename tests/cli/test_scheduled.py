"""What a scheduler needs: a configuration, its kinds of output, and failures that it can read."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import ROOT, clustered, store

pytestmark = pytest.mark.usefixtures("table")
X, TRUE, PRED = clustered()
GROUPS = np.array(['say "a"', "b\\n\nc", "é}"])[np.arange(200) % 3]
FLAGS = ["evaluate", "--true", "job/a.parquet#true", "--pred", "job/a.parquet#pred"]


@pytest.fixture
def table(here):
    Path("job").mkdir()
    columns = {"id": np.arange(200), "true": TRUE, "pred": PRED, "group": GROUPS, "X": list(X)}
    pd.DataFrame(columns).to_parquet("job/a.parquet")


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def configured(text, *flags, command="evaluate"):
    Path("job/job.toml").write_text(text, "utf-8-sig")
    return run(command, "--config", "job/job.toml", *flags)


JOB = """
true = "a.parquet#true"
pred = "a.parquet#pred"
"""


def test_a_configuration_means_the_same_as_flags():
    text = """
    features = "a.parquet#X"
    on = "id"
    metrics = ["ARI", "VMS", "SI"]
    ignore_pred = [0, -1]
    sample-size = 50
    seed = 1
    intervals = true
    no-progress = true
    format = "json"
    output = ["out/a.json", "out/b.csv"]
    [options.VMS]
    beta = 2
    """
    result = configured(JOB + text)
    expected = dm.evaluate(
        labels_true=TRUE,
        labels_pred=PRED,
        ignore_pred=[0, -1],
        metrics="VMS",
        options={"VMS": {"beta": 2}},
    )
    report = dm.Report.from_json(result.stdout)
    assert (report["VMS"], report.seed, len(report)) == (expected["VMS"], 1, 3)
    assert sorted(file.name for file in Path("job/out").iterdir()) == ["a.json", "b.csv"]
    overridden = configured(JOB + text, "--metrics", "VMS", "--output", "c.json", "--format", "csv")
    assert overridden.stdout.startswith("metric,")
    assert list(dm.Report.from_json(Path("c.json").read_text())) == ["v_measure_score"]


@pytest.mark.parametrize(
    "pred",
    [
        'pred = ["k=8=a.parquet#pred", "same=a.parquet#true"]',
        '[pred]\n"k=8" = "a.parquet#pred"\nsame = "a.parquet#true"',
    ],
)
def test_named_clusterings_in_a_configuration(pred):
    result = configured(f'true = "a.parquet#true"\nformat = "json"\n{pred}', command="compare")
    assert list(dm.Comparison.from_json(result.stdout)) == ["k=8", "same"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('requires = "ARI>0"', "unknown key 'requires'. Is it 'require'"),
        ('strict = "yes"', "true or false"),
        ("window = [1]", "text or a number"),
        ('missing = "skip"', "'skip' is not one of"),
        ("seed = 1\nrandom_state = 2", "twice"),
        ("history = runs", "not TOML.*line 4"),
    ],
)
def test_mistakes_in_a_configuration(line, message):
    result = configured(JOB + line)
    assert result.exit_code == 2
    assert re.search(message, result.stderr)


def samples(path):
    families = text_string_to_metric_families(Path(path).read_text("utf-8"))
    return {(s.name, *sorted(s.labels.items())): s.value for f in families for s in f.samples}


def test_prometheus_reads_what_was_scored():
    gates = "--require", "each:ARI>=2", "--require", "n_rows>1", "--require", "n_rows>1"
    result = run(*FLAGS, "--by", "job/a.parquet#group", *gates, "--output", "new/folder/a.prom")
    found, report = (
        samples("new/folder/a.prom"),
        dm.evaluate(labels_true=TRUE, labels_pred=PRED, by=GROUPS),
    )
    ari = "metric", "adjusted_rand_score"
    assert result.exit_code == 4
    assert found["daskmetrics_score", ari] == report["ARI"]
    for name, group in report.groups.items():
        assert found["daskmetrics_group_score", ("group", name), ari] == group["ARI"]
    assert found["daskmetrics_gate_passed", ("condition", "n_rows>1")] == 1
    assert (found["daskmetrics_n_rows",], found["daskmetrics_passed",]) == (200, 0)
    lines = [
        line for line in Path("new/folder/a.prom").read_text("utf-8").splitlines() if line[0] != "#"
    ]
    assert len(lines) == len(found)


def test_prometheus_names_each_clustering_and_has_no_conventional_score():
    comparison = dm.compare(
        labels_true=[0, 0], labels_pred={"one": [1, 1], 2: [0, 1]}, metrics="ARI"
    )
    Path("a.prom").write_text(comparison.to_prometheus())
    found = samples("a.prom")
    assert np.isnan(
        found["daskmetrics_score", ("clustering", "one"), ("metric", "adjusted_rand_score")]
    )
    assert found["daskmetrics_n_clusters", ("clustering", "2")] == 2


def test_places_that_are_refused_or_only_checked_are_not_made():
    assert "unknown suffix" in run(*FLAGS, "--output", "new/a.json", "--output", "a.xlsx").stderr
    assert "overlaps" in run(*FLAGS, "--history", "new", "--output", "new/a.json").stderr
    assert run(*FLAGS, "--output", "new/a.json", "--history", "runs", "--dry-run").exit_code == 0
    assert list(Path().iterdir()) == [Path("job")]


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (["--features", "s3cret.npy"], "PathNotFoundError"),
        (["--require", "ARI"], "InputError"),
        (["--windw", "3"], "UsageError"),
    ],
)
def test_a_failure_is_json_too(flags, error):
    for result in (run(*FLAGS, *flags, "--format=json"), run(*FLAGS, "--format", "json", *flags)):
        failure = json.loads(result.stdout)
        assert (failure["status"], failure["error"]) == (result.exit_code, error) == (2, error)
        assert failure["message"] in result.stderr
    assert not run(*FLAGS, *flags).stdout


def test_a_configuration_asks_for_json_failures_too():
    assert json.loads(configured(f'{JOB}format = "json"\nmetric = "ARI"').stdout)["status"] == 2


def test_a_stop_names_the_outputs_that_were_written(monkeypatch):
    monkeypatch.setattr(dm.Report, "to_html", lambda _: signal.raise_signal(signal.SIGTERM))
    result = run(*FLAGS, "--output", "a.json", "--output", "b.html", "--format", "json")
    assert result.exit_code == 143
    assert re.search(r"Stopped\. Of the outputs, it wrote \S*a\.json\.$", result.stderr)
    assert dm.Report.from_json(result.stdout).n_rows == 200


@pytest.mark.parametrize(("name", "read"), [("c.csv", pd.read_csv), ("c.parquet", pd.read_parquet)])
def test_a_listing_without_clusters_has_its_header(name, read):
    np.save("noise.npy", np.full(200, -1))
    run(*FLAGS[:-1], "noise.npy", "--clusters", name, "--history", "runs")
    assert (list(read(name))[:2], len(read(name))) == (["cluster", "size"], 0)
    assert len(dm.History.load("runs")) == 1


def test_the_manuals_cron_job_over_several_nights(_shared_client):  # noqa: PT019
    page = (ROOT / "docs/batch.md").read_text("utf-8").partition("## A cron job")[2]
    subprocess.run(["sh", "-ec", re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]], check=True)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SCHEDULER": _shared_client.scheduler.address,
    }

    def night(n_rows, *flags):
        zarr.open_group("run.zarr", mode="w")
        for name, values in {"truth": TRUE, "kmeans": TRUE + 1, "X": X}.items():
            store(f"run.zarr/{name}", values[:n_rows])
        return subprocess.run(["sh", "nightly.sh", *flags], env=environment, check=False).returncode

    assert [night(200), night(100), night(100, "--accept"), night(95)] == [0, 4, 0, 0]
    assert dm.History.load("runs").to_frame()["n_rows"].tolist() == [200, 100, 100, 95]
    assert samples("latest/scores.prom")["daskmetrics_passed",] == 1
    assert not Path("checkpoint").exists()
