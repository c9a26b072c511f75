"""What a report states of its inputs and options, as plain JSON values."""

import json
from typing import Any

import numpy as np

from daskmetrics._core import reserved
from daskmetrics._core.schema import BY, FEATURES, GRAPH, SHARED, role_of
from daskmetrics._engine.statistic import Options
from daskmetrics._evaluate.arguments import Arguments
from daskmetrics._evaluate.parsing import LABEL_LISTS
from daskmetrics._evaluate.selection import Selection
from daskmetrics._groups.sources import is_axis
from daskmetrics._io.source import Source
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs


def describe_inputs(inputs: Inputs, clustering: str) -> dict[str, Any]:
    described = {
        role_of(key).name: {
            "name": None if source.name == key else source.name,
            "shape": list(source.shape),
            "dtype": "text" if key != FEATURES and _is_text(source) else str(source.dtype),
        }
        for key, source in inputs.sources.items()
        if key in (clustering, *SHARED)
    }
    if inputs.graph is not None:
        first, *others = inputs.graph.sources.values()
        name = ",".join([first.name, *(other.name.rpartition("#")[2] for other in others)])
        described[GRAPH] = {
            "name": None if first.name == GRAPH else name,
            "shape": [*first.shape, 1 + len(others)] if others else list(first.shape),
            "dtype": "text" if others and _is_text(first) else str(first.dtype),
        }
    return described


def describe_options(
    given: Arguments, inputs: Inputs, selection: Selection, options: Options, clustering: str
) -> dict[str, Any]:
    row_filter, join, by = inputs.row_filter, inputs.join, given.by
    join = join and join.only(k for k in join.ids if k in (clustering, *SHARED))
    listed = {name: {*getattr(row_filter, name)} - {*reserved.FOR_MISSING} for name in LABEL_LISTS}
    stated = {
        "metrics": [metric.name for metric in selection.metrics],
        "options": selection.options,
        "distance": options.distance.name,
        "distance_options": {k: repr(v) for k, v in options.distance.options.items()},
        "standardize": inputs.standardize,
        "weighted": row_filter.has_weights,
        "sample_size": options.sample_size,
        "tolerance": options.tolerance,
        "on": join and {role_of(key).name: ids.name for key, ids in join.ids.items()},
        "unmatched": join and join.unmatched,
        "truth_sample": row_filter.truth_sample,
        "missing": row_filter.missing,
        "noise": _describe_noise(row_filter),
        **{name: sorted(set(map(str, labels))) for name, labels in listed.items()},
        "by": f"axis {by}" if is_axis(by) else "labels" if BY in inputs.sources else None,
        "labels_restart": inputs.restart,
        "objects_restart": inputs.objects_restart
        and any(m.offers.of_objects for m in selection.metrics),
        "intervals": options.intervals,
        "examples": int(given.examples or 0),
        **({GRAPH: True} if inputs.graph else {}),
    }
    plain: dict[str, Any] = json.loads(json.dumps(stated, default=plain_option), parse_constant=str)
    return plain


def _describe_noise(rules: RowFilter) -> str | list[str]:
    if rules.noise_pred is None:
        return "auto"
    return sorted({str(label) for labels in rules.noise for label in labels})


def plain_option(option: Any) -> Any:
    return np.asarray(option).tolist() if isinstance(option, np.ndarray | range) else str(option)


def _is_text(labels: Source) -> bool:
    """Text is often stored as codes, whose type would mislead."""
    categories = labels.categories() if labels.categories else ()
    coded = any(isinstance(name, str) for name in categories[:1])
    return coded or bool(labels.text_bytes) or labels.dtype.kind in "OSTU"
