"""Strict JSON, and CSV that a spreadsheet will not run."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from daskmetrics._display import printable
from daskmetrics._extras import require
from daskmetrics.errors import InputError

FORMAT_VERSION = 3
# A spreadsheet that splits at semicolons starts a cell after each, within quotes or not. Tabs and
# line breaks are spelt out, so they start none.
_BEFORE_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])""")


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def dump_json(content: Mapping[str, Any], depth: int = 2) -> str:
    """Indented for reading down to `depth`, and compact below, where the long lists are."""

    def dump(value: Any, level: int) -> str:
        if not isinstance(value, Mapping) or not value or level == depth:
            return json.dumps(value, allow_nan=False)
        margin = "\n" + "  " * level
        items = (f"{margin}  {json.dumps(key)}: {dump(v, level + 1)}" for key, v in value.items())
        return "{" + ",".join(items) + margin + "}"

    return dump(content, 0)


def load_json(text: str | bytes, kind: str) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(text)
        later, found = content["format_version"] > FORMAT_VERSION, content["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The text is not a whole {kind}. Pass what to_json() or --output wrote, not its path."
        ) from error
    if later:
        raise InputError(
            f"The {kind} has format version {content['format_version']}, from a later release. "
            "Upgrade daskmetrics."
        )
    if found != f"daskmetrics-{kind}":
        raise InputError(f"The text is a {found}, not a {kind}. Use that class's from_json.")
    return content


def frame(content: Any, index: str | None) -> Any:
    table = require("pandas", extra="tables", purpose="A frame").DataFrame(content)
    return table if index is None else table.set_index(index)


def dump_records(rows: Sequence[Mapping[str, Any]]) -> str:
    return dump_csv([rows[0], *(row.values() for row in rows)])


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " ".join(map(str, value))
    if isinstance(value, str):
        return _BEFORE_FORMULA.sub("'", printable(value))
    return None if value != value else value


def dump_csv(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    plain = csv.writer(buffer, lineterminator="\n")
    # Quotes keep a label whole where a spreadsheet splits at both commas and semicolons.
    quoting = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        cells = [_cell(value) for value in row]
        risky = any(isinstance(cell, str) and ";" in cell for cell in cells)
        (quoting if risky else plain).writerow(cells)
    return buffer.getvalue()
