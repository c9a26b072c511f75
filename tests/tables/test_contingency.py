import zipfile

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests import oracles
from tests.support import ROOT, clustered

_, TRUE, PRED = clustered(90)


def test_pair_counts_are_python_ints():
    oracle, pairs = oracles.External(TRUE, PRED), dm.contingency(TRUE, PRED).pair_counts()
    assert pairs == (oracle.yy, oracle.yn, oracle.ny, oracle.nn)
    assert {type(count) for count in pairs} == {int}


def test_tables_add_by_label_value():
    true, pred = np.array(list("dcba"))[np.sort(TRUE)], PRED - 2
    parts = [dm.contingency(true[rows], pred[rows]) for rows in np.split(np.arange(90), [0, 30])]
    assert parts[2] + parts[1] == sum(parts) == dm.contingency(true, pred)
    report = dm.evaluate(contingency=sum(parts), metrics="all")
    assert report == dm.evaluate(labels_true=true, labels_pred=pred, metrics="all")


def test_signed_and_unsigned_ids_add_without_passing_through_floats():
    large = dm.contingency(np.array([2**64 - 1, 2**64 - 2], np.uint64), [0, 0])
    total = large + dm.contingency([-1], [0])
    assert total.true_labels.tolist() == [-1, 2**64 - 2, 2**64 - 1]


def test_text_and_numbers_do_not_add():
    with pytest.raises(dm.InputError, match="text"):
        dm.contingency(["1"], [1]) + dm.contingency([1], [1])


def test_a_matrix_may_be_a_crosstab_and_have_empty_rows():
    assert dm.Contingency.from_matrix(pd.crosstab(TRUE * 3, PRED)) == dm.contingency(TRUE * 3, PRED)
    assert dm.Contingency.from_matrix([[0, 0], [0, 2.0]]) == dm.contingency([1, 1], [1, 1])


@pytest.mark.parametrize("matrix", [[1, 2], [[-1]], [[0.5]], [[np.nan]], [["a"]], [[2**63]]])
def test_a_matrix_must_hold_counts(matrix):
    with pytest.raises(dm.InputError, match="contingency"):
        dm.Contingency.from_matrix(matrix)


@pytest.mark.parametrize(
    "labels", [["é", " ", "a\0"], [True, False, True], [-1, 2**64 - 1, 3], [2**70, 1, 1], []]
)
def test_saving_and_loading(tmp_path, labels):
    table = dm.contingency(labels, labels[::-1])
    table.save(tmp_path / "table")
    loaded = dm.Contingency.load(tmp_path / "table")
    assert loaded == table
    assert loaded.true_labels.tolist() == sorted(set(labels))
    assert [path.name for path in tmp_path.iterdir()] == ["table"]


def test_format_3_opens_with_its_fractions():
    table = dm.Contingency.load(ROOT / "tests/formats/contingency-3.npz")
    assert table.to_sparse().toarray().tolist() == [[0.75, 0], [2, 1.5]]
    # (0.75² + 2² + 1.5² − (0.5² + 0.25² + 2 + 1.5)) / 2
    assert table.pair_counts().yy == 1.5


def test_format_2_opens_with_its_unmatched_rows():
    table = dm.Contingency.load(ROOT / "tests/formats/contingency-2.npz")
    assert table.pred_labels.tolist() == ["(unmatched) 1", "(unmatched) 2", "x"]
    assert table.pair_counts() == (1, 1, 0, 4)


def test_format_1_opens():
    table = dm.Contingency.load(ROOT / "tests/formats/contingency-1.npz")
    assert table.true_labels.tolist() == ["cat", "犬"]
    assert table.pred_labels.tolist() == [-1, 2**63]
    assert table.to_sparse().toarray().tolist() == [[10**10, 0], [1, 2]]


def test_damaged_pickled_and_later_files_are_refused(tmp_path):
    path = tmp_path / "table.npz"
    dm.contingency(TRUE, PRED).save(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(dm.DamagedDataError, match="not a whole table"):
        dm.Contingency.load(path)
    np.savez(path, header=np.array([zipfile.ZipInfo()], object))
    with pytest.raises(dm.DamagedDataError):
        dm.Contingency.load(path)
    header = b'{"format": "daskmetrics-contingency", "format_version": 99}'
    np.savez(path, header=np.frombuffer(header, np.uint8))
    with pytest.raises(dm.InputError, match="Upgrade"):
        dm.Contingency.load(path)
    with pytest.raises(FileNotFoundError):
        dm.Contingency.load(tmp_path / "absent")
