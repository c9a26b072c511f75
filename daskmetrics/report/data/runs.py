"""The entries of a history. Each is a report's JSON in a file of its own, so writers never meet."""

import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import PurePosixPath
from typing import Any, Generic, TypeVar

from daskmetrics._io.files import Location, RangedFile, write_whole
from daskmetrics._io.files.listing import list_files
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError, PathNotFoundError
from daskmetrics.report.data import formats, saved
from daskmetrics.report.data.counts import COUNTS
from daskmetrics.report.data.scores import Scores

S = TypeVar("S", bound=Scores)
Make = Callable[[dict[str, Any]], S]
"""Makes a report from what its JSON holds."""

_HEAD_BYTES, _READERS = 2**14, 16
_LONG_PARTS = b',\n  "groups": '
_DAMAGE = InputError, KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError


@dataclass(frozen=True)
class Run(Generic[S]):
    file: RangedFile
    created: datetime
    summary: S
    """Its report without the groups and the listings."""
    values: dict[str, float]
    """Its counts, and the scores that are not degenerate."""
    clustering: str | None
    """Its name in a comparison."""
    is_accepted: bool

    @property
    def name(self) -> str:
        return PurePosixPath(self.file.location.url).stem

    def whole(self, make: Make[S]) -> S | None:
        try:
            return make(_read(self.file))
        except _DAMAGE as error:
            warn(_skipped(self.file, error))
        return None


def add_run(folder: Location, report: Scores, clustering: str | None, is_accepted: bool) -> None:
    content = saved.of_report(report)
    head = {name: content[name] for name in ("format", "format_version")}
    head["history"] = {"clustering": clustering, "accepted": is_accepted}
    name = f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%fZ}-{uuid.uuid4().hex[:6]}.json"
    write_whole(folder / name, f"{formats.dump_json(head | content)}\n".encode())


def read_runs(folder: Location, make: Make[S]) -> list[Run[S]]:
    """The oldest comes first. A fault of the storage is an error, or gates would pass unchecked."""
    found = {
        PurePosixPath(path).name: info for path, info in list_files(folder, nested=False).items()
    }
    names = (name for name in found if name.endswith(".json") and not name.startswith("."))
    files = [RangedFile.of(folder / name, found[name]) for name in names]
    with ThreadPoolExecutor(1 if folder.is_local else _READERS) as pool:
        read = list(pool.map(partial(_run_or_fault, make), files))
    for fault in (each for each in read if isinstance(each, str)):
        warn(fault)
    runs = [each for each in read if isinstance(each, Run)]
    return sorted(runs, key=lambda run: (run.created, run.name))


def _skipped(file: RangedFile, error: Exception) -> str:
    cause = error if isinstance(error, InputError | PathNotFoundError) else "It is damaged."
    return f"The history's entry {file.location} is skipped. {cause}"


def _run_or_fault(make: Make[S], file: RangedFile) -> Run[S] | str:
    try:
        with suppress(*_DAMAGE):
            return _run(file, _read_summary(file), make)
        return _run(file, _read(file), make)  # its summary is long, or it is in an earlier format
    except _DAMAGE as error:
        return _skipped(file, error)


def _run(file: RangedFile, content: dict[str, Any], make: Make[S]) -> Run[S]:
    report, entry = make(content | {"groups": {}, "details": {}}), content.get("history", {})
    created = datetime.fromisoformat(report.created).astimezone(UTC)
    values = {name: count(vars(report)) for name, count in COUNTS.items()}
    values |= {name: float(score) for name, score in report.items() if name not in report.notes}
    return Run(file, created, report, values, entry.get("clustering"), bool(entry.get("accepted")))


def _read(file: RangedFile) -> dict[str, Any]:
    with file.location.failures(f"read {file.location}"), file.open() as opened:
        text = opened.read()
    return formats.load_json(text, "report")


def _read_summary(file: RangedFile) -> dict[str, Any]:
    """A report's long parts come last. Its final bytes show whether it was cut off."""
    with file.location.failures(f"read {file.location}"), file.open() as opened:
        head, found, _ = opened.read(_HEAD_BYTES).partition(_LONG_PARTS)
        opened.seek(max(0, opened.seek(0, 2) - 3))
        is_whole = b"\n}" in opened.read(3)
    return formats.load_json(head + b"}" if found and is_whole else b"", "report")
