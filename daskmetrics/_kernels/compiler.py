"""How kernels are compiled: on first use, without the GIL, and only for work that repays it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from daskmetrics._internals import (
    compiling_for,
    in_place_of_signature,
    kernel_from_bytes,
    kernel_to_bytes,
    lean_options,
)
from daskmetrics._kernels import caching, processors

F = TypeVar("F", bound=Callable[..., Any])

# Enough freedom to vectorise sums. `nnan` and `ninf` would break the checks for NaN.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_unregistered: list[Callable[..., Any]] = []
_prefers_numpy = ContextVar("prefers_numpy", default=False)


def helper(function: F) -> F:
    """A function that kernels call, and whose code becomes part of theirs."""
    _unregistered.append(function)
    return function


def kernel(function: F) -> F:
    """Compile `function` for each kind of argument that it meets. Arguments are positional."""
    return _on_first_use(function, allocates=True)


def filling_kernel(function: F) -> F:
    """A kernel that neither makes nor returns an array. It compiles in about half the time."""
    return _on_first_use(function, allocates=False)


def or_in_numpy(plain: Callable[..., Any]) -> Callable[[F], F]:
    """Within `preferring_numpy`, `plain` does the work of the decorated function."""

    def decorate(compiled: F) -> F:
        @wraps(compiled)
        def call(*arguments: Any) -> Any:
            if not _prefers_numpy.get():
                return compiled(*arguments)
            with np.errstate(all="ignore"):
                return plain(*arguments)

        return cast(F, call)

    return decorate


@contextmanager
def preferring_numpy(wanted: bool = True) -> Iterator[None]:
    """The choice must follow the work's size and never the cache, since it changes last bits."""
    token = _prefers_numpy.set(wanted)
    try:
        yield
    finally:
        _prefers_numpy.reset(token)


def prefers_numpy() -> bool:
    return _prefers_numpy.get()


def greatest_byte() -> int:
    """The greatest unsigned byte that kernels multiply quickly here, or 0 if they do not."""
    return 0 if prefers_numpy() else processors.target().greatest_byte


def _on_first_use(function: F, *, allocates: bool) -> F:
    @wraps(function)
    def call(*arguments: Any) -> Any:
        return _dispatcher(function, allocates)(*arguments)

    return cast(F, call)


@cache
def _dispatcher(function: Any, allocates: bool) -> Any:
    import numba  # only now, since it takes longer to import than a small score takes

    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # compiled, integers wrap in silence
    dispatcher, loading = numba.njit(**_OPTIONS)(function), threading.Lock()
    loaded: dict[Any, Any] = {}

    def load(signature: tuple[Any, ...]) -> Any:
        with loading:
            if (general := tuple(map(_writable, signature))) not in loaded:
                loaded[general] = _loaded(function, general, allocates)
            if signature not in dispatcher.overloads:
                dispatcher.add_overload(in_place_of_signature(loaded[general], signature))
        return dispatcher.get_overload(signature)

    dispatcher.compile = load
    return dispatcher


def _writable(kind: Any) -> Any:
    """numba would compile the same code again for an array that is read-only."""
    from numba import types

    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", None)
        return types.BaseTuple.from_types([_writable(item) for item in kind], named)
    return kind.copy(readonly=False) if isinstance(kind, types.Array) else kind


def _loaded(function: Any, signature: tuple[Any, ...], allocates: bool) -> Any:
    from daskmetrics._kernels import lowering  # noqa: F401 (teaches numba the lanes)

    name = caching.entry_name(function.__name__, signature)
    return kernel_from_bytes(
        caching.through_cache(name, lambda: _compile(function, signature, allocates, name))
    )


def _compile(function: Any, signature: tuple[Any, ...], allocates: bool, name: str) -> bytes:
    import numba

    target = processors.target()
    # Entries come from different processes, whose numberings would give two the same symbol.
    variant = FunctionType(function.__code__, function.__globals__)
    variant.__qualname__ = name
    with compiling_for(target.cpu, target.features):
        while _unregistered:
            numba.extending.register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(
                _unregistered.pop()
            )
        options = _OPTIONS | lean_options(allocates=allocates)
        return kernel_to_bytes(numba.njit(signature, **options)(variant).overloads[signature])
