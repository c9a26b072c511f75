"""Groups are summarised together, held as columns and saved briefly. None of it may show."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests import oracles
from tests.support import configured, same, store

RNG = np.random.default_rng(0)
BY = RNG.permutation(np.repeat(np.arange(12), [1, 2, 3, 5, 8, 9, 17, 20, 40, 65, 130, 300]))
TRUE = RNG.integers(1 + BY**2 // 3)
PRED = np.where(RNG.random(600) < 0.3, RNG.integers(-1, 2 * BY + 1), TRUE)
X = TRUE[:, None] + RNG.normal(size=(600, 2))
GIVEN = {"labels_true": TRUE, "labels_pred": PRED, "by": BY}


def alone(given, group):
    rows = given["by"] == group
    own = {k: v[rows] if np.shape(v)[:1] == rows.shape else v for k, v in given.items()}
    return dm.evaluate(**own | {"by": None})


def as_a_group(report):
    return dict(report) | dict.fromkeys(report.notes, math.nan)


def reopened(report):
    return type(report).from_json(report.to_json())


@pytest.mark.parametrize("max_cells", [10**6, 150], ids=["one table", "one for each shard"])
@pytest.mark.parametrize(
    "choices", [{"noise": ()}, {"noise": -1}, {"noise": 3, "ignore_pred": -1}], ids=str
)
def test_scores_have_the_bits_of_each_group_alone(internals, max_cells, choices):
    internals.set(layer_cells_at_once=16)
    with configured(max_cells=max_cells):
        report = dm.evaluate(**GIVEN, **choices)
    for group, own in report.groups.items():
        expected = alone(GIVEN | choices, group)
        np.testing.assert_equal(dict(own), as_a_group(expected))
        for name in ("notes", "n_rows", "n_dropped", "n_noise", "n_clusters"):
            assert getattr(own, name) == getattr(expected, name)


@pytest.mark.usefixtures("scheduler", "small_blocks")
def test_groups_with_too_many_cells_against_brute_force(tmp_path):
    paths = {name: store(tmp_path / name, labels) for name, labels in GIVEN.items()}
    with configured(max_cells=50):
        first, resumed = (
            dm.evaluate(**paths, noise=(), checkpoint=tmp_path / "saved") for _ in range(2)
        )
    assert first.groups == resumed.groups
    for group in range(5, 11):
        own, brute = first.groups[group], oracles.External(TRUE[group == BY], PRED[group == BY])
        assert dict(own) == same({name: getattr(brute, name)() for name in own})


def test_a_checkpoint_does_not_give_the_scores_of_other_options(tmp_path):
    paths = {name: store(tmp_path / name, v) for name, v in (GIVEN | {"X": X}).items()}
    for choices in (
        {"metrics": "CHI,VMS"},
        {"metrics": "CHI,HS"},
        {"metrics": "CHI,VMS", "options": {"VMS": {"beta": 3}}},
    ):
        report = dm.evaluate(**paths, **choices, checkpoint=tmp_path / "saved")
        assert dict(report.groups[9]) == same(alone(GIVEN | {"X": X} | choices, 9))


@pytest.mark.parametrize("most_cells", [1000, 10])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"labels_pred": pd.Categorical(PRED, np.unique(PRED)[::-1]), "ignore_true": 1},
        {"X": X, "labels_pred": np.char.add("é", PRED.astype(str)), "metrics": "ARI,SI,DBI"},
        {"X": X, "labels_true": None, "singletons_pred": 1, "metrics": "SI"},
        {"metrics": "OF1", "noise": (), "labels_pred": PRED + 1},
    ],
    ids=["plain", "categories", "features", "singletons", "objects"],
)
def test_groups_that_are_saved_briefly_open_as_those_saved_in_full(internals, changes, most_cells):
    internals.set(cells_of_a_saved_group=most_cells)
    report = dm.evaluate(**GIVEN | changes)
    full = reopened(report)
    internals.set(groups_saved_in_full=0)
    text = report.to_json()
    for copy in (dm.Report.from_json(text), pickle.loads(pickle.dumps(report))):
        assert copy.to_json() == text
        assert (copy.to_csv(), repr(copy)) == (full.to_csv(), repr(full))
        for group, own in copy.groups.items():
            assert json.loads(own.to_json()) == json.loads(full.groups[group].to_json())


def test_thousands_of_groups_with_texts_of_their_own():
    rng, by = np.random.default_rng(1), np.arange(20_000) % 5000
    true, pred = (
        np.char.add("id ", (2 * by + rng.integers(2, size=20_000)).astype(str)) for _ in "tp"
    )
    given = {"labels_true": true, "labels_pred": pred, "by": np.char.add('"%s', by.astype(str))}
    report = reopened(dm.evaluate(**given, require="each:ARI>=0"))
    assert list(report.groups) == sorted(set(given["by"]))
    for group in list(report.groups)[::499]:
        own, expected = report.groups[group], alone(given, group)
        np.testing.assert_equal(dict(own), as_a_group(expected))
        assert own.passed == (own["ARI"] >= 0)
        pd.testing.assert_frame_equal(own.clusters(), expected.clusters())


def test_names_that_are_also_fields_of_a_saved_group():
    names = ["group", "n_rows", "details"]
    by, clusterings = np.array(names)[BY % 3], dict(zip(names, (PRED, TRUE, BY), strict=True))
    comparison = dm.compare(labels_true=TRUE, labels_pred=clusterings, by=by)
    assert reopened(comparison).to_csv() == comparison.to_csv()


@pytest.mark.parametrize("field", ["details", "n_rows", "scores"])
def test_a_saved_group_that_lacks_a_field_is_refused(field):
    saved = json.loads(dm.evaluate(**GIVEN).to_json())
    del saved["groups"]["3"][field]
    with pytest.raises(dm.InputError, match="Pass all that to_json"):
        dm.Report.from_json(json.dumps(saved))


def test_some_reports_make_groups_of_their_own():
    groups = dm.evaluate(**GIVEN).groups
    some = dm.Groups({label: groups[label] for label in (9, 7)})
    pd.testing.assert_frame_equal(some.to_frame(), groups.to_frame().loc[[9, 7]])
    assert repr(some[7]) == repr(groups[7])
    assert "worst first" in repr(some)
