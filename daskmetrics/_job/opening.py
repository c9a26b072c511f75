"""From the arguments that hold data to the inputs of a job."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from daskmetrics._core.schema import BY, FEATURES, WEIGHTS
from daskmetrics._groups.sources import is_axis, open_groups
from daskmetrics._io.files import StorageOptions
from daskmetrics._io.images.lists import is_image_list, open_image_list
from daskmetrics._io.images.sets import ImageSet, pair_images
from daskmetrics._io.mixed import open_features
from daskmetrics._io.opening import open_column
from daskmetrics._io.source import Source
from daskmetrics._io.versions import one_version
from daskmetrics._io.views import aligned, squeezed
from daskmetrics._job.graph import with_graph
from daskmetrics._joins.id_columns import id_names, open_with_ids
from daskmetrics._rows.filtering import RowFilter
from daskmetrics._rows.inputs import Inputs, Join
from daskmetrics._rows.shapes import aligned_features, check_labels
from daskmetrics.errors import InputError


@one_version()
def open_inputs(
    given: Mapping[str, Any],
    row_filter: RowFilter | None = None,
    options: StorageOptions = None,
    *,
    on: Any = None,
    unmatched: str = "raise",
    restart: bool | None = None,
    mixed: bool = False,
    graph: Any = None,
) -> Inputs:
    """`given` has the data by key. No row is read, but for the formats that are read whole.

    `mixed` says whether X may have columns of text and categories.
    """
    rules = replace(row_filter or RowFilter(), has_weights=WEIGHTS in given)
    if names := id_names(on, unmatched, given):
        sources, ids = open_with_ids(given, names, options, mixed)
        rules = rules.with_unmatched_singletons() if unmatched == "singleton" else rules
        inputs = Inputs(sources, rules, Join(ids, unmatched))
    else:
        sources, shape = _open_by_position(given, options, mixed)
        inputs = Inputs(sources, rules, given_shape=shape, by_position=on is False)
    if restart and BY not in sources:
        raise InputError("labels_restart needs the groups in which they restart. Pass by (--by).")
    if inputs.are_images and rules.noise_pred is None:  # there -1 is background or void
        rules = replace(rules, noise_true=(), noise_pred=())
    are_sets = any(isinstance(source, ImageSet) for source in sources.values())
    if graph is not None:
        inputs = with_graph(inputs, graph, options)
    return replace(
        inputs,
        row_filter=rules,
        restart=are_sets if restart is None else bool(restart),
        objects_restart=BY in sources and (restart is None or bool(restart)),
    )


def _open_by_position(
    given: Mapping[str, Any], options: StorageOptions, mixed: bool
) -> tuple[dict[str, Source], tuple[int, ...]]:
    """The sources, and the shape that the first labels were given in."""
    labels = [key for key in given if key not in (FEATURES, BY)]
    by = given.get(BY)
    lists_images = (by is None or (is_axis(by) and by == 0)) and any(
        is_image_list(given[key]) for key in labels
    )
    opener = open_image_list if lists_images else open_column
    sources = {key: opener(given[key], key, options=options) for key in labels}
    first = sources[labels[0]]
    if BY in given and not lists_images:
        sources[BY] = open_groups(by, first, options)
    if any(isinstance(source, ImageSet) for source in sources.values()):
        sources = pair_images(sources)
    dims = next((own for source in sources.values() if (own := squeezed(source).dims)), None)
    sources = {key: aligned(squeezed(source), dims) for key, source in sources.items()}
    check_labels(sources)
    if FEATURES in given:
        features = open_features(given[FEATURES], options, mixed)
        sources[FEATURES] = aligned_features(features, [(k, sources[k]) for k in labels])
    return sources, first.shape
