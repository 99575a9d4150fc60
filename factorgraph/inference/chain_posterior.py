"""Inference on chains straight from score arrays."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from factorgraph._pickling import Picklable
from factorgraph.errors import FactorGraphWarning, ImpossibleEvidence, ModelError
from factorgraph.execution.chain_passes import ChainPasses, Transitions
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.table_input import MAX_LOG, as_floats, as_logs
from factorgraph.inference.entry_points import infer
from factorgraph.inference.information import entropy, expected_terms, log_probability
from factorgraph.inference.posterior import Posterior
from factorgraph.planning.settings import RULES
from factorgraph.util.arrays import Flags, Floats, Ints, offsets
from factorgraph.util.checks import Blame, check_options, generator
from factorgraph.util.parallel import in_threads

_CELLS_PER_COPY = 2**18


def infer_chain(
    unary: ArrayLike,
    pairwise: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    threads: int | None = None,
) -> ChainPosterior:
    """p(y) proportional to exp(sum_k unary[k, y_k] + sum_k pairwise[y_k, y_{k+1}]).

    `unary` is (K, C) log scores, and `pairwise` is (C, C) or (steps, C, C); -inf forbids. With
    `lengths`, `unary` holds several sequences end to end, which have
    `sum(lengths) - len(lengths)` steps between them. Costs O(K C^2).
    """
    check_options({"threads": threads}, RULES)
    scores, tables = _own_copy(unary, "unary", threads), _own_copy(pairwise, "pairwise", threads)
    if scores.ndim != 2 or 0 in scores.shape:
        raise ModelError(
            f"unary must have the shape (K, C) with K and C at least 1, not {scores.shape}"
        )
    length, size = scores.shape
    ptr = np.array([0, length]) if lengths is None else _boundaries(lengths, length)
    steps = length - (len(ptr) - 1)
    if tables.shape not in ((size, size), (steps, size, size)):
        raise ModelError(
            f"pairwise must have the shape {(size, size)}, or {(steps, size, size)} for one "
            f"table a step, not {tables.shape}"
        )
    return ChainPosterior(scores, tables, ptr, lengths is not None, threads)


def _own_copy(values: ArrayLike, what: str, threads: int | None) -> Floats:
    """A checked copy, since the caller may edit the original before asking anything."""
    with Blame(lambda: what):
        array = as_floats(values)
        source = array.ravel()
        copy = np.empty(array.size)

        def is_good(start: int) -> bool:
            part = copy[start : start + _CELLS_PER_COPY]
            part[:] = source[start : start + _CELLS_PER_COPY]
            return bool(part.max() < MAX_LOG)

        if not all(in_threads(is_good, range(0, array.size, _CELLS_PER_COPY), threads)):
            as_logs(array, logs=True)
    return copy.reshape(array.shape)


def _boundaries(lengths: ArrayLike, total: int) -> Ints:
    with Blame(lambda: "lengths"):
        array = as_floats(lengths)
    if array.ndim != 1 or not ((array >= 1) & (array == array.round())).all():
        raise ModelError("lengths must be a list of whole numbers, each at least 1")
    if array.sum() != total:
        raise ModelError(f"the lengths add up to {array.sum():.0f}, but unary has {total} rows")
    return offsets(array.astype(np.int64))


class ChainPosterior(Picklable):
    """Queries on one chain, or with `lengths` on several. Make one with `infer_chain`.

    With `lengths`, what is one number for a chain has an entry per sequence, and results by
    position stay end to end. An impossible sequence then has log Z of -inf, zero marginals and
    states of -1, and raises one warning; a single impossible chain raises ImpossibleEvidence.
    """

    def __init__(
        self, unary: Floats, pairwise: Floats, ptr: Ints, several: bool, threads: int | None
    ) -> None:
        self._unary, self._pairwise, self._ptr, self._several = unary, pairwise, ptr, several
        self._size = unary.shape[1]
        self._threads = threads
        self._transitions = Transitions(pairwise.reshape(-1, self._size, self._size))
        self._passes = ChainPasses(unary, ptr, self._transitions, threads=threads)
        self._log_z: Floats | None = None
        self._unclaimed: Floats | None = None  # marginals that came with another query
        self._warned = False

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._unary, self._pairwise, self._ptr, self._several, self._threads

    @property
    def impossible(self) -> Any:
        """Whether no path has any weight."""
        return self._result(self._total() == -np.inf)

    def log_z(self) -> Any:
        """The log of the total weight of all paths."""
        if self._several:
            self._check(self._total() > -np.inf)
        return self._result(self._total().copy())

    def marginals(self) -> Floats:
        """p(y_k), (K, C)."""
        marginals, self._unclaimed = self._unclaimed, None
        return self._forward_backward() if marginals is None else marginals

    def pairwise_marginals(self) -> Floats:
        """p(y_k, y_{k+1}), (steps, C, C)."""
        return self._pairs(np.arange(len(self._step_positions)), len(self._step_positions))

    def expected_counts(self) -> Floats:
        """d log Z / d pairwise, shaped like it and summed over the sequences."""
        if self._pairwise.ndim == 3:
            return self.pairwise_marginals()
        counts = np.zeros(self._pairwise.shape)
        self._unclaimed = self._forward_backward(counts.ravel())
        return counts

    def map(self) -> Ints:
        """A best path, (K,)."""
        possible, path = self._passes.viterbi()
        if not self._check(possible):
            path[~possible.repeat(np.diff(self._ptr))] = -1
        return path

    def top_k(self, k: int) -> Any:
        """The best paths, (at most k, K), and their log scores; with `lengths`, a list of those."""
        self._check(self._total() > -np.inf)
        results = []
        for q, length in enumerate(np.diff(self._ptr)):
            found = self._posterior(q).top_k(k) if self._total()[q] > -np.inf else []
            paths = np.array([each._states for each in found], np.int64).reshape(len(found), length)
            results.append((paths, np.array([each.log_score for each in found])))
        return results if self._several else results[0]

    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Ints:
        """Independent, exact samples, (count, K)."""
        self._check(self._total() > -np.inf)
        rng = generator(seed)
        return np.hstack(
            [
                np.asarray(self._posterior(q).sample(count, seed=rng))
                if log_z > -np.inf
                else np.full((count, length), -1)
                for q, (log_z, length) in enumerate(
                    zip(self._total(), np.diff(self._ptr), strict=True)
                )
            ]
        )

    def entropy(self) -> Any:
        """In nats; 0 for an impossible sequence."""
        count = len(self._ptr) - 1
        owners = self._sequence_of[self._step_positions]
        tied = self._pairwise.ndim == 2
        pairs = self._pairs(owners, count) if tied else self.pairwise_marginals()
        by_pair = expected_terms(pairs, self._pairwise).sum(axis=(1, 2))
        by_position = expected_terms(self.marginals(), self._unary).sum(axis=1)
        expected = np.add.reduceat(by_position, self._ptr[:-1]) + (
            by_pair if tied else np.bincount(owners, by_pair, count)
        )
        return self._result(entropy(self._total(), expected))

    def log_prob(self, path: ArrayLike) -> Any:
        """log p(path) for (K,) states. A state of -1 sums over that position."""
        states = np.asarray(path)
        length = len(self._unary)
        if (
            states.shape != (length,)
            or states.dtype.kind not in "iu"
            or not ((states >= -1) & (states < self._size)).all()
        ):
            raise ModelError(
                f"a path must be {length} whole numbers from 0 to {self._size - 1}, or -1 for any"
            )
        self._check(self._total() > -np.inf)
        agrees = (states[:, None] == np.arange(self._size)) | (states[:, None] < 0)
        part = ChainPasses(
            np.where(agrees, self._unary, -np.inf),
            self._ptr,
            self._transitions,
            threads=self._threads,
        )
        return self._result(log_probability(part.log_z(), self._total()))

    def __repr__(self) -> str:
        return (
            f"ChainPosterior({len(self._ptr) - 1:,} sequences, {len(self._unary):,} positions, "
            f"{self._size} states)"
        )

    @cached_property
    def _sequence_of(self) -> Ints:
        return np.arange(len(self._ptr) - 1).repeat(np.diff(self._ptr))

    @cached_property
    def _step_positions(self) -> Ints:
        """The position that each step leaves."""
        return np.flatnonzero(self._sequence_of[1:] == self._sequence_of[:-1])

    def _total(self) -> Floats:
        if self._log_z is None:
            self._log_z = self._passes.log_z()
        return self._log_z

    def _result(self, by_sequence: Any) -> Any:
        return by_sequence if self._several else by_sequence.item()

    def _forward_backward(self, *counts_and_targets: Any) -> Floats:
        log_z, marginals = self._passes.marginals(*counts_and_targets)
        if self._log_z is None:
            self._log_z = log_z
        self._check(log_z > -np.inf)
        return marginals

    def _pairs(self, targets: Ints, count: int) -> Floats:
        """(count, C, C), with each step's pairwise marginal added to the one in `targets`."""
        pairs = np.zeros((count, self._size, self._size))
        self._unclaimed = self._forward_backward(pairs.ravel(), targets * self._size**2)
        return pairs

    def _check(self, possible: Flags) -> bool:
        if possible.all():
            return True
        if not self._several:
            raise ImpossibleEvidence()
        if not self._warned:
            self._warned = True
            message = (
                f"{np.count_nonzero(~possible)} of {len(possible)} sequences are impossible, "
                f"first the one at index {possible.argmin()}; see .impossible"
            )
            warnings.warn(message, FactorGraphWarning, stacklevel=3)
        return False

    def _posterior(self, q: int) -> Posterior:
        """Sequence q as a graph, for the queries that are written once for all graphs."""
        start, end = self._ptr[q : q + 2]
        graph = FactorGraph()
        names = np.arange(end - start)
        graph.add_variables(names, self._size)
        graph.add_log_factors(names[:, None], self._unary[start:end])
        tables = (
            self._pairwise if self._pairwise.ndim == 2 else self._pairwise[start - q : end - q - 1]
        )
        graph.add_log_factors(np.column_stack([names[:-1], names[1:]]), tables)
        return infer(graph, threads=self._threads)
