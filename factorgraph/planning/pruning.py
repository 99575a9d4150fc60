"""What is left of a model's structure once states are pruned and observed variables sliced out."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.kernels.ragged import distinct, each_sorted, transposed
from factorgraph.kernels.structure.arc_consistency import prune
from factorgraph.util.arrays import Flags, Ints, Rows


class Structure:
    """Each variable is *sliced* (given on every call), *fixed* (one state is left) or *free*.

    Factors over the same unfixed variables are merged: factor f goes into `merged[f]`, and
    `scopes` has the free variables of each merged factor.
    """

    def __init__(self, model: Model, alive: Flags, sliced: Flags) -> None:
        self.model, self.alive, self.sliced = model, alive, sliced
        self.sizes: Ints = np.add.reduceat(alive, model.offsets[:-1], dtype=np.int64)
        self.free: Flags = (self.sizes > 1) & ~sliced
        unfixed = model.scopes.where((self.free | sliced)[model.scopes.items])
        unfixed = each_sorted(unfixed)
        firsts, self.merged = distinct(unfixed)
        self.full_scopes = unfixed if len(firsts) == unfixed.size else unfixed.take(firsts)
        self.scopes = self.full_scopes.where(self.free[self.full_scopes.items])

    @cached_property
    def variables(self) -> Ints:
        """The free variables."""
        return self.free.nonzero()[0]

    @cached_property
    def links(self) -> Rows:
        """The scopes that join two or more free variables."""
        return self.scopes.take((self.scopes.lengths() > 1).nonzero()[0])

    def degrees(self) -> Ints:
        """How many links each variable is in."""
        return np.bincount(self.links.items, minlength=len(self.free))

    def pruned(self) -> Structure:
        """Without the states that the model's zeros rule out, given those already gone."""
        alive = _propagate(self.model, self.alive)
        return self if alive is self.alive else Structure(self.model, alive, self.sliced)

    def slicing(self, variables: Ints) -> Structure:
        sliced = self.sliced.copy()
        sliced[variables] = True
        return Structure(self.model, self.alive, sliced)


def allowed_states(model: Model, case: Case | None) -> Flags:
    """The states that the evidence, taken one variable at a time, leaves open."""
    if case is None:
        return np.ones(model.offsets[-1], bool)
    alive: Flags = (case.states < 0).repeat(model.sizes)
    seen = (case.states >= 0).nonzero()[0]
    alive[model.offsets[seen] + case.states[seen]] = True
    if len(case.log_weights):
        alive &= case.log_weights > -np.inf
        if not np.logical_or.reduceat(alive, model.offsets[:-1]).all():
            return _first_states(model)
    return alive


def _first_states(model: Model) -> Flags:
    """Where no joint state has weight, any one of them stands for all."""
    alive = np.zeros(model.offsets[-1], bool)
    alive[model.offsets[:-1]] = True
    return alive


def _propagate(model: Model, alive: Flags) -> Flags:
    """Arc consistency. Returns `alive` itself if nothing changes."""
    zeros = (model.values == -np.inf).nonzero()[0]
    if not len(zeros):
        return alive
    inside = zeros.searchsorted(model.starts + model.cells) - zeros.searchsorted(model.starts)
    factors = ((inside > 0) & (model.scopes.lengths() > 0)).nonzero()[0]
    scopes, left = model.scopes.take(factors), alive.copy()
    touching, work = transposed(scopes, len(model.sizes)), np.zeros(2 * len(factors) + 64, np.int64)
    starts, supported = model.starts[factors], np.zeros_like(alive)
    if not prune(scopes, touching, starts, model.values, model.offsets, left, supported, work):
        return _first_states(model)
    return alive if np.array_equal(left, alive) else left
