"""Where results go."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

from daskmetrics._io.files import Location, check_apart, check_writable
from daskmetrics.errors import InputError
from daskmetrics.report.comparison import Comparison
from daskmetrics.report.report import Report

_FORMS = {
    ".json": "json",
    ".csv": "csv",
    ".html": "html",
    ".htm": "html",
    ".txt": "table",
    ".prom": "prometheus",
}


def render(result: Report | Comparison, form: str) -> str:
    text: str = repr(result) if form == "table" else getattr(result, f"to_{form}")()
    return text.rstrip("\n") + "\n"


def form_for(target: Location, asked: str | None) -> str:
    """A name without a suffix, such as a device's, follows `--format`."""
    if not (suffix := PurePosixPath(target.url).suffix.lower()):
        return asked or "json"
    if suffix not in _FORMS:
        raise InputError(f"--output {target} has an unknown suffix. Use one of {' '.join(_FORMS)}.")
    return _FORMS[suffix]


@dataclass(frozen=True)
class Targets:
    forms: list[tuple[Location, str]]
    """Each --output with its form."""
    clusters: Location | None
    performance: Location | None
    rows: Location | None
    """The evaluation itself checks and writes it."""

    @classmethod
    def claim(cls, flags: dict[str, Any], inputs: Iterable[str]) -> Self:
        """The places to write to, once they are known to be writable and to be no input."""
        options, given = flags["storage_options"], list[tuple[str, Location]]()

        def placed(flag: str, path: str) -> Location:
            given.append((flag, Location.parse(path, options)))
            return given[-1][1]

        outputs = [placed("--output", path) for path in flags["output"]]
        forms = [(place, form_for(place, flags["form"])) for place in outputs]
        clusters, performance = (
            None if (path := flags.get(name)) is None else placed(flag, path)
            for name, flag in (
                ("clusters", "--clusters"),
                ("performance_report", "--performance-report"),
            )
        )
        if len({place.url for _, place in given}) < len(given):
            raise InputError("Two outputs go to the same file. Give each flag a file of its own.")
        taken = [str(Location.parse(path, options)) for path in inputs]
        rows = Location.parse(flags["rows_out"], options) if flags.get("rows_out") else None
        taken += [str(rows)] if rows else []
        for flag, place in given:
            check_apart(place, taken, flag)
        for _, place in given:
            check_writable(place, makes_folders=not flags["dry_run"])
        return cls(forms, clusters, performance, rows)

    def __bool__(self) -> bool:
        return bool(self.forms or self.clusters or self.performance or self.rows)
