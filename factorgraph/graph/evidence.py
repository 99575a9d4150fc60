"""The evidence of one query, as flat arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import EvidenceError, ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table_input import one_table
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import as_mapping

NO_WEIGHTS = np.empty(0)


class Evidence(NamedTuple):
    """One query's evidence.

    `states[v]` is the observed state of variable v, or -1. `log_weights` has the log-likelihood of
    every state of every variable, or is empty.
    """

    states: Ints
    log_weights: Floats = NO_WEIGHTS

    def is_implied_by(self, states: Ints, log_weights: Floats) -> bool:
        """Whether that evidence, or each row of it, rules out all that this does."""
        seen = self.states >= 0
        zeros = np.isneginf(self.log_weights)
        if zeros.any() and not (len(log_weights) and np.isneginf(log_weights[zeros]).all()):
            return False
        return bool((states[..., seen] == self.states[seen]).all())


def as_evidence(frozen: FrozenGraph, observed: Any, likelihoods: Any = None) -> Evidence:
    """From a user's name -> label and name -> weights, either of which may be None."""
    states = frozen.states_of({} if observed is None else observed, "evidence", EvidenceError)
    if likelihoods is None:
        return Evidence(states)
    log_weights = np.zeros(frozen.offsets[-1])
    for name, weights in as_mapping(likelihoods, "likelihoods", EvidenceError).items():
        v = frozen.variables.find(name, EvidenceError)
        log_weights[frozen.span(v)] = _log_likelihoods(frozen.variables, v, weights)
    return Evidence(states, log_weights)


def _log_likelihoods(variables: VariableStore, v: int, weights: Any) -> Floats:
    name, states = variables.names[v], variables.states[v]
    try:
        if hasattr(weights, "items"):
            by_state = {states.find(label, name): w for label, w in weights.items()}
            if len(by_state) < states.size:
                raise ModelError(f"each of its {states.size} states needs a weight")
            weights = [by_state[s] for s in range(states.size)]
        return one_table(weights, variables, [v], logs=False)
    except ModelError as error:
        raise EvidenceError(f"the likelihoods of {name!r}: {error}") from None
