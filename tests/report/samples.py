"""Results with long names that differ only in the middle."""

from functools import cache
from itertools import product

import numpy as np

import daskmetrics as dm

CELLS = [
    f"CD{marker}-positive, alpha-beta {kind} T cell ({tissue}, donor {donor})"
    for marker, kind, tissue, donor in product(
        (4, 8),
        ("memory", "cytotoxic", "naive", "regulatory", "effector memory"),
        ("lung", "liver", "blood", "spleen", "bone marrow"),
        range(1, 7),
    )
]
FUSED = [f"CD4-positive, alpha-beta {k} T cell (lung, donor 1)" for k in ("memory", "cytotoxic")]
PATHS = [
    f"results/pbmc_2026/leiden_nn{neighbours}_res{resolution}/cluster_labels.npy"
    for neighbours, resolution in product((15, 30, 50), (0.25, 0.5, 1.0, 2.0))
]


def atlas():
    """300 classes, of which two small ones are fused and a third is split."""
    codes = np.repeat(np.arange(300), 20 + np.arange(300) // 10)
    true = np.array(CELLS, object)[codes]
    pred = np.where(true == FUSED[1], FUSED[0], true)
    pred[np.flatnonzero(codes == 7)[:6]] = CELLS[8]
    X = np.random.default_rng(0).normal(size=(len(codes), 2)) + np.c_[codes % 20, codes // 20] * 6
    return {"labels_true": true, "labels_pred": pred, "X": X}


@cache
def report():
    given = atlas()
    sites = [f"University Hospital, ward {i}, second floor, east wing" for i in range(30)]
    by = np.resize(sites, len(given["X"]))
    metrics = ["ARI", "NMI", "silhouette_score"]
    return dm.evaluate(**given, by=by, metrics=metrics, require="ARI>=0.999", examples=2)


def runs():
    rng, true = np.random.default_rng(0), np.arange(1200) % 6
    noise = dict(zip(PATHS, rng.permutation(12) / 30 + 0.05, strict=True))
    return true, {
        path: np.where(rng.random(1200) < share, rng.integers(7, size=1200), true)
        for path, share in noise.items()
    }


@cache
def comparison():
    true, labels = runs()
    by = np.arange(1200) // 400
    return dm.compare(
        labels_true=true, labels_pred=labels, by=by, intervals=True, metrics=["ARI", "NMI"]
    )


COUNTRIES = [a + b for a, b in zip("ABCCDDEFFGIIIJNNPPSU", "TEHZEKSIRBENTPLOLTES", strict=True)]


def failed_night(history):
    """IN is always low. On the fifth night SE falls, and alone misses its gate."""
    rng, by = np.random.default_rng(0), np.repeat(COUNTRIES, 1000)
    true, draws, other = (
        rng.integers(8, size=20_000),
        rng.random(20_000),
        rng.integers(8, size=20_000),
    )
    wrong = np.repeat(np.linspace(0.05, 0.1, 20), 1000)
    wrong[by == "IN"], wrong[by == "SE"] = 0.3, 0.025
    for night in range(5):
        share = wrong + 0.001 * (night % 2) + 0.035 * (night == 4) * (by == "SE")
        given = {"labels_true": true, "labels_pred": np.where(draws < share, other, true), "by": by}
        last = dm.evaluate(**given, history=history, require="each:ARI>=baseline-0.02")
    return last


def images():
    """13 images of 16 squares. Each lacks one, and every second has a speck that is none."""
    tile = np.pad(np.ones((4, 4), int), 2)
    true = np.stack([np.kron(np.arange(1, 17).reshape(4, 4), tile)] * 13)
    pred = np.where((true == 0) | (true == np.arange(1, 14)[:, None, None]), 0, true + 20)
    pred[::2, 7:9, 7:9] = 99
    return true, pred
