"""Which metrics a call asks for, and with which options."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from daskmetrics._core.degenerate import Ambiguous, Unavailable
from daskmetrics._core.schema import FEATURES, GRAPH, ROLES, TRUE, WEIGHTS
from daskmetrics._distances.base import Distance
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Recipe, Scope, Statistic, statistic
from daskmetrics._rows.inputs import Inputs
from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import DEFAULTS, DEFINITIONS, find
from daskmetrics.metrics._definition import Definition
from daskmetrics.metrics.sampled import ESTIMATORS, from_sample

Names = str | Iterable[str] | None
MetricOptions = Mapping[str, Mapping[str, Any]] | None


@dataclass(frozen=True)
class Selection:
    metrics: list[Definition]
    options: dict[str, dict[str, Any]]
    optional: frozenset[str]
    """The names of the metrics that only "all" asked for or, for a table, only the default."""
    withheld: frozenset[str] = frozenset()
    """The names of the statistics that turned out ambiguous. No group shows them either."""
    sampled: bool = False
    weighted: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """Metrics travel by name, since their formulas would be sent as one Python's bytecode."""
        names = [metric.name for metric in self.metrics]
        return _by_names, (
            names,
            self.options,
            self.optional,
            self.withheld,
            self.sampled,
            self.weighted,
        )

    @classmethod
    def parse(
        cls,
        names: Names,
        options: MetricOptions,
        *,
        given: Collection[str],
        distance: Distance,
        sampled: bool,
        required: Sequence[str],
    ) -> Self:
        """`given` has the names of the roles that there is data for."""

        def obstacle(metric: Definition) -> str | None:
            if metric.external:
                return None if TRUE in given else "needs true labels. Pass labels_true (--true)"
            if metric.offers.graph and GRAPH in given:
                return None
            if metric.offers.graph == "needed":
                return "needs a graph. Pass graph (--graph)"
            if FEATURES not in given:
                return "needs features. Pass X (--features)"
            for name in (name for name in metric.offers.needs if name not in given):
                return f"needs each row's {name}. Pass {name} (--{ROLES[name].flag})"
            return metric.obstacle_in(distance)

        if not {TRUE, FEATURES, GRAPH} & set(given):
            raise InputError(
                "Pass labels_true (--true), X (--features) or graph (--graph) to score against."
            )
        listed = names.split(",") if isinstance(names, str) else names
        listed = None if listed is None else [str(name).strip() for name in listed]
        if listed is None or "all" in listed:
            offered = list(DEFAULTS if listed is None else DEFINITIONS)
            if sampled:
                offered = [
                    *ESTIMATORS,
                    *(name for name in offered if not DEFINITIONS[name].external),
                ]
            allowed = [name for name in offered if not obstacle(DEFINITIONS[name])]
        else:
            allowed = []
        named = [find(name).name for name in listed or () if name not in ("all", "")]
        metrics = [DEFINITIONS[name] for name in dict.fromkeys([*allowed, *named, *required])]
        if not metrics:
            raise InputError("metrics is empty. Name a metric, or pass None for the usual ones.")
        for metric in metrics:
            if reason := obstacle(metric):
                raise InputError(f"{metric.name} {reason}.")
        for name in given:
            readers = [m.name for m in DEFINITIONS.values() if name in m.offers.needs]
            if readers and not any(metric.name in readers for metric in metrics):
                raise InputError(f"{name} is for {', '.join(readers)}. Pass X, and ask for one.")
        if GRAPH in given and not any(metric.offers.graph for metric in metrics):
            readers = [metric.name for metric in DEFINITIONS.values() if metric.offers.graph]
            raise InputError(f"{GRAPH} is for {', '.join(readers)}. Ask for one.")
        checked = _options(options or {}, metrics)
        for name in (*named, *required, *checked) if WEIGHTS in given else ():
            DEFINITIONS[name].check_weights()
        optional = set(allowed if listed or distance.takes_tables else ()) - {
            *named,
            *required,
            *checked,
        }
        metrics = _as_asked(metrics, checked, sampled, weighted := WEIGHTS in given)
        return cls(metrics, checked, frozenset(optional), sampled=sampled, weighted=weighted)

    def suited_to(self, inputs: Inputs, distance: Distance) -> Self:
        """It drops the metrics that "all" does not offer for these inputs, or that need numbers."""

        has_graph = inputs.graph is not None

        def suits(metric: Definition) -> bool:
            if has_graph and metric.offers.graph:
                return True
            return metric.offers.in_all is None or metric.offers.in_all(inputs, distance)

        selection = self._without(lambda metric: not suits(metric))
        if (X := inputs.sources.get(FEATURES)) is None or not X.categorical:
            return selection

        def needs_numbers(metric: Definition) -> bool:
            return metric.reads_features(has_graph) and not metric.offers.takes_distance

        for metric in filter(
            needs_numbers, (selection := selection._without(needs_numbers)).metrics
        ):
            raise InputError(
                f"{metric.name} needs numbers, but X has categories, as in "
                f"{X.columns[min(X.categorical)]!r}. Leave out that metric, or those columns."
            )
        return selection

    def shown_for(self, findings: Findings) -> list[Definition]:
        """The metrics, less those that "all" does not report for these findings."""
        if not self.optional:
            return self.metrics
        return self._without(
            lambda m: m.offers.shown_in_all is not None and not m.offers.shown_in_all(findings)
        ).metrics

    def unambiguous(self, findings: Findings) -> Self:
        """A metric that can be read in two ways is an error, unless only "all" asked for it."""

        def is_ambiguous(metric: Definition) -> bool:
            return isinstance(findings.statistics.get(metric.statistic.name), Ambiguous)

        for metric in filter(is_ambiguous, (kept := self._without(is_ambiguous)).metrics):
            raise InputError(str(findings.statistics[metric.statistic.name]))
        withheld = (metric.statistic.name for metric in filter(is_ambiguous, self.metrics))
        return replace(kept, withheld=frozenset(withheld))

    def _without(self, is_unwanted: Callable[[Definition], bool]) -> Self:
        kept = [m for m in self.metrics if m.name not in self.optional or not is_unwanted(m)]
        return replace(self, metrics=kept)

    @property
    def of_objects(self) -> list[Definition]:
        return [metric for metric in self.metrics if metric.offers.of_objects]

    @cached_property
    def statistics(self) -> list[Statistic[Any]]:
        return list(dict.fromkeys(metric.statistic for metric in self.metrics))


