"""A linear-chain CRF layer for PyTorch, on the chain kernels. Needs the `torch` extra."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from factorgraph import ChainPosterior, ModelError, infer_chain
from factorgraph.util.checks import FLAG, as_array, is_count, one_of
from factorgraph.util.magnitudes import is_huge, is_steep
from factorgraph.util.room import check_room
from factorgraph.util.table_labels import check_agreement, labels_along

__all__ = ["ChainCRF"]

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
        self._penalties: tuple[NDArray[np.float64], ...] = (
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
                flags = _array(state_dict.pop(key))
                if flags.shape == penalties[i].shape and np.isin(flags, (0, 1)).all():
                    penalties[i] = np.where(flags, 0.0, -np.inf)
                else:
                    errors.append(f"{key} must be booleans of shape {penalties[i].shape}")
        self._penalties = tuple(penalties)
        super()._load_from_state_dict(state_dict, prefix, *rest)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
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
        one_of("sum", "mean", "token_mean", "none").check(reduction=reduction)
        chains = self._chains(scores, mask, lengths)
        path = chains.path(self._by_sequence(labels, scores, "labels"))
        inputs = (self._turned(scores), *self._weights())
        learning = torch.is_grad_enabled() and any(each.requires_grad for each in inputs)
        result: Tensor = _LogLikelihood.apply(chains, path, learning, *inputs)  # type: ignore[no-untyped-call]
        if reduction == "none":
            return result
        return result.sum() / {"sum": 1, "mean": len(result), "token_mean": len(path)}[reduction]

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

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def decode(
        self,
        scores: Tensor,
        mask: Tensor | None = None,
        *,
        lengths: ArrayLike | Tensor | None = None,
    ) -> list[list[int]]:
        """The best labels for the unmasked positions of each sequence; -1 if it is impossible."""
        chains = self._chains(scores, mask, lengths)
        return [part.tolist() for part in np.split(chains.posterior().map(), chains.firsts[1:])]

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def marginals(
        self,
        scores: Tensor,
        mask: Tensor | None = None,
        *,
        lengths: ArrayLike | Tensor | None = None,
    ) -> Tensor:
        """p(y_k | scores), shaped like the scores and 0 where masked. They carry no gradient."""
        chains = self._chains(scores, mask, lengths)
        return self._turned(chains.padded(chains.posterior().marginals(), scores))

    def _weights(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.transitions, self.start_transitions, self.end_transitions

    def _turned(self, tensor: Tensor) -> Tensor:
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _by_sequence(self, values: Any, scores: Tensor, what: str) -> NDArray[Any]:
        """One value per position as a (batch, length) array."""
        array = _array(values)
        if array.shape != scores.shape[:2]:
            raise ModelError(
                f"{what} must have the shape {tuple(scores.shape[:2])}, not {array.shape}"
            )
        return array if self.batch_first else array.T

    def _mask(self, scores: Tensor, mask: Any, lengths: Any) -> NDArray[np.bool_]:
        count, longest = self._turned(scores).shape[:2]
        if mask is not None and lengths is not None:
            raise ModelError("give a mask or lengths, not both")
        if mask is not None:
            given = self._by_sequence(mask, scores, "the mask")
            if ((given != 0) & (given != 1)).any():
                raise ModelError("the mask must hold only True and False, or 1 and 0")
            return given.astype(bool)
        ends = np.full(count, longest) if lengths is None else _array(lengths)
        if ends.shape != (count,) or ends.dtype.kind not in "iu" or (ends > longest).any():
            raise ModelError(f"lengths must be {count} whole numbers from 1 to {longest}")
        return np.asarray(np.arange(longest) < ends[:, None])

    def _chains(self, scores: Tensor, mask: Any, lengths: Any) -> _Chains:
        _refuse_tracers()
        if not isinstance(scores, Tensor) or not scores.is_floating_point():
            raise ModelError("the scores must be a tensor of floats")
        if scores.ndim != 3 or scores.shape[2] != self.num_labels or not scores.numel():
            axes = "batch, length" if self.batch_first else "length, batch"
            raise ModelError(
                f"the scores must have the shape ({axes}, {self.num_labels}), "
                f"not {tuple(scores.shape)}"
            )
        kept = self._mask(scores, mask, lengths)
        counts = kept.sum(axis=1)
        if not counts.all():
            raise ModelError(f"sequence {counts.argmin()} has no positions")
        weights = list(map(_array, self._weights()))
        if not all(each.max() < np.inf for each in weights):
            raise ModelError("the layer's parameters hold NaN or +inf: training has diverged")
        pairwise, start, end = map(np.add, weights, self._penalties)
        rows = _array(self._turned(scores)).reshape(kept.size, -1)
        unary = (rows if kept.all() else rows.compress(kept.ravel(), axis=0)).astype(np.float64)
        firsts = counts.cumsum() - counts
        if not unary.max() < np.inf:
            bad = firsts.searchsorted((unary < np.inf).all(axis=1).argmin(), "right") - 1
            raise ModelError(f"sequence {bad} has a score that is NaN or +inf")
        chains = _Chains(unary, pairwise, kept, counts, firsts)
        chains.add_ends(start, end)
        return chains


class _Chains(NamedTuple):
    """A batch with its sequences end to end, and the start and end scores added to `unary`."""

    unary: NDArray[np.float64]
    pairwise: NDArray[np.float64]
    mask: NDArray[np.bool_]
    lengths: NDArray[np.int64]
    firsts: NDArray[np.int64]

    def add_ends(self, start: NDArray[np.float64], end: NDArray[np.float64]) -> None:
        """Huge scores would swallow these. So first the best path's own is taken from its row."""
        unary, firsts, lasts = self.unary, self.firsts, self.firsts + self.lengths - 1
        rows = np.append(firsts, lasts)
        given = unary[rows]
        unary[firsts] += start
        unary[lasts] += end
        if is_steep(given):
            best = given[np.arange(len(rows)), self.posterior().map()[rows], None]
            unary[rows] = given - np.where(best > -np.inf, best, 0.0)
            unary[firsts] += start
            unary[lasts] += end

    def posterior(self, chosen: NDArray[np.bool_] | None = None) -> ChainPosterior:
        if chosen is None:
            return infer_chain(self.unary, self.pairwise, self.lengths)
        rows = chosen.repeat(self.lengths)
        return infer_chain(self.unary[rows], self.pairwise, self.lengths[chosen])

    def path(self, labels: NDArray[Any]) -> NDArray[np.int64]:
        if labels.dtype.kind not in "iu":
            raise ModelError(f"the labels must be integers, not {labels.dtype}")
        wrong = self.mask & ((labels < 0) | (labels >= len(self.pairwise)))
        if wrong.any():
            q, k = np.argwhere(wrong)[0]
            raise ModelError(
                f"sequence {q} has the label {labels[q, k]} at position {k}, outside "
                f"0..{len(self.pairwise) - 1}; mask the positions that have no label"
            )
        return labels[self.mask].astype(np.int64)

    def score(self, path: NDArray[np.int64]) -> NDArray[np.float64]:
        """The log weight of each sequence's part of the path."""
        arriving = np.append(0.0, self.pairwise[path[:-1], path[1:]])
        arriving[self.firsts] = 0.0
        scores = np.add.reduceat(self.unary[np.arange(len(path)), path] + arriving, self.firsts)
        if (scores == -np.inf).any():
            raise ModelError(f"the labels of sequence {(scores == -np.inf).argmax()} are forbidden")
        return scores

    def padded(self, rows: NDArray[Any], like: Tensor) -> Tensor:
        """Rows by position as (batch, length, C), of the type and on the device of `like`."""
        if len(rows) < self.mask.size:
            spread = np.zeros((self.mask.size, rows.shape[1]), rows.dtype)
            spread[self.mask.ravel()] = rows
            rows = spread
        rows = rows.astype(_numpy_type(like), copy=False)
        return torch.from_numpy(rows.reshape(*self.mask.shape, -1)).to(like)


