"""One self-contained HTML page."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from html import escape

from daskmetrics._display import Section, as_html
from daskmetrics._extras import require
from daskmetrics.errors import MissingExtraError
from daskmetrics.report.plots import PANEL, Drawing

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>
:root {{ color-scheme: light dark; }}
body {{ max-width: 1180px; margin: 28px auto; padding: 0 20px; font-family: sans-serif; }}
body > .daskmetrics:first-child .dm-title {{ font-size: 1.6em; }}
.plots {{ display: grid; gap: 12px; margin: 28px 0;
  grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)); }}
.plots img {{ width: 100%; box-sizing: border-box; padding: 6px; background: white;
  border: 1px solid rgba(128, 128, 128, .25); border-radius: 6px; }}
</style>
</head>
<body>
{scores}
<div class="plots">{plots}</div>
{provenance}
</body>
</html>
"""


def render(
    title: str,
    sections: Sequence[Section],
    drawings: Iterable[Drawing],
    provenance: Sequence[Section],
    size: tuple[float, float] = PANEL,
) -> str:
    try:
        plots = "".join(_image(drawing, size) for drawing in drawings)
    except MissingExtraError as error:  # the scores are worth having without plots
        plots = f"<p>{escape(str(error))}</p>"
    tables = {"scores": as_html(title, sections), "provenance": as_html("Provenance", provenance)}
    return _PAGE.format(title=escape(title), plots=plots, **tables)


def _image(drawing: Drawing, size: tuple[float, float]) -> str:
    matplotlib = require("matplotlib", extra="plots", purpose="Plotting")
    from matplotlib.figure import Figure

    buffer = io.BytesIO()
    # Text stays text, so the browser finds a font for any script.
    style = matplotlib.rcParamsDefault | {"svg.fonttype": "none"}
    style.pop("backend")
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        drawing(ax := figure.add_subplot())
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return f'<img alt="{escape(ax.get_title(loc="left"))}" src="{source}">'
