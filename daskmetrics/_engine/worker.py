"""The entry points of tasks, and what surrounds each task where it runs."""

import pickle
import sys
import threading
from concurrent.futures import CancelledError
from typing import Any

import cloudpickle
import numpy as np

from daskmetrics._engine.blas import single_threaded_blas
from daskmetrics._version import __version__
from daskmetrics.errors import ClusterError

_SEALED = "daskmetrics-sealed"
_task = threading.local()


class Separately(list[Any]):
    """A result whose items go to different tasks."""


def seal(value: Any) -> Any:
    """Opaque bytes. A scheduler or worker without this package can pass them on unharmed, and
    storage credentials inside them show in no task's repr."""
    if isinstance(value, Separately):
        return [seal(item) for item in value]
    return _SEALED, np.frombuffer(cloudpickle.dumps(value, pickle.HIGHEST_PROTOCOL), np.uint8)


def unseal(value: Any) -> Any:
    sealed = isinstance(value, tuple | list) and len(value) == 2 and isinstance(value[0], str)
    return pickle.loads(value[1]) if sealed and value[0] == _SEALED else value


def run_sealed(version: str, one_blas: bool, job: Any, method: str, *arguments: Any) -> Any:
    """A task in another process. Every release must keep `version` first and check it first."""
    if version != __version__:
        raise ClusterError(
            f"A worker has daskmetrics {__version__} but the client has {version}. "
            f"Install daskmetrics=={version} on every worker."
        )
    return seal(run(None, one_blas, unseal(job), method, *map(unseal, arguments)))


def run(
    cancelled: threading.Event | None, one_blas: bool, job: Any, method: str, *arguments: Any
) -> Any:
    _task.cancelled = cancelled
    try:
        if not one_blas:
            return getattr(job, method)(*arguments)
        with single_threaded_blas():
            return getattr(job, method)(*arguments)
    finally:
        _task.cancelled = None


def stop_if_cancelled() -> None:
    """Dask cannot interrupt a running task, so long ones ask between blocks."""
    event = getattr(_task, "cancelled", None)
    if event is not None and event.is_set():
        raise CancelledError
    if (worker := current_worker()) is not None:
        state = worker.state.tasks.get(worker.get_current_task())
        if state is not None and state.state == "cancelled":
            from distributed import Reschedule

            # Unlike an error, this does no harm if the scheduler has come to want the task again.
            raise Reschedule


def current_worker() -> Any:
    """The Dask worker whose task this thread is running, if any."""
    if "distributed" not in sys.modules:
        return None
    from distributed import get_worker

    try:
        return get_worker()
    except ValueError:
        return None
