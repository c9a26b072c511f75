"""A job's past runs, as the source of its baselines."""

import json
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import s3fs

import daskmetrics as dm
from tests.support import ROOT, clustered

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.filterwarnings("error::daskmetrics.DataWarning"),
]
ROWS = np.arange(2000)
TRUE = ROWS % 5
GROUPS = np.array(["SE", "IN"])[ROWS % 2]
NEAR = "ARI>=baseline-0.01"


def spoilt(n_wrong):
    return np.where(n_wrong > ROWS, (TRUE + 1) % 5, TRUE)


def night(n_wrong=0, rows=slice(None), **given):
    labels = {"labels_true": TRUE[rows], "labels_pred": spoilt(n_wrong)[rows]}
    return dm.evaluate(**labels | {"history": "runs", "require": NEAR, "metrics": "ARI"} | given)


def test_a_slow_slide_is_caught_and_stays_caught_until_it_is_accepted():
    reports = [night(5 * number) for number in range(1, 12)]
    scores = [report["ARI"] for report in reports]
    assert all(-0.01 < change < 0 for change in np.diff(scores))
    assert [report.passed for report in reports] == [True] * 3 + [False] * 8
    assert "no run that passed" in reports[0].gates[0].reason
    (gate,), frame = reports[-1].gates, dm.History.load("runs").to_frame()
    assert (gate.baseline, gate.change) == (scores[1], scores[-1] - scores[1])
    assert gate.baseline_runs == tuple(frame["run"][:3])
    assert frame["adjusted_rand_score"].tolist() == scores
    assert "accepted" in night(60, accept=True).gates[0].reason
    assert (later := night(62)).passed
    assert len(later.gates[0].baseline_runs) == 1
    assert dm.History.load("runs")[-1].gates == later.gates


def test_the_window_holds_the_latest_runs_that_passed():
    scores = [night(n, require="ARI>=0.8")["ARI"] for n in (50, 10, 900, 30, 20)]
    assert night(window=3).gates[0].baseline == statistics.median(scores[i] for i in (1, 3, 4))


def test_an_accepted_run_still_meets_its_other_gates():
    night()
    assert [g.passed for g in night(900, accept=True, require=[NEAR, "ARI>0.9"]).gates] == [
        True,
        False,
    ]


@pytest.mark.parametrize("other", [{"ignore_true": 0}, {"noise": 4}, {"missing": "drop"}])
def test_runs_under_other_options_are_not_mixed_in(other):
    usual = night(100)
    assert "1 run under other options" in night(**other).gates[0].reason
    night(accept=True, **other)
    assert night(100, metrics="all", by=GROUPS).gates[0].baseline == usual["ARI"]
    assert dm.History.load("runs").to_frame()["series"].tolist()[:3] == [0, 1, 1]


def test_only_the_options_of_the_gated_metric_matter():
    X, true, pred = clustered()
    given = {"X": X, "labels_true": true, "labels_pred": pred, "history": "runs"}
    dm.evaluate(**given)
    report = dm.evaluate(**given, distance="cosine", require=[NEAR, "SI>=baseline"])
    assert [len(gate.baseline_runs) for gate in report.gates] == [1, 0]


def test_counts_catch_what_scores_do_not():
    counts = ["n_rows>=baseline*0.9", "n_clusters==baseline", "noise_share<=baseline+0.05"]
    earlier = night(require=[NEAR, *counts])
    for past in ({}, {"history": None, "baseline": earlier}):
        fewer = night(rows=slice(100), require=[NEAR, *counts], **past)
        assert [gate.passed for gate in fewer.gates] == [True, False, True, True]
        assert (fewer.gates[1].baseline, fewer.gates[1].change) == (2000, -1900)
        noisy = night(labels_pred=np.where(TRUE, TRUE, -1), require=counts, **past)
        assert [(gate.value, gate.passed) for gate in noisy.gates] == [
            (2000, True),
            (4, False),
            (0.2, False),
        ]
    assert "n_rows>=baseline*0.9 MISSED" in fewer.to_csv()
    assert all("MISSED" in form for form in (repr(fewer), fewer.to_html()))


def test_each_group_has_a_baseline_of_its_own():
    each = {"require": [f"each:{NEAR}", "each:n_rows>=baseline*0.9"], "by": GROUPS}
    night()  # a run without groups
    firsts = [night(**each), night(4, **each)]
    worse = night(labels_pred=np.where(GROUPS == "SE", spoilt(100), TRUE), **each)
    assert {name: group.passed for name, group in worse.groups.items()} == {"IN": True, "SE": False}
    gate = dm.Report.from_json(worse.to_json()).groups["SE"].gates[0]
    assert gate.baseline == statistics.median(first.groups["SE"]["ARI"] for first in firsts)
    assert gate.change == worse.groups["SE"]["ARI"] - gate.baseline
    assert gate.baseline_runs == worse.gates[0].baseline_runs
    assert len(gate.baseline_runs) == 2
    new = night(**each | {"by": np.where(ROWS < 50, "NO", GROUPS)})
    assert new.passed
    assert "no earlier run" in new.groups["NO"].gates[0].reason
    assert "'SE'" in night(rows=GROUPS == "IN", **each | {"by": GROUPS[1::2]}).gates[0].reason


