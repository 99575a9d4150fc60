"""Noisy-MAX: each parent causes some level by itself, and the child takes the highest.

Díez (1993), "Parameter adjustment in Bayes networks: the generalized noisy OR-gate". The chain is
that of Heckerman (1993), "Causal independence for knowledge acquisition and inference". It only
adds, so unlike differences of cumulative products it keeps the digits of a tiny probability.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from factorgraph._pickling import Picklable
from factorgraph.errors import ModelError
from factorgraph.graph.decompositions import Decomposition, Piece, check_entries
from factorgraph.graph.kinds.base import Bound, Kind, Recipe, check_length, farthest_from_one
from factorgraph.graph.table_input import as_floats, by_position
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats, Ints, offsets
from factorgraph.util.checks import Blame, is_in_order
from factorgraph.util.labels import Label
from factorgraph.util.magnitudes import PRINTED

_CERTAIN = 40.0  # 1 - exp(-40) is 1


class NoisyMax(Recipe, Picklable):
    """A conditional table whose child has graded states, on the scope (*parents, child).

    Args:
        tables: for each parent, (its states, the child's states): the distribution of the child
            if that parent, in that state, were the only cause.
        leak: the distribution of the child if no parent has any effect. By default it is absent.
        absent: the child's lowest level, which is its first state or its last. It is the first if
            every table starts with the row (1, 0, ..., 0), and the last if every one ends in
            (0, ..., 0, 1), as GeNIe's do. If both or neither hold, it must be named.
    """

    def __init__(
        self, tables: Iterable[ArrayLike], leak: ArrayLike | None = None, *, absent: Label = None
    ) -> None:
        if not is_in_order(tables):
            raise ModelError("a noisy-MAX takes a list of tables, one for each parent")
        for i, table in enumerate(tables := list(tables)):
            _distributions(table, 2, f"table {i} of a noisy-MAX")
        if leak is not None:
            _distributions(leak, 1, "the leak of a noisy-MAX")
        self._tables, self._leak, self._absent = copy.deepcopy((tables, leak, absent))

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._tables, self._leak, self._absent

    def _set_pickled_fields(self, *fields: Any) -> None:
        self._tables, self._leak, self._absent = fields

    def __repr__(self) -> str:
        return f"NoisyMax({len(self._tables)} parents)"

    def _kind_on(self, variables: VariableStore, scope: Sequence[int]) -> Kind:
        if len(scope) != len(self._tables) + 1:
            raise ModelError(
                f"a noisy-MAX with {len(self._tables)} tables needs as many parents and then the "
                f"child, not {len(scope)} variables"
            )
        *parents, child = scope
        tables = [
            _fitted(table, variables, [v, child], f"the table for {variables.names[v]!r}")
            for table, v in zip(self._tables, parents, strict=True)
        ]
        leak = None if self._leak is None else _fitted(self._leak, variables, [child], "the leak")
        levels = np.arange(variables.states[child].size)
        if self._runs_down(variables, child, tables, leak):
            levels = levels[::-1].copy()
        rows = np.vstack([*tables, np.eye(1, len(levels), levels[0]) if leak is None else leak])
        shape = tuple(variables.states[v].size for v in scope)
        return NoisyMaxKind(shape, rows.ravel(), levels)

    def _runs_down(
        self, variables: VariableStore, child: int, tables: list[Floats], leak: Floats | None
    ) -> bool:
        """Whether the child's last state is the lowest."""
        name, states = variables.names[child], variables.states[child]
        if self._absent is not None:
            lowest = states.find(self._absent, name)
            if lowest not in (0, states.size - 1):
                raise ModelError(f"absent= must be the first or the last state of {name!r}")
            return lowest > 0
        up = not any(table[0, 1:].any() for table in tables)
        down = not any(table[-1, :-1].any() for table in tables)
        if up != down:
            return down
        if states.size > 1 and len(tables) + (leak is not None) != 1:  # One cause has no rival.
            raise ModelError(
                f"the tables of this noisy-MAX don't show whether {states.labels[0]!r} or "
                f"{states.labels[-1]!r} is the lowest level of {name!r}; say which with absent="
            )
        return False


def _distributions(values: Any, ndim: int, what: str) -> None:
    with Blame(lambda: what):
        array = as_floats(values)
        if array.ndim != ndim or not array.size:
            shape = "(the parent's states, the child's states)" if ndim == 2 else "(states,)"
            raise ModelError(f"it must have the shape {shape}, not {array.shape}")
        _check_rows(array)


def _check_rows(rows: Floats) -> None:
    if (wrong := ~((rows >= 0) & (rows <= 1 + PRINTED))).any():
        raise ModelError(f"{rows[wrong][0]:g} is no probability between 0 and 1")
    if abs((total := farthest_from_one(np.atleast_1d(rows.sum(axis=-1)))) - 1) > PRINTED:
        raise ModelError(f"a row sums to {total:.9g}, not to 1")


def _fitted(table: Any, variables: VariableStore, scope: list[int], what: str) -> Floats:
    shape = tuple(variables.states[v].size for v in scope)
    if np.shape(table) != shape:
        raise ModelError(f"{what} of this noisy-MAX has the shape {np.shape(table)}, not {shape}")
    return by_position(table, variables, scope)


class Graded(Kind):
    """What noisy-OR and noisy-MAX share. `levels` lists the child's states from the lowest up."""

    is_conditional = True
    KNOBS = 1e-3, 30.0

    levels: Ints

    def _steps(self) -> Floats:
        """[cause, the child so far, the child with that cause], as logs.

        The causes are each state of each parent, and then the leak.
        """
        raise NotImplementedError

    def decomposed(self, order: Ints) -> Decomposition:
        """A helper before each parent has the child's state so far. The first has the leak's."""
        child, size = len(self.shape) - 1, self.shape[-1]
        if child < 2:
            return Decomposition.whole()
        steps, scopes = self._steps(), np.empty((child, 3), np.int64)
        scopes[:, 0] = parents = order[order != child]
        scopes[:, 1] = helpers = np.arange(child + 1, 2 * child + 1)
        scopes[:-1, 2], scopes[-1, 2] = helpers[1:], child
        starts = offsets(np.array(self.shape))[parents] * size**2
        leak = Piece([child + 1], steps[-1, self.levels[0]])
        return Decomposition([size] * child, [leak, Piece(scopes, steps.ravel(), None, starts)])

    def keeps_maxima(self, observed: Ints) -> bool:
        """A child at its lowest level leaves all helpers at theirs."""
        return len(self.shape) < 3 or bool(observed[-1] == self.levels[0])

    def upper_bound(self, knob: float) -> Bound:
        """With t = -log p(no cause has any effect), the lowest level has the log weight -t.

        Any other has at most log(1 - exp(-t)). That is concave, so it lies below its tangent at
        t = knob. And t is a sum with a term for each cause.
        """
        child, terms, slope = len(self.shape) - 1, self._effects(), 1 / np.expm1(knob)
        rows = (slope * np.minimum(terms, _CERTAIN))[:, None].repeat(self.shape[-1], axis=1)
        rows[-1] += np.log(-np.expm1(-knob)) - slope * knob
        rows[:, self.levels[0]] = -terms
        *tables, leak = np.split(rows, np.cumsum(self.shape[:-1]))
        return [([child], leak[0]), *(([axis, child], table) for axis, table in enumerate(tables))]

    def knob_for(self, cell: Ints) -> float:
        causes = offsets(np.array(self.shape[:-1])) + np.append(cell[:-1], 0)
        return float(self._effects()[causes].sum())

    def _effects(self) -> Floats:
        return -self._steps()[:, self.levels[0], self.levels[0]]


def _after(so_far: Floats, step: Floats, state: Ints) -> Floats:
    """The child's distribution, on the last axis, once one more parent has had its effect."""
    total: Floats = so_far[..., :1] + step[state, 0]
    for before in range(1, step.shape[1]):
        total = np.logaddexp(total, so_far[..., before, None] + step[state, before])
    return total


class NoisyMaxKind(Graded):
    """`causes` has the child's distribution for each cause, which is scaled to sum to 1."""

    name = "noisy-MAX"
    FIELDS: ClassVar = {"causes": float, "levels": int}

    def __init__(self, shape: tuple[int, ...], causes: Floats, levels: Ints) -> None:
        super().__init__(shape, causes=causes, levels=levels)
        if not shape or not np.array_equal(np.sort(levels), np.arange(shape[-1])):
            raise ModelError("levels must list each of the child's states once")
        check_length(causes, (sum(shape[:-1]) + 1) * shape[-1], "causes")
        self._rows, self.levels = causes.reshape(-1, shape[-1]), levels
        _check_rows(self._rows)

    def _steps(self) -> Floats:
        """A level stays if the cause gives no higher one, and else rises to what it gives."""
        rank = self.levels.argsort()
        check_entries("its decomposition", self._rows.size * len(rank))
        with np.errstate(divide="ignore"):
            causes = np.log(self._rows / self._rows.sum(axis=1, keepdims=True))
        no_higher = np.logaddexp.accumulate(causes.take(self.levels, axis=1), axis=1)
        steps = np.where(rank[:, None] < rank, causes[:, None, :], -np.inf)
        steps.reshape(len(steps), -1)[:, :: len(rank) + 1] = no_higher.take(rank, axis=1)
        return steps

    def log_values(self, states: Sequence[Ints]) -> Floats:
        *steps, leak = np.split(self._steps(), np.cumsum(self.shape[:-1], dtype=int))
        so_far = leak[0, self.levels[0]]
        for step, state in zip(steps, states, strict=False):
            so_far = _after(so_far, step, state)
        picked = np.arange(self.shape[-1]) == np.expand_dims(states[-1], -1)
        logs: Floats = np.where(picked, so_far, -np.inf).max(axis=-1)
        return logs

    def reordered(self, states: Sequence[Ints]) -> Self:
        *tables, leak = np.split(self._rows, np.cumsum(self.shape[:-1]))
        rows = np.vstack([*(table[old] for table, old in zip(tables, states, strict=False)), leak])
        child = states[-1]
        return type(self)(self.shape, rows[:, child].ravel(), child.argsort()[self.levels])
