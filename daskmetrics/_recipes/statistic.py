"""A statistic's recipe is a generator, so that a driver can pool the passes of many."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Generic, Self, TypeVar

import numpy as np

from daskmetrics._engine.layout import Layout
from daskmetrics._engine.requests import Request
from daskmetrics._stats.distances import Distance
from daskmetrics.errors import InputError

T = TypeVar("T")
Recipe = Generator["Statistic[Any] | Soon | Sequence[Request]", Any, T]


@dataclass(frozen=True)
class Options:
    """The user's choices that change a statistic."""

    distance: Distance = field(default_factory=Distance)
    sample_size: int | None = None
    seed: int | None = None

    @classmethod
    def parse(cls, distance: Distance, sample_size: Any = None, random_state: Any = None) -> Self:
        if sample_size is None:
            return cls(distance)
        if (
            not isinstance(sample_size, Integral)
            or isinstance(sample_size, bool)
            or sample_size < 1
        ):
            raise InputError(f"sample_size is {sample_size!r}. Pass a positive number of rows.")
        return cls(distance, int(sample_size), _seed(random_state))


def _seed(random_state: Any) -> int | None:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    if random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0):
        return None if random_state is None else int(random_state)
    raise InputError(
        f"random_state is {random_state!r}. Pass a non-negative integer or a NumPy generator."
    )


@dataclass(frozen=True)
class Scope:
    """What a recipe may know before any data is read."""

    layout: Layout
    options: Options


@dataclass(frozen=True, eq=False)
class Statistic(Generic[T]):
    """In a recipe, `yield from statistic` gives its value. It is computed once per clustering."""

    name: str
    recipe: Callable[[Scope], Recipe[T]]

    def __iter__(self) -> Recipe[T]:
        value: T = yield self
        return value


@dataclass(frozen=True)
class Soon:
    """Starts a statistic without waiting for it, so that it shares the passes that come next."""

    statistic: Statistic[Any]


def statistic(recipe: Callable[[Scope], Recipe[T]]) -> Statistic[T]:
    return Statistic(recipe.__name__, recipe)


def run(request: Request) -> Recipe[Any]:
    (result,) = yield [request]
    return result
