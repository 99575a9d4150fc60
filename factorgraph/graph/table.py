"""Numbers over the states of named variables, and their algebra."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from factorgraph._pickling import Picklable
from factorgraph.errors import (
    EvidenceError,
    ModelError,
    TooExpensive,
    UnknownKey,
)
from factorgraph.graph.table_input import MAX_SCOPE, as_floats, is_number, numbers_at
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import FUNCTION, as_mapping, is_hashable, listing, plain, suggestion
from factorgraph.util.formatting import MOST_SHOWN, columns
from factorgraph.util.labels import HELPER, Label, Name, States
from factorgraph.util.missing import is_missing, mind_lost_states
from factorgraph.util.pandas_index import as_index, as_multi_index
from factorgraph.util.table_labels import carried, check_labels

T = TypeVar("T", bound="Table")

MAX_CELLS = 2**28  # of a product: 2 GiB

_FLOAT = np.finfo(np.float64)


class Table(Picklable):
    """Numbers over the states of some variables: `t["yes"]`, `t["yes", "no"]`, `np.asarray(t)`.

    `a * b` and `a / b` align two Tables by name and by label, and take Python numbers too. With
    anything of NumPy's, a Table is just its array. No operation changes a Table.

    Iterating gives its numbers, and `float(t)` is the one number of a Table without variables.
    0 / 0 is 0. Anything else divided by 0 raises ModelError, and so does a negative number.
    """

    __slots__ = ("_logs", "_scope", "_states", "_values")

    def __init__(
        self,
        scope: tuple[Name, ...],
        states: tuple[States, ...],
        values: Floats,
        logs: Floats | None = None,
    ) -> None:
        """It has `logs` too if some entries are too small for floats, since those may yet count."""
        self._logs = logs
        self._scope = scope
        self._states = states
        self._values = values

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._scope, self._states, self._values, self._logs

    # ---- reading

    @property
    def scope(self) -> tuple[Name, ...]:
        """The variable of each axis."""
        return self._scope

    @property
    def states(self) -> tuple[tuple[Label, ...], ...]:
        """The labels along each axis."""
        return tuple(each.labels for each in self._states)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states along each axis."""
        return self._values.shape

    def keys(self) -> Iterator[Label]:
        """The labels; over several variables, each tuple of labels."""
        return iter(self.states[0]) if len(self._scope) == 1 else itertools.product(*self.states)

    def items(self) -> Iterator[tuple[Label, float]]:
        """Each key with its number."""
        return zip(self.keys(), map(float, self._values.ravel()), strict=True)

    def __contains__(self, key: object) -> bool:
        return any(key == each for each in self.keys())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Table hands out copies only")
        return self._values.copy()

    def __getitem__(self, key: Any) -> float:
        labels = (key,) if len(self._scope) == 1 else key
        if not isinstance(labels, tuple) or len(labels) != len(self._scope):
            raise UnknownKey(f"give one label for each of {list(self._scope)}, not {key!r}")
        axes = zip(self._states, labels, self._scope, strict=True)
        return float(
            self._values[tuple(s.find(label, name, UnknownKey) for s, label, name in axes)]
        )

    def __iter__(self) -> Iterator[Any]:
        yield from self._values.tolist()

    def __len__(self) -> int:
        return len(self._values)

    def __float__(self) -> float:
        if self._scope:
            raise TypeError(
                f"a Table over {listing(self._scope)} is no single number; sum them out"
            )
        return float(self._values)

    def to_pandas(self) -> Any:
        """A Series indexed by the labels, with a level for each variable."""
        import pandas as pd

        if len(self._scope) > 1:
            codes = np.unravel_index(np.arange(self._values.size), self.shape)
            index = as_multi_index(self.states, codes, self._scope)
        else:
            index = as_index(list(self.keys()), *self._scope)
        return pd.Series(self._values.flatten(), index, name=heading_of(self))

    # ---- algebra

    def __mul__(self, other: Table | float) -> Table:
        return _combined(self, other)

    def __rmul__(self, other: float) -> Table:
        return _combined(other, self)

    def __truediv__(self, other: Table | float) -> Table:
        """0 / 0 is 0, as in Hugin's update. Anything else over 0 is an error."""
        return _combined(self, other, divides=True)

    def __rtruediv__(self, other: float) -> Table:
        return _combined(other, self, divides=True)

    def sum_out(self, names: Name | Iterable[Name]) -> Table:
        """The sum over the states of one variable, or of each in a list."""
        axes = self._axes(names)
        with np.errstate(over="ignore"):
            sums = self._values.sum(axes)
        if self._logs is None and (sums < np.inf).all():
            return self._without(axes, sums)
        return _from_logs(self._without(axes, np.logaddexp.reduce(self._as_logs()._values, axes)))

    def max_out(self, names: Name | Iterable[Name]) -> Self:
        """The maximum over the states of one variable, or of each in a list."""
        if self._logs is not None:
            return _from_logs(self._as_logs().max_out(names))
        axes = self._axes(names)
        return self._without(axes, self._values.max(axes))

    def reduce(self, evidence: Mapping[Any, Label]) -> Self:
        """The slice at the observed labels. Evidence on other variables changes nothing."""
        if self._logs is not None:
            return _from_logs(self._as_logs().reduce(evidence))
        observed = as_mapping(evidence, "evidence", EvidenceError)
        axes = [self._axis(name) for name in self._scope if name in observed]
        index: list[Any] = [slice(None)] * len(self._scope)
        for axis in axes:
            name = self._scope[axis]
            label, states = observed[name], self._states[axis]
            if not is_missing(label) or label in states.index:
                index[axis] = states.find(label, name, EvidenceError)
            elif label is not None:
                mind_lost_states(name, states.labels)
        gone = [axis for axis in axes if index[axis] != slice(None)]
        return self._without(gone, self._values[tuple(index)].copy())

    def normalize(self) -> Table:
        """Scaled so that its entries sum to 1."""
        largest = self._values.max()
        if not 0 < largest < np.inf:
            cause = "all its entries are 0" if largest == 0 else "some entries are infinite"
            raise ModelError(f"the table can't be normalized: {cause}")
        shares = self._values / largest  # first, since the plain sum could overflow
        values = shares / shares.sum()
        if self._logs is None and values.min(where=self._values > 0, initial=1) >= _FLOAT.tiny:
            return self._without((), values)
        return self / float(largest) / float(shares.sum())  # This keeps the entries that vanish.

    def argmax(self) -> dict[Name, Label]:
        """Name -> label at the largest entry; the first such, if several tie."""
        cell = np.unravel_index(self._values.argmax(), self.shape)
        axes = zip(self._scope, self.states, cell, strict=True)
        return {name: labels[state] for name, labels, state in axes}

    def expectation(self, function: Callable[..., float] | None = None) -> float:
        """The mean of the labels, or of `function(label)`, with the entries as weights.

        Over several variables it needs a function, which takes a label of each.
        """
        shares, numbers = self._moment_terms(function)
        return float(shares @ numbers)

    def variance(self, function: Callable[..., float] | None = None) -> float:
        """The mean squared distance from the `expectation`."""
        shares, numbers = self._moment_terms(function)
        numbers = numbers - numbers[shares.argmax()]  # A large mean would round the distances.
        return float(shares @ (numbers - shares @ numbers) ** 2)

    def _moment_terms(self, function: Callable[..., float] | None) -> tuple[Floats, Floats]:
        """The probability and the number of each cell that has weight. No other is looked at."""
        FUNCTION.or_none().check(function=function)
        if function is None and len(self._scope) != 1:
            raise ModelError(
                f"a table over {len(self._scope)} variables has no one number to average; give a "
                "function of their labels, or sum all but one out"
            )
        shares = self.normalize()._values.ravel()
        cells = itertools.compress(itertools.product(*self.states), shares.tolist())
        if function is None:
            return shares[shares > 0], as_floats([_as_number(label) for (label,) in cells])
        return shares[shares > 0], numbers_at(function, cells)

    def _as_logs(self) -> Self:
        """A Table whose values are our logs, for the operations that only move or pick entries."""
        with np.errstate(divide="ignore"):
            return self._without((), np.log(self._values) if self._logs is None else self._logs)

    def _axis(self, name: Any) -> int:
        if not is_hashable(name) or name not in self._scope:
            raise ModelError(
                f"the table has no variable {plain(name)!r}; its scope is [{listing(self._scope)}]"
                + suggestion(name, self._scope)
            )
        if name == HELPER:
            raise ModelError("the helpers of constraints have no names to go by; see expanded()")
        return self._scope.index(name)

    def _axes(self, names: Any) -> tuple[int, ...]:
        """A tuple may be one name or several, so the scope decides."""
        several = np.iterable(names) and not isinstance(names, str)
        if isinstance(names, tuple):
            several = all(name in self._scope for name in names)
            if several and names in self._scope:
                raise ModelError(f"{names!r} could be one variable or several; write a list")
        return tuple({self._axis(name) for name in (names if several else [names])})

    def _without(self, axes: Iterable[int], values: Any) -> Self:
        """A Table of these values, over all our variables but those at `axes`."""
        kept = sorted({*range(len(self._scope))}.difference(axes))
        scope = tuple(self._scope[axis] for axis in kept)
        return type(self)(scope, tuple(self._states[axis] for axis in kept), np.asarray(values))

    def _broadcast(
        self, other: Table
    ) -> tuple[tuple[Name, ...], tuple[States, ...], Floats, Floats]:
        """Our variables and then those that only the other has, and both tables' values on them."""
        shared = [other._axis(name) for name in other._scope if name in (*self._scope, HELPER)]
        extra = other._without(shared, ())
        scope, states = self._scope + extra._scope, self._states + extra._states
        cells = math.prod(each.size for each in states)
        if cells > MAX_CELLS or len(scope) > MAX_SCOPE:
            raise TooExpensive(
                f"the result would have {cells:,} cells over {len(scope)} variables, past the "
                f"limit of {MAX_CELLS:,} cells or {MAX_SCOPE} variables; sum some out first"
            )
        ours = self._values.reshape(self.shape + (1,) * len(extra._scope))
        return scope, states, ours, other._aligned(scope, states)

    def _aligned(self, scope: tuple[Name, ...], states: tuple[States, ...]) -> Floats:
        """Our values with an axis for each variable of a wider scope, and its order of labels.

        A table over (b, a) of shape (3, 2), aligned with (a, b, c), has the shape (2, 3, 1).
        """
        values = self._values
        places = [scope.index(name) for name in self._scope]
        for axis, place in enumerate(places):
            ours, wanted = self._states[axis], states[place]
            if ours is not wanted and ours.labels != wanted.labels:
                if ours.index.keys() != wanted.index.keys():
                    raise ModelError(
                        f"{scope[place]!r} has the states {listing(wanted.labels)} in one table, "
                        f"but {listing(ours.labels)} in the other"
                    )
                values = values.take([ours.index[label] for label in wanted.labels], axis)
        shape = [states[place].size if place in places else 1 for place in range(len(scope))]
        return values.transpose(sorted(range(len(places)), key=places.__getitem__)).reshape(shape)

    # ---- showing

    def __repr__(self) -> str:
        cells = zip(itertools.product(*self.states), self._values.ravel(), strict=True)
        rows = [[*labels, f"{p:.6g}"] for labels, p in itertools.islice(cells, MOST_SHOWN)]
        rest = self._values.size - len(rows)
        more = f"\n... {rest:,} more" if rest else ""
        return columns([[*self._scope, heading_of(self)], *rows]) + more

    def _repr_html_(self) -> str:
        from factorgraph.display.html import table_html

        return table_html(self)


