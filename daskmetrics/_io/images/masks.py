"""Counting the separate pieces of one label, which tells a binary mask from one object."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from daskmetrics._io.images.sets import ImageSet
from daskmetrics._io.source import Region, Source, extent, whole
from daskmetrics._io.values import as_labels
from daskmetrics._kernels import Array

_SLAB = 2**22
_SPECKS = 0.05  # of a label's pixels, which may lie apart from one object
_PLAINLY_MANY = 1000


def has_more_pieces(image: Source, region: Region, label: Sequence[int | str], most: int) -> bool:
    """Whether the label has more than so many pieces there, and is not one with some specks."""
    sizes = list(islice(piece_sizes(_slabs(image, region, label)), _PLAINLY_MANY))
    return len(sizes) > most and max(sizes) < (1 - _SPECKS) * sum(sizes)


def images(source: Source, stack_axis: int | None) -> dict[str, tuple[Source, Region]]:
    """Each image as a source and a region of it, by the name of its group."""
    if isinstance(source, ImageSet):
        return {str(name): (image, whole(image.shape)) for name, image in source.images.items()}
    if stack_axis is None:
        return {"": (source, whole(source.shape))}
    return {
        str(index): (source, _narrowed(whole(source.shape), stack_axis, slice(index, index + 1)))
        for index in range(source.shape[stack_axis])
    }


def _narrowed(region: Region, axis: int, span: slice) -> Region:
    return (*region[:axis], span, *region[axis + 1 :])


def _slabs(image: Source, region: Region, label: Sequence[int | str]) -> Iterator[Array]:
    """The mask of the label, cut along its longest axis, which comes first in each slab."""
    shape = extent(region)
    axis = int(np.argmax(shape))
    step = max(1, _SLAB * shape[axis] // math.prod(shape))
    for start in range(0, shape[axis], step):
        part = _narrowed(region, axis, slice(start, min(shape[axis], start + step)))
        mask = as_labels(image.read(part, Counter()), image.name).isin(label)
        yield np.moveaxis(mask.reshape(extent(part)), axis, 0)


def piece_sizes(slabs: Iterator[Array]) -> Iterator[int]:
    """The size of each piece, as soon as it ends. Pixels that touch at a corner are one piece."""
    from scipy import ndimage
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    open_sizes, edge = np.empty(0), None
    for new in slabs:
        # Each slab begins with the last plane of the one before, whose open pieces it continues.
        mask = new if edge is None else np.concatenate([edge[None] >= 0, new])
        pieces, n = ndimage.label(mask, np.ones((3,) * mask.ndim))
        links = np.empty((2, 0), int)
        if edge is not None:
            links = np.stack([n + edge[edge >= 0], pieces[0][edge >= 0] - 1])
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), (n + len(open_sizes),) * 2)
        joined = connected_components(graph, directed=False)[1]
        new_sizes = np.bincount(pieces[-len(new) :][new] - 1, minlength=n)
        sizes = np.bincount(joined, np.append(new_sizes, open_sizes))
        edge = np.full(mask.shape[1:], -1)
        reaching, edge[mask[-1]] = np.unique(joined[pieces[-1][mask[-1]] - 1], return_inverse=True)
        open_sizes = sizes[reaching]
        yield from map(int, np.delete(sizes, reaching))
    yield from map(int, open_sizes)
