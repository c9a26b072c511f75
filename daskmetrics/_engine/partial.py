"""The result of part of a pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from daskmetrics._engine.requests import Merge
from daskmetrics._sources.filtering import Omissions


@dataclass(frozen=True)
class Partial:
    values: tuple[Any, ...]
    """One for each request in the pass."""
    omissions: dict[str, Omissions]
    absent: dict[str, int]

    @staticmethod
    def merge(merges: Sequence[Merge], parts: Sequence["Partial"]) -> "Partial":
        if len(parts) == 1:
            return parts[0]
        return Partial(
            tuple(merge([part.values[i] for part in parts]) for i, merge in enumerate(merges)),
            {
                key: sum((p.omissions[key] for p in parts), Omissions())
                for key in parts[0].omissions
            },
            dict(sum((Counter(part.absent) for part in parts), Counter[str]())),
        )
