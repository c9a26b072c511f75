"""Cutting what was read into boxes, and joining boxes from several reads into one block."""

from collections.abc import Sequence

import numpy as np

from daskmetrics._core.features import is_dense, stack
from daskmetrics._core.labels import Labels
from daskmetrics._io.source import Piece, Region, extent

Cut = tuple[Region, Piece]
"""Labels or features, and their place in the block that they belong to."""


def cut_out(values: Piece, shape: tuple[int, ...], box: Region) -> Piece:
    """A copy of `box`, so that the rest can be freed."""
    if not isinstance(values, Labels):
        return values[box].copy() if is_dense(values) else values[box[0]]
    keys = values.keys.reshape(shape)[box].flatten()
    missing = None if values.missing is None else values.missing.reshape(shape)[box].flatten()
    return Labels(keys, values.names, missing).take(slice(None))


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
    whole, ends = Labels.concatenate(parts), np.cumsum([len(part.keys) for part in parts[:-1]])

    def pasted(values: Piece) -> Piece:
        return None if values is None else _paste(boxes, np.split(values, ends), shape).ravel()

    return Labels(pasted(whole.keys), whole.names, pasted(whole.missing))
