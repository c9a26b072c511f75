"""Tables as terminal text and as HTML. Whatever a cell holds is shown as text."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

_LONGEST_LABEL = 48
_LINE_WIDTH = 100

# Colours come from the page, so that both light and dark themes work. Jupyter's rules for
# tables are very specific, and would align all text to the right.
STYLE = """
.daskmetrics { font: 14px/1.45 system-ui, sans-serif; color: inherit; }
.daskmetrics .dm-title { font-size: 1.15em; font-weight: 600; margin: 0 0 2px; }
.daskmetrics .dm-heading { font-weight: 600; margin: 18px 0 4px; }
.daskmetrics p { margin: 2px 0; opacity: .8; overflow-wrap: anywhere; }
.daskmetrics .dm-scroll { overflow-x: auto; }
.daskmetrics table { border-collapse: collapse; table-layout: auto; margin: 0; font-size: 1em;
  color: inherit; }
.daskmetrics table tr, .daskmetrics table tbody tr:nth-child(n) { background: none; }
.daskmetrics table :is(th, td) { padding: 3px 18px 3px 0; text-align: left !important;
  vertical-align: top; border: 0; border-bottom: 1px solid rgba(128, 128, 128, .25); }
.daskmetrics table thead { border: 0; }
.daskmetrics table th { font-weight: 400; opacity: .7; }
.daskmetrics table .dm-number { text-align: right !important; font-variant-numeric: tabular-nums;
  white-space: nowrap; }
.daskmetrics table .dm-strong { font-weight: 700; }
"""


class Figure(str):
    """A cell that aligns to the right."""


class Best(Figure):
    """A figure that stands out."""


@dataclass(frozen=True)
class Section:
    heading: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    remarks: Sequence[str] = ()

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Figure) for row in self.rows)


def number(value: float) -> Figure:
    if isinstance(value, int):
        return Figure(f"{value:,}")
    if math.isnan(value):
        return Figure("undefined")
    if value and not 1e-3 <= abs(value) < 1e9:
        return Figure(f"{value:.3e}")
    return Figure(f"{value:,.4f}" if abs(value) < 1000 else f"{value:,.1f}")


def percent(share: float) -> Figure:
    return Figure(f"{share:.1%}")


def printable(text: str) -> str:
    """With control characters spelt out, so that text cannot steer a terminal."""
    hidden = ("Cc", "Cs", "Zl", "Zp")
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in hidden or _reorders(c) else c for c in text
    )


def _reorders(character: str) -> bool:
    return "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"


def label(value: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's label, cut in the middle if it is long."""
    text = printable(str(value))
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def as_text(title: str, sections: Iterable[Section]) -> str:
    lines = [printable(title)]
    for section in sections:
        if section.heading:
            lines += ["", printable(section.heading)]
        lines += _aligned(section)
        lines += [f"  {printable(remark)}" for remark in section.remarks]
    return "\n".join(lines)


def _aligned(section: Section) -> list[str]:
    """A table too wide for a line continues below, with its first column repeated."""
    from rich.cells import cell_len

    if not section.rows:
        return []
    rows = [*([section.header] if section.header else []), *section.rows]
    columns = []
    for place, raw in enumerate(zip(*rows, strict=True)):
        cells = [printable(cell) for cell in raw]
        width, right = max(map(cell_len, cells)), section.is_numeric(place)
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append([g + c if right else c + g for c, g in zip(cells, gaps, strict=True)])
    panels = [columns[:2]]
    for column in columns[2:]:
        if sum(cell_len(cells[0]) + 2 for cells in (*panels[-1], column)) > _LINE_WIDTH:
            panels.append(columns[:1])
        panels[-1].append(column)
    blocks = [[f"  {'  '.join(row)}".rstrip() for row in zip(*p, strict=True)] for p in panels]
    return [line for block in blocks for line in ("", *block)][1:]


def as_html(title: str, sections: Iterable[Section]) -> str:
    parts = [f'<div class="dm-title">{_escaped(title)}</div>']
    for section in sections:
        if section.heading:
            parts.append(f'<div class="dm-heading">{_escaped(section.heading)}</div>')
        if section.rows:
            head = _row(section, "th", section.header) if section.header else ""
            body = "".join(_row(section, "td", row) for row in section.rows)
            table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
            parts.append(f'<div class="dm-scroll">{table}</div>')
        parts += [f"<p>{_escaped(remark)}</p>" for remark in section.remarks]
    # Jupyter would otherwise typeset whatever lies between two dollar signs.
    classes = "daskmetrics tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{STYLE}</style>{"".join(parts)}</div>'


def _escaped(text: str) -> str:
    return escape(printable(text))


def _row(section: Section, tag: str, cells: Sequence[str]) -> str:
    html = ""
    for place, cell in enumerate(cells):
        kinds = ["dm-number"] * section.is_numeric(place) + ["dm-strong"] * isinstance(cell, Best)
        opening = f'{tag} class="{" ".join(kinds)}"' if kinds else tag
        html += f"<{opening}>{_escaped(cell)}</{tag}>"
    return f"<tr>{html}</tr>"


class Displayed:
    """Gives a class its text and notebook forms from one description."""

    def _describe(self) -> tuple[str, list[Section]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(*self._describe())

    def _repr_html_(self) -> str:
        return as_html(*self._describe())