class _LogLikelihood(torch.autograd.Function):
    """Its gradient is the path's counts less the expected counts, so no sweep is recorded."""

    @staticmethod
    def forward(ctx: Any, chains: _Chains, path: Any, learning: bool, *inputs: Tensor) -> Tensor:
        score = chains.score(path)
        posterior = chains.posterior()
        if learning:  # one forward-backward then serves all three queries
            ctx.state = chains, path, posterior.expected_counts(), posterior.marginals()
            ctx.likes = [each.new_empty(0) for each in inputs]
        kind = torch.promote_types(inputs[0].dtype, inputs[1].dtype)
        log_z = posterior.log_z()
        logs = posterior.log_prob(path) if is_huge(log_z) else score - log_z  # which would cancel
        return torch.from_numpy(logs).to(inputs[0].device, kind)

    @staticmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():  # `once_differentiable` would often let it pass for zero
            raise ModelError("ChainCRF has no second derivative, so create_graph must be False")
        chains, path, counts, marginals = ctx.state
        weights = _array(upstream).astype(np.float64)
        size = len(counts)
        by_position = weights.repeat(chains.lengths)
        unary = marginals.astype(_numpy_type(ctx.likes[0]))
        unary *= -by_position[:, None].astype(unary.dtype)
        unary[np.arange(len(path)), path] += by_position
        by_position[chains.firsts] = 0.0  # no transition leads to a first position
        seen = np.bincount(path[:-1] * size + path[1:], by_position[1:], size**2)
        parts = (
            seen.reshape(size, size) - _weighted_counts(chains, counts, weights),
            unary[chains.firsts].sum(axis=0),
            unary[chains.firsts + chains.lengths - 1].sum(axis=0),
        )
        learnt = [
            torch.from_numpy(p).to(like) for p, like in zip(parts, ctx.likes[1:], strict=True)
        ]
        return None, None, None, chains.padded(unary, ctx.likes[0]), *learnt


