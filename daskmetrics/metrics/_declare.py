"""Decorators that turn a formula into a public metric, one for each kind of signature.

Each has a *front*: the function that takes the user's arguments and opens the inputs.
"""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import (
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    TypeVar,
    Unpack,
    cast,
)

from daskmetrics._core.schema import WEIGHTS
from daskmetrics._distances.catalogue import parse_distance
from daskmetrics._distances.function import name_of
from daskmetrics._engine.statistic import Options, Statistic
from daskmetrics._job.job import compute
from daskmetrics._job.opening import open_inputs
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs
from daskmetrics.metrics._definition import Definition
from daskmetrics.metrics._offers import Facts
from daskmetrics.metrics._publishing import publisher

P = ParamSpec("P")
S = TypeVar("S")
F = TypeVar("F", bound=Callable[..., Any])
Formula = Callable[Concatenate[S, P], float]


def score(
    definition: Definition, inputs: Inputs, choices: Options | None = None, /, **options: Any
) -> float:
    definition = definition.given(options)
    (findings,) = compute(inputs, [definition.statistic], choices).values()
    return definition.value(findings, **options)


def weighted(sample_weight: Any) -> dict[str, Any]:
    return {} if sample_weight is None else {WEIGHTS: sample_weight}


def labelings(
    labels_true: Any, labels_pred: Any, sample_weight: Any = None, ignore_true: Any = ()
) -> Inputs:
    return open_inputs(
        {"labels_true": labels_true, "labels_pred": labels_pred} | weighted(sample_weight),
        RowFilter.parse(ignore_true=ignore_true),
    )


class SklearnExternal(Protocol[P]):
    def __call__(
        self,
        labels_true: Any,
        labels_pred: Any,
        sample_weight: Any = None,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> float: ...


def sklearn_external(
    statistic: Statistic[S], **facts: Unpack[Facts]
) -> Callable[[Formula[S, P]], SklearnExternal[P]]:
    """The metric compares two labelings, with scikit-learn's signature and degenerate values."""

    def front(
        definition: Definition,
        labels_true: Any,
        labels_pred: Any,
        *,
        sample_weight: Any = None,
        **options: Any,
    ) -> float:
        return score(definition, labelings(labels_true, labels_pred, sample_weight), **options)

    return publisher(front, statistic, external=True, fallback="convention", facts=facts)


class External(Protocol[P]):
    def __call__(
        self,
        labels_true: Any,
        labels_pred: Any,
        force_finite: bool = True,
        finite_value: float = 0.0,
        sample_weight: Any = None,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> float: ...


def external(
    statistic: Statistic[S], **facts: Unpack[Facts]
) -> Callable[[Formula[S, P]], External[P]]:
    """The metric compares two labelings, and gives `finite_value` where it is undefined."""

    def front(
        definition: Definition,
        labels_true: Any,
        labels_pred: Any,
        force_finite: bool = True,
        finite_value: float = 0.0,
        *,
        sample_weight: Any = None,
        **options: Any,
    ) -> float:
        options |= {"force_finite": force_finite, "finite_value": finite_value}
        return score(definition, labelings(labels_true, labels_pred, sample_weight), **options)

    return publisher(front, statistic, external=True, fallback="finite_value", facts=facts)


class Segmentation(Protocol[P]):
    def __call__(
        self,
        labels_true: Any,
        labels_pred: Any,
        force_finite: bool = True,
        finite_value: float = 0.0,
        ignore_labels: Any = (),
        sample_weight: Any = None,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> float: ...


def segmentation(
    statistic: Statistic[S], **facts: Unpack[Facts]
) -> Callable[[Formula[S, P]], Segmentation[P]]:
    """This is `external` with scikit-image's `ignore_labels`, the true labels to leave out."""

    def front(
        definition: Definition,
        labels_true: Any,
        labels_pred: Any,
        force_finite: bool = True,
        finite_value: float = 0.0,
        ignore_labels: Any = (),
        *,
        sample_weight: Any = None,
        **options: Any,
    ) -> float:
        options |= {"force_finite": force_finite, "finite_value": finite_value}
        return score(
            definition, labelings(labels_true, labels_pred, sample_weight, ignore_labels), **options
        )

    return publisher(front, statistic, external=True, fallback="finite_value", facts=facts)


class Internal(Protocol[P]):
    def __call__(
        self, X: Any, labels: Any, sample_weight: Any = None, *args: P.args, **kwargs: P.kwargs
    ) -> float: ...


def internal(
    statistic: Statistic[S], *, sklearn: bool = False, **facts: Unpack[Facts]
) -> Callable[[Formula[S, P]], Internal[P]]:
    """The metric judges one labeling by the features."""

    def front(
        definition: Definition, X: Any, labels: Any, *, sample_weight: Any = None, **options: Any
    ) -> float:
        return score(
            definition, open_inputs({"labels": labels, "X": X} | weighted(sample_weight)), **options
        )

    return publisher(
        front, statistic, external=False, fallback="convention" if sklearn else "none", facts=facts
    )


def internal_behind(
    front: Callable[Concatenate[Definition, P], float],
    statistic: Statistic[S],
    **facts: Unpack[Facts],
) -> Callable[[Formula[S, ...]], Callable[P, float]]:
    """This is `internal` for a metric that brings its own front, and so its own signature."""
    return publisher(front, statistic, external=False, fallback="none", facts=facts)


class ByDistance(Protocol):
    def __call__(
        self,
        X: Any,
        labels: Any,
        *,
        metric: str | Callable[..., float] = "euclidean",
        sample_size: int | None = None,
        tolerance: float | None = None,
        random_state: Any = None,
        sample_weight: Any = None,
        **kwds: Any,
    ) -> float: ...


def by_distance(
    statistic: Statistic[S], **facts: Unpack[Facts]
) -> Callable[[Callable[[S], float]], ByDistance]:
    """This is `internal` for a metric that takes any distance, and can be estimated."""

    def front(
        definition: Definition,
        X: Any,
        labels: Any,
        *,
        metric: str | Callable[..., float] = "euclidean",
        sample_size: int | None = None,
        tolerance: float | None = None,
        random_state: Any = None,
        sample_weight: Any = None,
        **kwds: Any,
    ) -> float:
        choices = Options.parse(parse_distance(metric, kwds), sample_size, random_state, tolerance)
        given = {"labels": labels, "X": X} | weighted(sample_weight)
        return score(definition, open_inputs(given, mixed=choices.distance.takes_tables), choices)

    declare = publisher(front, statistic, external=False, fallback="none", facts=facts)
    return lambda formula: callables_take("tolerance")(declare(formula))


def _takes(function: Any, keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except (TypeError, ValueError):
        return False
    return True


def callables_take(*names: str) -> Callable[[F], F]:
    """If `metric` is a callable, it receives these keywords, as it does all unknown ones."""

    def decorate(function: F) -> F:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            metric = keywords.get("metric")
            # None is also the default here, which a caller may spell out for any metric.
            passed_on = [
                name
                for name in names
                if name in keywords and (keywords[name] is not None or _takes(metric, name))
            ]
            if callable(metric) and passed_on:
                bound = partial(metric, **{name: keywords.pop(name) for name in passed_on})
                vars(bound)["__name__"] = name_of(metric)
                keywords["metric"] = bound
            return function(*arguments, **keywords)

        return cast(F, call)

    return decorate
