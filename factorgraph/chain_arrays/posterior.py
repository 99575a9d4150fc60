"""Inference on chains straight from score arrays."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from factorgraph._pickling import Picklable
from factorgraph.chain_arrays.masking import precise_passes
from factorgraph.chain_arrays.passes import ChainPasses, Transitions
from factorgraph.chain_arrays.paths import best_paths, drawn_paths
from factorgraph.errors import ImpossibleEvidence, ModelError, warn
from factorgraph.graph.table_input import as_floats, as_logs
from factorgraph.kernels.table_transfer import copy_gentle
from factorgraph.planning.settings import RULES, Settings
from factorgraph.util.arrays import Flags, Floats, Ints, offsets
from factorgraph.util.checks import COUNT, Blame, Rule, as_array, check_options, generator
from factorgraph.util.information import entropy, expected_terms, log_probability
from factorgraph.util.magnitudes import ROUNDING, STEEP
from factorgraph.util.parallel import in_threads
from factorgraph.util.table_labels import check_chain_labels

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
    scores, steep_scores = _own_copy(unary, "unary", threads)
    tables, steep_tables = _own_copy(pairwise, "pairwise", threads)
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
    check_chain_labels(unary, pairwise)
    steep = steep_scores or steep_tables
    return ChainPosterior(scores, tables, ptr, lengths is not None, threads, steep)


def _own_copy(values: ArrayLike, what: str, threads: int | None) -> tuple[Floats, bool]:
    """A checked copy, since the caller may edit the original; and whether it is steep."""
    with Blame(lambda: what):
        array = as_floats(values)
        source = np.require(array, requirements=["C", "A"]).ravel()
        copy = np.empty(array.size)

        def is_plain(start: int) -> bool:
            part = slice(start, start + _CELLS_PER_COPY)
            return copy_gentle(source[part], copy[part], STEEP)

        steep = not all(in_threads(is_plain, range(0, array.size, _CELLS_PER_COPY), threads))
        if steep:
            as_logs(array, logs=True)
    return copy.reshape(array.shape), steep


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
        self,
        unary: Floats,
        pairwise: Floats,
        ptr: Ints,
        several: bool,
        threads: int | None,
        may_be_steep: bool = True,
    ) -> None:
        self._unary, self._pairwise, self._ptr, self._several = unary, pairwise, ptr, several
        self._size = unary.shape[1]
        self._threads, self._steep = threads, may_be_steep
        tables = pairwise.reshape(-1, self._size, self._size)
        self._passes, self._rounds = (
            precise_passes(unary, tables, ptr, threads)
            if may_be_steep
            else (ChainPasses(unary, ptr, Transitions(tables), threads=threads), False)
        )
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
        if self._several or self._rounds:
            self._check(self._total() > -np.inf)
        return self._result(self._total().copy())

    def marginals(self) -> Floats:
        """(K, C): the marginal of each position."""
        marginals, self._unclaimed = self._unclaimed, None
        return self._forward_backward() if marginals is None or self._rounds else marginals

    def filtered(self) -> Floats:
        """p(y_k) in the chain that ends at k, (K, C). For an HMM, p(z_k | x_1..x_k)."""
        possible = self._total() > -np.inf
        self._check(possible)
        tables = self._pairwise.reshape(-1, self._size, self._size)
        passes = self._passes
        if self._steep:
            passes, rounds = precise_passes(self._unary, tables, self._ptr, self._threads, True)
            if rounds and not self._rounds:
                warn(ROUNDING)
        forward, in_logs = passes.filtered()
        rows = forward.reshape(-1, self._size)
        with np.errstate(all="ignore"):  # in impossible sequences, which become zeros
            logs = rows[in_logs[self._sequence_of]]
            rows[in_logs[self._sequence_of]] = np.exp(logs - logs.max(axis=1, keepdims=True))
            rows /= rows.sum(axis=1, keepdims=True)
        rows[~possible[self._sequence_of]] = 0.0
        return rows

    def pairwise_marginals(self) -> Floats:
        """(steps, C, C): the joint marginal of each two neighbours."""
        return self._pairs(np.arange(len(self._step_positions)), len(self._step_positions))

    def expected_counts(self) -> Floats:
        """d log Z / d pairwise, shaped like it and summed over the sequences."""
        if self._pairwise.ndim == 3:
            return self.pairwise_marginals()
        counts = np.zeros(self._pairwise.shape)
        self._unclaimed = self._forward_backward(counts.ravel())
        return counts

    def map(self) -> Ints:
        """(K,): the states along a most probable path."""
        possible, path = self._passes.viterbi()
        if not self._check(possible):
            path[~possible.repeat(np.diff(self._ptr))] = -1
        return path

    def top_k(self, k: int) -> Any:
        """The best paths, (at most k, K), and their log scores; with `lengths`, a list of those."""
        COUNT.check(k=k)
        possible = self._total() > -np.inf
        self._check(possible)
        longest = int(np.diff(self._ptr).max())
        most = min(int(k), self._size ** min(longest, 64))
        Settings().check(f"top_k({k:,})", 0, most * (32.0 * len(self._unary) + 64 * len(possible)))
        paths, found = best_paths(self._passes, most)
        found *= possible
        scores = np.where(np.arange(most)[:, None] < found, self._scores(paths), -np.inf)
        order = (-scores).argsort(axis=0, kind="stable")  # rounding may have swapped near ties
        paths = np.take_along_axis(paths, order[:, self._sequence_of], axis=0)
        scores = np.take_along_axis(scores, order, axis=0).T.copy()
        spans = zip(
            found.tolist(), self._ptr.tolist(), self._ptr[1:].tolist(), scores, strict=False
        )
        results = [(paths[:n, start:end].copy(), own[:n]) for n, start, end, own in spans]
        return results if self._several else results[0]

    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Ints:
        """Independent, exact samples, (count, K)."""
        COUNT.check(count=count)
        rng = generator(seed)
        Settings().check(f"{count:,} samples", 0, 8.0 * min(count, 10**100) * len(self._unary))
        possible = self._total() > -np.inf
        all_possible = self._check(possible)
        paths = drawn_paths(self._passes, int(count), rng)
        if not all_possible:
            paths[:, ~possible[self._sequence_of]] = -1
        return paths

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
        length = len(self._unary)

        def is_path(path: Any) -> bool:
            states = as_array(path)
            whole = states.shape == (length,) and states.dtype.kind in "iu"
            return whole and bool(((states >= -1) & (states < self._size)).all())

        expected = f"{length} whole numbers from 0 to {self._size - 1}, or -1 for any"
        Rule(is_path, expected).check(path=path)
        self._check(self._total() > -np.inf)
        states = np.asarray(path)[:, None]
        agrees = ((states == np.arange(self._size)) | (states < 0)).ravel()
        part = self._passes.with_unary(np.where(agrees, self._passes.chain.unary, -np.inf))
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
        """Every query comes through here, and so every query warns of rounding."""
        if self._rounds:
            warn(ROUNDING)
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
            warn(message)
        return False

    def _scores(self, paths: Ints) -> Floats:
        """(paths, sequences) log scores."""
        terms = self._unary[np.arange(len(self._unary)), paths]
        left = self._step_positions
        steps = np.broadcast_to(self._pairwise, (len(left), self._size, self._size))
        with np.errstate(over="ignore"):
            terms[:, left] += steps[np.arange(len(left)), paths[:, left], paths[:, left + 1]]
            return np.add.reduceat(terms, self._ptr[:-1], axis=1)
