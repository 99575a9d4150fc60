"""The one test of whether a graph is a Bayesian network, and the questions that turn on it."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.util.checks import is_hashable, listing

ROW_SUM_SLACK = 0.0101
"""How far from 1 a row of a conditional table may sum. 3 x 0.33 is just within it."""
QUIET_SLACK = 1e-3
"""Readers scale a row whose sum is farther from 1 than this, and writers warn about it."""
INLINED = "inlined"
"""Marks a program's variable in its attrs, if later tables work it out for themselves."""


class Structure:
    """A graph as lists, and each variable's conditional table if it is a Bayesian network.

    It is one if each variable is the child of one table, whose rows sum to 1, with no directed
    cycle and no other factor. A factor's kind and the order of its axes don't matter.

    A constraint with helpers is one table here, on its named variables. A constraint without
    helpers is the tables that it is stored as: `equal` on three variables is two.

    Attributes:
        table_of: variable -> its table, with children before their parents.
        flaw: why the graph is no Bayesian network, or None if it is one.
        rounding: in a network, how far from 1 the sum of `worst_row` is.
    """

    def __init__(self, frozen: FrozenGraph) -> None:
        self._store, self._sizes = frozen.factors, frozen.sizes
        self._starts, self._listed_sizes = frozen.starts.tolist(), frozen.sizes.tolist()
        self._sums: dict[tuple[int, ...], float] = {}
        ptr, items = (part.tolist() for part in frozen.scopes)
        stored = list(map(items.__getitem__, map(slice, ptr, ptr[1:])))
        self._stored_scopes, self.scopes = stored, stored.copy()
        self.constraint_of: dict[int, int] = {}  # for the tables of a constraint that has several
        self._with_helpers: set[int] = set()
        self._skipped = set(self._store.removed)
        for first, (_, scope, ids) in self._store.constraints.items():
            if {v for f in ids for v in stored[f]} != set(scope):
                self.scopes[first : ids.stop] = [list(scope), *([] for _ in ids[1:])]
                self._with_helpers.add(first)
                self._skipped.update(ids[1:])
            elif len(ids) > 1:
                self.constraint_of |= dict.fromkeys(ids, first)
        self.around = _tables_around(self.scopes, range(len(stored)), frozen.visible.tolist())
        self.table_of = _peeled(self.scopes, self.around)
        self.rounding, self.worst_row = 0.0, ""
        self.flaw = next(self._flaws(frozen), None)

    def _flaws(self, frozen: FrozenGraph) -> Iterator[str]:
        names, marks = frozen.variables.names, frozen.children

        def title(f: int) -> str:
            return frozen.title(self.constraint_of.get(f, f))

        marked: dict[int, int] = {}
        for f, v in marks.items():
            if marked.setdefault(v, f) != f:
                yield f"{names[v]!r} is the child of both {title(marked[v])} and {title(f)}"
        placed = self._skipped.union(self.table_of.values())
        spare = [f for f in range(len(self.scopes)) if f not in placed]
        orphans = [v for v in self.around if v not in self.table_of]
        if len(orphans) > len(spare):
            is_all_marked = len(marks) == len(self.table_of) + len(spare)
            lacking = [v for v in self.around if v not in marked] if is_all_marked else orphans
            yield f"{names[lacking[0]]!r} has no table of its own"
        if len(spare) > len(orphans):
            odd = min(spare, key=lambda f: (f in marks, not self.is_constraint(f), -f))
            what = "a constraint, and " if self.is_constraint(odd) else ""
            yield f"{title(odd)} is {what}one more than a table for each variable"
        if orphans:
            cycle = listing(frozen.variables.named(orphans))
            yield f"no arrows without a cycle give each of {cycle} a table of its own"

        for v, f in self.table_of.items():
            if marks.get(f, v) != v:
                yield f"{title(f)} is marked as the table of {names[marks[f]]!r}, not {names[v]!r}"
            total = self._worst_sum(f, v)
            if abs(total - 1) > self.rounding:
                self.rounding = abs(total - 1)
                self.worst_row = f"a row of {title(f)} sums to {total:.9g} over {names[v]!r}"
                self.worst_row += ", not to 1"
            if self.rounding > ROW_SUM_SLACK and self.is_constraint(f):
                yield f"{title(f)} is a constraint that does not determine {names[v]!r}"
            if self.rounding > ROW_SUM_SLACK:
                yield self.worst_row

    def is_constraint(self, f: int) -> bool:
        return f in self.constraint_of or self._store.caption(f) is not None

    def _worst_sum(self, f: int, child: int) -> float:
        """Of a table's sums over the child, the one that is farthest from 1.

        A constraint with helpers may be too wide to list. Its sums are 1 if its parts are a network
        of the helpers and the child, given its other variables. Otherwise the result is infinite.
        """
        if f not in self._with_helpers:
            return self._worst_stored_sum(f, child)
        stored, parts = self._stored_scopes, self._store.constraints[f].ids
        helpers = {v for part in parts for v in stored[part]}.difference(self.scopes[f])
        inner = _peeled(stored, _tables_around(stored, parts, [child, *helpers]))
        sums = {self._worst_stored_sum(part, v) for v, part in inner.items()}
        return 1.0 if len(inner) == len(parts) == len(helpers) + 1 and sums == {1.0} else math.inf

    def _worst_stored_sum(self, f: int, child: int) -> float:
        scope = self._stored_scopes[f]
        axis = scope.index(child)
        # Tied tables share a start.
        key = self._starts[f], axis, *map(self._listed_sizes.__getitem__, scope)
        if key not in self._sums:
            self._sums[key] = self._store.worst_row(f, axis, self._sizes)
        return self._sums[key]

    def is_table_of(self, f: int, child: int) -> bool:
        """Whether it sums to 1 over that variable."""
        return abs(self._worst_sum(f, child) - 1) <= ROW_SUM_SLACK

    def network_of(self, tables: Iterable[int]) -> dict[int, int]:
        """Variable -> its table, if these tables alone make a Bayesian network. Else empty."""
        found = _peeled(self.scopes, _tables_around(self.scopes, tables, self.around))
        is_network = all(v in found and self.is_table_of(found[v], v) for v in self.around)
        return found if is_network else {}

    def separates(self, given: set[int], these: set[int], those: set[int]) -> bool:
        """Whether every path of factors between the two passes through a given variable.

        In a Bayesian network only the tables of these three and their ancestors count, which is
        d-separation: Lauritzen et al. (1990), "Independence properties of directed Markov fields".
        """
        unused = set(range(len(self.scopes)))
        if self.flaw is None:
            unused = self.ancestors_tables(given | these | those)
        reached = list(these - given)
        seen = given | these
        for v in reached:
            for f in unused.intersection(self.around[v]):
                unused.remove(f)
                reached += set(self.scopes[f]) - seen
                seen.update(self.scopes[f])
        return those.isdisjoint(reached)

    def ancestors_tables(self, variables: set[int]) -> set[int]:
        """In a Bayesian network, the tables of these variables and of their ancestors."""
        tables: set[int] = set()
        waiting = list(variables)
        while waiting:
            f = self.table_of[waiting.pop()]
            if f not in tables:
                tables.add(f)
                waiting += self.scopes[f]
        return tables


