"""Levels of processor. Kernels are compiled for a level, so that they run on all that have it."""

from __future__ import annotations

import platform

from numba import config
from numba.core.codegen import get_host_cpu_features

_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
_V4 = f"{_V3} avx512bw avx512cd avx512dq avx512f avx512vl"
_X86 = {"x86-64-v4": _V4.split(), "x86-64-v3": _V3.split()}

LEVELS: dict[str, list[str]] = {
    **(_X86 if platform.machine().lower() in ("x86_64", "amd64") else {}),
    "generic": [],  # any processor of this architecture, such as arm64
}
"""LLVM's name for each level of this architecture, best first, and the features that it needs."""


def usable_levels() -> list[str]:
    """The levels that this processor has, best first. Numba's settings can only lower them."""
    features = _enabled(get_host_cpu_features())
    if config.CPU_NAME in LEVELS:
        features &= set(LEVELS[config.CPU_NAME])
    elif config.CPU_FEATURES is not None:
        features &= _enabled(config.CPU_FEATURES)
    return [level for level, needed in LEVELS.items() if features.issuperset(needed)]


def _enabled(features: str) -> set[str]:
    """LLVM lists features as in "+avx2,-avx512f"."""
    return {feature[1:] for feature in features.split(",") if feature.startswith("+")}
