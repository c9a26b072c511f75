"""Tables as terminal text and as HTML. Whatever a cell holds is shown as text."""

from daskmetrics._display.cells import (
    MISSED,
    Caution,
    Figure,
    Name,
    Prose,
    Section,
    change,
    counted,
    number,
    percent,
)
from daskmetrics._display.html import as_html
from daskmetrics._display.names import label, printable, shorten, without_shared
from daskmetrics._display.text import as_text

__all__ = [
    "MISSED",
    "Caution",
    "Displayed",
    "Figure",
    "Name",
    "Prose",
    "Section",
    "change",
    "counted",
    "label",
    "number",
    "percent",
    "printable",
    "shorten",
    "without_shared",
]


class Displayed:
    """Gives a class its text and notebook forms from one description."""

    def _describe(self) -> tuple[str, list[Section]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(*self._describe())

    def _repr_html_(self) -> str:
        return as_html(*self._describe())
