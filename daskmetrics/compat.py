"""permetrics' `ClusteringMetric`, as a table of names. docs/migration.md lists the differences."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from daskmetrics._core.degenerate import AllSingletons, Degenerate, Unavailable
from daskmetrics._core.schema import FEATURES, TRUE
from daskmetrics._engine.findings import Findings
from daskmetrics._engine.statistic import Statistic
from daskmetrics._geometry.silhouette.row_values import row_values
from daskmetrics._help.permetrics import document_method, documented_like_permetrics
from daskmetrics._job.job import compute
from daskmetrics._job.opening import open_inputs
from daskmetrics._tables.overlap import Overlap
from daskmetrics._tables.statistics import OVERLAP
from daskmetrics.errors import InputError, UndefinedMetricError
from daskmetrics.metrics._catalogue import find
from daskmetrics.metrics._definition import Definition
from daskmetrics.metrics._explaining import how_to_read, notation
from daskmetrics.metrics.distance import DUNN_FROM_MEANS

__all__ = ["ClusteringMetric"]

_UNIT, _SIGNED, _POSITIVE, _ANY = "[0, 1]", "[-1, 1]", "[0, +inf)", "(-inf, +inf)"
_ROW_VALUES = row_values()


@dataclass(frozen=True)
class _Entry:
    range: str
    finite_value: float | None
    """None if permetrics' method has no such argument."""
    name: str = ""
    """If it is not the catalogue's."""
    leading: Mapping[str, Any] = field(default_factory=dict)
    trailing: Mapping[str, Any] = field(default_factory=dict)
    for_singletons: float | None = None
    undefined_if: Callable[[Overlap], bool] | None = None
    """If given, `finite_value` stands in exactly here, and scikit-learn's value elsewhere."""


_ENTRIES = {
    "BHI": _Entry(_POSITIVE, None),
    "CHI": _Entry(_POSITIVE, 0.0, "calinski_harabasz_index"),
    "XBI": _Entry(_POSITIVE, 1e10),
    "DBI": _Entry(_POSITIVE, 1e10, "davies_bouldin_index", for_singletons=0.0),
    "BRI": _Entry(_ANY, 1e10),
    "DRI": _Entry("[1, +inf)", 0.0),
    "KDI": _Entry(_ANY, None, leading={"use_normalized": True}),
    "DI": _Entry(_POSITIVE, 0.0, leading={"use_modified": True}),
    "LDRI": _Entry(_ANY, -1e10),
    "LSRI": _Entry(_ANY, -1e10),
    "SI": _Entry(
        _SIGNED, -1.0, "silhouette_index", {"multi_output": False}, {"chunk_size": 5000}, 0.0
    ),
    "SSEI": _Entry(_POSITIVE, None),
    "MSEI": _Entry(_POSITIVE, None),
    "DHI": _Entry(_POSITIVE, 1e10, leading={"chunk_size": 5000}),
    "BI": _Entry(_POSITIVE, 1e10),
    "RSI": _Entry(_UNIT, None),
    "HI": _Entry(_POSITIVE, 1e10),
    "DBCVI": _Entry(
        _SIGNED,
        0.0,
        "density_based_clustering_validation_index",
        trailing={"return_type": "global"},
    ),
    "MIS": _Entry(_POSITIVE, None),
    "NMIS": _Entry(_UNIT, 0.0, undefined_if=lambda overlap: not overlap.mutual_information),
    "RaS": _Entry(_UNIT, None),
    "ARS": _Entry(_SIGNED, None),
    "HS": _Entry(_UNIT, 0.0, undefined_if=lambda overlap: overlap.pred.k == 1),
    "CS": _Entry(_UNIT, 0.0, undefined_if=lambda overlap: overlap.true.k == 1),
    "VMS": _Entry(_UNIT, 0.0, leading={"beta": 1.0}),
    "PrS": _Entry(_UNIT, 0.0, "precision_score"),
    "ReS": _Entry(_UNIT, 0.0, "recall_score"),
    "FS": _Entry(_UNIT, 0.0, "f_measure_score", {"beta": 1.0}),
    "JS": _Entry(_UNIT, 0.0, "jaccard_score"),
    "MNS": _Entry(_ANY, 0.0),
    "PuS": _Entry(_UNIT, None),
    "EnS": _Entry(_POSITIVE, None),
    **dict.fromkeys(("FMS", "CDS", "KS", "RTS", "RRS", "SS1S", "SS2S", "GPS"), _Entry(_UNIT, 0.0)),
    **dict.fromkeys(("HGS", "PhS", "TauS", "GAS"), _Entry(_SIGNED, 0.0)),
}
_LONG_NAMES = {code: entry.name or find(code).name for code, entry in _ENTRIES.items()}
_CODES = {name: code for code, long_name in _LONG_NAMES.items() for name in (code, long_name)}


