"""Inputs on which evaluators go wrong. The values are from exact or 50-digit arithmetic."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import daskmetrics as dm
from tests import oracles
from tests.support import configured

LABELS = np.tile([0, 1, 2], 20)
POINTS = np.array([[(7 * i % 17) / 8 + 2 * (i % 3), (5 * i % 13) / 8] for i in range(60)])
SILHOUETTE, DAVIES_BOULDIN = 0.436963627841652, 0.7233054948680381


@pytest.fixture(autouse=True, params=[None, 2**17], ids=["whole", "blocks"])
def _block_size(request):
    with configured(block_size=request.param):
        yield


def runs(n, length):
    return np.arange(n) // length


def exactly(value):
    return approx(value, rel=1e-12, abs=1e-14)


def test_products_of_pair_counts_may_pass_int64():
    true = np.tile([0, 1, 2], 100_000)
    pred = true.copy()
    pred[::7] = (pred[::7] + 1) % 3
    assert dm.adjusted_rand_score(true, pred) == exactly(0.6326444897551016)


def test_pair_counts_may_pass_int64():
    table = dm.Contingency.from_matrix([[4 * 10**9, 10**9], [10**9, 4 * 10**9]])
    report = dm.evaluate(contingency=table, metrics="all")
    assert table.pair_counts().total == math.comb(10**10, 2)
    assert report["adjusted_rand_score"] == exactly(0.359999999936)
    assert report["mutual_info_score"] == exactly(0.19274475702175742)
    assert not report.notes


def test_a_tiny_class_beside_a_vast_one_keeps_its_digits():
    matrix = [[10**15, 1], [2, 3]]

    def entropy(counts):
        return -sum(Decimal(c) / sum(counts) * (Decimal(c) / sum(counts)).ln() for c in counts)

    with localcontext(prec=50):
        sides = entropy([10**15 + 1, 5]) + entropy([10**15 + 2, 4])
        expected = 2 * (sides - entropy([10**15, 1, 2, 3])) / sides
    report = dm.evaluate(contingency=dm.Contingency.from_matrix(matrix))
    assert report["normalized_mutual_info_score"] == exactly(float(expected))


def test_adjusted_mutual_information_at_its_extremes():
    ami = dm.adjusted_mutual_info_score
    assert ami(runs(600, 3), range(600), average_method="min") == 0
    assert ami(range(500), range(500, 0, -1)) == 1
    assert ami(runs(40_000, 50), runs(40_000, 80)) == exactly(0.8705399804738349)


def test_two_constant_labelings():
    assert dm.normalized_mutual_info_score([3] * 6, [8] * 6) == 1


def test_a_table_too_large_to_be_dense():
    score = dm.adjusted_rand_score(runs(240_000, 2), runs(240_000, 3))
    assert score == exactly(0.4444413579946842)


def test_volumes_with_ids_that_floats_would_merge():
    true = np.repeat(np.array([2**63 + i for i in range(4)], np.uint64), 6).reshape(2, 3, 4)
    pred = np.repeat([2**60 + i for i in range(3)], 8).reshape(2, 3, 4)
    assert dm.split_variation_of_information(true, pred) == exactly(0.4591479170272448)


def test_background_is_ignored_on_one_side_only():
    true, pred = runs(24, 6), runs(24, 4) % 4
    report = dm.evaluate(labels_true=true, labels_pred=pred, ignore_true=[0], metrics="MVI")
    assert report["merge_variation_of_information"] == exactly(0.5283208335737187)
    assert dm.merge_variation_of_information(true, pred, ignore_labels=[0]) == exactly(
        0.5283208335737187
    )


def test_splitting_lowers_recall_and_not_precision():
    assert dm.pair_recall_score(runs(12, 6), runs(12, 2)) == exactly(0.2)
    assert dm.pair_precision_score(runs(12, 6), runs(12, 2)) == 1


def test_unlabelled_rows_are_dropped():
    true = runs(30, 10).astype(float)
    true[::5] = np.nan
    report = dm.evaluate(labels_true=true, labels_pred=runs(30, 8), missing="drop")
    assert report["adjusted_rand_score"] == exactly(0.4159613059250302)


def test_noise_is_left_out_of_the_silhouette():
    X, labels = [*POINTS, (-30, 0), (30, 9), (2, -40)], [*LABELS, -1, -1, -1]
    report = dm.evaluate(X=X, labels_pred=labels, ignore_pred=[-1])
    assert report["silhouette_score"] == exactly(SILHOUETTE)


def test_singletons_and_gaps_among_the_labels():
    assert dm.silhouette_score(np.c_[[0, 2, 3, 8, 20]], [0, 0, 0, 4, 9]) == exactly(0.4075)
    assert dm.calinski_harabasz_score(POINTS, 2 + 5 * LABELS) == exactly(130.7978951045897)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1.7e9), (1, -(2.0**48)), (1e-30, 0), (1e40, 0)])
def test_features_far_from_the_origin_or_from_unit_scale(scale, shift):
    X = POINTS * scale + shift
    assert dm.silhouette_score(X, LABELS) == exactly(SILHOUETTE)
    assert dm.davies_bouldin_score(X, LABELS) == exactly(DAVIES_BOULDIN)


def test_float32_is_summed_in_float64():
    X = np.tile(np.float32(POINTS + 1000), (5000, 1))
    assert dm.davies_bouldin_score(X, np.tile(LABELS, 5000)) == exactly(DAVIES_BOULDIN)


def test_a_sample_keeps_a_small_neighbouring_cluster():
    comb = np.resize(np.arange(9) / 8, 2500)
    X = np.c_[[*comb, *(50 + comb[:2497]), 1.5, 1.625, 1.75]]
    labels = [0] * 2500 + [1] * 2497 + [2] * 3
    assert dm.silhouette_score(X, labels) == exactly(0.8123568926072098)
    for seed in range(5):
        estimate = dm.silhouette_score(X, labels, sample_size=200, random_state=seed)
        assert estimate == approx(0.8123568926072098, abs=0.05)


def test_a_zero_row_is_at_cosine_distance_one_from_all_others():
    X = [[0, 0], [4, 1], [5, 0], [1, 3], [0, 2], [0, 0]]
    assert dm.silhouette_score(X, runs(6, 3), metric="cosine") == exactly(0.2370503543200462)


def test_determinant_ratios_do_not_overflow_with_many_features():
    rng = np.random.default_rng(0)
    X, labels = 100 * rng.standard_normal((600, 150)), np.arange(600) % 3
    oracle = oracles.Internal(X, labels)
    expected = np.linalg.slogdet(oracle.T)[1] - np.linalg.slogdet(oracle.V)[1]
    assert dm.log_det_ratio_index(X, labels) == approx(600 * expected, rel=1e-9)


def test_features_whose_squares_overflow_are_refused():
    with pytest.raises(dm.LimitError, match="Multiply X"):
        dm.silhouette_score(POINTS * 1e200, LABELS)
