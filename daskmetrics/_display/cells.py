"""What a table is made of, whichever form shows it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from daskmetrics._display.names import label


class Figure(str):
    """A cell that aligns to the right."""


class Best(Figure):
    """A figure that stands out."""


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

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Figure) for row in self.rows)

    @property
    def full_heading(self) -> str:
        if 0 < len(self.rows) < self.total:
            return f"{self.heading} ({len(self.rows):,} of {self.total:,})"
        return self.heading


def number(value: float) -> Figure:
    if isinstance(value, int):
        return Figure(f"{value:,}")
    if math.isnan(value):
        return Figure("undefined")
    if value and not 1e-3 <= abs(value) < 1e9:
        return Figure(f"{value:.3e}")
    return Figure(f"{value:,.4f}" if abs(value) < 1000 else f"{value:,.1f}")


def percent(share: float) -> Figure:
    """A share is never rounded to all or nothing, which would hide a fault."""
    if 0 < share < 0.0005:
        return Figure("<0.1%")
    return Figure(">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}")


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"
