"""Refusing labels with two axes that are no image, such as one-hot ones."""

import numpy as np

from daskmetrics._core.schema import BY
from daskmetrics._core.table import Table
from daskmetrics._io.source import Source
from daskmetrics._rows.inputs import Inputs
from daskmetrics._tables.counts import Counts, Whole
from daskmetrics.errors import InputError

_MOST_LABELS_PER_ROW = 10


def check_is_image(inputs: Inputs, counts: Counts) -> None:
    """Labels with two axes are scored as an image, unless they look like something else."""
    if len(inputs.shape) != 2 or BY in inputs.sources:
        return
    if any(map(_is_known_image, inputs.sources.values())):
        return
    height, width = inputs.shape
    counts = Whole(counts.table.unweighted()) if counts.table else counts
    if counts.table is not None and _is_one_hot(counts.table, height, width):
        kind, cure = "one-hot", f"Pass labels.argmax(axis={1 if height > width else 0})."
    elif _lists_members(counts, height, width):
        kind, cure = "like lists of each cluster's members", "Pass each row's cluster instead."
    elif width <= _MOST_LABELS_PER_ROW and height > 2 * width:
        kind, cure = "like several labels per row", "Pass one label per row."
    else:
        return
    raise InputError(
        f"The labels have two axes, and look {kind}. {cure} If each cell is a row to be scored, "
        "as in an image, flatten both with ravel()."
    )


def _is_known_image(source: Source) -> bool:
    is_picture = source.name.lower().endswith((".png", ".tif", ".tiff"))
    return is_picture or {*(source.dims or ())} == {"x", "y"}


def _is_one_hot(table: Table, height: int, width: int) -> bool:
    if table.true_labels.tolist() != [0, 1] or table.pred_labels.tolist() != [0, 1]:
        return False
    return height != width and table.true_sizes()[1] == table.pred_sizes()[1] == max(height, width)


def _lists_members(counts: Counts, height: int, width: int) -> bool:
    """Each label then occurs once, but for one that pads the shorter lists."""
    if (table := counts.table) is None:
        return counts.n_cells > 0.9 * height * width
    return all(
        len(sizes) >= max(height + width, 0.2 * height * width) and np.count_nonzero(sizes > 1) <= 1
        for sizes in (table.true_sizes(), table.pred_sizes())
    )
