"""Hard constraints: factors that are 1 where they hold and 0 elsewhere.

Each function adds one to a graph and returns it as a single Factor, however it is built inside.

The logical and counting constraints ask which variables are *on*. `state` says what that means:
one label for all, or a dict with a label for each variable. It may be left out for variables whose
states are 0 and 1, or False and True.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.factor_store import Constraint
from factorgraph.graph.views import Factor
from factorgraph.planning.settings import is_count
from factorgraph.util.arrays import Flags, Ints, Rows, offsets
from factorgraph.util.labels import Label, Name, States, as_list, as_states, listing

__all__ = [
    "all_different",
    "at_least",
    "at_most",
    "different",
    "equal",
    "exactly",
    "logical_and",
    "logical_or",
    "parity",
]

_MOST_CELLS = 10_000_000  # in one part's table
_MOST_PAIRS = 1_000_000
_MOST_UNSPLIT_CELLS = 64  # up to here, one table is cheaper than a chain with helpers


def equal(graph: FactorGraph, scope: Iterable[Name], *, name: str | None = None) -> Factor:
    """All these variables take the same label."""
    with _Draft.on(graph, "equal", scope, name, least=2) as draft:
        if not set.intersection(*(set(states.labels) for states in set(draft.states))):
            raise ModelError("the variables have no label in common")
        return draft.compare(itertools.pairwise(range(len(draft.scope))), same=True)


def different(graph: FactorGraph, scope: Iterable[Name], *, name: str | None = None) -> Factor:
    """Two variables take different labels."""
    with _Draft.on(graph, "different", scope, name, least=2) as draft:
        if len(draft.scope) > 2:
            raise ModelError("it takes two variables; for more, use all_different")
        return draft.compare([(0, 1)], same=False)


def all_different(graph: FactorGraph, scope: Iterable[Name], *, name: str | None = None) -> Factor:
    """No two of these variables take the same label. Costs a table for each pair."""
    with _Draft.on(graph, "all different", scope, name, least=2) as draft:
        if math.comb(len(draft.scope), 2) > _MOST_PAIRS:
            raise TooExpensive(f"all_different takes at most {_MOST_PAIRS:,} pairs of variables")
        return draft.compare(itertools.combinations(range(len(draft.scope)), 2), same=False)


def logical_and(
    graph: FactorGraph,
    inputs: Iterable[Name],
    *,
    output: Name | None = None,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """`output` is on just when all inputs are. With no output, all inputs must be on."""
    return _gate(graph, "and", inputs, output, state, name)


def logical_or(
    graph: FactorGraph,
    inputs: Iterable[Name],
    *,
    output: Name | None = None,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """`output` is on just when some input is. With no output, some input must be on."""
    return _gate(graph, "or", inputs, output, state, name)


def parity(
    graph: FactorGraph,
    scope: Iterable[Name],
    *,
    odd: bool = False,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """An even number of these variables are on, or an odd number if `odd`."""
    with _Draft.on(graph, "odd parity" if odd else "even parity", scope, name) as draft:
        if odd not in (False, True):
            raise ModelError(f"odd must be True or False, not {odd!r}")
        moves = np.array([[0, 1], [1, 0]])
        return draft.run(_Automaton(moves, moves == bool(odd)), state)


def exactly(
    graph: FactorGraph,
    scope: Iterable[Name],
    k: int,
    *,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """Exactly k of these n variables are on. Inference costs O(n min(k, n - k)^2)."""
    return _count(graph, "exactly", scope, k, state, name)


def at_least(
    graph: FactorGraph,
    scope: Iterable[Name],
    k: int,
    *,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """At least k of these variables are on."""
    return _count(graph, "at least", scope, k, state, name)


def at_most(
    graph: FactorGraph,
    scope: Iterable[Name],
    k: int,
    *,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """At most k of these variables are on."""
    return _count(graph, "at most", scope, k, state, name)


class _Automaton(NamedTuple):
    """Reads the variables in turn, from state 0. Both arrays are (states, 2): off, then on.

    `moves` has the next state, or -1 to reject. `accepts` judges the last variable.
    """

    moves: Ints
    accepts: Flags

    def mirrored(self) -> _Automaton:
        """The same with on and off swapped."""
        return _Automaton(self.moves[:, ::-1], self.accepts[:, ::-1])


def _counter(low: int, high: int, count: int) -> _Automaton:
    """Accepts from `low` to `high` of `count` variables on, in as few states as it can."""
    top = low if high >= count else high
    if top > (count - high if low <= 0 else count - low):
        return _counter(count - high, count - low, count).mirrored()
    totals = np.arange(top + 1)[:, None] + np.arange(2)
    moves = np.where(totals <= high, np.minimum(totals, top), -1)
    return _Automaton(moves, (low <= totals) & (totals <= high))


def _count(graph: FactorGraph, how: str, scope: Any, k: int, state: Label, name: Any) -> Factor:
    with _Draft.on(graph, f"{how} {k}", scope, name) as draft:
        count = len(draft.scope)
        if not is_count(k):
            raise ModelError(f"k must be a whole number, not {k!r}")
        if k > count and how != "at most":
            raise ModelError(f"it can never hold, with only {count} variables")
        low = 0 if how == "at most" else int(k)
        high = count if how == "at least" else min(int(k), count)
        return draft.run(_counter(low, high, count), state)


def _gate(
    graph: FactorGraph, kind: str, inputs: Any, output: Name | None, state: Label, name: Any
) -> Factor:
    outputs = [] if output is None else [output]
    scope = as_list(inputs, "inputs") + outputs
    with _Draft.on(graph, kind, scope, name, least=1 + len(outputs)) as draft:
        if output is None:
            return draft.run(
                _counter(len(scope) if kind == "and" else 1, len(scope), len(scope)), state
            )
        any_on = _Automaton(np.array([[0, 1], [1, 1]]), np.eye(2, dtype=bool))
        return draft.run(any_on if kind == "or" else any_on.mirrored(), state)


class _Draft:
    """A constraint whose scope has been checked. Nothing touches the graph before `_add`."""

    def __init__(self, graph: FactorGraph, kind: str, scope: list[int], name: str | None) -> None:
        self.graph, self.kind, self.scope, self.name = graph, kind, scope, name
        self.states = [graph._variables.states[v] for v in scope]

    @classmethod
    @contextmanager
    def on(
        cls, graph: FactorGraph, kind: str, scope: Any, name: str | None, least: int = 1
    ) -> Iterator[_Draft]:
        """A draft, within which every error names the constraint."""
        if not isinstance(graph, FactorGraph):
            raise ModelError(f"expected a FactorGraph first, not {type(graph).__name__}")
        names = as_list(scope, "a scope")
        try:
            graph._factors.check_name(name)
            if len(names) < least:
                raise ModelError(f"it needs {least} or more variables")
            yield cls(graph, kind, graph._numbers(names), name)
        except ModelError as error:
            raise ModelError(f"the constraint {kind!r} on [{listing(names)}]: {error}") from None

    def compare(self, pairs: Iterable[tuple[int, int]], same: bool) -> Factor:
        """Add a table for each pair of positions in the scope, comparing their labels."""
        tables: dict[tuple[tuple[Label, ...], ...], Flags] = {}
        scopes, parts = [], []
        for i, j in pairs:
            left, right = self.states[i], self.states[j]
            key = (left.labels, right.labels)
            if key not in tables:
                self._check_size(left.size * right.size)
                match = np.array([right.index.get(label, -1) for label in left.labels])
                tables[key] = (match[:, None] == np.arange(right.size)) == same
            scopes.append([self.scope[i], self.scope[j]])
            parts.append(tables[key])
        return self._add(scopes, parts, 0, 1)

    def run(self, automaton: _Automaton, state: Label) -> Factor:
        """Add an automaton as a chain, with a helper for its state between each two variables."""
        names, size = self.graph._variables.named(self.scope), len(automaton.moves)
        on = [(s.size, _on(s, name, state)) for s, name in zip(self.states, names, strict=True)]
        self._check_size(size * max(on)[0] * size)
        reads = {each: (np.arange(each[0]) == each[1]).astype(np.int64) for each in on}
        steps = {e: automaton.moves[:, reads[e], None] == np.arange(size) for e in reads}
        parts = [*(steps[each] for each in on[:-1]), automaton.accepts[:, reads[on[-1]]]]
        parts[0] = parts[0][0]
        if len(on) == 1 or (
            len(on) <= 6 and math.prod(each.size for each in self.states) <= _MOST_UNSPLIT_CELLS
        ):
            table = parts[0]
            for part in parts[1:]:
                table = np.tensordot(table, part, 1)
            return self._add([self.scope], [table], 0, 1)
        first = len(self.graph._variables.names)
        scopes = [[first + i - 1, v, first + i] for i, v in enumerate(self.scope)]
        del scopes[0][0], scopes[-1][-1]
        return self._add(scopes, parts, len(on) - 1, size)

    def _check_size(self, cells: int) -> None:
        if cells > _MOST_CELLS:
            raise TooExpensive(
                f"the constraint {self.kind!r} on {len(self.scope):,} variables needs a table of "
                f"{cells:,} cells, past the limit of {_MOST_CELLS:,}"
            )

    def _add(self, scopes: list[list[int]], parts: list[Flags], helpers: int, size: int) -> Factor:
        """Add rows with these tables, which are tied where they are the same array."""
        distinct = {id(part): part.ravel() for part in parts}
        ptr = offsets(np.array([len(part) for part in distinct.values()]))
        start = dict(zip(distinct, ptr.tolist(), strict=False))
        rows = Rows(offsets(np.array([len(scope) for scope in scopes])), np.concatenate(scopes))
        logs = np.where(np.concatenate(list(distinct.values())), 0.0, -np.inf)
        self.graph._edit()
        factors = self.graph._factors
        first = len(factors)
        self.graph._variables.add_helpers(helpers, as_states(size, "a helper"))
        factors.add_all(rows, np.array([start[id(part)] for part in parts]), logs)
        factors.add_constraint(Constraint(self.kind, tuple(self.scope), range(first, len(factors))))
        factors.set_name(first, self.name)
        return Factor(self.graph, first)


def _on(states: States, name: Name, state: Label) -> int:
    """The position of the state that counts as on."""
    if isinstance(state, Mapping):
        if name not in state:
            raise ModelError(f"`state` has no label for {name!r}")
        return states.find(state[name], name)
    if state is None and (states.size != 2 or states.index.keys() != {0, 1}):
        raise ModelError(
            f"{name!r} has the states {listing(states.labels)}; say which one counts with state="
        )
    return states.find(1 if state is None else state, name)
