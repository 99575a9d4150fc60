"""Inference on chains straight from score arrays."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from factorgraph._pickling import Picklable
from factorgraph.chain_arrays.masking import Scores, precise
from factorgraph.chain_arrays.passes import NONE, ChainPasses
from factorgraph.chain_arrays.paths import best_paths, drawn_paths
from factorgraph.errors import ImpossibleEvidence, ModelError, warn
from factorgraph.graph.table_input import as_floats, as_logs
from factorgraph.kernels.table_transfer import copy_gentle
from factorgraph.planning.settings import RULES, Settings
from factorgraph.util.arrays import Flags, Floats, Ints, offsets
from factorgraph.util.checks import COUNT, Blame, Rule, as_array, check_options, generator
from factorgraph.util.information import entropy, expected_terms, log_probability
from factorgraph.util.levelling import DEEPEST, check_depth, too_deep
from factorgraph.util.magnitudes import STEEP
from factorgraph.util.parallel import in_pieces
from factorgraph.util.table_labels import check_chain_labels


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

        def is_plain(part: slice) -> bool:
            return copy_gentle(source[part], copy[part], STEEP)

        steep = not all(in_pieces(is_plain, array.size, threads))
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
        self._given = Scores(unary, pairwise.reshape(-1, self._size, self._size), ptr, threads)
        self._level = precise(self._given) if may_be_steep else self._given
        self._passes = self._level.passes()
        self._log_z: Floats | None = None  # without the levels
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
        log_z, depth = self._level.with_levels(self._total()), self._level.depth
        if depth > DEEPEST and (np.abs(log_z) < -1e-6 * self._total() - 1).any():  # They cancel.
            raise too_deep(depth)
        return self._result(log_z.copy())

    def marginals(self) -> Floats:
        """(K, C): the marginal of each position."""
        marginals, self._unclaimed = self._unclaimed, None
        return self._forward_backward() if marginals is None else marginals

    def filtered(self) -> Floats:
        """p(y_k) in the chain that ends at k, (K, C). For an HMM, p(z_k | x_1..x_k)."""
        possible = self._total() > -np.inf
        self._check(possible)
        level = precise(self._given, filtering=True) if self._steep else self._given
        check_depth(level.depth)
        forward, in_logs = (self._passes if level is self._level else level.passes()).filtered()
        rows = forward.reshape(-1, self._size)
        with np.errstate(all="ignore"):  # in impossible sequences, which become zeros
            logs = rows[in_logs[self._sequence_of]]
            rows[in_logs[self._sequence_of]] = np.exp(logs - logs.max(axis=1, keepdims=True))
            rows /= rows.sum(axis=1, keepdims=True)
        rows[~possible[self._sequence_of]] = 0.0
        return rows

    def pairwise_marginals(self) -> Floats:
        """(steps, C, C): the joint marginal of each two neighbours."""
        steps = len(self._unary) + 1 - len(self._ptr)
        return self._pairs(np.arange(steps), steps)

    def expected_counts(self) -> Floats:
        """d log Z / d pairwise, shaped like it and summed over the sequences."""
        if self._pairwise.ndim == 3:
            return self.pairwise_marginals()
        counts = np.zeros(self._pairwise.shape)
        self._unclaimed = self._forward_backward(counts.ravel())
        return counts

    def map(self) -> Ints:
        """(K,): the states along a most probable path."""
        self._level.check_maximum()
        possible, path = self._passes.viterbi()
        if not self._check(possible):
            path[~possible.repeat(np.diff(self._ptr))] = -1
        return path

    def top_k(self, k: int) -> Any:
        """The best paths, (at most k, K), and their log scores; with `lengths`, a list of those."""
        COUNT.check(k=k)
        self._level.check_maximum()
        possible = self._total() > -np.inf
        self._check(possible)
        longest = int(np.diff(self._ptr).max())
        most = min(int(k), self._size ** min(longest, 64))
        Settings().check(f"top_k({k:,})", 0, most * (32.0 * len(self._unary) + 64 * len(possible)))
        paths, scores = self._ranked(most, possible)
        found = np.minimum((scores > -np.inf).sum(axis=0), most)
        order = (-scores).argsort(axis=0, kind="stable")  # rounding may have swapped near ties
        paths = np.take_along_axis(paths, order[:, self._sequence_of], axis=0)
        scores = np.take_along_axis(scores, order, axis=0).T.copy()
        spans = zip(
            found.tolist(), self._ptr.tolist(), self._ptr[1:].tolist(), scores, strict=False
        )
        results = [(paths[:n, start:end].copy(), own[:n]) for n, start, end, own in spans]
        return results if self._several else results[0]

    def _ranked(self, most: int, possible: Flags) -> tuple[Ints, Floats]:
        """Paths that include the best, and their scores by sequence, which are -inf for none."""
        level, levels = self._level, self._level.with_levels(np.zeros(len(possible)))

        def listed(scores: Scores, passes: ChainPasses) -> tuple[Ints, Floats]:
            paths, found = best_paths(passes, most)
            is_found = np.arange(most)[:, None] < found * possible
            return paths, np.where(is_found, _scores(scores, paths), -np.inf)

        paths, scores = listed(level, self._passes)
        if level.levels is None:
            return paths, scores
        # Levelling may have dropped paths that are far below the best, but among the k best.
        others, theirs = listed(self._given, self._given.passes())
        theirs[_scores(level, others) > -np.inf] = -np.inf
        return np.vstack([paths, others]), np.vstack([scores + levels, theirs])

    def sample(self, count: int, *, seed: int | np.random.Generator | None = None) -> Ints:
        """Independent, exact samples, (count, K)."""
        COUNT.check(count=count)
        check_depth(self._level.depth)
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
        owners = self._sequence_of[self._given.step_positions]
        unary, tables = self._level.unary, self._level.tables
        # The steps of one sequence that read one table are counted together.
        keys, groups = np.unique(owners * len(tables) + self._level.table_of, return_inverse=True)
        sequences, which = np.divmod(keys, max(len(tables), 1))
        read = tables if len(tables) == 1 else tables[which]
        by_pair = expected_terms(self._pairs(groups, len(keys)), read).sum(axis=(1, 2))
        by_position = expected_terms(self.marginals(), unary).sum(axis=1)
        expected = np.add.reduceat(by_position, self._ptr[:-1])
        expected += np.bincount(sequences, by_pair, count)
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
        agrees = (states == np.arange(self._size)) | (states < 0)
        unary = np.where(agrees, self._unary, -np.inf)
        if self._steep:
            part = precise(self._given._replace(unary=unary))
            log_weight = part.with_levels(part.passes().log_z(), less=self._level)
        else:  # Its tables are prepared already.
            log_weight = self._passes.with_unary(unary).log_z()
        return self._result(log_probability(log_weight, self._total()))

    def __repr__(self) -> str:
        return (
            f"ChainPosterior({len(self._ptr) - 1:,} sequences, {len(self._unary):,} positions, "
            f"{self._size} states)"
        )

    @cached_property
    def _sequence_of(self) -> Ints:
        return np.arange(len(self._ptr) - 1).repeat(np.diff(self._ptr))

    def _total(self) -> Floats:
        if self._log_z is None:
            self._log_z = self._passes.log_z()
        return self._log_z

    def _result(self, by_sequence: Any) -> Any:
        return by_sequence if self._several else by_sequence.item()

    def _forward_backward(self, *counts_and_targets: Any) -> Floats:
        check_depth(self._level.depth)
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
            warn(message)
        return False


def weighted_counts(posterior: ChainPosterior, weights: Floats) -> tuple[Floats, Floats]:
    """The marginals, and the counts of a (C, C) pairwise table, times each sequence's weight."""
    counts = np.zeros(posterior._pairwise.shape)
    return posterior._forward_backward(counts.ravel(), NONE, weights), counts


def _scores(scores: Scores, paths: Ints) -> Floats:
    """(paths, sequences) log scores."""
    terms, left = scores.unary[np.arange(len(scores.unary)), paths], scores.step_positions
    with np.errstate(over="ignore"):
        terms[:, left] += scores.on_steps(paths)
        return np.add.reduceat(terms, scores.ptr[:-1], axis=1)
