"""A sweep for the nearest members, in which what a panel has found spares it further work."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

from daskmetrics._engine.memory import Resources
from daskmetrics._engine.outcome import Outcome
from daskmetrics._engine.passes.base import Asked, Pass
from daskmetrics._engine.passes.sweep import Sweep, SweepPass, Values
from daskmetrics._engine.worker import tracked
from daskmetrics._io.source import Piece
from daskmetrics._rows.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class Search(Sweep):
    measure: Callable[..., Any]
    """It also takes what the state has `found` so far, and adds to that."""
    alike: Hashable
    """Of searches that agree in it, only the one with the most entries runs. All end on that."""

    def make_pass(self, asked: Any, inputs: Inputs, resources: Resources) -> Pass[Any]:
        return SearchPass(asked, inputs, resources)


class SearchPass(SweepPass):
    def __init__(self, asked: Asked[Search], inputs: Inputs, resources: Resources) -> None:
        widest_last = sorted(asked, key=lambda each: each[1].demand.entries)
        leaders = {search.alike: (key, search) for key, search in widest_last}
        self._searches = list(leaders.values())
        super().__init__(self._searches, inputs, resources)
        self.asked, self.merges = asked, [search.merge for _, search in asked]
        self._leaders = [list(leaders).index(search.alike) for _, search in asked]

    def _legs(self, panel: int, stripe: range) -> list[range]:
        """It begins at its own rows, since in sorted data those are the nearest."""
        own = next(self._tiling.members.overlapping(self._tiling.panels.region(panel)))
        return [leg for leg in (stripe[own:], stripe[:own]) if leg]

    def measure(self, states: Values, found: Values | None, blocks: range, *pieces: Piece) -> Any:
        fed = iter(pieces)
        for index in tracked(blocks):
            visitors = {
                place: (key, partial(search.measure, states[place], found=found and found[place]))
                for place, (key, search) in enumerate(self._searches)
            }
            found = self._members.visit(index, fed, visitors).values
        return found

    def end(self, states: Values, *tiles: Values) -> Outcome:
        found, pairs = self.add(*tiles), zip(self.asked, self._leaders, strict=True)
        return Outcome(dict(enumerate(s.end(states[at], found[at]) for (_, s), at in pairs)))
