"""A graph's tables as an engine reads them, once the findings have struck states out."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from factorgraph import Posterior, Table
from factorgraph.engines.base import Engine
from factorgraph.engines.catalogue import engine_named
from factorgraph.inference.posterior import inquiry_of
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.labels import as_states

MOST_CELLS = 2**22
"""Of a product that is worked out here."""

Scope = tuple[Any, ...]


class Term(NamedTuple):
    """One table of a product. Its `key` is a factor's id, a variable's name or a step's number."""

    kind: Literal["factor", "likelihoods", "message"]
    key: Any
    scope: Scope  # without the variables that have one state left
    divides: bool = False


class Tables:
    """All arrays here are logs, and their axes have only the states that are `left`.

    Attributes:
        method: the engine's class.
        left: for each name, the positions of the states that the engine keeps. It strikes out
            those that the findings rule out, and may strike out more by following zeros.
        allowed: the same, but for the findings alone.
        terms: one for each factor, and one for each variable with likelihoods.
    """

    def __init__(self, posterior: Posterior) -> None:
        """The posterior is of a named engine and no query, on a graph of dense tables."""
        inquiry, self.graph = inquiry_of(posterior), posterior.graph
        frozen, engine = inquiry.graph, inquiry.planner.own.lead
        assert isinstance(engine, Engine)
        self.method = engine_named(posterior.engine)
        spans = {name: frozen.span(v) for name, v in frozen.variables.index.items()}
        alive, allowed = engine.problem.pruned.alive, inquiry.evidence.allowed(frozen)
        self.left: dict[Any, Ints] = {n: alive[span].nonzero()[0] for n, span in spans.items()}
        self.allowed = {name: allowed[span].nonzero()[0] for name, span in spans.items()}
        weighted = frozen.named(inquiry.evidence.weighted(frozen).nonzero()[0])
        weights = {name: inquiry.evidence.log_weights[spans[name]] for name in weighted}
        self._weights = {n: logs for n, logs in weights.items() if logs[self.left[n]].any()}
        self.terms = [Term("factor", f.id, self.free(f.scope)) for f in self.graph.factors]
        self.terms += [Term("likelihoods", name, self.free([name])) for name in self._weights]

    def free(self, names: Sequence[Any]) -> Scope:
        return tuple(name for name in names if len(self.left[name]) > 1)

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return tuple(len(self.left[name]) for name in scope)

    def logs_of(self, table: Table) -> Floats:
        with np.errstate(divide="ignore"):
            return self._cut(np.log(np.asarray(table)), table.scope)

    def table_of(self, scope: Scope, logs: Floats) -> Table:
        """Scaled to sum to 1, and with zeros for the states that are struck out."""
        states = [self.graph.variables[name].states for name in scope]
        values = np.zeros(list(map(len, states)))
        values[np.ix_(*(self.left[name] for name in scope))] = np.exp(logs - logs.max())
        return Table(scope, tuple(map(as_states, states, scope)), np.asarray(values / values.sum()))

    def columns(
        self, terms: Sequence[Term], scope: Scope, message: Callable[[int], Floats]
    ) -> list[Floats] | None:
        """Each term at every joint state of the scope. None if those are too many.

        `message` gives the table of a step, by its number.
        """
        if math.prod(self.shape(scope)) > MOST_CELLS:
            return None
        return [self._spread(self._logs(term, message), term.scope, scope) for term in terms]

    def _logs(self, term: Term, message: Callable[[int], Floats]) -> Floats:
        if term.kind == "message":
            return message(term.key)
        if term.kind == "likelihoods":
            return self._cut(self._weights[term.key], (term.key,))
        factor = self.graph.factor(term.key)
        return self._cut(factor.log_table, factor.scope)

    def _cut(self, logs: Floats, scope: Scope) -> Floats:
        kept = np.asarray(logs[np.ix_(*(self.left[name] for name in scope))])
        return kept.reshape(self.shape(self.free(scope)))

    def _spread(self, logs: Floats, own: Scope, scope: Scope) -> Floats:
        others = tuple(name for name in scope if name not in own)
        wider = logs.reshape(logs.shape + (1,) * len(others))
        return np.broadcast_to(
            wider.transpose([(own + others).index(name) for name in scope]), self.shape(scope)
        )


def product(terms: Sequence[Term], columns: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
    """The log of the product of the columns, in which 0 / 0 is 0."""
    total = np.zeros(shape)
    for term, column in zip(terms, columns, strict=True):
        total += np.where(column > -np.inf, -column, column) if term.divides else column
    return total
