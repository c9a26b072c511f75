"""Choosing where graphs run."""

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
from daskmetrics._io.lazy.arrays import LazyArray
from daskmetrics._rows.inputs import Inputs


@contextmanager
def active_scheduler(inputs: Inputs, progress: Progress) -> Iterator[Scheduler]:
    with _chosen(inputs, progress) as scheduler:
        try:
            yield scheduler
        except BaseException:
            scheduler.drop_kept()
            raise


@contextmanager
def _chosen(inputs: Inputs, progress: Progress) -> Iterator[Scheduler]:
    worker = current_worker()
    if worker is not None and not _is_persisted(inputs):
        yield _within_task(worker)
        return
    get = None if worker else get_scheduler() or dask.threaded.get
    client = getattr(get, "__self__", None)
    if get and not hasattr(client, "scheduler_info"):
        yield _on_this_machine(get)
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

    return any(futures_of(s.array) for s in inputs.stored.values() if isinstance(s, LazyArray))


def _within_task(worker: Any) -> Scheduler:
    """The task's thread does it all, in its share of the worker's memory."""
    limit, threads = worker_size(worker)
    return one_thread(Resources.of([(limit or machine_memory(), threads)], remote=False))


def one_thread(whole: Resources) -> Scheduler:
    share = whole.thread_memory
    own = replace(
        whole, remote=False, is_cluster=False, threads=1, total_memory=share, process_memory=share
    )
    return LocalScheduler(dask.local.get_sync, own)


def _on_this_machine(get: Any) -> Scheduler:
    threads = dask.config.get("num_workers", None) or CPU_COUNT
    remote = get not in (dask.threaded.get, dask.local.get_sync)
    return LocalScheduler(get, Resources.of([(machine_memory(), threads)], remote))


def machine_memory() -> int:
    from distributed.system import MEMORY_LIMIT  # on first use, since it is slow to import

    return MEMORY_LIMIT
