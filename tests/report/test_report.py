import csv
import io
import json
import math
import pickle
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests import oracles
from tests.support import ROOT, clustered

X, TRUE, PRED = clustered()
CLASSES, CLUSTERS = np.array(list("dcba"))[TRUE], 10 - 7 * PRED


@pytest.fixture
def report(small_blocks):
    return dm.evaluate(X=X, labels_true=CLASSES, labels_pred=CLUSTERS)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_default_metrics_are_those_that_the_inputs_allow(report):
    external = dm.evaluate(labels_true=TRUE, labels_pred=PRED)
    internal = dm.evaluate(X=X, labels_pred=PRED)
    assert (len(external), len(internal)) == (7, 3)
    assert dict(report) == pytest.approx({**external, **internal})
    assert report.to_frame()["value"].to_dict() == dict(report)


def test_each_cluster_against_brute_force(report):
    frame, D = report.clusters(), oracles.distances(X)
    values = oracles.silhouettes(D, CLUSTERS)
    mixed = {
        j: (j == CLUSTERS).sum() * oracles.entropy(CLASSES[j == CLUSTERS]) for j in frame.index
    }
    assert frame.index.tolist() == sorted(set(CLUSTERS))
    for label, row in frame.iterrows():
        inside = label == CLUSTERS
        classes, others = Counter(CLASSES[inside]), frame.index.drop(label)
        nearest = np.argmin([D[inside][:, j == CLUSTERS].mean(axis=1) for j in others], axis=0)
        facing = nearest == np.bincount(nearest).argmax()
        to_centre = ((X[inside] - X[inside].mean(axis=0)) ** 2).sum(axis=1)
        first, second = sorted([0, *classes.values()], reverse=True)[:2]
        assert (classes[row.pop("best_class")], classes[row.pop("second_class")]) == (first, second)
        assert row.to_dict() == pytest.approx(
            {
                "size": inside.sum(),
                "purity": max(classes.values()) / inside.sum(),
                "parts": len(classes),
                "second_share": second / inside.sum(),
                "merge_error": mixed[label] / sum(mixed.values()),
                "spread": math.sqrt(X[inside].var(axis=0).sum()),
                "silhouette": values[inside].mean(),
                "negative": (values[inside] < 0).mean(),
                "nearest_cluster": others[np.bincount(nearest).argmax()],
                "overlap": np.minimum(1 - values[inside][facing], 1).mean(),
                "central_row": np.flatnonzero(inside)[to_centre.argmin()],
            }
        )


def test_classes_show_what_was_split():
    report = dm.evaluate(labels_true=list("aaaabb"), labels_pred=[5, 5, 5, 6, 7, 7])
    classes = report.classes()
    assert classes.pop("second_cluster").tolist() == [6, None]
    assert classes.pop("absorbed_by").tolist() == [None, None]
    assert classes.pop("second_share").tolist() == [0.25, 0]
    assert classes.to_dict("index") == {
        "a": {"size": 4, "best_cluster": 5, "coverage": 0.75, "parts": 2, "split_error": 1},
        "b": {"size": 2, "best_cluster": 7, "coverage": 1, "parts": 1, "split_error": 0},
    }


def test_clusters_hold_only_what_was_computed():
    report = dm.evaluate(X=X, labels_pred=PRED, metrics="CHI")
    assert report.clusters().columns.tolist() == ["size", "spread"]
    with pytest.raises(dm.InputError, match="external metric"):
        report.classes()


def test_one_undefined_score_costs_no_other():
    report = dm.evaluate(X=X, labels_true=TRUE, labels_pred=TRUE * 0)
    assert (report["adjusted_rand_score"], report["phi_score"]) == (0, 0)
    assert math.isnan(report["silhouette_score"])
    assert "adjusted_rand_score" not in report.notes
    assert "one cluster" in report.notes["phi_score"]
    assert report.notes["silhouette_score"] in repr(report)
    assert strict_json(report.to_json())["scores"]["silhouette_score"] is None
    assert math.isnan(dm.Report.from_json(report.to_json())["silhouette_score"])


@pytest.mark.parametrize("choices", [{}, {"sample_size": 3, "ignore_true": ["a"]}], ids=str)
def test_json_and_pickle_keep_everything(choices):
    report = dm.evaluate(X=X, labels_true=CLASSES, labels_pred=CLUSTERS, **choices)
    saved = strict_json(report.to_json())
    assert (saved["format_version"], saved["package_version"]) == (5, dm.__version__)
    assert saved["scores"] == dict(report)
    for copy in (dm.Report.from_json(report.to_json()), pickle.loads(pickle.dumps(report))):
        assert (copy.to_json(), repr(copy)) == (report.to_json(), repr(report))
        assert copy.intervals == report.intervals
        pd.testing.assert_frame_equal(copy.clusters(), report.clusters())
        pd.testing.assert_frame_equal(copy.classes(), report.classes())


