"""Label images in TIFF and PNG."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskmetrics._extras import require
from daskmetrics._io.conventions.xarray import with_missing
from daskmetrics._io.files import Location, RangedFile, fingerprint, marks
from daskmetrics._io.images.tiff_compression import compression_name, is_lossless
from daskmetrics._io.images.tiff_pages import page_chunks, read_region
from daskmetrics._io.memory import in_memory
from daskmetrics._io.source import Absent, Piece, Region, Source, describe, extent
from daskmetrics.errors import DamagedDataError, InputError, LimitError

_GDAL_NODATA = 42113


def _in_colour(location: Location, kind: str) -> InputError:
    return InputError(
        f"{location} is a colour image ({kind}), with several values per pixel. Save the labels as "
        "a greyscale or palette image; with tifffile, pass photometric='minisblack'."
    )


def _with_pillow(file: Any, location: Location) -> Any:
    pillow = require("PIL.Image", extra="images", purpose=f"Reading {location}")
    try:
        return pillow.open(file)
    except pillow.DecompressionBombError:
        raise LimitError(
            f"{location} has over {2 * pillow.MAX_IMAGE_PIXELS:,} pixels, which is Pillow's limit "
            "for a PNG. Save it as a tiled TIFF or as Zarr, which are read in pieces."
        ) from None


@contextmanager
def _png(location: Location) -> Iterator[Any]:
    with (
        location.failures(f"read {location}"),
        RangedFile.of(location).stream() as file,
        _with_pillow(file, location) as image,
    ):
        if len(image.getbands()) > 1:
            raise _in_colour(location, image.mode)
        if image.format != "PNG" or image.is_animated:
            raise InputError(f"{location} is not a still PNG image. Save it as PNG or TIFF.")
        yield image


def open_png(location: Location) -> Source:
    with _png(location) as image:
        return in_memory(np.asarray(image), str(location))


@dataclass(kw_only=True, repr=False)
class _StoredPng(Source):
    location: Location

    def read(self, region: Region, absent: Absent) -> Piece:
        with _png(self.location) as image:
            return np.asarray(image)[region].astype(self.dtype)

    def fingerprint(self) -> str | None:
        return fingerprint(self.location)

    def marks(self) -> list[str | None]:
        return [marks(self.location)]


def open_stored_png(location: Location) -> Source:
    """Open one of many images, which is decoded only in the task that needs it."""
    with _png(location) as image:
        shape, dtype = image.size[::-1], np.dtype(np.uint16)
    return _StoredPng(name=str(location), shape=shape, dtype=dtype, location=location)


@contextmanager
def _open(file: RangedFile, action: str) -> Iterator[Any]:
    tifffile = require("tifffile", extra="images", purpose=f"Reading {file.location}")
    path = file.location.url if file.location.is_local else None  # by it an OME-TIFF finds its set
    with (
        file.location.failures(action),
        file.open() as opened,
        tifffile.TiffFile(path or opened) as tiff,
    ):
        yield tiff


@dataclass(kw_only=True, repr=False)
class Tiff(Source):
    file: RangedFile
    series: list[int]
    """The numbers of its series. It has several if pages were appended one at a time."""
    n_outer: int
    """How many leading axes number the pages."""

    def read(self, region: Region, absent: Absent) -> Piece:
        outer, inner = region[: self.n_outer], region[self.n_outer :]
        pages = np.arange(math.prod(self.shape[: self.n_outer])).reshape(self.shape[: self.n_outer])
        values = np.empty((pages[outer].size, *extent(inner)), self.dtype)
        with _open(self.file, f"read {describe(region)} of {self.name}") as tiff:
            for place, page in enumerate(pages[outer].ravel().tolist()):
                number, within = divmod(page, pages.size // len(self.series))
                series = tiff.series[self.series[number]]
                stored = series if pages.size == len(self.series) else series[within]
                if stored is None:
                    raise InputError(f"{self.name} lacks its page {page:,}. Export it again.")
                _check_lossless(series.keyframe if stored is series else stored, self.name)
                values[place] = self._read_page(tiff, stored, inner)
        return values.reshape(extent(region))

    def _read_page(self, tiff: Any, stored: Any, region: Region) -> Piece:
        shape = self.shape[self.n_outer :]
        page = stored[0] if hasattr(stored, "levels") else stored  # a series of one page
        is_cut = self.chunks and self.chunks[self.n_outer :] != shape
        if is_cut and extent(region) != shape and page.parent is tiff:
            return read_region(page, region)
        return stored.asarray().reshape(shape)[region]

    def fingerprint(self) -> str | None:
        return fingerprint(self.file.location)

    def marks(self) -> list[str | None]:
        return [marks(self.file.location)]


def _check_complete(tiff: Any, location: Location) -> None:
    """tifffile only logs that a file ends early, and gives the pages that are left."""
    promised = (tiff.imagej_metadata or {}).get("images", 0) * tiff.pages.first.size
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)) or promised > tiff.series[0].size:
        raise DamagedDataError(f"{location} ends before its last page. Copy or export it again.")


def _check_lossless(page: Any, name: str) -> None:
    if not is_lossless(page):
        raise InputError(
            f"{name} has lossy {compression_name(page)} compression, which alters labels. Export "
            "the original labels again with a lossless one, such as zlib."
        )


def _named_axes(tiff: Any, series: Any) -> tuple[str, ...] | None:
    """The axes that the file itself names. One with a generic letter gets an empty name."""
    if series.kind in ("generic", "uniform"):
        return None
    if series.kind == "shaped" and not any("axes" in each for each in tiff.shaped_metadata or ()):
        return None
    return tuple("" if letter in "QI" else letter.lower() for letter in series.axes)


def open_tiff(location: Location, asked: str) -> Source:
    file = RangedFile.of(location)
    with _open(file, f"open {location}") as tiff:
        _check_complete(tiff, location)
        numbers = [n for n in range(len(tiff.series)) if asked in ("", str(n))]
        if len({(tiff.series[n].shape, tiff.series[n].dtype) for n in numbers}) != 1:
            shapes = ", ".join(f"#{n} {series.shape}" for n, series in enumerate(tiff.series))
            raise InputError(f"{location} holds different images. Add one's number: {shapes}.")
        series = tiff.series[numbers[0]]
        page = series.keyframe
        stacked = (len(numbers),) if len(numbers) > 1 else ()
        if page.samplesperpixel > 1:
            raise _in_colour(location, f"{page.samplesperpixel} samples")
        _check_lossless(page, str(location))
        axes, nodata = _named_axes(tiff, series), page.tags.valueof(_GDAL_NODATA)
        shape, outer = (*stacked, *series.shape), len(stacked)
        if len(series) > 1 and len(series) * page.size == series.size:
            outer = next(a for a in range(len(shape)) if math.prod(shape[a:]) == page.size)
        chunks = page_chunks(page) if page.shape == shape[outer:] else shape[outer:]
    source = Tiff(
        name=f"{location}#{asked}".rstrip("#"),
        shape=shape,
        dtype=series.dtype,
        chunks=(*(1,) * outer, *chunks),
        dims=("", *axes) if axes and stacked else axes,
        file=file,
        series=numbers,
        n_outer=outer,
    )
    # Some writers put a decimal comma.
    return source if nodata is None else with_missing(source, str(nodata).replace(",", "."))
