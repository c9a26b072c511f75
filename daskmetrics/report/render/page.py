"""One self-contained HTML page."""

import base64
import hashlib
import io
import warnings
from collections.abc import Iterable, Sequence
from importlib.resources import files

from daskmetrics._display import Section, html
from daskmetrics._extras import require
from daskmetrics.errors import MissingExtraError
from daskmetrics.report.render.plots import PANEL, Drawing

_ROWS_AT_FIRST, _ROWS_UNFOLDED = 10, 15
_INK = "#010101"  # not quite black, so that a dark theme can find it
_IN_INK = "text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"
_IN_THE_DARK = f"""@media (prefers-color-scheme: dark) {{
  [style*="fill: {_INK}"] {{ fill: #e8e8e8 !important }}
  [style*="stroke: {_INK}"] {{ stroke: #e8e8e8 !important }}
}}"""
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src '{digest}'">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body class="daskmetrics">
<h1>{title}</h1>
{body}
<script>{script}</script>
</body>
</html>
"""


def render(
    title: str,
    above: Sequence[Section],
    drawings: Iterable[Drawing],
    below: Sequence[Section],
    size: tuple[float, float] = PANEL,
) -> str:
    """The plots go between the sections, of which the first is the summary."""
    try:
        plots = "".join(_image(drawing, size) for drawing in drawings)
    except MissingExtraError as error:  # the scores are worth having without plots
        plots = f"<p>{html.escaped(str(error))}</p>"
    summary, *scores = map(_section, above)
    links = (
        f'<a href="#{_anchor(part)}">{html.escaped(part.heading)}</a>'
        for part in below
        if part.heading
    )
    body = [summary, f"<nav>{''.join(links)}</nav>", *scores, f'<div class="plots">{plots}</div>']
    script = _asset("page.js")
    return _PAGE.format(
        title=html.escaped(title),
        style=html.style() + _asset("page.css"),
        body="\n".join([*body, *map(_section, below)]),
        script=script,
        digest=f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
    )


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")


def _anchor(section: Section) -> str:
    return "-".join(section.heading.lower().split())


def _section(section: Section) -> str:
    if not section.heading:
        return html.remarks(section)
    is_listing = bool(section.total and section.rows)
    parts = [
        f'<h2 id="{_anchor(section)}">{html.escaped(section.full_heading)}</h2>',
        _folded(section) if is_listing else html.table(section, section.rows),
        html.remarks(section),
        html.meanings(section),
    ]
    opening = 'section class="listing"' if is_listing else "section"
    return f"<{opening}>{''.join(parts)}</section>"


def _folded(section: Section) -> str:
    """A browser does not lay out what is folded away, and it unfolds without scripts."""
    if len(section.rows) <= _ROWS_UNFOLDED:
        return html.table(section, section.rows)
    first, others = section.rows[:_ROWS_AT_FIRST], section.rows[_ROWS_AT_FIRST:]
    return (
        f'<p class="shown">Showing {len(first):,} of {len(section.rows):,}</p>'
        f'{html.table(section, first)}<details class="others">'
        f"<summary>The other {len(others):,}</summary>{html.table(section, others)}</details>"
    )


def _image(drawing: Drawing, size: tuple[float, float]) -> str:
    matplotlib = require("matplotlib", extra="plots", purpose="Plotting")
    from matplotlib.figure import Figure

    buffer = io.BytesIO()
    # Text stays text, so the browser finds a font for any script.
    style = matplotlib.rcParamsDefault | {"svg.fonttype": "none"} | dict.fromkeys(_IN_INK, _INK)
    style.pop("backend")
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        drawing(ax := figure.add_subplot())
        figure.savefig(buffer, format="svg", metadata={"Date": None}, transparent=True)
    drawn = buffer.getvalue().replace(b"</style>", _IN_THE_DARK.encode() + b"</style>", 1)
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawn).decode()}"
    return f'<img alt="{html.escaped(ax.get_title(loc="left"))}" src="{source}">'
