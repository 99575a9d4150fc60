"""A linear-chain CRF as a layer, on the chain kernels."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from factorgraph import ModelError
from factorgraph.models.torch import chain_rows
from factorgraph.models.torch.operators import differentiable_operator, operator
from factorgraph.models.torch.tensors import array, as_tensor
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import FLAG, is_count, one_of
from factorgraph.util.room import check_room
from factorgraph.util.table_labels import check_agreement, labels_along

_LOG_LIKELIHOOD = differentiable_operator("chain_log_likelihood", chain_rows.log_likelihood)
_MARGINALS = operator("chain_marginals", chain_rows.marginals)
_DECODE = operator("chain_decode", chain_rows.best_labels)

_REDUCTIONS = ("sum", "mean", "token_mean", "none")
_CONSTRAINTS = ("allowed", "allowed_first", "allowed_last")


class ChainCRF(nn.Module):
    """A CRF over any network's scores for C labels, with learnt T, start and end:

        p(y) ~ exp(start[y_1] + sum_k scores[k, y_k] + sum_k T[y_k, y_{k+1}] + end[y_K])

    Scores are (batch, length, C), or (length, batch, C) unless `batch_first`. Each method takes a
    `mask` or `lengths`. A sequence is its unmasked positions, joined up across any holes, and
    whatever the other positions hold is never read. The work is done on the CPU in float64, in
    O(positions C^2), and the results come back on the device of the scores.

    `allowed` (C, C), `allowed_first` (C,) and `allowed_last` (C,) are False where a transition or a
    label is forbidden. If anything is, the `state_dict` has all three, and loading it sets them.
    """

    def __init__(
        self,
        num_labels: int,
        *,
        batch_first: bool = True,
        allowed: ArrayLike | None = None,
        allowed_first: ArrayLike | None = None,
        allowed_last: ArrayLike | None = None,
    ) -> None:
        super().__init__()
        if not is_count(num_labels, 1):
            raise ModelError(f"num_labels must be 1 or more, not {num_labels!r}")
        FLAG.check(batch_first=batch_first)
        check_room("this layer", cells=int(num_labels) ** 2)
        self.num_labels = int(num_labels)
        self.batch_first = batch_first
        self.transitions = nn.Parameter(torch.zeros(num_labels, num_labels))
        self.start_transitions = nn.Parameter(torch.zeros(num_labels))
        self.end_transitions = nn.Parameter(torch.zeros(num_labels))
        self._penalties: tuple[Floats, ...] = (
            _penalty(allowed, (num_labels, num_labels), "allowed"),
            _penalty(allowed_first, (num_labels,), "allowed_first"),
            _penalty(allowed_last, (num_labels,), "allowed_last"),
        )
        check_agreement(
            labels_along(allowed, -2, "the rows of allowed")
            + labels_along(allowed, -1, "the columns of allowed")
            + labels_along(allowed_first, -1, "the labels of allowed_first")
            + labels_along(allowed_last, -1, "the labels of allowed_last")
        )

    def extra_repr(self) -> str:
        return f"{self.num_labels}, batch_first={self.batch_first}"

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        """A layer with no constraints has just pytorch-crf's keys, so they can't be buffers."""
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if any(each.any() for each in self._penalties):
            for name, each in zip(_CONSTRAINTS, self._penalties, strict=True):
                destination[prefix + name] = torch.from_numpy(each == 0).to(self.transitions.device)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any) -> None:
        """A constraint that the dict lacks stays as it is. PyTorch hands us a copy of the dict."""
        penalties, errors = list(self._penalties), rest[-1]
        for i, key in enumerate(prefix + name for name in _CONSTRAINTS):
            if key in state_dict:
                flags = array(state_dict.pop(key))
                if flags.shape == penalties[i].shape and np.isin(flags, (0, 1)).all():
                    penalties[i] = np.where(flags, 0.0, -np.inf)
                else:
                    errors.append(f"{key} must be booleans of shape {penalties[i].shape}")
        self._penalties = tuple(penalties)
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def forward(
        self,
        scores: Tensor,
        labels: Tensor,
        mask: Tensor | None = None,
        *,
        lengths: ArrayLike | Tensor | None = None,
        reduction: str = "sum",
    ) -> Tensor:
        """The log-likelihood, whose negative is the loss.

        `reduction` is "sum", "mean" over sequences, "token_mean" over positions, or "none".
        """
        # Only a wrong value reaches the rule, so `torch.compile` need not trace that.
        if not isinstance(reduction, str) or reduction not in _REDUCTIONS:
            one_of(*_REDUCTIONS).check(reduction=reduction)
        tables, given = self._inputs(scores, mask, lengths)
        kind = torch.promote_types(scores.dtype, self.transitions.dtype)
        like = scores.new_empty(tables[0].shape[0], dtype=kind)
        path = self._by_sequence(labels, scores, "labels")
        result = _LOG_LIKELIHOOD(tables, [*given, path], like)
        if reduction == "token_mean":
            return result.sum() / given[-1].long().sum().to(scores.device)
        if reduction == "none":
            return result
        return result.sum() if reduction == "sum" else result.mean()

    def log_likelihood(
        self,
        scores: Tensor,
        labels: Tensor,
        mask: Tensor | None = None,
        *,
        lengths: ArrayLike | Tensor | None = None,
    ) -> Tensor:
        """log p(labels | scores) for each sequence, (batch,)."""
        result: Tensor = self.forward(scores, labels, mask, lengths=lengths, reduction="none")
        return result

    def decode(
        self,
        scores: Tensor,
        mask: Tensor | None = None,
        *,
        lengths: ArrayLike | Tensor | None = None,
    ) -> list[list[int]]:
        """The best labels for the unmasked positions of each sequence; -1 if it is impossible."""
        tables, given = self._inputs(scores, mask, lengths)
        like = torch.empty(tables[0].shape[:2], dtype=torch.int64, device="cpu")
        rows: list[list[int]] = _DECODE(tables, given, like).tolist()
        if mask is None and lengths is None:
            return rows
        ends: Any = lengths if mask is None else given[-1].long().sum(dim=1)
        ends = ends.tolist() if isinstance(ends, Tensor) else ends
        return [row[:end] for row, end in zip(rows, ends, strict=True)]

    def marginals(
        self,
        scores: Tensor,
        mask: Tensor | None = None,
        *,
        lengths: ArrayLike | Tensor | None = None,
    ) -> Tensor:
        """p(y_k | scores), shaped like the scores and 0 where masked. They carry no gradient."""
        tables, given = self._inputs(scores, mask, lengths)
        return self._turned(_MARGINALS(tables, given, scores.new_empty(tables[0].shape)))

    def _inputs(self, scores: Tensor, mask: Any, lengths: Any) -> tuple[list[Tensor], list[Tensor]]:
        """As `chain_rows` takes them. Their shapes are checked here, and their values there."""
        if not isinstance(scores, Tensor) or not scores.is_floating_point():
            raise ModelError("the scores must be a tensor of floats")
        if scores.ndim != 3 or scores.shape[2] != self.num_labels or not scores.numel():
            axes = "batch, length" if self.batch_first else "length, batch"
            raise ModelError(
                f"the scores must have the shape ({axes}, {self.num_labels}), "
                f"not {tuple(scores.shape)}"
            )
        weights = self.transitions, self.start_transitions, self.end_transitions
        penalties = [torch.from_numpy(each) for each in self._penalties]
        return [self._turned(scores), *weights], [*penalties, self._kept(scores, mask, lengths)]

    def _kept(self, scores: Tensor, mask: Any, lengths: Any) -> Tensor:
        """A (batch, length) mask, or (batch,) lengths."""
        count, longest = self._turned(scores).shape[:2]
        if mask is not None and lengths is not None:
            raise ModelError("give a mask or lengths, not both")
        if mask is not None:
            return self._by_sequence(mask, scores, "the mask")
        if lengths is None:
            return torch.full((count,), longest, device="cpu")
        if (ends := as_tensor(lengths, "lengths")).shape != (count,):
            raise ModelError(f"lengths must be {count} whole numbers from 1 to {longest}")
        return ends

    def _by_sequence(self, values: Any, scores: Tensor, what: str) -> Tensor:
        """One value per position, as (batch, length)."""
        tensor = as_tensor(values, what)
        if tensor.shape != scores.shape[:2]:
            raise ModelError(
                f"{what} must have the shape {tuple(scores.shape[:2])}, not {tuple(tensor.shape)}"
            )
        return self._turned(tensor)

    def _turned(self, tensor: Tensor) -> Tensor:
        return tensor if self.batch_first else tensor.transpose(0, 1)


def _penalty(allowed: ArrayLike | None, shape: tuple[int, ...], what: str) -> Floats:
    flags = np.ones(shape, bool) if allowed is None else array(allowed)
    if flags.shape != shape or flags.dtype != bool:
        raise ModelError(f"{what} must be booleans of shape {shape}")
    return np.where(flags, 0.0, -np.inf)
