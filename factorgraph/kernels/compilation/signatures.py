"""A kernel's signature, which is read from its annotations.

| Annotation                   | Argument                                        |
|------------------------------|-------------------------------------------------|
| `int`, `float`, `bool`       | a scalar of 64 bits, or a flag                  |
| `NDArray[np.int64]`          | a C-contiguous array with one axis              |
| `Annotated[Ints, 2]`         | the same with two axes                          |
| `Annotated[Records, STEP]`   | an array of records of that dtype               |
| `Annotated[Record, STEP]`    | one such record                                 |
| a `NamedTuple`, `tuple[...]` | a tuple of any of these                         |
| `NDArray[T]`                 | one signature for each constraint of a TypeVar  |
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from numba import from_dtype, types

Signature = tuple[Any, ...]
"""The Numba type of each argument."""


def signatures_of(function: Callable[..., Any]) -> list[Signature]:
    hints = get_type_hints(function, include_extras=True)
    del hints["return"]
    variables = dict.fromkeys(v for h in hints.values() for v in getattr(h, "__parameters__", ()))
    signatures = []
    for dtypes in itertools.product(*(variable.__constraints__ for variable in variables)):
        chosen = dict(zip(variables, dtypes, strict=True))
        signatures.append(tuple(_numba_type(hint, chosen) for hint in hints.values()))
    return signatures


def signature_for(function: Callable[..., Any], given: Signature) -> int:
    """The number of the kernel's signature that takes arguments of these types."""
    declared = signatures_of(function)
    for number, signature in enumerate(declared):
        if all(map(_fits, given, signature)):
            return number
    raise TypeError(f"the kernel {function.__name__} takes {declared}, and was given {given}")


def entry_name(function: Callable[..., Any], number: int) -> str:
    """The symbol by which Python enters a kernel, for its signature of that number."""
    return f"{function.__module__}.{function.__name__}.{number}"


def _numba_type(hint: Any, chosen: Mapping[Any, type]) -> Any:
    detail = None
    if get_origin(hint) is Annotated:
        hint, detail = get_args(hint)
    if get_origin(hint) is np.ndarray:
        if isinstance(detail, np.dtype):
            return types.Array(from_dtype(detail), 1, "C")
        (scalar,) = get_args(get_args(hint)[1])
        return types.Array(from_dtype(np.dtype(chosen.get(scalar, scalar))), detail or 1, "C")
    if get_origin(hint) is tuple:
        return types.Tuple([_numba_type(item, chosen) for item in get_args(hint)])
    if hasattr(hint, "_fields"):
        return _named_tuple(hint)
    return from_dtype(np.dtype(hint) if detail is None else detail)


@cache
def _named_tuple(cls: type) -> Any:
    fields = get_type_hints(cls, include_extras=True).values()
    return types.BaseTuple.from_types([_numba_type(field, {}) for field in fields], cls)


def _fits(given: Any, declared: Any) -> bool:
    """Whether a value of the `given` type can be passed as it is.

    Scalars are converted, but never from a float to an int. An array may be read-only, since
    kernels write only to arrays that we have made for them.
    """
    if isinstance(given, types.Array):
        return bool(given.copy(readonly=False) == declared)
    if isinstance(given, types.BaseTuple) and isinstance(declared, types.BaseTuple):
        shapes = {(getattr(each, "instance_class", tuple), len(each)) for each in (given, declared)}
        return len(shapes) == 1 and all(map(_fits, given, declared))
    if isinstance(given, types.Float):
        return isinstance(declared, types.Float)
    if isinstance(given, types.Integer | types.Boolean):
        return isinstance(declared, types.Float | types.Integer | types.Boolean)
    return bool(given == declared)
