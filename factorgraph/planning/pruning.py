"""What is left of a graph once states are pruned and observed variables sliced out."""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np

from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.kernels.ragged import distinct, each_sorted
from factorgraph.kernels.structure.arc_consistency import prune
from factorgraph.planning.graph_tables import flat_graph
from factorgraph.util.arrays import Flags, Ints, Ragged, stack, uniform


class PrunedGraph:
    """Each variable is *sliced* (given on every call), *fixed* (one state is left) or *free*.

    Factors over the same unfixed variables are merged: factor f goes into `merged[f]`, and
    `scopes` has the free variables of each merged factor.
    """

    _is_consistent = False
    _consistent: PrunedGraph | None = None
    """The result of `arc_consistent`, once it is known and unless it is this graph itself."""

    def __init__(self, frozen: FrozenGraph, alive: Flags, sliced: Flags) -> None:
        self.frozen, self.alive, self.sliced = frozen, alive, sliced
        self.sizes: Ints = np.add.reduceat(alive, frozen.offsets[:-1], dtype=np.int64)
        self.free: Flags = (self.sizes > 1) & ~sliced

    @cached_property
    def _merging(self) -> tuple[Ints, Ragged]:
        scopes = self.frozen.scopes
        unfixed = each_sorted(scopes.where((self.free | self.sliced)[scopes.items]))
        firsts, merged = distinct(unfixed)
        return merged, unfixed if len(firsts) == unfixed.size else unfixed.take(firsts)

    @property
    def merged(self) -> Ints:
        return self._merging[0]

    @property
    def full_scopes(self) -> Ragged:
        """The scopes of the merged factors, with their sliced variables."""
        return self._merging[1]

    @cached_property
    def scopes(self) -> Ragged:
        return self.full_scopes.where(self.free[self.full_scopes.items])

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

    def couplings_and_lone_variables(self) -> Ragged:
        """The couplings, and a row for each free variable that is in none."""
        lone = (self.free & (self.degrees() == 0)).nonzero()[0]
        return stack(self.couplings, uniform(lone[:, None]))

    def arc_consistent(self) -> PrunedGraph:
        """The graph without the states that its zeros rule out. Each call gives the same object."""
        if self._consistent is None and not self._is_consistent:
            alive = _propagate(self.frozen, self.alive)
            if alive is self.alive:
                self._is_consistent = True
            else:
                self._consistent = PrunedGraph(self.frozen, alive, self.sliced)
                self._consistent._is_consistent = True
        return self._consistent or self

    def with_graph(self, frozen: FrozenGraph) -> PrunedGraph:
        """The same pruning of a graph with other numbers, which keep the zeros that it rests on."""
        twin = copy.copy(self)
        twin.frozen, twin._is_consistent, twin._consistent = frozen, False, None
        return twin

    def save_memory(self) -> None:
        """Let go of what is quick to make again."""
        vars(self).pop("variables", None)
        vars(self).pop("couplings", None)
        if self._consistent is not None:
            self._consistent.save_memory()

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
    return PrunedGraph(frozen, allowed_states(frozen, evidence), sliced)


def allowed_states(frozen: FrozenGraph, evidence: Evidence | None) -> Flags:
    """The states that the evidence leaves open, and at least one of each variable."""
    if evidence is None:
        return np.ones(frozen.offsets[-1], bool)
    alive = evidence.allowed(frozen)
    if len(evidence.log_weights) and not np.logical_or.reduceat(alive, frozen.offsets[:-1]).all():
        return _first_states(frozen)
    return alive


def _first_states(frozen: FrozenGraph) -> Flags:
    """Where no joint state has weight, any one of them stands for all."""
    alive = np.zeros(frozen.offsets[-1], bool)
    alive[frozen.offsets[:-1]] = True
    return alive


def _propagate(frozen: FrozenGraph, alive: Flags) -> Flags:
    """Arc consistency on the dense tables. Returns `alive` itself if nothing changes."""
    if not frozen.has_zeros:
        return alive
    factors = (frozen.with_zeros & ~frozen.is_listed & (frozen.scopes.lengths() > 0)).nonzero()[0]
    left, work = alive.copy(), np.zeros(2 * len(factors) + 64, np.int64)
    if not prune(flat_graph(frozen, factors).with_adjacency(), left, np.zeros_like(alive), work):
        return _first_states(frozen)
    return alive if np.array_equal(left, alive) else left
