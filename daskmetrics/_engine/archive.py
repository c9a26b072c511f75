"""Statistics as bytes that are safe to load: a .npz of plain arrays and a JSON outline.

Class and field names here are part of the checkpoint format.
"""

import io
import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from daskmetrics._engine.partial import Partial
from daskmetrics._kernels import Array
from daskmetrics._sources.filtering import Omissions
from daskmetrics._stats.candidates import Workload
from daskmetrics._stats.extents import Extents
from daskmetrics._stats.moments import Moments
from daskmetrics._stats.overlap import Mixtures, Side
from daskmetrics._stats.pairwise import DistanceSums, Queries
from daskmetrics._stats.shapes import Shapes, ShapeSums
from daskmetrics._stats.sharding import Oversized, ShardSummary
from daskmetrics._stats.silhouettes import Profile
from daskmetrics._stats.table import Table

_RECORDS = {
    record.__name__: record
    for record in (
        *(DistanceSums, Extents, Mixtures, Moments, Omissions, Oversized, Partial, Profile),
        *(Queries, ShapeSums, Shapes, ShardSummary, Side, Table, Workload),
    )
}


def dump(value: Any, max_bytes: float = np.inf) -> bytes | None:
    """None if the arrays in `value` take more than `max_bytes`."""
    arrays: list[Array] = []
    outline = json.dumps(_outline(value, arrays))
    if sum(array.nbytes for array in arrays) > max_bytes:
        return None
    buffer = io.BytesIO()
    np.savez(buffer, *arrays, outline=np.frombuffer(outline.encode(), np.uint8))
    return buffer.getvalue()


def load(content: bytes) -> Any:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return _restore(json.loads(arrays["outline"].tobytes()), arrays)


def _outline(value: Any, arrays: list[Array]) -> Any:
    def each(items: Any) -> list[Any]:
        return [_outline(item, arrays) for item in items]

    if isinstance(value, np.ndarray) and value.dtype != object:
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if isinstance(value, np.ndarray):
        return ["objects", value.tolist()]
    if hasattr(value, "indptr"):
        return ["csr", each((value.data, value.indices, value.indptr, value.shape))]
    if is_dataclass(value):
        return [type(value).__name__, each(getattr(value, f.name) for f in fields(value))]
    if isinstance(value, dict):
        return ["dict", each(value.items())]
    if isinstance(value, list | tuple):
        return [type(value).__name__, each(value)]
    return value.item() if isinstance(value, np.generic) else value


def _restore(outline: Any, arrays: Any) -> Any:
    if not isinstance(outline, list):
        return outline
    kind, content = outline
    if kind == "array":
        return arrays[f"arr_{content}"]
    if kind == "objects":
        return np.array(content, object)
    items = [_restore(item, arrays) for item in content]
    if kind == "csr":
        from scipy.sparse import csr_array

        return csr_array(tuple(items[:3]), shape=items[3])
    if kind in _RECORDS:
        return _RECORDS[kind](*items)
    return {"dict": dict, "list": list, "tuple": tuple}[kind](items)
