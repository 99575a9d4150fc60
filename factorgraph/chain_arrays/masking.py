"""What `reductions.masking` does for a graph, for chains that are given as arrays."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from factorgraph.chain_arrays.passes import NONE, ChainPasses, Transitions
from factorgraph.kernels.ragged import distinct
from factorgraph.util.arrays import Flags, Floats, Ints, uniform
from factorgraph.util.levelling import (
    check_depth_of_maximum,
    exact_sum,
    levelled_stack,
    stack_ptr,
    without_negligible,
)
from factorgraph.util.magnitudes import HUGE, is_huge, is_steep, may_round, support
from factorgraph.util.room import check_room


class Scores(NamedTuple):
    """Sequences end to end. `which` has each step's table; if empty, there is one or one each."""

    unary: Floats
    tables: Floats
    ptr: Ints
    threads: int | None
    which: Ints = NONE
    levels: Floats | None = None
    """(positions, 2): what was taken out of each position's scores, and of the step after it."""
    depth: float = 0.0

    def passes(self) -> ChainPasses:
        return ChainPasses(self.unary, self.ptr, Transitions(self.tables), self.which, self.threads)

    @property
    def step_positions(self) -> Ints:
        """The position that each step leaves."""
        return np.delete(np.arange(len(self.unary)), self.ptr[1:] - 1)

    @property
    def table_of(self) -> Ints:
        """Each step's table."""
        steps = np.arange(len(self.unary) + 1 - len(self.ptr))
        return self.which if len(self.which) else steps % max(len(self.tables), 1)

    def on_steps(self, paths: Ints) -> Floats:
        """The entry that each step of some paths reads."""
        left = self.step_positions
        return self.tables[self.table_of, paths[..., left], paths[..., left + 1]]

    def check_maximum(self) -> None:
        check_depth_of_maximum(self.depth, self.unary, self.tables)

    def with_levels(self, log_z: Floats, less: Scores | None = None) -> Floats:
        """Each sequence's log Z with its levels put back, and any of `less` taken off."""
        parts = [
            sign * each.levels
            for sign, each in ((1, self), (-1, less))
            if each is not None and each.levels is not None
        ]
        if not parts:
            return log_z
        terms, spans = np.hstack(parts), pairwise(self.ptr.tolist())
        return log_z + [exact_sum(terms[start:end].ravel()) for start, end in spans]


def precise(scores: Scores, filtering: bool = False) -> Scores:
    """The same chains, levelled if they must be. Each step is taken only if the last left need.

    For `filtering`, a state counts even if only a later position rules it out.
    """
    unary, tables = scores.unary, scores.tables
    if not (is_steep(unary) or is_steep(tables)):
        return scores
    if not may_round(max(unary.max(), tables.max(initial=0)), scores.passes().log_z()):
        return scores
    if not _is_huge(level := _levelled(scores), filtering):
        return level
    scores = _on_possible_paths(scores, filtering)
    if not _is_huge(level := _levelled(scores), filtering):
        return level
    if filtering:
        return level._replace(depth=_payments(level).max())
    return _on_likely_paths(scores)


def _is_huge(scores: Scores, filtering: bool) -> bool:
    return is_huge(_payments(scores) if filtering else scores.passes().log_z())


def _payments(scores: Scores) -> Floats:
    """How far the best path to each position lies below the best to the one before; or else 0."""
    positions, left = np.arange(len(scores.unary)), scores.step_positions
    best = scores.passes().best_scores().reshape(scores.unary.shape)
    states, steps = best.argmax(axis=1), scores.table_of
    gains = scores.unary[positions, states]
    with np.errstate(over="ignore", invalid="ignore"):  # in impossible sequences
        best -= best.max(axis=1, keepdims=True)
        gains[left + 1] += (best[left] + scores.tables[steps, :, states[left + 1]]).max(axis=1)
    return np.where(gains > -np.inf, -gains, 0.0)


def _levelled(scores: Scores) -> Scores:
    levels = np.zeros((len(scores.unary), 2))
    unary, levels[:, 0] = levelled_stack(scores.unary)
    tables, by_table = levelled_stack(scores.tables)
    levels[scores.step_positions, 1] = by_table[scores.table_of]
    return scores._replace(unary=unary, tables=tables, levels=levels)


def _on_possible_paths(scores: Scores, filtering: bool) -> Scores:
    """With -inf where no possible path goes."""
    unary, tables, left, which = scores.unary, scores.tables, scores.step_positions, NONE
    zeros = scores._replace(unary=support(unary), tables=support(tables)).passes()
    best = zeros.best_scores(1) + (0.0 if filtering else zeros.best_scores(-1))
    alive = (best > -np.inf).reshape(unary.shape)
    if is_steep(tables) and not alive.all():
        before, after = alive[left], alive[left + 1]
        if len(tables) == 1:  # Steps that keep the same states go on sharing a table.
            firsts, which = distinct(uniform(np.hstack([before, after]).astype(np.int64)))
            before, after = before[firsts], after[firsts]
            _check_room(len(firsts) * tables.size)
        tables = np.where(before[:, :, None] & after[:, None, :], tables, -np.inf)
    return scores._replace(unary=np.where(alive, unary, -np.inf), tables=tables, which=which)


def _check_room(cells: int) -> None:
    check_room("the steep tables of this chain", "; use -inf to forbid a step", cells=4 * cells)


def _best_path(scores: Scores) -> tuple[Ints, Flags, Floats]:
    """Its states, which positions are of possible sequences, and what it pays at each step."""
    level = _levelled(scores)
    possible, path = level.passes().viterbi()
    is_on_path = possible.repeat(np.diff(scores.ptr))
    path[~is_on_path] = 0
    return path, is_on_path, np.where(is_on_path[scores.step_positions], -level.on_steps(path), 0)


def _on_likely_paths(scores: Scores) -> Scores:
    """Only a step at which the best path pays dearly can lose cells, so it gets its own table."""
    unary, shared, size = scores.unary, scores.tables, scores.unary.shape[1]
    dear, which = (_best_path(scores)[2] > HUGE).nonzero()[0], scores.table_of.copy()
    _check_room(len(dear) * size**2)
    own, left = shared[which[dear]], scores.step_positions[dear]
    which[dear] = len(shared) + np.arange(len(dear))
    ptr = np.append(stack_ptr(unary)[:-1], unary.size + stack_ptr(own))

    def unpacked(logs: Floats) -> Scores:
        tables = np.concatenate([shared, logs[unary.size :].reshape(own.shape)])
        return scores._replace(
            unary=logs[: unary.size].reshape(unary.shape), tables=tables, which=which
        )

    def best_cells(logs: Floats) -> Ints:
        path, is_on_path, _ = _best_path(unpacked(logs))
        cells = np.append(path, size * path[left] + path[left + 1])
        return np.where(np.append(is_on_path, is_on_path[left]), ptr[:-1] + cells, -1)

    logs, log_states = np.append(unary, own), np.diff(scores.ptr).max() * np.log(size)
    kept, depth = without_negligible(logs, ptr, best_cells, log_states)
    depth = max(depth, _best_path(unpacked(kept))[2].max(initial=0))
    return _levelled(unpacked(kept))._replace(depth=depth)
