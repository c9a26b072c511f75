"""Folders of label images, of any sizes, as one long row of labels with a group for each file."""

import hashlib
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import BY
from daskmetrics._io.files import Location
from daskmetrics._io.files.listing import is_pattern, list_files
from daskmetrics._io.images.formats import open_stored_png, open_tiff
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._io.source import Absent, Piece, Region, Source, listing, reached, whole
from daskmetrics._io.values import as_labels
from daskmetrics._io.views import aligned, squeezed
from daskmetrics._kernels import Array
from daskmetrics.errors import InputError

_IMAGE = re.compile(r"(^|/)[^./][^/]*\.(png|tiff?)$", re.IGNORECASE)


@dataclass(kw_only=True, repr=False)
class ImageSet(Source):
    images: Mapping[Any, Source]
    """The images, by their paths below the folder or their places in a list."""
    pattern: str = "*"
    """What their paths below the folder match."""

    @classmethod
    def of(cls, name: str, images: Mapping[Any, Source], pattern: str = "*") -> Self:
        each = images.values()
        return cls(
            name=name,
            shape=(sum(math.prod(image.shape) for image in each),),
            dtype=np.result_type(*{image.dtype for image in each}),
            chunks=(max((im.chunks or im.shape)[0] * math.prod(im.shape[1:]) for im in each),),
            in_process=any(image.in_process or isinstance(image, LazyArray) for image in each),
            images=images,
            pattern=pattern,
        )

    @cached_property
    def edges(self) -> Array:
        return np.cumsum([0, *(math.prod(image.shape) for image in self.images.values())])

    def read(self, region: Region, absent: Absent) -> Piece:
        images, parts = list(self.images.values()), []
        for number, own in reached(self.edges, region[0]):
            image, start, stop = images[number], own.start, own.stop
            plane = math.prod(image.shape[1:])
            planes = slice(start // plane, -(-stop // plane))
            values = np.ravel(image.read((planes, *whole(image.shape[1:])), absent))
            parts.append(as_labels(values[start % plane :][: stop - start], image.name))
        return Labels.concatenate(parts)

    def fingerprint(self) -> str | None:
        prints = [image.fingerprint() for image in self.images.values()]
        return None if None in prints else hashlib.sha256(repr(prints).encode()).hexdigest()

    def marks(self) -> list[str | None]:
        return [mark for image in self.images.values() for mark in image.marks()]


@dataclass(kw_only=True, repr=False)
class _FileNames(Source):
    names: Labels
    edges: Array

    def read(self, region: Region, absent: Absent) -> Piece:
        lengths = np.diff(self.edges.clip(region[0].start, region[0].stop))
        some = self.names.take(np.flatnonzero(lengths))
        return Labels(np.repeat(some.keys, lengths[lengths > 0]), some.names)

    def fingerprint(self) -> str | None:
        return repr((self.names.in_order(), self.edges.tolist()))


def open_image_set(location: Location) -> ImageSet | None:
    """Open a folder with images, or a pattern that matches some. Anything else gives None."""
    if location.is_http or (location.is_local and Path(location.url).is_file()):
        return None
    path, found, matches = location.filesystem()[1], list[str](), is_pattern(location)
    with suppress(FileNotFoundError):
        found = list(list_files(location, nested=False))
    root = re.split(r"[*?[]", path)[0].rpartition("/")[0] if matches else path.rstrip("/")
    folder = replace(location, url=location.url[: len(location.url) - len(path) + len(root)])
    names = sorted(name[len(root) + 1 :] for name in found if _IMAGE.search(name))
    images = {name: squeezed(_open_image(folder / name)) for name in names}
    pattern = path[len(root) + 1 :] if matches else "*"
    return ImageSet.of(str(location), images, pattern) if images else None


def _open_image(file: Location) -> Source:
    return open_stored_png(file) if file.url.lower().endswith(".png") else open_tiff(file, "")


def pair_images(sources: Mapping[str, Source]) -> dict[str, Source]:
    """Each set in the order of the first, and the files' names as their groups."""
    sets = {key: source for key, source in sources.items() if isinstance(source, ImageSet)}
    (first_key, first), *_ = sets.items()
    if others := [key for key in sources if key not in sets]:
        raise InputError(
            f"{first_key} is a set of images, but {others[0]} is not. Pass a folder or a pattern "
            "for each of the labels, and no by: the files are the groups."
        )
    names = as_labels(np.array(list(first.images), object), BY)
    groups = _FileNames(
        name=BY, shape=first.shape, dtype=np.dtype(np.int32), names=names, edges=first.edges
    )
    return {key: _in_order_of(first, each) for key, each in sets.items()} | {BY: groups}


def _by_stem(images: ImageSet) -> dict[str, Source]:
    stems = {str(PurePosixPath(name).with_suffix("")): im for name, im in images.images.items()}
    if len(stems) < len(images.images):
        raise InputError(
            f"{images.name} has images whose names differ only in their suffix. Pass a pattern "
            "such as *.tif."
        )
    return stems


def _by_match(images: ImageSet) -> dict[str, Source]:
    """Each image by what the wildcards matched, as 7 for 7_masks.tif in *_masks.tif."""
    pieces = re.split(r"(\*\*/|\*+|\?|\[[^]]+\])", images.pattern)
    wild = {"**/": "((?:.*/)?)", "*": "([^/]*)", "**": "(.*)"}
    pattern = "".join(wild.get(p, "(.)") if i % 2 else re.escape(p) for i, p in enumerate(pieces))
    matches = {}
    for name, image in images.images.items():
        if found := re.fullmatch(pattern, name):
            stem = re.sub(r"(\.ome)?\.[^.]*$", "", name)
            matches["".join(stem[start:stop] for start, stop in found.regs[1:])] = image
    return matches if len(matches) == len(images.images) else _by_stem(images)


def _in_order_of(first: ImageSet, other: ImageSet) -> Source:
    """A PNG may be the partner of a TIFF."""
    alike = first.images.keys() == other.images.keys()
    if not alike and 0 in first.images:
        raise InputError(
            f"{first.name} has {len(first.images):,} images, but {other.name} has "
            f"{len(other.images):,}. Pass lists of the same length."
        )
    ours, theirs = first.images, other.images
    if not alike:
        pairings = [(name(first), name(other)) for name in (_by_stem, _by_match)]
        ours, theirs = min(pairings, key=lambda both: len(both[0].keys() ^ both[1].keys()))
    lonely = [
        f"{lacking.name} has no partner for {listing(sorted(names), 5)} of {having.name}"
        for names, having, lacking in (
            (ours.keys() - theirs.keys(), first, other),
            (theirs.keys() - ours.keys(), other, first),
        )
        if names
    ]
    if lonely:
        raise InputError(
            f"{', and '.join(lonely)}. Images pair by file name, or by what the * of two patterns "
            "matched. Add, rename or remove those."
        )
    theirs = {name: aligned(theirs[name], image.dims) for name, image in ours.items()}
    for name, image in ours.items():
        if image.shape != theirs[name].shape:
            raise InputError(
                f"{image.name} has the shape {image.shape}, but {theirs[name].name} has "
                f"{theirs[name].shape}. Save both at one size."
            )
    partners = (theirs[name] for name in ours)
    return replace(other, images=dict(zip(first.images, partners, strict=True)))
