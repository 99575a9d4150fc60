"""Functions of NumPy arrays as PyTorch operators, which `torch.compile` calls but does not enter.

Each operator takes `tables`, which hold scores; other `given` tensors; and an empty tensor `like`
its result. Its function gets the first two as lists of arrays.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad

from factorgraph import ModelError
from factorgraph.models.torch.tensors import (
    Arrays,
    array,
    arrays,
    gradient_of,
    gradient_type,
    tensor_like,
)
from factorgraph.util.arrays import Floats

Operator: TypeAlias = Callable[[list[Tensor], list[Tensor], Tensor], Tensor]

Scoring: TypeAlias = Callable[[Arrays, Arrays, Floats | None], tuple[Floats, Arrays]]
"""Returns a value for each row. Given weights from 0 up, also their weighted sum's gradients."""

_LIBRARY: Any = torch.library.Library("factorgraph", "FRAGMENT")  # type: ignore[no-untyped-call]
_ARGUMENTS = "Tensor[] tables, Tensor[] given, Tensor like"


def operator(name: str, function: Callable[[Arrays, Arrays], NDArray[Any]]) -> Operator:
    """One whose result carries no gradient."""

    def run(tables: list[Tensor], given: list[Tensor], like: Tensor) -> Tensor:
        return tensor_like(function(arrays(tables), arrays(given)), like, like.dtype)

    op = _define(name, f"({_ARGUMENTS}) -> Tensor", run, lambda _, __, like: torch.empty_like(like))

    def call(tables: list[Tensor], given: list[Tensor], like: Tensor) -> Tensor:
        _refuse_transforms([])
        result: Tensor = op(_detached(tables), _detached(given), like)
        return result

    return call


def differentiable_operator(name: str, function: Scoring) -> Operator:
    """It is made of two others, for the forward and the backward pass.

    `torch.library.custom_op` would do the same, but takes 0.3 ms a step to look through the lists.
    """
    forward = _define(
        f"{name}_forward",
        f"({_ARGUMENTS}, bool learning) -> Tensor[]",
        partial(_forward, function),
        _forward_shapes,
    )
    backward = _define(
        f"{name}_backward",
        "(Tensor[] gradients, Tensor upstream, Tensor[] tables, Tensor[] given) -> Tensor[]",
        partial(_backward, function),
        lambda gradients, *_: list(map(torch.empty_like, gradients)),
    )

    def both(tables: list[Tensor], given: list[Tensor], like: Tensor) -> Any:
        if _needs_gradient(tables):
            return _Passes.apply(forward, backward, given, like, *tables)  # type: ignore[no-untyped-call]
        return forward(tables, given, like, False)[0]

    op = _define(name, f"({_ARGUMENTS}) -> Tensor", both)

    def call(tables: list[Tensor], given: list[Tensor], like: Tensor) -> Tensor:
        _refuse_transforms(tables)
        result: Tensor = op(tables, _detached(given), like)
        return result

    return call


def _define(name: str, schema: str, run: Callable[..., Any], shapes: Any = None) -> Any:
    """A compiler calls `shapes` in place of `run`. With none, it sees the operators of `run`."""
    _LIBRARY.define(name + schema)
    key = "CompositeExplicitAutograd" if shapes else "CompositeImplicitAutograd"
    _LIBRARY.impl(name, torch.compiler.disable(run), key)  # type: ignore[no-untyped-call]
    if shapes:
        torch.library.register_fake(f"factorgraph::{name}", shapes, lib=_LIBRARY)
    return getattr(torch.ops.factorgraph, name).default


class _Passes(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, forward: Any, backward: Any, given: Any, like: Any, *tables: Any) -> Any:
        values, *gradients = forward(tables, given, like, True)
        ctx.weighted, ctx.count = backward, len(tables)
        ctx.given = given  # Any key among them holds its layer.
        # With copies, the caller may edit the inputs before the backward pass.
        ctx.save_for_backward(*gradients, *(each.detach().clone() for each in (*tables, *given)))
        return values

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():  # `once_differentiable` would often let it pass for zero
            raise ModelError("a CRF layer has no second derivative, so create_graph must be False")
        saved, n = ctx.saved_tensors, ctx.count
        gradients = ctx.weighted(saved[:n], upstream, saved[n : 2 * n], saved[2 * n :])
        return None, None, None, None, *gradients


def _forward(
    function: Scoring, tables: list[Tensor], given: list[Tensor], like: Tensor, learning: bool
) -> list[Tensor]:
    """The values, and then the gradients of their sum, since one inference gives both."""
    if _needs_gradient(tables):
        raise ModelError("a decomposed CRF layer has no gradient, so run it under torch.no_grad()")
    weights = np.ones(len(like)) if learning else None
    values, gradients = function(arrays(tables), arrays(given), weights)
    return [tensor_like(values, like, like.dtype), *map(gradient_of, gradients, tables)]


def _forward_shapes(tables: list[Tensor], _: Any, like: Tensor, learning: bool) -> list[Tensor]:
    gradients = [
        each.new_empty(each.shape, dtype=gradient_type(each)) for each in tables if learning
    ]
    return [torch.empty_like(like), *gradients]


def _backward(
    function: Scoring,
    gradients: list[Tensor],
    upstream: Tensor,
    tables: list[Tensor],
    given: list[Tensor],
) -> list[Tensor]:
    """It only scales the gradients, unless the loss weighs the rows unequally."""
    weights = array(upstream).astype(np.float64)
    weights[np.isinf(weights)] = np.nan
    if (weights == weights[:1]).all():
        return [each * float(weights[:1].sum()) for each in gradients]
    found = _signed(partial(function, arrays(tables), arrays(given)), weights)
    return list(map(gradient_of, found, tables))


def _signed(function: Callable[[Floats], tuple[Floats, Arrays]], weights: Floats) -> Arrays:
    """The gradients for weights of either sign, from a function that takes no negative ones."""
    parts = [
        [sign * each for each in function(np.maximum(sign * weights, 0))[1]]
        for sign in (1, -1)
        if not (sign * weights <= 0).all()
    ]
    return [np.sum(each, axis=0) for each in zip(*parts, strict=True)]


def _refuse_transforms(tables: list[Tensor]) -> None:
    duals = [forward_ad.unpack_dual(each) for each in tables]  # type: ignore[no-untyped-call]
    transforms = {
        "torch.jit.trace": torch.jit.is_tracing(),  # type: ignore[attr-defined,no-untyped-call]
        "torch.func": torch._C._are_functorch_transforms_active(),
        "forward-mode differentiation": any(each.tangent is not None for each in duals),
    }
    for name, is_active in transforms.items():
        if is_active:
            raise ModelError(
                f"a CRF layer doesn't work under {name}. Call it eagerly or under torch.compile, "
                "and take gradients with backward() or torch.autograd.grad"
            )


def _needs_gradient(tables: list[Tensor]) -> bool:
    return torch.is_grad_enabled() and any(each.requires_grad for each in tables)


def _detached(tensors: list[Tensor]) -> list[Tensor]:
    return [each.detach() if each.requires_grad else each for each in tensors]
