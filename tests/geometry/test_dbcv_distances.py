"""DBCV by other distances than the Euclidean one."""

import numpy as np
import pytest
from hdbscan.validity import validity_index
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist, squareform

import daskmetrics as dm
from tests import oracles
from tests.geometry.test_dbcv import scattered
from tests.support import configured, store

X, LABELS = scattered(2, d=5)
D = cdist(X, X, "cityblock")


def same(value):
    return pytest.approx(value, rel=1e-9, abs=1e-11)


@given(
    st.integers(0, 10**6),
    st.sampled_from(["cityblock", "cosine", "canberra", "seuclidean", "mahalanobis"]),
    st.integers(3, 50),
)
def test_features_and_their_matrix_against_brute_force(seed, metric, k):
    X, labels = scattered(seed, d=5, k=k)
    matrix = squareform(pdist(X, metric))
    expected = same(oracles.dbcv(matrix, labels, 2))
    assert dm.dbcv_score(X, labels, metric=metric) == expected
    assert dm.dbcv_score(matrix, labels, metric="precomputed") == expected


@pytest.mark.parametrize("metric", ["cityblock", "sqeuclidean", "chebyshev"])
def test_the_order_of_rows_gives_the_value_of_hdbscan(metric):
    expected = pytest.approx(validity_index(X, LABELS, metric), abs=1e-6)
    assert dm.dbcv_score(X, LABELS, ties="order", metric=metric) == expected
    matrix = cdist(X, X, metric)
    assert dm.dbcv_score(matrix, LABELS, -1, "order", "precomputed", dimension=5) == expected
    with pytest.raises(dm.InputError, match="the option dimension"):
        dm.dbcv_score(matrix, LABELS, ties="order", metric="precomputed")


@pytest.mark.parametrize("features", [X, X[:, :2], X.round()], ids=["any", "plane", "grid"])
def test_squared_distances_and_their_dimension_give_the_euclidean_score(features):
    squares, d = cdist(features, features, "sqeuclidean"), features.shape[1]
    found = dm.dbcv_score(squares, LABELS, metric="precomputed", dimension=None if d == 2 else d)
    assert found == same(dm.dbcv_score(features, LABELS))


@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "hamming"])
@pytest.mark.parametrize("seed", range(4))
def test_ties_on_a_grid_depend_on_neither_the_order_nor_the_form(metric, seed):
    X, labels = scattered(seed, d=4)
    X, order = X.round(), np.random.default_rng(seed).permutation(120)
    score, matrix = dm.dbcv_score(X, labels, metric=metric), cdist(X, X, metric)
    assert dm.dbcv_score(X[order], labels[order], metric=metric) == score
    assert dm.dbcv_score(X[order] / 10, labels[order], metric=metric) == same(score)
    shuffled = matrix[np.ix_(order, order)]
    assert dm.dbcv_score(shuffled, labels[order], metric="precomputed") == same(score)


def test_options_callables_and_sparse_features():
    expected = same(oracles.dbcv(cdist(X, X, "minkowski", p=3), LABELS, 2))
    assert dm.dbcv_score(X, LABELS, metric="minkowski", p=3) == expected
    wide = csr_array(np.pad(X, ((0, 0), (0, 600))))
    assert dm.dbcv_score(wide, LABELS, metric="minkowski", p=3) == expected
    assert dm.dbcv_score(wide, LABELS, metric="cosine") == same(
        dm.dbcv_score(X, LABELS, metric="cosine")
    )

    def skipping_gaps(a, b, p):
        return np.nansum(abs(a - b) ** p) ** (1 / p)

    gapped = np.c_[X, np.full(120, np.nan)]
    assert dm.dbcv_score(gapped, LABELS, metric=skipping_gaps, p=3) == expected


def test_cosines_of_zero_rows_and_of_rows_with_one_direction():
    features, labels = X.copy(), LABELS.copy()
    features[100:110], labels[100:110] = features[:10], labels[:10]
    matrix = cdist(features, features, "cosine")
    matrix[matrix < 1e-12] = 0
    features[100:110] *= 3.7
    features[50], matrix[50], matrix[:, 50], matrix[50, 50] = 0, 1, 1, 0
    assert dm.dbcv_score(features, labels, metric="cosine") == same(oracles.dbcv(matrix, labels, 2))


@pytest.mark.usefixtures("scheduler")
@pytest.mark.parametrize(
    ("data", "distance"), [(X, "manhattan"), (D, "precomputed")], ids=["X", "D"]
)
def test_many_blocks_and_shards_with_a_plan_and_a_checkpoint(data, distance, tmp_path, internals):
    internals.set(dbcv_band_seconds=1e-12)
    paths = {"X": store(tmp_path / "X", data, 20), "labels_pred": store(tmp_path / "y", LABELS, 20)}
    given = paths | {"metrics": "DBCV", "distance": distance, "singletons_pred": -1}
    with configured(block_size=2000):
        report = dm.evaluate(**given, checkpoint=tmp_path / "saved")
        assert [", ".join(step.stages) for step in dm.plan(**given).passes] == list(report.timings)
        internals.forbid_passes()
        assert dm.evaluate(**given, checkpoint=tmp_path / "saved") == report
    assert report["DBCV"] == same(oracles.dbcv(D, LABELS, 2))


@pytest.mark.parametrize("ties", ["density", "order"])
def test_clusters_of_many_tiles(ties, internals):
    expected = dm.dbcv_score(X, LABELS, ties=ties, metric="manhattan")
    internals.set(dbcv_rows_of_one_tile=5, dbcv_tile_side=7)
    assert dm.dbcv_score(X, LABELS, ties=ties, metric="manhattan") == expected


@pytest.mark.parametrize("longest", [10, 1000], ids=["large", "small"])
@pytest.mark.parametrize(
    ("data", "distance"), [(X, "manhattan"), (D, "precomputed")], ids=["X", "D"]
)
def test_groups_and_ignored_rows(data, distance, longest, internals):
    internals.set(rows_of_a_gathered_group=longest)
    by, kept = np.arange(120) % 2, LABELS != 3
    rules = {"by": by, "ignore_pred": 3, "singletons_pred": -1}
    report = dm.evaluate(X=data, labels_pred=LABELS, metrics="DBCV", distance=distance, **rules)
    for found, rows in (report, kept), (report.groups[1], kept & (by == 1)):
        assert found["DBCV"] == same(oracles.dbcv(D[np.ix_(rows, rows)], LABELS[rows], 2))


@pytest.mark.parametrize(
    ("data", "metric", "words"),
    [
        (X, "precomputed", "must be square"),
        (1 + D, "precomputed", "non-zero diagonal"),
        (-D, "precomputed", "not negative"),
        (np.triu(D), "precomputed", "symmetric"),
        (np.where(LABELS[:, None] == LABELS, D, np.nan), "precomputed", "is nan"),
        (np.where(LABELS[:, None] == 2, 1.0, X), "correlation", "correlation distance .* is nan"),
        (np.where(np.arange(120)[:, None] == LABELS.argmax(), np.nan, X), "l1", "X holds NaN"),
    ],
)
def test_distances_that_are_none(data, metric, words):
    with pytest.raises(dm.InputError, match=words):
        dm.dbcv_score(data, LABELS, metric=metric)


def test_the_limit_counts_the_pairs_between_clusters():
    labels = np.arange(1000) // 10
    with configured(max_distances=1e5), pytest.raises(dm.LimitError, match="5e\\+05 distances"):
        dm.dbcv_score(np.arange(1000.0)[:, None], labels, metric="manhattan")
