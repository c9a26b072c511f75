"""One verdict, whichever form shows it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.cluster import KMeans

import daskmetrics as dm
from daskmetrics.report.render import past
from tests.report import samples
from tests.support import METRICS, clustered


def opening(result):
    return " ".join(result._describe()[1][0].remarks)


def section(result, heading):
    return next(part for part in result._describe()[1] if part.heading.startswith(heading))


def cells(part, name):
    return [row[list(part.header).index(name)] for row in part.rows]


def axes():
    return Figure(figsize=(5.6, 5.4)).add_subplot()


def marked(ax, kind):
    points = (xy for line in ax.lines if line.get_label() == kind for xy in line.get_xydata())
    return [tuple(xy) for xy in points if np.isfinite(xy).all()]


def sweep(X, ks):
    return {f"k={k}": KMeans(k, n_init=2, random_state=0).fit_predict(X) for k in ks}


def test_a_failed_night_says_where_and_by_how_much(tmp_path):
    failed = samples.failed_night(tmp_path / "runs")
    gate = failed.groups["SE"].gates[0]
    now, before = f"{gate.value:.4f}", f"{gate.baseline:.4f}"
    for report in (failed, dm.Report.from_json(failed.to_json())):
        title = f"Failed in SE: adjusted_rand_score is {now}, down {-gate.change:.4f}"
        assert f"<title>{title}</title>" in report.to_html()
        assert repr(report).splitlines()[:2] == [
            title,
            f"  Failed in SE: adjusted_rand_score is {now}, from a baseline of {before}. That "
            f"misses the limit of {gate.threshold:.4f} by {gate.threshold - gate.value:.4f}.",
        ]
        assert re.search(r"median of 4 runs (of|from) 20.* in .*runs", opening(report))
        groups, scores = section(report, "Groups"), section(report, "Scores")
        assert cells(groups, "group")[:2] == ["SE", "IN"]
        assert (cells(groups, "baseline")[0], cells(groups, "gates")[0]) == (before, "MISSED")
        assert cells(groups, "change")[0] == f"{gate.change:+.4f}"
        assert all(text.startswith("-0.00") for text in cells(scores, "change"))
        assert marked(report.plot("groups", ax=axes()), "missed") == [(gate.value, 0)]
        assert 'alt="Trend"' in report.to_html()
        next(past.trends(report))(ax := axes())
        nights = [run.groups["SE"]["ARI"] for run in dm.History.load(tmp_path / "runs")]
        assert ax.lines[0].get_ydata().tolist() == nights
        assert ax.get_legend().get_texts()[0].get_text() == "group SE"


def test_a_report_names_its_baseline_and_shows_only_scores_that_compare(here):
    X, true, pred = clustered()
    given = {"X": X, "labels_true": true, "metrics": "ARI,SI"}
    before = dm.evaluate(**given, labels_pred=true, distance="cosine")
    (here / "good.json").write_text(before.to_json())
    report = dm.evaluate(**given, labels_pred=pred, baseline="good.json", require="ARI>=baseline")
    assert f"run of {before.created[:10]} " in opening(report)
    assert "good.json" in opening(report)
    assert cells(section(report, "Scores"), "baseline") == ["1.0000", ""]


@pytest.mark.filterwarnings("ignore:No condition uses the baseline")
@pytest.mark.parametrize("require", [None, "ARI>=baseline-1", "each:ARI>=0.9"])
@pytest.mark.parametrize("source", ["history", "baseline"])
def test_groups_show_their_change_without_a_gate_on_it(tmp_path, source, require):
    _, true, pred = clustered()
    given, by = {"labels_true": true, "metrics": "ARI"}, np.arange(200) % 3
    before = dm.evaluate(**given, labels_pred=true, by=by % 2, history=tmp_path)
    earlier = {source: tmp_path if source == "history" else before}
    now = dm.evaluate(**given, labels_pred=pred, by=by, require=require, **earlier)
    expected = {str(k): ("1.0000", f"{now.groups[k]['ARI'] - 1:+.4f}") for k in (0, 1)}
    for report in (now, dm.Report.from_json(now.to_json())):
        groups = section(report, "Groups")
        rows = zip(*(cells(groups, name) for name in ("group", "baseline", "change")), strict=True)
        assert {group: tuple(rest) for group, *rest in rows} == expected | {"2": ("", "")}
        assert [x for x, _ in marked(report.plot("groups", ax=axes()), "baseline")] == [1, 1]


def test_groups_show_no_baseline_that_was_computed_otherwise_or_has_no_groups(tmp_path):
    X, true, _ = clustered()
    given = {"X": X, "labels_pred": true, "metrics": "SI", "require": "n_rows>=baseline"}
    by = np.arange(200) % 2
    for other in ({"by": by, "distance": "cosine"}, {}):
        before = dm.evaluate(**given | {"require": None}, **other)
        now = dm.evaluate(**given, by=by, baseline=before)
        assert "baseline" not in section(now, "Groups").header


def test_very_many_groups_are_recalled_only_for_a_gate(tmp_path):
    labels = np.arange(4004) % 2
    given = {"labels_true": labels, "labels_pred": labels, "by": np.arange(4004) // 4}
    for require, is_shown in ((None, False), (None, False), ("each:ARI>=baseline", True)):
        report = dm.evaluate(**given, metrics="ARI", history=tmp_path, require=require)
        assert ("baseline" in section(report, "Groups").header) == is_shown


def test_a_comparison_lists_first_the_group_that_any_clustering_missed():
    true, by = np.arange(600) % 4, np.arange(600) // 20
    fused = np.where(by == 17, true // 2, true)
    runs = {"old": np.where(np.arange(600) == 0, 1, true), "new": fused}
    now = dm.compare(labels_true=true, labels_pred=runs, by=by, require="each:NMI>=0.8")
    groups = section(now, "Groups")
    assert cells(groups, "group")[:2] == ["17", "0"]
    assert cells(groups, "new")[:2] == [f"{2 / 3:.4f} MISSED", "1.0000"]
    assert not any("MISSED" in cell for cell in cells(groups, "old"))


def test_a_comparison_draws_the_trend_of_each_clustering_the_failed_one_first(tmp_path):
    _, true, pred = clustered()
    given = {"labels_true": true, "metrics": "ARI", "history": tmp_path, "require": "ARI>=baseline"}
    first = dm.compare(**given, labels_pred={"a": true, "b": true})
    now = dm.compare(**given, labels_pred={"a": true, "b": pred, "new": true})
    assert ['alt="Trend"' in own.to_html() for own in (first, now)] == [False, True]
    (drawing,) = past.compared_trends(list(now.items()))
    drawing(ax := axes())
    assert [line.get_ydata().tolist() for line in ax.lines[:2]] == [[1, now["b"]["ARI"]], [1, 1]]
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["b", "a"]


def test_a_missed_count_is_told_in_whole_numbers():
    report = dm.evaluate(labels_true=[0, 0, 1], labels_pred=[0, 0, 1], require="n_rows>=1000")
    assert repr(report).startswith("Failed: n_rows is 3, against 1,000\n")
    assert "misses the limit of 1,000 by 997." in opening(report)


def test_a_reason_is_brief_unless_that_would_hide_the_miss():
    given = {"labels_true": [0, 0, 1], "labels_pred": [0, 0, 0], "metrics": "rand_score"}
    gates = dm.evaluate(**given, require=["rand_score>=0.5", "rand_score>=0.3333334"]).gates
    assert [gate.reason for gate in gates] == ["it is 0.333333", f"it is {1 / 3}"]


def test_uniform_noise_has_no_best():
    X = np.random.default_rng(0).random((1500, 10))
    comparison = dm.compare(X=X, labels_pred=sweep(X, range(2, 8)))
    text, verdict = opening(comparison), json.loads(comparison.to_json())["verdict"]
    assert text.startswith("Without a truth, no score can name the best")
    assert f"{comparison.best('CHI')} leads by" in text
    assert all(words in text for words in ("disagree", "k=2 is at the edge", "curve is flat"))
    assert not re.search("The best|best first|chance", repr(comparison))
    assert (verdict["best"], verdict["obstacle"]) == ([], "no truth")
    assert {doubt["kind"] for doubt in verdict["doubts"]} >= {"flat", "least of sweep"}
    assert repr(dm.Comparison.from_json(comparison.to_json())) == repr(comparison)


def test_clear_clusters_leave_no_doubt_and_singletons_do():
    X, true, _ = clustered(300, 6, spread=6)
    clear = dm.compare(X=X, labels_pred=sweep(X, (2, 3, 4, 6, 8)))
    assert "k=4 leads by silhouette_score, calinski_harabasz_score and davies" in opening(clear)
    assert json.loads(clear.to_json())["verdict"]["doubts"] == []
    runs = {"true": true, "dust": sweep(X, [290])["k=290"]}
    alone = np.mean(np.bincount(runs["dust"])[runs["dust"]] == 1)
    assert f"In dust, {alone:.1%} of the rows share a cluster with no other." in opening(
        dm.compare(X=X, labels_pred=runs)
    )


def test_a_column_with_nearly_all_the_variance_is_named():
    X, true, pred = clustered()
    frame = pd.DataFrame(X * [1, 1e3, 1], columns=["age", "income", "orders"])
    results = (
        dm.evaluate(X=frame, labels_pred=true),
        dm.compare(X=frame, labels_pred={"a": true, "b": pred}),
    )
    for result in (*results, dm.Report.from_json(results[0].to_json())):
        assert re.search("column income holds 99.99% of the var.*standardize=True", opening(result))
    for cure in ({"standardize": True}, {"distance": "gower"}):
        assert "variance" not in opening(dm.evaluate(X=frame, labels_pred=true, **cure))


def test_a_run_on_fewer_rows_has_no_rank_star_or_tie_in_any_form():
    _, true, pred = clustered()
    runs = {"easy rows": np.where(pred == true, true, 9), "full": pred, "poor": pred // 2}
    comparison = dm.compare(labels_true=true, labels_pred=runs, ignore_pred=9, metrics="ARI")
    assert comparison["easy rows"]["ARI"] == 1
    with pytest.warns(dm.DataWarning, match="different rows"):
        assert comparison.best("ARI") == "full"
    saved, table = json.loads(comparison.to_json()), section(comparison, "Scores")
    assert "The best by adjusted_rand_score is full." in opening(comparison)
    assert (saved["verdict"]["best"], saved["verdict"]["unranked"]) == (["full"], ["easy rows"])
    assert cells(table, "mean rank") == ["1.0", "2.0", "unranked"]
    assert [cell.is_strong for cell in cells(table, "adjusted_rand_score")] == [True, False, False]
    assert comparison.to_frame()["mean_rank"].isna().tolist() == [False, False, True]
    assert marked(comparison.plot("ARI", ax=axes()), "leads") == [(comparison["full"]["ARI"], 0)]


def test_a_sweep_keeps_its_curve_beside_other_algorithms():
    X, true, pred = clustered(300, 6, spread=6)
    runs = sweep(X, (2, 3, 5, 6))
    ax = dm.compare(X=X, labels_pred=runs | {"hdbscan": true}).plot("SI", ax=axes())
    assert (ax.lines[0].get_linestyle(), [*ax.lines[0].get_xdata()]) == ("-", [2, 3, 5, 6])
    assert {text.get_text(): text.xy[0] for text in ax.texts} == {"hdbscan": 4}
    assert [x for x, _ in marked(ax, "leads")] == [4]
    named = {
        f"{kind} res={k / 4}": runs[f"k={k}"] for kind in ("leiden", "louvain") for k in (2, 3, 5)
    }
    ax = dm.compare(X=X, labels_pred=named | {"ward": pred}).plot("SI", ax=axes())
    curves = [line for line in ax.lines if line.get_marker() == "o" and line.get_linestyle() == "-"]
    assert [[*curve.get_xdata()] for curve in curves] == [[0.5, 0.75, 1.25]] * 2
    assert [text.get_text() for text in ax.texts] == ["ward"]


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler", "small_blocks")
@pytest.mark.parametrize("more", [{"ignore_true": 0}, {"labels_restart": True}, {}], ids=str)
def test_a_segmentation_opens_with_its_objects_and_says_where_they_are(more):
    true, pred = samples.images()
    made = dm.evaluate(labels_true=true, labels_pred=pred, by=0, metrics="OF1,ARI", **more)
    for report in (made, dm.Report.from_json(made.to_json())):
        assert opening(report).startswith("13 of 208 objects missed, 7 invented.")
        assert report.n_clusters == 208 - 13 + 7
        assert not re.search(r"worst cluster is (\d+/)?0\b", opening(report))
        counts = report.groups.to_frame()[["n_objects", "n_missed", "n_invented"]]
        assert counts[:2].to_numpy().tolist() == [[16, 1, 1], [16, 1, 0]]
        assert cells(section(report, "Groups"), "missed") == ["1"] * 10
        assert "0/1 is the label 1 in the image, or group, 0." in repr(report)
        for outcome, name, images in (("missed", "class", true), ("invented", "cluster", pred)):
            listed = report.objects().query(f"outcome == '{outcome}'")
            found = [f"{place[0]}/{images[place]}" for place in listed["position"]]
            assert found == listed[name].tolist()


def test_an_absorbed_class_is_among_the_worst():
    report = samples.report()
    assert cells(section(report, "Worst classes"), "class")[0] == samples.FUSED[0]
    assert report.classes()["absorbed_by"].dropna().to_dict() == {
        samples.FUSED[0]: samples.FUSED[1]
    }


def test_a_short_name_stands_for_one_label_and_is_the_same_in_every_plot():
    report, forms = samples.report(), []
    for kind in ("silhouette", "contingency", "sizes"):
        ax = report.plot(kind, ax=axes(), order=[samples.CELLS[8]] if kind == "sizes" else None)
        forms.append({text.get_text() for text in ax.get_yticklabels()})
    assert forms[2] <= forms[0] & forms[1]
    every = report.plot(
        "sizes", ax=axes(), order=report.clusters().index
    ).yaxis.get_major_formatter()
    texts = [every(place) for place in range(299)]
    assert len(set(texts)) == 299
    assert forms[0] <= set(texts)


def test_a_meaning_has_no_symbol_of_the_manual():
    X, true, pred = clustered()
    report = dm.evaluate(X=X, labels_true=true, labels_pred=pred, batch=true % 2, metrics="all")
    meanings = re.findall(r'dm-long">([^<]*)</td></tr>', report.to_html())
    symbols = re.compile(r"\b(yy|yn|ny|nn|H[tp]|MI|TP|FP|w_j|det|[B-HJ-Zb-jl-rt-z])\b(?!-)|[Σ√δ|]")
    assert len(meanings) > len(METRICS) - 10
    assert [text for text in meanings if symbols.search(text)] == []


def test_a_column_has_one_format():
    X, true, _ = clustered(2000, spread=30)
    report = dm.evaluate(X=X, labels_true=np.arange(2000) % 7, labels_pred=true)
    values = cells(section(report, "Scores"), "value")
    assert report["CHI"] > 1000 > 1e-3 > abs(report["ARI"])
    assert all(re.fullmatch(r"[<>]?-?[\d,]+\.\d{4}", value) for value in values)


def doubts(comparison):
    return [
        (own["kind"], own["clustering"])
        for own in json.loads(comparison.to_json())["verdict"]["doubts"]
    ]


def test_only_a_true_edge_or_flat_curve_is_doubted():
    X, true, _ = clustered(300, 6, spread=6)
    fine, finer = sweep(X, (8, 12)).values()
    paths = (f"/data/project/experiments/seed/{seed}/labels.npy" for seed in range(3))
    for runs, expected in (
        ({"res=0.1": true // 2, "res=0.5": true, "res=1": true, "res=2": true}, []),
        ({"model1": true, "model2": fine}, []),
        (dict(zip(paths, (true, fine, finer), strict=True)), []),
        ({"k=1": true * 0, "k=4": true, "k=8": fine, "k=12": finer}, [("least of sweep", "k=4")]),
        ({"p=-50": finer, "p=-20": fine, "p=-10": true}, [("greatest of sweep", "p=-10")]),
    ):
        comparison = dm.compare(X=X, labels_pred=runs, metrics="SI")
        assert doubts(comparison) == expected
        assert opening(comparison).count("sweep") == len(expected)


def test_a_title_gives_the_true_cause():
    X, true, _ = clustered(spread=6)
    by = np.where(np.arange(len(X)) % 3, "DE", "SE")
    given = {"X": X, "metrics": "DBI", "require": "DBI<=baseline+1"}
    before = dm.evaluate(X=X, labels_pred=true, by=by, metrics="DBI")
    noisy = dm.evaluate(**given, labels_pred=np.where(by == "SE", -1, true), baseline=before)
    assert re.match(r"Failed: davies.*, since it leaves out 3\d", repr(noisy))
    given |= {"require": "each:DBI<=baseline+1", "by": np.full(len(X), "DE")}
    title = repr(dm.evaluate(**given, labels_pred=true, baseline=before)).splitlines()[0]
    assert title.endswith("since 1 of the baseline's groups is gone ('SE')")


def test_a_failed_comparison_says_by_how_much_and_since_when():
    _, true, pred = clustered()
    given = {"labels_true": true, "metrics": "ARI"}
    before = dm.compare(**given, labels_pred={"a": true, "b": true})
    now = dm.compare(
        **given, labels_pred={"a": true, "b": pred}, baseline=before, require="ARI>=baseline"
    )
    fall = 1 - now["b"]["ARI"]
    assert re.match(f"Failed for b: adjusted_rand_score is .*, down {fall:.4f}\n", repr(now))
    assert f"The baseline is the run of {before['b'].created[:10]}" in opening(now)
    assert cells(section(now, "Scores"), "change") == ["+0.0000", f"-{fall:.4f}"]


def test_images_without_an_object_metric_do_not_blame_the_background(tmp_path):
    true, pred = samples.images()
    given = {"labels_true": list(true), "labels_pred": list(pred), "history": tmp_path}
    text = opening(dm.evaluate(**given, metrics="ARI"))
    assert "ask for object_f1_score" in text
    assert not re.search(r"worst cluster is (\d+/)?0\b", text)
    assert dm.evaluate(**given, metrics="ARI,OF1", require="n_clusters>=baseline").passed
