"""What is left of a graph once states are pruned and observed variables sliced out."""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.ragged import distinct, each_sorted, transposed
from factorgraph.kernels.structure.arc_consistency import prune
from factorgraph.util.arrays import Flags, Ints, Ragged


class PrunedGraph:
    """Each variable is *sliced* (given on every call), *fixed* (one state is left) or *free*.

    Factors over the same unfixed variables are merged: factor f goes into `merged[f]`, and
    `scopes` has the free variables of each merged factor.
    """

    def __init__(self, frozen: FrozenGraph, alive: Flags, sliced: Flags) -> None:
        self.frozen, self.alive, self.sliced = frozen, alive, sliced
        self.sizes: Ints = np.add.reduceat(alive, frozen.offsets[:-1], dtype=np.int64)
        self.free: Flags = (self.sizes > 1) & ~sliced
        unfixed = frozen.scopes.where((self.free | sliced)[frozen.scopes.items])
        unfixed = each_sorted(unfixed)
        firsts, self.merged = distinct(unfixed)
        self.full_scopes = unfixed if len(firsts) == unfixed.size else unfixed.take(firsts)
        self.scopes = self.full_scopes.where(self.free[self.full_scopes.items])

    @cached_property
    def variables(self) -> Ints:
        """The free variables."""
        return self.free.nonzero()[0]

    @cached_property
    def couplings(self) -> Ragged:
        """The scopes that join two or more free variables."""
        return self.scopes.take((self.scopes.lengths() > 1).nonzero()[0])

    def degrees(self) -> Ints:
        """How many couplings each variable is in."""
        return np.bincount(self.couplings.items, minlength=len(self.free))

    def arc_consistent(self) -> PrunedGraph:
        """Without the states that the graph's zeros rule out, given those already gone."""
        alive = _propagate(self.frozen, self.alive)
        return self if alive is self.alive else PrunedGraph(self.frozen, alive, self.sliced)

    def with_graph(self, frozen: FrozenGraph) -> PrunedGraph:
        """The same pruning of a graph with other numbers, which keep the zeros that it rests on."""
        twin = copy.copy(self)
        twin.frozen = frozen
        return twin

    def save_memory(self) -> None:
        """Let go of what is quick to make again."""
        vars(self).pop("variables", None)
        vars(self).pop("couplings", None)

    def slicing(self, variables: Ints) -> PrunedGraph:
        sliced = self.sliced.copy()
        sliced[variables] = True
        return PrunedGraph(self.frozen, self.alive, sliced)


def pruned_by(
    frozen: FrozenGraph, evidence: Evidence | None, sliced: Flags | None = None
) -> PrunedGraph:
    """The graph without the states that the evidence itself rules out."""
    if sliced is None:
        sliced = np.zeros(len(frozen.sizes), bool)
    return PrunedGraph(frozen, _allowed_states(frozen, evidence), sliced)


def _allowed_states(frozen: FrozenGraph, evidence: Evidence | None) -> Flags:
    """The states that the evidence, taken one variable at a time, leaves open."""
    if evidence is None:
        return np.ones(frozen.offsets[-1], bool)
    alive: Flags = (evidence.states < 0).repeat(frozen.sizes)
    seen = (evidence.states >= 0).nonzero()[0]
    alive[frozen.offsets[seen] + evidence.states[seen]] = True
    if len(evidence.log_weights):
        alive &= evidence.log_weights > -np.inf
        if not np.logical_or.reduceat(alive, frozen.offsets[:-1]).all():
            return _first_states(frozen)
    return alive


def _first_states(frozen: FrozenGraph) -> Flags:
    """Where no joint state has weight, any one of them stands for all."""
    alive = np.zeros(frozen.offsets[-1], bool)
    alive[frozen.offsets[:-1]] = True
    return alive


def _propagate(frozen: FrozenGraph, alive: Flags) -> Flags:
    """Arc consistency. Returns `alive` itself if nothing changes."""
    zeros = frozen.values == -np.inf
    if not zeros.any():
        return alive
    factors = (frozen.holding(zeros) & (frozen.scopes.lengths() > 0)).nonzero()[0]
    scopes = frozen.scopes.take(factors)
    left = alive.copy()
    touching = transposed(scopes, len(frozen.sizes))
    work = np.zeros(2 * len(factors) + 64, np.int64)
    starts = frozen.starts[factors]
    supported = np.zeros_like(alive)
    if not prune(scopes, touching, starts, frozen.values, frozen.offsets, left, supported, work):
        return _first_states(frozen)
    return alive if np.array_equal(left, alive) else left
