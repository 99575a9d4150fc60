"""What `do` gives a variable in place of its table: one state, or a distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.evidence import indicator
from factorgraph.graph.table_input import state_weights
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import Blame, is_hashable, is_in_order, listing
from factorgraph.util.labels import States
from factorgraph.util.magnitudes import PRINTED


def imposed_logs(variables: VariableStore, v: int, given: Any) -> Floats:
    """The log-probabilities of v's states, from a label or a distribution.

    Rounded probabilities are scaled to sum to 1, so that an intervention leaves Z as it is.
    """
    name, states = variables.names[v], variables.states[v]
    if not _is_distribution(given, states):
        return indicator([states.find(given, name)], states.size)
    with Blame(lambda: f"the distribution for {name!r}"):
        scope = getattr(given, "scope", None)
        if isinstance(scope, tuple) and len(scope) != 1:
            raise ModelError(f"a Table must be over one variable, not [{listing(scope)}]")
        logs = state_weights(given, variables, v, default=0.0)
        with np.errstate(over="ignore"):
            total = float(np.exp(logs).sum())
        if abs(total - 1) > PRINTED:
            raise ModelError(f"its probabilities sum to {total:.9g}, not to 1")
    scaled: Floats = logs - np.log(total)
    return scaled


def _is_distribution(given: Any, states: States) -> bool:
    """Where labels are tuples, so is a mistyped one, which must not pass for probabilities."""
    if isinstance(given, str | bytes) or (is_hashable(given) and given in states.index):
        return False
    if isinstance(given, tuple):
        return not any(isinstance(label, tuple) for label in states.labels)
    return hasattr(given, "items") or is_in_order(given)
