"""Many workers in few processes, and the tasks that they sleep through."""

import asyncio
import gc
import logging
import multiprocessing
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import dask
import numpy as np
from distributed import Client, LocalCluster, Worker

from daskmetrics._internals import p2p_receive, p2p_send

THREADS_PER_WORKER = 4
_PROCESSES = 2
# A real worker has cores of its own for watching itself, and memory for its results.
_UNWATCHED = {
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.profile.enabled": False,
    **{f"distributed.worker.memory.{share}": False for share in ("target", "spill", "pause")},
}


@dataclass(frozen=True)
class Hollow:
    """The scheduler places tasks as if it had so many bytes, but moving it costs nothing."""

    n_bytes: int

    def __sizeof__(self):
        return self.n_bytes


def sleep(seconds, sizes, *_, **__):
    time.sleep(seconds)
    return list(map(Hollow, sizes)) if isinstance(sizes, list) else Hollow(sizes)


def sleep_and_send(seconds, shuffle, leaf, n_shards, *_):
    time.sleep(seconds)
    return p2p_send(shuffle, (leaf,), np.zeros(n_shards, bool))


def receive_and_sleep(seconds, sizes, shuffle, shard, barrier, *_):
    p2p_receive(shuffle, (shard,), barrier)
    return sleep(seconds, sizes)


def _serve(address, n_workers):
    async def serve():
        sizes = {"nthreads": THREADS_PER_WORKER, "memory_limit": "16GiB"}
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        workers = [await Worker(address, **sizes, **loopback) for _ in range(n_workers)]
        gc.freeze()  # or each worker's collections would go through all the others
        await asyncio.gather(*(worker.finished() for worker in workers))

    logging.disable(logging.WARNING)
    with dask.config.set(_UNWATCHED):
        asyncio.run(serve())


@contextmanager
def sleeping_cluster(n_threads):
    n_workers, loopback = n_threads // THREADS_PER_WORKER, {"dashboard_address": "127.0.0.1:0"}
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_UNWATCHED))
        cluster = LocalCluster(
            n_workers=0, host="127.0.0.1", silence_logs=logging.CRITICAL, **loopback
        )
        client = stack.enter_context(Client(stack.enter_context(cluster)))
        for _ in range(_PROCESSES):
            process = multiprocessing.get_context("spawn").Process(
                target=_serve, args=(cluster.scheduler_address, n_workers // _PROCESSES)
            )
            process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        client.wait_for_workers(n_workers, timeout=300)
        yield client
