"""Merged tables and moments, for any cut and grouping, against brute force."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels
from daskmetrics._core.table import merge_tables, tabulate
from daskmetrics._geometry.means.moments import block_moments, merge_moments
from tests.support import clustered

cuts = st.lists(st.integers(0, 60), min_size=2, max_size=2).map(sorted)


def groupings(make, merge, first, second):
    a, b, c = (make(slice(*ends)) for ends in ((0, first), (first, second), (second, None)))
    nothing = make(slice(0, 0))
    return merge([merge([a, b]), c]), merge([a, merge([b, c])]), merge([nothing, a, b, c, nothing])


def cells(table):
    labels = table.true_labels[table.rows].tolist(), table.pred_labels[table.columns].tolist()
    return dict(zip(zip(*labels, strict=True), table.counts.tolist(), strict=True))


@given(st.integers(0, 1000), cuts)
def test_tables_merge(seed, cuts):
    _, true, pred = clustered(60, k=9, seed=seed)

    def make(rows):
        return tabulate(Labels(true[rows]), Labels(pred[rows]))

    for merged in groupings(make, merge_tables, *cuts):
        assert cells(merged) == Counter(zip(true.tolist(), pred.tolist(), strict=True))


@given(st.integers(0, 1000), cuts)
def test_moments_merge(seed, cuts):
    X, labels, _ = clustered(60, k=9, seed=seed)

    def make(rows):
        return block_moments(False, Block(0, Labels(labels[rows]), features=X[rows]))

    groups = [X[labels == label] for label in range(9)]
    for merged in groupings(make, merge_moments, *cuts):
        assert merged.sizes.tolist() == list(map(len, groups))
        np.testing.assert_allclose(merged.centres, [group.mean(axis=0) for group in groups])
        np.testing.assert_allclose(merged.variances, [g.var(axis=0).sum() for g in groups])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("ids", ["narrow", "ends", "wide", "scattered", "one stray"])
def test_the_compiled_counts_are_right_for_any_range_of_ids(dtype, ids):
    rng, limits, n = np.random.default_rng(0), np.iinfo(dtype), 45_000
    if ids in ("wide", "scattered"):
        low = max(limits.min, limits.max - 2**31) if ids == "wide" else limits.min
        true, pred = rng.integers(low, limits.max, (2, n), dtype)
    else:
        pool = [limits.min, limits.max] if ids == "ends" else [limits.max - 1, limits.max]
        true, pred = rng.choice(np.array(pool, dtype), (2, n))
    if ids == "one stray":
        true[1] = limits.min
    keep = rng.random(n) < 0.9
    keep[1] = True
    halves = slice(0, n // 2), slice(n // 2, n)
    table = merge_tables([tabulate(Labels(true[s]), Labels(pred[s]), keep[s]) for s in halves])
    assert cells(table) == Counter(zip(true[keep].tolist(), pred[keep].tolist(), strict=True))
