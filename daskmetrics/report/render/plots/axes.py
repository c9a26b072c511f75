"""What all plots share: colours, titles, and names that fit the size of the axes."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from daskmetrics._display import label, shorten

BLUE, RED, GREY = "#3f83c4", "#d1603d", "#858585"
Among = Callable[[], Iterable[Any]]
"""It gives the names that a short one must differ from, only if one has to be shortened."""
_SMALL_INCHES = 3
# In font sizes: the width of a usual character, and the distance of two lines.
_CHARACTER, _LINE = 0.6, 1.2
_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Hiragino Sans",
)


def _points(axis: Any) -> float:
    """The length of an axis before the layout, which is about three quarters of its panel."""
    box = axis.axes.bbox
    return float((box.width if axis.axis_name == "x" else box.height) * 72 / axis.figure.dpi)


def font_size(ax: Any) -> int:
    return 7 if _points(ax.xaxis) < 72 * _SMALL_INCHES else 10


def _name_width(ax: Any) -> int:
    """In characters. It follows the font alone, so that a name reads the same in every plot."""
    return 22 if font_size(ax) > 7 else 15


def room(ax: Any) -> int:
    """How many names fit down the side."""
    return int((1.25 * _points(ax.yaxis) - 62) / (_LINE * font_size(ax)))


def room_in_matrix(ax: Any, down: Sequence[Any], across: Sequence[Any]) -> int:
    """How many names fit on both sides, beside a colour bar."""
    size, lengths = font_size(ax), []
    for axis, names, margin in ((ax.xaxis, down, 85), (ax.yaxis, across, 58)):
        longest = min(_name_width(ax), max(len(label(name)) for name in names))
        lengths.append(1.25 * _points(axis) - margin - longest * _CHARACTER * size)
    return int(min(lengths) / (_LINE * size))


@cache
def _wide_fonts() -> list[str]:
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _WIDE_FONTS if name in installed]


def name_style(ax: Any) -> dict[str, Any]:
    """Users' text is never typeset as mathematics, and falls back on fonts with more scripts."""
    from matplotlib import rcParams

    fonts = [*rcParams["font.family"], *_wide_fonts()]
    return {"parse_math": False, "usetex": False, "fontsize": font_size(ax), "fontfamily": fonts}


def short_names(ax: Any, names: Sequence[Any], among: Among) -> list[str]:
    """Each is told apart from all those `among` which it stands, drawn or not."""
    texts, width = list(map(label, names)), _name_width(ax)
    if all(len(text) <= width for text in texts):
        return texts
    short = _shortened(tuple(sorted({*texts, *map(label, among())})), width)
    return [short[text] for text in texts]


@lru_cache(4)
def _shortened(texts: tuple[str, ...], width: int) -> dict[str, str]:
    return shorten(texts, width)


def name_ticks(axis: Any, places: Any, names: Sequence[Any], among: Among) -> None:
    _text_ticks(axis, places, short_names(axis.axes, names, among))


def name_cells(
    ax: Any, down: Sequence[Any], across: Sequence[Any], among: Among, step: int = 1
) -> None:
    for axis, names in ((ax.yaxis, down), (ax.xaxis, across)):
        texts = short_names(ax, names, among)
        _text_ticks(axis, [place + 0.5 for place in range(0, len(names), step)], texts[::step])


def _text_ticks(axis: Any, places: Any, texts: Sequence[str]) -> None:
    size = font_size(axis.axes)
    width = (max(map(len, texts), default=0) + 1) * _CHARACTER * size
    is_flat = axis.axis_name == "x" and len(texts) * width < 0.45 * _points(axis)
    rotation = 90 if axis.axis_name == "x" and not is_flat else 0
    _set_ticks(axis, places, texts, width if is_flat else _LINE * size, rotation=rotation)


def number_ticks(axis: Any, values: Sequence[float]) -> None:
    texts = [f"{value:.12g}" for value in values]
    _set_ticks(
        axis, values, texts, (max(map(len, texts)) + 1.5) * _CHARACTER * font_size(axis.axes)
    )
    axis.set_ticks([], minor=True)


def _set_ticks(axis: Any, places: Any, texts: Sequence[str], apart: float, **style: Any) -> None:
    from daskmetrics.report.render.plots.locator import Spaced

    axis.set_ticks(places, texts, **name_style(axis.axes), **style)
    axis.set_major_locator(Spaced(list(places), apart))


def fading_blue() -> Any:
    """A map of colours from clear to blue, which suits a dark background as well as a light one."""
    from matplotlib.colors import LinearSegmentedColormap, to_rgba

    return LinearSegmentedColormap.from_list("fading", [to_rgba(BLUE, 0.06), to_rgba("#2368ad")])


def add_colour_bar(ax: Any, cells: Any, meaning: str, **options: Any) -> None:
    bar = ax.figure.colorbar(cells, ax=ax, shrink=0.85, **options)
    bar.set_label(meaning, size=font_size(ax) + 1)
    bar.solids.set_rasterized(True)  # or its translucent bands would overlap
    bar.ax.tick_params(labelsize=font_size(ax))


def finish(ax: Any, title: str, x: str, y: str) -> None:
    size = font_size(ax)
    ax.set_title(title, loc="left", fontsize=8 if size < 8 else 12)
    ax.set_xlabel(x, **name_style(ax) | {"fontsize": size + 1})
    ax.set_ylabel(y, fontsize=size + 1)
    ax.tick_params(labelsize=size)
    ax.spines[["top", "right"]].set_visible(False)


def some_of(shown: int, total: int, things: str) -> str:
    return things if shown == total else f"{things} ({shown:,} of {total:,})".strip()
