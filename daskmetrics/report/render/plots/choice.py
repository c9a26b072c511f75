"""Which labels a plot shows, and in what order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from daskmetrics._display import label
from daskmetrics.errors import InputError

Order = Literal["score", "size", "label"] | Iterable[Any] | None
MOST_LABELS = 24


@dataclass(frozen=True)
class Choice:
    order: Order = None
    max_labels: int | None = None

    def __post_init__(self) -> None:
        order, most = self.order, self.max_labels
        if isinstance(order, Iterable) and not isinstance(order, str):
            object.__setattr__(self, "order", order := list(dict.fromkeys(order)))
        if not (order if isinstance(order, list) else order in (None, "score", "size", "label")):
            raise InputError(f"order is {order!r}. Pass 'score', 'size', 'label' or some labels.")
        if most is not None and (not isinstance(most, Integral) or most < 1):
            raise InputError(f"max_labels is {most!r}. Pass a whole number from 1 up.")

    def most(self, room: int) -> int:
        if isinstance(self.order, list):
            return self.max_labels or len(self.order)
        return self.max_labels or max(2, min(MOST_LABELS, room))

    def places(
        self, names: Sequence[Any], room: int, keys: Mapping[str, Sequence[float]]
    ) -> list[int]:
        """`names` come most telling first. `keys` sort them, by default the first of those."""
        most = self.most(room)
        if isinstance(self.order, list):
            known = {name: place for place, name in enumerate(names)}
            if unknown := [name for name in self.order if name not in known]:
                some = ", ".join(map(label, names[:MOST_LABELS]))
                raise InputError(
                    f"order names {unknown[0]!r}, which this plot does not hold. "
                    f"Choose among its {len(names):,} labels, such as: {some}."
                )
            return [known[name] for name in self.order][:most]
        order = str(self.order or next(iter(keys), "label"))
        if order == "label":  # the first in the alphabet would tell nothing
            return sorted(range(min(most, len(names))), key=lambda place: _natural(names[place]))
        if order not in keys:
            raise InputError(f"This plot has no order {order!r}. Pass 'label' or some labels.")
        return sorted(range(len(names)), key=keys[order].__getitem__)[:most]


def _natural(name: Any) -> list[Any]:
    """It sorts k=9 before k=10."""
    if isinstance(name, Real):
        return ["", name]
    parts = re.split(r"(\d+(?:\.\d+)?)", str(name).casefold())
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]
