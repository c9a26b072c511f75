"""A bar per stage in a terminal or a notebook, and a few log lines anywhere else."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from html import escape
from typing import Any

_QUIET_SECONDS = 1.0
_LOG_SECONDS = 10.0
_logging = ContextVar("logging", default=False)


@dataclass
class _Stage:
    name: str
    total: int
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def share(self) -> float:
        return self.done / self.total

    @property
    def timing(self) -> str:
        elapsed = (self.ended or time.monotonic()) - self.started
        if self.ended:
            return f"{elapsed:.1f} s" if self.done == self.total else "stopped"
        if not self.done:
            return "starting"
        return f"{timedelta(seconds=round(elapsed / self.share - elapsed))} left"


class Progress:
    """Shows nothing. Subclasses draw `_stages`."""

    shown = False

    def __init__(self) -> None:
        self._stages: list[_Stage] = []

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Callable[[], None]]:
        stage = _Stage(name, total)
        self._stages.append(stage)

        def advance() -> None:
            stage.done += 1

        try:
            yield advance
            stage.done = total
        finally:
            stage.ended = time.monotonic()

    def draw(self) -> None:
        pass

    def close(self) -> None:
        pass


class _Log(Progress):
    shown = True

    def __init__(self) -> None:
        super().__init__()
        self._logged: dict[int, tuple[float, float]] = {}

    def draw(self) -> None:
        for number, stage in enumerate(self._stages):
            share, when = self._logged.get(number, (-1.0, -_LOG_SECONDS))
            due = share + 0.1 <= stage.share < 1 and time.monotonic() >= when + _LOG_SECONDS
            if share <= 1 and (due or stage.ended):
                self._logged[number] = 2.0 if stage.ended else stage.share, time.monotonic()
                stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
                line = f"{stamp} {stage.name}: {stage.share:.0%}, {stage.timing}"
                print(line, file=sys.stderr, flush=True)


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
        if self._live is None:
            self._live = Live(
                console=Console(stderr=True), auto_refresh=False, redirect_stdout=False
            )
            self._live.start()
        self._live.update(bars, refresh=True)

    def close(self) -> None:
        if self._live is not None:
            self._live.stop()


class _Notebook(Progress):
    shown = True
    _handle: Any = None

    def draw(self) -> None:
        from IPython.display import HTML, display

        rows = "".join(
            f"<span>{escape(s.name)}</span><progress max={s.total} value={s.done}></progress>"
            f"<span>{s.timing}</span>"
            for s in self._stages
        )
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
    if sys.stderr is not None and sys.stderr.isatty():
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
    progress = _choose(wanted)
    if not progress.shown:
        yield progress
        return
    finished, started = threading.Event(), time.monotonic()
    quiet = 0.0 if wanted else _QUIET_SECONDS

    def keep_drawing() -> None:
        finished.wait(quiet)
        while not finished.wait(0.25):
            progress.draw()

    drawing = threading.Thread(target=keep_drawing, name="daskmetrics-progress", daemon=True)
    drawing.start()
    try:
        yield progress
    finally:
        finished.set()
        drawing.join()
        if time.monotonic() - started >= quiet:
            progress.draw()
        progress.close()
