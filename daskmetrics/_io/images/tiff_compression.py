"""Whether a TIFF page keeps its exact values. Several codecs have a lossless and a lossy mode,
and only the compressed bytes tell which was used."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from daskmetrics._extras import require


def _codecs() -> Any:
    return require("imagecodecs", extra="images", purpose="Reading a compressed TIFF")


class _Bits:
    def __init__(self, content: bytes, lowest_first: bool) -> None:
        order: Any = "little" if lowest_first else "big"
        self._bits = np.unpackbits(np.frombuffer(content[: 2**15], np.uint8), bitorder=order)
        self._place, self._step = 0, -1 if lowest_first else 1

    def take(self, count: int) -> int:
        self._place += count
        bits = self._bits[self._place - count : self._place][:: self._step]
        return int("0" + "".join(map(str, bits)), 2)


def _segments(stream: bytes, last: int) -> tuple[dict[int, bytes], int]:
    """The contents of a JPEG or JPEG 2000 header by marker, and where the `last` one ends."""
    found, place = dict[int, bytes](), 2
    while last not in found:
        marker, length = struct.unpack_from(">xBH", stream, place)
        if marker == 0xFF:  # padding
            place += 1
            continue
        found[marker] = stream[place + 4 : place + 2 + length]
        place += 2 + length
    return found, place


def _is_lossless_jpeg(stream: bytes) -> bool:
    lossless_frame, scan = 0xC3, 0xDA
    segments, _ = _segments(stream, scan)
    return lossless_frame in segments and segments[scan][-1] & 0x0F == 0  # no bits are dropped


def _is_lossless_jpeg_2000(content: bytes) -> bool:
    coding, tile = 0x52, 0x90
    stream = content[content.index(b"\xff\x4f\xff\x51") :]
    header, start = _segments(stream, tile)
    n_levels, is_reversible = header[coding][5], header[coding][9] == 1
    if not is_reversible:
        return False
    # A reversible stream may have been cut to a size. No header says so, but its values then
    # take more bytes when they are encoded in full.
    values = _codecs().jpeg2k_decode(content)
    full = _codecs().jpeg2k_encode(values, codecformat="j2k", resolutions=n_levels + 1)
    full_header, full_start = _segments(full, tile)
    if header | {tile: b""} == full_header | {tile: b""}:  # the same encoder and settings
        return stream.startswith(full)
    margin = 1.1 if full_header[coding][5] == n_levels else 2
    return bool(len(full) - full_start <= margin * (len(stream) - start) + 32)


def _is_lossless_jpeg_xl(content: bytes) -> bool:
    """The lossy mode converts values to the XYB colour space, or holds a former JPEG."""
    place = 0
    while not content.startswith(b"\xff\x0a", place):  # boxes around the stream
        length, kind = struct.unpack_from(">I4s", content, place)
        if kind == b"jbrd":
            return False
        place += {b"jxlc": 8, b"jxlp": 12}.get(kind, max(8, length))
    bits = _Bits(content[place + 2 :], lowest_first=True)

    def skip_number(*widths: int) -> None:
        bits.take(widths[bits.take(2)])

    def skip_length(is_small: int) -> None:
        if is_small:
            bits.take(5)
        else:
            skip_number(9, 13, 18, 30)

    skip_length(is_small := bits.take(1))
    if not bits.take(3):  # the width follows from no ratio
        skip_length(is_small)
    if bits.take(1) or bits.take(1):  # the defaults, which are lossy, or a photograph's fields
        return False
    is_float = bits.take(1)
    skip_number(0, 0, 0, 6)  # the bits per sample
    bits.take(5 if is_float else 1)  # the exponent's bits, and the size of buffers
    n_extra_channels, is_xyb = bits.take(2), bits.take(1)
    return not n_extra_channels and not is_xyb


def _is_lossless_jpeg_xr(content: bytes) -> bool:
    bits = _Bits(content[content.index(b"WMPHOTO\0") + 9 :], lowest_first=False)
    is_tiled, _, is_short, _, has_margins, is_trimmed = map(bits.take, (1, 7, 1, 1, 1, 1))
    depth = bits.take(12) & 0x0F
    bits.take(32 if is_short else 64)  # the size
    if is_tiled:
        bits.take((bits.take(12) + bits.take(12)) * (8 if is_short else 16))
    if has_margins:
        bits.take(24)
    drops_bands = bits.take(8) & 0x0F
    is_float, drops_bits = depth in (4, 7), depth in (2, 3, 6) and bits.take(8)
    # Of each band, a flag that one step serves all tiles, and that step. 0 and 1 are exact.
    steps = [bits.take(9), bits.take(10), bits.take(10)]
    is_exact = all(step in (0x100, 0x101) for step in steps)
    return is_exact and not (is_trimmed or drops_bands or is_float or drops_bits)


def _is_lossless_lerc(content: bytes) -> bool:
    if not content.startswith(b"Lerc2 "):
        is_zstd = content.startswith(b"\x28\xb5\x2f\xfd")
        content = (_codecs().zstd_decode if is_zstd else _codecs().zlib_decode)(content)
    (version,) = struct.unpack_from("<i", content, 6)
    n_fields = {2: 6, 3: 7, 4: 8, 5: 8}.get(version, 10)
    (greatest_error,) = struct.unpack_from("<d", content, 10 + 4 * n_fields)
    return bool(greatest_error <= 0.5)  # which keeps whole numbers


def _is_lossless_webp(content: bytes) -> bool:
    return b"VP8L" in content[:64]


_ALWAYS_LOSSY = {"OJPEG", "JETRAW", "PIXARLOG", "SGILOG", "SGILOG24"}
_BY_NAME: dict[str, Callable[[bytes], bool]] = {
    "JPEGXL": _is_lossless_jpeg_xl,
    "JPEGXR": _is_lossless_jpeg_xr,
    "2000": _is_lossless_jpeg_2000,
    "JPEG": _is_lossless_jpeg,
    "LERC": _is_lossless_lerc,
    "WEBP": _is_lossless_webp,
}
"""The first whose key is part of tifffile's name for a compression judges it."""


def compression_name(page: Any) -> str:
    return str(getattr(page.keyframe.compression, "name", page.keyframe.compression))


def is_lossless(page: Any) -> bool:
    """Judge by the page's largest strip or tile, since a blank one loses nothing in any mode."""
    name = compression_name(page)
    judge = next((judge for part, judge in _BY_NAME.items() if part in name), None)
    if name in _ALWAYS_LOSSY:
        return False
    if judge is None or not any(page.databytecounts):
        return True
    size, offset = max(zip(page.databytecounts, page.dataoffsets, strict=True))
    file = page.parent.filehandle
    was_closed = file.closed  # as the other files of an OME-TIFF's set are
    file.open()
    file.seek(offset)
    content = file.read(size)
    if was_closed:
        file.close()
    return judge(content)
