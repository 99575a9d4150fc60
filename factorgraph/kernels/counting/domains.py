"""Removing states, with the reason for each, and putting them back."""

from __future__ import annotations

from factorgraph.kernels.counting.state import NONE, Record
from factorgraph.kernels.jit import inlined
from factorgraph.util.arrays import Ints, Records

DECIDED = -1
"""A reason. Otherwise table t stands as t, and the learned clause at the address c as ~c."""


@inlined
def remove(
    at: Record, variables: Records, states: Records, trail: Ints, x: int, reason: int
) -> bool:
    """Remove a state that is still possible. Returns whether its variable has another."""
    state = states[x]
    variable = variables[state.variable]
    state.removed_at, state.level, state.reason = at.trail, at.level, reason
    trail[at.trail] = x
    at.trail += 1
    variable.left -= 1
    if variable.left == 1:
        value = variable.first
        while states[value].removed_at != NONE:
            value += 1
        variable.fixed_at, variable.value = state.removed_at, value
    return bool(variable.left > 0)


@inlined
def fix(at: Record, variables: Records, states: Records, trail: Ints, x: int, reason: int) -> None:
    """Remove all states of a variable but x, which is possible."""
    variable = variables[states[x].variable]
    at.work += 2 * variable.states
    for other in range(variable.first, variable.first + variable.states):
        if other != x and states[other].removed_at == NONE:
            remove(at, variables, states, trail, other, reason)


@inlined
def restore(at: Record, variables: Records, states: Records, trail: Ints, height: int) -> None:
    for i in range(height, at.trail):
        state = states[trail[i]]
        state.removed_at = NONE
        variable = variables[state.variable]
        variable.left += 1
        variable.fixed_at = NONE
    at.trail = at.propagated = height
