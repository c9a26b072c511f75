"""How the command ends: one line on stderr, and an exit status that a scheduler can act on."""

import io
import json
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NoReturn

import click

from daskmetrics._display import printable
from daskmetrics._io.files import redact, write_stream
from daskmetrics.errors import ClusterError, InputError, MissingExtraError, UndefinedMetricError

BUG, BAD_INPUT, FAULT, MISSED = 1, 2, 3, 4


class _Stopped(KeyboardInterrupt):
    pass


@dataclass
class Ending:
    """What a failure has to know of the command so far."""

    form: str | None = None
    written: list[str] = field(default_factory=list)
    has_shown: bool = False

    def settle_format(self, form: Any) -> None:
        """The flag comes first, and so overrides a configuration."""
        self.form = self.form or form


_ending = ContextVar[Ending]("ending")


def ending() -> Ending:
    return _ending.get(Ending())


class Program(click.Group):
    def main(
        self, args: Any = None, *more: Any, standalone_mode: bool = True, **options: Any
    ) -> Any:
        """A usage error keeps its status, even if stderr cannot take its message."""
        run = partial(super().main, args, *more, **options, standalone_mode=False)
        # The format is read here, since a mistake in another flag would end the parsing.
        words = [
            part
            for word in (sys.argv[1:] if args is None else args)
            for part in str(word).split("=", 1)
        ]
        _ending.set(Ending(dict(pairwise(words)).get("--format")))
        if not standalone_mode:
            return run()
        try:
            sys.exit(run() or 0)
        except click.ClickException as error:
            error.show(message := io.StringIO())
            write_stream(sys.stderr, redact(message.getvalue()))
            _exit(error.exit_code, "UsageError", error.format_message())
        except click.Abort:
            _fail(128 + signal.SIGINT, "Stopped", "Stopped.")


def say(message: str) -> None:
    write_stream(sys.stderr, f"{printable(redact(message))}\n")


def show(text: str, needed: bool = True) -> None:
    """Print a result. Losing it is a fault, unless a file or the status carries it too."""
    ending().has_shown = True
    if not write_stream(sys.stdout, text):
        say("Could not write to stdout, which is full or closed.")
        if needed:
            sys.exit(FAULT)


def _fail(status: int, kind: str, message: str) -> NoReturn:
    say(message if kind == "Stopped" else f"Error: {message}")
    _exit(status, kind, message)


def _exit(status: int, kind: str, message: str) -> NoReturn:
    """Where stdout is JSON and has no result, it gets the failure."""
    if ending().form == "json" and not ending().has_shown:
        failure = {
            "status": status,
            "error": kind,
            "message": redact(message),
            "written": ending().written,
        }
        write_stream(sys.stdout, json.dumps({"format": "daskmetrics-failure", **failure}) + "\n")
    sys.exit(status)


def _stop(number: int, frame: Any) -> None:
    raise _Stopped(number)


@contextmanager
def _stopped_by_signals() -> Iterator[None]:
    def stop_again(dropped: Any) -> None:
        """Python drops what is raised inside a finaliser or a callback of the garbage collector."""
        if isinstance(dropped.exc_value, _Stopped):
            threading.Timer(0.05, os.kill, (os.getpid(), dropped.exc_value.args[0])).start()
        else:
            hook(dropped)

    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    hook, sys.unraisablehook = sys.unraisablehook, stop_again
    try:
        yield
    finally:
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def exit_status() -> Iterator[None]:
    try:
        with _stopped_by_signals(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            yield
    except (click.ClickException, click.exceptions.Exit):
        raise
    except _Stopped as stopped:
        written = " and ".join(ending().written)
        done = f"Of the outputs, it wrote {written}" if written else "No output was written"
        _fail(128 + stopped.args[0], "Stopped", f"Stopped. {done}.")
    except (InputError, MissingExtraError, UndefinedMetricError, ClusterError, OSError) as error:
        retry = isinstance(error, ClusterError | OSError) and not isinstance(
            error, FileNotFoundError
        )
        _fail(FAULT if retry else BAD_INPUT, type(error).__name__, str(error))
    except MemoryError:
        _fail(
            FAULT,
            "MemoryError",
            "Out of memory. Lower daskmetrics.block-size, or use fewer threads.",
        )
    except Exception:
        write_stream(sys.stderr, redact(traceback.format_exc()))
        _fail(BUG, "Bug", "This is a bug in daskmetrics. Please report it with its traceback.")
