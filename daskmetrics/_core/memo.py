"""A cached property for objects that threads work on side by side."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class unlocked_property(Generic[T]):
    """Python 3.11's `cached_property` has one lock for all instances, so threads take turns."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
