"""Calls that between them compile the kernels for the usual types of data."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from daskmetrics._engine.settings import always_compiling
from daskmetrics._evaluate.api import evaluate

_ROWS = 24_000  # enough for every kernel of labels
_WIDE = "int64", "int32"
_NARROW = "int8", "int16", "uint8", "uint16", "uint32", "uint64"


def compile_usual_kernels() -> None:
    rng = np.random.default_rng(0)
    with always_compiling():
        for arguments in itertools.chain(_of_labels(rng), _of_features(rng)):
            evaluate(**arguments, progress=False)


def _of_labels(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    few, many = rng.integers(20, size=_ROWS), rng.integers(_ROWS * 50, size=_ROWS * 25)
    kinds = [*itertools.product(_WIDE, _WIDE), *((kind, kind) for kind in _NARROW)]
    kinds += [*itertools.product(_WIDE, _NARROW[:2]), *itertools.product(_NARROW[:2], _WIDE)]
    for true, pred in [*kinds, ("float64", "float32"), ("str", "str")]:
        labels = {"labels_true": few.astype(true), "labels_pred": few[::-1].astype(pred)}
        yield labels
        if true == pred and not true.startswith(("u", "s")):  # with noise
            yield labels | {"labels_pred": (few % 3 - 1).astype(pred)}
        yield labels | {"ignore_true": labels["labels_true"][:1].tolist()}
    for true, pred in itertools.product(_WIDE, _WIDE):
        labels = {"labels_true": few.astype(true), "labels_pred": few[::-1].astype(pred)}
        yield labels | {"intervals": True}
        yield from (labels | {"by": (few % 3).astype(kind)} for kind in _WIDE)
    for kind, step in itertools.product(_WIDE, (1, 1000)):  # clusters are many, or far apart
        yield {
            "labels_true": (many * step).astype(kind),
            "labels_pred": (many[::-1] % 999 * step).astype(kind),
        }
    yield {"labels_true": many[:_ROWS].astype(str), "labels_pred": few, "metrics": ["AMI", "ACC"]}


def _of_features(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for real, k, distance in itertools.product(
        ("float32", "float64"), (4, 100, 400), ("euclidean", "cosine")
    ):
        labels = rng.integers(k, size=_ROWS)
        X = 3 * rng.standard_normal((k, 64))[labels] + rng.standard_normal((_ROWS, 64))
        given = {"X": X.astype(real), "distance": distance}
        yield given | {"labels_pred": labels}
        if k == 4:  # far from each other, the bounds need float64
            far = {"X": (X + 1e3 * labels[:, None]).astype(real)}
            yield from (
                given | far | {"labels_pred": labels.astype(kind)}
                for kind in (*_WIDE, *_NARROW[:2])
            )
            yield given | {"labels_pred": labels, "tolerance": 0.01, "random_state": 0}
