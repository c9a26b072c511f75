"""A region of a TIFF page, from only the tiles, strips or rows that it reaches."""

import math
from itertools import product
from typing import Any

import numpy as np

from daskmetrics._io.source import Region, extent
from daskmetrics._kernels import Array


def page_chunks(page: Any) -> tuple[int, ...]:
    """The least that is decoded to give one pixel."""
    if page.is_final and not page.is_tiled:  # its values are stored as they are, in order
        return 1, *page.shape[1:]
    is_cut = len(page.chunks) == len(page.shape) and len(page.dataoffsets) == math.prod(
        page.chunked
    )
    return tuple(map(min, page.chunks, page.shape)) if is_cut else tuple(page.shape)


def read_region(page: Any, region: Region) -> Array:
    """`page` may be a frame, which shares the description of its keyframe."""
    key, file = page.keyframe, page.parent.filehandle
    if key.is_final and not key.is_tiled:
        rows, width = region[0], math.prod(key.shape[1:])
        file.seek(page.dataoffsets[0] + rows.start * width * key.dtype.itemsize)
        values = file.read_array(page.parent.byteorder + key.dtype.char, extent(region)[0] * width)
        return np.asarray(values.reshape(-1, *key.shape[1:])[:, *region[1:]])
    values = np.full(extent(region), key.nodata, key.dtype)  # for tiles that are not stored
    sizes = list(zip(region, key.chunks, strict=True))
    for place in product(*(range(s.start // n, (s.stop - 1) // n + 1) for s, n in sizes)):
        index = int(np.ravel_multi_index(place, key.chunked))
        if page.dataoffsets[index] and page.databytecounts[index]:
            file.seek(page.dataoffsets[index])
            stored = file.read(page.databytecounts[index])
            chunk = key.decode(stored, index, jpegtables=page.jpegtables)[0][..., 0]
            _paste(
                chunk if len(region) == 3 else chunk[0],
                np.multiply(place, key.chunks),
                region,
                values,
            )
    return values


def _paste(chunk: Array, corner: Array, region: Region, values: Array) -> None:
    starts = np.array([span.start for span in region])
    low = np.maximum(corner, starts)
    high = np.minimum(corner + chunk.shape, [span.stop for span in region])
    values[*map(slice, low - starts, high - starts)] = chunk[
        *map(slice, low - corner, high - corner)
    ]
