"""Judging absent chunks of a label image or volume, where they may be background.

A seam is a face between a stored chunk and an absent one. Background begins where objects end,
and so rarely at a seam. A lost chunk cuts off every object that reaches it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from daskmetrics._io.absent.chunk_map import IMPLAUSIBLE, ChunkMap, Place
from daskmetrics._io.source import extent
from daskmetrics._kernels import Array

_IMPLAUSIBLE_TAIL = 1e-3
_FEWEST_PLANES = 8
_THICKEST_OBJECT = 256
"""Objects are taken to end after so many pixels at most, even if none is seen to."""


@dataclass(frozen=True)
class _Threshold:
    """The evidence that some seams must give. A test that is made more often needs more."""

    chance: float
    fewest_objects: int
    counts_once: bool = True
    """One box may end at many seams by chance, but hardly on several sides of one hole."""


_OF_ALL, _OF_ONE_SIDE = _Threshold(1e-4, fewest_objects=6), _Threshold(1e-2, fewest_objects=3)
_OF_ONE_HOLE = _Threshold(IMPLAUSIBLE, fewest_objects=4, counts_once=False)


@dataclass(frozen=True)
class _Seam:
    hole: Place
    axis: int
    is_leading: bool
    """Whether the absent chunk comes before the stored one."""
    n_inner: int
    """The objects that lie within the face."""
    rim_labels: frozenset[object]
    """The labels of the objects at the face's rim, which may be on other faces too."""
    n_pixels: int
    """How many pixels of the face belong to objects."""
    n_usual: float
    """How many pixels of objects are followed by background in a plane of the stored side."""


def judge_image(chunks: ChunkMap) -> str | None:
    """Why the absent chunks are implausible, if they are."""
    by_hole = [list(_seams(chunks, hole)) for hole in _holes(chunks)]
    seams = [seam for around in by_hole for seam in around]
    if _is_island(chunks.absent) and _are_cut([s for s in seams if s.is_leading], _OF_ONE_SIDE):
        return None  # a dense box, which was placed in a larger array
    samples = (chunks.read(chunks.region(place)) for place in chunks.sample(~chunks.absent))
    facts = [(chunks.is_fill(v).any(), (v == v.flat[0]).all()) for v in samples]
    holds_fill, is_constant = np.array(facts).T
    tail_axis = _tail_axis(chunks.absent)
    if is_constant.all() and tail_axis is None:
        return None  # the labels follow the chunks
    if not holds_fill.any():
        return "the stored chunks never hold that value"
    checks = [(seams, _OF_ALL), *((around, _OF_ONE_HOLE) for around in by_hole)]
    checks += [
        (_last_seams(seams, chunks.absent, a), _OF_ONE_SIDE) for a in range(chunks.absent.ndim)
    ]
    if any(_are_cut(some, threshold) for some, threshold in checks):
        return "the stored labels are cut off where those chunks begin"
    if tail_axis is not None and _stops_early(chunks, tail_axis):
        return "the stored labels stop well before its end"
    return None


def _n_stored_neighbours(absent: Array) -> Array:
    counts = np.zeros(absent.shape, np.uint8)
    for axis in range(absent.ndim):
        own, stored = np.moveaxis(counts, axis, 0), np.moveaxis(~absent, axis, 0)
        own[1:] += stored[:-1]
        own[:-1] += stored[1:]
    return counts


def _holes(chunks: ChunkMap) -> list[Place]:
    """Absent chunks next to stored ones: the most enclosed, and some from all over."""
    counts = np.where(chunks.absent, _n_stored_neighbours(chunks.absent), 0)
    return sorted({*chunks.sample(counts == counts.max()), *chunks.sample(counts > 0)})


def _seams(chunks: ChunkMap, hole: Place) -> Iterator[_Seam]:
    for axis in range(len(hole)):
        for step in (-1, 1):
            planes = _planes_beside(chunks, hole, axis, step)
            if planes is not None and len(planes) > 1:
                yield _measure(chunks, planes, hole, axis, is_leading=step > 0)


def _planes_beside(chunks: ChunkMap, hole: Place, axis: int, step: int) -> Array | None:
    """Stored planes, by their distance from the hole. They reach into the second chunk."""
    size, region = chunks.chunk_shape[axis], list(chunks.region(hole))
    line = np.moveaxis(chunks.absent, axis, -1)[hole[:axis] + hole[axis + 1 :]]
    ahead = line[hole[axis] :: step][1 : _FEWEST_PLANES + 1]
    n_stored = int(np.append(ahead, True).argmax())
    if not n_stored:
        return None
    depth = min(n_stored * size, max(size + 1, _FEWEST_PLANES))
    start = region[axis].stop if step > 0 else region[axis].start - depth
    region[axis] = slice(start, min(start + depth, chunks.source.shape[axis]))
    return np.moveaxis(chunks.read(tuple(region)), axis, 0)[::step]


