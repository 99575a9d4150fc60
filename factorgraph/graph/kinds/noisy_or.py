"""Noisy-OR: each parent that is on turns the child on, by itself, with some probability.

Pearl (1988), Probabilistic Reasoning in Intelligent Systems, section 4.3.2.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from factorgraph._pickling import Picklable
from factorgraph.errors import ModelError
from factorgraph.graph.kinds.base import Kind, Recipe, check_length
from factorgraph.graph.kinds.noisy_max import Graded
from factorgraph.graph.table_input import numbers
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import is_hashable, listing, suggestion
from factorgraph.util.labels import Label, Name, States
from factorgraph.util.table_labels import check_labels, labels_along

_NO_EFFECT = np.array([[0, -np.inf], [-np.inf, 0]])


class NoisyOr(Recipe, Picklable):
    """p(child off) = (1 - leak) prod_{i on} (1 - strengths[i]), on the scope (*parents, child).

    All have two states. `state` is the label that means on, or a dict with one for each variable;
    it may be left out for the states 0 and 1, or False and True.
    """

    def __init__(self, strengths: ArrayLike, leak: float = 0.0, state: Label = None) -> None:
        chances, floor = numbers(strengths, "strengths"), numbers(leak, "leak")
        if chances.ndim != 1 or floor.ndim != 0:
            raise ModelError("a noisy-OR takes a list of strengths, one per parent, and one leak")
        _check_chances(chances, float(floor))
        # A Series is kept as it is, since its labels wait for the parents.
        self._strengths = copy.deepcopy(strengths) if labels_along(strengths, -1, "") else chances
        self._leak, self._state = float(floor), dict(state) if isinstance(state, Mapping) else state

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._strengths, self._leak, self._state

    def __repr__(self) -> str:
        strengths = listing(np.asarray(self._strengths).tolist())
        return f"NoisyOr([{strengths}], leak={self._leak!r}, state={self._state!r})"

    def _kind_on(self, variables: VariableStore, scope: Sequence[int]) -> Kind:
        names, strengths = variables.named(scope), np.array(self._strengths, np.float64)
        if not names:
            raise ModelError("a noisy-OR needs a child")
        if isinstance(self._state, Mapping):
            _check_names(self._state, variables)
        if len(strengths) != len(names) - 1:
            raise ModelError(
                f"{names[-1]!r} has {len(names) - 1} parents but {len(strengths)} strengths"
            )
        for what, labels in labels_along(self._strengths, -1, f"the strengths for {names[-1]!r}"):
            check_labels(labels, names[:-1], what)
        on = [_on(variables.states[v], variables.names[v], self._state) for v in scope]
        return NoisyOrKind((2,) * len(scope), strengths, np.array([self._leak]), np.array(on))


def _check_names(state: Mapping[Any, Label], variables: VariableStore) -> None:
    for name in state:
        if name not in variables.index:
            hint = suggestion(name, variables.index)
            raise ModelError(f"the state= of a noisy-OR names {name!r}, which is no variable{hint}")


def _check_chances(strengths: Floats, leak: float) -> None:
    for i, chance in enumerate([*strengths.tolist(), leak]):
        if not 0 <= chance <= 1:
            what = "the leak" if i == len(strengths) else f"the strength at index {i}"
            raise ModelError(
                "the strengths and the leak of a noisy-OR must be between 0 and 1, but "
                f"{what} is {chance:g}"
            )


def _on(states: States, name: Name, state: Any) -> int:
    label = state.get(name) if isinstance(state, Mapping) else state
    if label is None and states.index.keys() == {0, 1}:
        label = 1
    if states.size != 2 or not is_hashable(label) or label not in states.index:
        raise ModelError(
            f"a noisy-OR needs two states, and state= to name the one that means on, but "
            f"{name!r} has [{listing(states.labels)}] and state is {label!r}"
        )
    return states.index[label]


class NoisyOrKind(Graded):
    """`on` has the state that means on, for each parent and then for the child."""

    name = "noisy-OR"
    FIELDS: ClassVar = {"strengths": float, "leak": float, "on": int}

    def __init__(self, shape: tuple[int, ...], strengths: Floats, leak: Floats, on: Ints) -> None:
        super().__init__(shape, strengths=strengths, leak=leak, on=on)
        check_length(leak, 1, "leak")
        check_length(on, len(strengths) + 1, "on")
        if shape != (2,) * len(on) or not {*on.tolist()} <= {0, 1}:
            raise ModelError("a noisy-OR has a strength for each parent, and two states throughout")
        _check_chances(strengths, float(leak[0]))
        self._chances, self._on = np.concatenate([strengths, leak]), on
        self.levels = np.array([1 - on[-1], on[-1]])

    def _steps(self) -> Floats:
        off, on = self.levels.tolist()
        fires = np.arange(0, 2 * len(self._on), 2) + self._on
        fires[-1] -= on  # the leak has a single row
        steps = np.empty((2 * len(self._on) - 1, 2, 2))
        steps[:] = _NO_EFFECT
        with np.errstate(divide="ignore"):
            steps[fires, off, off], steps[fires, off, on] = (
                np.log1p(-self._chances),
                np.log(self._chances),
            )
        return steps

    def log_values(self, states: Sequence[Ints]) -> Floats:
        """With log1p and expm1, so that a tiny chance of being on keeps its digits."""
        with np.errstate(divide="ignore"):
            *spared, log_off = np.log1p(-self._chances)
            for state, on, term in zip(states, self._on, spared, strict=False):
                log_off = log_off + np.where(state == on, term, 0.0)
            log_on = np.log(-np.expm1(log_off))
        logs: Floats = np.where(states[-1] == self._on[-1], log_on, log_off)
        return logs

    def reordered(self, states: Sequence[Ints]) -> Self:
        on = np.array([old.argsort()[s] for old, s in zip(states, self._on, strict=True)])
        return type(self)(self.shape, self.fields["strengths"], self.fields["leak"], on)
