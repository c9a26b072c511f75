"""Making sure that rows which pair by position are the same records."""

import math

from daskmetrics._recipes.joining import Serve
from daskmetrics._sources.inputs import Inputs
from daskmetrics._sources.row_ids import check_alignment


def check_same_records(inputs: Inputs, serve_on: Serve) -> None:
    origins = {key: source.origin for key, source in inputs.sources.items()}
    check_alignment(origins, math.prod(inputs.shape))
