"""The entry points of tasks, and what surrounds each task where it runs."""

import pickle
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from daskmetrics._engine.blas import single_threaded_blas
from daskmetrics._internals import is_task_cancelled
from daskmetrics._version import __version__
from daskmetrics.errors import ClusterError

T = TypeVar("T")
_SEALED = "daskmetrics-sealed"
_LARGE_ARRAY = 2**16
_task = threading.local()


class Separately(list[Any]):
    """A result whose items go to different tasks."""


class LocalTasks:
    """The tasks of one graph that run in this process's threads."""

    def __init__(self) -> None:
        self.cancelled = False
        self._running = 0
        self._changed = threading.Condition()

    def run(self, *arguments: Any, after: Any = None) -> Any:
        self._count(1)
        _task.owner = self
        try:
            stop_if_cancelled()
            return _run(*arguments)
        finally:
            _task.owner = None
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._changed:
            self._running += change
            self._changed.notify_all()

    def cancel(self) -> None:
        """Waits a little, so that no read or write is under way when the caller cleans up."""
        self.cancelled = True
        with self._changed:
            self._changed.wait_for(lambda: not self._running, timeout=5)


def seal(value: Any) -> Any:
    """Opaque bytes. A scheduler or worker without this package can pass them on unharmed, and
    storage credentials inside them show in no task's repr. Arrays are not copied."""
    if isinstance(value, Separately):
        return [seal(item) for item in value]
    arrays: list[pickle.PickleBuffer] = []

    def set_aside(array: pickle.PickleBuffer) -> bool:
        if large := array.raw().nbytes >= _LARGE_ARRAY:
            arrays.append(array)
        return not large

    outline = cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL, set_aside)
    return _SEALED, [
        np.frombuffer(part, np.uint8) for part in (outline, *(a.raw() for a in arrays))
    ]


def unseal(value: Any) -> Any:
    sealed = isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[0], str)
    if not sealed or value[0] != _SEALED:
        return value
    outline, *arrays = value[1]
    # What the network delivers may be unaligned or read-only, and would need kernels of its own.
    usable = (a if a.flags.writeable and not a.ctypes.data % 16 else a.copy() for a in arrays)
    return pickle.loads(outline, buffers=usable)


def run_sealed(
    version: str, one_blas: bool, job: Any, method: str, *arguments: Any, after: Any = None
) -> Any:
    """A task in another process. Every release must keep `version` first and check it first."""
    if version != __version__:
        raise ClusterError(
            f"A worker has daskmetrics {__version__} but the client has {version}. "
            f"Install daskmetrics=={version} on every worker."
        )
    return seal(_run(one_blas, unseal(job), method, *map(unseal, arguments)))


def _run(one_blas: bool, job: Any, method: str, *arguments: Any) -> Any:
    with single_threaded_blas() if one_blas else nullcontext():
        return getattr(job, method)(*arguments)


def stop_if_cancelled() -> None:
    """Dask cannot interrupt a running task, so long ones ask between blocks."""
    owner = getattr(_task, "owner", None)
    if owner is not None and owner.cancelled:
        raise CancelledError
    if (worker := current_worker()) is not None and is_task_cancelled(worker):
        from distributed import Reschedule

        # Unlike an error, this does no harm if the scheduler has come to want the task again.
        raise Reschedule


def tracked(items: Sequence[T], costs: Sequence[float] | None = None) -> Iterator[T]:
    """Goes through the steps of a long task, and stops between them if it is cancelled."""
    for item in items:
        stop_if_cancelled()
        yield item


def current_worker() -> Any:
    """The Dask worker whose task this thread is running, if any."""
    if "distributed" not in sys.modules:
        return None
    from distributed import get_worker

    try:
        return get_worker()
    except ValueError:
        return None
