import json
import warnings

import numpy as np
import pytest
from click.testing import CliRunner

import daskmetrics as dm
from daskmetrics.cli import main
from tests.support import ROOT, as_flags, clustered, counted, reads, store, stored_run

X, TRUE, PRED = clustered()
GOOD, BAD = ({"labels_true": TRUE, "labels_pred": labels} for labels in (TRUE, PRED))


@pytest.mark.parametrize(
    ("condition", "passed"),
    [
        ("B3F>=baseline-0.002", False),
        ("B3F >= baseline - 0.5", True),
        ("B3F>=baseline*0.5", True),
        ("B3F<baseline", True),
        ("VI<=baseline+1e-3", False),
        ("scored_share>=baseline", True),
    ],
)
def test_conditions_on_a_baseline(tmp_path, condition, passed):
    yesterday = dm.evaluate(**GOOD, metrics="B3F,VI")
    (tmp_path / "old.json").write_text(yesterday.to_json(), "utf-8-sig")
    for baseline in (yesterday, tmp_path / "old.json"):
        report = dm.evaluate(**BAD, require=condition, baseline=baseline)
        assert report.passed is report.gates[0].passed is passed
    assert "phi_score" in report


def test_outcomes_show_in_every_form():
    given = BAD | {"require": ["ARI>=0.99", "scored_share>0.5"], "ignore_pred": 4}
    report = dm.evaluate(**given)
    comparison = dm.compare(**given | {"labels_pred": {"a": PRED}})
    assert dm.Report.from_json(report.to_json()).gates == report.gates
    assert (report.gates[0].value, report.gates[0].threshold) == (report["ARI"], 0.99)
    assert report.scored_share == (PRED != 4).mean()
    for result in (report, comparison):
        frame = result.to_frame()
        for text in (repr(result), result.to_html(), result.to_csv(), "".join(frame["gates"])):
            assert all(word in text for word in ("MISSED", "passed", "0.99"))
        assert all(
            f"{report.scored_share:.1%}" in text for text in (repr(result), result.to_html())
        )
        assert all(str(report.scored_share) in text for text in (result.to_csv(), result.to_json()))
        assert set(frame["scored_share"]) == {report.scored_share}


@pytest.mark.parametrize(
    ("earlier", "message"),
    [
        ({"metrics": "ARI"}, "lacks bcubed_f_score"),
        ({"options": {"B3F": {"beta": 2}}}, "beta=2, not 1.0"),
        ({"ignore_pred": 4}, "ignore_pred=.'4'., not None"),
        ({"singletons_true": 0}, "singletons_true"),
        ({"missing": "drop"}, "missing='drop'"),
    ],
)
def test_an_unlike_baseline_is_refused_before_the_work(tmp_path, earlier, message):
    given = {name: counted(path) for name, path in stored_run(tmp_path).items()}
    baseline = dm.evaluate(**GOOD, **{"metrics": "B3F"} | earlier)
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(**given, baseline=baseline, require="B3F>=baseline")
    assert all(reads(array) == {0} for array in given.values())


def test_options_that_change_nothing_do_not_count():
    baseline = dm.evaluate(
        **GOOD, X=X, metrics="B3F,SI", distance="cosine", options={"B3F": {"beta": 1}}
    )
    assert dm.evaluate(**GOOD, baseline=baseline, require="B3F>=baseline", intervals=True).passed
    with pytest.raises(dm.InputError, match="distance='cosine'"):
        dm.evaluate(**GOOD, X=X, baseline=baseline, require="SI>=baseline")


def test_a_report_of_the_first_release_is_a_baseline():
    old = dm.Report.from_json((ROOT / "tests/formats/report-1.json").read_bytes())
    alike = {name: old.options[name] for name in ("missing", "ignore_true", "ignore_pred")}
    assert dm.evaluate(**GOOD, **alike, baseline=old, require="PhS>=baseline").passed


