"""Where results go."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from daskmetrics._io.files import Location, StorageOptions, check_apart, check_writable
from daskmetrics.report.comparison import Comparison
from daskmetrics.report.report import Report

_SUFFIXES = {".json": "json", ".csv": "csv", ".html": "html", ".htm": "html", ".txt": "table"}


def render(result: Report | Comparison, form: str) -> str:
    text: str = repr(result) if form == "table" else getattr(result, f"to_{form}")()
    return text.rstrip("\n") + "\n"


def form_for(target: Location, asked: str | None) -> str:
    return _SUFFIXES.get(PurePosixPath(target.url).suffix.lower(), asked or "json")


def claim(
    path: str | None, flag: str, inputs: Iterable[str], options: StorageOptions
) -> Location | None:
    """The place to write to, once it is known to be writable and to be no input."""
    if path is None:
        return None
    target = Location.parse(path, options)
    check_apart(target, (str(Location.parse(given, options)) for given in inputs), flag)
    check_writable(target)
    return target
