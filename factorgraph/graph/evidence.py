"""The evidence of one query, as flat arrays."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import EvidenceError, ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table_input import state_weights
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.checks import as_mapping, is_hashable
from factorgraph.util.labels import Name, States

NO_WEIGHTS = np.empty(0)


class Evidence(NamedTuple):
    """One query's evidence, or with one more axis in front, that of some rows.

    `states[v]` is the observed state of variable v, or -1. `log_weights` has the log-likelihood of
    every state of every variable, or is empty. A variable that was given a set of states has
    likelihoods of 1 and 0, and is listed in `sets`.
    """

    states: Ints
    log_weights: Floats = NO_WEIGHTS
    sets: tuple[int, ...] = ()

    def allowed(self, frozen: FrozenGraph) -> Flags:
        """The states that it leaves open, taken one variable at a time."""
        allowed: Flags = (self.states < 0).repeat(frozen.sizes, axis=-1)
        *rows, seen = where = (self.states >= 0).nonzero()
        allowed[*rows, frozen.offsets[seen] + self.states[where]] = True
        return allowed & (self.log_weights > -np.inf) if len(self.log_weights) else allowed

    def weighted(self, frozen: FrozenGraph) -> Flags:
        """Which variables have likelihoods that are not all 1."""
        if not len(self.log_weights):
            return np.zeros(self.states.shape, bool)
        marks: Flags = np.logical_or.reduceat(self.log_weights != 0, frozen.offsets[:-1], axis=-1)
        return marks

    def equals(self, other: Evidence) -> bool:
        arrays = map(np.array_equal, self[:2], other[:2])
        return all(arrays) and self.sets == other.sets

    def implies(self, other: Evidence, frozen: FrozenGraph) -> bool:
        """Whether this, or each row of it, rules out all that the other does."""
        seen = other.states >= 0
        zeros = np.isneginf(other.log_weights)
        if zeros.any() and self.allowed(frozen)[..., zeros].any():
            return False
        return bool((self.states[..., seen] == other.states[seen]).all())

    def on(self, frozen: FrozenGraph) -> Evidence:
        """For another form of the same graph, which may have more helpers at its end, or fewer."""
        if self.states.shape[-1] == len(frozen.sizes) and frozen.lowered_from is None:
            return self
        source, weights = frozen.source, self.log_weights
        states = _padded(self.states[..., : len(source.sizes)], len(frozen.sizes), -1)
        if len(weights):
            weights = _padded(weights[..., : source.offsets[-1]], frozen.offsets[-1], 0)
        return Evidence(states, weights, self.sets)

    def rows(self) -> Iterator[Evidence]:
        weights = self.log_weights if len(self.log_weights) else itertools.repeat(NO_WEIGHTS)
        return map(Evidence, self.states, weights)

    def among(self, frozen: FrozenGraph, v: int, states: Flags) -> Evidence:
        """The same, with v in one of these states."""
        if states.sum() == 1 and self.states[v] < 0:
            observed = self.states.copy()
            observed[v] = states.argmax()
            return self._replace(states=observed)
        weights = self.log_weights.copy() if len(self.log_weights) else np.zeros(frozen.offsets[-1])
        weights[frozen.span(v)][~states] = -np.inf
        return self._replace(log_weights=weights)

    def joined(self, other: Evidence) -> Evidence | None:
        """Both at once. It is None if they observe some variable in different states."""
        ours, theirs = self.states, other.states
        if ((ours >= 0) & (theirs >= 0) & (ours != theirs)).any():
            return None
        weights = self.log_weights
        if len(other.log_weights):
            weights = weights + other.log_weights if len(weights) else other.log_weights
        return Evidence(np.maximum(ours, theirs), weights)

    def without(self, frozen: FrozenGraph, v: int) -> Evidence:
        """The same, with nothing known of v."""
        states, weights = self.states.copy(), self.log_weights.copy()
        states[v], weights[frozen.span(v)] = -1, 0.0
        return Evidence(states, weights, tuple(u for u in self.sets if u != v))


def _padded(array: Any, length: int, fill: int) -> Any:
    padded = np.full((*array.shape[:-1], length), fill, array.dtype)
    padded[..., : array.shape[-1]] = array
    return padded


def as_evidence(frozen: FrozenGraph, observed: Any, likelihoods: Any = None) -> Evidence:
    """From a user's name -> label or set, and name -> weights, either of which may be None."""
    sets: dict[int, Any] = {}
    states = frozen.states_of({} if observed is None else observed, "evidence", EvidenceError, sets)
    if likelihoods is None and not sets:
        return Evidence(states)
    store, log_weights = frozen.variables, np.zeros(frozen.offsets[-1])
    given = {} if likelihoods is None else as_mapping(likelihoods, "likelihoods", EvidenceError)
    for name, weights in given.items():
        v = store.find(name, EvidenceError)
        log_weights[frozen.span(v)] = _log_likelihoods(store, v, weights)
    for v, labels in sets.items():
        options = store.states[v]
        members = states_in(
            labels, options, partial(options.find, error=EvidenceError), store.names[v]
        )
        if len(members) == 1:
            states[v] = members[0]
        else:
            log_weights[frozen.span(v)] += indicator(members, options.size)
    return Evidence(states, log_weights, tuple(v for v in sets if states[v] < 0))


def states_in(
    labels: Set[Any], options: States, find: Callable[[Any, Name], int], name: Name
) -> list[int]:
    """The states that a set stands for: its members, unless it is itself a label."""
    if not all(map(is_hashable, labels)) or not labels:
        raise EvidenceError(f"{name!r} must be given a set of one or more states, not {labels!r}")
    if frozenset(labels) in options.index:
        return [options.index[frozenset(labels)]]
    return sorted({find(label, name) for label in sorted(labels, key=repr)})


def indicator(members: list[int], size: int) -> Floats:
    """Log-likelihoods that allow these states alone."""
    logs = np.full(size, -np.inf)
    logs[members] = 0.0
    return logs


def _log_likelihoods(variables: VariableStore, v: int, weights: Any) -> Floats:
    try:
        return state_weights(weights, variables, v)
    except ModelError as error:
        raise EvidenceError(f"the likelihoods of {variables.names[v]!r}: {error}") from None
