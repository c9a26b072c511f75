"""What a report tells of its rows beside the scores. A condition may name these too."""

from collections.abc import Callable, Mapping
from typing import Any

FIELDS = "n_rows", "n_dropped", "n_clusters", "n_noise"
Fields = Mapping[str, Any]
"""Those of a report or of one group."""

COUNTS: dict[str, Callable[[Fields], float]] = {
    "n_rows": lambda own: own["n_rows"],
    "n_clusters": lambda own: own["n_clusters"],
    "scored_share": lambda own: own["n_rows"] / (own["n_rows"] + own["n_dropped"]),
    "noise_share": lambda own: own["n_noise"].get("labels_pred", 0) / max(1, own["n_rows"]),
}
