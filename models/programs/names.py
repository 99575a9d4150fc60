"""The names of a program's variables."""

from __future__ import annotations

from collections import Counter

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.factor_graph import factor_store, stores_to_edit, variable_store
from factorgraph.models.programs.domains import Node
from factorgraph.util.labels import Name, as_name


class Names:
    """It keeps its own set of them, since the graph's index is made again after a renaming."""

    def __init__(self, graph: FactorGraph) -> None:
        self._graph = graph
        self._taken: set[Name] = set()
        self._noted = 0  # how many of the graph's names are in that set
        self._uses: Counter[str] = Counter()

    def of(self, node: Node) -> Name:
        name: Name = variable_store(self._graph).names[node.number]
        return name

    def checked(self, name: Name | None) -> Name | None:
        """A name that the user gave, if it is free."""
        if name is not None and self._is_taken(name := as_name(name)):
            raise ModelError(f"there is already a value named {name!r}")
        return name

    def unused(self, expression: str) -> str:
        """Draws are "draw#1", "draw#2"... An expression gets a number from its second use on."""
        while True:
            self._uses[expression] += 1
            count, name = self._uses[expression], expression
            if expression.endswith("#"):
                name += str(count)
            elif count > 1:
                name += f" #{count}"
            if not self._is_taken(name):
                return name

    def for_table(self, name: Name | None) -> str | None:
        """A table is named after its child, as in `bayesian_network`."""
        is_free = isinstance(name, str) and name not in factor_store(self._graph).index
        return str(name) if is_free else None

    def change(self, node: Node, name: Name) -> None:
        if (name := as_name(name)) != self.of(node):
            self.checked(name)
        self._taken.discard(self.of(node))
        self._taken.add(name)
        variables, factors = stores_to_edit(self._graph)
        variables.rename(node.number, name)
        if node.factor in factors.names:
            del factors.index[factors.names.pop(node.factor)]
        factors.set_name(node.factor, self.for_table(name))
        factors.own_attrs(node.factor)["child"] = name

    def _is_taken(self, name: Name) -> bool:
        names = variable_store(self._graph).names
        self._taken.update(names[self._noted :])
        self._noted = len(names)
        return name in self._taken
