"""The folders of compiled kernels, which the processes of a machine share.

numba's own cache is tied to the processor's model and the sources' dates, must be writable to be
read, and has no lock. Here an entry is one file, whose name stands for all that it depends on.
"""

import hashlib
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from daskmetrics._kernels import processors
from daskmetrics.errors import InputError

_CURE = "Set NUMBA_CACHE_DIR to a folder that you may write to, with 10 MB of room."
_unsaved: list[str] = []
observers: list[Callable[[bool], None]] = []
"""Each is told when a thread begins to compile, or to wait for that, and when it ends."""


def entry_name(function: str, signature: tuple[Any, ...]) -> str:
    described = repr((function, signature, _setting())).encode()
    return f"{function}_{hashlib.sha256(described).hexdigest()[:24]}"


@cache
def _setting() -> tuple[object, ...]:
    import llvmlite.binding
    import numba

    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py")))
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    machine = llvmlite.binding.get_process_triple(), processors.target()
    return hashlib.sha256(sources).hexdigest(), versions, machine


@cache
def folders() -> tuple[list[Path], Path | None]:
    """Those that are read, and the last of them if it can be written."""
    from numba import config
    from numba.misc.appdirs import user_cache_dir

    first = Path(config.CACHE_DIR, "daskmetrics") if config.CACHE_DIR else None
    places = [first or Path(__file__).parent / "__pycache__", Path(user_cache_dir("daskmetrics"))]
    for count, place in enumerate(places, start=1):
        with suppress(OSError):
            place.mkdir(parents=True, exist_ok=True)
            if os.access(place, os.W_OK):
                return places[:count], place
    return places, None


def writable_folder() -> Path:
    read, folder = folders()
    if folder is None:
        raise InputError(f"Neither {' nor '.join(map(str, read))} can be written. {_CURE}")
    return folder


def check_all_were_saved() -> None:
    if _unsaved:
        raise InputError(f"A kernel could not be saved: {_unsaved[0]}. {_CURE}")


def through_cache(name: str, compile_it: Callable[[], bytes]) -> bytes:
    """The cache only saves time, so no fault of its ends a run."""
    if (code := _read(name)) is not None:
        return code
    with _observed(), _locked(name):
        if (code := _read(name)) is None:  # or another process has compiled it meanwhile
            _write(name, code := compile_it())
    return code


def _read(name: str) -> bytes | None:
    for folder in folders()[0]:
        with suppress(OSError, zlib.error):  # its checksum tells a damaged entry
            return zlib.decompress((folder / f"{name}.kernel").read_bytes())
    return None


def _write(name: str, code: bytes) -> None:
    """A reader takes half an entry for a damaged one, and so waits for the lock."""
    if folder := folders()[1]:
        try:
            (folder / f"{name}.kernel").write_bytes(zlib.compress(code, 1))
        except OSError as error:
            _unsaved.append(str(error))


@contextmanager
def _locked(name: str) -> Iterator[None]:
    """Each entry has its own lock, which ends with the process that holds it."""
    import locket

    with ExitStack() as stack:
        if folder := folders()[1]:
            with suppress(OSError):
                stack.enter_context(locket.lock_file(str(folder / f"{name}.lock")))
        yield


@contextmanager
def _observed() -> Iterator[None]:
    told = tuple(observers)
    for observer in told:
        observer(True)
    try:
        yield
    finally:
        for observer in told:
            observer(False)
