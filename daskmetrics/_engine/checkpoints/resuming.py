"""What identifies a run, so that its checkpoint is never used for other data or options."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from daskmetrics._core.block import Block
from daskmetrics._core.features import is_dense
from daskmetrics._core.schema import FEATURES, GRAPH
from daskmetrics._core.texts import Texts
from daskmetrics._engine.checkpoints.folder import Checkpoint, digest
from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._engine.run import Runner
from daskmetrics._engine.settings import switch
from daskmetrics._engine.statistic import Options, Statistic
from daskmetrics._io.files import Location, check_apart
from daskmetrics._kernels.compiler import prefers_numpy
from daskmetrics._rows.edges import EdgeInputs, Edges


def attach_checkpoint(
    runner: Runner,
    root: Location,
    statistics: Sequence[Statistic[Any]],
    options: Options,
    marks: object,
) -> int:
    """Gives the runner its checkpoint, and returns a seed that every resumption shares."""
    distance_name, distance_options = options.distance.identity()
    resources = runner.scheduler.resources
    check_apart(root / "run", runner.inputs.paths, "checkpoint")
    identity = digest(
        _data_identity(runner),
        _graph_identity(runner),
        marks,
        (
            runner.inputs.row_filter,
            runner.inputs.restart,
            runner.inputs.objects_restart,
            runner.inputs.views,
            runner.inputs.standardize,
            prefers_numpy(),
        ),
        [statistic.name for statistic in statistics],
        distance_name,
        sorted((name, _hash(np.asarray(value))) for name, value in distance_options.items()),
        (options.sample_size, options.tolerance, options.seed, options.intervals, switch("skip")),
        (resources.block_bytes, resources.result_bytes, resources.max_cells),
    )
    runner.checkpoint = Checkpoint(root, identity)
    return int(identity[:8], 16)


def _data_identity(runner: Runner) -> object:
    sources = runner.inputs.sources
    shapes = [(key, source.name, source.shape, source.dtype) for key, source in sources.items()]
    fingerprints = [source.fingerprint() for source in sources.values()]
    if None not in fingerprints:
        return shapes, fingerprints
    reductions = [Reduction(stage="fingerprint", leaf=_hash_block, merge=_hash_all, features=False)]
    if FEATURES in sources:
        reductions.append(Reduction(stage="fingerprint", leaf=_hash_block, merge=_hash_all))
    requests = [(key, reduction) for key in runner.inputs.clusterings for reduction in reductions]
    return shapes, runner.serve(requests)


def _graph_identity(runner: Runner) -> object:
    if (graph := runner.inputs.graph) is None:
        return None
    assert isinstance(graph, EdgeInputs)
    known = [(source.name, source.fingerprint()) for source in graph.sources.values()]
    if all(fingerprint for _, fingerprint in known):
        return known, graph.may_lack_rows
    reduction = Reduction(
        stage="fingerprint", over=graph, leaf=_hash_edges, merge=_hash_all, features=graph.is_matrix
    )
    return runner.serve([(GRAPH, reduction)]), graph.may_lack_rows


def _hash_edges(edges: Edges) -> str:
    arrays = [array for ends in edges.ends for array in (ends.keys, ends.names, ends.missing)]
    return digest(*map(_hash, [*arrays, edges.weights]), edges.are_halves)


def _hash(array: Any) -> str:
    if isinstance(array, Texts):
        return digest(_hash(array.offsets), _hash(array.data))
    if array is None or array.dtype == object:
        return digest(None if array is None else array.tolist())
    return digest(array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest())


def _hash_block(block: Block) -> str:
    X = block.features
    arrays = [X] if X is None or is_dense(X) else [X.data, X.indices, X.indptr]
    for labels in filter(None, (block.true, block.pred, *block.columns.values())):
        arrays += [labels.keys, labels.names, labels.missing]
    return digest(*map(_hash, arrays))


def _hash_all(hashes: Sequence[str]) -> str:
    return digest(*hashes)