def test_each_compared_clustering_has_its_own_past():
    given = {"labels_true": TRUE, "history": "runs", "require": NEAR}
    dm.compare(**given, labels_pred={"a": spoilt(0), "b": spoilt(300)})
    later = dm.compare(**given, labels_pred={"b": spoilt(300), "a": spoilt(100), "c": spoilt(900)})
    assert {name: report.passed for name, report in later.items()} == {
        "a": False,
        "b": True,
        "c": True,
    }
    assert dm.History.load("runs").to_frame()["clustering"].tolist() == list("abbac")


def test_a_table_is_remembered_and_a_plan_is_not():
    dm.plan(labels_true=TRUE, labels_pred=TRUE, history="runs", require=NEAR)
    assert not Path("runs").exists()
    dm.evaluate(contingency=dm.contingency(TRUE, TRUE), history="runs")
    assert night(100).gates[0].baseline == 1


def test_a_baseline_that_is_given_comes_first():
    pinned = night(300, history=None, require=())
    night()
    assert night(300, baseline=pinned).gates[0].baseline_runs == (pinned.created,)
    assert len(dm.History.load("runs")) == 2
    with pytest.raises(dm.PathNotFoundError, match="--history"):
        night(baseline="yesterday.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-20],
        lambda text: text[:200],
        lambda text: "",
        lambda text: "[1]",
        lambda text: text.replace('"n_rows": 2000', '"n_rows": "many"'),
    ],
)
def test_a_damaged_entry_is_skipped_with_a_warning(damage):
    kept, _ = night(10), night()
    entry = max(Path("runs").iterdir())
    entry.write_text(damage(entry.read_text()))
    with pytest.warns(dm.DataWarning, match=f"{entry.name} is skipped"):
        assert night().gates[0].baseline == kept["ARI"]


def test_reports_of_earlier_releases_can_be_copied_in():
    Path("runs").mkdir()
    for example in (examples := list((ROOT / "tests/formats").glob("report*.json"))):
        Path("runs", example.name).write_bytes(example.read_bytes())
    history = dm.History.load("runs")
    assert len(history) == len(examples) > 2
    assert history.to_frame()["n_rows"].tolist() == [report.n_rows for report in history]


def test_loading_reads_only_the_start_of_large_reports():
    night(labels_pred=ROWS, by=GROUPS)
    (entry,) = Path("runs").iterdir()
    text = entry.read_text()
    entry.write_text(text[:20_000] + "?" * (len(text) - 20_003) + text[-3:])
    history = dm.History.load("runs")
    assert len(history) == 1
    with pytest.raises(dm.DamagedDataError), pytest.warns(dm.DataWarning):
        history[0]


@pytest.mark.parametrize("folder", ["runs/of/job", "s3://past/runs"])
def test_jobs_that_write_at_once(folder, s3_endpoint):
    options = {"key": "dummy", "secret": "dummy-s3cr3t", "endpoint_url": s3_endpoint}
    s3fs.S3FileSystem(**options).makedirs("past", exist_ok=True)
    given = {"history": folder, "storage_options": options}
    with ThreadPoolExecutor(4) as pool:
        assert all(report.passed for report in pool.map(lambda _: night(**given), range(8)))
    assert len(night(**given).gates[0].baseline_runs) == 8
    assert "s3cr3t" not in json.dumps(
        [report.to_json() for report in dm.History.load(folder, options)]
    )


def test_the_plot_and_the_text():
    night(), night(500), night(500, accept=True), night(ignore_true=0)
    history = dm.History.load("runs")
    ax = history.plot()
    assert (ax.get_ylabel(), [len(line.get_xdata()) for line in ax.lines[:3]]) == (
        "adjusted_rand_score",
        [3, 1, 1],
    )
    assert [text.get_text() for text in ax.get_legend().get_texts()][2:] == [
        "missed a gate",
        "accepted",
    ]
    assert history.plot("n_rows").lines[1].get_ydata() == [1600]
    plt.close("all")
    assert "History of 4 runs, of which 1 missed a gate" in repr(history)
    with pytest.raises(dm.InputError, match="No run has"):
        history.plot("NMI")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"window": 0}, "number of runs"),
        ({"history": None, "accept": True}, "need a folder"),
        ({"history": "file/runs"}, "is a file"),
        ({"labels_true": "*"}, "overlaps"),
    ],
)
def test_mistakes_are_refused_before_the_work(given, message):
    if "labels_true" in given:
        np.save("true.npy", TRUE)
    else:
        Path("file").touch()
    with pytest.raises(dm.InputError, match=message):
        night(**given)
