"""Advancing all recipes together, so that whatever they wait for shares one pass."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._core.sizing import bytes_in
from daskmetrics._engine.checkpoints.folder import Checkpoint, digest
from daskmetrics._engine.outcome import POSTPONED
from daskmetrics._engine.passes.base import Request
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.run import Runner
from daskmetrics._engine.statistic import (
    Found,
    Options,
    Recipe,
    Scope,
    StartEarly,
    Statistic,
    Unforeseen,
    Work,
)
from daskmetrics._rows.inputs import Inputs

Item = tuple[str, Statistic[Any]]
"""A statistic of one clustering."""
Serve = Callable[[list[tuple[str, Request]]], list[Any] | None]
"""Gives the values of requests that share a pass, or None if it only plans them."""


@dataclass
class Turn:
    """Clusterings that are scored together. Its first pass strikes out those that do not fit."""

    keys: list[str]
    n_bytes: int | None = None
    """What the values of that pass take, once it has run."""


class Driver:
    def __init__(
        self,
        serve: Serve,
        scope: Scope,
        known: Mapping[Item, Any],
        checkpoint: Checkpoint | None = None,
        turn: Turn | None = None,
    ) -> None:
        self._serve, self._scope, self._checkpoint, self._turn = serve, scope, checkpoint, turn
        self.results = dict(known)
        self._waiting: dict[Item, tuple[Recipe[Any], Statistic[Any] | Work]] = {}

    def resolve(self, items: Iterable[Item]) -> None:
        """Fill `results` with each item's value, or with the `Degenerate` that stands for it."""
        for item in items:
            self._start(item)
        while self._waiting:
            for item, reply in (self._known_replies() or self._serve_cheapest()).items():
                self._resume(item, self._waiting.pop(item)[0], reply)

    def _start(self, item: Item) -> None:
        if item not in self.results and item not in self._waiting:
            saved = self._checkpoint if item[1].saved_whole else None
            recipe = item[1].recipe(replace(self._scope, key=item[0]))
            self._resume(item, _saving(saved, item, recipe) if saved else recipe, None)

    def found(self, key: str) -> Found:
        return {s.name: value for (owner, s), value in self.results.items() if owner == key}

    def _resume(self, item: Item, recipe: Recipe[Any], reply: Any) -> None:
        try:
            need = recipe.throw(reply) if isinstance(reply, Degenerate) else recipe.send(reply)
        except StopIteration as done:
            self.results[item] = done.value
        except Degenerate as degenerate:
            self.results[item] = degenerate.with_traceback(None)
        else:
            if isinstance(need, StartEarly):
                self._start((item[0], need.statistic))
                self._resume(item, recipe, None)
                return
            self._waiting[item] = recipe, need
            if isinstance(need, Statistic):
                self._start((item[0], need))

    def _known_replies(self) -> dict[Item, Any]:
        return {
            item: self.results[item[0], need]
            for item, (_, need) in self._waiting.items()
            if isinstance(need, Statistic) and (item[0], need) in self.results
        }

    def _serve_cheapest(self) -> dict[Item, Any]:
        pending = [(i, need) for i, (_, need) in self._waiting.items() if isinstance(need, Work)]
        first = min(work.requests[0].order for _, work in pending)
        chosen = [(item, work) for item, work in pending if work.requests[0].order == first]
        passes: dict[Hashable, list[tuple[str, Request]]] = defaultdict(list)
        for (key, _), work in sorted(chosen, key=lambda entry: entry[0][0]):
            for request in work.requests:
                passes[type(request), request.pass_key].append((key, request))
        values: dict[int, Any] = {}
        for asked in passes.values():
            if (served := self._serve_in_turn(asked)) is not None:
                values.update(zip((id(request) for _, request in asked), served, strict=True))
        if not values:
            return {i: w.guess() if w.guess else Unforeseen() for i, w in chosen}
        return {i: [values[id(r)] for r in w.requests] for i, w in chosen if i in self._waiting}

    def _serve_in_turn(self, asked: list[tuple[str, Request]]) -> list[Any] | None:
        turn, reductions = self._turn, [(key, r) for key, r in asked if type(r) is Reduction]
        if turn is None or turn.n_bytes is not None or not reductions:
            return self._serve(asked)
        if len(turn.keys) > 1:
            asked = [(key, replace(reduction, may_wait=True)) for key, reduction in reductions]
            self._note_turns(len(turn.keys), sum(reduction.growth for _, reduction in reductions))
        served = self._serve(asked)
        turn.n_bytes = bytes_in(served)
        late = {key for (key, _), v in zip(asked, served or (), strict=False) if v is POSTPONED}
        turn.keys = [key for key in turn.keys if key not in late]
        self._waiting = {item: own for item, own in self._waiting.items() if item[0] not in late}
        return served

    def _note_turns(self, n_clusterings: int, growth: int) -> None:
        if growth > (room := self._scope.resources.turn_bytes):
            self._scope.note(
                f"Clusterings share these passes while their tables and means take under "
                f"{room / 1e6:,.3g} MB together. Larger ones take turns, and each turn reads the "
                f"truth and X again: at most {n_clusterings:,} times, with one clustering in each."
            )


def _saving(checkpoint: Checkpoint, item: Item, recipe: Recipe[Any]) -> Recipe[Any]:
    name = digest(item[0], item[1].name)
    if (value := checkpoint.load(name)) is None:
        checkpoint.save(name, value := (yield from recipe))
    return value


def resolve(
    runner: Runner,
    after_pass: Callable[[], None],
    inputs: Inputs,
    options: Options,
    statistics: Sequence[Statistic[Any]],
    turn: Turn | None = None,
) -> dict[str, Found]:
    """The statistics of each clustering of `inputs`, or of a turn, and those that they rest on."""

    def serve(asked: list[tuple[str, Request]]) -> list[Any]:
        runner.inputs = inputs
        values = runner.serve(asked)
        after_pass()
        return values

    again = partial(resolve, runner, after_pass)
    scope = Scope(inputs, runner.scheduler.resources, options, resolve=again)
    driver = Driver(serve, scope, {}, runner.checkpoint, turn)
    keys = turn.keys if turn else inputs.clusterings
    driver.resolve([(key, s) for key in keys for s in statistics])
    return {key: driver.found(key) for key in (turn.keys if turn else keys)}
