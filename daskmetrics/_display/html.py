"""Sections as HTML, for a notebook or a page."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from daskmetrics._display.cells import MISSED, Caution, Figure, Name, Prose, Section
from daskmetrics._display.names import printable

_LONGEST_UNWRAPPED, _LONGEST_METRIC = 18, 30


def style() -> str:
    return (files(__package__) / "tables.css").read_text("utf-8")


def as_html(title: str, sections: Iterable[Section]) -> str:
    parts = [f'<div class="dm-title">{escaped(title)}</div>']
    for section in sections:
        if section.heading:
            parts.append(f'<div class="dm-heading">{escaped(section.full_heading)}</div>')
        parts += [table(section, section.rows), remarks(section)]
        if section.meanings and section.rows:
            summary = "<summary>What the columns mean</summary>"
            parts.append(f"<details>{summary}{meanings(section)}</details>")
    # Jupyter would otherwise typeset whatever lies between two dollar signs.
    classes = "daskmetrics tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{style()}</style>{"".join(parts)}</div>'


def escaped(text: str) -> str:
    return escape(printable(text))


def remarks(section: Section) -> str:
    def paragraph(remark: str) -> str:
        kinds = ["dm-summary"] * section.is_summary + ["dm-caution"] * isinstance(remark, Caution)
        opening = f'p class="{" ".join(kinds)}"' if kinds else "p"
        return f"<{opening}>{escaped(remark)}</p>"

    return "".join(map(paragraph, section.remarks))


def meanings(section: Section) -> str:
    terms = (
        f"<div><dt>{escaped(header)}</dt> <dd>{escaped(meaning)}</dd></div>"
        for header, meaning in section.meanings.items()
    )
    return f"<dl>{''.join(terms)}</dl>" if section.meanings else ""


def table(section: Section, rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    numeric = [section.is_numeric(place) for place in range(len(rows[0]))]
    head = "".join(
        _header(section, text, numeric[place]) for place, text in enumerate(section.header)
    )
    body = "".join(f"<tr>{''.join(map(_cell, row, numeric))}</tr>" for row in rows)
    content = f"<tbody>{body}</tbody>"
    if head:
        content = f"<thead><tr>{head}</tr></thead>{content}"
    opening = "table"
    if isinstance(rows[0][-1], Prose):
        opening += f' class="dm-prose" style="--dm-columns: {len(rows[0]) - 1}"'
    return f'<div class="dm-scroll" tabindex="0"><{opening}>{content}</table></div>'


def _header(section: Section, text: str, is_numeric: bool) -> str:
    is_name, meaning = isinstance(text, Name), section.meanings.get(text)
    kinds = [] if is_numeric else ["dm-text"]
    if is_name and _wraps(text):
        kinds.append("dm-long")
    title = f' title="{escaped(meaning)}"' if meaning else ""
    content = _breakable(text) if is_name else escaped(text).replace("_", "_<wbr>")
    return f'<th scope="col" class="{" ".join(kinds)}"{title}>{content}</th>'


def _wraps(text: str) -> bool:
    is_metric = not isinstance(text, Name) and " " not in text
    return len(text) > (_LONGEST_METRIC if is_metric else _LONGEST_UNWRAPPED)


def _breakable(text: str) -> str:
    return escaped(text).replace("/", "/<wbr>") if isinstance(text, Name) else escaped(text)


def _cell(text: str, is_numeric: bool) -> str:
    """Figures are most of a long table, so they need no class."""
    if is_numeric:
        opening = 'td class="dm-strong"' if isinstance(text, Figure) and text.is_strong else "td"
    elif text == MISSED and not isinstance(text, Name):
        opening = 'td class="dm-text dm-missed"'
    elif _wraps(text):
        return f'<td class="dm-text dm-long">{_breakable(text)}</td>'
    else:
        opening = 'td class="dm-text"'
    return f"<{opening}>{escaped(text)}</td>"
