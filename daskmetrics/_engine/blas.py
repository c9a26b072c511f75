"""Keeping BLAS to one thread while tasks, which already fill the cores, are running."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_users = 0
_held = ExitStack()


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 (loads the BLAS that SciPy calls)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _limit_from_own_thread() -> Iterator[None]:
    """Only the thread that set a process-wide limit can lift it, and any task may end last."""
    limit = ExitStack()
    with ThreadPoolExecutor(1, "daskmetrics-blas") as keeper:
        keeper.submit(lambda: limit.enter_context(_libraries().limit(limits=1))).result()
        try:
            yield
        finally:
            keeper.submit(limit.close).result()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    global _users
    with _lock:
        # Dask starts its workers with one BLAS thread, which spares each task the keeper.
        if not _users and any(own.num_threads > 1 for own in _libraries().lib_controllers):
            _held.enter_context(_limit_from_own_thread())
        _users += 1
    try:
        with _libraries().limit(limits=1):  # for builds whose limit is per thread
            yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _held.close()
