"""One call reads one version of each table, however often it opens that table."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from daskmetrics._io.files import Location, marks
from daskmetrics.errors import DamagedDataError, PathNotFoundError, StorageError

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Version:
    """What the storage showed of a table's files when they were first opened."""

    table: Location
    watched: Sequence[Location]
    shown: list[str] | None

    def check(self) -> None:
        if self.shown is not None and _marks(self.watched) not in (None, self.shown):
            raise DamagedDataError(
                f"{self.table} changed during the run, so the scores would mix old and new "
                "values. Score it once nothing writes to it."
            )


@dataclass(frozen=True)
class _Call:
    memory: dict[tuple[str, str], Any]
    opened: list[Version] = field(default_factory=list)


_CALL: ContextVar[_Call | None] = ContextVar("daskmetrics_call", default=None)


@contextmanager
def one_version() -> Iterator[None]:
    """Within it, a table opens as it first did. One that is rewritten in place is an error.

    Nested blocks share one memory. Each checks at its end the tables that were opened in it.
    """
    outer = _CALL.get()
    call = _Call(outer.memory if outer else {})
    token = _CALL.set(call)
    try:
        yield
    finally:
        _CALL.reset(token)
    for version in dict.fromkeys(call.opened):
        version.check()


def remembered(what: str, table: Location, find: Callable[[], T]) -> T:
    """What `find` gave when this call first asked it of the table."""
    if (call := _CALL.get()) is None:
        return find()
    if (key := (what, identity(table))) not in call.memory:
        call.memory[key] = find()
    found: T = call.memory[key]
    return found


def pin(table: Location, watched: Sequence[Location]) -> Version:
    """Notes the version of a table that is about to be read."""
    version = remembered("version", table, lambda: Version(table, watched, _marks(watched)))
    if call := _CALL.get():
        call.opened.append(version)
    return version


def identity(table: Location) -> str:
    """A name that all paths to one table share. It is hashed, since a query may be secret."""
    if table.is_local:
        return os.path.realpath(table.url)
    return hashlib.sha256(repr((table.url, table.options)).encode()).hexdigest()


def _marks(watched: Sequence[Location]) -> list[str] | None:
    with suppress(StorageError, PathNotFoundError):  # reading reports those, if it meets them
        return list(map(marks, watched))
    return None
