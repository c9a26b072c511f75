"""How work and results travel between processes: as opaque bytes.

A scheduler or worker without this package can pass them on unharmed, and storage credentials inside
them show in no task's repr.
"""

import io
import marshal
import pickle
import sys
import threading
import weakref
from types import CodeType, MethodType
from typing import Any

import cloudpickle
import numpy as np

from daskmetrics.errors import ClusterError

_SEALED = "daskmetrics-sealed"
_LARGE_ARRAY = 2**16
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_shared: dict[int, Any] = {}
_sharing = threading.Lock()


class Separately(list[Any]):
    """A result whose items go to different tasks."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It sends bytecode, which another version of Python cannot run, only where it must."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, MethodType) and value == getattr(value.__self__, value.__name__, None):
            return getattr, (value.__self__, value.__name__)
        if isinstance(value, CodeType):
            return _bytecode, (_PYTHON, value.co_name, marshal.dumps(value))
        return super().reducer_override(value)


def _bytecode(python: str, name: str, code: bytes) -> Any:
    if python != _PYTHON:
        raise ClusterError(
            f"The function {name} is from Python {python}, and a worker has Python {_PYTHON}. "
            "Use one version everywhere, or define it in a module that the workers can import."
        )
    return marshal.loads(code)


def seal(value: Any) -> Any:
    """Arrays are not copied. Integers stay as they are, since Dask's shuffle reads its own."""
    if isinstance(value, int):
        return value
    if isinstance(value, Separately):
        return [seal(item) for item in value]
    arrays: list[pickle.PickleBuffer] = []

    def set_aside(array: pickle.PickleBuffer) -> bool:
        if large := array.raw().nbytes >= _LARGE_ARRAY:
            arrays.append(array)
        return not large

    _Pickler(outline := io.BytesIO(), pickle.HIGHEST_PROTOCOL, set_aside).dump(value)
    parts = [outline.getbuffer(), *(array.raw() for array in arrays)]
    return _SEALED, [np.frombuffer(part, np.uint8) for part in parts]


def _is_sealed(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2
    return is_pair and isinstance(value[0], str) and value[0] == _SEALED


def unseal(value: Any) -> Any:
    if not _is_sealed(value):
        return value
    outline, *arrays = value[1]
    # What the network delivers may be unaligned or read-only, and would need kernels of its own.
    usable = (a if a.flags.writeable and not a.ctypes.data % 16 else a.copy() for a in arrays)
    return pickle.loads(outline, buffers=usable)


def unseal_shared(value: Any) -> Any:
    """Tasks get one copy of a value with large arrays, for as long as their worker has it."""
    if not _is_sealed(value) or len(value[1]) == 1:
        return unseal(value)
    with _sharing:
        if (key := id(outline := value[1][0])) not in _shared:
            _shared[key] = unseal(value)
            weakref.finalize(outline, _shared.pop, key)
        return _shared[key]
