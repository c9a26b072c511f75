"""Checking the arguments that hold no data."""

from collections.abc import Collection
from dataclasses import replace
from numbers import Integral

from daskmetrics._core.schema import FEATURES, GRAPH, ROLES
from daskmetrics._distances.base import Distance
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._io.files import Location
from daskmetrics._job.job import RunOptions
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs
from daskmetrics.errors import InputError

LABEL_LISTS = ("ignore_true", "ignore_pred", "singletons_true", "singletons_pred")
_MOST_EXAMPLES = 1000


def parse_filter(given: Arguments) -> RowFilter:
    lists = {name: getattr(given, name) for name in LABEL_LISTS}
    return RowFilter.parse(given.missing, given.truth_sample, given.noise, **lists)


def parse_run_options(given: Arguments) -> RunOptions:
    gaps = [given.allow_absent] if isinstance(given.allow_absent, str) else given.allow_absent
    if not isinstance(gaps, Collection) or not set(gaps) <= {*ROLES, GRAPH}:
        raise InputError(
            f"allow_absent is {gaps!r}. Name labels_true, labels_pred, X, by, batch, "
            "sample_weight or graph."
        )
    path = given.checkpoint
    checkpoint = None if path is None else Location.parse(path, given.storage_options)
    return RunOptions(checkpoint, given.strict, gaps, given.progress)


def check_choices(given: Arguments, has_truth: bool) -> None:
    examples = given.examples or 0
    if not isinstance(examples, Integral) or not 0 <= int(examples) <= _MOST_EXAMPLES:
        raise InputError(f"examples is {examples!r}. Pass a number from 0 to {_MOST_EXAMPLES:,}.")
    if given.truth_sample is not None and given.sample_weight is not None:
        raise InputError(
            "A sampled truth takes no weights. Leave out truth_sample or sample_weight."
        )
    if has_truth:
        return
    if given.truth_sample is not None:
        raise InputError("truth_sample describes labels_true. Pass those too.")
    if examples:
        raise InputError("examples need labels_true. With X alone, see the report's worst_rows().")
    rules = parse_filter(replace(given, missing="raise"))
    for kind in (kind for kind in ("ignore", "singletons") if getattr(rules, f"{kind}_true")):
        raise InputError(f"{kind}_true needs labels_true. For clusters, use {kind}_pred.")


def check_standardize(inputs: Inputs, distance: Distance) -> None:
    if FEATURES not in inputs.sources:
        raise InputError("standardize scales the features. Pass X, and a metric that reads it.")
    if distance.takes_tables or distance.has_own_units:
        raise InputError(
            f"The {distance.name} distance has a scale of its own. Leave out standardize."
        )
    if inputs.keeps_sparse and not distance.ignores_origin:
        raise InputError(
            f"Sparse X cannot be centred, which would change the {distance.name} distance. Leave "
            "out standardize, or use the Euclidean or Manhattan distance."
        )
