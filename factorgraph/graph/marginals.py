"""Every variable's marginal, as a mapping on one flat array."""

from __future__ import annotations

import itertools
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import Any

from factorgraph._pickling import Picklable
from factorgraph.errors import UnknownKey
from factorgraph.graph.assignments import ByName
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.table import Table
from factorgraph.util.arrays import Floats
from factorgraph.util.formatting import MOST_SHOWN, columns
from factorgraph.util.labels import Name


class Marginals(ByName):
    """Name -> Table for every variable."""

    def __init__(self, frozen: FrozenGraph, flat: Floats) -> None:
        super().__init__(frozen.variables.index)
        self._frozen, self._flat = frozen, flat

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._frozen, self._flat

    def __getitem__(self, name: Name) -> Table:
        store = self._frozen.variables
        v = store.find(name, UnknownKey)
        return Table((store.names[v],), (store.states[v],), self._flat[self._frozen.span(v)])

    def values(self) -> ValuesView[Table]:
        return MarginalValues(self)

    def items(self) -> ItemsView[Name, Table]:
        return MarginalItems(self)

    def _tables(self) -> Iterator[Table]:
        scopes, states, spans = self._frozen.headings
        return map(Table, scopes, states, map(self._flat.__getitem__, spans))

    def __repr__(self) -> str:
        return self._text(MOST_SHOWN)

    def _text(self, most: int | None = None) -> str:
        return marginal_lines(self, most)


def marginal_lines(marginals: Mapping[Name, Table], most: int | None) -> str:
    rows = [
        [name, "  ".join(f"{label}: {p:.6g}" for label, p in marginals[name].items())]
        for name in itertools.islice(marginals, most)
    ]
    rest = len(marginals) - len(rows)
    return columns(rows) + (f"\n... {rest:,} more" if rest else "")


class MarginalValues(ValuesView[Table], Picklable):
    """Reading every marginal in order needs no look-up by name."""

    _mapping: Marginals

    def _pickled_fields(self) -> tuple[Any, ...]:
        return (self._mapping,)

    def __iter__(self) -> Iterator[Table]:
        return self._mapping._tables()


class MarginalItems(ItemsView[Name, Table], Picklable):
    _mapping: Marginals

    def _pickled_fields(self) -> tuple[Any, ...]:
        return (self._mapping,)

    def __iter__(self) -> Iterator[tuple[Name, Table]]:
        return zip(self._mapping, self._mapping._tables(), strict=True)
