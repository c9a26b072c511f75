"""`evaluate`, `compare` and `plan`."""

from dataclasses import replace

import numpy as np

from daskmetrics._core.labels import Labels
from daskmetrics._core.schema import PRED
from daskmetrics._core.singletons import joint
from daskmetrics._engine.schedulers.described import parse_cluster
from daskmetrics._evaluate.arguments import Arguments, PlanArguments, called_like
from daskmetrics._evaluate.evaluation import Evaluation
from daskmetrics._evaluate.naming import by_name, clusterings
from daskmetrics._evaluate.parsing import parse_filter
from daskmetrics._help.sections import documented
from daskmetrics._tables.contingency import Contingency
from daskmetrics._tables.deriving import derive
from daskmetrics.errors import InputError
from daskmetrics.report.comparison import Comparison
from daskmetrics.report.plan import Plan
from daskmetrics.report.report import Report


@documented
@called_like(Arguments)
def evaluate(given: Arguments) -> Report:
    """Score a clustering by many metrics, which share their passes over the data.

    Pass `labels_pred` with `labels_true`, `X`, a `graph` or several. Their rows are paired by
    position, unless `on` is given. All arguments are keywords, since swapped labels change
    asymmetric scores.

    Returns
    -------
    Report
        The scores by metric, with notes on those that are undefined, and the worst clusters.

    See Also
    --------
    compare : The same for several clusterings.
    plan : What this call would do, without doing it.

    Examples
    --------
    >>> report = evaluate(labels_true=[0, 0, 1, 1, 2, 2], labels_pred=[0, 0, 1, 1, 1, 2])
    >>> round(report["phi_score"], 4)
    0.4523
    """
    if given.contingency is not None:
        return _evaluate_table(given.contingency, given)
    return Evaluation.open(given).run_one()[0]


def _evaluate_table(contingency: Contingency, given: Arguments) -> Report:
    if not isinstance(contingency, Contingency):
        raise InputError("contingency must be a Contingency. See Contingency.from_matrix.")
    rules = parse_filter(given := replace(given, missing="raise"))
    of_rows = (
        given.labels_true,
        given.labels_pred,
        given.X,
        given.graph,
        given.on or None,
        given.truth_sample,
        given.by,
        given.sample_weight,
    )
    if rules.drops_rows or given.examples or any(data is not None for data in of_rows):
        raise InputError("Pass contingency alone, without labels, X or arguments for those.")
    if not contingency.n_rows:
        raise InputError("The contingency table is empty. Count some rows first.")
    work, table = Evaluation.open(given), contingency._table
    if any(table.singletons):
        rules = rules.with_unmatched_singletons()
    true, pred = (
        rules.find_noise(Labels(np.arange(len(names)), names), is_true)[0]
        for names, is_true in ((table.true_labels, True), (table.pred_labels, False))
    )
    table = replace(table, singletons=joint([rules.singletons, (true, pred)]))
    rules = replace(rules, noise_true=true, noise_pred=pred)
    work.prepare_history()
    report = work.report(PRED, derive(table, work.scorings[PRED].selection.statistics, rules))
    work.remember([report])
    return report


@documented
@called_like(Arguments)
def compare(given: Arguments) -> Comparison:
    """Score several clusterings, reading the truth and X once per stage for all of them.

    Clusterings whose tables or means are too large to hold together take turns, and each turn reads
    those inputs again.

    Parameters
    ----------
    labels_pred : mapping, frame, Zarr group or pattern
        Each clustering by its name, in any form that `labels_true` may have, or a pattern of
        columns such as "cells.zarr/obs/leiden_*". If `X` has the names, this may be one labeling
        for all of them.
    X : array-like, path, URL or mapping
        The features, of shape (rows, features), or such features for each name.
    graph : sparse matrix, table, path, URL or mapping
        The edges between the rows, or such a graph for each name.
    contingency
        Refused, since a table holds only one clustering. Pass it to `evaluate`.

    Returns
    -------
    Comparison
        A `Report` for each name, and which is best.

    >>> runs = {"coarse": [0, 0, 0, 0, 1, 1], "fine": [0, 0, 1, 1, 2, 2]}
    >>> compare(labels_pred=runs, labels_true=[5, 5, 6, 6, 7, 7]).best("phi_score")
    'fine'
    """
    named = by_name(given)
    reports = Evaluation.open(given, clusterings(named, given)).run()
    return Comparison(dict(zip(named, reports, strict=True)))


@documented
@called_like(PlanArguments)
def plan(given: PlanArguments) -> Plan:
    """What `evaluate` or `compare` would do with the same arguments. Runs no pass.

    Parameters
    ----------
    labels_pred : array-like, path, URL or mapping
        One clustering as for `evaluate`, or several by name as for `compare`.
    X : array-like, path, URL or mapping
        The features, of shape (rows, features), or such features for each name.
    contingency
        Refused, since a table that is already counted needs no pass.
    workers : int
        Plan for a cluster of so many workers, which need not exist, in place of the active one.
    worker_threads : int
        The threads of each of those workers, or else one.
    worker_memory : int or str
        The memory of each of those workers, in bytes or as ``"16GiB"``.

    Returns
    -------
    Plan
        The passes over the data, and what they would cost.

    >>> [step.stages for step in plan(labels_true=[0, 0, 1], labels_pred=[0, 1, 1]).passes]
    [('contingency',)]
    """
    if given.contingency is not None:
        raise InputError("A contingency table is already counted, so there is nothing to plan.")
    cluster = parse_cluster(given.workers, given.worker_threads, given.worker_memory)
    work = Evaluation.open(given, clusterings(by_name(given, needed=False), given))
    return Plan(**vars(work.job().plan(cluster)))
