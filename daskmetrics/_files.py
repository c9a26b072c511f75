"""Paths and URLs: naming them without their secrets, and writing to them atomically."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import parse_qsl, quote, unquote

from daskmetrics._extras import require
from daskmetrics.errors import (
    DamagedDataError,
    InputError,
    MissingExtraError,
    PathNotFoundError,
    StorageError,
)

PathLike = str | os.PathLike[str]
StorageOptions = Mapping[str, Any] | None

_EXTRAS = {
    "s3": ("s3fs", "s3"),
    "gs": ("gcsfs", "gcs"),
    "gcs": ("gcsfs", "gcs"),
    "http": ("aiohttp", "http"),
    "https": ("aiohttp", "http"),
}
# A secret may hold slashes. Its colon is not that of a port, which buckets do not have.
_CREDENTIALS = re.compile(
    r"(?<=://)[^/\s]*@|(?<=://)[^/\s:\[]+:(?!\d+/)[^\s@]*@|(?<=s3://)[^/\s:]+:[^\s@]*@"
)
_QUERY = re.compile(r"(://[^\s?#]*)\?[^\s#]*")


def redact(text: str) -> str:
    """Remove credentials and query strings from the URLs in `text`."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


def split_fragment(text: str) -> tuple[str, str]:
    """The path and what follows its #. Folders and columns may have # in their names."""
    if "://" not in text:
        for end in [len(text), *reversed([mark.start() for mark in re.finditer("#", text)])]:
            if Path(text[:end]).expanduser().exists():
                return text[:end], text[end + 1 :]
    path, _, inner = text.partition("#")
    return path, inner


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)


def _is_absence(error: Exception) -> bool:
    """fsspec reports every fault of an HTTP server as a missing file, with the true cause."""
    cause = error.__cause__
    if isinstance(cause, TimeoutError) or type(cause).__module__.startswith("aiohttp"):
        return getattr(cause, "status", None) in (404, 410)
    return isinstance(error, FileNotFoundError | NotADirectoryError)


