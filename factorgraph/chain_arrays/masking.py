"""What `reductions.masking` does for a graph, for chains that are given as arrays."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from factorgraph.chain_arrays.passes import ChainPasses, Transitions
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.levelling import exact_sum, levelled, without_negligible
from factorgraph.util.magnitudes import is_huge, is_steep, may_round, support


class Scores(NamedTuple):
    """Sequences end to end. `tables` has one table for all steps, or one for each."""

    unary: Floats
    tables: Floats
    ptr: Ints
    threads: int | None
    levels: Floats | None = None
    """(positions, 2): what was taken out of each position's scores, and of the step after it."""
    depth: float = 0.0

    def passes(self) -> ChainPasses:
        return ChainPasses(self.unary, self.ptr, Transitions(self.tables), threads=self.threads)

    @property
    def step_positions(self) -> Ints:
        """The position that each step leaves."""
        return np.delete(np.arange(len(self.unary)), self.ptr[1:] - 1)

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
    states, steps = best.argmax(axis=1), np.arange(len(left)) % max(len(scores.tables), 1)
    gains = scores.unary[positions, states]
    with np.errstate(over="ignore", invalid="ignore"):  # in impossible sequences
        best -= best.max(axis=1, keepdims=True)
        gains[left + 1] += (best[left] + scores.tables[steps, :, states[left + 1]]).max(axis=1)
    return np.where(gains > -np.inf, -gains, 0.0)


def _rows(logs: Floats) -> Ints:
    """Where each table along the first axis starts, if they are laid end to end."""
    return np.arange(len(logs) + 1) * int(np.prod(logs.shape[1:]))


def _levelled(scores: Scores) -> Scores:
    levels = np.zeros((len(scores.unary), 2))
    unary, levels[:, 0] = levelled(scores.unary.ravel(), _rows(scores.unary))
    tables, levels[scores.step_positions, 1] = levelled(scores.tables.ravel(), _rows(scores.tables))
    return scores._replace(
        unary=unary.reshape(scores.unary.shape),
        tables=tables.reshape(scores.tables.shape),
        levels=levels,
    )


def _on_possible_paths(scores: Scores, filtering: bool) -> Scores:
    """With -inf where no possible path goes. Steep tables become one for each step."""
    unary, tables, left = scores.unary, scores.tables, scores.step_positions
    zeros = scores._replace(unary=support(unary), tables=support(tables)).passes()
    best = zeros.best_scores(1) + (0.0 if filtering else zeros.best_scores(-1))
    alive = (best > -np.inf).reshape(unary.shape)
    if is_steep(tables):
        Settings().check("levelling steep tables", 0, 64.0 * len(left) * unary.shape[1] ** 2)
        tables = np.where(alive[left, :, None] & alive[left + 1, None, :], tables, -np.inf)
    return scores._replace(unary=np.where(alive, unary, -np.inf), tables=tables)


def _on_likely_paths(scores: Scores) -> Scores:
    unary, left, size = scores.unary, scores.step_positions, scores.unary.shape[1]
    steep = scores.tables if is_steep(scores.tables) else scores.tables[:0]
    ptr = np.append(_rows(unary)[:-1], unary.size + _rows(steep))

    def unpacked(logs: Floats) -> Scores:
        tables = logs[unary.size :].reshape(steep.shape) if len(steep) else scores.tables
        return scores._replace(unary=logs[: unary.size].reshape(unary.shape), tables=tables)

    def best_cells(logs: Floats) -> Ints:
        possible, path = unpacked(logs).passes().viterbi()
        is_on_path = possible.repeat(np.diff(scores.ptr))
        cells = np.append(path, (size * path[left] + path[left + 1])[: len(steep)])
        counts = np.append(is_on_path, is_on_path[left][: len(steep)])
        return np.where(counts, ptr[:-1] + cells, -1)

    logs, log_states = np.append(unary, steep), np.diff(scores.ptr).max() * np.log(size)
    kept, depth = without_negligible(logs, ptr, best_cells, log_states)
    return _levelled(unpacked(kept))._replace(depth=depth)
