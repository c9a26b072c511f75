"""A small job in NumPy gives what the kernels give."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import daskmetrics as dm
from daskmetrics._core.texts import Texts
from daskmetrics._distances.euclidean import EUCLIDEAN
from daskmetrics._kernels.compiler import preferring_numpy
from tests.support import clustered, configured


def awkward(kind):
    X, labels, _ = clustered(700, 9, 5)
    rng = np.random.default_rng(1)
    return {
        "plain": (X, labels),
        "far from the origin": (X + 1e9, labels),
        "far apart": (X + 1e7 * labels[:, None], labels),
        "tiny": (X * 1e-40, labels),
        "repeated rows": (X[rng.integers(4, size=700)], labels),
        "rows of zeros": (X * (rng.random((700, 1)) < 0.9), labels),
        "ties": (rng.integers(2, size=(700, 1)) * 1.0, labels),
        "equal means": (np.vstack([X, -X]), np.tile(labels, 2)),
        "many clusters": (X, np.arange(700) % 300),
        "two scales": (X * 1e-5 + np.arange(700)[:, None] % 2, np.arange(700) % 100),
    }[kind]


@pytest.mark.parametrize("block_size", [None, 20_000])
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "far from the origin",
        "far apart",
        "tiny",
        "repeated rows",
        "rows of zeros",
        "ties",
        "equal means",
        "many clusters",
        "two scales",
    ],
)
def test_scores_and_rows(kind, distance, block_size):
    X, labels = awkward(kind)
    if distance == "cosine" and kind.startswith("far"):
        X = X - X[0] / 1.001  # else the angles themselves are lost in rounding
    found = []
    for compiles in (True, False):
        with configured(compile=compiles, block_size=block_size):
            report = dm.evaluate(X=X, labels_pred=labels, distance=distance)
            found.append([*report.values(), *dm.silhouette_samples(X, labels, metric=distance)])
    assert found[1] == pytest.approx(found[0], rel=1e-7, abs=1e-7, nan_ok=True)


@pytest.mark.parametrize("spread", [1, 1e3, 1e8])
def test_products_keep_the_digits_of_short_distances(spread):
    X, labels, _ = clustered(300, 20, 3)
    X += spread * labels[:, None]
    np.testing.assert_allclose(EUCLIDEAN.tile(X[:200], X[100:]), cdist(X[:200], X[100:]), 1e-10)


@given(st.lists(st.text(max_size=20), max_size=30), st.booleans())
def test_texts(names, collide):
    found = []
    for in_numpy in (True, False):
        with preferring_numpy(in_numpy):
            texts = Texts.of(names + names[::2])
            hashes = texts.hashes % 2 if collide else texts.hashes
            vocabulary, codes = Texts(hashes, texts.offsets, texts.data).encode()
            found.append((texts.hashes.tolist(), vocabulary.tolist(), codes.tolist()))
    assert found[0] == found[1]
