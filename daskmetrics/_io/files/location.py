"""A path or URL, and the errors of reaching it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import parse_qs, unquote

from daskmetrics._extras import require
from daskmetrics._io.files.secrets import CREDENTIALS, redact, scrub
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


def split_fragment(text: str) -> tuple[str, str]:
    """The path and what follows its #. Folders and columns may have # in their names."""
    if "://" not in text:
        for end in [len(text), *reversed([mark.start() for mark in re.finditer("#", text)])]:
            if Path(text[:end]).expanduser().exists():
                return text[:end], text[end + 1 :]
    path, _, inner = text.partition("#")
    return path, inner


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
            values = parse_qs(query, keep_blank_values=True)
            options["params"] = {k: v[0] if len(v) == 1 else v for k, v in values.items()}
        elif scheme == "s3" and (found := CREDENTIALS.search(text)):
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

    @property
    def is_http(self) -> bool:
        return self.url.startswith(("http://", "https://"))

    @property
    def reading_options(self) -> dict[str, Any]:
        # A cached listing would hide that a store was rewritten.
        options = {} if self.is_local else {"use_listings_cache": False, **self.options}
        if self.is_http:
            from daskmetrics._io.files.retrying import retry_when_busy

            client = options.get("client_kwargs") or {}
            options["client_kwargs"] = {"middlewares": (retry_when_busy,), **client}
        return options

    def filesystem(self) -> tuple[Any, str]:
        """The fsspec file system, and the path within it."""
        from fsspec.core import url_to_fs

        try:
            filesystem, path = url_to_fs(self.url, **self.reading_options)
        except (ValueError, TypeError, ImportError) as error:
            cause = scrub(str(error), self.url, self.options)
            raise InputError(f"Cannot open {self}: {cause}") from None
        return filesystem, path

    def open(self) -> IO[bytes]:
        filesystem, path = self.filesystem()
        file: IO[bytes] = Path(path).open("rb") if self.is_local else filesystem.open(path, "rb")  # noqa: SIM115
        return file

    @contextmanager
    def failures(self, action: str) -> Iterator[None]:
        """Turn a storage library's errors into ours. Their tracebacks may quote secrets."""
        try:
            yield
        except (InputError, StorageError, MissingExtraError, MemoryError):
            raise
        except Exception as error:
            fault = error.__cause__ or error if isinstance(error, FileNotFoundError) else error
            cause = scrub(f"{type(fault).__name__}: {fault}", self.url, self.options)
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
