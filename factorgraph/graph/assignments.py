"""Joint states, addressed by name and label: one assignment, or many samples."""

from __future__ import annotations

import itertools
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from factorgraph._pickling import Picklable
from factorgraph.errors import ModelError, UnknownKey
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import is_hashable
from factorgraph.util.formatting import MOST_SHOWN
from factorgraph.util.labels import Label, Name, label_array
from factorgraph.util.pandas_index import as_index


class ByName(Mapping[Name, Any], Picklable):
    """A value for each of some variables, made when it is read."""

    def __init__(self, index: Mapping[Name, int]) -> None:
        self._index = index

    def __iter__(self) -> Iterator[Name]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)

    def __contains__(self, name: object) -> bool:
        return is_hashable(name) and name in self._index

    def values(self) -> ValuesView[Any]:
        return Values(self)

    def items(self) -> ItemsView[Name, Any]:
        return Items(self)

    def _in_order(self) -> Iterator[Any]:
        """Every value. A subclass may need no look-up by name for that."""
        return map(self.__getitem__, self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """A row for each variable. NumPy would otherwise take a mapping's keys."""
        rows = list(map(np.asarray, self.values()))
        if copy is False or len({row.shape for row in rows}) > 1:
            raise ModelError("one array needs a copy, and equally many states for each variable")
        return np.array(rows)


class Values(ValuesView[Any], Picklable):
    _mapping: ByName

    def _pickled_fields(self) -> tuple[Any, ...]:
        return (self._mapping,)

    def __iter__(self) -> Iterator[Any]:
        return self._mapping._in_order()


class Items(ItemsView[Name, Any], Picklable):
    _mapping: ByName

    def _pickled_fields(self) -> tuple[Any, ...]:
        return (self._mapping,)

    def __iter__(self) -> Iterator[tuple[Name, Any]]:
        return zip(self._mapping, self._mapping._in_order(), strict=True)


class Assignment(ByName):
    """Name -> label, with the `log_score` of that choice. `np.asarray` gives state indices."""

    def __init__(
        self,
        frozen: FrozenGraph,
        index: Mapping[Name, int],
        states: Ints,
        log_score: float,
        upper_bound: float = np.inf,
    ) -> None:
        super().__init__(index)
        self._options, self._states, self._log_score = frozen.variables.states, states, log_score
        self._upper_bound = upper_bound

    def _pickled_fields(self) -> tuple[Any, ...]:
        numbers = list(self._index.values())
        options = [self._options[v] for v in numbers]
        return list(self._index), options, self._states[numbers], self._log_score, self._upper_bound

    def _set_pickled_fields(self, *fields: Any) -> None:
        names, self._options, self._states, self._log_score, self._upper_bound = fields
        self._index = {name: v for v, name in enumerate(names)}

    @property
    def log_score(self) -> float:
        """The log of its weight, likelihoods included. It is not divided by Z."""
        return self._log_score

    @property
    def upper_bound(self) -> float:
        """What no assignment's `log_score` exceeds; inf if nothing is known, as for a sample."""
        return self._upper_bound

    @property
    def optimal(self) -> bool:
        """Whether it is proved to be a best one."""
        return self._log_score >= self._upper_bound

    def __getitem__(self, name: Name) -> Label:
        try:
            v = self._index[name]
        except (KeyError, TypeError):
            raise UnknownKey(f"this assignment has no variable {name!r}") from None
        return self._options[v].labels[self._states.item(v)]

    def _in_order(self) -> Iterator[Label]:
        options, states = self._options, self._states.tolist()
        return iter([options[v].labels[states[v]] for v in self._index.values()])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an Assignment hands out copies only")
        return self._states[list(self._index.values())].astype(np.int64, copy=False)

    def __repr__(self) -> str:
        shown = [f"{name!r}: {self[name]!r}" for name in itertools.islice(self, MOST_SHOWN)]
        shown += ["..."] * (len(self) > MOST_SHOWN)
        return f"Assignment({{{', '.join(shown)}}}, log_score={self.log_score:.6g})"


def bounded_by(assignment: Assignment, upper_bound: float) -> Assignment:
    twin = object.__new__(type(assignment))
    vars(twin).update(vars(assignment), _upper_bound=upper_bound)
    return twin


class Samples(Picklable):
    """Joint samples: `s[name]` has labels; `np.asarray(s)` state indices, (samples, variables)."""

    def __init__(self, frozen: FrozenGraph, states: NDArray[Any], log_weights: Floats) -> None:
        self._frozen, self._states, self._log_weights = frozen, states, log_weights

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._frozen, self._states, self._log_weights

    @property
    def variables(self) -> tuple[Name, ...]:
        """The variable of each column."""
        return tuple(self._frozen.variables.index)

    def __getitem__(self, name: Name) -> NDArray[Any]:
        v = self._frozen.variables.find(name, UnknownKey)
        return np.take(label_array(self._frozen.variables.states[v]), self._states[:, v], axis=0)

    def to_pandas(self) -> Any:
        """A DataFrame of labels, with a row for each sample and a column for each variable."""
        import pandas as pd

        states, rows, columns = self._frozen.variables.states, pd.RangeIndex(len(self)), {}
        indexes: dict[int, Any] = {}  # Many variables share their labels.
        for v in self._frozen.visible.tolist():
            if (labels := indexes.get(id(states[v]))) is None:
                labels = indexes[id(states[v])] = as_index(states[v].labels)
            values = labels.array.take(self._states[:, v])
            columns[v] = pd.Series(values, rows, labels.dtype, copy=False)
        # A copy joins NumPy's columns into blocks. Without it, pandas would warn of fragments.
        joins = any(isinstance(labels.dtype, np.dtype) for labels in indexes.values())
        frame = pd.DataFrame(columns, index=rows, copy=joins)
        frame.columns = as_index(self.variables)
        return frame

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("Samples hand out copies only")
        return self._states[:, self._frozen.visible].astype(np.int64, order="C")

    def __iter__(self) -> Iterator[Assignment]:
        frozen = self._frozen
        scores = frozen.log_scores(self._states, self._log_weights)
        for row, log_score in zip(self._states, scores, strict=True):
            yield Assignment(frozen, frozen.variables.index, row.astype(np.int64), log_score)

    def __len__(self) -> int:
        return len(self._states)

    def __repr__(self) -> str:
        return f"Samples({len(self):,} samples of {len(self._frozen.visible):,} variables)"
