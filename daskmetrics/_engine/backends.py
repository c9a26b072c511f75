"""Running a graph on the active Dask scheduler."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol

import dask.local
import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.system import CPU_COUNT

from daskmetrics._engine.graph import Graph
from daskmetrics._engine.settings import Resources
from daskmetrics._engine.worker import current_worker, unseal

Fetch = Callable[[int], Any]
"""Gives a task's result, or None if it would have to send more than so many bytes."""
Watchers = Mapping[Any, Callable[[Fetch], None]]
"""What to do on the client as each of some tasks ends. Their results are not kept for this."""


class Backend(Protocol):
    remote: bool
    """Whether tasks run in other processes."""
    resources: Resources

    def run(self, graph: Graph, keys: Sequence[Any], watchers: Watchers) -> list[Any]: ...


@cache
def machine_memory() -> int:
    """Physical memory, or the container's limit if that is less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for name in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        # distributed.system knows this too, but importing it would double the time to start.
        if os.access(name, os.R_OK):
            with open(name) as file:  # noqa: PTH123
                limits += [int(text) for text in file.read().split() if text.isdigit()]
    return int(min(limits))


class Local:
    def __init__(self, get: Callable[..., Any]) -> None:
        self._get = get
        self.remote = get not in (dask.threaded.get, dask.local.get_sync)
        threads = dask.config.get("num_workers", None) or CPU_COUNT
        self.resources = Resources.of([(machine_memory(), threads)])

    def run(self, graph: Graph, keys: Sequence[Any], watchers: Watchers) -> list[Any]:
        def on_done(key: Any, result: Any, *_: Any) -> None:
            if key in watchers:
                watchers[key](lambda _: unseal(result))

        # Passed in, since registering a callback would show it other threads' graphs too.
        callbacks = [(None, None, None, on_done, None), *Callback.active]
        try:
            results = self._get(graph.tasks, list(keys), callbacks=callbacks)
        finally:
            graph.local_tasks.cancel()
        return [unseal(result) for result in results]


@contextmanager
def active_backend(span: str) -> Iterator[Backend]:
    # Inside a task, waiting for other tasks could starve the cluster.
    get = dask.local.get_sync if current_worker() else get_scheduler() or dask.threaded.get
    client = getattr(get, "__self__", None)
    if not hasattr(client, "scheduler_info"):
        yield Local(get)
        return
    import distributed

    from daskmetrics._engine.cluster import Cluster

    with distributed.span(span):
        yield Cluster(client)
