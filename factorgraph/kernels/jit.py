"""The decorators that make a function a kernel, or a part of one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from factorgraph.kernels.compilation.loader import Kernel

F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime (_nrt) a kernel can't allocate, so Python accounts for all memory, and
# passing arrays around costs no reference counting. fastmath stays off: it breaks -inf. A function
# would inherit from its first caller any of these that it left out.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "forceinline": False}


def kernel(function: F, **options: Any) -> F:
    """A function that Python calls. It runs without the GIL, on the types of its annotations."""
    if numba.config.DISABLE_JIT:  # compiled code doesn't warn, as of inf - inf in an unused lane
        return np.errstate(all="ignore")(function)
    return cast(F, Kernel(_marked(function, **options)))


def summing(function: F) -> F:
    """As `kernel`, for a long sum that may be reordered to fill vectors. That leaves -inf alone."""
    return kernel(function, fastmath={"reassoc", "contract"})


def inlined(function: F) -> F:
    """A function that kernels call, and that is compiled into each of its callers."""
    return _marked(function, forceinline=True)


def viewing(function: F) -> F:
    """As `inlined`, for a function that returns a slice, which only Numba's runtime could call."""
    return _marked(function, inline="always")


def _marked(function: F, **options: Any) -> F:
    """Leave Numba's options on the function, where `compilation.compiler` finds them."""
    vars(function)["numba_options"] = _OPTIONS | options
    return function


@contextlib.contextmanager
def compilations() -> Iterator[list[float]]:
    """A list that stays empty unless a kernel is loaded, or Numba compiles any function."""
    seconds: list[float] = []
    with event.install_timer("numba:compiler_lock", seconds.append):
        yield seconds
