"""`evaluate`, `compare` and `plan`."""

from collections.abc import Mapping
from typing import Any

from daskmetrics._contingency import Contingency
from daskmetrics._evaluate.arguments import Arguments, called_like
from daskmetrics._evaluate.evaluation import Evaluation
from daskmetrics._evaluate.selection import Selection
from daskmetrics._recipes.compute import derive
from daskmetrics._recipes.planning import forecast
from daskmetrics._recipes.statistic import Options
from daskmetrics._sources.filtering import RowFilter
from daskmetrics._sources.inputs import Inputs
from daskmetrics._stats.distances import Distance
from daskmetrics.errors import InputError
from daskmetrics.report.comparison import Comparison, public_name
from daskmetrics.report.model import Report
from daskmetrics.report.plan import Plan


@called_like(Arguments)
def evaluate(given: Arguments) -> Report:
    """Score a clustering by many metrics, which share their passes over the data.

    Parameters
    ----------
    labels_true, labels_pred, X
        Arrays, columns, paths or URLs, paired by position. See docs/inputs.md.
    on
        Pair rows by id instead: a column beside each input, "index", or a mapping by argument.
    unmatched
        For ids that an input lacks: "raise", "drop", or "singleton" for a cluster of their own.
    truth_sample
        "classes" or "rows", for how a truth that labels only some whole classes found them.
    contingency
        A table that is already counted, in place of the labels.
    metrics
        Names or short codes, or "all". By default, those of ten usual ones that the inputs allow.
    options
        By metric, as ``{"v_measure_score": {"beta": 2}}``.
    distance, distance_options
        For the silhouettes. The other internal metrics are Euclidean by definition.
    tolerance
        Estimate every row's silhouette in linear time, and the score to within this much at 95%.
    sample_size
        Estimate the silhouette from this many random rows, each scored against all rows.
    random_state
        The seed of either estimate.
    missing
        "raise", or "drop" to leave out rows that lack a label.
    ignore_true, ignore_pred
        Labels whose rows are left out, such as 0 for background or -1 for noise.
    strict
        Refuse a store that lacks chunks, instead of warning.
    allow_absent
        "labels_true", "labels_pred" or "X", or several: stores whose absent chunks are background.
    checkpoint
        A folder for finished parts, from which the same call resumes.
    storage_options
        For fsspec, where a path is a URL.
    progress
        By default it is shown in a terminal or notebook once the call has taken a second.

    Examples
    --------
    >>> report = evaluate(labels_true=[0, 0, 1, 1, 2, 2], labels_pred=[0, 0, 1, 1, 1, 2])
    >>> round(report["phi_score"], 4)
    0.4523
    """
    if given.contingency is not None:
        return _evaluate_table(given.contingency, given)
    return Evaluation.open({"labels_pred": given.labels_pred}, given).run(given)["labels_pred"]


def _evaluate_table(contingency: Contingency, given: Arguments) -> Report:
    filtered = RowFilter.parse("raise", given.ignore_true, given.ignore_pred).drops_rows
    if not isinstance(contingency, Contingency):
        raise InputError("contingency must be a Contingency. See Contingency.from_matrix.")
    if filtered or any(
        data is not None
        for data in (given.labels_true, given.labels_pred, given.X, given.on, given.truth_sample)
    ):
        raise InputError("Pass contingency alone, without labels, X or arguments for those.")
    if not contingency.n_rows:
        raise InputError("The contingency table is empty. Count some rows first.")
    selection = Selection.parse(given.metrics, given.options, True, False, Distance())
    findings = derive(contingency._table, selection.statistics)
    return Evaluation(Inputs({}, RowFilter()), selection, Options()).report("contingency", findings)


def _are_named(labels_pred: Any) -> bool:
    """A mapping, a frame or a Zarr group, but not a series."""
    return hasattr(labels_pred, "keys") and getattr(labels_pred, "ndim", 2) == 2


def _by_name(given: Arguments) -> dict[Any, Any]:
    """A frame's column of ids is no clustering, and stays with each of them."""
    named = given.labels_pred
    names = list(named)  # once, since a Zarr group lists its members in no fixed order
    ids = given.on.get("labels_pred") if isinstance(given.on, Mapping) else given.on
    has_ids = isinstance(ids, str) and not isinstance(named, dict) and ids in names
    names = [name for name in names if not has_ids or name != ids]
    if not names or len(set(map(_key, names))) < len(names):
        raise InputError("labels_pred must hold at least one clustering, each with its own name.")
    is_frame = has_ids and hasattr(named, "columns")
    return {name: named[[ids, name] if is_frame else name] for name in names}


def _key(name: Any) -> str:
    return f"labels_pred[{str(public_name(name))!r}]"


@called_like(Arguments)
def compare(given: Arguments) -> Comparison:
    """Score several clusterings, reading the truth and X once per stage for all of them.

    `labels_pred` maps a name to each clustering. The other arguments are those of `evaluate`.

    >>> runs = {"coarse": [0, 0, 0, 0, 1, 1], "fine": [0, 0, 1, 1, 2, 2]}
    >>> compare(labels_pred=runs, labels_true=[5, 5, 6, 6, 7, 7]).best("phi_score")
    'fine'
    """
    if not _are_named(given.labels_pred) or given.contingency is not None:
        raise InputError("Pass labels_pred by name, as {'k=8': first, 'k=16': second}.")
    named = _by_name(given)
    reports = Evaluation.open({_key(name): data for name, data in named.items()}, given).run(given)
    return Comparison(dict(zip(named, reports.values(), strict=True)))


@called_like(Arguments)
def plan(given: Arguments) -> Plan:
    """What `evaluate` or `compare` would do with the same arguments. Runs no pass.

    >>> [step.stages for step in plan(labels_true=[0, 0, 1], labels_pred=[0, 1, 1]).passes]
    [('contingency',)]
    """
    if given.contingency is not None:
        raise InputError("A contingency table is already counted, so there is nothing to plan.")
    clusterings = {"labels_pred": given.labels_pred}
    if _are_named(given.labels_pred):
        clusterings = {_key(name): data for name, data in _by_name(given).items()}
    work = Evaluation.open(clusterings, given)
    found = forecast(work.inputs, work.selection.statistics, work.options, given.progress)
    return Plan(**vars(found))
