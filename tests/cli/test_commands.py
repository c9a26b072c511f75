import csv
import io
import json
import os
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import (
    COMMAND,
    METRICS,
    as_flags,
    clustered,
    configured,
    snapshot,
    store,
    stored_run,
)

X, TRUE, PRED = clustered()


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def given(here):
    return stored_run(here)


@pytest.fixture
def evaluate(given):
    return lambda *flags, **changes: run("evaluate", *as_flags(given | changes), *flags)


def test_formats(given, evaluate):
    expected = dm.evaluate(**given)
    assert evaluate().stdout == f"{expected!r}\n"
    assert json.loads(evaluate("--format", "json").stdout)["scores"] == dict(expected)
    rows = csv.DictReader(io.StringIO(evaluate("--format", "csv").stdout))
    assert {row["metric"]: float(row["value"]) for row in rows} == dict(expected)


def test_flags_reach_the_evaluation(here, evaluate):
    gaps = np.where(TRUE == 3, np.nan, TRUE)
    np.save("gaps.npy", gaps)
    result = evaluate(
        *("--metrics", "VMS, SI", "--options", '{"VMS": {"beta": 2}}', "--format", "json"),
        *("--distance", "minkowski", "--distance-options", '{"p": 3}'),
        *("--sample-size", 30, "--seed", 5),
        *("--missing", "drop", "--ignore-true", 0, "--ignore-pred", "-1,4"),
        labels_true="gaps.npy",
    )
    kept = np.isin(TRUE, [1, 2]) & (PRED != 4)
    sample = {"metric": "minkowski", "p": 3, "sample_size": 30, "random_state": 5}
    assert json.loads(result.stdout)["scores"] == pytest.approx(
        {
            "v_measure_score": dm.v_measure_score(TRUE[kept], PRED[kept], beta=2),
            "silhouette_score": dm.silhouette_score(X[kept], PRED[kept], **sample),
        }
    )


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.json", "{"), ("a.csv", "metric,"), ("a.html", "<!DOCTYPE"), ("a.txt", "Scores of")],
)
def test_output_takes_its_form_from_its_name(here, evaluate, name, start):
    (here / name).write_text("yesterday's")
    assert evaluate("--output", name, "--clusters", "clusters.csv").exit_code == 0
    assert (here / name).read_text("utf-8").startswith(start)
    assert (here / "clusters.csv").read_text().startswith("cluster,size,")
    assert {path.name for path in here.iterdir()} == {"run.zarr", name, "clusters.csv"}


@pytest.mark.parametrize("target", ["absent/a.xlsx", "run.zarr", "run.zarr/X/zarr.json"])
def test_a_bad_output_is_refused_before_the_work(here, evaluate, internals, target):
    internals.forbid("evaluate_for_command")
    before = snapshot(here)
    assert evaluate("--output", target).exit_code == 2
    assert snapshot(here) == before


