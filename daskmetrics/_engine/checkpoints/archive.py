"""Statistics as bytes that are safe to load: a .npz of plain arrays and a JSON outline, and then
their SHA-256."""

import hashlib
import io
import json
from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from daskmetrics._core.degenerate import Degenerate
from daskmetrics._kernels import Array

# Only the records of these modules are restored, so a file cannot make anything else run.
_RECORDS = (
    "daskmetrics._core.",
    "daskmetrics._engine.outcome:",
    "daskmetrics._geometry.",
    "daskmetrics._groups.gathering:",
    "daskmetrics._objects.matching:",
    "daskmetrics._rows.noise:",
    "daskmetrics._rows.omissions:",
    "daskmetrics._tables.",
)
_SUM_BYTES = 32
_LISTED_VALUES = 64


def dump(value: Any, max_bytes: float = np.inf) -> bytes | None:
    """None if the arrays in `value` take more than `max_bytes`."""
    arrays: list[Array] = []
    outline = json.dumps(_outline(value, arrays))
    if sum(array.nbytes for array in arrays) > max_bytes:
        return None
    buffer = io.BytesIO()
    np.savez(buffer, *arrays, outline=np.frombuffer(outline.encode(), np.uint8))
    return buffer.getvalue() + hashlib.sha256(buffer.getbuffer()).digest()


def load(content: bytes) -> Any:
    content, checksum = content[:-_SUM_BYTES], content[-_SUM_BYTES:]
    if hashlib.sha256(content).digest() != checksum:
        raise ValueError("a part does not match its checksum")
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return _restore(json.loads(arrays["outline"].tobytes()), arrays)


def _name(record: type) -> str:
    return f"{record.__module__}:{record.__name__}"


def _is_record(kind: type) -> bool:
    return is_dataclass(kind) or issubclass(kind, tuple | Degenerate)


def _outline(value: Any, arrays: list[Array]) -> Any:
    def each(items: Any) -> list[Any]:
        return [_outline(item, arrays) for item in items]

    if isinstance(value, np.ndarray) and value.dtype != object:
        if 0 < value.size <= _LISTED_VALUES:  # a member of the zip file each would be slow
            return [f"values {value.dtype}", value.tolist()]
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if isinstance(value, np.ndarray):
        return ["objects", value.tolist()]
    if hasattr(value, "indptr"):
        return ["csr", each((value.data, value.indices, value.indptr, value.shape))]
    if is_dataclass(value):
        return [_name(type(value)), each(getattr(value, f.name) for f in fields(value))]
    if isinstance(value, Degenerate):
        return [_name(type(value)), [str(value), value.convention]]
    if hasattr(value, "_fields"):
        return [_name(type(value)), each(value)]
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
    if kind.startswith("values "):
        return np.array(content, kind.split()[1])
    items = [_restore(item, arrays) for item in content]
    if kind == "csr":
        from scipy.sparse import csr_array

        return csr_array(tuple(items[:3]), shape=items[3])
    record = resolve_name(kind) if kind.startswith(_RECORDS) else None
    if isinstance(record, type) and _is_record(record) and _name(record) == kind:
        if is_dataclass(record):  # some take only keywords
            return record(
                **{field.name: item for field, item in zip(fields(record), items, strict=True)}
            )
        return record(*items)
    return {"dict": dict, "list": list, "tuple": tuple}[kind](items)
