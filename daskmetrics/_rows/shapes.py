"""Checking that the inputs have a label, and features, for each of the same rows."""

import math
from collections.abc import Mapping, Sequence

from daskmetrics._core.schema import FEATURES
from daskmetrics._io.source import Source, titled
from daskmetrics._io.views import transposed
from daskmetrics.errors import InputError, LimitError

MAX_ROWS = 10**16


def check_labels(sources: Mapping[str, Source]) -> None:
    first_key, first = next(iter(sources.items()))
    for key, source in sources.items():
        if not source.shape or source.n_stored is not None:
            raise InputError(f"{titled(key, source)} must be a dense array with a label per row.")
        if math.prod(source.shape) > MAX_ROWS:
            raise LimitError(
                f"{titled(key, source)} has {math.prod(source.shape):,} labels, and the limit is "
                f"{MAX_ROWS:.0e}. Check its shape, or score a part of it."
            )
        if source.shape != first.shape:
            sizes = [" × ".join(f"{n:,}" for n in s.shape) for s in (first, source)]
            raise InputError(
                f"{titled(first_key, first)} has {sizes[0]} labels but {titled(key, source)} has "
                f"{sizes[1]}. Rows pair by position, so pass labels of the same length and shape, "
                "or join them on their ids with on= (--on)."
            )
        dims = source.dims or (), first.dims or ()
        if dims[0] != dims[1] and set(dims[0]) == set(dims[1]):
            raise InputError(
                f"{titled(key, source)} has the axes {dims[0]} but {titled(first_key, first)} has "
                f"{dims[1]}. Transpose one of them."
            )


def checked_features(X: Source) -> Source:
    title = titled(FEATURES, X)
    if 0 in X.shape:
        raise InputError(f"{title} is empty, with shape {X.shape}. Pass a row per sample.")
    if len(X.shape) != 2:
        raise InputError(
            f"{title} has shape {X.shape} but must be 2-D, a row per sample. "
            "For a single feature use X.reshape(-1, 1)."
        )
    if X.dtype.kind not in "biufO":
        raise InputError(f"{title} has type {X.dtype}. Features must be real numbers.")
    return X


def aligned_features(X: Source, labels: Sequence[tuple[str, Source]]) -> Source:
    title, (key, first) = titled(FEATURES, checked_features(X)), labels[-1]
    if len(first.shape) != 1:
        raise InputError(
            f"{titled(key, first)} has shape {first.shape}, but beside X the labels must be 1-D. "
            "Flatten them in the order of X's rows, or check the order of the arguments."
        )
    # dim_0 and dim_1 are xarray's defaults, and say nothing.
    samples = {source.dims[0] for _, source in labels if source.dims} - {"dim_0", "dim_1", None}
    if X.dims and X.dims[1] in samples and X.dims[0] not in samples:
        X = transposed(X)
    if X.shape[0] != first.shape[0]:
        cure = "Rows pair by position, so pass inputs of the same length."
        if X.shape[1] == first.shape[0]:
            cure = "X looks transposed: pass X.T, or store it with a row per sample."
        raise InputError(
            f"{title} has {X.shape[0]:,} rows but {titled(key, first)} has {first.shape[0]:,} "
            f"labels. {cure}"
        )
    return X
