"""How kernels are compiled: on first use, without the GIL, cached on disk where that is safe."""

import hashlib
import threading
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# Enough freedom to vectorise sums. `nnan` and `ninf` would break the checks for NaN.
_FAST_MATH = {"reassoc", "contract", "nsz"}
_compiling = threading.Lock()


def kernel(function: F) -> F:
    """Compile `function` for each kind of argument that it meets. Arguments are positional."""
    variants: dict[tuple[object, ...], Callable[..., Any]] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = tuple(map(_kind, arguments))
        if kinds not in variants:
            with _compiling:
                if kinds not in variants:
                    variants[kinds] = _compile(function, arguments)
        return variants[kinds](*arguments)

    return cast(F, call)


def _kind(argument: object) -> object:
    if isinstance(argument, np.ndarray):
        flags = argument.flags
        return argument.dtype, argument.ndim, flags.c_contiguous, flags.writeable, flags.aligned
    return type(argument)


def _compile(function: Any, arguments: tuple[Any, ...]) -> Any:
    import numba
    from llvmlite import binding

    signature = tuple(map(numba.typeof, arguments))
    # numba's cache index has no lock, so processes that add different entries to one index can
    # swap their code. A name of its own for each signature and CPU keeps an index to one entry.
    target = signature, binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    variant = FunctionType(function.__code__, function.__globals__)
    variant.__qualname__ += "_" + hashlib.sha256(repr(target).encode()).hexdigest()[:16]
    compiler = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    try:
        compiled = compiler(variant)
        compiled.enable_caching()
        compiled.compile(signature)
    except (RuntimeError, OSError):  # nowhere to write the cache
        compiled = compiler(variant)
        compiled.compile(signature)
    return compiled
