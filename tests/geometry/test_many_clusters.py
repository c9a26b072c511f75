"""Screens and ranges of means, against brute force on data that is made to mislead them."""

import gc
import weakref
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import daskmetrics as dm
from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels
from daskmetrics._engine.sealing import seal, unseal_shared
from daskmetrics._geometry.means.moments import block_moments
from daskmetrics._geometry.means.screens import Screens
from daskmetrics._kernels.compiler import greatest_byte
from tests.support import (
    INTERNAL,
    cases,
    clustered,
    configured,
    counted,
    reads,
    same,
    store,
    stored_run,
)

N, D, K = 900, 35, 290
RNG = np.random.default_rng(0)
LABELS = RNG.permutation(np.arange(N) % K)
CENTRES, NOISE = RNG.standard_normal((K, D)), RNG.standard_normal((N, D))
BLOBS = CENTRES[LABELS] + NOISE
CENTRED = NOISE - np.array([NOISE[label == LABELS].mean(axis=0) for label in LABELS])
LOPSIDED = np.where(RNG.random(N) < 0.5, 0, LABELS)
DATA = {
    "blobs": (BLOBS, LABELS),
    "ties": (np.eye(D)[LABELS % D] + np.eye(D)[LABELS // D] * 2, LABELS),
    "signs": (np.sign(BLOBS), LABELS),
    "duplicates": (BLOBS[RNG.integers(12, size=N)], LABELS),
    "twin means": (CENTRES[LABELS // 2] + 1e-4 * CENTRES[LABELS] + CENTRED, LABELS),
    "crowds below a byte": (CENTRES[LABELS % 3] + 1e-2 * BLOBS, LABELS),
    "crowds below float32": (CENTRES[LABELS % 3] + 1e-5 * BLOBS, LABELS),
    "huge offset": (BLOBS + 1e11, LABELS),
    "tiny scale": (BLOBS * 1e-55, LABELS),
    "huge scale": (BLOBS * 1e55, LABELS),
    "one great feature": (BLOBS * np.r_[1e4, np.ones(D - 1)], LABELS),
    "one far cluster": (BLOBS + 1e25 * (LABELS == 7)[:, None], LABELS),
    "uneven scales": (BLOBS * 10.0 ** (LABELS % 40 - 20)[:, None], LABELS),
    "uneven radii": (CENTRES[LABELS] + CENTRED * 10.0 ** (LABELS % 7 - 4)[:, None], LABELS),
    "a giant beside single rows": (BLOBS, np.unique(LOPSIDED, return_inverse=True)[1]),
    "zero rows": (BLOBS * (RNG.random((N, 1)) < 0.7), LABELS),
    "float32": ((BLOBS + 100).astype(np.float32), LABELS),
}
every_data = pytest.mark.parametrize("name", DATA)


@pytest.fixture(params=[255, 127, 0], ids=["bytes", "seven bits", "floats"])
def processor(request, internals):
    if request.param > greatest_byte():
        pytest.skip("this processor cannot multiply such bytes")
    internals.set(greatest_byte=request.param)


def silhouettes(X, labels, metric):
    X, sizes, rows = X.astype(float), np.bincount(labels), np.arange(len(X))
    if metric == "cosine":  # by differences, which keep the digits of small angles
        norms = np.linalg.norm(X, axis=1, keepdims=True)
        units = X / np.where(norms > 0, norms, 1)
        distances = np.where(norms * norms.T > 0, cdist(units, units, "sqeuclidean") / 2, 1)
        np.fill_diagonal(distances, 0)
    else:
        distances = cdist(X, X, metric)
    sums = np.array([np.bincount(labels, row) for row in distances])
    inside = sums[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    sums[rows, labels] = np.inf
    outside = (sums / sizes).min(axis=1)
    larger = np.maximum(inside, outside)
    return np.where(sizes[labels] > 1, outside - inside, 0) / np.where(larger > 0, larger, 1)


def exact_means(X, labels):
    """Each mean as a float and what that lacks, and the rows' offsets from their means."""
    exact = [
        [sum(map(Fraction, column)) / len(column) for column in X[labels == j].T.tolist()]
        for j in range(labels.max() + 1)
    ]
    coarse = np.array(exact, float)
    fine = np.array([[mean - Fraction(float(mean)) for mean in row] for row in exact], float)
    return coarse, fine, X - coarse[labels] - fine[labels]


@every_data
@pytest.mark.parametrize("metric", ["cosine", "sqeuclidean"])
def test_each_row_has_the_silhouette_of_brute_force(name, metric, processor):
    X, labels = DATA[name]
    if (name, metric) == ("huge offset", "cosine"):
        X = BLOBS + 1e4  # beyond that, unit rows in float64 lose the angles
    found, known = dm.silhouette_samples(X, labels, metric=metric), silhouettes(X, labels, metric)
    np.testing.assert_allclose(found, known, rtol=np.finfo(found.dtype).eps, atol=1e-9)
    assert dm.silhouette_score(X, labels, metric=metric) == pytest.approx(known.mean(), abs=1e-10)


@every_data
def test_gaps_between_means_are_those_of_brute_force(name, internals):
    X, labels = DATA[name]
    coarse, fine, offsets = exact_means(X, labels)
    gaps = np.linalg.norm((coarse[:, None] - coarse) + (fine[:, None] - fine), axis=2)
    np.fill_diagonal(gaps, np.inf)
    lengths = np.linalg.norm(offsets, axis=1)
    radii = np.bincount(labels, lengths) / np.bincount(labels)
    ratios = (radii[:, None] + radii) / np.where(gaps > 0, gaps, np.inf)
    in_kernels = {(byte, 0) for byte in (greatest_byte(), min(127, greatest_byte()), 0)}
    for byte, in_numpy in {*in_kernels, (0, np.inf)}:
        internals.set(greatest_byte=byte, gap_products_in_numpy=in_numpy)
        assert dm.davies_bouldin_score(X, labels) == pytest.approx(ratios.max(axis=1).mean(), 1e-10)
        if gaps.min() > 0:
            expected = np.mean(lengths**2) / gaps.min() ** 2
            assert dm.xie_beni_index(X, labels) == pytest.approx(expected, rel=1e-10)


@every_data
def test_every_screen_bounds_every_square_from_below(name, processor):
    X, labels = DATA[name]
    moments = block_moments(False, Block(0, Labels(labels), features=X))
    screens, real_types = Screens(moments, moments.variances), []
    offsets = X[:60, None] - moments.centres - moments.residuals
    squares = (offsets**2).sum(axis=2) + moments.variances
    squares[np.arange(60), labels[:60]] = np.inf

    def check(screen, rows):
        floors, _, factor, _ = screen.bound(X[rows], screens.origin, labels[rows].astype(np.int32))
        assert (floors[: len(rows), : moments.k] <= squares[rows] * factor).all()
        real_types.append(screen.real)
        return np.ones(len(rows), bool)

    screens.search(np.arange(60), check)
    assert {*real_types} == {np.float32, np.float64}


@pytest.mark.parametrize(
    ("name", "finest"), [("blobs", np.float32), ("crowds below float32", np.float64)]
)
def test_a_finer_screen_is_built_only_for_data_that_needs_it(name, finest, internals):
    calls = internals.calls("screen_means")
    dm.silhouette_score(*DATA[name], metric="sqeuclidean")
    assert calls[-1][0].real is finest


@pytest.mark.parametrize("name", ["ties", "duplicates", "twin means"])
def test_the_kind_of_screen_changes_no_bit(name, internals):
    X, labels = DATA[name]
    given = {"X": X, "labels_pred": labels, "metrics": ["SI", "DBI"], "distance": "cosine"}
    screened = dm.evaluate(**given)
    internals.set(greatest_byte=0, products_per_gap_task=10**6)
    assert dm.evaluate(**given).clusters().equals(screened.clusters())


def test_sums_of_bytes_are_bounded_for_very_many_features():
    labels = np.arange(520) % 260
    X = np.sign(np.random.default_rng(0).standard_normal((260, 3000)) + 1)[labels]
    X[:260, :100] *= -1
    found = dm.silhouette_samples(X, labels, metric="sqeuclidean")
    np.testing.assert_allclose(found, silhouettes(X, labels, "sqeuclidean"), rtol=0, atol=1e-12)


@cases(["distance"], ["cosine", "euclidean", "manhattan"], on_cluster=[("euclidean",)])
def test_means_in_ranges_give_every_score(scheduler, distance, internals, tmp_path):
    X, _, labels = clustered(400, 5, 30)
    given = {"X": store(tmp_path / "X", X, 100), "labels_pred": labels - 1, "distance": distance}
    metrics = [name for name in INTERNAL if name != "dbcv_score"]
    whole = dm.evaluate(**given, metrics=metrics)
    internals.set(merged_mean_values=60, max_mean_values=100, products_per_gap_task=10**4)
    with configured(block_size=8192, skip=True):
        assert dict(dm.evaluate(**given, metrics=metrics)) == same(whole)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("choice", [{"singletons_pred": 3}, {"noise": 3}, {"ignore_pred": 3}])
def test_ranges_keep_to_the_rules_for_labels(form, choice, internals):
    _, _, labels = clustered(150, 1, 12)
    X = sparse.random(150, 600, 0.03, random_state=0).toarray()
    X[::9] = 0
    given = {"X": form(X), "labels_pred": labels, "distance": "cosine", **choice}
    whole = dm.evaluate(**given)
    internals.set(merged_mean_values=5 * 600)
    with configured(block_size=2**18):
        assert dict(dm.evaluate(**given)) == same(whole)


@pytest.mark.parametrize("name", ["blobs", "uneven radii", "huge offset", "duplicates"])
def test_bounds_without_skews_skip_no_nearest_cluster(name, internals):
    X, labels = DATA[name][0][:, :5], LABELS % 60
    X = X + np.ptp(X) * np.exp(NOISE[:, :1]) * CENTRES[labels, :5]  # each cluster has a long tail
    internals.set(max_mean_values=10)
    with configured(skip=True):
        found = dm.silhouette_samples(X, labels)
    np.testing.assert_allclose(found, silhouettes(X, labels, "euclidean"), rtol=0, atol=1e-8)


def test_each_range_costs_one_more_read(internals, tmp_path):
    X, labels, _ = clustered(200, 4, 12)
    stored = counted(store(tmp_path / "X", X))
    internals.set(merged_mean_values=4 * 4)
    dm.calinski_harabasz_score(stored, labels)
    assert reads(stored) == {1 + 3}


def test_a_checkpoint_has_the_ranges_and_the_passes_that_go_alone(internals, tmp_path):
    given = stored_run(tmp_path, d=4, k=12) | {"distance": "cosine", "checkpoint": tmp_path / "c"}
    internals.set(merged_mean_values=4 * 4)
    first = dm.evaluate(**given)
    internals.forbid_passes()
    assert dict(dm.evaluate(**given)) == dict(first)


def test_a_bad_value_is_named_though_the_first_read_only_counts(internals):
    X, labels, _ = clustered(200, 4, 12)
    X[57, 2] = np.nan
    internals.set(merged_mean_values=4 * 4)
    with pytest.raises(dm.InputError, match="57"):
        dm.calinski_harabasz_score(X, labels)


def test_means_that_no_worker_can_hold_are_refused(internals):
    X, labels, _ = clustered(200, 4, 12)
    internals.set(merged_mean_values=16, max_mean_values=20, held_mean_values=48)
    assert dm.evaluate(X=X, labels_pred=labels).n_rows == 200
    with pytest.raises(dm.LimitError, match="13 clusters with 4 features"):
        dm.evaluate(X=X, labels_pred=np.arange(200) % 13)
    with pytest.raises(dm.LimitError, match="one at a time"):
        dm.compare(X=X, labels_pred={"a": labels, "b": labels[::-1]})


def test_tasks_share_large_work_until_their_worker_drops_it():
    sealed = seal({"means": np.arange(10_000.0)})
    means = weakref.ref(unseal_shared(sealed)["means"])
    assert unseal_shared(sealed)["means"] is means()
    del sealed
    gc.collect()
    assert means() is None
