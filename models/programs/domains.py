"""The labels that a program's values can take, and what a function makes of them."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.table_input import MAX_FUNCTION_CELLS, MAX_SCOPE
from factorgraph.util.arrays import Ints
from factorgraph.util.checks import is_hashable, plain
from factorgraph.util.labels import Label, States, as_states
from factorgraph.util.relations import ranks

MOST_STATES = 1_000_000
UNDEFINED = "(undefined)"
"""The extra state of a value that has no label for some states of its inputs, which can't occur."""

_FEWEST_IN_NUMPY = 100  # calls; for fewer, Python is faster
_LARGEST_IN_NUMPY = 2**31  # so that no product overflows
_ON_ARRAYS_TOO = ("add", "sub", "mul", "floordiv", "mod", "eq", "ne", "lt", "le", "gt", "ge")
_UFUNCS: dict[Any, Any] = {max: np.maximum, min: np.minimum}
_UFUNCS |= {op: op for op in operator.attrgetter(*_ON_ARRAYS_TOO)(operator)}


class Domain:
    """Some labels, and after them the state `UNDEFINED` if it `is_partial`."""

    def __init__(self, labels: Sequence[Label], is_partial: bool = False) -> None:
        check_states(len(labels))
        self.labels, self.is_partial = tuple(labels), is_partial
        self.size = len(labels) + is_partial

    @cached_property
    def states(self) -> States:
        return as_states(self.labels + (UNDEFINED,) * self.is_partial, "a value")

    @cached_property
    def key(self) -> tuple[Any, ...]:
        """Equal only if no function could tell the labels apart, as it can 1 from True."""
        types = {*map(type, self.labels)}
        is_plain = len(types) == 1 and types <= {bool, int, str}
        return self.labels, self.is_partial, types.pop() if is_plain else repr(self.labels)

    @cached_property
    def has_floats(self) -> bool:
        return float in map(type, self.labels)

    @cached_property
    def objects(self) -> Any:
        return np.fromiter(self.labels, object, len(self.labels))

    @cached_property
    def integers(self) -> Ints | None:
        """The labels, if NumPy's arithmetic on them is the same as Python's."""
        if self.key[-1] is int and max(map(abs, self.labels)) < _LARGEST_IN_NUMPY:
            return np.array(self.labels, np.int64)
        return None


class Domains:
    """Values with the same labels share one Domain, by which their earlier tables are found."""

    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], Domain] = {}

    def shared(self, domain: Domain) -> Domain:
        return self._known.setdefault(domain.key, domain)


def check_states(count: int) -> None:
    if count > MOST_STATES:
        raise TooExpensive(f"a value may have at most {MOST_STATES:,} states, and this has more")


def check_labels(labels: Iterable[Any]) -> None:
    for odd in itertools.filterfalse(is_hashable, labels):
        raise ModelError(
            f"{odd!r:.60} can't be a label. A number, a str or a tuple of those can, but no list "
            "or random value; for a tuple of values, use m.apply(lambda *labels: labels, a, b)"
        )


class Node(NamedTuple):
    """A variable of the graph, with the id of its table. Nodes sort in the order they were made."""

    number: int
    factor: int
    domain: Domain


