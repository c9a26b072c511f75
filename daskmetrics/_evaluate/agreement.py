"""`agreement`: each of several runs against each other one."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations_with_replacement, product
from typing import Any

from daskmetrics._core.degenerate import Ambiguous
from daskmetrics._core.schema import clustering_key
from daskmetrics._engine.findings import Findings
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.naming import by_name
from daskmetrics._evaluate.parsing import parse_filter, parse_run_options
from daskmetrics._help.sections import documented
from daskmetrics._io.files import StorageOptions
from daskmetrics._job.job import Job, Order
from daskmetrics._job.opening import open_inputs
from daskmetrics._rows.making import View
from daskmetrics.errors import InputError, LimitError
from daskmetrics.metrics._catalogue import find
from daskmetrics.report.agreement import Agreement
from daskmetrics.report.data.compared import public_name

MAX_RUNS = 200


@documented
def agreement(
    runs: Any,
    metric: str = "adjusted_rand_score",
    *,
    options: Mapping[str, Any] | None = None,
    on: bool | None = None,
    missing: str = "raise",
    noise: Any = "auto",
    ignore_pred: Any = (),
    singletons_pred: Any = (),
    strict: bool | None = None,
    storage_options: StorageOptions = None,
    progress: bool | None = None,
) -> Agreement:
    """How stable a clustering is: an external metric for each two runs, from one read.

    What is said of predicted labels applies to every run.

    Parameters
    ----------
    runs : mapping, frame, Zarr group or pattern
        Each run's labels by its name, as arrays, paths or URLs. There may be 200 at most.
    metric : str
        The name or short code of an external metric.
    options : mapping
        The metric's keywords, as ``{"beta": 2}``.
    on : bool
        False pairs rows by position, whatever ids the runs carry.

    Returns
    -------
    Agreement
        The score of each run against each other one, or NaN where it is undefined.

    >>> runs = {"a": [0, 0, 1, 1], "b": [1, 1, 0, 0], "c": [0, 0, 0, 1]}
    >>> agreement(runs, metric="ARI")["a"]
    {'a': 1.0, 'b': 1.0, 'c': 0.0}
    """
    if not (definition := find(metric)).external:
        raise InputError(f"{definition.name} compares no two labelings. Use an external metric.")
    definition = definition.given(options := options or {})
    rules = {"ignore_true": ignore_pred, "ignore_pred": ignore_pred}
    rules |= {"singletons_true": singletons_pred, "singletons_pred": singletons_pred}
    given = Arguments(
        labels_pred=runs, missing=missing, noise=noise, strict=strict, progress=progress, **rules
    )
    given = replace(given, storage_options=storage_options)
    named = {public_name(name): labels for name, labels in by_name(given).items()}
    if len(named) > MAX_RUNS:
        raise LimitError(f"There are {len(named):,} runs. Compare at most {MAX_RUNS} at a time.")
    keys = {name: clustering_key(str(name)) for name in named}
    if on is not None and on is not False:
        raise InputError("agreement joins no ids. Put the runs in one order, or pass on=False.")
    labelings = {keys[name]: named[name] for name in named}
    inputs = open_inputs(labelings, parse_filter(given), storage_options, on=on)
    symmetric = definition.symmetric and not options
    pairs = list(combinations_with_replacement(named, 2) if symmetric else product(named, named))
    views = {f"pair {place}": View(keys[b], keys[a]) for place, (a, b) in enumerate(pairs)}

    def score(key: str, findings: Findings) -> tuple[float | None, str | None, int]:
        if isinstance(doubt := findings.statistics[definition.statistic.name], Ambiguous):
            raise InputError(str(doubt))
        return *definition.score(findings, **options), findings.n_rows

    order = Order(replace(inputs, views=views), [definition.statistic])
    found = Job([order], parse_run_options(given)).results(score)
    scores, notes = {a: dict.fromkeys(named, math.nan) for a in named}, {}
    for pair, key in zip(pairs, views, strict=True):
        value, note, _ = found[key]
        for a, b in [pair, pair[::-1]] if symmetric else [pair]:
            if note or value is None:
                notes[a, b] = str(note)
            else:
                scores[a][b] = value
    least = min(n_rows for *_, n_rows in found.values()) / max(1, math.prod(inputs.shape))
    return Agreement(definition.name, scores, notes, least)