def _as_number(label: Label) -> Any:
    if not is_number(label):
        raise ModelError(f"the label {label!r:.60} is no number; give a function of the labels")
    return label


def is_distribution(table: Table) -> bool:
    return bool(table._values.max() < 2 and abs(table._values.sum() - 1) < 1e-4)


def heading_of(table: Table) -> str:
    """What its numbers are called."""
    return "p" if is_distribution(table) else "value"


def full_scale(table: Table) -> float:
    """The number that a full bar stands for."""
    return 1.0 if is_distribution(table) else float(table._values.max())


def potentials(
    scope: tuple[Name, ...], states: tuple[States, ...], logs: Floats, factor: object
) -> Table:
    """A factor's Table, from its logs."""
    return _from_logs(Table(scope, states, logs), factor)


def _from_logs(logs: T, what: object = "the result") -> T:
    """The exponentials of its values. Those far below the largest may read as 0."""
    with np.errstate(over="ignore", under="ignore"):
        values = np.asarray(np.exp(logs._values))
    is_lost = (values < _FLOAT.tiny) & (logs._values > -np.inf)
    if values.max() == np.inf or (is_lost.any() and values.max() < _FLOAT.tiny / _FLOAT.eps):
        raise ModelError(
            f"the entries of {what} {'overflow' if values.max() == np.inf else 'vanish'} as "
            "floats; rescale or normalize() the tables first, or work with logs, as "
            "factor.log_table has them"
        )
    return type(logs)(logs._scope, logs._states, values, logs._values if is_lost.any() else None)


