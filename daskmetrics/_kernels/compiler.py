"""How kernels are compiled: on first use, without the GIL, cached on disk where that is safe."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# Enough freedom to vectorise sums. `nnan` and `ninf` would break the checks for NaN.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_compiling = threading.Lock()
_unregistered: list[Callable[..., Any]] = []


def helper(function: F) -> F:
    """A function that kernels call, and whose code becomes part of theirs."""
    _unregistered.append(function)
    return function


def kernel(function: F) -> F:
    """Compile `function` for each kind of argument that it meets. Arguments are positional."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return _dispatcher(function)(*arguments)

    return cast(F, call)


def greatest_byte() -> int:
    """The greatest unsigned byte that this processor multiplies quickly, or 0 if it does not."""
    from daskmetrics._kernels import lowering

    return lowering.GREATEST_BYTE


@cache
def _dispatcher(function: Any) -> Any:
    import numba  # only now, since it takes longer to import than a small score takes

    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # compiled, integers wrap in silence
    dispatcher = numba.njit(**_OPTIONS)(function)

    def compile_through_cache(signature: tuple[Any, ...]) -> Any:
        with _compiling:
            if signature not in dispatcher.overloads:
                dispatcher.add_overload(_compile(function, signature).overloads[signature])
        return dispatcher.get_overload(signature)

    dispatcher.compile = compile_through_cache
    return dispatcher


def _compile(function: Any, signature: tuple[Any, ...]) -> Any:
    import numba
    from llvmlite import binding

    from daskmetrics._kernels import lowering  # noqa: F401 (teaches numba the lanes)

    while _unregistered:
        numba.extending.register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())
    # numba's cache index has no lock, so processes that add different entries to one index can
    # swap their code. A name of its own for each signature and CPU keeps an index to one entry.
    # It notices a change only in the kernel's own file, so the name covers those of helpers too.
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    target = (
        signature,
        processor,
        [f.read_bytes() for f in sorted(Path(__file__).parent.glob("*.py"))],
    )
    variant = FunctionType(function.__code__, function.__globals__)
    variant.__qualname__ += "_" + hashlib.sha256(repr(target).encode()).hexdigest()[:16]
    for damaged in (False, True):
        with suppress(Exception):  # the cache only saves time, so no fault of its may end a run
            cached = numba.njit(cache=True, **_OPTIONS)(variant)
            if damaged:
                cached.recompile()  # empties the index
            cached.compile(signature)
            return cached
    return numba.njit(signature, **_OPTIONS)(variant)
