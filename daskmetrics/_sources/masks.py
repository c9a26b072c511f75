"""Counting the separate pieces of one label, which tells a binary mask from one object."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from daskmetrics._kernels import Array
from daskmetrics._sources.base import Region, Source, extent, whole
from daskmetrics._sources.filtering import Listed
from daskmetrics._sources.image_sets import ImageSet
from daskmetrics._sources.values import as_labels

_SLAB = 2**22


def has_more_pieces(source: Source, label: Listed, most: int, stack_axis: int | None) -> bool:
    """Whether the label has more than so many pieces in some image. It stops at the first such."""
    return any(
        _has_more_pieces(_slabs(image, region, label), most)
        for image, region in _images(source, stack_axis)
    )


def _images(source: Source, stack_axis: int | None) -> Iterator[tuple[Source, Region]]:
    if isinstance(source, ImageSet):
        yield from ((image, whole(image.shape)) for image in source.images.values())
    elif stack_axis is None:
        yield source, whole(source.shape)
    else:
        for index in range(source.shape[stack_axis]):
            yield source, _narrowed(whole(source.shape), stack_axis, slice(index, index + 1))


def _narrowed(region: Region, axis: int, span: slice) -> Region:
    return (*region[:axis], span, *region[axis + 1 :])


def _slabs(image: Source, region: Region, label: Listed) -> Iterator[Array]:
    """The mask of the label, cut along its longest axis, which comes first in each slab."""
    shape = extent(region)
    axis = int(np.argmax(shape))
    step = max(1, _SLAB * shape[axis] // math.prod(shape))
    for start in range(0, shape[axis], step):
        part = _narrowed(region, axis, slice(start, min(shape[axis], start + step)))
        mask = as_labels(image.read(part, Counter()), image.name).isin(label)
        yield np.moveaxis(mask.reshape(extent(part)), axis, 0)


def _has_more_pieces(slabs: Iterator[Array], most: int) -> bool:
    """Pixels that touch at a corner are one piece."""
    from scipy import ndimage
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_closed, n_open, edge = 0, 0, None
    for mask in slabs:
        # Each slab begins with the last plane of the one before, whose open pieces it continues.
        mask = mask if edge is None else np.concatenate([edge[None] >= 0, mask])
        pieces, n = ndimage.label(mask, np.ones((3,) * mask.ndim))
        links = np.empty((2, 0), int)
        if edge is not None:
            links = np.stack([n + edge[edge >= 0], pieces[0][edge >= 0] - 1])
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), (n + n_open,) * 2)
        n_joined, joined = connected_components(graph, directed=False)
        edge = np.full(mask.shape[1:], -1)
        reaching, edge[mask[-1]] = np.unique(joined[pieces[-1][mask[-1]] - 1], return_inverse=True)
        n_open = len(reaching)
        n_closed += n_joined - n_open
        if n_closed > most:
            return True
    return n_closed + n_open > most
