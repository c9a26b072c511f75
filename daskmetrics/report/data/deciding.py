"""Which of a report's options decide a score, so that two runs' scores can be set side by side."""

import json
from collections.abc import Mapping
from typing import Any

from daskmetrics._core.schema import GRAPH
from daskmetrics.metrics._catalogue import DEFINITIONS

OF_LABELS = ("ignore_true", "ignore_pred", "singletons_true", "singletons_pred")
_OF_ROWS = ("missing", "unmatched", "truth_sample", "weighted")
_OF_DISTANCES = ("distance", "distance_options")


def deciding(metric: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those but the rule for noise, for a metric or a count. Earlier releases state only some."""
    chosen = {name: options.get(name) or None for name in (*_OF_ROWS, *OF_LABELS)}
    chosen = {name: None if value == "raise" else value for name, value in chosen.items()}
    if metric == "n_clusters":  # with an object metric, it counts the objects
        known = (DEFINITIONS[name] for name in options.get("metrics", ()) if name in DEFINITIONS)
        chosen["object metrics"] = any(own.offers.of_objects for own in known) or None
    if metric not in DEFINITIONS:
        return chosen
    definition, restart = DEFINITIONS[metric], options.get("labels_restart")
    if definition.offers.of_objects:
        restart = options.get("objects_restart", restart)
    chosen["labels_restart"] = bool(restart)
    if not definition.external:
        chosen["standardize"] = options.get("standardize") or None
    if definition.offers.takes_distance:
        chosen |= {name: options.get(name) or None for name in _OF_DISTANCES}
    chosen |= {name: options.get(name) or None for name in definition.estimated_by}
    if definition.offers.graph == "preferred":
        chosen[GRAPH] = options.get(GRAPH) or None
    own = {option.name: option.default for option in definition.parameters}
    given = options["options"].get(metric, {})
    return chosen | {name: given.get(name, json.loads(json.dumps(v))) for name, v in own.items()}


def series_of(metric: str, options: Mapping[str, Any]) -> str:
    """Runs share it if they computed the metric, or the count, in the same way."""
    return json.dumps([deciding(metric, options), options.get("noise")], sort_keys=True)
