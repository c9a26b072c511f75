"""A list of label images, which is scored as a folder of them is."""

import os
from typing import Any

from daskmetrics._io.files import StorageOptions
from daskmetrics._io.images.sets import ImageSet
from daskmetrics._io.opening import open_source
from daskmetrics._io.source import Source
from daskmetrics._io.views import squeezed
from daskmetrics.errors import InputError


def is_image_list(data: Any) -> bool:
    """A list of plain lists is one image, row by row."""
    return isinstance(data, list | tuple) and bool(data) and all(map(_is_image, data))


def _is_image(data: Any) -> bool:
    return sum(length > 1 for length in getattr(data, "shape", ())) > 1


def open_image_list(data: Any, argument: str, options: StorageOptions) -> Source:
    """Open a list of images, or the stack that such a list is scored against."""
    if isinstance(data, str | os.PathLike) or not _is_image(data[0] if len(data) else None):
        raise InputError(
            f"Another input is a list of images, but {argument} is not. Pass a list for each, or "
            "stack the images and pass by=0."
        )
    images = {
        place: squeezed(open_source(data[place], f"{argument}[{place}]", "labels", options))
        for place in range(len(data))
    }
    return ImageSet.of(argument, images)