def test_a_failed_write_keeps_the_old_file_and_still_prints_the_scores(here, evaluate, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (here / "a.json").write_text("yesterday's")
    monkeypatch.setattr(os, "fsync", full)
    result = evaluate("--output", "a.json", "--require", "ARI>=1")
    assert "Requirement missed" in result.stderr
    assert (result.exit_code, (here / "a.json").read_text()) == (3, "yesterday's")
    assert "phi_score" in result.stdout
    assert len(list(here.iterdir())) == 2


def test_requirements(here, evaluate):
    assert evaluate("--require", "ARI>=0.3", "--require", "purity_score < 1").exit_code == 0
    result = evaluate("--require", "ARI>=0.3", "--require", "DBI<=0.1", "--output", "a.json")
    assert result.exit_code == 4
    assert "missed: davies_bouldin_score<=0.1" in result.stderr
    assert (here / "a.json").exists()


@pytest.mark.parametrize("condition", ["SI>=-1", "SI<=1", "PhS>=0", "ARI>=0.8"])
def test_an_undefined_score_misses_any_requirement(here, evaluate, condition):
    constant = store(here / "constant", TRUE * 0)
    result = evaluate("--require", condition, labels_true=constant, labels_pred=constant)
    assert result.exit_code == 4
    assert "undefined" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--metrics", "phi_scor"], "Did you mean phi_score"),
        (["--require", "ARJ>1"], "no metric"),
        (["--require", "ARI"], "not a condition"),
        (["--true", "run.zarr/typo"], "does not exist"),
        (["--features", "run.zarr"], "is a group"),
        (["--pred", "run.zarr/labels_true"], "compare"),
        (["--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "not both"),
        (["--performance-report", "a.html"], "needs a cluster"),
        (["--storage-options", "secret"], "JSON object"),
        (["--unknown"], "No such option"),
    ],
)
def test_bad_usage_has_status_2(evaluate, flags, message):
    result = evaluate(*flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_damage_has_status_3(here, evaluate):
    (here / "run.zarr/labels_pred/c/1").unlink()
    result = evaluate()
    assert result.exit_code == 3
    assert "labels_pred lacks 1 " in result.stderr
    assert evaluate("--allow-absent=pred").exit_code == 0
    assert evaluate("--strict").exit_code == 3
    (here / "run.zarr/labels_pred/c/1").touch()
    assert evaluate().exit_code == 3


def test_a_bug_has_status_1(evaluate, internals):
    internals.around(
        "evaluate_for_command", lambda *_, **__: {}["https://me:secret@example.invalid/a"]
    )
    result = evaluate()
    assert result.exit_code == 1
    assert "a bug" in result.stderr
    assert "secret" not in result.stderr


def test_a_dry_run_writes_nothing(here, given, evaluate):
    before = snapshot(here)
    result = evaluate("--dry-run", "--output", "a.json", "--checkpoint", "checkpoint")
    assert result.stdout == f"{dm.plan(**given)!r}\n"
    assert json.loads(evaluate("--dry-run", "--format", "json").stdout)["n_rows"] == 200
    assert snapshot(here) == before


def test_compare(here, given):
    store(here / "k=4", TRUE)
    flags = "--true", given["labels_true"], "--pred", "k=5=run.zarr/labels_pred", "--pred", "k=4"
    result = run("compare", *flags, "--format", "json", "--output", "a.html")
    assert json.loads(result.stdout)["ranks"]["phi_score"] == {"k=4": 1, "k=5": 2}
    assert (here / "a.html").read_text("utf-8").count("<img") == 7
    result = run("compare", *flags, "--require", "ARI>0.9")
    assert (result.exit_code, result.stderr.count("missed by k=5")) == (4, 1)


def test_metrics():
    assert all(name in run("metrics").stdout for name in METRICS)
    assert [m["name"] for m in json.loads(run("metrics", "--format", "json").stdout)] == [*METRICS]
    assert len(run("metrics", "--format", "csv").stdout.splitlines()) == 1 + len(METRICS)


def test_workers_print_a_dashboard_link_and_save_dasks_report(here, given):
    flags = "--workers", "1", "--performance-report", "dask.html", "--format", "json"
    command = [*COMMAND, "evaluate", *as_flags(given), *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["scores"] == dict(dm.evaluate(**given))
    assert "Dashboard: http://127.0.0.1:" in done.stderr
    assert "silhouette" in (here / "dask.html").read_text("utf-8")


def test_the_demo_cleans_up(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([*COMMAND, "demo"], env=environment, text=True)
    assert "100,000 rows" in out
    assert "silhouette_score" in out
    assert not list(tmp_path.glob("daskmetrics*"))


def test_a_label_to_ignore_may_hold_a_comma(here):
    np.save("a.npy", ["T", "T, unknown", "unknown", "3", "0", "3,0"])
    command = "evaluate", "--true", "a.npy", "--pred", "a.npy", "--format", "json", "--ignore-true"
    for text, dropped in (("T, unknown", 1), ("T,unknown", 2), ('"3,0"', 1)):
        assert json.loads(run(*command, text).stdout)["n_dropped"] == dropped


@pytest.mark.parametrize("metric", ["ARI", "SI"])
@pytest.mark.parametrize("side", ["true", "pred"])
def test_a_list_to_ignore_that_is_a_label_itself_is_refused(here, side, metric):
    np.save("X.npy", np.arange(8.0)[:, None])
    np.save("true.npy", np.arange(8) % 2)
    np.save("pred.npy", np.arange(8) % 2)
    np.save(f"{side}.npy", ["1", "1", "2", "2", "3", "0", "3,0", "3,0"])
    inputs = "--true", "true.npy", "--pred", "pred.npy", "--features", "X.npy"
    result = run("evaluate", *inputs, "--metrics", metric, f"--ignore-{side}", "3,0")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "is a label itself" in result.stderr


def test_two_outputs_need_two_files(given):
    result = run("evaluate", *as_flags(given), "--output", "a.csv", "--clusters", "./a.csv")
    assert (result.exit_code, "same file" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["max_distances", "block_size", "strict", "skip"])
def test_a_bad_setting_is_bad_usage(given, name):
    with configured(**{name: "no"}):
        result = run("evaluate", *as_flags(given))
    assert (result.exit_code, name.replace("_", "-") in result.stderr) == (2, True)


def test_an_input_is_not_overwritten_in_a_folder_with_a_hash_in_its_name(here):
    (here / "run#1").mkdir()
    (here / "run#1/a.csv").write_text("a\n1\n2\n")
    inputs, before = (
        ("--true", "run#1/a.csv#a", "--pred", "run#1/a.csv#a"),
        snapshot(here / "run#1"),
    )
    assert "overlaps the input" in run("evaluate", *inputs, "--output", "run#1/a.csv").stderr
    assert snapshot(here / "run#1") == before
    assert run("evaluate", *inputs, "--output", "run#1/scores.csv").exit_code == 0
