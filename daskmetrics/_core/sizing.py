"""The memory that a statistic takes."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

_OBJECT_BYTES = 64


def bytes_in(value: Any) -> int:
    """The bytes of its arrays. They are the same in any process, and after a checkpoint."""
    if isinstance(value, np.ndarray):
        return value.size * _OBJECT_BYTES if value.dtype.hasobject else value.nbytes
    if isinstance(value, list | tuple):
        return sum(map(bytes_in, value))
    if isinstance(value, Mapping):
        return sum(map(bytes_in, value.values()))
    if is_dataclass(value):
        return sum(bytes_in(getattr(value, field.name)) for field in fields(value))
    return 0
