"""Several clusterings by their names, from a mapping, a frame, a group or a pattern."""

import os
from collections.abc import Mapping
from typing import Any

from daskmetrics._core.schema import FEATURES, GRAPH
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.evaluation import Clustering
from daskmetrics._io import frames
from daskmetrics._io.files import StorageOptions
from daskmetrics._io.paths import named_paths
from daskmetrics._io.source import listing
from daskmetrics._joins.id_columns import id_columns
from daskmetrics.errors import InputError
from daskmetrics.report.data.compared import public_name


def _id_columns(on: Any) -> list[str]:
    return id_columns(on.get("labels_pred") if isinstance(on, Mapping) else on)


def of_pattern(path: str, on: Any, options: StorageOptions) -> dict[str, str]:
    """The path of each column or member that it matches, but for the ids. A plain path has none."""
    return {
        name: own for name, own in named_paths(path, options).items() if name not in _id_columns(on)
    }


def _by_names(given: Arguments) -> dict[str, Mapping[Any, Any]]:
    """Which of X and graph have names. An HDF5 group is a mapping too, but holds one matrix."""
    own = {FEATURES: given.X, GRAPH: given.graph}
    return {k: v for k, v in own.items() if isinstance(v, Mapping) and not hasattr(v, "attrs")}


def _pairs(given: Arguments) -> list[tuple[Any, Any]] | None:
    """Each name with its labels, or None if there is one clustering."""
    named, ids = frames.collected(given.labels_pred), _id_columns(given.on)
    if isinstance(named, str | os.PathLike):
        if paths := of_pattern(os.fspath(named), given.on, given.storage_options):
            return list(paths.items())
    elif names := frames.column_names(named):
        ids = [name for name in ids if name in names]  # they stay with each clustering
        rest = (name for name in names if name not in ids)
        return [(n, frames.select(named, [*ids, n]) if ids else named[n]) for n in rest]
    elif hasattr(named, "keys") and getattr(named, "ndim", 2) == 2:  # but not a series
        return [(n, named[n]) for n in named if isinstance(named, dict) or n not in ids]
    return next(([(name, named) for name in own] for own in _by_names(given).values()), None)


def by_name(given: Arguments, needed: bool = True) -> dict[Any, Any]:
    """Unless several are `needed`, a single clustering gives an empty mapping."""
    if given.contingency is not None or (pairs := _pairs(given)) is None:
        if not needed:
            return {}
        raise InputError(
            "Pass the clusterings by name, as {'k=8': first, 'k=16': second}, or as a frame or a "
            "pattern of columns."
        )
    if not pairs or len({_spelt(name) for name, _ in pairs}) < len(pairs):
        raise InputError("labels_pred must hold at least one clustering, each with its own name.")
    return dict(pairs)


def _spelt(name: Any) -> str:
    return str(public_name(name))


def clusterings(named: Mapping[Any, Any], given: Arguments) -> list[Clustering]:
    if not named:
        return []
    data = {FEATURES: dict.fromkeys(named, given.X), GRAPH: dict.fromkeys(named, given.graph)}
    for argument, own in _by_names(given).items():
        if lonely := sorted(map(_spelt, named.keys() ^ own.keys())):
            raise InputError(
                f"Only one of {argument} and labels_pred has {listing(lonely)}. Give them the same "
                "names, or pass one of them without names."
            )
        data[argument] = dict(own)
    return [
        Clustering(_spelt(name), labels, data[FEATURES][name], data[GRAPH][name])
        for name, labels in named.items()
    ]
