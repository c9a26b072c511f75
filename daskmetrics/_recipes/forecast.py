"""What an evaluation will read and hold, worked out from the inputs' metadata alone."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from daskmetrics._engine.backends import active_backend
from daskmetrics._engine.grid import chunk_bytes
from daskmetrics._engine.layout import Layout, count_tasks, parts_of
from daskmetrics._recipes import pairs
from daskmetrics._recipes.extents import EXTENTS
from daskmetrics._recipes.means import GAPS, MOMENTS, SCATTER, SEPARATION
from daskmetrics._recipes.silhouettes import SILHOUETTES, needs_all_pairs
from daskmetrics._recipes.statistic import Options, Scope, Statistic
from daskmetrics._recipes.tables import CHANCE, OVERLAP, PAIRS, TABLE
from daskmetrics._sources.base import Source
from daskmetrics._sources.inputs import FEATURES, Inputs
from daskmetrics.errors import LimitError

_INTERPRETER_BYTES = 450 * 2**20  # Python with Dask, Zarr and numba loaded
_COPIES_OF_BLOCK = 5
_CELL_BYTES = 400
_MEAN_VALUE_BYTES = 120


@dataclass(frozen=True)
class Pass:
    stages: tuple[str, ...]
    inputs: tuple[str, ...]
    n_bytes: int
    """Decoded, so more than a compressed store sends."""
    n_tasks: int


@dataclass(frozen=True)
class Forecast:
    n_rows: int
    block_rows: int
    n_threads: int
    passes: tuple[Pass, ...]
    peak_memory: int
    """Bytes per worker process at most, however many clusters there are."""
    usual_memory: int
    """The same for up to about a thousand clusters."""
    notes: tuple[str, ...]


def forecast(inputs: Inputs, statistics: Collection[Statistic[Any]], options: Options) -> Forecast:
    with active_backend("daskmetrics") as backend:
        layout = Layout(inputs, backend.resources, backend.remote)
    scope, n = Scope(layout, options), math.prod(inputs.shape)
    external = any(s in statistics for s in (PAIRS, OVERLAP, CHANCE, TABLE))
    internal = FEATURES in inputs.sources
    grid, passes = layout.grid(internal), []
    for stages in filter(None, _folds(scope, statistics, external)):
        sources = layout.sources(inputs.clusterings, "contingency" in stages, internal)
        passes.append(
            Pass(stages, tuple(sources), _bytes(sources), count_tasks(parts_of(len(grid))))
        )
    if sweeps := _sweeps(scope, statistics):
        sources = layout.sources(inputs.clusterings, False, True)
        skips = sweeps == ("silhouette",) and pairs.may_skip(scope, n, sources[FEATURES].shape[1])
        blocks = len(layout.query_grid(layout.query_rows(0.03 if skips else 1)))
        read = (blocks + 1) * _bytes(sources)
        passes.append(Pass(sweeps, tuple(sources), read, count_tasks(parts_of(blocks))))
    usual, peak = _memory(layout, external, internal, bool(sweeps))
    notes = tuple(_notes(scope, statistics, external, bool(sweeps)))
    return Forecast(
        n, math.prod(grid.block), layout.resources.threads, tuple(passes), peak, usual, notes
    )


def _bytes(sources: dict[str, Source]) -> int:
    return sum(
        math.prod(s.shape) * s.dtype.itemsize
        if s.n_stored is None
        else s.n_stored * (s.dtype.itemsize + 4)
        for s in sources.values()
    )


def _is_sampled(scope: Scope) -> bool:
    return (scope.options.sample_size or math.inf) < math.prod(scope.layout.inputs.shape)


def _folds(
    scope: Scope, statistics: Collection[Statistic[Any]], external: bool
) -> list[tuple[str, ...]]:
    silhouettes, sampled = SILHOUETTES in statistics, _is_sampled(scope)
    distance, all_pairs = scope.options.distance, silhouettes and needs_all_pairs(scope)
    precomputed = silhouettes and distance.metric == "precomputed"
    means = any(s in statistics for s in (MOMENTS, GAPS, SEPARATION, SCATTER, EXTENTS, SILHOUETTES))
    passes: list[dict[str, object]] = [
        {"contingency": external, "clusters": precomputed, "moments": means and not precomputed},
        {
            "radii": SEPARATION in statistics,
            "scatter": SCATTER in statistics or (all_pairs and distance.estimated_option),
            "bounds": all_pairs
            and pairs.may_skip(scope, *scope.layout.inputs.sources[FEATURES].shape),
            "sample": silhouettes and sampled,
            "silhouette": silhouettes and not sampled and not all_pairs,
        },
        {"silhouette": all_pairs and sampled},
    ]
    return [tuple(stage for stage, runs in stages.items() if runs) for stages in passes]


def _sweeps(scope: Scope, statistics: Collection[Statistic[Any]]) -> tuple[str, ...]:
    silhouettes = SILHOUETTES in statistics and needs_all_pairs(scope) and not _is_sampled(scope)
    return ("silhouette",) * silhouettes + ("extents",) * (EXTENTS in statistics)


def _memory(layout: Layout, external: bool, internal: bool, sweeps: bool) -> tuple[int, int]:
    inputs, resources = layout.inputs, layout.resources
    n, threads = math.prod(inputs.shape), resources.process_threads
    grid = layout.member_grid() if sweeps else layout.grid(internal)
    block = math.prod(grid.block) * layout.row_bytes(internal)
    task = _COPIES_OF_BLOCK * block + 3 * sum(map(chunk_bytes, inputs.sources.values()))
    task += 3 * min(resources.block_bytes, 12 * n * n) * sweeps
    usual = _INTERPRETER_BYTES + threads * task
    held = min(n, resources.max_cells) * _CELL_BYTES * external
    if internal:
        values = min(n * inputs.sources[FEATURES].shape[1], resources.max_mean_values)
        held += values * _MEAN_VALUE_BYTES
    return usual, usual + held * len(inputs.clusterings)


def _notes(
    scope: Scope, statistics: Collection[Statistic[Any]], external: bool, sweeps: bool
) -> Iterator[str]:
    layout = scope.layout
    if external and math.prod(layout.inputs.shape) > layout.resources.max_cells:
        yield (
            f"A table of more than {layout.resources.max_cells:,} cells is split over the "
            "workers, which reads the labels at least twice more."
        )
    if sweeps:
        yield "Pairwise work reads X once per block of rows, so its figures are for 100 clusters."
    if SILHOUETTES in statistics and needs_all_pairs(scope):
        try:
            pairs.check_size(scope)
        except LimitError as error:
            yield f"The run would be refused. {error}"
