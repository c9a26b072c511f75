"""A cluster that a user describes, and that need not exist."""

from contextlib import suppress
from numbers import Integral
from typing import Any

from dask.utils import format_bytes, parse_bytes

from daskmetrics._engine.memory import INTERPRETER_BYTES, Resources
from daskmetrics.errors import InputError

_MOST_WORKERS = 100_000


def parse_cluster(workers: Any, threads: Any, memory: Any) -> Resources | None:
    if workers is None and threads is None and memory is None:
        return None
    if workers is None or memory is None:
        raise InputError(
            "A cluster is described by workers and worker_memory together, as workers=500, "
            "worker_threads=4, worker_memory='16GiB'."
        )
    threads = 1 if threads is None else threads
    for name, count in (("workers", workers), ("worker_threads", threads)):
        if not isinstance(count, Integral) or not 1 <= int(count) <= _MOST_WORKERS:
            raise InputError(f"{name} is {count!r}. Pass a number from 1 to {_MOST_WORKERS:,}.")
    sizes = [(parse_worker_memory(memory), int(threads))] * int(workers)
    return Resources.of(sizes, remote=True, is_cluster=True)


def parse_worker_memory(memory: Any) -> int:
    with suppress(ValueError, TypeError, LookupError, OverflowError):
        if (n_bytes := parse_bytes(memory)) >= INTERPRETER_BYTES:
            return int(n_bytes)
    raise InputError(
        f"worker_memory is {memory!r}. Pass at least {format_bytes(INTERPRETER_BYTES)}, in bytes "
        "or with a unit, as '16GiB'."
    )