def _support(code: str) -> dict[str, str]:
    lower, limits = find(code).better == "lower", _ENTRIES[code].range
    open_ended = limits == _ANY or (not lower and "inf" in limits)
    best = "unknown" if open_ended else "0" if lower else "1"
    return {"type": "min" if lower else "max", "range": limits, "best": best}


def _signature(code: str) -> inspect.Signature:
    entry, kinds = _ENTRIES[code], inspect.Parameter
    data = {"y_true" if find(code).external else "X": None, "y_pred": None}
    finite = {"force_finite": True, "finite_value": entry.finite_value}
    defaults = {
        **data,
        **entry.leading,
        **({} if entry.finite_value is None else finite),
        **entry.trailing,
    }
    named = [kinds(name, kinds.POSITIONAL_OR_KEYWORD, default=v) for name, v in defaults.items()]
    ends = kinds("self", kinds.POSITIONAL_OR_KEYWORD), kinds("kwargs", kinds.VAR_KEYWORD)
    return inspect.Signature([ends[0], *named, ends[1]])


@dataclass(frozen=True)
class _Call:
    code: str
    arguments: dict[str, Any]

    @classmethod
    def bind(cls, code: str, owner: "ClusteringMetric", *args: Any, **kwargs: Any) -> "_Call":
        """What the call leaves as None comes from the constructor."""
        bound = _signature(code).bind(owner, *args, **kwargs)
        bound.apply_defaults()
        arguments = {
            k: getattr(owner, k, None) if v is None else v for k, v in bound.arguments.items()
        }
        if absent := [name for name in ("X", "y_true", "y_pred") if arguments.get(name, 0) is None]:
            raise InputError(
                f"{code} needs {' and '.join(absent)}, in the call or the constructor."
            )
        return cls(code, arguments)

    @property
    def definition(self) -> Definition:
        if self.arguments.get("use_modified"):
            return DUNN_FROM_MEANS
        return find(self.code).given({"noise": -1} if self.code == "DBCVI" else {})

    @property
    def statistic(self) -> Statistic[Any]:
        return _ROW_VALUES if self.arguments.get("multi_output") else self.definition.statistic

    @property
    def data(self) -> dict[str, Any]:
        keys = {"y_true": TRUE, "y_pred": "y_pred", "X": FEATURES}
        return {key: self.arguments[name] for name, key in keys.items() if name in self.arguments}

    def result(self, findings: Findings) -> Any:
        entry, definition = _ENTRIES[self.code], self.definition
        options = {name: v for name, v in self.arguments.items() if name in definition.options}
        definition.check(options)
        if entry.undefined_if and entry.undefined_if(findings[OVERLAP]):
            return self._finite_value("a labeling tells nothing about the other")
        try:
            value = findings[self.statistic]
            if (form := self.arguments.get("return_type")) in ("per-cluster", "both"):
                each = zip(value.labels.tolist(), value.validities.tolist(), strict=True)
                clusters = {label: score for label, score in each if not math.isnan(score)}
                return (definition.formula(value), clusters) if form == "both" else clusters
            return (
                value[0] if self.statistic is _ROW_VALUES else definition.formula(value, **options)
            )
        except Unavailable:
            raise
        except Degenerate as error:
            stand_in = self._stand_in(entry, error)
        if (form := self.arguments.get("return_type")) in ("per-cluster", "both"):
            return (stand_in, {}) if form == "both" else {}
        return np.full(findings.n_rows, stand_in) if self.statistic is _ROW_VALUES else stand_in

    def _stand_in(self, entry: _Entry, error: Degenerate) -> Any:
        if isinstance(error, AllSingletons) and entry.for_singletons is not None:
            return entry.for_singletons
        if entry.finite_value is None or entry.undefined_if:
            return self._undefined(str(error)) if error.convention is None else error.convention
        return self._finite_value(str(error))

    def _finite_value(self, reason: str) -> Any:
        if not self.arguments["force_finite"]:
            self._undefined(reason)
        return self.arguments["finite_value"]

    def _undefined(self, reason: str) -> None:
        raise UndefinedMetricError(f"{_LONG_NAMES[self.code]} is undefined: {reason}.") from None


