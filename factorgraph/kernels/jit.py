"""How kernels are compiled: lazily, cached on disk, free of the GIL, and never allocating."""

from __future__ import annotations

import contextlib
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from factorgraph.kernels.disk_cache import DiskCache
from factorgraph.util import clock
from factorgraph.util.progress import on_terminal

F = TypeVar("F", bound=Callable[..., Any])

# Without Numba's runtime (_nrt) a kernel can't allocate, so Python accounts for all memory, and
# passing arrays around costs no reference counting. fastmath stays off: it breaks -inf.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Numba's cache notices edits to a kernel's own file only, and kernels take code from one another's.
# So a checksum of all of them goes into the name of every cache entry.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_CHECKSUM = zlib.crc32(b"".join(map(Path.read_bytes, _SOURCES)))


def kernel(function: F, **options: Any) -> F:
    """Compile a function that Python calls."""
    if numba.config.DISABLE_JIT:  # compiled code doesn't warn, as of inf - inf in an unused lane
        return np.errstate(all="ignore")(function)
    function.__qualname__ += f"_{_CHECKSUM:x}"
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled._cache = DiskCache(function)
    compile_for = compiled._compile_for_args

    def off_the_clock(*arguments: Any) -> Any:
        with global_compiler_lock, clock.stopped():
            return compile_for(*arguments)

    compiled._compile_for_args = off_the_clock
    return cast(F, compiled)


def summing(function: F) -> F:
    """As `kernel`, for a long sum that may be reordered to fill vectors. That leaves -inf alone."""
    return kernel(function, fastmath={"reassoc", "contract"})


def inlined(function: F) -> F:
    """Compile a function that only kernels call, into its callers."""
    compiled = numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        # Numba would compile it again for each constant argument, which inlining folds anyway.
        resolve = compiled.get_call_template
        compiled.get_call_template = lambda given, named: resolve(
            tuple(map(numba.types.unliteral, given)), named
        )
    return cast(F, compiled)


def viewing(function: F) -> F:
    """As `inlined`, for a function that returns a slice, which only Numba's runtime could call."""
    return cast(F, numba.njit(**_OPTIONS, inline="always")(function))


@contextlib.contextmanager
def compilations() -> Iterator[list[float]]:
    """A list that stays empty unless Numba compiles something, or loads it from its cache."""
    seconds: list[float] = []
    with event.install_timer("numba:compiler_lock", seconds.append):
        yield seconds


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the pause, the first time that a kernel is not in the cache."""

    said = False

    def on_start(self, happening: Any) -> None:
        ours = happening.data["dispatcher"].py_func.__module__.startswith("factorgraph.")
        if ours and not self.said and on_terminal():
            self.said = True
            print(
                "factorgraph: compiling kernels for first use; later runs skip this",
                file=sys.stderr,
            )

    def on_end(self, happening: Any) -> None:
        pass


event.register("numba:compile", _Notice())
