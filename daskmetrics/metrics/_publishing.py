"""Makes a formula's `Definition`, and its public function with a signature and a docstring.

Each kind of metric has a front: the function that opens the user's arguments. The public signature
is the front's, followed by the formula's own options.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import update_wrapper
from typing import Any, TypeVar

from daskmetrics._core.schema import WEIGHTS
from daskmetrics._engine.statistic import Statistic
from daskmetrics._help.sections import document
from daskmetrics.metrics._definition import Definition, Fallback, keyword_options
from daskmetrics.metrics._explaining import explain
from daskmetrics.metrics._offers import Facts, Offers

F = TypeVar("F", bound=Callable[..., Any])


def define(
    formula: Callable[..., float],
    statistic: Statistic[Any],
    external: bool,
    fallback: Fallback,
    facts: Facts,
) -> Definition:
    return Definition(
        name=formula.__name__.lstrip("_"),
        family=formula.__module__.rpartition(".")[2].replace("_", " "),
        external=external,
        summary=" ".join((formula.__doc__ or "").partition("\n\n")[0].split()),
        statistic=statistic,
        formula=formula,
        fallback=fallback,
        options=tuple(option.name for option in (*statistic.parameters, *keyword_options(formula))),
        code=facts["code"],
        better=facts["better"],
        bounds=facts["bounds"],
        symmetric=facts.get("symmetric", False),
        chance_proof=facts.get("chance_proof", False),
        offers=facts.get("offers", Offers()),
    )


def catalogued(
    definition: Definition, sections: Mapping[str, str] | None = None
) -> Callable[[F], F]:
    """Marks a metric whose public function is written by hand. `sections` replace the usual."""

    def attach(function: F) -> F:
        vars(function)["_definition"] = definition
        return document(function, sections or explain(definition))

    return attach


def publish(
    front: Callable[..., Any], definition: Definition, sections: Mapping[str, str] | None = None
) -> Any:
    leading = {p.name: p for p in keyword_options(front) if p.name != "options"}
    own = (p.replace(kind=p.KEYWORD_ONLY) for p in definition.parameters if p.name not in leading)
    result = inspect.signature(front).return_annotation
    signature = inspect.Signature([*leading.values(), *own], return_annotation=result)

    def function(*arguments: Any, **keywords: Any) -> Any:
        if keywords.get(WEIGHTS) is not None:
            definition.check_weights()
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{definition.name}() {error}") from None
        return front(definition, *arguments, **keywords)

    update_wrapper(function, definition.formula)
    annotations = {name: p.annotation for name, p in signature.parameters.items()}
    function.__annotations__ = annotations | {"return": result}
    vars(function)["__signature__"] = signature
    return catalogued(definition, sections)(function)


def publisher(
    front: Callable[..., float],
    statistic: Statistic[Any],
    external: bool,
    fallback: Fallback,
    facts: Facts,
) -> Callable[[Any], Any]:
    return lambda formula: publish(front, define(formula, statistic, external, fallback, facts))