class Calls:
    """A function's results in the cells of a table of this `shape`.

    Each argument is a Domain, with its state in each cell as an array that broadcasts to the shape.
    The function is not called where an argument is undefined.

    Attributes:
        cells: the flat cells at which it returned, with one of the `results` for each.
        failed: the flat cells at which it raised.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        shape: tuple[int, ...],
        arguments: Sequence[tuple[Domain, Any]],
    ) -> None:
        self._function, self.shape, self._arguments = function, shape, arguments
        is_called = np.ones(shape, bool)
        for domain, states in arguments:
            if domain.is_partial:
                is_called &= states < len(domain.labels)
        self.cells, self.failed = is_called.ravel().nonzero()[0], np.empty(0, np.int64)
        at_once = self._in_numpy() if len(self.cells) >= _FEWEST_IN_NUMPY else None
        self.results: Any = self._in_python() if at_once is None else at_once

    @property
    def is_total(self) -> bool:
        return len(self.cells) == math.prod(self.shape)

    def _columns(self, cells: Ints, arrays: list[Any]) -> list[Any]:
        """Each argument's labels at these cells."""
        grid, columns = np.empty(self.shape, np.int64), []
        for labels, (_, states) in zip(arrays, self._arguments, strict=True):
            grid[...] = states
            columns.append(labels[grid.ravel() if len(cells) == grid.size else grid.ravel()[cells]])
        return columns

    def _in_numpy(self) -> Any:
        ufunc = _UFUNCS.get(self._function) if is_hashable(self._function) else None
        arrays = [domain.integers for domain, _ in self._arguments] if ufunc else []
        if ufunc is None or len(arrays) != 2 or any(each is None for each in arrays):
            return None
        if ufunc in (operator.floordiv, operator.mod) and 0 in self._arguments[1][0].labels:
            return None
        return ufunc(*self._columns(self.cells, arrays))

    def _calls(self) -> Iterable[Any]:
        columns = self._columns(self.cells, [domain.objects for domain, _ in self._arguments])
        if not columns:
            return itertools.starmap(self._function, [()])
        return map(self._function, *(column.tolist() for column in columns))

    def _in_python(self) -> list[Any]:
        results: list[Any] = []
        failed: list[int] = []
        calls = self._calls()
        while len(results) + len(failed) < len(self.cells):
            try:
                results.extend(calls)  # After an error, this goes on with the next cell.
                if len(results) + len(failed) < len(self.cells):
                    raise StopIteration  # The function raised it, which ended the iteration.
            except TooExpensive:
                raise
            except Exception:
                failed.append(len(results) + len(failed))
        if failed:
            self.failed, self.cells = self.cells[failed], np.delete(self.cells, failed)
        return results

    def labels_at(self, cell: int) -> list[Label]:
        """The function's arguments there."""
        columns = self._columns(np.array([cell]), [domain.objects for domain, _ in self._arguments])
        return [column[0] for column in columns]

    def raise_at(self, cell: int, where: str) -> NoReturn:
        """Call it again where it failed, so that the error comes with its traceback."""
        try:
            self._function(*self.labels_at(cell))
        except ModelError as error:
            raise ModelError(f"{error}{where}") from None
        except Exception as error:
            raise ModelError(f"it raised {error!r:.200}{where}") from error
        raise ModelError(f"the function raised on one call and not on the next{where}")

    def as_function(self) -> tuple[Domain, Ints]:
        """The domain of the results, and the state that each cell leads to."""
        labels, states = numbered(self.results)
        outputs = np.full(self.shape, len(labels))
        outputs.reshape(-1)[self.cells] = states
        return Domain(labels, not self.is_total), outputs


def shape_of(inputs: list[Domain]) -> tuple[int, ...]:
    if len(inputs) >= MAX_SCOPE:
        raise TooExpensive(f"a function takes at most {MAX_SCOPE - 1} values, not {len(inputs):,}")
    shape = tuple(each.size for each in inputs)
    if (cells := math.prod(shape)) > MAX_FUNCTION_CELLS:
        raise TooExpensive(
            f"a function of these values would be called {cells:,} times, past the limit of "
            f"{MAX_FUNCTION_CELLS:,}. If they have a few sources, use one m.apply on those"
        )
    return shape


def numbered(results: Any, keeps_order: bool = False) -> tuple[list[Label], Ints]:
    """The distinct results, and the place of each result among them.

    A condition always has both False and True. Numbers rise, unless it `keeps_order`. Other labels
    come as they are first met.
    """
    if isinstance(results, np.ndarray):
        if results.dtype == bool:
            return [False, True], results
        least = int(results.min())
        states = ranks((results - least)[:, None], np.array([results.max() - least + 1]))
        labels = np.empty(states.max() + 1, np.int64)
        check_states(len(labels))
        labels[states] = results
        return labels.tolist(), states
    try:
        distinct = list(dict.fromkeys(results))
    except TypeError:
        check_labels(results)
        raise
    check_states(len(distinct))
    if any(label != label for label in distinct):
        raise ModelError("NaN can't be a label, since it equals nothing")
    types = {*map(type, distinct)}
    if types <= {bool, np.bool_}:
        distinct = [False, True]
    elif not keeps_order and all(issubclass(each, Real) for each in types):
        distinct.sort()
    index = dict(zip(distinct, itertools.count()))
    states = np.fromiter(map(index.__getitem__, results), np.int64, len(results))
    return list(map(plain, distinct)), states
