"""Hard constraints: factors that are 1 where they hold and 0 elsewhere.

Each function adds one to a graph and returns it as a single Factor, however it is built inside.

The logical and counting constraints ask which variables are *on*. `state` says what that means:
one label for all, or a dict with a label for each variable. It may be left out for variables whose
states are 0 and 1, or False and True.

An `output` is a derived variable: the inputs decide its state, and the constraint is its
conditional table, marked with it as the child.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.conditionals import add_conditional
from factorgraph.graph.decompositions import (
    ALL_DIFFERENT,
    Automaton,
    chain_scopes,
    chain_tables,
    check_entries,
    comparison,
    contracted,
    counter,
    gate,
    gate_steps,
    is_one_table,
)
from factorgraph.graph.factor_graph import FactorGraph, factor_store, stores_to_edit, variable_store
from factorgraph.graph.factor_store import Constraint
from factorgraph.graph.kind_input import Contents, function_of, total_of
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.kinds.fold import Fold
from factorgraph.graph.views import Factor
from factorgraph.util.arrays import Flags, Ragged, offsets
from factorgraph.util.checks import FLAG, Blame, as_list, is_count, listing
from factorgraph.util.labels import Label, Name, States, as_states
from factorgraph.util.room import check_room

__all__ = [
    "all_different",
    "at_least",
    "at_most",
    "different",
    "equal",
    "exactly",
    "function",
    "logical_and",
    "logical_or",
    "parity",
    "total",
]

_MOST_CELLS = 10_000_000  # in one part's table
_MOST_PAIRS = 1_000_000


def equal(graph: FactorGraph, scope: Iterable[Name], *, name: str | None = None) -> Factor:
    """All these variables take the same label."""
    with _Builder.on(graph, "equal", scope, name, least=2) as builder:
        builder.check_size(max(a.size * b.size for a, b in itertools.pairwise(builder.states)))
        if not set.intersection(*(set(states.labels) for states in set(builder.states))):
            raise ModelError("the variables have no label in common")
        return builder.compare(itertools.pairwise(range(len(builder.scope))), same=True)


def different(graph: FactorGraph, scope: Iterable[Name], *, name: str | None = None) -> Factor:
    """Two variables take different labels."""
    with _Builder.on(graph, "different", scope, name, least=2) as builder:
        if len(builder.scope) > 2:
            raise ModelError("it takes two variables; for more, use all_different")
        return builder.compare([(0, 1)], same=False)


def all_different(graph: FactorGraph, scope: Iterable[Name], *, name: str | None = None) -> Factor:
    """No two of these variables take the same label.

    Planning takes a table for each pair, or a chain over the sets of labels if that costs less.
    That chain reaches 20 variables with 20 labels, or about 12 on a cycle or for a `joint`.
    """
    with _Builder.on(graph, ALL_DIFFERENT, scope, name, least=2) as builder:
        if math.comb(len(builder.scope), 2) > _MOST_PAIRS:
            raise TooExpensive(f"all_different takes at most {_MOST_PAIRS:,} pairs of variables")
        return builder.compare(itertools.combinations(range(len(builder.scope)), 2), same=False)


def logical_and(
    graph: FactorGraph,
    inputs: Iterable[Name],
    *,
    output: Name | None = None,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """`output` is on just when all inputs are. With no output, all inputs must be on."""
    return _logical(graph, "and", inputs, output, state, name)


def logical_or(
    graph: FactorGraph,
    inputs: Iterable[Name],
    *,
    output: Name | None = None,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """`output` is on just when some input is. With no output, some input must be on."""
    return _logical(graph, "or", inputs, output, state, name)


def parity(
    graph: FactorGraph,
    scope: Iterable[Name],
    *,
    odd: bool = False,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """An even number of these variables are on, or an odd number if `odd`."""
    FLAG.check(odd=odd)
    with _Builder.on(graph, "odd parity" if odd else "even parity", scope, name) as builder:
        moves = np.array([[0, 1], [1, 0]])
        return builder.run(Automaton(moves, moves == bool(odd)), state)


def exactly(
    graph: FactorGraph,
    scope: Iterable[Name],
    k: int,
    *,
    output: Name | None = None,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """Exactly k of these n variables are on. With an `output`, that is on just when they are.

    Inference costs O(n min(k, n - k)^2).
    """
    return _count(graph, "exactly", scope, k, output, state, name)


def at_least(
    graph: FactorGraph,
    scope: Iterable[Name],
    k: int,
    *,
    output: Name | None = None,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """At least k of these variables are on. With an `output`, it is a k-of-n gate."""
    return _count(graph, "at least", scope, k, output, state, name)


def at_most(
    graph: FactorGraph,
    scope: Iterable[Name],
    k: int,
    *,
    output: Name | None = None,
    state: Label = None,
    name: str | None = None,
) -> Factor:
    """At most k of these variables are on. With an `output`, that is on just when they are."""
    return _count(graph, "at most", scope, k, output, state, name)


def function(
    graph: FactorGraph,
    inputs: Iterable[Name],
    *,
    output: Name,
    of: Callable[..., Label],
    name: str | None = None,
) -> Factor:
    """`output` takes the label `of(*the inputs' labels)`, which is called on every joint state."""
    scope = [*as_list(inputs, "inputs"), output]
    with _Builder.on(graph, "function", scope, name, least=2) as builder:
        return builder.derive(function_of(of, builder.variables, builder.scope))


def total(
    graph: FactorGraph, inputs: Iterable[Name], *, output: Name, name: str | None = None
) -> Factor:
    """`output` takes the sum of the inputs' labels, which are numbers. It needs every such sum.

    Sums of labels that are not whole match within 1e-12 of the largest sum.
    """
    scope = [*as_list(inputs, "inputs"), output]
    with _Builder.on(graph, "total", scope, name, least=2) as builder:
        check_room("this total", items=sum(states.size for states in builder.states))
        return builder.derive(total_of(builder.variables, builder.scope))


def _count(
    graph: FactorGraph, how: str, scope: Any, k: int, output: Name | None, state: Label, name: Any
) -> Factor:
    inputs, outputs = as_list(scope, "a scope"), [] if output is None else [output]
    with _Builder.on(graph, f"{how} {k}", inputs + outputs, name, 1 + len(outputs)) as builder:
        if not is_count(k):
            raise ModelError(f"k must be a whole number, not {k!r}")
        if k > len(inputs) and how != "at most":
            raise ModelError(f"it can never hold, with only {len(inputs)} variables")
        low = 0 if how == "at most" else int(k)
        high = len(inputs) if how == "at least" else min(int(k), len(inputs))
        return builder.count(low, high, len(inputs), state)


def _logical(
    graph: FactorGraph, kind: str, scope: Any, output: Name | None, state: Label, name: Any
) -> Factor:
    inputs, outputs = as_list(scope, "inputs"), [] if output is None else [output]
    with _Builder.on(graph, kind, inputs + outputs, name, 1 + len(outputs)) as builder:
        return builder.count(len(inputs) if kind == "and" else 1, len(inputs), len(inputs), state)


class _Builder:
    """A constraint whose scope has been checked. Nothing touches the graph until it is added."""

    def __init__(self, graph: FactorGraph, kind: str, scope: list[int], name: str | None) -> None:
        self.graph, self.kind, self.scope, self.name = graph, kind, scope, name
        self.variables = variable_store(graph)
        self.states = [self.variables.states[v] for v in scope]
        self._title = f"the constraint {kind!r} on {len(scope):,} variables"

    @classmethod
    @contextmanager
    def on(
        cls, graph: FactorGraph, kind: str, scope: Any, name: str | None, least: int = 1
    ) -> Iterator[_Builder]:
        """A builder, within which every error names the constraint."""
        if not isinstance(graph, FactorGraph):
            raise ModelError(f"expected a FactorGraph first, not {type(graph).__name__}")
        names = as_list(scope, "a scope")
        with Blame(lambda: f"the constraint {kind!r} on [{listing(names)}]"):
            factor_store(graph).check_name(name)
            if len(names) < least:
                raise ModelError(f"it needs {least} or more variables")
            yield cls(graph, kind, variable_store(graph).find_scope(names), name)

    def compare(self, pairs: Iterable[tuple[int, int]], same: bool) -> Factor:
        """Add a table for each pair of positions in the scope, comparing their labels."""
        pairs = list(pairs)
        self.check_size(max(self.states[i].size * self.states[j].size for i, j in pairs))
        with_labels = {states.labels: states for states in set(self.states)}
        alike = {states: with_labels[states.labels] for states in set(self.states)}
        keys = [(alike[self.states[i]], alike[self.states[j]]) for i, j in pairs]
        distinct = dict.fromkeys(keys)
        check_room(self._title, cells=sum(left.size * right.size for left, right in distinct))
        tables = {key: comparison(*key) == same for key in distinct}
        scopes = [[self.scope[i], self.scope[j]] for i, j in pairs]
        return self._add(scopes, [tables[key] for key in keys], 0, 1)

    def run(self, automaton: Automaton, state: Label) -> Factor:
        """Add an automaton as a chain, with a helper for its state between each two variables."""
        sizes = [states.size for states in self.states]
        helper_size = len(automaton.moves)
        self.check_size(helper_size * max(sizes) * helper_size)
        on = self._states_on(state)
        cells = sum(size for size, _ in set(zip(sizes, on, strict=True))) * helper_size**2
        check_room(self._title, cells=cells, states=len(sizes) * helper_size)
        tables = chain_tables(automaton, sizes, on)
        if is_one_table(sizes):
            return self._add([self.scope], [contracted(tables)], 0, 1)
        scopes = chain_scopes(self.scope, first_helper=len(self.variables.names))
        return self._add(scopes, tables, len(sizes) - 1, helper_size)

    def count(self, low: int, high: int, inputs: int, state: Label) -> Factor:
        """From `low` to `high` of the inputs are on, or else an output after them says whether."""
        if inputs == len(self.scope):
            return self.run(counter(low, high, inputs), state)
        automaton, sizes = gate(low, high, inputs), [states.size for states in self.states]
        if sizes[-1] != 2:  # The inputs don't decide an output with several ways of being off.
            return self.run(automaton, state)
        most = len(automaton.moves)
        check_entries(self._title, sum(min(i, most) * n for i, n in enumerate(sizes[:-1], 1)))
        steps = gate_steps(automaton, sizes, self._states_on(state))
        return self.derive(Fold.of(self.kind, steps, 2))

    def derive(self, kind: Kind) -> Factor:
        """Add the table by which the other variables decide the last."""
        id = add_conditional(self.graph, self.scope, Contents.of(kind), self.name)
        return Factor(self.graph, id)

    def _states_on(self, state: Label) -> list[int]:
        names = self.variables.named(self.scope)
        return [_on(states, name, state) for states, name in zip(self.states, names, strict=True)]

    def check_size(self, cells: int) -> None:
        if cells > _MOST_CELLS:
            raise TooExpensive(
                f"{self._title} needs a table of {cells:,} cells, past the limit of {_MOST_CELLS:,}"
            )

    def _add(self, scopes: list[list[int]], parts: list[Flags], helpers: int, size: int) -> Factor:
        """Add parts with these tables, which are tied where they are the same array."""
        distinct = {id(part): part.ravel() for part in parts}
        ptr = offsets(np.array([len(part) for part in distinct.values()]))
        start = dict(zip(distinct, ptr.tolist(), strict=False))
        listed = Ragged(offsets(np.array([len(scope) for scope in scopes])), np.concatenate(scopes))
        logs = np.where(np.concatenate(list(distinct.values())), 0.0, -np.inf)
        variables, factors = stores_to_edit(self.graph)
        first = len(factors)
        variables.add_helpers(helpers, as_states(size, "a helper"))
        factors.add_all(listed, np.array([start[id(part)] for part in parts]), logs)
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
