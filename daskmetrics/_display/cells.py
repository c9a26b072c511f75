"""What a table is made of, whichever form shows it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from daskmetrics._display.names import label

MISSED = "MISSED"
"""The outcome of a gate, which a page colours."""


class Figure(str):
    """A cell that aligns to the right."""

    value: float | None = None
    """If it has one, it is written like the other numbers of its column."""
    mark = ""
    is_strong = False

    def marked(self, mark: str, is_strong: bool = False) -> "Figure":
        return _figure(self + mark, self.value, mark, is_strong)


class Prose(str):
    """A last cell of whole sentences. A narrow page puts it below the others."""


class Caution(str):
    """A remark that must not be overlooked."""


class Name(str):
    """A user's label in full. HTML wraps it, and a terminal shortens it and gives a key."""

    @classmethod
    def of(cls, value: object) -> Self:
        return cls(label(value))


@dataclass(frozen=True)
class Section:
    heading: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    remarks: Sequence[str] = ()
    total: int = 0
    """How many items the list has, such as clusters, whether or not they are shown."""
    meanings: Mapping[str, str] = field(default_factory=dict)
    """What each column means, by its header."""
    is_summary: bool = False

    def __post_init__(self) -> None:
        columns = map(_in_one_format, zip(*self.rows, strict=True))
        object.__setattr__(self, "rows", list(zip(*columns, strict=True)))

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Figure) for row in self.rows)

    @property
    def full_heading(self) -> str:
        if 0 < len(self.rows) < self.total:
            return f"{self.heading} ({len(self.rows):,} of {self.total:,})"
        return self.heading


def _figure(text: str, value: float | None, mark: str = "", is_strong: bool = False) -> Figure:
    figure = Figure(text)
    vars(figure).update(value=value, mark=mark, is_strong=is_strong)
    return figure


def _format_of(value: float) -> str:
    if isinstance(value, int):
        return ","
    if value and not 1e-3 <= abs(value) < 1e9:
        return ".3e"
    return ",.4f" if abs(value) < 1000 else ",.1f"


def number(value: float) -> Figure:
    if not math.isfinite(value):
        return Figure("undefined" if math.isnan(value) else f"{value}")
    return _figure(format(value, _format_of(value)), value)


def change(value: float) -> Figure:
    """It has a sign, and the places of a score."""
    return Figure(f"{value:+,}" if isinstance(value, int) else f"{value:+,.4f}")


def _in_one_format(cells: Sequence[str]) -> Sequence[str]:
    """Mixed magnitudes get four places, but for those that would take more than a line."""
    values = [cell.value for cell in cells if isinstance(cell, Figure) and cell.value is not None]
    if len(set(map(_format_of, values))) < 2:
        return cells

    def rewritten(cell: str) -> str:
        if not isinstance(cell, Figure) or (value := cell.value) is None or abs(value) >= 1e15:
            return cell
        text = f"{value:,.4f}"
        if value and abs(value) < 5e-5:  # never rounded to nothing
            text = "<0.0001" if value > 0 else ">-0.0001"
        return _figure(text + cell.mark, value, cell.mark, cell.is_strong)

    return list(map(rewritten, cells))


def percent(share: float) -> Figure:
    """A share is never rounded to all or nothing, which would hide a fault."""
    if 0 < share < 0.0005:
        return Figure("<0.1%")
    return Figure(">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}")


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"