def test_a_saved_report_says_when_it_holds_only_the_worst_clusters():
    rows = np.arange(30_000)
    saved = dm.evaluate(labels_true=rows // 3, labels_pred=rows // 2).to_json()
    with pytest.warns(dm.DataWarning, match="10,000 of 15,000"):
        assert (dm.Report.from_json(saved).clusters()["purity"] < 1).sum() == 5000


def holds(new, old):
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return all(holds(new[key], old[key]) for key in old) if isinstance(old, dict) else new == old


def as_latest(text):
    return json.loads(re.sub(r'"format_version": \d', '"format_version": 5', text))


def test_format_1_opens():
    text = (ROOT / "tests/formats/report-1.json").read_text()
    report = dm.Report.from_json(text)
    assert holds(strict_json(report.to_json()), as_latest(text))
    assert (report.n_rows, report.n_dropped, report.seed) == (45, 15, 7)
    assert report.clusters()["size"].sum() == 45
    assert "<img" in report.to_html()
    comparison = dm.Comparison.from_json((ROOT / "tests/formats/comparison-1.json").read_text())
    assert comparison.best("ARI") == "fine"


def test_format_2_opens_whole():
    texts = [(ROOT / f"tests/formats/{k}-2.json").read_text() for k in ("report", "comparison")]
    report, comparison = dm.Report.from_json(texts[0]), dm.Comparison.from_json(texts[1])
    for result, text in zip((report, comparison), texts, strict=True):
        assert holds(strict_json(result.to_json()), as_latest(text))
    assert (list(report.groups), report.passed) == (["left", "right"], False)
    assert set(report.objects()["outcome"]) == {"matched", "missed", "invented"}
    assert all(part in report.to_html() for part in ("Objects, worst first", "MISSED", "<img"))
    assert comparison.groups["left"].best("ARI") == "fine"
    assert comparison.difference("fine", "coarse", "ARI")[1] > 0
    with pytest.raises(dm.InputError, match="format 2"):
        comparison.groups["left"].difference("fine", "coarse", "ARI")


def test_format_3_opens_whole():
    texts = [(ROOT / f"tests/formats/{k}-3.json").read_text() for k in ("report", "comparison")]
    report, comparison = dm.Report.from_json(texts[0]), dm.Comparison.from_json(texts[1])
    for result, text in zip((report, comparison), texts, strict=True):
        assert holds(strict_json(result.to_json()), as_latest(text))
    assert report.n_noise == {"labels_true": 0, "labels_pred": 3}
    assert comparison.ranks("CHI") == {}


def test_format_4_opens_whole(internals):
    internals.set(groups_saved_in_full=0)  # the examples hold two groups as many are held
    texts = [(ROOT / f"tests/formats/{k}-4.json").read_text() for k in ("report", "comparison")]
    report, comparison = dm.Report.from_json(texts[0]), dm.Comparison.from_json(texts[1])
    for result, text in zip((report, comparison), texts, strict=True):
        assert holds(strict_json(result.to_json()), as_latest(text))
    group = report.groups["left"]
    assert group.clusters()["size"].to_dict() == {"z": 3, "y": 3}
    assert group.classes()["coverage"].to_dict() == {0: 1, 1: 0.75}
    assert group.worst_rows().index[0] == 2
    assert "<img" in group.to_html()
    assert comparison["fine"].groups["right"].clusters()["purity"].tolist() == [1, 1]


def test_format_5_opens_whole():
    texts = [(ROOT / f"tests/formats/{k}-5.json").read_text() for k in ("report", "comparison")]
    report, comparison = dm.Report.from_json(texts[0]), dm.Comparison.from_json(texts[1])
    for result, text in zip((report, comparison), texts, strict=True):
        assert holds(strict_json(result.to_json()), as_latest(text))
    assert report.object_counts == {"objects": 3, "missed": 1, "invented": 1}
    assert report.objects()["position"].dropna().tolist() == [(0, 5), (1, 6)]
    assert all(words in report.to_html() for words in ("The baseline is the run of", "Trend"))
    assert "no score can name the best" in repr(comparison)


def test_a_page_lists_up_to_its_limit_and_says_so():
    rows = np.arange(20_200)
    report = dm.evaluate(labels_true=rows // 200, labels_pred=rows // 2, metrics="ARI")
    section = report.to_html().partition("Clusters, worst first (10,000 of 10,100)</h2>")[2]
    assert section.partition("</section>")[0].count("<tr><td") == 10_000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("report.json", "not its path"),
        ('{"format": "daskmetrics-report", "format_version": 6}', "Upgrade"),
        ('{"format": "daskmetrics-report", "format_version": 1}', "lacks"),
        ('{"format": "daskmetrics-comparison", "format_version": 1}', "comparison"),
    ],
)
def test_other_json_is_refused(text, message):
    with pytest.raises(dm.InputError, match=message):
        dm.Report.from_json(text)


def test_label_text_cannot_become_a_formula():
    labels = ["=1+1", "+a", "-a", "@a", " =a", "\t=a", "a;=1", "a\n=1", 'a",=1']
    labels += ["a;=1+1;", "a; @b;-1", 'a;"=1";', "a\t=1", "a\r=1"]
    report = dm.evaluate(labels_true=labels, labels_pred=labels)
    comparison = dm.compare(labels_true=labels, labels_pred=dict.fromkeys(labels, labels))
    for text in (report.to_csv("clusters"), report.to_csv("classes"), comparison.to_csv()):
        rows = list(csv.reader(io.StringIO(text)))
        assert len(rows) == 1 + len(labels)
        assert not any(cell.strip().startswith(tuple("=+-@")) for row in rows for cell in row)
        cells = re.split("[;\t\n]", text)  # as if quotes counted for nothing
        assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells)
    assert "\n-1,2," in dm.evaluate(labels_true=[0, 1], labels_pred=[-1, -1], noise=()).to_csv(
        "clusters"
    )
