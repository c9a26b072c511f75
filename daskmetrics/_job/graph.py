"""From the argument `graph` to the inputs that hold its edges."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskmetrics._core.schema import FEATURES, GRAPH, WEIGHTS
from daskmetrics._io import frames
from daskmetrics._io.files import StorageOptions, split_fragment
from daskmetrics._io.files.listing import WILDCARD
from daskmetrics._io.opening import open_source
from daskmetrics._io.path_lists import is_path_list
from daskmetrics._io.paths import table_columns
from daskmetrics._io.source import Purpose, Source, listing, titled
from daskmetrics._io.views import squeezed
from daskmetrics._rows.edges import SOURCES, TARGETS, EdgeInputs
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs
from daskmetrics.errors import InputError

_PURPOSES: dict[str, Purpose] = {SOURCES: "labels", TARGETS: "labels", WEIGHTS: "features"}
_FORMS = (
    "Pass a square sparse matrix, a table as edges.parquet#source,target,weight, or a tuple of "
    "two or three such columns."
)
_BY_PLACE = "A list of edges without a header is named as edges.txt#@1,@2."


def with_graph(inputs: Inputs, data: Any, options: StorageOptions) -> Inputs:
    if inputs.are_images:
        raise InputError("Beside a graph the labels must be 1-D. Flatten them in its rows' order.")
    if (
        isinstance(data, np.ndarray)
        and data.shape[1:] in ((2,), (3,))
        and data.shape != inputs.shape * 2
    ):
        data = tuple(np.asarray(data).T)
    join, columns = inputs.join, _open_table(data, options)
    if columns is None:
        graph = _of_matrix(open_source(data, GRAPH, "features", options), inputs)
    else:
        graph = _of_columns(columns)
    graph = replace(graph, may_lack_rows=join is not None and join.unmatched == "drop")
    return replace(inputs, graph=graph, join=join and replace(join, keeps_ids=True))


def _open_table(data: Any, options: StorageOptions) -> list[Source] | None:
    """The columns of its ends and its weights, if it is a table."""
    if isinstance(data, tuple):
        data = data[:2] if len(data) == 3 and data[2] is None else data
        if len(data) not in (2, 3):
            raise InputError(f"{GRAPH} is a tuple of {len(data):,} items. {_FORMS}")
        return [
            open_source(own, GRAPH, p, options)
            for own, p in zip(data, _PURPOSES.values(), strict=False)
        ]
    if names := frames.column_names(data := frames.collected(data)):
        return _open_table(tuple(data[name] for name in _chosen(names, GRAPH)), options)
    if not (isinstance(data, str | os.PathLike) or is_path_list(data)):
        return None
    is_listed = is_path_list(data)
    first = os.fspath(data[0] if is_listed else data)
    try:
        if (table := table_columns(data, options, every=True)) is None:
            return None
        asked, title = split_fragment(first)[1], table.name.partition("#")[0]
        are_named = asked and not WILDCARD.search(asked) and len(table.names) in (2, 3)
        names = table.names if are_named else _chosen(table.names, title, table.is_text)
        return [table.open(name, p) for name, p in zip(names, _PURPOSES.values(), strict=False)]
    except InputError as error:
        raise type(error)(f"{GRAPH}: {error} {_BY_PLACE}") from None


def _chosen(names: Sequence[Any], title: str, may_lack_header: bool = False) -> list[Any]:
    """A third column could be anything, such as a distance, so only its name makes it a weight.

    Names that could be ids could also be the first edge.
    """
    plain = {str(name).strip().lower(): name for name in names}
    weights = [plain.pop("weight")] if "weight" in plain else []
    ends = [plain[name] for name in (SOURCES, TARGETS) if name in plain]
    if len(ends) == 2 and (weights or len(names) == 2):
        return ends + weights
    if len(plain) == 2 == len(names) - len(weights) and (weights or not may_lack_header):
        return [*plain.values(), *weights]
    raise InputError(
        f"{title} has the columns {listing(list(map(str, names)))}. Name the two ends and any "
        "weight, as edges.parquet#source,target,weight, or pass those columns as a tuple."
    )


def _of_columns(columns: Sequence[Source]) -> EdgeInputs:
    columns = [squeezed(column) for column in columns]
    shapes = [column.shape for column in columns]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise InputError(f"The columns of {GRAPH} have the shapes {shapes}. {_FORMS}")
    title = titled(GRAPH, replace(columns[0], name=columns[0].name.partition("#")[0]))
    if not shapes[0][0]:
        raise InputError(f"{title} has no edges. {_FORMS}")
    return EdgeInputs(dict(zip(_PURPOSES, columns, strict=False)), RowFilter(), title=title)


def _of_matrix(matrix: Source, inputs: Inputs) -> EdgeInputs:
    title, (n,) = titled(GRAPH, matrix), inputs.shape
    if inputs.join:
        raise InputError(
            f"{title} is a matrix, whose rows have no ids. Pass a table of edges, or leave out on."
        )
    if matrix.shape != (n, n):
        raise InputError(f"{title} has the shape {matrix.shape}, for {n:,} labels. {_FORMS}")
    return EdgeInputs({FEATURES: matrix}, RowFilter(), title=title)