@dataclass(frozen=True, repr=False)
class Location:
    """An absolute path or a URL, which means the same in every working directory."""

    url: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, path: PathLike, options: StorageOptions = None) -> Self:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"A path or URL is needed, not a {type(path).__name__}.")
        text = os.fspath(path).removeprefix("file://")
        if "://" not in text:
            return cls(str(Path(text).expanduser().absolute()))
        options, scheme = dict(options or {}), text.partition("://")[0]
        if scheme in _EXTRAS:
            module, extra = _EXTRAS[scheme]
            require(module, extra=extra, purpose=f"Reaching {scheme}:// URLs")
        if scheme in ("http", "https") and "?" in text:  # a token must go with every chunk
            text, _, query = text.partition("?")
            options["params"] = dict(parse_qsl(query, keep_blank_values=True))
        elif scheme == "s3" and (found := _CREDENTIALS.search(text)):
            key, _, secret = found.group()[:-1].partition(":")
            text, options = redact(text), {"key": unquote(key), "secret": unquote(secret)} | options
        return cls(text.rstrip("/"), options)

    def __repr__(self) -> str:
        return redact(self.url)

    def __truediv__(self, name: str) -> Self:
        return replace(self, url=f"{self.url}/{name}")

    @property
    def parent(self) -> Self:
        return replace(self, url=self.url.rpartition("/")[0] or "/")

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    def check_apart(self, inputs: Iterable[str], argument: str) -> None:
        """Refuse to write to an input, inside one, or over what holds one."""
        for name in inputs:
            paths = [str(self), split_fragment(name)[0]]
            mine, theirs = (f"{Path(p).resolve() if self.is_local else p}/" for p in paths)
            if mine.startswith(theirs) or theirs.startswith(mine):
                raise InputError(
                    f"{argument} ({self}) overlaps the input {name}. Choose another path."
                )

    def filesystem(self) -> tuple[Any, str]:
        """The fsspec file system, and the path within it."""
        from fsspec.core import url_to_fs

        # A cached listing would hide that a store was rewritten.
        options = {} if self.is_local else {"use_listings_cache": False, **self.options}
        try:
            filesystem, path = url_to_fs(self.url, **options)
        except (ValueError, TypeError, ImportError) as error:
            raise InputError(f"Cannot open {self}: {self.scrub(str(error))}") from None
        return filesystem, path

    def open(self) -> IO[bytes]:
        filesystem, path = self.filesystem()
        file: IO[bytes] = Path(path).open("rb") if self.is_local else filesystem.open(path, "rb")  # noqa: SIM115
        return file

    def scrub(self, text: str) -> str:
        """Another library's message, without anything of this location that may be secret."""
        text = redact(text)
        passwords = [found[:-1].rpartition(":")[2] for found in _CREDENTIALS.findall(self.url)]
        for secret in sorted({*_strings(self.options), *passwords}, key=len, reverse=True):
            if len(secret) > 3 and not secret.startswith(("http://", "https://")):
                text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
        return text

    @contextmanager
    def failures(self, action: str) -> Iterator[None]:
        """Turn a storage library's errors into ours. Their tracebacks may quote secrets."""
        try:
            yield
        except (InputError, StorageError, MissingExtraError, MemoryError):
            raise
        except Exception as error:
            fault = error.__cause__ or error if isinstance(error, FileNotFoundError) else error
            cause = self.scrub(f"{type(fault).__name__}: {fault}")
            if _is_absence(error):
                raise PathNotFoundError(
                    f"Could not {action}: the path does not exist. Check its spelling."
                ) from None
            if self.is_local and not getattr(error, "errno", None):
                raise DamagedDataError(
                    f"Could not {action} ({cause}). Check that it was written completely."
                ) from None
            raise StorageError(
                f"Could not {action} ({cause}). Check the storage and its access rights."
            ) from None

    def fingerprint(self) -> str | None:
        """A digest that changes when anything stored here is rewritten, if the store can tell."""
        import hashlib

        marks = ("size", "mtime", "created", "ino", "ETag", "LastModified", "generation")
        if self.url.startswith(("http://", "https://")):
            return None
        with self.failures(f"list {self}"):
            listing = self._list_local() if self.is_local else self._list_remote()
        entries = sorted(
            (name, [str(info.get(m)) for m in marks]) for name, info in listing.items()
        )
        if not all(info.keys() & {"mtime", "ETag", "generation"} for info in listing.values()):
            return None
        return hashlib.sha256(repr(entries).encode()).hexdigest() if entries else None

    def _list_remote(self) -> dict[str, dict[str, Any]]:
        filesystem, path = self.filesystem()
        return dict(filesystem.find(path, detail=True))

    def _list_local(self) -> dict[str, dict[str, Any]]:
        # Unlike fsspec's listing, this follows links, as reading does.
        walk = os.walk(self.url, followlinks=True)
        files = [Path(folder, name) for folder, _, names in walk for name in names]
        stats = {str(file): file.stat() for file in files or [Path(self.url)]}
        return {
            name: {"size": s.st_size, "mtime": s.st_mtime_ns, "created": s.st_ctime_ns}
            for name, s in stats.items()
        }

    def write(self, content: bytes) -> None:
        """Replace the file whole or not at all."""
        with self.failures(f"write {self}"):
            if not self.is_local:  # an object store shows an object only once it is complete
                filesystem, path = self.filesystem()
                filesystem.pipe_file(path, content)
                return
            if Path(self.url).exists() and not Path(self.url).is_file():  # a device or a pipe
                Path(self.url).write_bytes(content)
                return
            target = Path(self.url).resolve()
            draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
            try:
                with draft.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)

    def check_writable(self) -> None:
        """Fail now, not after the work, by writing and removing a file beside this one."""
        if self.is_local and (Path(self.url).is_dir() or not Path(self.url).parent.is_dir()):
            raise InputError(f"Cannot write {self}. Name a file in a folder that exists.")
        if self.is_local and Path(self.url).exists() and not Path(self.url).is_file():
            return
        probe = self.parent / f".daskmetrics-{uuid.uuid4().hex}"
        with self.failures(f"write {self}"):
            filesystem, path = probe.filesystem()
            filesystem.pipe_file(path, b"")
            filesystem.rm_file(path)