def test_each_group_must_pass():
    by = np.arange(200) // 50
    pred = np.where(by == 2, PRED, TRUE)
    yesterday = dm.Report.from_json(dm.evaluate(**GOOD, by=by).to_json())
    require = ["ARI>=0.8", "each:ARI>=0.8", "each:ARI>=baseline-0.9"]
    report = dm.evaluate(
        labels_true=TRUE, labels_pred=pred, by=by, require=require, baseline=yesterday
    )
    assert [gate.passed for gate in report.gates] == [True, False, True]
    assert report.gates[1].reason.startswith("1 of 4 groups misses it (2: it is 0.")
    assert [group for group, own in report.groups.items() if not own.passed] == [2]
    assert not dm.evaluate(**GOOD, by=by + 1, require=require[2], baseline=yesterday).passed


def test_a_comparison_is_a_baseline_by_name():
    yesterday = dm.compare(labels_true=TRUE, labels_pred={1: TRUE, 2: PRED})
    given = {"labels_true": TRUE, "require": "ARI>=baseline", "baseline": yesterday}
    today = dm.compare(labels_pred={1: PRED, 2: PRED}, **given)
    assert [report.passed for report in today.values()] == [False, True]
    with pytest.raises(dm.InputError, match="The baseline compares 1, 2"):
        dm.evaluate(labels_pred=PRED, **given)


def test_passing_on_few_rows_warns():
    given = GOOD | {"labels_pred": np.where(np.arange(200) < 8, TRUE, -1), "require": "ARI>=0.9"}
    with pytest.warns(dm.DataWarning, match="passed on only 4.0% of the rows"):
        assert dm.evaluate(**given, ignore_pred=-1).passed
    with warnings.catch_warnings(action="error"):
        assert not dm.evaluate(**given, singletons_pred=-1).passed


@pytest.mark.parametrize(
    "condition", ["ARI>=", "ARI>=baseline/2", "ARI>=baseline-", "ARI", "ARI>nan", "ARI=>1"]
)
def test_what_is_no_condition(condition):
    with pytest.raises(dm.InputError, match="not a condition"):
        dm.evaluate(**GOOD, require=condition)


def test_a_nightly_job(here):
    flags = [
        *as_flags(stored_run(here)),
        "--by",
        store("by", np.arange(200) % 2),
        "--metrics",
        "B3F",
    ]
    flags += ["--singletons-pred", "4", "--intervals", "--examples", "2"]

    def run(*more):
        return CliRunner().invoke(main, ["evaluate", *flags, *more])

    assert run("--output", "old.json", "--clusters", "clusters.parquet").exit_code == 0
    flags += ["--baseline", "old.json"]
    assert run("--require", "each:B3F>=baseline-0.002").exit_code == 0
    worse = run("--require", "B3F>baseline", "--format", "json")
    assert (worse.exit_code, json.loads(worse.stdout)["gates"][0]["passed"]) == (4, False)
    assert "bcubed_f_score>baseline" in worse.stderr
    assert run("--require", "B3F>=baseline", "--output", "old.json").exit_code == 2


def test_a_group_that_is_gone_misses_and_a_negative_score_may_stay():
    by = np.arange(200) // 50
    yesterday = dm.evaluate(**GOOD, by=by)
    (gate,) = dm.evaluate(
        **GOOD, by=by.clip(0, 2), baseline=yesterday, require="each:ARI>=baseline"
    ).gates
    assert (gate.passed, gate.reason.endswith("is gone ('3')")) == (False, True)
    given = {"X": X, "labels_pred": np.arange(200) % 9}
    report = dm.evaluate(**given, baseline=dm.evaluate(**given), require="SI>=baseline*0.95")
    assert report.gates[0].threshold < report["SI"] < 0


def test_comparisons_and_groups_say_who_passed():
    both = {"good": TRUE, "bad": PRED}
    assert dm.compare(labels_true=TRUE, labels_pred=both, require="ARI>0").passed
    assert not dm.compare(labels_true=TRUE, labels_pred=both, require="ARI>0.99").passed
    late = np.arange(len(TRUE)) >= len(TRUE) // 2
    report = dm.evaluate(
        labels_true=TRUE, labels_pred=np.where(late, PRED, TRUE), by=late, require="each:ARI>0.99"
    )
    assert report.groups.to_frame()["passed"].to_dict() == {False: True, True: False}