def _tables_around(
    scopes: Sequence[list[int]], tables: Iterable[int], variables: Iterable[int]
) -> dict[int, list[int]]:
    """For each of these variables, those of these tables that it is in."""
    around: dict[int, list[int]] = {v: [] for v in variables}
    for f in tables:
        for v in filter(around.__contains__, scopes[f]):
            around[v].append(f)
    return around


def _peeled(scopes: Sequence[list[int]], around: Mapping[int, list[int]]) -> dict[int, int]:
    """Variable -> table, from the leaves up, for as long as that works.

    In a Bayesian network the scopes alone decide who is whose child: a variable in only one table
    must be that table's child, and so on once that table is taken away.
    """
    left = {v: set(tables) for v, tables in around.items()}
    leaves = [v for v, tables in left.items() if len(tables) == 1]
    table_of = {}
    for v in leaves:
        if left[v]:
            f = table_of[v] = left[v].pop()
            for parent in filter(left.__contains__, scopes[f]):
                left[parent].discard(f)
                if len(left[parent]) == 1:
                    leaves.append(parent)
    return table_of


def directed_cycle(parents: Mapping[Any, Iterable[Any]]) -> list[Any]:
    """A cycle of declared arrows, with its first variable again at its end. It is empty if none."""
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        return list(error.args[1])
    return []


_STRUCTURES: WeakKeyDictionary[FrozenGraph, Structure] = WeakKeyDictionary()


def structure_of(frozen: FrozenGraph) -> Structure:
    if frozen not in _STRUCTURES:
        _STRUCTURES[frozen] = Structure(frozen)
    return _STRUCTURES[frozen]


def tables_to_cut(frozen: FrozenGraph, variables: Iterable[int]) -> dict[int, int]:
    """Variable -> the factor that an intervention on it replaces."""
    structure = structure_of(frozen)
    if structure.flaw is not None:
        raise ModelError(
            "do needs a Bayesian network, whose arrows say what causes what, and this graph "
            f"is none: {structure.flaw}"
        )
    tables = {v: structure.table_of[v] for v in variables}
    for v, f in tables.items():
        if frozen.variables.attrs.get(v, {}).get(INLINED) is True:
            raise ModelError(
                f"later values don't read {frozen.variables.names[v]!r}, since their tables were "
                "smaller without it, so setting it would not reach them; name it before it is used"
            )
        if f in structure.constraint_of:
            raise ModelError(
                f"{frozen.title(structure.constraint_of[f])} decides {frozen.variables.names[v]!r} "
                "and other variables, and does not say which causes which; add a constraint for "
                "each pair"
            )
    return tables


def independent(frozen: FrozenGraph, a: Any, b: Any, given: Any) -> bool:
    """See `FactorGraph.independent`."""
    numbers = [_numbers(frozen, names) for names in ([] if given is None else given, a, b)]
    return structure_of(frozen).separates(*numbers)


def _numbers(frozen: FrozenGraph, names: Any) -> set[int]:
    """Of one name, or of several. A tuple is one name if the graph has it."""
    index = frozen.variables.index
    is_one = isinstance(names, str) or not np.iterable(names)
    if is_one or (is_hashable(names) and names in index):
        return {frozen.variables.find(names)}
    return set(map(frozen.variables.find, names))
