"""A file that is read a few byte ranges at a time, by any number of readers."""

import io
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any, Self
from zipfile import ZipFile

from daskmetrics._io.files.location import Location
from daskmetrics.errors import InputError

_CACHE_BYTES, _LARGEST_CACHED = 2**26, 2**23


@cache
def _recent() -> Any:
    """Each block opens its file anew, and would fetch the same footer or index again."""
    from zict import LRU

    return LRU(_CACHE_BYTES, {}, weight=lambda _, content: len(content) + 300)


@dataclass(frozen=True)
class RangedFile:
    location: Location
    size: int = 0
    version: str = ""
    """Cached ranges serve only the version that they came from."""

    @classmethod
    def of(cls, location: Location, info: dict[str, Any] | None = None) -> Self:
        """`info` saves a request, if a listing has given it."""
        if location.is_local:
            return cls(location)
        with location.failures(f"open {location}"):
            filesystem, path = location.filesystem()
            info = info or filesystem.info(path)
            size = info["size"] if info["size"] is not None else len(filesystem.cat_file(path))
        return cls(location, size, str(info.get("ETag") or info.get("generation") or uuid.uuid4()))

    @property
    def identity(self) -> tuple[str, ...]:
        """An ETag is unique only for one URL. The options hold its query, or a bucket's server."""
        return self.location.url, repr(self.location.options), self.version

    def open(self) -> IO[bytes]:
        file: Any = Path(self.location.url).open("rb") if self.location.is_local else _Ranges(self)  # noqa: SIM115
        opened: IO[bytes] = file
        return opened

    @contextmanager
    def stream(self) -> Iterator[Any]:
        """Open the file to read it from start to end. The suffix tells how it is compressed."""
        from fsspec.compression import compr
        from fsspec.utils import infer_compression

        with self.open() as raw:
            file = io.BufferedReader(raw, _LARGEST_CACHED // 2) if isinstance(raw, _Ranges) else raw
            if (compression := infer_compression(self.location.url)) != "zip":
                yield compr[compression](file, mode="r")
                return
            archive = ZipFile(file)
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
            if len(names) != 1:
                raise InputError(
                    f"{self.location} holds {len(names)} files. Unzip the one to score."
                )
            yield archive.open(names[0])


class _Ranges(io.RawIOBase):
    """Fetches what is asked for and nothing ahead."""

    def __init__(self, file: RangedFile) -> None:
        self._file, self._place = file, 0
        self._whole = _recent().get(file.identity)
        self._filesystem, self._path = file.location.filesystem()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._file.size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer).cast("B")
        start, stop = self._place, min(self._file.size, self._place + len(room))
        content = self._fetch(start, stop) if start < stop else b""
        room[: len(content)] = content
        self._place += len(content)
        return len(content)

    def _fetch(self, start: int, stop: int) -> bytes:
        name = self._file.identity
        content: bytes = self._whole or _recent().get((name, start, stop))
        if content is None:
            content = self._filesystem.cat_file(self._path, start=start, end=stop)
            if len(content) == self._file.size:  # also from a web server that knows no ranges
                self._whole = _recent()[name] = content
            elif len(content) <= _LARGEST_CACHED:
                _recent()[name, start, stop] = content
        return content[start:stop] if self._whole else content
