"""The entry points of tasks, and what surrounds each task where it runs."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from daskmetrics._engine.blas import single_threaded_blas
from daskmetrics._engine.sealing import seal, unseal, unseal_shared
from daskmetrics._internals import is_task_cancelled
from daskmetrics._kernels import caching
from daskmetrics._kernels.compiler import preferring_numpy
from daskmetrics._version import __version__
from daskmetrics.errors import ClusterError

T = TypeVar("T")
PROGRESS_TOPIC = "daskmetrics-progress"
COMPILING_TOPIC = "daskmetrics-compiling"
_SECONDS_BETWEEN_REPORTS = 1.0


@dataclass
class _Reporter:
    """Tells the client how much of a task is done."""

    send: Callable[[float], None]
    last_sent: float
    start: float = 0.0
    width: float = 1.0
    """The share of the task that the innermost loop's current item stands for."""

    def reach(self, start: float, width: float) -> None:
        self.start, self.width = start, width
        if (now := time.monotonic()) >= self.last_sent + _SECONDS_BETWEEN_REPORTS:
            self.last_sent = now
            self.send(start)


_reporter = ContextVar[_Reporter | None]("reporter", default=None)
_owners = ContextVar[tuple["LocalTasks", ...]]("owners", default=())


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class LocalTasks:
    """The tasks of one graph that run in this process's threads."""

    def __init__(self, report: Callable[[Any, float], None]) -> None:
        self.cancelled = False
        self._report = report
        self._running = 0
        self._changed = threading.Condition()

    def run(self, *arguments: Any, after: Any = None, step: Any = None) -> Any:
        self._count(1)
        reporter = _Reporter(partial(self._report, step), time.monotonic()) if step else None
        try:
            # A task may run graphs of its own, which end with it.
            with _setting(_owners, (*_owners.get(), self)), _setting(_reporter, reporter):
                stop_if_cancelled()
                return _run(*arguments)
        finally:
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


def _tell_of_compiling(has_begun: bool) -> None:
    if (worker := current_worker()) is not None:
        worker.log_event(COMPILING_TOPIC, (worker.address, threading.get_ident(), has_begun))


caching.observers.append(_tell_of_compiling)


def run_sealed(
    version: str,
    one_blas: bool,
    in_numpy: bool,
    job: Any,
    method: str,
    *arguments: Any,
    after: Any = None,
    step: Any = None,
) -> Any:
    """A task in another process. Every release must keep `version` first and check it first."""
    if version != __version__:
        raise ClusterError(
            f"A worker has daskmetrics {__version__} but the client has {version}. "
            f"Install daskmetrics=={version} on every worker."
        )
    reporter = None
    if step and (worker := current_worker()):
        reporter = _Reporter(
            lambda share: worker.log_event(PROGRESS_TOPIC, (step, share)), time.monotonic()
        )
    with _setting(_reporter, reporter):
        result = seal(_run(one_blas, in_numpy, unseal_shared(job), method, *map(unseal, arguments)))
    if reporter:
        reporter.send(1.0)
    return result


def _run(one_blas: bool, in_numpy: bool, job: Any, method: str, *arguments: Any) -> Any:
    with single_threaded_blas() if one_blas else nullcontext(), preferring_numpy(in_numpy):
        return getattr(job, method)(*arguments)


def stop_if_cancelled() -> None:
    """Dask cannot interrupt a running task, so long ones ask between blocks."""
    if any(owner.cancelled for owner in _owners.get()):
        raise CancelledError
    if (worker := current_worker()) is not None and is_task_cancelled(worker):
        from distributed import Reschedule

        # Unlike an error, this does no harm if the scheduler has come to want the task again.
        raise Reschedule


def tracked(items: Sequence[T], costs: Sequence[float] | None = None) -> Iterator[T]:
    """Goes through the items of a long task, reports its progress, and stops if it is cancelled.

    `costs` are relative. A loop within another divides the outer one's current item.
    """
    costs = [1.0] * len(items) if costs is None else costs
    reporter, total, done = _reporter.get(), float(sum(costs)) or 1.0, 0.0
    start, width = (reporter.start, reporter.width) if reporter else (0.0, 1.0)
    try:
        for item, cost in zip(items, costs, strict=True):
            stop_if_cancelled()
            if reporter:
                reporter.reach(start + width * done / total, width * float(cost) / total)
            yield item
            done += float(cost)
    finally:
        if reporter:
            reporter.start, reporter.width = start, width


def reporting() -> Callable[[float], None] | None:
    """For work that is no loop: it takes the share done of the current item, if a bar is shown."""
    if (reporter := _reporter.get()) is None:
        return None
    start, width = reporter.start, reporter.width
    return lambda share: reporter.reach(start + width * share, 0.0)


def current_worker() -> Any:
    """The Dask worker whose task this thread is running, if any."""
    if "distributed" not in sys.modules:
        return None
    from distributed import get_worker

    try:
        return get_worker()
    except ValueError:
        return None
