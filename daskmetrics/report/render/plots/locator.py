"""Ticks that make way for each other. Importing this needs matplotlib."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.ticker import FixedLocator


class Spaced(FixedLocator):
    """Leaves out ticks that would collide, which only the finished layout can tell."""

    def __init__(self, places: Sequence[float], points_apart: float) -> None:
        super().__init__(sorted(places))
        self._places, self._points_apart = sorted(places), points_apart

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        ends = [(place, place) for place in self._places] or [(1, 1)]
        pixels = axis.axes.transData.transform(ends)[:, int(axis.axis_name == "y")]
        kept, last = [], math.inf
        for place, pixel in zip(self._places, pixels, strict=False):
            if abs(pixel - last) >= self._points_apart * axis.figure.dpi / 72:
                kept.append(place)
                last = pixel
        return kept
