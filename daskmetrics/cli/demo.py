"""The data that `daskmetrics demo` scores."""

from pathlib import Path

import numpy as np

from daskmetrics._io.zarr.output import write_arrays


def write_demo(store: Path) -> None:
    """Eight blobs, and a clustering that merges two, splits one and misplaces a few rows."""
    rng = np.random.default_rng(0)
    n, k, d = 100_000, 8, 16
    truth = rng.integers(k, size=n, dtype=np.int32)
    offsets = rng.standard_normal((n, d), np.float32)
    X = 2 * rng.standard_normal((k, d), np.float32)[truth] + offsets
    pred = np.where(truth == 7, 6, truth)
    pred[(truth == 0) & (offsets[:, 0] > 0)] = 7
    misplaced = rng.random(n) < 0.02
    pred[misplaced] = rng.integers(k, size=misplaced.sum())
    write_arrays(store, {"truth": truth, "pred": pred, "X": X}, chunk_rows=12_500)
