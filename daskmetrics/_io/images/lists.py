"""A list of label images, which is scored as a folder of them is."""

import os
from typing import Any

from daskmetrics._io.files import StorageOptions
from daskmetrics._io.images.sets import ImageSet
from daskmetrics._io.opening import open_source
from daskmetrics._io.path_lists import is_path_list, layout_by_name
from daskmetrics._io.source import Source
from daskmetrics._io.views import squeezed
from daskmetrics.errors import InputError


def is_image_list(data: Any) -> bool:
    """A list of plain lists is one image, row by row."""
    if is_path_list(data):
        return all(layout_by_name(path) in ("png", "tiff") for path in data)
    return isinstance(data, list | tuple) and bool(data) and all(map(_is_image, data))


def _is_image(data: Any) -> bool:
    return sum(length > 1 for length in getattr(data, "shape", ())) > 1


def open_image_list(data: Any, argument: str, options: StorageOptions) -> Source:
    """Open a list of images, or the stack that such a list is scored against."""
    is_path = isinstance(data, str | os.PathLike)
    if is_path or not (is_image_list(data) or _is_image(data[0] if len(data) else None)):
        raise InputError(
            f"Another input is a list of images, but {argument} is not. Pass a list for each, or "
            "stack the images and pass by=0."
        )
    images = {
        place: squeezed(open_source(data[place], f"{argument}[{place}]", "labels", options))
        for place in range(len(data))
    }
    return ImageSet.of(argument, images)
