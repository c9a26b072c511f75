"""Running graphs on a distributed cluster, and turning its faults into prompt errors."""

import asyncio
import pkgutil
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

import dask
from dask.utils import parse_bytes
from distributed import KilledWorker
from distributed.comm.core import CommClosedError
from distributed.system import MEMORY_LIMIT

from daskmetrics._engine.graph import Graph
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.progress import Progress, Steps
from daskmetrics._engine.schedulers.base import Watchers
from daskmetrics._engine.schedulers.dealing import dealt
from daskmetrics._engine.sealing import unseal
from daskmetrics._engine.settings import worker_timeout
from daskmetrics._engine.worker import COMPILING_TOPIC, PROGRESS_TOPIC
from daskmetrics._version import __version__
from daskmetrics.errors import ClusterError

_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"
_INSTALL = f"Install daskmetrics=={__version__} on every worker."
# A client has one handler for a topic, and may run graphs in several threads.
_listening: list[tuple[Steps, Progress]] = []
_subscribed = weakref.WeakSet[Any]()


def _on_progress(event: tuple[float, Any]) -> None:
    key, share = event[1]
    for steps, _ in tuple(_listening):
        steps.reach(tuple(key), share)


def _on_compiling(event: tuple[float, Any]) -> None:
    worker, thread, has_begun = event[1]
    for _, progress in tuple(_listening):
        progress.note_compiling(worker, thread, has_begun)


def _resources(workers: list[dict[str, Any]]) -> Resources:
    sizes = [(worker["memory_limit"] or MEMORY_LIMIT, worker["nthreads"]) for worker in workers]
    return Resources.of(sizes, remote=True, is_cluster=True)


@dataclass(frozen=True)
class _OnCluster:
    address: tuple[Any, int]
    fetch: Callable[[], Any]

    def get(self) -> Any:
        return unseal(self.fetch()[self.address[1]])


