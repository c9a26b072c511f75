"""Plots, drawn from summaries whose size does not depend on the number of rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from daskmetrics._extras import require

Drawing = Callable[[Any], None]
"""Draws on matplotlib axes."""
PANEL = (5.6, 5.4)


def _pyplot() -> Any:
    return require("matplotlib.pyplot", extra="plots", purpose="Plotting")


def draw(drawing: Drawing, ax: Any) -> Any:
    if ax is None:
        _, ax = _pyplot().subplots(figsize=PANEL, layout="constrained")
    drawing(ax)
    return ax


def lay_out(drawings: Sequence[Drawing], panel: tuple[float, float]) -> Any:
    across = min(2, len(drawings))  # a notebook would shrink the text of more
    down = -(-len(drawings) // across)
    figure = _pyplot().figure(figsize=(panel[0] * across, panel[1] * down), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, hspace=0.06)
    for place, drawing in enumerate(drawings, 1):
        drawing(figure.add_subplot(down, across, place))
    figure._repr_mimebundle_ = partial(_show_once, figure)
    return figure


def _show_once(figure: Any, **_: object) -> None:
    """Jupyter shows a cell's value, and then every figure that is still open."""
    if _pyplot().get_backend().endswith("inline"):
        _pyplot().close(figure)