def _forward(calls: Sequence[_Call]) -> list[Any]:
    """Calls whose data is the same, or complements each other's, share their passes."""
    groups: list[tuple[dict[str, Any], list[_Call]]] = []
    for call in calls:
        for data, members in groups:
            if all(data.get(key, value) is value for key, value in call.data.items()):
                data.update(call.data)
                members.append(call)
                break
        else:
            groups.append((call.data, [call]))
    results: dict[int, Any] = {}
    for data, members in groups:
        (findings,) = compute(open_inputs(data), [call.statistic for call in members]).values()
        results |= {id(call): call.result(findings) for call in members}
    return [results[id(call)] for call in calls]


@documented_like_permetrics
class ClusteringMetric:
    """permetrics' interface: a method for each metric, under its short code and its long name.

    The interface is that of Thieu (2024). docs/migration.md lists where the values differ.

    Attributes
    ----------
    SUPPORT : dict
        For each short code, what `get_support` gives.
    EPSILON : float
        permetrics' constant. No score here depends on it.

    Examples
    --------
    >>> round(ClusteringMetric(y_true=[0, 0, 1, 1, 2, 2], y_pred=[0, 0, 1, 1, 1, 2]).PhS(), 4)
    0.4523
    """

    EPSILON: ClassVar[float] = 1e-10
    SUPPORT: ClassVar[dict[str, dict[str, str]]] = {code: _support(code) for code in _ENTRIES}

    def __init__(
        self,
        y_true: Any = None,
        y_pred: Any = None,
        X: Any = None,
        force_finite: bool = True,
        finite_value: float | None = None,
        **kwargs: Any,
    ) -> None:
        self.set_keyword_arguments(kwargs)
        self.y_true, self.y_pred, self.X = y_true, y_pred, X
        self.force_finite, self.finite_value = force_finite, finite_value

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(f"ClusteringMetric has no attribute {name!r}. See its SUPPORT.")

    def set_keyword_arguments(self, kwargs: Mapping[str, Any]) -> None:
        """Keep some values as attributes.

        Parameters
        ----------
        kwargs : mapping
            The values, by name.
        """
        vars(self).update(kwargs)

    @staticmethod
    def get_support(name: str | None = None, verbose: bool = True) -> dict[str, Any]:
        """A metric's direction, range and best value, as permetrics words them.

        Parameters
        ----------
        name : str
            A short code, or "all".
        verbose : bool, default True
            Also print them.

        Returns
        -------
        dict
            With the keys "type", "range" and "best". For "all", such a dict for each code.

        Examples
        --------
        >>> ClusteringMetric.get_support("PhS", verbose=False)
        {'type': 'max', 'range': '[-1, 1]', 'best': '1'}
        """
        support = ClusteringMetric.SUPPORT
        if name != "all" and name not in support:
            raise InputError(
                f"There is no metric {name!r}. Pass 'all' or one of: {', '.join(support)}."
            )
        for code in support if name == "all" else [name]:
            if verbose:
                print(f"Metric {code}: {support[code]}")
        return support if name == "all" else support[name]

    def get_metric_by_name(
        self, metric_name: str, paras: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Compute one metric.

        Parameters
        ----------
        metric_name : str
            A method's short code or long name.
        paras : mapping, optional
            That method's keywords.

        Returns
        -------
        dict
            The score, under the name as it was given.

        Examples
        --------
        >>> ClusteringMetric([0, 0, 1], [5, 5, 6]).get_metric_by_name("PhS")
        {'PhS': 1.0}
        """
        return self.get_metrics_by_dict({metric_name: paras})

    def get_metrics_by_list_names(
        self,
        list_metric_names: Sequence[str],
        list_paras: Sequence[Mapping[str, Any] | None] | None = None,
    ) -> dict[str, Any]:
        """Compute several metrics, which share their passes over the data.

        Parameters
        ----------
        list_metric_names : list of str
            Short codes or long names of methods.
        list_paras : list, optional
            For each of those methods, a mapping of its keywords, or None.

        Returns
        -------
        dict
            The scores, under the names as they were given.

        Examples
        --------
        >>> ClusteringMetric([0, 0, 1], [5, 5, 6]).get_metrics_by_list_names(["PhS", "GPS"])
        {'PhS': 1.0, 'GPS': 0.0}
        """
        list_paras = [None] * len(list_metric_names) if list_paras is None else list_paras
        if len(list_paras) != len(list_metric_names):
            raise InputError("list_metric_names and list_paras must have the same length.")
        return self.get_metrics_by_dict(dict(zip(list_metric_names, list_paras, strict=True)))

    def get_metrics_by_dict(
        self, metrics_dict: Mapping[str, Mapping[str, Any] | None]
    ) -> dict[str, Any]:
        """Compute several metrics, which share their passes over the data.

        Parameters
        ----------
        metrics_dict : mapping
            For each short code or long name, a mapping of that method's keywords, or None.

        Returns
        -------
        dict
            The scores, under the names as they were given.

        Examples
        --------
        >>> ClusteringMetric([0, 0, 1], [5, 5, 6]).get_metrics_by_dict({"FS": {"beta": 2}})
        {'FS': 1.0}
        """
        calls, results = {}, {}
        for name, paras in metrics_dict.items():
            method = getattr(self, name)
            if getattr(method, "__func__", None) is _METHODS.get(_CODES.get(name, ""), method):
                calls[name] = _Call.bind(_CODES[name], self, **(paras or {}))
            else:  # a subclass's own
                results[name] = method(**(paras or {}))
        results |= zip(calls, _forward(list(calls.values())), strict=True)
        return {name: results[name] for name in metrics_dict}


def _method(code: str) -> Callable[..., Any]:
    def method(self: ClusteringMetric, *args: Any, **kwargs: Any) -> Any:
        return _forward([_Call.bind(code, self, *args, **kwargs)])[0]

    metric = find(code)
    method.__name__, method.__doc__ = _LONG_NAMES[code], metric.summary
    method.__qualname__ = f"ClusteringMetric.{method.__name__}"
    vars(method)["__signature__"] = _signature(code)
    return document_method(
        method,
        code,
        function=metric.name,
        about=metric.formula.__doc__ or "",
        returns=how_to_read(metric),
        notes=notation(metric),
        external=metric.external,
    )


_METHODS = {code: _method(code) for code in _ENTRIES}
for _name, _code in _CODES.items():
    setattr(ClusteringMetric, _name, _METHODS[_code])
