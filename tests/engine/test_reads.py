"""How often the data is read."""

import dask.array as da
import numpy as np
import pytest

import daskmetrics as dm
from tests.support import counted, reads, store, stored_run

pytestmark = pytest.mark.usefixtures("small_blocks")


@pytest.mark.usefixtures("scheduler")
def test_all_external_metrics_read_each_chunk_once(tmp_path):
    true = counted(store(tmp_path / "true", np.arange(900) % 7, 30))
    pred = counted(store(tmp_path / "pred", np.arange(900) % 5, 45))
    report = dm.evaluate(labels_true=true, labels_pred=pred, metrics="all")
    report.clusters(), report.classes(), report.to_html()
    assert reads(true) == reads(pred) == {1}


@pytest.mark.parametrize(("metrics", "passes"), [(["ARI", "CHI", "RSI"], 1), (["DBI", "DRI"], 2)])
def test_metrics_share_their_passes(tmp_path, metrics, passes):
    given = {name: counted(path) for name, path in stored_run(tmp_path).items()}
    dm.evaluate(**given, metrics=metrics)
    assert reads(given["X"]) == {passes}


@pytest.mark.usefixtures("scheduler")
def test_compare_reads_the_truth_and_features_once_per_stage(tmp_path):
    X, true, _ = map(counted, stored_run(tmp_path).values())
    preds = {k: counted(store(tmp_path / str(k), np.arange(200) % k)) for k in (2, 3, 4)}
    dm.compare(labels_pred=preds, labels_true=true, X=X, metrics=["ARI", "CHI", "DBI"])
    assert (reads(true), reads(X), reads(preds[3])) == ({1}, {2}, {2})


def test_a_dask_arrays_blocks_are_computed_once():
    computed = []

    def note(block):
        computed.extend(block[:1])
        return block % 5

    labels = da.arange(1000, chunks=100).map_blocks(note, meta=np.empty(0, int))
    dm.evaluate(labels_true=labels, labels_pred=np.arange(1000) % 3, metrics="all")
    assert sorted(computed) == list(range(0, 1000, 100))
