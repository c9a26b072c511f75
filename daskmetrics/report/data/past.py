"""What a report keeps of the earlier runs that it is held to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Past:
    name: str | None
    """The path of the earlier report, or of the history."""
    created: Sequence[str]
    """When each run was made that the baseline comes from."""
    scores: Mapping[str, float]
    """The baseline of each metric that was computed in the same way."""
    trends: Mapping[str, Sequence[Sequence[Any]]]
    """For a few metrics, a history's latest runs: each one's time, score, and whether it passed
    and was accepted."""
    of_missed_group: Mapping[str, Any] | None = None
    """For the `group` that missed a gate by most: the gate's `metric`, and such `runs`."""
    of_groups: Mapping[str, Any] | None = None
    """A `metric`, and as `scores` each group's baseline of it, where no gate has those."""
