"""The settings in `dask.config`."""

import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar

import dask
from dask.utils import parse_bytes, parse_timedelta

from daskmetrics.errors import InputError

T = TypeVar("T", int, float)

_MOST_ROWS_IN_NUMPY = 6000
DEFAULTS: dict[str, Any] = {
    "allow-absent": False,
    "block-size": None,
    "compile": None,
    "max-cells": None,
    "max-distances": 1e14,
    "memory-per-thread": None,
    "progress": None,
    "skip": None,
    "strict": False,
    "worker-timeout": "60s",
}
dask.config.update_defaults({"daskmetrics": DEFAULTS})


def _setting(name: str) -> Any:
    return dask.config.get(f"daskmetrics.{name}", DEFAULTS[name])


def switch(name: str) -> bool | None:
    if (value := _setting(name)) not in (None, True, False):
        raise InputError(f"daskmetrics.{name} is {value!r}. Set it to True or False.")
    return None if value is None else bool(value)


def _positive(name: str, parse: Callable[[Any], T], example: str) -> T:
    value = _setting(name)
    with suppress(ValueError, TypeError, LookupError, OverflowError):
        if (number := parse(value)) > 0:
            return number
    raise InputError(f"daskmetrics.{name} is {value!r}. Set it to a positive size, as {example}.")


def size(name: str, example: str = "64MiB") -> int | None:
    return None if _setting(name) is None else _positive(name, parse_bytes, example)


def is_worth_compiling(n_rows: int) -> bool:
    """For fewer rows NumPy has ended long before one kernel would be compiled."""
    return n_rows > _MOST_ROWS_IN_NUMPY if (wanted := switch("compile")) is None else wanted


def always_compiling() -> AbstractContextManager[Any]:
    return dask.config.set({"daskmetrics.compile": True})


def use_scheduler(name: str | None) -> AbstractContextManager[Any]:
    return dask.config.set({"scheduler": name} if name else {})


def temporary_directory() -> str:
    return str(dask.config.get("temporary-directory", None) or tempfile.gettempdir())


def max_distances() -> float:
    return _positive("max-distances", float, "1e14")


def worker_timeout() -> float:
    return _positive("worker-timeout", lambda value: float(parse_timedelta(value)), "60s")
