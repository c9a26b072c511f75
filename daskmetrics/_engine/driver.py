"""Advancing all recipes together, so that whatever they wait for shares one pass."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._engine.checkpoints.folder import Checkpoint, digest
from daskmetrics._engine.passes.base import Request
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


class Driver:
    def __init__(
        self,
        serve: Serve,
        scope: Scope,
        known: Mapping[Item, Any],
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self._serve, self._scope, self._checkpoint = serve, scope, checkpoint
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
            if (served := self._serve(asked)) is not None:
                values.update(zip((id(request) for _, request in asked), served, strict=True))
        if not values:
            return {i: w.guess() if w.guess else Unforeseen() for i, w in chosen}
        return {item: [values[id(request)] for request in work.requests] for item, work in chosen}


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
) -> dict[str, Found]:
    """The statistics of each clustering of `inputs`, and those that they rest on."""

    def serve(asked: list[tuple[str, Request]]) -> list[Any]:
        runner.inputs = inputs
        values = runner.serve(asked)
        after_pass()
        return values

    again = partial(resolve, runner, after_pass)
    scope = Scope(inputs, runner.scheduler.resources, options, resolve=again)
    driver = Driver(serve, scope, {}, runner.checkpoint)
    driver.resolve([(key, s) for key in inputs.clusterings for s in statistics])
    return {key: driver.found(key) for key in inputs.clusterings}
