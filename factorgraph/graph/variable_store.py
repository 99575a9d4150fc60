"""A graph's variables: their names, numbers and states."""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factorgraph.errors import ModelError
from factorgraph.graph.store import Store
from factorgraph.util.arrays import Column, Ints, Ragged, offsets, uniform
from factorgraph.util.checks import as_list, is_hashable, plain, repeated, suggestion
from factorgraph.util.labels import Name, States
from factorgraph.util.room import check_room


class Numbering(Mapping[Name, int]):
    """The index of variables that are named 0, 1, 2..., without a dict's 70 bytes for each."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __getitem__(self, name: Any) -> int:
        number = hash(name)  # as in a dict, whatever equals a number stands for it
        if 0 <= number < self._count and name == number:
            return number
        raise KeyError(name)

    def __iter__(self) -> Iterator[Name]:
        return iter(range(self._count))

    def __len__(self) -> int:
        return self._count

    def values(self) -> Any:
        """Without a look-up of each."""
        return range(self._count)


class VariableStore(Store):
    """Variables by number. A constraint's hidden helpers have no entry in `index`.

    While every variable's name is its number, `names` is a range and `index` a Numbering.
    """

    def __init__(self) -> None:
        self.names: Sequence[Any] = range(0)
        self.index = Numbering(0)
        self.states: list[States] = []
        self.sizes = Column(np.empty(0, np.int64))
        self.attrs = {}

    @staticmethod
    def of_sizes(sizes: Ints) -> VariableStore:
        """For engines alone: variables that are named by their numbers, and have no labels."""
        names, index = range(len(sizes)), Numbering(len(sizes))
        return VariableStore().sharing(names=names, index=index, sizes=Column(sizes))

    @cached_property
    def index(self) -> Mapping[Name, int]:
        return _index_of(self.names)

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self.names, self.states, self.sizes.array

    def _set_pickled_fields(self, *fields: Any) -> None:
        self.names, self.states, sizes = fields
        self.index = _index_of(self.names)
        self.sizes = Column(sizes)
        self.attrs = {}

    def add(self, names: list[Name], states: States) -> None:
        numbers = range(len(self.names), len(self.names) + len(names))
        if isinstance(self.names, range) and all(map(operator.eq, names, numbers)):
            self.names = range(numbers.stop)
            self.index = Numbering(numbers.stop)
            self._add_states(states, len(names))
            return
        if len(names) == 1 and isinstance(self.names, list) and names[0] not in self.index:
            self.add_one(names[0], states)
            return
        added = dict(zip(names, numbers, strict=True))
        if len(added) < len(names):
            raise ModelError(f"the variable {repeated(names)!r} is listed twice")
        if self.index and not self.index.keys().isdisjoint(added.keys()):
            taken = next(name for name in names if name in self.index)
            raise ModelError(f"there is already a variable {taken!r}")
        self._list(names, added)
        self._add_states(states, len(names))

    def add_one(self, name: Name, states: States) -> int:
        """As `add`, for a name that is known to be free. Returns its number."""
        v = len(self.names)
        self._listed_names().append(name)
        vars(self).get("index", {})[name] = v
        self.states.append(states)
        self.sizes.append(states.size)
        return v

    def rename(self, v: int, name: Name) -> None:
        """To a name that is free. The index is made again, in order, when it is next read."""
        self._listed_names()[v] = name
        vars(self).pop("index", None)

    def _listed_names(self) -> list[Any]:
        if not isinstance(self.names, list):
            self.names = list(self.names)
            del self.index
        return self.names

    def add_helpers(self, count: int, states: States) -> None:
        """Add variables whose name is None."""
        self._list([None] * count, {})
        self._add_states(states, count)

    def _list(self, names: list[Any], index: dict[Name, int]) -> None:
        if isinstance(self.names, list) and isinstance(self.index, dict):
            self.names += names
            self.index.update(index)
        else:
            self.index = dict(self.index) | index if self.index else index
            self.names = [*self.names, *names]

    def _add_states(self, states: States, count: int) -> None:
        self.states += [states] * count
        self.sizes.extend(states.size, count)

    def reset(self, names: list[Any], states: list[States]) -> None:
        """Hold these variables, whose names are distinct or None, in place of the present ones."""
        self.names, self.states = names, states
        self.index = _index_of(names)
        self.sizes = Column(np.array([each.size for each in states], np.int64))

    def find(self, name: Any, error: type[ModelError] = ModelError) -> int:
        try:
            return self.index[name]
        except (KeyError, TypeError):
            own = getattr(name, "name", None)  # as a Variable has, or a program's value
            is_view = is_hashable(own) and own in self.index
            hint = "; pass its .name" if is_view else suggestion(name, self.index)
            raise error(f"there is no variable {plain(name)!r}{hint}") from None

    def find_scope(self, scope: list[Any]) -> list[int]:
        """The numbers of a factor's variables, which must be distinct."""
        numbers = [self.find(name) for name in scope]
        if len(set(numbers)) < len(numbers):
            raise ModelError(f"the variable {repeated(scope)!r} is in the scope twice")
        return numbers

    def find_all(self, names: Any, what: str = "names") -> Ints:
        """The numbers of a list or an array of names; `what` says in errors what they are."""
        if isinstance(self.names, range) and (numbers := self._as_numbers(names)) is not None:
            return numbers
        listed = as_list(names, what)
        try:
            if listed and len(self.index) == len(self.names):
                first = self.index[listed[0]]
                if self.names[first : first + len(listed)] == listed:  # far quicker than look-ups
                    return np.arange(first, first + len(listed))
            return np.fromiter(map(self.index.__getitem__, listed), np.int64, len(listed))
        except (KeyError, TypeError, ValueError):
            return np.array([self.find(name) for name in listed], np.int64)

    def find_scopes(self, scopes: list[list[Any]] | NDArray[Any]) -> Ragged:
        """`find_all` for each of many scopes."""
        if isinstance(scopes, np.ndarray):  # by columns, which are often runs of variables in order
            return uniform(np.column_stack([self.find_all(c) for c in scopes.swapaxes(0, 1)]))
        lengths = np.fromiter(map(len, scopes), np.int64, len(scopes))
        check_room("this group", factors=len(scopes), edges=lengths.sum())
        return Ragged(offsets(lengths), self.find_all(list(itertools.chain.from_iterable(scopes))))

    def _as_numbers(self, names: Any) -> Ints | None:
        """The names as an array, if each is a variable's number."""
        if isinstance(names, list | range):
            with contextlib.suppress(TypeError, OverflowError):
                names = np.fromiter(map(operator.index, names), np.int64, len(names))
        if not (isinstance(names, np.ndarray) and names.ndim == 1 and names.dtype.kind in "iu"):
            return None
        return names.astype(np.int64) if ((names >= 0) & (names < len(self.names))).all() else None

    def named(self, numbers: Iterable[int]) -> tuple[Name, ...]:
        return tuple(map(self.names.__getitem__, numbers))


def _index_of(names: Sequence[Any]) -> Mapping[Name, int]:
    if isinstance(names, range):
        return Numbering(len(names))
    return {name: v for v, name in enumerate(names) if name is not None}
