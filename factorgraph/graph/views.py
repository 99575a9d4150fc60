"""Variables, factors and groups: light views on a graph's arrays, made on demand."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from factorgraph._pickling import Picklable
from factorgraph.errors import ModelError, UnknownKey
from factorgraph.graph.factor_store import FactorStore, Group
from factorgraph.graph.helper_variables import dense_table
from factorgraph.graph.table import Table, potentials
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.arrays import Floats
from factorgraph.util.checks import is_hashable, listing
from factorgraph.util.labels import Label, Name


class StoredGraph(Picklable):
    """What a view reads of its graph. An edit may replace the stores, so a view keeps neither."""

    _variables: VariableStore
    _factors: FactorStore


class Variable(Picklable):
    """A variable of a graph."""

    __slots__ = ("_graph", "_number")

    def __init__(self, graph: StoredGraph, number: int) -> None:
        self._graph, self._number = graph, number

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._graph, self._number

    @property
    def name(self) -> Name:
        """A str, an int, or a tuple of those."""
        name: Name = self._graph._variables.names[self._number]
        return name

    @property
    def states(self) -> tuple[Label, ...]:
        """The labels of its states, in the order of every table's axis."""
        return self._graph._variables.states[self._number].labels

    @property
    def attrs(self) -> dict[str, Any]:
        """Your own JSON-safe notes, ignored by inference."""
        return self._graph._variables.own_attrs(self._number)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variable) and (self.name, self.states) == (
            other.name,
            other.states,
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Variable({self.name!r}, [{listing(self.states)}])"


class Factor(Picklable):
    """A factor of a graph. Its `id` survives edits, copies and pickling.

    It equals itself in those, and no factor that was added by another call, however alike.
    """

    __slots__ = ("_graph", "_id")

    def __init__(self, graph: StoredGraph, id: int) -> None:
        self._graph, self._id = graph, id

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._graph, self._id

    @property
    def id(self) -> int:
        """A number that no edit, copy or saving changes."""
        return self._id

    @property
    def name(self) -> str | None:
        """The name that it was given, if any."""
        return self._graph._factors.names.get(self._id)

    @property
    def scope(self) -> tuple[Name, ...]:
        """Its variables, in the order of the table's axes."""
        return self._graph._variables.named(self._graph._factors.scope(self._id))

    @property
    def states(self) -> tuple[tuple[Label, ...], ...]:
        """The labels along each axis of its table."""
        states = self._graph._variables.states
        return tuple(states[v].labels for v in self._graph._factors.scope(self._id))

    @property
    def constraint(self) -> str | None:
        """What a constraint demands, such as "exactly 3"; None for any other factor."""
        return self._graph._factors.caption(self._id)

    @property
    def kind(self) -> str:
        """One of "dense", "sparse", "noisy-OR", "noisy-MAX" and "constraint"."""
        if self.constraint is not None:
            return "constraint"
        kinds = self._graph._factors.kinds
        return kinds[self._id].name if self._id in kinds else "dense"

    @property
    def log_table(self) -> Floats:
        """A copy of its log-potentials, with axes in scope order.

        That of any other kind than "dense" is worked out when asked, and may be TooExpensive.
        """
        store, sizes = self._graph._factors, self._graph._variables.sizes.array
        if self._id in store.removed:
            raise ModelError(f"{self!r} has been removed")
        if self._id in store.constraints:
            return dense_table(store, sizes, store.constraints[self._id])
        return store.table(self._id, sizes).copy()

    @property
    def table(self) -> Table:
        """Its potentials. It raises ModelError if a float can't hold the largest."""
        states = self._graph._variables.states
        along = tuple(states[v] for v in self._graph._factors.scope(self._id))
        return potentials(self.scope, along, self.log_table, self)

    @property
    def attrs(self) -> dict[str, Any]:
        """Your own JSON-safe notes, ignored by inference."""
        return self._graph._factors.own_attrs(self._id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Factor) and self._identity() == other._identity()

    def _identity(self) -> tuple[int, tuple[bytes, int]]:
        return self._id, self._graph._factors.lineage.descent(self._id)

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        name = "" if self.name is None else f", name={self.name!r}"
        kind = "" if self.kind == "dense" else f", kind={self.kind!r}"
        if self.constraint is not None:
            kind = f", constraint={self.constraint!r}"
        return f"Factor(id={self._id}{name}{kind}, scope=[{listing(self.scope)}])"


class Factors(Sequence[Factor], Picklable):
    """Factors in the order added."""

    def __init__(self, graph: StoredGraph, ids: Sequence[int]) -> None:
        self._graph, self._listed = graph, ids

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._graph, self._listed

    @property
    def _ids(self) -> Sequence[int]:
        return self._listed

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[Factor]:
        return (Factor(self._graph, id) for id in self._ids)

    @overload
    def __getitem__(self, index: int) -> Factor: ...
    @overload
    def __getitem__(self, index: slice) -> Factors: ...
    def __getitem__(self, index: int | slice) -> Factor | Factors:
        if isinstance(index, slice):
            return Factors(self._graph, self._ids[index])
        return Factor(self._graph, self._ids[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"[{listing(self)}]"


class FactorGroup(Factors):
    """The factors of one bulk call, less those since removed or taken out of its tie."""

    def __init__(self, graph: StoredGraph, group: Group) -> None:
        super().__init__(graph, group.ids)
        self._group = group
        self._members: tuple[int, Sequence[int]] = 0, group.ids

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._graph, *self._group

    def _set_pickled_fields(self, *fields: Any) -> None:
        graph, *group = fields
        FactorGroup.__init__(self, graph, Group(*group))

    @property
    def name(self) -> str | None:
        """The name that it was given, if any."""
        return self._group.name

    @property
    def tied(self) -> bool:
        """Whether its factors share one table."""
        return self._group.tied

    @property
    def log_tables(self) -> Any:
        """A copy of the shared table if tied; else of one table each, in a list if they differ."""
        store, sizes = self._graph._factors, self._graph._variables.sizes.array
        ids = store.members(self._group)
        shape = self._group.shape
        if shape is None:
            return [store.table(f, sizes).copy() for f in ids]
        if self.tied and len(ids):
            return store.table(ids[0], sizes).copy()
        if self.tied:
            raise ModelError(f"{self!r} has no factors, so it keeps no table")
        if not store.kinds.keys().isdisjoint(ids.tolist() if store.kinds else ()):
            return np.stack([store.table(f, sizes) for f in ids])
        cells = store.starts.array[ids, None] + np.arange(math.prod(shape) if len(ids) else 0)
        return store.values.array[cells].reshape(len(ids), *shape)

    @property
    def _ids(self) -> Sequence[int]:
        store = self._graph._factors
        departures = len(store.hidden) + len(store.untied)  # both only grow
        if self._members[0] != departures:
            self._members = departures, store.members(self._group).tolist()
        return self._members[1]

    def __hash__(self) -> int:
        return hash(self._listed)

    def __repr__(self) -> str:
        name = "" if self.name is None else f"{self.name!r}, "
        return f"FactorGroup({name}{len(self)} factors, tied={self.tied})"


class Variables(Mapping[Name, Variable], Picklable):
    """A graph's variables by name, in the order added."""

    def __init__(self, graph: StoredGraph) -> None:
        self._graph = graph

    def _pickled_fields(self) -> tuple[Any, ...]:
        return (self._graph,)

    def __getitem__(self, name: Name) -> Variable:
        return Variable(self._graph, self._graph._variables.find(name, UnknownKey))

    def __contains__(self, name: object) -> bool:
        return is_hashable(name) and name in self._graph._variables.index

    def __iter__(self) -> Iterator[Name]:
        return iter(self._graph._variables.index)

    def __len__(self) -> int:
        return len(self._graph._variables.index)

    def __repr__(self) -> str:
        return f"Variables({listing(self.values())})"


def origin_of(view: Factor | FactorGroup) -> tuple[VariableStore, FactorStore, int | Group]:
    """The stores of a view's own graph, and its id or its group's record there."""
    found = view._group if isinstance(view, FactorGroup) else view._id
    return view._graph._variables, view._graph._factors, found