@statistic
def UNWEIGHTED(scope: Scope) -> Recipe[None]:
    """It stands in for the statistic of a metric that would ignore the weights."""
    yield from ()
    raise Unavailable("it takes no weights")


def _as_asked(
    metrics: Iterable[Definition],
    options: Mapping[str, Mapping[str, Any]],
    sampled: bool,
    weighted: bool,
) -> list[Definition]:
    given = (metric.given(options.get(metric.name, {})) for metric in metrics)
    if weighted:
        return [m if m.takes_weights else replace(m, statistic=UNWEIGHTED) for m in given]
    return [from_sample(metric) if sampled and metric.external else metric for metric in given]


def _by_names(
    names: list[str],
    options: dict[str, dict[str, Any]],
    optional: frozenset[str],
    withheld: frozenset[str],
    sampled: bool,
    weighted: bool,
) -> Selection:
    metrics = _as_asked((DEFINITIONS[name] for name in names), options, sampled, weighted)
    return Selection(metrics, options, optional, withheld, sampled, weighted)


def _options(
    given: Mapping[str, Mapping[str, Any]], metrics: list[Definition]
) -> dict[str, dict[str, Any]]:
    options = {}
    for name, values in given.items():
        if not isinstance(values, Mapping):
            raise InputError("Pass options by metric, as options={'v_measure_score': {'beta': 2}}.")
        if (metric := find(name)) not in metrics:
            raise InputError(
                f"options names {metric.name}, which is not computed. Add it to metrics."
            )
        metric.check(values)
        options[metric.name] = dict(values)
    return options
