"""A bar per stage in a terminal or a notebook, and a few log lines anywhere else."""

import math
import sys
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from html import escape
from typing import Any

from daskmetrics._engine.settings import switch
from daskmetrics._io.files import write_stream
from daskmetrics._kernels import caching

_QUIET_SECONDS = 1.0
_LOG_SECONDS = 10.0
_WAITING = "waiting for workers"
_COMPILING = "compiling"
_logging = ContextVar("logging", default=False)


class Steps:
    """The tasks of one graph that its progress is counted in."""

    def __init__(self, advance: Callable[[float], None] | None) -> None:
        self.costs: dict[Any, float] = {}
        self.are_shown = advance is not None
        self._advance, self._shares, self._lock = advance, dict[Any, float](), threading.Lock()

    def reach(self, key: Any, share: float) -> None:
        """Notes that some share of a task is done. One that runs again counts once."""
        with self._lock:
            if self._advance and key in self.costs and share > self._shares.get(key, 0.0):
                self._advance((share - self._shares.get(key, 0.0)) * self.costs[key])
                self._shares[key] = share


@dataclass
class Stage:
    name: str
    total: float
    done: float = 0.0
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    _computed: list[tuple[float, float]] = field(default_factory=list)
    """Times, and the steps that had been computed by each."""
    compiling: set[tuple[str | None, int]] = field(default_factory=set)
    """The threads that compile a kernel or wait for one, each with its worker's address."""
    _compiled_at: float = 0.0

    def note_compiling(self, worker: str | None, thread: int, has_begun: bool) -> None:
        """The speed is measured anew afterwards, since a kernel is compiled only once."""
        if has_begun:
            self.compiling.add((worker, thread))
        else:
            self._compiled_at, self._computed = time.monotonic(), []
            self.compiling.discard((worker, thread))

    def advance(self, steps: float, computed: bool = True) -> None:
        """Steps that come from a checkpoint say nothing of the speed."""
        self.done = min(self.total, max(0.0, self.done + steps))  # rounding may leave less than 0
        if computed and steps:
            history = self._computed  # another thread may replace it
            history.append((time.monotonic(), (history[-1][1] if history else 0.0) + steps))

    @property
    def share(self) -> float:
        return self.done / self.total

    @property
    def timing(self) -> str:
        elapsed = (self.ended or time.monotonic()) - self.started
        if self.ended:
            return f"{elapsed:.1f} s" if self.done == self.total else "stopped"
        if self.compiling:
            return _COMPILING
        if (left := self._seconds_left()) is None:
            return f"{timedelta(seconds=round(elapsed))} so far"
        return f"{timedelta(seconds=left)} left"

    def _seconds_left(self) -> int | None:
        """The speed is taken up to the last step, so the estimate holds while a step runs. It is
        that of the later half of the time, since a start is slow."""
        if self.done >= self.total:
            return 0
        history, started = self._computed, max(self.started, self._compiled_at)
        if not history or history[-1][0] <= started:
            return None
        now, computed = history[-1]
        middle = bisect_right(history, ((started + now) / 2, math.inf))
        then, before = history[middle - 1] if middle else (started, 0.0)
        return math.ceil((self.total - self.done) * (now - then) / (computed - before))


class Progress:
    """Shows nothing. Subclasses draw `_stages`."""

    shown = False

    def __init__(self) -> None:
        self.waiting = False
        """Whether the cluster has no worker."""
        self._stages: list[Stage] = []

    @contextmanager
    def stage(self, name: str, total: float) -> Iterator[Stage]:
        stage = Stage(name, total)
        self._stages.append(stage)
        try:
            yield stage
            stage.done = total
        finally:
            stage.ended = time.monotonic()

    def note_compiling(self, worker: str | None, thread: int, has_begun: bool) -> None:
        for stage in self._stages[-1:]:
            stage.note_compiling(worker, thread, has_begun)

    def keep_workers(self, workers: Collection[str]) -> None:
        """One that is lost never says that it has ended compiling."""
        for stage in self._stages[-1:]:
            for worker, thread in tuple(stage.compiling):
                if worker is not None and worker not in workers:
                    stage.note_compiling(worker, thread, has_begun=False)

    def draw(self) -> None:
        pass

    def close(self) -> None:
        pass


