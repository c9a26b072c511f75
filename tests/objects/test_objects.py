import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import daskmetrics as dm
from tests import oracles
from tests.support import OBJECTS, clustered, configured, counted, reads, same, store

TRUE = np.array([[1, 1, 1, 1, 0, 2, 2, 0], [3, 3, 3, 3, 0, 0, 0, 0]])
PRED = np.array([[7, 7, 7, 7, 0, 0, 0, 0], [8, 8, 8, 0, 0, 0, 9, 9]])
rows = st.lists(st.tuples(st.integers(0, 6), st.integers(-1, 1)), min_size=1, max_size=60)


@given(rows, st.sampled_from([0.05, 0.2, 1 / 3, 0.5, 0.75, 1]), st.booleans())
def test_against_every_matching_in_whole_and_split_tables(rows, iou, split):
    true, pred = [t for t, _ in rows], [t + shift for t, shift in rows]
    options = {name: {"iou": iou, "background": 0} for name in OBJECTS}
    with configured(**{"block_size": 300, "max_cells": 3} if split else {}):
        report = dm.evaluate(
            labels_true=true, labels_pred=pred, metrics=OBJECTS, options=options, noise=()
        )
    brute = oracles.External(true, pred)
    assert dict(report) == same({name: getattr(brute, name)(iou) for name in OBJECTS})


def test_ignoring_the_background_hides_no_object():
    given = {"labels_true": TRUE, "labels_pred": PRED, "metrics": ["ARI", "OF1", "PQ"]}
    report = dm.evaluate(**given, ignore_true=0, ignore_pred=0)
    assert list(report.values()) == pytest.approx([1, 2 / 3, 1.75 / 3])
    for own in (report, dm.Report.from_json(report.to_json())):
        assert own.objects().to_numpy(na_value=0).tolist() == [
            ["matched", 1, 7, 4, 1, 0],
            ["missed", 2, 0, 2, 0, (0, 5)],
            ["matched", 3, 8, 4, 0.75, 0],
            ["invented", 0, 9, 2, 0, (1, 6)],
        ]
        assert own.classes().loc[3, ["match", "iou"]].tolist() == [8, 0.75]
        assert own.clusters().loc[7, "match"] == 1
        assert all(
            word in repr(own).partition("Worst objects")[2] for word in ("missed", "invented")
        )
    void = np.where(PRED == 9, 255, TRUE)
    assert dm.evaluate(**given | {"labels_true": void}, ignore_true=[0, 255])["OF1"] == 0.8


def test_several_thresholds_from_one_read(tmp_path):
    true, pred = (counted(store(tmp_path / f"{i}", v, 1)) for i, v in enumerate((TRUE, PRED)))
    assert dm.object_accuracy(true, pred, iou=np.arange(0.5, 1, 0.25) + 0.01) == [0.5, 0.2]
    assert reads(true) == reads(pred) == {1}
    options = {"OA": {"iou": [0.75, 0.8]}}
    report = dm.evaluate(labels_true=TRUE, labels_pred=PRED, metrics="OA", options=options)
    assert report["OA"] == 0.35
    assert report.thresholds()["missed"].to_dict() == {0.75: 1, 0.8: 2}


@pytest.mark.once_on_cluster
@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize("ignored", [(), 0])
@pytest.mark.parametrize("settings", [{}, {"block_size": 500, "max_cells": 2}], ids=str)
def test_pooled_and_for_each_image(settings, ignored, tmp_path):
    true, pred = np.stack([TRUE, TRUE, 0 * TRUE]), np.stack([PRED, TRUE, PRED])
    given = {"labels_true": true, "labels_pred": pred, "by": 0, "labels_restart": True}
    with configured(**settings):
        for _ in range(2):
            report = dm.evaluate(
                **given, metrics="OF1,VI", ignore_true=ignored, checkpoint=tmp_path
            )
            assert report["OF1"] == 2 * 5 / (2 * 5 + 4 + 1)
            assert [own["OF1"] for own in report.groups.values()] == [2 / 3, 1, 0]
    assert report.objects().query("outcome == 'missed'")["class"].tolist() == ["0/2"]


def test_all_takes_them_only_for_images():
    assert "PQ" in dm.evaluate(labels_true=TRUE, labels_pred=PRED, metrics="all")
    assert "PQ" not in dm.evaluate(
        labels_true=TRUE.ravel(), labels_pred=PRED.ravel(), metrics="all"
    )


@pytest.mark.parametrize("iou", [0, 50, [], "0.5", None])
def test_a_bad_threshold(iou):
    with pytest.raises(dm.InputError, match="above 0 and at most 1"):
        dm.panoptic_quality(TRUE, PRED, iou)


def test_the_matching_behind_the_accuracy():
    _, true, pred = clustered(300, k=7)
    names, pred = np.array([*"abcdefg"]), pred * 5 % 8
    matching = dm.contingency(names[true], pred).best_matching()
    assert len(set(matching.values())) == len(matching) == 7
    right = [matching.get(cluster) == name for cluster, name in zip(pred, names[true], strict=True)]
    assert np.mean(right) == dm.clustering_accuracy(true, pred)


def test_thresholds_of_every_metric_are_listed_and_suit_a_baseline():
    options = {"OF1": {"iou": np.array([0.5, 0.8])}, "PQ": {"iou": 0.6}}
    given = {"labels_true": TRUE, "labels_pred": PRED, "metrics": "OF1,PQ", "options": options}
    report = dm.evaluate(**given)
    assert report.thresholds()["matched"].to_dict() == {0.5: 2, 0.8: 1, 0.6: 2}
    options["OF1"] = {"iou": [0.5, 0.8]}
    assert dm.evaluate(**given, baseline=report, require="OF1>=baseline").passed


def test_an_empty_prediction_misses_every_object():
    report = dm.evaluate(labels_true=TRUE, labels_pred=0 * PRED, metrics="OR,VI", ignore_pred=0)
    assert (report["OR"], np.isnan(report["VI"])) == (0, True)


def test_nothing_to_score_is_an_error_if_there_are_no_objects_either():
    blank = np.zeros((6, 6), int)
    with pytest.raises(dm.InputError, match="No rows are left"):
        dm.evaluate(
            labels_true=blank,
            labels_pred=blank + 1,
            ignore_true=0,
            singletons_pred=1,
            metrics="OF1",
        )
