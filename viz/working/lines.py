"""Which tables go into each message of a trace, and into each marginal.

Every engine sends messages between nodes that are sets of variables: single variables, the scopes
of factors, buckets or cliques. Each table belongs to one node. A message is the product of its
source's tables and of the messages that came in from the other sides, summed down to its scope.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import networkx as nx

from factorgraph import Step
from factorgraph.viz.working.tables import Scope, Tables, Term


class Line(NamedTuple):
    """At a `node`, the product of the `terms` is summed down to the variables that are `kept`."""

    node: Scope
    terms: list[Term]
    kept: Scope

    @property
    def summed(self) -> Scope:
        met = dict.fromkeys([*self.node, *(name for term in self.terms for name in term.scope)])
        return tuple(name for name in met if name not in self.kept)

    @property
    def scope(self) -> Scope:
        """The axes of its product."""
        return self.kept + self.summed


class Lines:
    """The working of one trace.

    Attributes:
        messages: a line for each step.
        inward: the numbers of the steps that go towards a root, in order.
        roots: a line for each node that sends no such step. It keeps nothing.
        homes: for each variable with several states left, the node that gives its marginal.
    """

    def __init__(self, tables: Tables, steps: Sequence[Step]) -> None:
        self._tables, self._steps = tables, steps
        self._is_join_tree = tables.method.uses_order  # Else its nodes are the graph's own.
        self._into: dict[Scope, dict[Scope, int]] = defaultdict(dict)  # target, source -> number
        self.inward: list[int] = []
        for i, step in enumerate(steps):
            self._into[step.target][step.source] = i
            if step.target not in self._into[step.source]:
                self.inward.append(i)
        senders = {steps[i].source for i in self.inward}
        roots = [node for node in self._into if node and node not in senders]
        roots += self._silent_nodes()
        self.homes = self._homes(roots)
        self._own = self._tables_by_node()
        self.messages = list(map(self._message, steps))
        self.roots = [self.belief(node, ()) for node in roots]

    def belief(self, node: Scope, kept: Scope) -> Line:
        """The product of all that a node has."""
        terms = self._own[frozenset(node)] + self._received(node, None)
        return Line(node, terms, kept)

    def _message(self, step: Step) -> Line:
        source, target = step.source, step.target
        terms = self._own[frozenset(source)] + self._received(source, target)
        if step.kind in ("forward", "backward"):  # On a chain, the factors on a pair have no node.
            terms += self._own[frozenset(source + target)]
        return Line(source, terms, step.table.scope)

    def _received(self, node: Scope, target: Scope | None) -> list[Term]:
        """Hugin's cliques keep all that they got, and divide out what they sent to the root."""
        received, terms = self._into[node], []
        is_inward = target is not None and self._is_inward(node, target)
        is_hugin = self._tables.method.divides and not is_inward
        for source, i in received.items():
            if source != target or is_hugin:
                terms.append(Term("message", i, self._steps[i].table.scope))
            if is_hugin and not self._is_inward(source, node):
                terms.append(terms[-1]._replace(key=self._into[source][node], divides=True))
        return terms

    def _is_inward(self, source: Scope, target: Scope) -> bool:
        return self._into[target][source] < self._into[source].get(target, len(self._steps))

    def _silent_nodes(self) -> list[Scope]:
        """A component that is a single node has no message to send."""
        tables = self._tables
        met = {name for node in self._into for name in node}
        silent = nx.Graph()
        silent.add_nodes_from(name for name in tables.free(list(tables.left)) if name not in met)
        for term in tables.terms:
            nx.add_path(silent, [name for name in term.scope if name in silent])
        rank = {name: i for i, name in enumerate(silent)}
        return [
            tuple(sorted(part, key=rank.__getitem__)) for part in nx.connected_components(silent)
        ]

    def _homes(self, roots: list[Scope]) -> dict[Any, Scope]:
        """In a junction tree it is the node that sums a variable out, and they go in that order."""
        if not self._is_join_tree:
            return {name: (name,) for name in self._tables.free(list(self._tables.left))}
        homes: dict[Any, Scope] = {}
        for step in (self._steps[i] for i in self.inward):
            homes |= {name: step.source for name in step.source if name not in step.table.scope}
        return homes | {name: root for root in roots for name in root}

    def _tables_by_node(self) -> dict[frozenset[Any], list[Term]]:
        """In a junction tree, a table belongs where the first of its variables is summed out."""
        own: dict[frozenset[Any], list[Term]] = defaultdict(list)
        turns = {name: i for i, name in enumerate(self.homes)}
        for term in self._tables.terms:
            node = term.scope
            if node and self._is_join_tree:
                node = self.homes[min(node, key=turns.__getitem__)]
            own[frozenset(node)].append(term)
        return own

    @property
    def constants(self) -> list[Term]:
        """The tables that the findings cut down to one number."""
        return self._own[frozenset()]
