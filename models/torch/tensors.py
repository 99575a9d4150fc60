"""Between tensors, which are all that an operator takes, and arrays or other objects."""

from __future__ import annotations

import secrets
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factorgraph import ModelError
from factorgraph.util.checks import as_array

Arrays: TypeAlias = Sequence[NDArray[Any]]

_NUMPY_TYPES = {torch.float64: np.float64, torch.int64: np.int64}
_HELD: dict[int, Any] = {}


def as_tensor(values: Any, what: str) -> Tensor:
    if isinstance(values, Tensor):
        return values
    if torch.compiler.is_compiling():
        return torch.as_tensor(values)
    numbers = as_array(values)
    if numbers.dtype == object or not numbers.dtype.isnative:
        numbers = as_array(numbers.tolist())
    if numbers.dtype.kind not in "biuf":
        raise ModelError(f"{what} must be a tensor or an array of numbers")
    return torch.from_numpy(numbers.copy())


def array(values: Any) -> NDArray[Any]:
    if not isinstance(values, Tensor):
        return as_array(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def arrays(tensors: list[Tensor]) -> Arrays:
    return list(map(array, tensors))


def tensor_like(values: NDArray[Any], like: Tensor, kind: torch.dtype) -> Tensor:
    """NumPy converts it, since PyTorch would wake threads that then spin on our cores."""
    own = np.array(values, _NUMPY_TYPES.get(kind, np.float32), order="C")
    return torch.from_numpy(own).to(like.device, kind)


def gradient_of(values: NDArray[Any], table: Tensor) -> Tensor:
    return tensor_like(values, table, gradient_type(table))


def gradient_type(table: Tensor) -> torch.dtype:
    """Counts could overflow half precision before the loss has scaled them down."""
    return torch.promote_types(table.dtype, torch.float32)


def key_to(thing: Any) -> Tensor:
    """A tensor by which an operator finds the thing, which is held for as long as that lives.

    The number is random, so that a key in a program from another process finds nothing.
    """
    number = secrets.randbits(63)
    memory, _HELD[number] = np.array([number]), thing
    weakref.finalize(memory, _HELD.pop, number)
    return torch.from_numpy(memory)


def held_by(key: NDArray[Any]) -> Any:
    if (thing := _HELD.get(key.item())) is None:
        raise ModelError("an exported program needs the GraphCRF that it was exported from")
    return thing
