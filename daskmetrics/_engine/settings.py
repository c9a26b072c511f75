"""Limits from `dask.config`, and the block sizes that follow from the workers' memory."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import dask
from dask.utils import parse_bytes, parse_timedelta

from daskmetrics.errors import InputError

T = TypeVar("T", int, float)

DEFAULTS: dict[str, Any] = {
    "block-size": None,
    "max-cells": None,
    "max-distances": 1e14,
    "memory-per-thread": None,
    "progress": None,
    "skip": None,
    "strict": False,
    "worker-timeout": "60s",
}
dask.config.update_defaults({"daskmetrics": DEFAULTS})

BLOCKS_PER_THREAD = 16
"""A task's working arrays take several times the block that it reads."""
_LARGEST_BLOCK = 2**26
_BYTES_PER_CELL = 600  # four tables meet in a merge, each with its copies in transit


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


def _size(name: str, example: str = "64MiB") -> int | None:
    return None if _setting(name) is None else _positive(name, parse_bytes, example)


def use_scheduler(name: str | None) -> AbstractContextManager[Any]:
    return dask.config.set({"scheduler": name} if name else {})


def max_distances() -> float:
    return _positive("max-distances", float, "1e14")


def worker_timeout() -> float:
    return _positive("worker-timeout", lambda value: float(parse_timedelta(value)), "60s")


@dataclass(frozen=True)
class Resources:
    """What the work is sized for. Only `threads` and `total_memory` may vary between runs that
    give the same bits, so neither decides where blocks begin or how they merge."""

    threads: int
    total_memory: int
    thread_memory: int
    task_memory: int
    """What one large task may take. Threads share memory, and few are at their peak at once."""
    process_threads: int

    @classmethod
    def of(cls, processes: list[tuple[int, int]]) -> Self:
        """From the memory and the threads of each worker."""
        if fixed := _size("memory-per-thread", "2GB"):
            processes = [(fixed * threads, threads) for _, threads in processes]
        return cls(
            sum(threads for _, threads in processes),
            sum(memory for memory, _ in processes),
            min(memory // threads for memory, threads in processes),
            min(int(memory / math.sqrt(threads)) for memory, threads in processes),
            max(threads for _, threads in processes),
        )

    @property
    def block_bytes(self) -> int:
        # A power of two, so that workers of about the same size cut the same blocks.
        fitting = 1 << (max(1, self.thread_memory // BLOCKS_PER_THREAD).bit_length() - 1)
        return _size("block-size") or min(_LARGEST_BLOCK, fitting)

    @property
    def max_cells(self) -> int:
        """The largest contingency table that is kept in one piece."""
        fitting = 1 << (max(1, self.task_memory // _BYTES_PER_CELL).bit_length() - 1)
        return _size("max-cells", "1e6") or fitting

    @property
    def max_mean_values(self) -> int:
        """The most clusters × features whose means a worker can merge."""
        return self.task_memory // 160