def _combined(left: Any, right: Any, *, divides: bool = False) -> Table:
    a, b = _as_table(left), _as_table(right)
    if a is None or b is None:
        table, other = (right, left) if a is None else (left, right)
        for axes in carried(other, 1):  # pandas would go by position
            for axis, labels in zip(axes[::-1], table.states[::-1], strict=False):
                check_labels(axis.labels, labels, "the other operand's labels")
        return NotImplemented  # type: ignore[no-any-return]
    scope, states, x, y = a._broadcast(b)
    with np.errstate(all="ignore"):
        values = np.asarray(np.where(x == 0, 0.0, x / y) if divides else x * y)
    is_held = (values < np.inf) & ((values >= _FLOAT.tiny) | (x == 0) | (y == 0))
    if a._logs is None and b._logs is None and is_held.all():
        return Table(scope, states, values)
    _, _, x, y = a._as_logs()._broadcast(b._as_logs())
    if divides:
        if ((x > -np.inf) & (y == -np.inf)).any():
            raise ModelError("an entry that is not 0 would be divided by 0; only 0 / 0 is defined")
        y = -np.where(x > -np.inf, y, 0.0)
    with np.errstate(over="ignore"):
        return _from_logs(Table(scope, states, np.asarray(x + y)))


def _as_table(operand: Any) -> Table | None:
    """None for what is left to its own operator, as NumPy's arrays and scalars are."""
    if isinstance(operand, Table):
        return operand
    if not isinstance(operand, Real) or isinstance(operand, np.generic):
        return None
    if operand < 0 or not operand <= float(_FLOAT.max):
        raise ModelError(f"a Table holds finite numbers from 0 up, so it can't take {operand!r}")
    return Table((), (), np.array(float(operand)))
