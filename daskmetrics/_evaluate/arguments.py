"""The arguments of `evaluate`, `compare` and `plan`, which the command's flags follow too."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from daskmetrics._evaluate.selection import MetricOptions, Names
from daskmetrics._io.files import PathLike, StorageOptions
from daskmetrics._tables.contingency import Contingency

A = TypeVar("A")
P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Arguments:
    """The arguments as the user gave them. `_help/parameters.py` describes them."""

    labels_true: Any = None
    labels_pred: Any = None
    X: Any = None
    graph: Any = None
    on: Any = None
    unmatched: str = "raise"
    truth_sample: str | None = None
    by: Any = None
    batch: Any = None
    sample_weight: Any = None
    labels_restart: bool | None = None
    contingency: Contingency | None = None
    metrics: Names = None
    options: MetricOptions = None
    distance: str | Callable[..., float] = "euclidean"
    distance_options: Mapping[str, Any] | None = None
    standardize: bool = False
    sample_size: int | None = None
    tolerance: float | None = None
    random_state: Any = None
    missing: str = "raise"
    noise: Any = "auto"
    ignore_true: Any = ()
    ignore_pred: Any = ()
    singletons_true: Any = ()
    singletons_pred: Any = ()
    intervals: bool = False
    examples: int = 0
    rows_out: PathLike | None = None
    require: str | Sequence[str] = ()
    baseline: Any = None
    history: PathLike | None = None
    window: int = 14
    accept: bool = False
    strict: bool | None = None
    allow_absent: str | Sequence[str] = ()
    checkpoint: PathLike | None = None
    storage_options: StorageOptions = None
    progress: bool | None = None


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PlanArguments(Arguments):
    """A plan may also be for a cluster that does not exist."""

    workers: int | None = None
    worker_threads: int | None = None
    worker_memory: int | str | None = None


def called_like(record: Callable[P, A]) -> Callable[[Callable[[A], T]], Callable[P, T]]:
    """Gives a function of one record that record's signature, for callers, editors and help."""

    def decorate(function: Callable[[A], T]) -> Callable[P, T]:
        result = inspect.signature(function).return_annotation
        signature = inspect.signature(record).replace(return_annotation=result)

        @wraps(function)
        def call(*positional: P.args, **named: P.kwargs) -> T:
            try:
                signature.bind(*positional, **named)
            except TypeError as error:
                raise TypeError(f"{function.__name__}() takes named arguments: {error}") from None
            return function(record(*positional, **named))

        vars(call)["__signature__"] = signature
        return call

    return decorate
