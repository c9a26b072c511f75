"""Inputs whose chunks cross the blocks."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import daskmetrics as dm
from tests.support import clustered, configured, counted, reads, store

pytestmark = pytest.mark.usefixtures("scheduler")


def cells(table):
    matrix = table.to_sparse().todok()
    return {(table.true_labels[i], table.pred_labels[j]): n for (i, j), n in matrix.items()}


@pytest.mark.once_on_cluster
@pytest.mark.parametrize("kind", ["integers", "floats with gaps", "text"])
@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
def test_crossing_volumes_are_decoded_once(tmp_path, kind):
    true, pred = np.random.default_rng(0).integers(9, size=(2, 23, 24, 25))
    stored = {"floats with gaps": np.where(pred, pred, np.nan), "text": pred.astype("U1")}
    planes = counted(store(tmp_path / "a", true, chunks=(1, 24, 25)))
    walls = counted(store(tmp_path / "b", stored.get(kind, pred), chunks=(23, 24, 1)))
    with configured(block_size=16_000 if kind == "text" else 4096):
        found = dm.contingency(planes, walls, missing="drop")
    pairs = zip(true.ravel().tolist(), stored.get(kind, pred).ravel().tolist(), strict=True)
    assert cells(found) == Counter(pair for pair in pairs if pair[1] == pair[1])
    assert reads(planes) == reads(walls) == {1}


@pytest.mark.usefixtures("small_blocks")
def test_features_stored_by_column_are_decoded_once_a_pass_or_once_a_wave(tmp_path, internals):
    X, _, labels = clustered(1500, 5)
    given, reports = {"labels_pred": labels, "metrics": ["CHI", "DBI"]}, []
    for waves in (1, 3):
        internals.set(shared_bytes=X.nbytes // waves + 2000)
        columns = counted(store(tmp_path / f"X{waves}", X, chunks=(1500, 1)))
        planned = sum(step.n_bytes for step in dm.plan(X=columns, **given).passes)
        reports.append(dm.evaluate(X=columns, **given))
        (times,) = reads(columns)
        assert 2 * waves <= times <= 2 * waves + (2 if waves > 1 else 0)
        assert planned == times * X.nbytes + 2 * labels.nbytes
    assert reports[0] == reports[1]
    assert dict(reports[0]) == pytest.approx(dict(dm.evaluate(X=X, **given)))


@pytest.mark.usefixtures("small_blocks")
def test_an_absent_chunk_is_counted_once(tmp_path):
    X, _, labels = clustered(1500, 5)
    path = store(tmp_path / "X", X, chunks=(1500, 1))
    (tmp_path / "X/c/0/3").unlink()
    report = dm.evaluate(X=path, labels_pred=labels, metrics="CHI", allow_absent="X")
    assert report.absent_chunks == {path: 1}
    X[:, 3] = 0
    assert report["calinski_harabasz_score"] == pytest.approx(dm.calinski_harabasz_score(X, labels))


@pytest.mark.usefixtures("small_blocks")
def test_blocks_join_row_groups_with_different_labels_and_gaps(tmp_path):
    rows = np.arange(12_000)
    names = [None if row % 11 == 0 or 4000 <= row < 8000 else f"c{row // 900}" for row in rows]
    pd.DataFrame({"a": names}).to_parquet(tmp_path / "a.parquet", row_group_size=4000)
    found = dm.contingency(f"{tmp_path}/a.parquet#a", rows % 3, missing="drop")
    assert cells(found) == Counter((name, row % 3) for row, name in enumerate(names) if name)
