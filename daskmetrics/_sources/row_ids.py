"""Noticing that the rows of two inputs, which pair by position, are not the same records."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from daskmetrics._warnings import warn
from daskmetrics.errors import InputError, StorageError

SAMPLE = 2048
_MOST_COMPARED = 12


@dataclass(frozen=True)
class Ids:
    """Values that may identify the rows, or the places along one axis."""

    name: str
    length: int
    read: Callable[[slice], Any]
    """Gives None for rows that are costly to reach."""
    is_index: bool = False
    """Whether it is known to identify them. A column does so only if its values are distinct."""
    is_text: bool = False
    whole: Any = None
    """A pandas index, which can be compared in full."""

    @cached_property
    def head(self) -> list[str]:
        return self.spelt(slice(0, min(self.length, SAMPLE))) or []

    @cached_property
    def tail(self) -> list[str]:
        """Empty if it is costly to reach."""
        if self.length <= SAMPLE:
            return self.head
        return self.spelt(slice(self.length - SAMPLE, self.length)) or []

    def spelt(self, rows: slice) -> list[str] | None:
        """As text, since one format stores as numbers what another stores as text."""
        try:
            values = self.read(rows)
        except (InputError, StorageError):  # a column that is not scored must not end the run
            return None
        return None if values is None else list(map(_spell, values))

    @property
    def is_count(self) -> bool:
        """Row numbers say nothing of the records."""
        first = self.head if self.whole is None else self.spelt(slice(0, 16)) or []
        return (
            bool(first)
            and first[0].isdigit()
            and first == [str(int(first[0]) + row) for row in range(len(first))]
        )

    @property
    def title(self) -> str:
        return (
            f"the {'index' if self.is_index else 'column'} {self.name!r}"
            if self.name
            else "the index"
        )


def _spell(value: Any) -> str:
    value = value.item() if hasattr(value, "item") and not hasattr(value, "year") else value
    if isinstance(value, tuple):
        return ", ".join(map(_spell, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value).strip()
    return (text.lstrip("0") or "0") if text.isdigit() else text.removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Origin:
    """Where the rows of a source come from."""

    table: str | None
    """Sources from one table line up."""
    ids: Callable[[], Iterable[Ids]]
    files: tuple[str, ...] = ()
    doubt: str = ""
    """Why another reader may have given the table's rows in another order."""
    file_rows: tuple[int, ...] = ()


def index_origin(indexes: Mapping[str, Any]) -> Origin:
    """From pandas indexes by name."""
    ids = [Ids(n, len(i), i.__getitem__, True, whole=i) for n, i in indexes.items()]
    return Origin(None, lambda: ids)


def check_alignment(origins: Mapping[str, Origin | None], n_rows: int) -> None:
    """Compares each table with the first that it can be compared with, by their ends alone."""
    tables: dict[object, tuple[str, Origin]] = {}
    for key, origin in origins.items():
        origin = origin or Origin(None, tuple)
        if tables.setdefault(origin.table or key, (key, origin))[1].files != origin.files:
            raise StorageError(f"{origin.table} changed while it was opened. Score it again.")
    named = [
        (key, origin, list(origin.ids())) for key, origin in tables.values() if len(tables) > 1
    ]
    for place, (key, origin, ids) in enumerate(named):
        for earlier_key, earlier, earlier_ids in named[:place][:_MOST_COMPARED]:
            verdict = _compare(earlier_key, earlier_ids, key, ids, n_rows)
            doubts = [(k, o) for k, o in ((earlier_key, earlier), (key, origin)) if o.doubt]
            alike = origin.file_rows == earlier.file_rows and origin.files == earlier.files
            if verdict is None and doubts and not alike:
                verdict = (
                    f"{doubts[0][0]} {doubts[0][1].doubt}. Rows pair by position, so {earlier_key} "
                    f"and {key} may not line up. Take both from one table or one reader, or join "
                    "them on a column of ids with on= (--on)."
                )
            if verdict:
                return warn(verdict)
            if verdict is not None:
                break
    return None


