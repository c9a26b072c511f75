"""Threads, a new local cluster, or an existing one."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from daskmetrics._engine.settings import use_scheduler
from daskmetrics._extras import require
from daskmetrics._io.files import Location, write_whole
from daskmetrics.cli.status import say
from daskmetrics.errors import InputError


@contextmanager
def scheduling(
    address: str | None, n_workers: int | None, performance_report: Location | None = None
) -> Iterator[None]:
    if address and n_workers:
        raise InputError("Pass --scheduler to use a cluster or --workers to start one, not both.")
    if address in (None, "threads", "synchronous") and not n_workers:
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
            clients.start(n_workers) if n_workers else clients.connect(str(address))
        )
        if n_workers:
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
