"""Generated inputs. Stores are written a chunk at a time, with Zarr's default compression."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import zarr


def labelings(n, k, seed=0):
    """Random classes, and a prediction that gives a fifth of the rows a random label."""
    rng = np.random.default_rng(seed)
    true = rng.integers(k, size=n, dtype=np.int32)
    wrong = rng.integers(5, size=n, dtype=np.uint8) == 0
    return true, np.where(wrong, rng.integers(k, size=n, dtype=np.int32), true)


def blobs(n, d, k, seed=0):
    """Unit Gaussians around centres drawn with standard deviation 0.5, in random order."""
    centres = 0.5 * np.random.default_rng(2**32).standard_normal((k, d), np.float32)
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n, dtype=np.int32)
    X = rng.standard_normal((n, d), np.float32)
    X += centres[labels]
    return X, labels


def grid_of_blobs(n):
    """A stand-in for birch1: 100 Gaussians on a 10 × 10 grid."""
    rng = np.random.default_rng(0)
    labels = rng.integers(100, size=n)
    return 4 * np.c_[labels // 10, labels % 10] + rng.standard_normal((n, 2)), labels


def elongated(n, d, k):
    """Blobs that are drawn out, each along a direction of its own, to six times their width."""
    (X, labels), rng = blobs(n, d, k), np.random.default_rng(1)
    axes = rng.standard_normal((k, d), np.float32) * np.float32(6 / d**0.5)
    return X + rng.standard_normal((n, 1), np.float32) * axes[labels], labels


def heavy_tails(n, k):
    """Student's t with two degrees of freedom, which has no variance, in 16 features."""
    rng = np.random.default_rng(0)
    labels, radii = rng.integers(k, size=n), rng.chisquare(2, (n, 1)) ** -0.5
    return 2 * rng.standard_normal((k, 16))[labels] + radii * rng.standard_normal((n, 16)), labels


def duplicates(n, k):
    """Copies of 5,000 rows, some of which are very common."""
    X, labels = blobs(5000, 32, k)
    rows = np.random.default_rng(1).zipf(1.2, n) % 5000
    return X[rows], labels[rows]


def giant_and_tiny(n, k):
    """One cluster, and far from it ten times k of two to nine rows."""
    rng = np.random.default_rng(0)
    tiny = np.repeat(np.arange(1, 10 * k + 1), rng.integers(2, 10, 10 * k))
    labels = rng.permutation(np.append(tiny, np.zeros(n - len(tiny), int)))
    centres = np.r_[np.zeros((1, 32)), 30 * rng.standard_normal((10 * k, 32))]
    return (centres[labels] + rng.standard_normal((n, 32))).astype(np.float32), labels


AWKWARD = {
    "blobs": lambda n, k: blobs(n, 64, k),
    "elongated clusters": lambda n, k: elongated(n, 64, k),
    "heavy tails": heavy_tails,
    "duplicates": duplicates,
    "a giant beside tiny far clusters": giant_and_tiny,
}
"""For the estimates of the silhouette, from the numbers of rows and of clusters."""


def entities(k, seed=0):
    """Mostly tiny classes, and a prediction that merges some and splits rows off others."""
    rng = np.random.default_rng(seed)
    true = rng.permutation(np.repeat(np.arange(k), rng.geometric(0.35, k)))
    pred = np.where(rng.random(k) < 0.04, rng.integers(k, size=k), np.arange(k))[true]
    return true, np.where(rng.random(len(true)) < 0.05, k + np.arange(len(true)), pred)


def sampled(true, way, size, seed):
    """The truth of so many random classes, or of those of so many random rows, and else NaN."""
    drawn = np.random.default_rng(seed).choice(
        true if way == "rows" else np.unique(true), size, False
    )
    return np.where(np.isin(true, drawn), true, np.nan)


def write(path, names, n, chunk_rows, make, **options):
    """`make(start, stop)` gives those rows of each array. Returns the arrays' paths."""
    group = zarr.open_group(path, mode="a")
    arrays = [
        group.create_array(
            name,
            shape=(n, *first.shape[1:]),
            chunks=(min(n, chunk_rows), *first.shape[1:]),
            dtype=first.dtype,
            config={"write_empty_chunks": True},
            **options,
        )
        for name, first in zip(names, make(0, 1), strict=True)
    ]

    def fill(start):
        stop = min(n, start + chunk_rows)
        for array, rows in zip(arrays, make(start, stop), strict=True):
            array[start:stop] = rows

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, range(0, n, chunk_rows)))
    if n > 10**5:
        os.sync()  # or the writing goes on while the reading is timed
    return [str(path / name) for name in names]


def write_labelings(path, n, k, **options):
    return write(path, ["true", "pred"], n, 10**6, lambda a, b: labelings(b - a, k, a), **options)


def write_blobs(path, n, d, k, **options):
    return write(path, ["X", "labels"], n, 50_000, lambda a, b: blobs(b - a, d, k, a), **options)


def write_records(folder, n):
    """The arguments for joining classes of three rows and clusters of four, in different orders."""
    given = {"on": "id", "metrics": ["PrS", "ReS"]}
    for name, size, stride in (("labels_true", 3, 7_919), ("labels_pred", 4, 104_729)):

        def make(start, stop, size=size, stride=stride):
            ids = np.arange(start, stop) * stride % n
            return ids, (ids // size).astype(np.int32)

        given[name] = write(folder / f"{name}.zarr", ["id", "labels"], n, 10**6, make)[1]
    return given
