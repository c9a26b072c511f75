"""The kind of processor that kernels are compiled for.

It is a level of vector instructions and no model, so that one cache serves all of that level.
"""

import platform
from functools import cache
from typing import NamedTuple

_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
"""What each level of the x86-64 ABI has."""


class Target(NamedTuple):
    cpu: str
    features: str = ""
    """It is what the kernels use beyond that level, in LLVM's words."""

    @property
    def description(self) -> str:
        level = platform.machine() if self.cpu == "generic" else self.cpu
        return f"{level} processors" + (f" with {self.features[1:]}" if self.features else "")

    @property
    def vector_bytes(self) -> int:
        """Two registers, so that the six vectors of a tile and its operands fit in those."""
        return 128 if self.cpu == "x86-64-v4" else 64

    @property
    def adds_byte_products(self) -> bool:
        return "vnni" in self.features

    @property
    def greatest_byte(self) -> int:
        """Without VNNI, pairs of products are summed in 16 bits, which 255 would overflow."""
        sums_pairs = self.cpu in ("x86-64-v3", "x86-64-v4")
        return 255 if self.adds_byte_products else 127 if sums_pairs else 0


def target_for(flags: set[str]) -> Target:
    """The best for an x86 processor that has these features."""
    if flags >= _V4:
        return Target("x86-64-v4", "+avx512vnni" if "avx512vnni" in flags else "")
    if flags >= _V3:
        return Target("x86-64-v3", "+avxvnni" if "avxvnni" in flags else "")
    return Target("x86-64-v2" if flags >= _V2 else "x86-64")


@cache
def target() -> Target:
    """That of this machine, unless NUMBA_CPU_FEATURES or NUMBA_CPU_NAME=generic says less."""
    from llvmlite import binding
    from numba import config

    if platform.machine().lower() not in ("x86_64", "amd64"):
        return Target("generic")  # on 64-bit ARM that has NEON
    features = config.CPU_FEATURES
    features = binding.get_host_cpu_features().flatten() if features is None else features
    return target_for({flag[1:] for flag in features.split(",") if flag.startswith("+")})
