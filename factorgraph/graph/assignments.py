"""What queries return: tables, assignments and samples, all addressed by name and label."""

from __future__ import annotations

import itertools
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from factorgraph.display.html import table_html
from factorgraph.errors import UnknownKey
from factorgraph.graph.frozen_graph import Model
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.formatting import columns
from factorgraph.util.labels import Label, Name, States

_MOST_SHOWN = 40


class Table:
    """Numbers over the states of some variables: `t["yes"]`, `t["yes", "no"]`, `np.asarray(t)`."""

    __slots__ = ("_scope", "_states", "_values")

    def __init__(self, scope: tuple[Name, ...], states: tuple[States, ...], values: Floats) -> None:
        self._scope = scope
        self._states = states
        self._values = values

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
        return self._values.shape

    def keys(self) -> Iterator[Label]:
        """The labels; over several variables, each tuple of labels."""
        return iter(self.states[0]) if len(self._scope) == 1 else itertools.product(*self.states)

    def items(self) -> Iterator[tuple[Label, float]]:
        """Each key with its number."""
        return zip(self.keys(), map(float, self._values.flat), strict=True)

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

    def __repr__(self) -> str:
        cells = zip(itertools.product(*self.states), self._values.flat, strict=True)
        rows = [[*labels, f"{p:.6g}"] for labels, p in itertools.islice(cells, _MOST_SHOWN)]
        rest = self._values.size - len(rows)
        return columns([[*self._scope, "p"], *rows]) + (f"\n... {rest:,} more" if rest else "")

    def _repr_html_(self) -> str:
        return table_html(self)


class _ByName(Mapping[Name, Any]):
    """A value for each of some variables, made when it is read."""

    def __init__(self, index: Mapping[Name, int]) -> None:
        self._index = index

    def __iter__(self) -> Iterator[Name]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)

    def __contains__(self, name: object) -> bool:
        return name in self._index


class Marginals(_ByName):
    """Name -> Table for every variable."""

    def __init__(self, model: Model, flat: Floats) -> None:
        super().__init__(model.variables.index)
        self._model, self._flat = model, flat

    def __getitem__(self, name: Name) -> Table:
        store = self._model.variables
        v = store.find(name, UnknownKey)
        return Table((store.names[v],), (store.states[v],), self._flat[self._model.span(v)])

    def values(self) -> ValuesView[Table]:
        return _Tables(self)

    def items(self) -> ItemsView[Name, Table]:
        return _NamedTables(self)

    def _tables(self) -> Iterator[Table]:
        scopes, states, spans = self._model.headings
        return map(Table, scopes, states, map(self._flat.__getitem__, spans))

    def __repr__(self) -> str:
        return self._text(_MOST_SHOWN)

    def _text(self, most: int | None = None) -> str:
        rows = [
            [name, "  ".join(f"{label}: {p:.6g}" for label, p in self[name].items())]
            for name in itertools.islice(self, most)
        ]
        rest = len(self) - len(rows)
        return columns(rows) + (f"\n... {rest:,} more" if rest else "")


class _Tables(ValuesView[Table]):
    """Reading every marginal in order needs no look-up by name."""

    _mapping: Marginals

    def __iter__(self) -> Iterator[Table]:
        return self._mapping._tables()


class _NamedTables(ItemsView[Name, Table]):
    _mapping: Marginals

    def __iter__(self) -> Iterator[tuple[Name, Table]]:
        return zip(self._mapping, self._mapping._tables(), strict=True)


class Assignment(_ByName):
    """Name -> label, with the `log_score` of that choice."""

    def __init__(
        self, model: Model, index: Mapping[Name, int], states: Ints, log_score: float
    ) -> None:
        super().__init__(index)
        self._options, self._states, self._log_score = model.variables.states, states, log_score

    @property
    def log_score(self) -> float:
        return self._log_score

    def __getitem__(self, name: Name) -> Label:
        if (v := self._index.get(name)) is None:
            raise UnknownKey(f"this assignment has no variable {name!r}")
        return self._options[v].labels[self._states[v]]

    def __repr__(self) -> str:
        shown = [f"{name!r}: {self[name]!r}" for name in itertools.islice(self, _MOST_SHOWN)]
        shown += ["..."] * (len(self) > _MOST_SHOWN)
        return f"Assignment({{{', '.join(shown)}}}, log_score={self.log_score:.6g})"


class Samples:
    """Joint samples: `s[name]` has labels; `np.asarray(s)` state indices, (samples, variables)."""

    def __init__(self, model: Model, states: Ints, log_weights: Floats) -> None:
        self._model, self._states, self._log_weights = model, states, log_weights

    @property
    def variables(self) -> tuple[Name, ...]:
        """The variable of each column."""
        return tuple(self._model.variables.index)

    def __getitem__(self, name: Name) -> NDArray[Any]:
        v = self._model.variables.find(name, UnknownKey)
        return label_array(self._model.variables.states[v])[self._states[:, v]]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("Samples hand out copies only")
        return self._states[:, self._model.visible]

    def __iter__(self) -> Iterator[Assignment]:
        model = self._model
        for states in self._states:
            log_score = model.log_score(states, self._log_weights)
            yield Assignment(model, model.variables.index, states, log_score)

    def __len__(self) -> int:
        return len(self._states)

    def __repr__(self) -> str:
        return f"Samples({len(self):,} samples of {len(self._model.visible):,} variables)"


def label_array(states: States) -> NDArray[Any]:
    """The labels in an array: of their own type if they share a simple one, else of objects."""
    kinds = {*map(type, states.labels)}
    if len(kinds) == 1 and kinds <= {bool, int, float, str}:
        return np.array(states.labels)
    return np.fromiter(states.labels, object, states.size)
