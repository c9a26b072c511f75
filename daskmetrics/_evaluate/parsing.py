"""Checking the arguments that hold no data."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

from dask.utils import format_bytes, parse_bytes

from daskmetrics._core.schema import ROLES
from daskmetrics._engine.memory import INTERPRETER_BYTES, Resources
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._io.files import Location
from daskmetrics._job.job import RunOptions
from daskmetrics._rows.filtering import RowFilter
from daskmetrics.errors import InputError

LABEL_LISTS = ("ignore_true", "ignore_pred", "singletons_true", "singletons_pred")
_MOST_EXAMPLES = 1000
_MOST_WORKERS = 100_000


def parse_filter(given: Arguments) -> RowFilter:
    lists = {name: getattr(given, name) for name in LABEL_LISTS}
    return RowFilter.parse(given.missing, given.truth_sample, given.noise, **lists)


def parse_run_options(given: Arguments) -> RunOptions:
    gaps = [given.allow_absent] if isinstance(given.allow_absent, str) else given.allow_absent
    if not isinstance(gaps, Collection) or not set(gaps) <= ROLES.keys():
        raise InputError(
            f"allow_absent is {gaps!r}. Name labels_true, labels_pred, X, by or batch."
        )
    path = given.checkpoint
    checkpoint = None if path is None else Location.parse(path, given.storage_options)
    return RunOptions(checkpoint, given.strict, gaps, given.progress)


def parse_cluster(workers: Any, threads: Any, memory: Any) -> Resources | None:
    if workers is None and threads is None and memory is None:
        return None
    if workers is None or memory is None:
        raise InputError(
            "A cluster is described by workers and worker_memory together, as workers=500, "
            "worker_threads=4, worker_memory='16GiB'."
        )
    threads = 1 if threads is None else threads
    for name, count in (("workers", workers), ("worker_threads", threads)):
        if not isinstance(count, Integral) or not 1 <= int(count) <= _MOST_WORKERS:
            raise InputError(f"{name} is {count!r}. Pass a number from 1 to {_MOST_WORKERS:,}.")
    sizes = [(parse_worker_memory(memory), int(threads))] * int(workers)
    return Resources.of(sizes, remote=True, is_cluster=True)


def parse_worker_memory(memory: Any) -> int:
    with suppress(ValueError, TypeError, LookupError, OverflowError):
        if (n_bytes := parse_bytes(memory)) >= INTERPRETER_BYTES:
            return int(n_bytes)
    raise InputError(
        f"worker_memory is {memory!r}. Pass at least {format_bytes(INTERPRETER_BYTES)}, in bytes "
        "or with a unit, as '16GiB'."
    )


def check_choices(given: Arguments, has_truth: bool) -> None:
    examples = given.examples or 0
    if not isinstance(examples, Integral) or not 0 <= int(examples) <= _MOST_EXAMPLES:
        raise InputError(f"examples is {examples!r}. Pass a number from 0 to {_MOST_EXAMPLES:,}.")
    if has_truth:
        return
    if given.truth_sample is not None:
        raise InputError("truth_sample describes labels_true. Pass those too.")
    if examples:
        raise InputError("examples need labels_true. With X alone, see the report's worst_rows().")
    rules = parse_filter(replace(given, missing="raise"))
    for kind in (kind for kind in ("ignore", "singletons") if getattr(rules, f"{kind}_true")):
        raise InputError(f"{kind}_true needs labels_true. For clusters, use {kind}_pred.")
