"""The opening sentences, and the provenance."""

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from daskmetrics.report.render import provenance

TRUE = np.arange(600) % 3
WORSE = np.where(np.arange(600) < 200, 0, TRUE)


def opening(result):
    summary = result._describe()[1][0]
    assert repr(result).splitlines()[1].strip() == summary.remarks[0]
    return " ".join(summary.remarks)


def test_a_report_opens_with_its_score_its_gates_and_its_worst_cluster():
    pred = np.where(np.arange(600) < 150, -1, np.minimum(TRUE, 1))
    given = {"metrics": ["NMI", "ARI"], "require": ["ARI>0.9", "NMI>0"], "ignore_pred": -1}
    report = dm.evaluate(labels_true=TRUE, labels_pred=pred, **given)
    assert opening(report) == (
        f"Failed: adjusted_rand_score is {report['ARI']:.4f}. That misses the limit of 0.9000 by "
        f"{0.9 - report['ARI']:.4f}. "
        f"On 75.0% of the 600 rows, adjusted_rand_score is {report['ARI']:.4f}. "
        "It missed 1 of 2 gates: adjusted_rand_score>0.9. "
        "The worst cluster is 1: 50.0% of it is the class 1, and 50.0% is 2."
    )
    perfect = dm.evaluate(labels_true=TRUE, labels_pred=TRUE)
    assert opening(perfect) == "On all rows, phi_score is 1.0000."


@pytest.mark.parametrize(
    ("runs", "choices", "phrases"),
    [
        ({"b": WORSE, "a": TRUE}, {}, ["best by phi_score is a.", "ahead of b.", "All rows"]),
        ({"b": WORSE, "a": TRUE}, {"intervals": True}, ["b, which is more than chance"]),
        ({"a": TRUE, "b": WORSE, "c": 2 - TRUE}, {}, ["a and c tie for best"]),
        ({"a": TRUE, "b": WORSE}, {"require": "PhS>0.9"}, ["1 of 2 missed a gate: b."]),
        ({"a": TRUE, "b": TRUE - 1}, {"ignore_pred": -1}, ["66.7% to 100.0% of the rows"]),
        ({"a": TRUE, "b": WORSE}, {"metrics": "VI"}, ["is a.", "ahead of b"]),
        ({"a": TRUE * 0}, {}, ["No clustering has a defined score"]),
    ],
)
def test_a_comparison_opens_with_the_best(runs, choices, phrases):
    text = opening(dm.compare(labels_true=TRUE, labels_pred=runs, **{"metrics": "PhS"} | choices))
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_provenance_maps_names_to_paths_and_calls_text_text(here):
    names = pd.Series(list("abc"))[TRUE].reset_index(drop=True)
    pd.DataFrame({"plain": names, "number": TRUE}).to_parquet("t.parquet")
    runs = {"first": "t.parquet#plain", "second": "t.parquet#number"}
    comparison = dm.compare(labels_true=names.astype("category"), labels_pred=runs)
    inputs = provenance.of_comparison(comparison)[0]
    assert inputs.remarks == [f"Each path is {here}/t.parquet#…"]
    assert [(row[0], row[2], row[4]) for row in inputs.rows] == [
        ("(all)", "in memory", "text"),
        ("first", "plain", "text"),
        ("second", "number", "int64"),
    ]
