"""Strict JSON, and CSV that a spreadsheet will not run."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from daskmetrics._display import printable
from daskmetrics._extras import require
from daskmetrics.errors import InputError

FORMAT_VERSION = 5
# A spreadsheet that splits at semicolons starts a cell after each, within quotes or not. Tabs and
# line breaks are spelt out, so they start none.
_BEFORE_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])""")


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def as_hex(digest: int | None) -> str | None:
    return None if digest is None else f"{digest:x}"


encode = json.JSONEncoder(allow_nan=False).encode


@dataclass(frozen=True)
class Encoded:
    """A JSON object whose members, each a key with its value, come as text."""

    members: Callable[[], Iterable[str]]


def dump_json(content: Mapping[str, Any], depth: int = 2) -> str:
    """Indented for reading down to `depth`, and compact below, where the long lists are."""

    def pieces(value: Any, level: int) -> Iterator[str]:
        members: Iterable[Iterable[str]]
        if isinstance(value, Encoded):
            members = ((member,) for member in value.members())
        elif isinstance(value, Mapping) and level < depth:
            members = (chain([f"{encode(k)}: "], pieces(v, level + 1)) for k, v in value.items())
        else:
            yield encode(value)
            return
        margin = "\n" + "  " * level
        opening, comma = f"{{{margin}  ", f",{margin}  "
        before = opening
        for member in members:
            yield before
            yield from member
            before = comma
        yield "{}" if before is opening else margin + "}"

    text = io.StringIO()
    text.writelines(pieces(content, 0))
    return text.getvalue()


class GroupText(NamedTuple):
    """A saved group waits as JSON until its turn comes, since dicts take four times the room."""

    fields: str
    details: str


def _with_group_as_text(members: dict[str, Any]) -> dict[str, Any] | GroupText:
    """The types tell a group from an object whose keys are labels or names of clusterings."""
    if "group" not in members or type(members.get("n_rows")) is not int:
        return members
    if not isinstance(members.get("details"), dict):
        return members
    details = members.pop("details")
    return GroupText(encode(members), encode(details))


def load_json(text: str | bytes, kind: str) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(text, object_hook=_with_group_as_text)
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


def dump_records(rows: Iterable[Mapping[str, Any]]) -> str:
    first = next(rest := iter(rows))
    return dump_csv(chain([first], (row.values() for row in chain([first], rest))))


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " ".join(map(str, value))
    if isinstance(value, str):
        return _harmless(value)
    return None if value != value else value


@lru_cache(256)  # the rows of groups repeat a few texts
def _harmless(text: str) -> str:
    return _BEFORE_FORMULA.sub("'", printable(text))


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
