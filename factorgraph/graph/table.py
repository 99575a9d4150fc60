"""Numbers over the states of named variables."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from numpy.typing import DTypeLike, NDArray

from factorgraph._pickling import Picklable
from factorgraph.errors import UnknownKey
from factorgraph.util.arrays import Floats
from factorgraph.util.formatting import MOST_SHOWN, columns
from factorgraph.util.labels import Label, Name, States


class Table(Picklable):
    """Numbers over the states of some variables: `t["yes"]`, `t["yes", "no"]`, `np.asarray(t)`."""

    __slots__ = ("_scope", "_states", "_values")

    def __init__(self, scope: tuple[Name, ...], states: tuple[States, ...], values: Floats) -> None:
        self._scope = scope
        self._states = states
        self._values = values

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._scope, self._states, self._values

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
        rows = [[*labels, f"{p:.6g}"] for labels, p in itertools.islice(cells, MOST_SHOWN)]
        rest = self._values.size - len(rows)
        return columns([[*self._scope, "p"], *rows]) + (f"\n... {rest:,} more" if rest else "")

    def _repr_html_(self) -> str:
        from factorgraph.display.html import table_html

        return table_html(self)
