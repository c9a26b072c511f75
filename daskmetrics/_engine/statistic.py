"""A statistic's recipe is a generator, so that a driver can pool the passes of many."""

import inspect
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from numbers import Integral, Real
from pkgutil import resolve_name
from typing import Any, Generic, Self, TypeVar

import numpy as np

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._distances.base import Distance
from daskmetrics._distances.euclidean import EUCLIDEAN
from daskmetrics._engine.memory import Resources
from daskmetrics._engine.passes.base import Request
from daskmetrics._io.row_files import RowFiles
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.making import View
from daskmetrics.errors import InputError, LimitError

T = TypeVar("T")
_REFUSED = "The run would be refused."
Recipe = Generator["Statistic[Any] | StartEarly | Work", Any, T]


@dataclass(frozen=True)
class Options:
    """The user's choices that change a statistic."""

    distance: Distance = EUCLIDEAN
    sample_size: int | None = None
    seed: int | None = None
    tolerance: float | None = None
    intervals: bool = False
    lists: bool = False
    """Whether a report will list the clusters, and not only give the scores."""
    rows_out: RowFiles | None = None
    """Where each row's results are written."""
    row_statistics: "tuple[Statistic[Any], ...]" = ()
    """Those that add a column there, beside the silhouette's."""

    @classmethod
    def parse(cls, distance: Distance, sample_size: Any, random_state: Any, tolerance: Any) -> Self:
        if sample_size is not None and tolerance is not None:
            raise InputError(
                "Pass either tolerance, to estimate every row, or sample_size, to score a few."
            )
        if tolerance is not None:
            if not _is(Real, tolerance) or not 0 < tolerance < math.inf:
                raise InputError(f"tolerance is {tolerance!r}. Pass a positive error, as 1e-4.")
            return cls(distance, None, _seed(random_state), float(tolerance))
        if sample_size is not None:
            if not _is(Integral, sample_size) or sample_size < 1:
                raise InputError(f"sample_size is {sample_size!r}. Pass a positive number of rows.")
            return cls(distance, int(sample_size), _seed(random_state))
        return cls(distance)

    @property
    def is_random(self) -> bool:
        return self.sample_size is not None or self.tolerance is not None


def _is(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _seed(random_state: Any) -> int | None:
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    if random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0):
        return None if random_state is None else int(random_state)
    raise InputError(
        f"random_state is {random_state!r}. Pass a non-negative integer or a NumPy generator."
    )


class Unforeseen(Degenerate):
    def __init__(self) -> None:
        super().__init__("a plan reads no data")


@dataclass(frozen=True)
class Scope:
    """What a recipe may know before any data is read."""

    inputs: Inputs
    resources: Resources
    options: Options
    notes: list[str] | None = None
    """They are for the reader of a plan. A run has none."""
    key: str = ""
    """The key of the clustering that the recipe is for."""
    resolve: "Callable[[Inputs, Options, Sequence[Statistic[Any]]], Mapping[str, Found]] | None" = (
        None
    )
    """Runs passes over other inputs, outside the driver's turns."""

    @property
    def view(self) -> View:
        return self.inputs.view(self.key)

    @property
    def rules(self) -> RowFilter:
        return self.inputs.rules(self.key)

    def within(
        self, inputs: Inputs, statistics: "Sequence[Statistic[Any]]", options: Options
    ) -> "list[Found]":
        """Statistics of the views of some inputs, which share passes like several clusterings."""
        if not inputs.views:
            return []
        if self.resolve is None:
            self.note("Groups or labels too large for one task take further passes, not shown.")
            raise Unforeseen
        return list(self.resolve(inputs, options, statistics).values())

    def note(self, text: str) -> None:
        if self.notes is not None:
            self.notes.append(text)

    def on_client(self, function: Callable[..., T], *arguments: Any) -> T:
        """A last step that is too small for a pass. A plan has no use for its value."""
        if self.notes is not None:
            raise Unforeseen
        return function(*arguments)

    def refuse(self, message: str) -> None:
        """Ends a run. A plan goes on, to show what the limit stands in the way of."""
        if self.notes is None:
            raise LimitError(message)
        if not any(note.startswith(_REFUSED) for note in self.notes):
            self.notes.append(f"{_REFUSED} {message}")


