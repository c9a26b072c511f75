"""Cutting what was read into boxes, and joining boxes from several reads into one block."""

from collections.abc import Sequence

import numpy as np

from daskmetrics._sources.base import Piece, Region, extent
from daskmetrics._stats.features import is_dense, stack
from daskmetrics._stats.labels import Labels, union

Cut = tuple[Region, Piece]
"""Labels or features, and their place in the block that they belong to."""


def cut_out(values: Piece, shape: tuple[int, ...], box: Region) -> Piece:
    """A copy of `box`, so that the rest can be freed."""
    if not isinstance(values, Labels):
        return values[box].copy() if is_dense(values) else values[box[0]]
    keys = values.keys.reshape(shape)[box].flatten()
    missing = None if values.missing is None else values.missing.reshape(shape)[box].flatten()
    if values.names is None:
        return Labels(keys, None, missing)
    names, codes = _encoded(Labels(keys, values.names, missing))  # without the names of the rest
    return Labels(codes, names, missing)


def join(cuts: Sequence[Cut], shape: tuple[int, ...]) -> Piece:
    boxes, pieces = zip(*cuts, strict=True)
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], Labels):
        return _join_labels(boxes, pieces, shape)
    return _paste(boxes, pieces, shape) if is_dense(pieces[0]) else stack(list(pieces))


def _paste(boxes: Sequence[Region], arrays: Sequence[Piece], shape: tuple[int, ...]) -> Piece:
    whole = np.empty(shape, np.result_type(*{array.dtype for array in arrays}))
    for box, array in zip(boxes, arrays, strict=True):
        whole[box] = array.reshape(extent(box))
    return whole


def _join_labels(
    boxes: Sequence[Region], parts: Sequence[Labels], shape: tuple[int, ...]
) -> Labels:
    keys, names, missing = [part.keys for part in parts], None, None
    if any(part.names is not None or part.keys.dtype != keys[0].dtype for part in parts):
        vocabularies, codes = zip(*map(_encoded, parts), strict=True)
        names, places = union(vocabularies)
        keys = [np.append(place, np.int32(-1))[c] for place, c in zip(places, codes, strict=True)]
    if any(part.missing is not None for part in parts):
        gaps = [np.zeros(len(p.keys), bool) if p.missing is None else p.missing for p in parts]
        missing = _paste(boxes, gaps, shape).ravel()
    return Labels(_paste(boxes, keys, shape).ravel(), names, missing)


def _encoded(labels: Labels) -> tuple[Piece, Piece]:
    """The labels that occur, and each row's index among them, or -1."""
    if labels.missing is None:
        return labels.encode()
    codes = np.full(len(labels.keys), -1, np.int32)
    names, codes[~labels.missing] = labels.encode(~labels.missing)
    return names, codes
