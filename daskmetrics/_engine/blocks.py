"""Cutting the inputs into blocks that respect their storage chunks and the workers' memory."""

import math
from collections.abc import Mapping

import numpy as np
from dask.utils import format_bytes

from daskmetrics._core.schema import FEATURES
from daskmetrics._engine import memory
from daskmetrics._engine.grid import Grid, grown
from daskmetrics._engine.memory import Resources
from daskmetrics._io.source import Source, titled
from daskmetrics._rows.inputs import Inputs
from daskmetrics.errors import LimitError

SMALLEST_BLOCK = 2**22
"""Below this, scheduling costs more than a second thread gains."""
_MOST_FEATURE_BLOCKS = 2**25
_ROWS_PER_PART = 8192  # with fewer, the calls for a group's rows of a block outweigh their work
_FEATURE_BYTES = 2**25  # larger blocks take more memory and make a linear pass no quicker


def linear_grid(inputs: Inputs, resources: Resources, features: bool) -> Grid:
    """Cut blocks for a linear pass. Passes rely on equal `features` giving equal blocks."""
    budget, pieces = resources.block_bytes, 8
    if features:
        X = inputs.sources[FEATURES]
        n_parts = sum(bool(view.parts) for view in inputs.views.values())
        part_rows, per_row = _ROWS_PER_PART * n_parts, memory.row_bytes(inputs, features=True)
        budget = min(budget, max(_FEATURE_BYTES, part_rows * per_row))
        if not X.in_process:  # decoding is slow enough to fill a cluster
            # A block's result may be a square of its features, so it has many more rows than those.
            fewest_rows = max(8 * X.shape[1], 2 * SMALLEST_BLOCK // per_row, part_rows)
            pieces = max(pieces, min(256, X.shape[0] // fewest_rows))
    return aligned_grid(inputs, resources, features, pieces, budget)


def aligned_grid(
    inputs: Inputs, resources: Resources, features: bool, pieces: int, budget: int
) -> Grid:
    """Blocks of up to `budget` bytes, but at least `pieces` of them if the data is not tiny."""
    sources, shape = inputs.needed(inputs.clusterings, truth=True, features=features), inputs.shape
    per_row = memory.row_bytes(inputs, features)
    _check_fit(sources, per_row, resources)
    most = max(1, budget // per_row)
    share = max(-(-math.prod(shape) // pieces), SMALLEST_BLOCK // per_row)
    # A block may outgrow its budget to hold one chunk, rather than have it decoded many times.
    stretched = min(8 * most, max(most, resources.thread_memory // 8 // per_row))
    grid = Grid(shape, grown(_unit(sources, shape, 2 * most, stretched), shape, min(most, share)))
    if features and len(grid) > _MOST_FEATURE_BLOCKS:  # the client keeps a count for each
        raise LimitError(
            f"X makes {len(grid):,} blocks, and the limit is {_MOST_FEATURE_BLOCKS:,}. Check its "
            "shape, or score a part of it."
        )
    return evened(grid, inputs) if features else grid


def _unit(
    sources: Mapping[str, Source], shape: tuple[int, ...], comfortable: int, stretched: int
) -> tuple[int, ...]:
    """The smallest box of which blocks are multiples."""
    ones = (1,) * len(shape)
    shards = [source.shards or source.chunks or ones for source in sources.values()]
    chunks = [source.chunks or ones for source in sources.values()]
    # Beside features, labels are so small that their chunks need not decide.
    leading = [sources[FEATURES].chunks or ones] if FEATURES in sources else chunks
    choices = (
        (shards, math.lcm, comfortable),
        (chunks, math.lcm, comfortable),
        (leading, max, stretched),
    )
    for grids, common, limit in choices:
        unit = [
            max(1, min(n, common(1, *(g[axis] for g in grids)))) for axis, n in enumerate(shape)
        ]
        if math.prod(unit) <= limit:
            return tuple(unit)
    while math.prod(unit) > comfortable:  # near cubes, which reach into the fewest chunks
        longest = unit.index(max(unit))
        unit[longest] = -(-unit[longest] // 2)
    return tuple(unit)


def evened(grid: Grid, inputs: Inputs) -> Grid:
    """Shorten the blocks where the rows of a sparse X are much fuller than on average."""
    if inputs.stored_values is None:
        return grid
    (rows, stored), (n,), (unit,) = inputs.stored_values, grid.shape, grid.block
    per_row = memory.row_bytes(inputs, features=True)
    others = per_row - memory.value_bytes(FEATURES, inputs.sources[FEATURES], keeps_sparse=True)
    weights = memory.SPARSE_VALUE_BYTES * stored.astype(float) + others * rows.astype(float)
    budget = weights[-1] * unit / n
    if np.diff(np.interp(grid.row_edges(), rows, weights)).max() <= 2 * budget:
        return grid
    firsts = np.unique(weights[:-1] // budget, return_index=True)[1]
    return Grid(grid.shape, grid.block, tuple(rows[firsts].tolist()))


def _check_fit(sources: Mapping[str, Source], per_row: int, resources: Resources) -> None:
    for key, source in sources.items():
        if memory.COPIES_OF_CHUNK * memory.chunk_bytes(source) > resources.task_memory:
            raise LimitError(
                f"One storage chunk of {titled(key, source)} takes "
                f"{format_bytes(memory.chunk_bytes(source))}, too much to decode in the "
                f"{format_bytes(resources.task_memory)} that a task has. Rechunk it to chunks of "
                f"about {format_bytes(resources.block_bytes)}, or give each thread more memory."
            )
    if memory.COPIES_OF_BLOCK * per_row > resources.task_memory:
        raise LimitError(
            f"One row takes {format_bytes(per_row)}, too much to work on in the "
            f"{format_bytes(resources.task_memory)} that a task has. Use fewer features, or give "
            "each thread more memory."
        )
