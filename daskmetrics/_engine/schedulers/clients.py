"""The clients that the command line opens. The library itself never opens one."""

import asyncio
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster, performance_report
from distributed.comm.core import connect as connect_comm
from distributed.security import Security
from distributed.utils import silence_logging_cmgr

from daskmetrics._engine.settings import worker_timeout
from daskmetrics._io.files import redact
from daskmetrics.errors import ClusterError

# By default Dask has glibc return every freed array, and the next one costs its page faults again.
_KEEP_FREED_BLOCKS = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of an existing cluster, which closing leaves running."""
    timeout = min(30.0, worker_timeout())
    try:
        # A client would wait for ever on a port that accepts and then says nothing.
        asyncio.run(asyncio.wait_for(_greet(address, timeout), timeout))
        client = Client(address, timeout=timeout)
    except (OSError, ValueError):
        raise ClusterError(
            f"No Dask scheduler answers at {redact(address)}. Check the address, such as "
            "tcp://host:8786, and that the scheduler is running."
        ) from None
    with silence_logging_cmgr(logging.CRITICAL):  # its faults reach the user as our errors
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=5)


async def _greet(address: str, timeout: float) -> None:
    comm = await connect_comm(address, timeout, **Security().get_connection_args("client"))
    await comm.close()


@contextmanager
def start(workers: int, worker_threads: int, worker_memory: int) -> Iterator[Any]:
    """A client of new worker processes, on loopback only."""
    with warnings.catch_warnings(), dask.config.set(_KEEP_FREED_BLOCKS):
        warnings.filterwarnings("ignore", "Port 8787 is already in use")
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=worker_threads,
            memory_limit=worker_memory,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:8787",
            worker_dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        )
    # A cluster gives up on a worker that takes 15 s to restart, as one may on a busy machine.
    patience = {"distributed.deploy.lost-worker-timeout": worker_timeout()}
    with dask.config.set(patience), cluster, Client(cluster) as client:
        yield client


@contextmanager
def record_performance(file: Path) -> Iterator[None]:
    """Dask's own report. After a failure it is skipped, since the scheduler may be gone."""
    recording = performance_report(str(file))
    recording.__enter__()
    yield
    recording.__exit__(None, None, None)
