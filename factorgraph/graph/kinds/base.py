"""What a kind of factor is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.decompositions import Decomposition
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.formatting import show_count

MAX_TABLE_CELLS = 2**24
"""Of a table that is worked out for a user or for a file."""

Bound = list[tuple[list[int], Floats]]
"""Small log tables to add up, each with its axes."""


class Kind:
    """A factor's numbers in a form of their own, on axes of this `shape`. It never changes.

    The constructor takes the shape and then the `FIELDS` by name, each a flat array, which is how
    JSON and pickles store it. It raises ModelError for any that make no sense.
    """

    name: ClassVar[str]
    FIELDS: ClassVar[dict[str, type]]
    """Name -> int or float; or str, for one text."""
    is_constraint: ClassVar[bool] = False
    is_conditional: ClassVar[bool] = False
    """Whether it counts as a distribution of its last variable given the others, unchecked."""

    def __init__(self, shape: tuple[int, ...], **fields: NDArray[Any]) -> None:
        self.shape, self.fields = shape, fields

    def log_values(self, states: Sequence[Ints]) -> Floats:
        """The log-potentials at these states of its axes, which broadcast together."""
        raise NotImplementedError

    def decomposed(self, order: Ints) -> Decomposition:
        """Small tables on its axes and on helpers, whose product sums to it over the helpers.

        `order` lists the axes as the graph lists their variables. Chains that all follow it stay
        narrow where they share variables.
        """
        raise NotImplementedError

    def reordered(self, states: Sequence[Ints]) -> Self:
        """The same factor, where state i of axis a is what `states[a][i]` was."""
        raise NotImplementedError

    def keeps_maxima(self, observed: Ints) -> bool:
        """Whether one state of the helpers carries all the weight of each cell.

        Then a maximum over them equals their sum. `observed` has a state or -1 for each axis.
        """
        return True

    # Only a kind that may not keep maxima needs these three.

    KNOBS: ClassVar[tuple[float, float]]
    """The least and the greatest knob worth trying. Both are positive."""

    def upper_bound(self, knob: float) -> Bound:
        """One of a family of bounds, none of which is less than the factor anywhere."""
        raise NotImplementedError

    def knob_for(self, cell: Ints) -> float:
        """The knob whose bound is closest at this cell."""
        raise NotImplementedError

    def worst_row(self, axis: int) -> float:
        """Of its sums along this axis, the one that is farthest from 1."""
        return 1.0 if self.is_conditional and axis == len(self.shape) - 1 else self._worst_row(axis)

    def _worst_row(self, axis: int) -> float:
        return worst_row(self.table(), axis) if self.has_table else math.inf

    @property
    def caption(self) -> str:
        """What it demands, if it is a constraint."""
        return self.name

    @property
    def stored(self) -> Floats:
        """What stands for it among the graph's values."""
        return np.zeros(1)

    @property
    def has_table(self) -> bool:
        return len(self.shape) <= MAX_SCOPE and math.prod(self.shape) <= MAX_TABLE_CELLS

    def table(self) -> Floats:
        """Its dense log table, if that is not too large."""
        if not self.has_table:
            raise TooExpensive(
                too_large(f"this {self.caption} factor", self.shape, MAX_TABLE_CELLS)
            )
        return self.table_given(np.full(len(self.shape), -1))

    def table_given(self, observed: Ints) -> Floats:
        """Its dense log table on the axes whose observed state is -1."""
        shape = np.array(self.shape)[observed < 0].tolist()
        grid = iter(np.indices(shape, sparse=True))
        states = [next(grid) if state < 0 else state for state in observed]
        return np.broadcast_to(self.log_values(states), shape).copy()

    def fingerprint(self) -> tuple[Any, ...]:
        """Equal for kinds with the same numbers."""
        return self.name, self.shape, *(field.tobytes() for field in self.fields.values())

    @cached_property
    def checksum(self) -> int:
        return hash(self.fingerprint())


class Recipe:
    """What a user gives in place of a table. It becomes a kind once its variables are known."""

    def _kind_on(self, variables: VariableStore, scope: Sequence[int]) -> Kind:
        raise NotImplementedError


def is_recipe(table: Any) -> bool:
    """A noisy-OR from an old pickle may be one too, though it is a tuple with no base class."""
    return hasattr(type(table), "_kind_on")


def kind_on(recipe: Recipe, variables: VariableStore, scope: Sequence[int]) -> Kind:
    return recipe._kind_on(variables, scope)


def worst_row(log_table: Floats, axis: int) -> float:
    with np.errstate(over="ignore"):
        return farthest_from_one(np.exp(log_table).sum(axis).ravel())


def farthest_from_one(sums: Floats) -> float:
    return float(sums[np.abs(sums - 1).argmax()])


def count_cells(shape: Sequence[int]) -> float:
    return float(min(math.prod(shape), 10**300))


def too_large(what: str, shape: Sequence[int], most: float) -> str:
    if count_cells(shape) <= most:
        return f"{what} has {len(shape):,} variables, and a table at most {MAX_SCOPE} axes"
    return (
        f"{what} would be a table of {show_count(count_cells(shape))} cells, past the limit of "
        f"{show_count(most)}"
    )


def check_length(field: NDArray[Any], length: int, what: str) -> None:
    if len(field) != length:
        raise ModelError(f"{what} must have {length:,} entries, not {len(field):,}")
