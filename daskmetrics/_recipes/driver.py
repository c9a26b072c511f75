"""Advancing all recipes together, so that whatever they wait for shares one pass."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from daskmetrics._engine.requests import Fold, Map, Request, Shuffle, Sweep
from daskmetrics._engine.runner import Runner
from daskmetrics._recipes.statistic import Recipe, Scope, Soon, Statistic
from daskmetrics._stats.degenerate import Degenerate

Item = tuple[str, Statistic[Any]]
"""A statistic of one clustering."""


class Driver:
    def __init__(self, runner: Runner, scope: Scope, known: Mapping[Item, Any]) -> None:
        self._runner, self._scope = runner, scope
        self.results = dict(known)
        self._waiting: dict[Item, tuple[Recipe[Any], Statistic[Any] | Sequence[Request]]] = {}

    def resolve(self, items: Iterable[Item], after_pass: Callable[[], None]) -> None:
        """Fill `results` with each item's value, or with the `Degenerate` that stands for it."""
        for item in items:
            self._start(item)
        while self._waiting:
            replies = self._known_replies()
            if not replies:
                replies = self._run_pass()
                after_pass()
            for item, reply in replies.items():
                self._resume(item, self._waiting.pop(item)[0], reply)

    def _start(self, item: Item) -> None:
        if item not in self.results and item not in self._waiting:
            self._resume(item, item[1].recipe(self._scope), None)

    def _resume(self, item: Item, recipe: Recipe[Any], reply: Any) -> None:
        try:
            need = recipe.throw(reply) if isinstance(reply, Degenerate) else recipe.send(reply)
        except StopIteration as done:
            self.results[item] = done.value
        except Degenerate as degenerate:
            self.results[item] = degenerate.with_traceback(None)
        else:
            if isinstance(need, Soon):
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

    def _run_pass(self) -> dict[Item, Any]:
        """Folds go first, since what follows from them may join a later, costlier pass."""
        pending = [(i, n) for i, (_, n) in self._waiting.items() if not isinstance(n, Statistic)]
        pending.sort(key=lambda entry: entry[0][0])
        for kind in (Fold, Map, Shuffle, Sweep):
            if chosen := [(item, need) for item, need in pending if isinstance(need[0], kind)]:
                break
        results = iter(self._run([(item[0], request) for item, need in chosen for request in need]))
        return {item: [next(results) for _ in need] for item, need in chosen}

    def _run(self, requests: list[tuple[str, Any]]) -> list[Any]:
        match requests[0][1]:
            case Fold():
                return self._runner.fold(requests)
            case Sweep():
                return self._runner.sweep(requests)
            case Shuffle():
                return [self._runner.shuffle(key, request) for key, request in requests]
        return [self._runner.map(request) for _, request in requests]
