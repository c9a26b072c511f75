"""The result of a pass, or of part of one."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from daskmetrics._rows.omissions import Omissions

Merge = Callable[[Sequence[Any]], Any]
POSTPONED = object()
"""It stands for the value of a request that may wait, and for which a pass had no room."""


@dataclass(frozen=True)
class Outcome:
    values: dict[int, Any]
    """The value of each request, by the request's place in the pass."""
    omissions: dict[str, Omissions] = field(default_factory=dict)
    absent: dict[str, int] = field(default_factory=dict)

    @staticmethod
    def merge(merges: Sequence[Merge], parts: Sequence["Outcome"]) -> "Outcome":
        if len(parts) == 1:
            return parts[0]
        return Outcome(
            {place: merges[place]([p.values[place] for p in parts]) for place in parts[0].values},
            {
                key: sum((p.omissions[key] for p in parts), Omissions())
                for key in parts[0].omissions
                if all(key in p.omissions for p in parts)
            },
            dict(sum((Counter(part.absent) for part in parts), Counter[str]())),
        )
