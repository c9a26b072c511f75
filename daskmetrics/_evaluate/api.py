"""`evaluate`, `compare` and `plan`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from daskmetrics._contingency import Contingency
from daskmetrics._evaluate.job import Job
from daskmetrics._evaluate.selection import MetricOptions, Names, Selection
from daskmetrics._files import PathLike, StorageOptions
from daskmetrics._recipes.compute import derive
from daskmetrics._recipes.forecast import forecast
from daskmetrics._recipes.statistic import Options
from daskmetrics._sources.filtering import RowFilter
from daskmetrics._sources.inputs import Inputs
from daskmetrics._stats.distances import Distance
from daskmetrics.errors import InputError
from daskmetrics.report.comparison import Comparison, public_name
from daskmetrics.report.model import Report
from daskmetrics.report.plan import Plan


class Arguments(TypedDict, total=False):
    labels_true: Any
    X: Any
    metrics: Names
    options: MetricOptions
    distance: str | Callable[..., float]
    distance_options: Mapping[str, Any] | None
    sample_size: int | None
    random_state: Any
    missing: str
    ignore_true: Any
    ignore_pred: Any
    storage_options: StorageOptions


def evaluate(
    *,
    labels_true: Any = None,
    labels_pred: Any = None,
    X: Any = None,
    contingency: Contingency | None = None,
    metrics: Names = None,
    options: MetricOptions = None,
    distance: str | Callable[..., float] = "euclidean",
    distance_options: Mapping[str, Any] | None = None,
    sample_size: int | None = None,
    random_state: Any = None,
    missing: str = "raise",
    ignore_true: Any = (),
    ignore_pred: Any = (),
    strict: bool | None = None,
    checkpoint: PathLike | None = None,
    storage_options: StorageOptions = None,
    progress: bool | None = None,
) -> Report:
    """Score a clustering by many metrics, which share their passes over the data.

    Parameters
    ----------
    labels_true, labels_pred, X
        Arrays, columns, paths or URLs, paired by position. See docs/inputs.md.
    contingency
        A table that is already counted, in place of the labels.
    metrics
        Names or short codes, or "all". By default, those of ten usual ones that the inputs allow.
    options
        By metric, as ``{"v_measure_score": {"beta": 2}}``.
    distance, distance_options
        For the silhouettes. The other internal metrics are Euclidean by definition.
    sample_size, random_state
        Estimate the silhouette from this many random rows, each scored against all rows.
    missing
        "raise", or "drop" to leave out rows that lack a label.
    ignore_true, ignore_pred
        Labels whose rows are left out, such as 0 for background or -1 for noise.
    strict
        Refuse a store that lacks chunks, instead of warning.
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
    if contingency is not None:
        data = labels_true, labels_pred, X
        filtered = RowFilter.parse("raise", ignore_true, ignore_pred).drops_rows
        if not isinstance(contingency, Contingency):
            raise InputError("contingency must be a Contingency. See Contingency.from_matrix.")
        if filtered or any(given is not None for given in data):
            raise InputError("Pass contingency alone, without labels, X or labels to ignore.")
        if not contingency.n_rows:
            raise InputError("The contingency table is empty. Count some rows first.")
        selection = Selection.parse(metrics, options, True, False, Distance())
        findings = derive(contingency._table, selection.statistics)
        return Job(Inputs({}, RowFilter()), selection, Options()).report("contingency", findings)
    job = Job.open(
        {"labels_pred": labels_pred},
        labels_true=labels_true,
        X=X,
        metrics=metrics,
        options=options,
        distance=distance,
        distance_options=distance_options,
        sample_size=sample_size,
        random_state=random_state,
        missing=missing,
        ignore_true=ignore_true,
        ignore_pred=ignore_pred,
        storage_options=storage_options,
    )
    return job.run(checkpoint, strict, progress)["labels_pred"]


def _are_named(labels_pred: Any) -> bool:
    """A mapping, a frame or a Zarr group, but not a series."""
    return hasattr(labels_pred, "keys") and getattr(labels_pred, "ndim", 2) == 2


def _keyed(labels_pred: Mapping[Any, Any], names: Sequence[Any]) -> dict[str, Any]:
    keyed = {f"labels_pred[{str(public_name(name))!r}]": labels_pred[name] for name in names}
    if not keyed or len(keyed) < len(names):
        raise InputError("labels_pred must hold at least one clustering, each with its own name.")
    return keyed


def compare(
    *,
    labels_pred: Mapping[Any, Any],
    strict: bool | None = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
    **arguments: Unpack[Arguments],
) -> Comparison:
    """Score several clusterings, reading the truth and X once per stage for all of them.

    `labels_pred` maps a name to each clustering. The other arguments are those of `evaluate`.

    >>> runs = {"coarse": [0, 0, 0, 0, 1, 1], "fine": [0, 0, 1, 1, 2, 2]}
    >>> compare(labels_pred=runs, labels_true=[5, 5, 6, 6, 7, 7]).best("phi_score")
    'fine'
    """
    if not _are_named(labels_pred):
        raise InputError("Pass labels_pred by name, as {'k=8': first, 'k=16': second}.")
    names = list(labels_pred)  # once, since a Zarr group lists its members in no fixed order
    reports = Job.open(_keyed(labels_pred, names), **arguments).run(checkpoint, strict, progress)
    return Comparison(dict(zip(names, reports.values(), strict=True)))


def plan(
    *,
    labels_pred: Any = None,
    contingency: Contingency | None = None,
    strict: bool | None = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
    **arguments: Unpack[Arguments],
) -> Plan:
    """What `evaluate` or `compare` would do with the same arguments. Reads no chunk.

    >>> [step.stages for step in plan(labels_true=[0, 0, 1], labels_pred=[0, 1, 1]).passes]
    [('contingency',)]
    """
    if contingency is not None:
        raise InputError("A contingency table is already counted, so there is nothing to plan.")
    clusterings = {"labels_pred": labels_pred}
    if _are_named(labels_pred):
        clusterings = _keyed(labels_pred, list(labels_pred))
    job = Job.open(clusterings, **arguments)
    return Plan(**vars(forecast(job.inputs, job.selection.statistics, job.options)))
