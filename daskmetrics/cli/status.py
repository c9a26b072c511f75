"""How the command ends: one line on stderr, and an exit status that a scheduler can act on."""

import io
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import click

from daskmetrics._display import printable
from daskmetrics._io.files import redact, write_stream
from daskmetrics.errors import ClusterError, InputError, MissingExtraError, UndefinedMetricError

BUG, BAD_INPUT, FAULT, MISSED = 1, 2, 3, 4


class _Stopped(KeyboardInterrupt):
    pass


class Program(click.Group):
    def main(self, *arguments: Any, standalone_mode: bool = True, **options: Any) -> Any:
        """A usage error keeps its status, even if stderr cannot take its message."""
        run = partial(super().main, *arguments, **options, standalone_mode=False)
        if not standalone_mode:
            return run()
        try:
            sys.exit(run() or 0)
        except click.ClickException as error:
            error.show(message := io.StringIO())
            write_stream(sys.stderr, message.getvalue())
            sys.exit(error.exit_code)
        except click.Abort:
            _fail(128 + signal.SIGINT, "Stopped.")


def say(message: str) -> None:
    write_stream(sys.stderr, f"{printable(redact(message))}\n")


def show(text: str, needed: bool = True) -> None:
    """Print a result. Losing it is a fault, unless a file or the status carries it too."""
    if not write_stream(sys.stdout, text):
        say("Could not write to stdout, which is full or closed.")
        if needed:
            sys.exit(FAULT)


def _fail(status: int, message: str) -> NoReturn:
    say(message)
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
        _fail(128 + stopped.args[0], "Stopped. No output was written.")
    except (InputError, MissingExtraError, UndefinedMetricError, ClusterError, OSError) as error:
        retry = isinstance(error, ClusterError | OSError) and not isinstance(
            error, FileNotFoundError
        )
        _fail(FAULT if retry else BAD_INPUT, f"Error: {error}")
    except MemoryError:
        _fail(FAULT, "Error: Out of memory. Lower daskmetrics.block-size, or use fewer threads.")
    except Exception:
        write_stream(sys.stderr, redact(traceback.format_exc()))
        _fail(BUG, "Error: This is a bug in daskmetrics. Please report it with the lines above.")
