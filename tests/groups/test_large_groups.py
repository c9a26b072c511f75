"""Groups that stay where they are, and are cut out of each block."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics

import daskmetrics as dm
from tests.support import cases, clustered, configured, counted, reads, same, store

N = 600
X, TRUE, PRED = clustered(N, 3, 3)
MIXED = np.random.default_rng(1).integers(5, size=N)
ORDERS = {"interleaved": MIXED, "sorted": np.sort(MIXED), "texts": np.array(list("edcba"))[MIXED]}
WIDE = sparse.hstack([sparse.csr_array(X), sparse.csr_array((N, 600))], format="csr")


@pytest.fixture(autouse=True)
def large(internals):
    internals.set(rows_of_a_gathered_group=10)
    with configured(block_size=8000):
        yield


@cases(["order"], ORDERS, on_cluster=[("interleaved",)])
def test_centroid_metrics_take_one_more_set_of_reads(scheduler, tmp_path, order):
    by, stored = ORDERS[order], counted(store(tmp_path / "X", X, 100))
    report = dm.evaluate(X=stored, labels_pred=PRED, by=by, metrics="CHI,DBI")
    assert reads(stored) == {4}
    assert len(report.groups) == 5
    for group, own in report.groups.items():
        rows = X[by == group], PRED[by == group]
        assert own["CHI"] == pytest.approx(metrics.calinski_harabasz_score(*rows))
        assert own["DBI"] == pytest.approx(metrics.davies_bouldin_score(*rows))


@pytest.mark.parametrize("order", ["interleaved", "sorted"])
@pytest.mark.parametrize(
    ("features", "choices"),
    [
        (X, {"metrics": "SI,DBCV,DI"}),
        (X, {"metrics": "DBCV", "distance": "manhattan"}),
        (X, {"metrics": "SI", "sample_size": 50, "random_state": 0}),
        (WIDE, {"metrics": "SI,CHI", "distance": "cosine"}),
        (cdist(X, X), {"metrics": "SI,DBCV", "distance": "precomputed"}),
    ],
    ids=["pairs", "tiles", "sample", "sparse", "matrix"],
)
def test_rows_keep_their_numbers(order, features, choices):
    by, pred = ORDERS[order], PRED - (np.arange(N) % 17 == 0) * (PRED + 1)
    with configured(block_size=8000 * (1 if features.shape[1] != N else 50)):
        report = dm.evaluate(X=features, labels_pred=pred, by=by, **choices)
    for group, own in report.groups.items():
        rows = np.flatnonzero(by == group)
        part = features[rows][:, rows] if features.shape[1] == N else features[rows]
        assert dict(own) == same(dm.evaluate(X=part, labels_pred=pred[rows], **choices))


def test_each_row_is_shown_to_one_group(internals):
    seen = []

    def visit(original, reader, index, pieces, visitors, *more):
        def noting(leaf):
            return lambda block: (seen.append(len(block.pred.keys)), leaf(block))[1]

        parts = {place: (key, noting(leaf)) for place, (key, leaf) in visitors.items()}
        return original(reader, index, pieces, parts if reader.maker.views else visitors, *more)

    internals.around("read_block", visit)
    dm.evaluate(X=X, labels_pred=PRED, by=MIXED, metrics="CHI")
    assert sum(seen) == N


def test_blocks_in_which_no_row_has_a_group():
    by = np.where(np.arange(N) < 300, np.nan, MIXED % 2)
    report = dm.evaluate(X=X, labels_pred=PRED, by=by, metrics="CHI", missing="drop")
    expected = metrics.calinski_harabasz_score(X[by == 1], PRED[by == 1])
    assert report.groups[1]["CHI"] == pytest.approx(expected)
