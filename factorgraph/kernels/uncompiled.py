"""Running kernels as plain Python, which answers a small model long before they would compile.

A process gets half a second of that in all. A call that would take longer is undone, and from then
on kernels are compiled. Both ways give the same bits, so nothing but the time can tell them apart.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from factorgraph.kernels import rounding, simd
from factorgraph.util.parallel import is_sharing_work

_SECONDS = 0.5
_MOST_BYTES = 2**23  # of a call's arrays, which are copied so that it can be undone
_LONGEST_LOOP = 50_000


class _OutOfTime(Exception):
    pass


class Allowance:
    """The seconds that are left, and how many calls have run uncompiled."""

    seconds = 0.0 if os.environ.get("FACTORGRAPH_ALWAYS_COMPILE") else _SECONDS
    deadline = 0.0
    calls = 0


def attempt(function: Any, compiled: Callable[[], Any], *arguments: Any) -> Any:
    """`function(*arguments)` if that is quick, and otherwise `compiled()(*arguments)`."""
    arrays = [array for array in _arrays_in(arguments) if array.flags.writeable]
    # Undoing a call would also undo what another thread has written beside it.
    if not is_sharing_work() and sum(array.nbytes for array in arrays) <= _MOST_BYTES:
        twin = _twin(function)
        start = time.perf_counter()
        copies = [array.copy() for array in arrays]
        Allowance.deadline = start + Allowance.seconds
        try:
            with np.errstate(all="ignore"):
                result = _plain(twin(*arguments))
        except (_OutOfTime, ArithmeticError, ValueError):  # Python may raise where machines don't
            for array, copy in zip(arrays, copies, strict=True):
                if array.tobytes() != copy.tobytes():  # other threads may be reading the rest
                    array[...] = copy
        else:
            Allowance.seconds -= time.perf_counter() - start
            Allowance.calls += 1
            return result
    Allowance.seconds = 0.0
    return compiled()(*arguments)


def _arrays_in(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _arrays_in(item)


def _plain(result: Any) -> Any:
    """Compiled code returns Python's own numbers."""
    if type(result) is tuple:
        return tuple(map(_plain, result))
    return result.item() if isinstance(result, np.generic) else result


def _range(*bounds: int) -> range:
    """Every kernel that runs long starts loop after loop, so this is where it is stopped."""
    loop = range(*bounds)
    if len(loop) > _LONGEST_LOOP or time.perf_counter() > Allowance.deadline:
        raise _OutOfTime
    return loop


@cache
def _twin(function: Any) -> Any:
    """The same code, with twins in place of the kernels that it calls, and exact `rounding`."""
    exact = {id(np): rounding.NUMPY, id(simd.exp): rounding.exp, id(simd.fused): rounding.fused}
    names: dict[str, Any] = {"range": _range}
    for name in function.__globals__.keys() & function.__code__.co_names:
        value = function.__globals__[name]
        names[name] = (
            _twin(value.py_func) if hasattr(value, "py_func") else exact.get(id(value), value)
        )
    return FunctionType(function.__code__, names, argdefs=function.__defaults__)
