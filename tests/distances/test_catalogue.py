"""Distances are found in their folder, and one new file there serves every metric."""

import pickle
import sys

import numpy as np
import pytest

import daskmetrics as dm
from daskmetrics import _distances
from daskmetrics._distances.catalogue import known_names, parse_distance
from tests import oracles

LORENTZIAN = """
import numpy as np

from daskmetrics._distances.base import Distance
from daskmetrics._kernels import Array


class Lorentzian(Distance):
    names = ("lorentzian",)

    def between(self, first: Array, second: Array) -> Array:
        distances: Array = np.log1p(abs(first[:, None] - second)).sum(axis=2)
        return distances
"""
LABELS = np.arange(150) % 4
X = np.random.default_rng(0).normal(size=(150, 3)) + 3 * LABELS[:, None]
MATRIX = np.array([[sum(np.log1p(abs(a - b))) for b in X] for a in X])


@pytest.fixture
def _new_file(tmp_path, monkeypatch):
    (tmp_path / "lorentzian.py").write_text(LORENTZIAN)
    monkeypatch.setattr(_distances, "__path__", [*_distances.__path__, str(tmp_path)])
    known_names.cache_clear()
    yield
    known_names.cache_clear()
    sys.modules.pop(f"{_distances.__name__}.lorentzian", None)
    vars(_distances).pop("lorentzian", None)


@pytest.mark.usefixtures("_new_file", "small_blocks")
def test_a_new_file_serves_the_silhouette_and_dbcv():
    values = dm.silhouette_samples(X, LABELS, metric="lorentzian")
    assert values == pytest.approx(oracles.silhouettes(MATRIX, LABELS), rel=1e-9)
    score = dm.dbcv_score(X, LABELS, metric="lorentzian")
    assert score == pytest.approx(oracles.dbcv(MATRIX, LABELS, 2), rel=1e-9)


@pytest.mark.usefixtures("_new_file")
def test_a_new_file_serves_reports_and_checkpoints(tmp_path):
    for _ in range(2):
        report = dm.evaluate(
            X=X,
            labels_pred=LABELS,
            metrics="silhouette_score",
            distance="lorentzian",
            checkpoint=tmp_path / "checkpoint",
        )
        expected = np.mean(oracles.silhouettes(MATRIX, LABELS))
        assert report["silhouette_score"] == pytest.approx(expected)


@pytest.mark.usefixtures("_new_file")
def test_messages_know_a_new_file():
    with pytest.raises(dm.InputError, match="jensenshannon, lorentzian, mahalanobis"):
        parse_distance("lorenzian", {})
    with pytest.raises(dm.InputError, match="lorentzian distance has no options"):
        parse_distance("lorentzian", {"p": 3})


@pytest.mark.parametrize("metric", [*known_names(), np.dot])
def test_every_distance_can_be_sent_to_workers(metric):
    distance = parse_distance(metric, {})
    assert pickle.loads(pickle.dumps(distance)) == distance


@pytest.mark.parametrize(
    ("metric", "options", "plain"),
    [
        ("l2", {"n_jobs": 2}, "euclidean"),
        ("l2", {"squared": True}, "sqeuclidean"),
        ("euclidean", {"squared": False}, "euclidean"),
        ("minkowski", {}, "euclidean"),
        ("minkowski", {"p": 1}, "manhattan"),
        ("cityblock", {}, "manhattan"),
        ("matching", {}, "hamming"),
    ],
)
def test_other_spellings_give_the_same_distance(metric, options, plain):
    assert parse_distance(metric, options) == parse_distance(plain, {})


@pytest.mark.parametrize("name", ["euclidean", "sqeuclidean", "manhattan", "cosine", "minkowski"])
def test_weights_close_every_fast_route(name):
    distance = parse_distance(name, {"w": [1, 2, 3]})
    assert distance.name == name
    assert distance.kernel_method(n_features=3) is None
    assert not distance.has_dbcv_kernels(by_order=False)
    assert not distance.has_bounds
    assert not distance.has_zones
    assert not distance.follows_from_moments
