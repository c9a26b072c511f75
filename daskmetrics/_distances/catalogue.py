"""Finds the distance that a user asks for among the files of this folder."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from daskmetrics import _distances
from daskmetrics._distances.base import Distance
from daskmetrics._distances.function import FunctionDistance
from daskmetrics.errors import InputError

_SKLEARN_TUNING = ("n_jobs", "working_memory")  # they change no value
_OPTIONS = {"p", "w", "V", "VI", "squared"}


def parse_distance(metric: str | Callable[..., float], options: Mapping[str, Any]) -> Distance:
    options = {key: value for key, value in options.items() if key not in _SKLEARN_TUNING}
    if callable(metric):
        return FunctionDistance.of(metric, options)
    known = known_names()
    if metric not in known:
        raise InputError(
            f"Unknown distance {metric!r}. Pass a callable or one of: {', '.join(_listed_names())}."
        )
    if unknown := sorted(options.keys() - _OPTIONS):
        raise InputError(
            f"{unknown[0]} is neither an argument here, nor an option that distances have: p, w, "
            "V, VI or squared. Check its spelling. For such arguments as on, by and missing, call "
            "evaluate(X=..., labels_pred=..., metrics=...)."
        )
    kind, name = known[metric]
    return kind.create(name, options)


@cache
def known_names() -> Mapping[str, tuple[type[Distance], str]]:
    """Maps each name and alias to its class and to the name that reports show."""
    known: dict[str, tuple[type[Distance], str]] = {}
    for kind in _classes():
        spellings = {name: name for name in vars(kind).get("names", ())}
        spellings |= vars(kind).get("aliases", {})
        for spelling, name in spellings.items():
            assert spelling not in known, f"Two distances are called {spelling}."
            known[spelling] = kind, name
    return known


def _listed_names() -> list[str]:
    ranked = {(kind.list_position, name) for kind, name in known_names().values()}
    return [name for _, name in sorted(ranked)]


def _classes() -> Iterator[type[Distance]]:
    for file in pkgutil.iter_modules(_distances.__path__, f"{_distances.__name__}."):
        for value in vars(importlib.import_module(file.name)).values():
            is_distance = isinstance(value, type) and issubclass(value, Distance)
            if is_distance and value.__module__ == file.name:
                yield value
