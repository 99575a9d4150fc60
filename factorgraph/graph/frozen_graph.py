"""A graph frozen for inference, as flat arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from typing import Any

import numpy as np

from factorgraph._pickling import Picklable
from factorgraph.errors import ModelError
from factorgraph.graph.factor_store import FactorStore
from factorgraph.graph.table_input import factor_title
from factorgraph.graph.variable_store import Numbering, VariableStore
from factorgraph.util.arrays import Column, Flags, Floats, Ints, Ragged, offsets, ranges
from factorgraph.util.checks import as_mapping, is_hashable
from factorgraph.util.labels import Label, Name, States, as_tuples
from factorgraph.util.levelling import exact_sum
from factorgraph.util.magnitudes import is_steep
from factorgraph.util.missing import is_missing, mind_lost_states

_NO_FACTORS = FactorStore()
_TERMS_AT_ONCE = 50_000
_MOST_HEADINGS = 20_000  # a few megabytes

Heading = tuple[int, tuple[Name], tuple[States], slice]
"""A variable's number, the scope and the states of its marginal, and its span."""


class FrozenGraph(Picklable):
    """Variables and factors by number. Nothing here changes once it is made.

    Arrays over all states of all variables hold state s of variable v at `offsets[v] + s`.
    """

    lowered_from: FrozenGraph | None = None
    indirect: frozenset[int] = frozenset()
    """The factors of the source that have no table or list of their own here."""

    def __init__(
        self, variables: VariableStore, factors: FactorStore, attrs: dict[str, Any]
    ) -> None:
        self.variables, self.factors, self.attrs = variables, factors, attrs
        self.sizes: Ints = variables.sizes.array
        self.scopes: Ragged = factors.scopes
        self.starts: Ints = factors.starts.array
        self.values: Floats = factors.values.array
        self.offsets = offsets(self.sizes)
        self._ends = self.offsets.data  # It gives plain ints, which slice faster than NumPy's.
        self._headings: dict[Name, Heading] = {}

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self.variables, self.factors

    def _set_pickled_fields(self, *fields: Any) -> None:
        variables, factors = fields
        FrozenGraph.__init__(self, variables, factors, {})

    def __getstate__(self) -> dict[str, Any]:
        if self.lowered_from is None:
            return {"attrs": self.attrs}
        return {"attrs": self.attrs, "lowered_from": self.lowered_from, "indirect": self.indirect}

    @property
    def source(self) -> FrozenGraph:
        """The graph as the user built it. Its variables and factors come first here."""
        return self.lowered_from or self

    def indirect_among(self, factors: Ints) -> frozenset[int]:
        """Those that need another form for their counts; none if they all have a table here."""
        if not self.indirect or self.indirect.isdisjoint(factors.tolist()):
            return frozenset()
        return frozenset(self.source.factors.kinds.keys() & factors.tolist())

    def like(self, factors: FactorStore) -> FrozenGraph:
        """The same variables with other factors."""
        return FrozenGraph(self.variables, factors, self.attrs)

    @cached_property
    def cells(self) -> Ints:
        """The size of each factor's table, or the number of its entries if it is listed."""
        return self.factors.cells(self.sizes)

    @cached_property
    def is_listed(self) -> Flags:
        """Which factors are lists of entries."""
        marks = np.zeros(len(self.starts), bool)
        marks[list(self.factors.listed)] = True
        return marks

    @property
    def variables_of_lists(self) -> Ints:
        """The scopes of the factors that are lists of entries, end to end."""
        return self.scopes.take(self.is_listed.nonzero()[0]).items

    @cached_property
    def tied(self) -> Ints:
        """The factors that share their table with another."""
        if (self.starts[1:] > self.starts[:-1]).all():
            return np.empty(0, np.int64)
        order = self.starts.argsort(kind="stable")
        same = np.diff(self.starts[order]) == 0
        return np.sort(order[np.append(same, False) | np.append(False, same)], kind="stable")

    @cached_property
    def visible(self) -> Ints:
        """The variables that have names: all but the helpers of constraints."""
        index = self.variables.index
        if len(index) == len(self.sizes):
            return np.arange(len(index))
        return np.fromiter(index.values(), np.int64, len(index))

    def heading(self, name: Name, error: type[ModelError] = ModelError) -> Heading:
        """Some are kept, since making one takes as long as the rest of reading a marginal."""
        try:
            return self._headings[name]
        except (KeyError, TypeError):
            pass  # Any error is raised below, where it isn't chained to this one.
        store = self.variables
        v = store.find(name, error)
        found = v, (store.names[v],), (store.states[v],), self.span(v)
        if len(self._headings) < _MOST_HEADINGS:
            self._headings[name] = found
        return found

    @cached_property
    def state_type(self) -> np.dtype[Any]:
        """The smallest integers that hold every state, and -1."""
        return np.min_scalar_type(-self.sizes.max(initial=1))

    @cached_property
    def has_zeros(self) -> bool:
        return bool(self.with_zeros.any())

    @cached_property
    def with_zeros(self) -> Flags:
        """Which factors' tables have a zero."""
        zeros = self.values == -np.inf
        return (self.count_in_tables(zeros) > 0) | self.is_listed if zeros.any() else self.is_listed

    @cached_property
    def is_steep(self) -> bool:
        """Whether some finite entry may be so large that it rounds the others."""
        return is_steep(self.values)

    @cached_property
    def cost_bound(self) -> float:
        """What a solution must cost less than, by `attrs["cost_bound"]`; or else inf."""
        bound = self.attrs.get("cost_bound")
        return float(bound) if isinstance(bound, int | float) else np.inf

    @cached_property
    def children(self) -> dict[int, int]:
        """Factor -> the variable of its scope that it is marked as the conditional table of."""
        index, found = self.variables.index, {}
        ptr, items = (part.tolist() for part in self.scopes) if self.factors.attrs else ([], [])
        for f, attrs in self.factors.attrs.items():
            name = as_tuples(attrs.get("child"))
            if is_hashable(name) and index.get(name) in items[ptr[f] : ptr[f + 1]]:
                found[f] = index[name]
        return found

    def count_in_tables(self, marks: Flags) -> Ints:
        """How many cells of each factor's table are marked, in an array like `values`."""
        cells = marks.nonzero()[0]
        return cells.searchsorted(self.starts + self.cells) - cells.searchsorted(self.starts)

    def with_values(self, values: Floats) -> FrozenGraph:
        """The same graph on other numbers, which it does not copy."""
        return self.like(self.factors.sharing(values=Column(values)))

    def lowering_of(self, source: FrozenGraph) -> FrozenGraph:
        """This lowered graph, for a source that has other numbers in its dense tables."""
        twin = self.with_values(np.append(source.values, self.values[len(source.values) :]))
        twin.lowered_from, twin.indirect = source.like(source.factors), self.indirect
        return twin

    def excerpt(self, variables: Ints, named: int, factors: Ints, scopes: Ragged) -> FrozenGraph:
        """These factors on these scopes, with no table copied. Only the first variables are named.

        It is for engines alone: it has no constraints, and nothing is looked up in it by name.
        """
        ours, numbers = self.variables, variables.tolist()
        variable_store = ours.sharing(
            names=[*map(ours.names.__getitem__, numbers[:named]), *[None] * (len(numbers) - named)],
            index=Numbering(len(numbers)),
            states=list(map(ours.states.__getitem__, numbers)),
            sizes=Column(self.sizes[variables]),
            attrs={},
        )
        factor_store = _NO_FACTORS.sharing(
            scope_ptr=Column(scopes.ptr),
            scope_items=Column(scopes.items),
            starts=Column(self.starts[factors]),
            values=self.factors.values,
            listed={
                int(i): self.factors.listed[factors[i]]
                for i in self.is_listed[factors].nonzero()[0]
            },
        )
        excerpt = FrozenGraph(variable_store, factor_store, {})
        excerpt.with_zeros, excerpt.is_steep = self.with_zeros[factors], self.is_steep
        return excerpt

    def span(self, v: int) -> slice:
        return slice(self._ends[v], self._ends[v + 1])

    def spans(self, variables: Ints | None) -> Ints:
        """Where their states lie in an array over all states. None stands for all variables."""
        if variables is None:
            return np.arange(self.offsets[-1])
        return ranges(self.offsets[variables], self.sizes[variables])

    def cells_of(self, variables: Ints) -> Ints | slice:
        """As `spans`, for variables in rising order. For one or all of them it needs no array."""
        if len(variables) == 1:
            return self.span(variables[0])
        return slice(None) if len(variables) == len(self.offsets) - 1 else self.spans(variables)

    def named(self, numbers: Ints) -> tuple[Name, ...]:
        """The names of these variables, leaving out helpers."""
        return tuple(name for name in self.variables.named(numbers.tolist()) if name is not None)

    def title(self, f: int) -> str:
        """How errors name a factor."""
        scope = list(self.variables.named(self.factors.scope(f)))
        return factor_title(self.factors.names.get(f, f), scope)

    def states_of(
        self,
        labels: Any,
        what: str,
        error: type[ModelError] = ModelError,
        sets: dict[int, Any] | None = None,
    ) -> Ints:
        """The state that a mapping from names to labels gives each variable; -1 for none or NaN.

        If `sets` is given, a set that is no label goes there, under its variable.
        """
        store = self.variables
        states = np.empty(len(store.names), np.int64)
        states.fill(-1)
        pairs: Iterable[tuple[Any, Any]] = as_mapping(labels, what, error).items()
        index, options = store.index, store.states
        for name, label in pairs:
            try:
                v = index[name]
                states[v] = options[v].index[label]
            except (KeyError, TypeError):
                v = store.find(name, error)
                known = options[v]
                if sets is not None and isinstance(label, Set):
                    sets[v] = label
                    continue
                if not is_missing(label):
                    known.find(label, name, error)
                if label is not None:
                    mind_lost_states(name, known.labels)
        return states

    def labels_of(self, states: Ints) -> dict[Name, Label]:
        """The way back from `states_of`."""
        store = self.variables
        seen = (states >= 0).nonzero()[0].tolist()
        return {store.names[v]: store.states[v].labels[states[v]] for v in seen}

    def log_score(self, states: Ints, log_weights: Floats | None = None) -> float:
        """The sum of the log-factors, and log-likelihoods if any, at a state of every variable."""
        return exact_sum(self.log_terms(states, log_weights))

    def log_scores(self, rows: Sequence[Ints] | Ints, log_weights: Floats) -> Iterator[float]:
        """The `log_score` of each row of states."""
        step = max(_TERMS_AT_ONCE // (len(self.starts) + len(self.sizes) + 1), 1)
        for first in range(0, len(rows), step):
            columns = np.array(rows[first : first + step], np.int64).T
            yield from map(exact_sum, self.log_terms(columns, log_weights).T)

    def log_terms(self, states: Ints, log_weights: Floats | None = None) -> Floats:
        """The terms of `log_score`: one for each factor, and one for any likelihoods.

        `states` may have a column for each of several assignments, as in `cells_at`.
        """
        if self.lowered_from is not None:
            return self.source.log_terms(states[: len(self.source.sizes)], log_weights)
        logs = self.logs_at(states, self.cells_at(states))
        if log_weights is not None and len(log_weights):
            weights = log_weights[self.offsets[:-1] + states.T].sum(axis=-1)
            return np.concatenate([logs, weights[None]])
        return logs

    def logs_at(self, states: Ints, cells: Ints) -> Floats:
        """Each factor's log-potential at these states, which select these `cells`."""
        logs, scopes = self.values.take((self.starts + cells.T).T), self.scopes
        logs[cells < 0] = -np.inf
        for kind, ids in self.factors.by_kind().items():
            variables = scopes.items[scopes.ptr[ids] + np.arange(len(kind.shape))[:, None]]
            found = kind.log_values([states[axis].ravel() for axis in variables])
            logs[ids] = found.reshape(len(ids), *states.shape[1:])
        return logs

    def cells_at(self, states: Ints) -> Ints:
        """The cell that these states select in each table; -1 in a list that lacks it.

        Where no factor is a list, `states` may have a column for each of several assignments.
        """
        cells = np.zeros((len(self.starts), *states.shape[1:]), np.int64)
        scopes, lengths = self.scopes, self.scopes.lengths()
        lengths[[*self.factors.kinds, *self.factors.listed]] = 0
        for axis in range(lengths.max(initial=0)):
            longer = (lengths > axis).nonzero()[0]
            variables = scopes.items[scopes.ptr[longer] + axis]
            cells[longer] = (cells[longer].T * self.sizes[variables]).T + states[variables]
        for f, entries in self.factors.listed.items():
            found = (entries == states[self.scopes.row(f)]).all(axis=1)
            cells[f] = found.argmax() if found.any() else -1
        return cells
