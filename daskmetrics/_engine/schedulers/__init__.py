"""Choosing where graphs run."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import dask.local
import dask.threaded
from dask.base import get_scheduler
from dask.system import CPU_COUNT

from daskmetrics._engine.memory import Resources
from daskmetrics._engine.progress import Progress
from daskmetrics._engine.schedulers.base import Scheduler
from daskmetrics._engine.schedulers.threads import LocalScheduler
from daskmetrics._engine.worker import current_worker
from daskmetrics._internals import worker_size
from daskmetrics._sources.inputs import Inputs
from daskmetrics._sources.lazy import LazyArray

_TINY_VALUES = 2**16
_AMPLE_MEMORY = 2**32


@contextmanager
def active_scheduler(inputs: Inputs, progress: Progress) -> Iterator[Scheduler]:
    worker = current_worker()
    if worker is not None and not _is_persisted(inputs):
        yield _within_task(worker)
        return
    get = None if worker else get_scheduler() or dask.threaded.get
    client = getattr(get, "__self__", None)
    if get and not hasattr(client, "scheduler_info"):
        yield _on_this_machine(get, inputs)
        return
    import distributed

    from daskmetrics._engine.schedulers.distributed import DistributedScheduler

    with ExitStack() as stack:
        # A task's own client gives up the task's thread, so waiting starves nothing.
        client = client or stack.enter_context(distributed.worker_client())
        stack.enter_context(distributed.span("daskmetrics"))
        yield DistributedScheduler(client, progress, stack)


def _is_persisted(inputs: Inputs) -> bool:
    from distributed import futures_of

    return any(futures_of(s.array) for s in inputs.sources.values() if isinstance(s, LazyArray))


def _within_task(worker: Any) -> Scheduler:
    """The task's thread does it all, in its share of the worker's memory."""
    from distributed.system import MEMORY_LIMIT

    limit, threads = worker_size(worker)
    whole = Resources.of([(limit or MEMORY_LIMIT, threads)], remote=False)
    share = whole.thread_memory
    own = replace(whole, threads=1, total_memory=share, process_memory=share)
    return LocalScheduler(dask.local.get_sync, own)


def _on_this_machine(get: Any, inputs: Inputs) -> Scheduler:
    threads = dask.config.get("num_workers", None) or CPU_COUNT
    memory = _AMPLE_MEMORY * threads
    # Importing distributed would double the time of a program that scores a few labels.
    if sum(math.prod(source.shape) for source in inputs.sources.values()) > _TINY_VALUES:
        from distributed.system import MEMORY_LIMIT

        memory = MEMORY_LIMIT
    remote = get not in (dask.threaded.get, dask.local.get_sync)
    return LocalScheduler(get, Resources.of([(memory, threads)], remote))
