"""The decorators of formulas: one for each kind of metric, with the signature that it gives."""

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

from daskmetrics._distances.base import Distance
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


def labelings(labels_true: Any, labels_pred: Any, ignore_true: Any = ()) -> Inputs:
    return open_inputs(
        {"labels_true": labels_true, "labels_pred": labels_pred},
        RowFilter.parse(ignore_true=ignore_true),
    )


class SklearnExternal(Protocol[P]):
    def __call__(
        self, labels_true: Any, labels_pred: Any, *args: P.args, **kwargs: P.kwargs
    ) -> float: ...


def sklearn_external(
    statistic: Statistic[S], **facts: Unpack[Facts]
) -> Callable[[Formula[S, P]], SklearnExternal[P]]:
    """Compares two labelings, with scikit-learn's signature and degenerate values."""

    def front(definition: Definition, labels_true: Any, labels_pred: Any, **options: Any) -> float:
        return score(definition, labelings(labels_true, labels_pred), **options)

    return publisher(front, statistic, True, "convention", facts)


class External(Protocol[P]):
    def __call__(
        self,
        labels_true: Any,
        labels_pred: Any,
        force_finite: bool = True,
        finite_value: float = 0.0,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> float: ...


def external(
    statistic: Statistic[S], **facts: Unpack[Facts]
) -> Callable[[Formula[S, P]], External[P]]:
    """Compares two labelings, and gives `finite_value` where it is undefined."""

    def front(
        definition: Definition,
        labels_true: Any,
        labels_pred: Any,
        force_finite: bool = True,
        finite_value: float = 0.0,
        **options: Any,
    ) -> float:
        options |= {"force_finite": force_finite, "finite_value": finite_value}
        return score(definition, labelings(labels_true, labels_pred), **options)

    return publisher(front, statistic, True, "finite_value", facts)


class Segmentation(Protocol[P]):
    def __call__(
        self,
        labels_true: Any,
        labels_pred: Any,
        force_finite: bool = True,
        finite_value: float = 0.0,
        ignore_labels: Any = (),
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> float: ...


def segmentation(
    statistic: Statistic[S], **facts: Unpack[Facts]
) -> Callable[[Formula[S, P]], Segmentation[P]]:
    """Like `external`, with scikit-image's `ignore_labels` for true labels to leave out."""

    def front(
        definition: Definition,
        labels_true: Any,
        labels_pred: Any,
        force_finite: bool = True,
        finite_value: float = 0.0,
        ignore_labels: Any = (),
        **options: Any,
    ) -> float:
        options |= {"force_finite": force_finite, "finite_value": finite_value}
        return score(definition, labelings(labels_true, labels_pred, ignore_labels), **options)

    return publisher(front, statistic, True, "finite_value", facts)


class Internal(Protocol[P]):
    def __call__(self, X: Any, labels: Any, *args: P.args, **kwargs: P.kwargs) -> float: ...


def internal(
    statistic: Statistic[S], *, sklearn: bool = False, **facts: Unpack[Facts]
) -> Callable[[Formula[S, P]], Internal[P]]:
    """Judges one labeling by the features."""

    def front(definition: Definition, X: Any, labels: Any, **options: Any) -> float:
        return score(definition, open_inputs({"labels": labels, "X": X}), **options)

    return publisher(front, statistic, False, "convention" if sklearn else "none", facts)


def internal_behind(
    front: Callable[Concatenate[Definition, P], float],
    statistic: Statistic[S],
    **facts: Unpack[Facts],
) -> Callable[[Callable[[S], float]], Callable[P, float]]:
    """Like `internal`, for a metric with a front of its own."""
    return publisher(front, statistic, False, "none", facts)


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
        **kwds: Any,
    ) -> float: ...


def by_distance(
    statistic: Statistic[S], **facts: Unpack[Facts]
) -> Callable[[Callable[[S], float]], ByDistance]:
    """Like `internal`, for any distance, and with the choice of an estimate."""

    def front(
        definition: Definition,
        X: Any,
        labels: Any,
        *,
        metric: str | Callable[..., float] = "euclidean",
        sample_size: int | None = None,
        tolerance: float | None = None,
        random_state: Any = None,
        **kwds: Any,
    ) -> float:
        choices = Options.parse(Distance.parse(metric, kwds), sample_size, random_state, tolerance)
        return score(definition, open_inputs({"labels": labels, "X": X}), choices)

    declare = publisher(front, statistic, False, "none", facts)
    return lambda formula: callables_take("tolerance")(declare(formula))


def _takes(function: Any, keyword: str) -> bool:
    try:
        inspect.signature(function).bind_partial(**{keyword: None})
    except (TypeError, ValueError):
        return False
    return True


def callables_take(*names: str) -> Callable[[F], F]:
    """Keywords that belong to the `metric` if it is a callable, as all unknown ones do."""

    def decorate(function: F) -> F:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            metric = keywords.get("metric")
            # None is also the default here, which a caller may spell out for any metric.
            its = [
                n for n in names if n in keywords and (keywords[n] is not None or _takes(metric, n))
            ]
            if callable(metric) and its:
                bound = partial(metric, **{name: keywords.pop(name) for name in its})
                vars(bound)["__name__"] = Distance(metric).name
                keywords["metric"] = bound
            return function(*arguments, **keywords)

        return cast(F, call)

    return decorate