def _compare(
    left_key: str, lefts: list[Ids], right_key: str, rights: list[Ids], n: int
) -> str | None:
    """A warning, or empty text if the rows are shown to line up, or None if nothing shows."""
    message, agree = None, False
    for left, right in _comparable(lefts, rights, n):
        if not (difference := _difference(left, right)):
            agree |= left.length == n and not left.is_count
            continue
        message = message or (
            f"{left_key} and {right_key} have different indexes or ids: {difference}. Rows pair by "
            "position, so join them on their ids with on= (--on), or put both in the same order "
            "first."
        )
    return "" if agree else message


def _comparable(lefts: list[Ids], rights: list[Ids], n: int) -> Iterator[tuple[Ids, Ids]]:
    pairs = [(a, b) for a in lefts for b in rights if a.length == b.length]
    both_indexes = [(a, b) for a, b in pairs if a.is_index and b.is_index]
    for a, b in both_indexes:
        # Beside names, the row numbers that a frame has by default tell nothing.
        telling = (a.whole is not None and b.whole is not None) or not (a.is_count or b.is_count)
        telling = telling or all(re.fullmatch(r"-?\d+", text) for text in (*a.head, *b.head))
        if a.whole is None or b.whole is None:  # R counts rows from 1, and pandas from 0
            telling &= not (
                a.is_count
                and b.is_count
                and {a.head[0], b.head[0]} == {"0", "1"}
                and not (a.name or b.name)
            )
        if telling and (a.length == n or (a.name and a.name == b.name)):
            yield a, b
    others = [(a, b) for a, b in pairs if not (a.is_index and b.is_index)]
    for a, b in [(a, b) for a, b in others if a.name and a.name.lower() == b.name.lower()][
        :_MOST_COMPARED
    ]:
        # Numbers that share no value, with every row seen, are two runs' measurements.
        unrelated = a.length <= 2 * SAMPLE and not a.is_text and not _ends(a) & _ends(b)
        if _are_distinct(a.head) and _are_distinct(b.head) and not unrelated:
            yield a, b
    mixed = [(a, b) for a, b in others if a.name != b.name and (a.is_index or b.is_index)]
    for a, b in [(a, b) for a, b in mixed if a.is_text or b.is_text][:_MOST_COMPARED]:
        index, column = (a, b) if a.is_index else (b, a)
        named = not all(map(str.isdigit, index.head))
        if named and _are_distinct(column.head) and _ends(index) & _ends(column):
            yield a, b


def _are_distinct(values: Sequence[str]) -> bool:
    return len(set(values)) == len(values) > 1


def _ends(ids: Ids) -> set[str]:
    return {*ids.head, *ids.tail}


def _differ_by_precision(*texts: str) -> bool:
    """Coordinates may be single precision in one file."""
    with suppress(ValueError, FloatingPointError), np.errstate(over="raise"):
        ours, theirs = map(float, texts)
        narrowed = float(np.float32(ours)) == theirs or float(np.float32(theirs)) == ours
        return narrowed and not (ours.is_integer() and theirs.is_integer())
    return False


def _difference(left: Ids, right: Ids) -> str:
    between = []
    if left.whole is not None and right.whole is not None:
        if left.whole.equals(right.whole):
            return ""
        pairs = enumerate(zip(map(_spell, left.whole), map(_spell, right.whole), strict=True))
        first = next((row for row, (ours, theirs) in pairs if ours != theirs), 0)
        rows = slice(first, first + 1)
        between = [(first, left.spelt(rows) or [], right.spelt(rows) or [])]
    ends = (0, left.head, right.head), (max(0, left.length - SAMPLE), left.tail, right.tail)
    for start, lefts, rights in (*ends, *between):
        for row, (ours, theirs) in enumerate(zip(lefts, rights, strict=False), start):
            if ours != theirs and not _differ_by_precision(ours, theirs):
                return (
                    f"at place {row:,}, {left.title} has {ours!r} and {right.title} has {theirs!r}"
                )
    return ""