PairSeconds = Callable[[Options, int], float]
"""Roughly what each pair of rows costs, given the number of features."""


@dataclass(frozen=True)
class Statistic(Generic[T]):
    """In a recipe, `yield from statistic` gives its value. It is computed once per clustering."""

    name: str
    """It tells statistics apart, so it includes any parameters."""
    recipe: Callable[..., Recipe[T]] = field(compare=False)
    saved_whole: bool = False
    """Whether a checkpoint saves its value, since it cannot save values left on the workers."""
    reads_ignored: bool = False
    """Whether it needs the rows that are left out for an ignored label."""
    takes_weights: bool = False
    """Whether a statistic of the features follows the rows' weights. All tables do."""
    pair_cost: tuple[str, PairSeconds] | None = field(default=None, compare=False)
    """The stage whose time is quadratic in the rows, if there is one, and its time for a pair."""
    of_groups: Callable[[Scope], Recipe[Mapping[Any, T]]] | None = field(
        default=None, compare=False
    )
    """Its value for each group, if there is a graph. A group's own task has no edges."""

    def __reduce__(self) -> tuple[Any, ...]:
        """One that a module declares must stay the same object in a worker."""
        if self.is_given:
            return Statistic, tuple(getattr(self, each.name) for each in fields(self))
        return resolve_name, (f"{self.recipe.__module__}:{self.name}",)

    @property
    def is_given(self) -> bool:
        """Whether it was made for some parameters, and not declared by a module."""
        return isinstance(self.recipe, partial)

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        """The recipe's own, which are options of the metrics that read it."""
        if self.is_given:
            return []
        return list(inspect.signature(self.recipe).parameters.values())[1:]

    def given(self, **options: Any) -> "Statistic[T]":
        """The statistic for those of the options that are its parameters."""
        own = {p.name: options.get(p.name, p.default) for p in self.parameters}
        if not own:
            return self
        name = f"{self.name} { {key: np.asarray(v).tolist() for key, v in own.items()} }"
        return replace(self, name=name, recipe=partial(_follow, self, own))

    def __iter__(self) -> Recipe[T]:
        value: T = yield self
        return value


Found = dict[str, Any]
"""The values of statistics by name. A `Degenerate` stands for one that has none."""


def _follow(statistic: Statistic[T], options: dict[str, Any], scope: Scope) -> Recipe[T]:
    return statistic.recipe(scope, **options)


@dataclass(frozen=True)
class StartEarly:
    """Starts a statistic without waiting for it, so that it shares the passes that come next."""

    statistic: Statistic[Any]


@dataclass(frozen=True)
class Work:
    """Requests of one kind. The recipe is sent a value for each."""

    requests: Sequence[Request]
    guess: Callable[[], list[Any]] | None = None
    """What a plan sends instead. Needed only if further passes follow from the values."""


def statistic(recipe: Callable[..., Recipe[T]]) -> Statistic[T]:
    return Statistic(recipe.__name__, recipe)


def saved_statistic(recipe: Callable[[Scope], Recipe[T]]) -> Statistic[T]:
    return Statistic(recipe.__name__, recipe, saved_whole=True)


def statistic_of_ignored_too(recipe: Callable[..., Recipe[T]]) -> Statistic[T]:
    return Statistic(recipe.__name__, recipe, reads_ignored=True)


def weighted_statistic(recipe: Callable[..., Recipe[T]]) -> Statistic[T]:
    return Statistic(recipe.__name__, recipe, takes_weights=True)


def quadratic(stage: str, seconds: PairSeconds) -> Callable[[Statistic[T]], Statistic[T]]:
    """Declares a statistic's `pair_cost`, by which groups are packed and their progress weighed."""
    return lambda statistic: replace(statistic, pair_cost=(stage, seconds))


def with_groups(
    recipe: Callable[[Scope], Recipe[Mapping[Any, T]]],
) -> Callable[[Statistic[T]], Statistic[T]]:
    """Declares a statistic's `of_groups`."""
    return lambda statistic: replace(statistic, of_groups=recipe)


def run(request: Request, guess: Callable[[], Any] | None = None) -> Recipe[Any]:
    (result,) = yield Work([request], (lambda: [guess()]) if guess else None)
    return result