def _measure(chunks: ChunkMap, planes: Array, hole: Place, axis: int, is_leading: bool) -> _Seam:
    filled, size = ~chunks.is_fill(planes), chunks.chunk_shape[axis]
    ends = (filled[1:] & ~filled[:-1]).reshape(len(planes) - 1, -1).sum(axis=1)
    # In a mosaic, objects also end between two stored chunks.
    n_usual = max(ends.mean(), ends[size - 1] if len(ends) >= size else 0)
    n_inner, rim_labels = _objects(planes[0], filled[0])
    return _Seam(
        hole=hole,
        axis=axis,
        is_leading=is_leading,
        n_inner=n_inner,
        rim_labels=rim_labels,
        n_pixels=int(filled[0].sum()),
        n_usual=float(n_usual),
    )


def _objects(values: Array, filled: Array) -> tuple[int, frozenset[object]]:
    """Count the objects within the region, and give the labels of those that reach its rim."""
    values, filled = np.atleast_1d(values.squeeze()), np.atleast_1d(filled.squeeze())
    n_changes = int((filled[..., 1:] & (values[..., 1:] != values[..., :-1])).sum())
    if n_changes > filled.sum() / 2:  # shuffled labels, where each pixel is an object
        return n_changes, frozenset()
    parts, _ = ndimage.label(filled)
    labels, codes = np.unique(values[filled], return_inverse=True)
    objects = parts[filled].astype(np.int64) * len(labels) + codes
    rim = np.ones(filled.shape, bool)
    rim[(slice(1, -1),) * rim.ndim] = False
    at_rim = np.unique(objects[rim[filled]])
    rim_labels = labels[at_rim % max(1, len(labels))]
    return len(np.unique(objects)) - len(at_rim), frozenset(rim_labels.tolist())


def _are_cut(seams: Sequence[_Seam], threshold: _Threshold) -> bool:
    """Whether far more objects end at the seams than at other planes."""
    at_rims = [label for seam in seams for label in seam.rim_labels]
    n_objects = sum(seam.n_inner for seam in seams)
    n_objects += len(set(at_rims) if threshold.counts_once else at_rims)
    if n_objects < threshold.fewest_objects:
        return False
    n_pixels = sum(seam.n_pixels for seam in seams)
    usual = max(sum(seam.n_usual for seam in seams) / n_pixels, 1 / _THICKEST_OBJECT)
    # Elsewhere, `usual` times as many objects end in a plane. Their number is taken as Poisson.
    return usual < 0.6 and bool(special.pdtrc(n_objects - 1, usual * n_objects) < threshold.chance)


def _last_seams(seams: Sequence[_Seam], absent: Array, axis: int) -> list[_Seam]:
    """The seams after which nothing is stored along an axis."""
    end = int(np.nonzero(~absent)[axis].max()) + 1
    return [seam for seam in seams if seam.axis == axis and seam.hole[axis] == end]


def _is_island(absent: Array) -> bool:
    """Whether the stored chunks fill a box, with absent ones on both sides along two axes."""
    spans = [(int(at.min()), int(at.max()) + 1) for at in np.nonzero(~absent)]
    is_box = math.prod(stop - start for start, stop in spans) == (~absent).sum()
    inside = [start > 0 and stop < n for (start, stop), n in zip(spans, absent.shape, strict=True)]
    return bool(is_box) and sum(inside) >= 2


def _tail_axis(absent: Array) -> int | None:
    """The axis along which a writer would have gone, if only its last chunks are absent."""
    for axis in range(absent.ndim):
        in_order = np.moveaxis(absent, axis, 0).ravel()
        if absent.shape[axis] > 1 and in_order[in_order.argmax() :].all():
            return axis
    return None


def _stops_early(chunks: ChunkMap, axis: int) -> bool:
    """Whether the last stored chunks hold so many objects that some should lie in the rest."""
    is_empty = np.moveaxis(chunks.absent, axis, 0).reshape(chunks.absent.shape[axis], -1)
    size, length = chunks.chunk_shape[axis], chunks.source.shape[axis]
    thickness = length - size * int(is_empty.any(axis=1).argmax())
    if thickness < min(size, length / 4) or 2 * _first_margin(chunks, axis) >= thickness:
        return False
    n_objects = n_pixels = 0
    for place in chunks.sample(~chunks.absent & (_n_stored_neighbours(~chunks.absent) > 0)):
        values = chunks.read(region := chunks.region(place))
        n_inner, rim_labels = _objects(values, ~chunks.is_fill(values))
        n_objects += n_inner + len(rim_labels) // 2  # those at the rim are shared with others
        n_pixels += math.prod(extent(region))
    n_absent = math.prod(chunks.source.shape) * float(chunks.absent.mean())
    return math.exp(-(n_objects - 1) / n_pixels * n_absent) < _IMPLAUSIBLE_TAIL


def _first_margin(chunks: ChunkMap, axis: int) -> int:
    """How many planes of background the image begins with."""
    first = np.zeros(chunks.absent.shape, bool)
    np.moveaxis(first, axis, 0)[0] = True
    margins = []
    for place in chunks.sample(first & ~chunks.absent):
        blank = np.moveaxis(chunks.is_fill(chunks.read(chunks.region(place))), axis, 0)
        margins.append(int(np.append(blank.reshape(len(blank), -1).all(axis=1), False).argmin()))
    return min(margins)