def _refuse_tracers() -> None:
    """They can't see into the kernels: a trace would keep one input's answer as a constant."""
    tracers = {
        "torch.jit.trace": torch.jit.is_tracing(),  # type: ignore[attr-defined,no-untyped-call]
        "torch.func": torch._C._are_functorch_transforms_active(),
        "torch.export": torch.compiler.is_compiling(),
    }
    for name in filter(tracers.get, tracers):
        raise ModelError(
            f"ChainCRF runs outside PyTorch, so it doesn't work under {name}. Call it eagerly or "
            "under torch.compile, and take gradients with backward() or torch.autograd.grad"
        )


def _weighted_counts(chains: _Chains, total: Any, weights: NDArray[np.float64]) -> Any:
    """The sum over sequences of weight times expected transitions, given their plain `total`."""
    if (weights == weights[0]).all():
        return weights[0] * total
    distinct, which = np.unique(weights, return_inverse=True)
    return sum(w * chains.posterior(which == i).expected_counts() for i, w in enumerate(distinct))


def _numpy_type(tensor: Tensor) -> type:
    return np.float64 if tensor.dtype == torch.float64 else np.float32


def _array(values: Any) -> NDArray[Any]:
    if not isinstance(values, Tensor):
        return as_array(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def _penalty(allowed: ArrayLike | None, shape: tuple[int, ...], what: str) -> NDArray[np.float64]:
    flags = np.ones(shape, bool) if allowed is None else _array(allowed)
    if flags.shape != shape or flags.dtype != bool:
        raise ModelError(f"{what} must be booleans of shape {shape}")
    return np.where(flags, 0.0, -np.inf)
