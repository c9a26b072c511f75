"""Threads, a new local cluster, or an existing one."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from daskmetrics._engine.memory import INTERPRETER_BYTES
from daskmetrics._engine.schedulers import machine_memory
from daskmetrics._engine.schedulers.described import parse_worker_memory
from daskmetrics._engine.settings import use_scheduler
from daskmetrics._extras import require
from daskmetrics._io.files import Location, write_whole
from daskmetrics.cli.status import say
from daskmetrics.errors import InputError


def workers_of(
    address: str | None, workers: int | None, threads: int | None = None, memory: str | None = None
) -> dict[str, Any]:
    """The size of the cluster that the flags describe, if any, as `plan` takes it."""
    if not workers:
        if threads or memory:
            raise InputError("--worker-threads and --worker-memory describe --workers. Add that.")
        return {}
    if address:
        raise InputError("Pass --scheduler to use a cluster or --workers to start one, not both.")
    if not memory and machine_memory() // workers < INTERPRETER_BYTES:
        raise InputError(
            f"This machine has too little memory for {workers:,} workers. Start fewer, or add "
            "--worker-memory to a --dry-run for another cluster."
        )
    n_bytes = parse_worker_memory(memory) if memory else machine_memory() // workers
    return {"workers": workers, "worker_threads": threads or 1, "worker_memory": n_bytes}


@contextmanager
def scheduling(
    address: str | None, workers: Mapping[str, int], performance_report: Location | None = None
) -> Iterator[None]:
    if address in (None, "threads", "synchronous") and not workers:
        if performance_report:
            raise InputError("--performance-report needs a cluster. Add --workers or --scheduler.")
        with use_scheduler(address):
            yield
        return
    if performance_report:
        require("bokeh", extra="dashboard", purpose="--performance-report")
    from daskmetrics._engine.schedulers import clients

    with ExitStack() as stack:
        client = stack.enter_context(
            clients.start(**workers) if workers else clients.connect(str(address))
        )
        if workers:
            hint = (
                "" if find_spec("bokeh") else " (its pages need the extra daskmetrics[dashboard])"
            )
            say(f"Dashboard: {client.dashboard_link}{hint}")
        if not performance_report:
            yield
            return
        draft = Path(stack.enter_context(tempfile.TemporaryDirectory()), "report.html")
        with clients.record_performance(draft):
            yield
        write_whole(performance_report, draft.read_bytes())