class DistributedScheduler:
    def __init__(self, client: Any, progress: Progress, cleanup: ExitStack) -> None:
        if client.asynchronous:
            raise ClusterError("The Dask client is asynchronous. Use a blocking Client.")
        self._client, self._progress, self._timeout = client, progress, worker_timeout()
        self._last_working = time.monotonic()
        self._kept = weakref.WeakSet[Any]()
        self._threads: dict[str, int] = {}
        if not (workers := self._working()):
            # An adaptive cluster starts a worker only for a task, and keeps it for the result.
            with self._scheduler_faults():
                cleanup.callback(client.submit(int, key=f"wait-for-workers-0{uuid4().hex}").release)
            while not (workers := self._working()):
                time.sleep(0.2)
        self._check_versions()
        self.resources = _resources(workers)

    def run(self, graph: Graph, keys: Sequence[Any], watchers: Watchers) -> list[Any]:
        if graph.steps.are_shown and self._client not in _subscribed:
            with self._scheduler_faults():
                self._client.subscribe_topic(PROGRESS_TOPIC, _on_progress)
                self._client.subscribe_topic(COMPILING_TOPIC, _on_compiling)
            _subscribed.add(self._client)
        _listening.append(listener := (graph.steps, self._progress))
        try:
            return self._run(graph, keys, watchers)
        finally:
            _listening.remove(listener)

    def drop_kept(self) -> None:
        for future in self._kept:
            future.release()

    def _run(self, graph: Graph, keys: Sequence[Any], watchers: Watchers) -> list[Any]:
        wanted = list(dict.fromkeys([*watchers, *keys, *graph.keeping]))
        layers = dealt(graph, self._threads)  # Dask would also hash a plain dict, data and all
        # Dask warns of data in a graph. That suits a user's arrays, but not a pass's own.
        threshold = parse_bytes(dask.config.get(_LARGE_GRAPH, 10**7)) + graph.job_bytes
        with self._scheduler_faults(), dask.config.set({_LARGE_GRAPH: threshold}):
            futures = dict(zip(wanted, self._client.get(layers, wanted, sync=False), strict=True))
        for key, n_values in graph.keeping.items():  # if its worker dies, Dask computes it again
            self._kept.add(future := futures.pop(key))
            fetch = partial(self._result, future)
            graph.kept += [_OnCluster((key, 1 + i), fetch) for i in range(n_values)]
        results, ended = {}, threading.Event()
        for key in keys:  # other tasks are only looked at now and then, which costs less
            futures[key].add_done_callback(lambda _: ended.set())
        self._last_working = last_check = time.monotonic()
        try:
            while futures:
                for key in [key for key, future in futures.items() if future.done()]:
                    if key in keys or futures[key].status != "finished":
                        results[key] = unseal(self._result(futures[key]))
                    if key in watchers:
                        watchers[key](partial(self._result_within, futures[key]))
                    futures.pop(key).release()
                if time.monotonic() - last_check > 1:
                    self._follow(self._working())
                    last_check = time.monotonic()
                if futures and ended.wait(0.2):
                    ended.clear()
        finally:
            for future in futures.values():
                future.release()  # the scheduler drops every task that nobody else wants
        return [results[key] for key in keys]

    def _follow(self, workers: list[dict[str, Any]]) -> None:
        """Later passes are paced for the cluster as it is now, but cut as before."""
        if workers:
            now = _resources(workers)
            self.resources = replace(
                self.resources, threads=now.threads, total_memory=now.total_memory
            )

    def _result_within(self, future: Any, max_bytes: int) -> Any:
        with self._scheduler_faults():
            sizes = self._client.nbytes([future.key], summary=False, callback_timeout=self._timeout)
        return unseal(self._result(future)) if sizes[future.key] <= max_bytes else None

    async def _fetch(self, future: Any) -> Any:
        return await self._client.gather(future, asynchronous=True)

    def _result(self, future: Any) -> Any:
        try:
            if future.status not in ("finished", "pending", "lost"):
                return future.result(timeout=self._timeout)
            # A result whose worker has just died is computed again, which may take for ever.
            fetching = asyncio.run_coroutine_threadsafe(
                self._fetch(future), self._client.loop.asyncio_loop
            )
            try:
                while not wait([fetching], timeout=1).done:
                    self._working()
                return fetching.result()
            finally:
                fetching.cancel()
        except KilledWorker as error:
            raise ClusterError(
                f"Workers died {error.allowed_failures + 1} times while running one task, most "
                "likely for lack of memory. Give each worker thread more memory, or lower "
                "daskmetrics.block-size."
            ) from None
        except (CancelledError, CommClosedError):
            raise self._lost() from None
        except ImportError as error:
            if (error.name or "").partition(".")[0] in ("daskmetrics", "numba", "scipy", "zarr"):
                raise ClusterError(f"A worker cannot import {error.name}. {_INSTALL}") from None
            raise
        except (RuntimeError, OSError) as error:
            if "P2P" not in repr(error):  # the classes of the shuffle's errors are private
                raise
            raise ClusterError(
                f"The workers could not exchange rows ({error.__cause__ or error!r}). Check that "
                "their local directories have the room that dm.plan states, and that nothing "
                "cleans those during a run, and run again."
            ) from None

    def _working(self) -> list[dict[str, Any]]:
        """The workers that take tasks. Raises once there have been none for too long."""
        with self._scheduler_faults():
            identity = self._client.sync(
                self._client.scheduler.identity, callback_timeout=self._timeout
            )
        workers = identity["workers"]
        running = {at: worker for at, worker in workers.items() if worker.get("status") != "paused"}
        self._threads = {at: worker["nthreads"] for at, worker in running.items()}
        self._progress.waiting = not running
        self._progress.keep_workers(workers)
        if running:
            self._last_working = time.monotonic()
        elif time.monotonic() - self._last_working > self._timeout:
            cause = "only workers paused for lack of memory" if workers else "no workers"
            raise ClusterError(
                f"The cluster has had {cause} for {self._timeout:g} s. Start workers, or raise "
                "daskmetrics.worker-timeout if they take longer to arrive. If an interrupt ended "
                "the workers of a LocalCluster, close it and create a new one."
            )
        return list(running.values())

    def _check_versions(self) -> None:
        with self._scheduler_faults():
            versions = self._client.run(
                pkgutil.resolve_name,
                "daskmetrics:__version__",
                on_error="return",
                callback_timeout=max(30.0, self._timeout),
            )
        for address, version in versions.items():
            if isinstance(version, ImportError | AttributeError):
                raise ClusterError(f"The worker {address} cannot import daskmetrics. {_INSTALL}")
            if isinstance(version, str) and version != __version__:
                raise ClusterError(
                    f"The worker {address} has daskmetrics version {version}, not the client's. "
                    f"{_INSTALL}"
                )

    @contextmanager
    def _scheduler_faults(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except OSError:
            raise self._lost() from None
        except Exception:
            if self._client.status != "running":
                raise self._lost() from None
            raise

    def _lost(self) -> ClusterError:
        return ClusterError(
            "The Dask scheduler was lost, or it cancelled the work. Check the scheduler and run "
            "again; with a checkpoint, finished parts are kept."
        )