class _Log(Progress):
    shown = True

    def __init__(self) -> None:
        super().__init__()
        self._logged: dict[int, tuple[float, float]] = {}
        self._was_waiting = False
        self._said_compiling: set[int] = set()

    def draw(self) -> None:
        waiting = self.waiting
        if waiting and not self._was_waiting:
            self._log(_WAITING)
        self._was_waiting = waiting
        for number, stage in enumerate(self._stages):
            share, when = self._logged.get(number, (-1.0, -_LOG_SECONDS))
            due = share + 0.1 <= stage.share < 1 and time.monotonic() >= when + _LOG_SECONDS
            if stage.compiling and number not in self._said_compiling:
                self._said_compiling.add(number)
                due = True
            if share <= 1 and (due or stage.ended):
                self._logged[number] = 2.0 if stage.ended else stage.share, time.monotonic()
                self._log(f"{stage.name}: {stage.share:.0%}, {stage.timing}")

    def _log(self, line: str) -> None:
        write_stream(sys.stderr, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {line}\n")


class _Terminal(Progress):
    shown = True
    _live: Any = None

    def draw(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        bars = Table.grid(padding=(0, 2))
        for stage in self._stages:
            bar = ProgressBar(stage.total, stage.done, width=30)
            bars.add_row(stage.name, bar, f"{stage.share:4.0%}", stage.timing)
        if self.waiting:
            bars.add_row(_WAITING)
        with suppress(OSError):  # the terminal may have been closed
            if self._live is None:
                console = Console(stderr=True)
                self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)
                self._live.start()
            self._live.update(bars, refresh=True)

    def close(self) -> None:
        if self._live is not None:
            with suppress(OSError):
                self._live.stop()


class _Notebook(Progress):
    shown = True
    _handle: Any = None

    def draw(self) -> None:
        from IPython.display import HTML, display

        rows = "".join(
            f"<span>{escape(s.name)}</span><progress max=1 value={s.share:.3f}></progress>"
            f"<span>{s.timing}</span>"
            for s in self._stages
        )
        if self.waiting:
            rows += f"<span>{_WAITING}</span>"
        style = "display:inline-grid;grid-template-columns:auto auto auto;gap:2px 12px"
        bars = HTML(f'<div style="{style};align-items:center">{rows}</div>')
        if self._handle is None:
            self._handle = display(bars, display_id=True)
        else:
            self._handle.update(bars)


def _choose(wanted: bool | None) -> Progress:
    if wanted is False:
        return Progress()
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _Notebook()
    if sys.stderr is not None and not sys.stderr.closed and sys.stderr.isatty():
        return _Terminal()
    return _Log() if wanted or _logging.get() else Progress()


@contextmanager
def logging_progress() -> Iterator[None]:
    """A command logs its progress by default. A library call in a script does not."""
    token = _logging.set(True)
    try:
        yield
    finally:
        _logging.reset(token)


@contextmanager
def show_progress(wanted: bool | None) -> Iterator[Progress]:
    """Unless asked for, progress appears only once the call has turned out not to be quick."""
    wanted = switch("progress") if wanted is None else wanted
    progress = _choose(wanted)
    if not progress.shown:
        yield progress
        return
    finished, drawn, started = threading.Event(), threading.Event(), time.monotonic()
    quiet = 0.0 if wanted else _QUIET_SECONDS

    def keep_drawing() -> None:
        while not finished.wait(0.25):
            if drawn.is_set() or progress.waiting or time.monotonic() - started >= quiet:
                drawn.set()
                progress.draw()

    drawing = threading.Thread(target=keep_drawing, name="daskmetrics-progress", daemon=True)
    drawing.start()

    def observe(has_begun: bool) -> None:
        progress.note_compiling(None, threading.get_ident(), has_begun)

    caching.observers.append(observe)
    try:
        yield progress
    finally:
        caching.observers.remove(observe)
        finished.set()
        drawing.join()
        progress.waiting = False
        if drawn.is_set() or time.monotonic() - started >= quiet:
            progress.draw()
        progress.close()
