"""Missing, ignored and noise labels."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests.support import clustered, configured

pytestmark = pytest.mark.usefixtures("small_blocks")
X, TRUE, PRED = clustered()
GAPS = np.arange(200) % 7 == 3


def on_rows(kept):
    report = dm.evaluate(X=X[kept], labels_true=TRUE[kept], labels_pred=PRED[kept], metrics="all")
    return pytest.approx(dict(report))


@pytest.mark.parametrize(
    "labels",
    [
        np.where(GAPS, np.nan, TRUE),
        np.where(GAPS, None, TRUE).tolist(),
        [np.nan if gap else str(label) for gap, label in zip(GAPS, TRUE, strict=True)],
        np.ma.MaskedArray(TRUE, GAPS),
        da.ma.masked_array(da.from_array(TRUE, chunks=70), GAPS),
        pd.Categorical.from_codes(np.where(GAPS, -1, TRUE), list("abcd")),
        pd.Series(pd.arrays.IntegerArray(TRUE, GAPS)),
    ],
    ids=["NaN", "None", "NaN among text", "mask", "lazy mask", "code -1", "NA"],
)
def test_missing_labels_are_refused_or_dropped(labels):
    given = {"X": X, "labels_true": labels, "labels_pred": PRED, "metrics": "all"}
    with pytest.raises(dm.InputError, match=r"labels_true has 29 missing.*row 3 .*missing='drop'"):
        dm.evaluate(**given)
    report = dm.evaluate(**given, missing="drop")
    assert dict(report) == on_rows(~GAPS)
    assert (report.n_rows, report.n_dropped) == (171, 29)
    assert "left out as missing or ignored: 29" in repr(report)


@pytest.mark.usefixtures("scheduler")
def test_ignored_labels_leave_out_rows_for_every_metric():
    kept = (TRUE != 0) & (PRED != 1) & (PRED != 2)
    spoilt = np.where(kept[:, None], X, np.nan)
    given = {"X": spoilt, "labels_true": TRUE, "labels_pred": PRED - 2, "metrics": "all"}
    report = dm.evaluate(**given, ignore_true=0, ignore_pred=[-1, 0, 10**30], noise=())
    assert dict(report) == on_rows(kept)
    assert report.n_dropped == (~kept).sum()


def test_in_plain_functions_noise_is_a_cluster_unless_ignored():
    assert dm.evaluate(X=X, labels_pred=PRED - 1).n_dropped == 0


def test_dropping_in_the_compiled_paths():
    _, true, pred = clustered(100_000, 1, 30)
    gaps = np.random.default_rng(0).random(100_000) < 0.3
    kept = ~gaps & (pred != 3)
    with configured(block_size=2**20):
        table = dm.contingency(np.where(gaps, np.nan, true), pred, missing="drop", ignore_pred=[3])
    assert table == dm.contingency(true[kept], pred[kept])


def test_nothing_left_is_an_error():
    with pytest.raises(dm.InputError, match="200 were left out"):
        dm.evaluate(X=X, labels_true=TRUE, labels_pred=PRED, ignore_true=range(4))


@pytest.mark.parametrize("label", [3, 3.0, "3", "3.0", np.array(3), np.array([3])], ids=repr)
def test_any_spelling_of_a_number_is_ignored(label):
    assert dm.contingency(TRUE, PRED, ignore_true=label).true_labels.tolist() == [0, 1, 2]


def test_ignoring_text_that_no_row_has_is_an_error_if_it_looks_misspelt():
    with pytest.raises(dm.InputError, match="'Noise', but some have 'noise'"):
        dm.contingency([1, 2], ["a", "noise"], ignore_pred="Noise")
    with pytest.warns(dm.DataWarning, match="'CD8 T cell'"):
        dm.contingency([1, 2], ["a", "CD4 T cell"], ignore_pred="CD8 T cell")


def test_empty_text_is_missing_unless_it_is_listed():
    given = {"labels_true": ["a", "a", "", "b"], "labels_pred": [1, 1, 2, 2]}
    with pytest.raises(dm.InputError, match="labels_true has 1 missing label"):
        dm.evaluate(**given)
    for how, n_rows in (
        ({"missing": "drop"}, 3),
        ({"ignore_true": ""}, 3),
        ({"missing": "singleton"}, 4),
    ):
        report = dm.evaluate(**given, **how)
        assert (report["ARI"], report.n_rows) == (
            1 if n_rows == 3 else pytest.approx(4 / 7),
            n_rows,
        )


@pytest.mark.parametrize("metric", ["ARI", "SI"])
def test_each_text_to_ignore_is_looked_for_on_its_own_side(metric):
    names = np.array(["a", "b", "c", "noise", "doublet"])
    given = {"X": X, "labels_true": names[TRUE], "labels_pred": names[PRED], "metrics": metric}
    with pytest.raises(dm.InputError, match="'Doublet'"):
        dm.evaluate(**given, ignore_pred=["noise", "Doublet"])
    with pytest.warns(dm.DataWarning, match="'doublet'"):
        dm.evaluate(**given, ignore_pred="noise", ignore_true="doublet")
    with warnings.catch_warnings(action="error", category=dm.DataWarning):
        dm.evaluate(**given, ignore_pred="doublet", ignore_true="noise")
