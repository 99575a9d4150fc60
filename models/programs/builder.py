"""A program's graph as it grows: a variable and its table for each value."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

from factorgraph import FactorGraph, ModelError
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.conditionals import add_conditional
from factorgraph.graph.factor_graph import stores_to_edit
from factorgraph.graph.kind_input import Contents
from factorgraph.graph.kinds.sparse import Function
from factorgraph.graph.network import INLINED
from factorgraph.models.programs.distributions import conditional_table, soft_table
from factorgraph.models.programs.domains import Calls, Domain, Domains, Node, check_labels, shape_of
from factorgraph.models.programs.folds import Folds
from factorgraph.models.programs.inlining import Derivation, sources_of, states_on
from factorgraph.models.programs.names import Names
from factorgraph.models.programs.possibility import possible_cell
from factorgraph.util.arrays import Ints
from factorgraph.util.labels import Name

T = TypeVar("T")

PROGRAM = "program"
"""The key in the graph's attrs by which pictures know a program's graph."""

_PLAIN = (bool, int, float, str, range)  # constants that their repr tells apart


class Call(NamedTuple):
    """A function on operands, each a Node or a constant.

    It `is_pure` if it is one of ours. A user's may give other results the next time it is called.
    """

    function: Callable[..., Any]
    operands: Sequence[Any]
    inputs: list[Node]
    """The distinct nodes among the operands. One that is used twice is why x - x is 0."""
    is_pure: bool


class Builder:
    """Each method checks everything before it touches the graph.

    An `expression` names the new variable, unless the user gave a `name`.
    """

    def __init__(self) -> None:
        self.graph = FactorGraph()
        self.graph.attrs[PROGRAM] = True
        self.names = Names(self.graph)
        self.evidence: dict[int, int] = {}
        """The observed state of each variable that has one, both by number."""
        self._around: dict[int, list[int]] = defaultdict(list)
        self._derivations: dict[Node, Derivation] = {}  # of the values that may be inlined
        self._domains = Domains()
        self._folds = Folds(self._domains)
        self._tables: dict[Hashable, Any] = {}  # by the call that made them
        self._functions: dict[Hashable, Contents] = {}  # by their outputs
        self._is_calling = False

    def derive(self, call: Call, expression: str, name: Name | None) -> Node:
        """A variable that has the function's result."""
        name = self.names.checked(name)
        inputs, (domain, contents, outputs) = self._table(call, self._function_table)
        node = self._add(inputs, domain, contents, expression, name)
        if name is None:
            self._derivations[node] = Derivation(inputs, outputs)
        return node

    def draw(self, call: Call, expression: str, name: Name | None) -> Node:
        """A variable that is drawn from the `Weighted` labels that the function gives."""
        name = self.names.checked(name)
        inputs, (domain, contents) = self._table(call, conditional_table)
        return self._add(inputs, domain, contents, expression, name)

    def weigh(self, call: Call) -> None:
        inputs, contents = self._table(call, soft_table)
        factors, scope = stores_to_edit(self.graph)[1], [node.number for node in inputs]
        factors.add_or_share(scope, *contents)
        self._link(scope, len(factors) - 1)

    def fold(self, caption: str, call: Call, expression: str, name: Name | None) -> Node:
        """A variable that has the operands combined two at a time, the constants first."""
        self.check_idle()
        name, start = self.names.checked(name), None
        nodes = [each for each in call.operands if type(each) is Node]
        constants = [each for each in call.operands if type(each) is not Node]
        of_constants = Call(functools.reduce, [call.function, constants], [], is_pure=False)
        if not nodes:
            return self.derive(of_constants, expression, name)
        if len(constants) > 1:
            constants = self._table(of_constants, lambda calls: calls.results)[1]
        if constants:
            check_labels(constants)
            start = self._domains.shared(Domain(constants))
        inputs, domain, kind = self._folds.over(caption, call.function, start, nodes)
        return self._add(inputs, domain, Contents.of(kind), expression, name)

    def rename(self, node: Node, name: Name) -> None:
        self.check_idle()
        self.names.change(node, name)
        self._derivations.pop(node, None)

    def check_idle(self) -> None:
        if self._is_calling:
            raise ModelError(
                "a function of labels can't use the program or its values; make each value that it "
                "needs beforehand, and pass it as an argument"
            )

    # ---- tables

    def _table(self, call: Call, make: Callable[[Calls], T]) -> tuple[list[Node], T]:
        """The values that the table is on, and what `make` makes of the function's results there.

        For a pure call, that is done only once.
        """
        self.check_idle()
        inputs, inlined = sources_of(call.inputs, self._derivations)
        key = _key_of(call) if call.is_pure and not inlined else None
        if key is not None and key in self._tables:
            return inputs, self._tables[key]
        shape = shape_of([node.domain for node in inputs])
        states = states_on(inputs, inlined, self._derivations)
        arguments = [
            (x.domain, states[x]) if type(x) is Node else (Domain([x]), 0) for x in call.operands
        ]
        self._is_calling = True
        try:
            calls = Calls(call.function, shape, arguments)
            self._check_failures(call, calls, inputs)
        finally:
            self._is_calling = False
        table = make(calls)
        if key is not None and not len(calls.failed):
            self._tables[key] = table
        for node in inlined:
            stores_to_edit(self.graph)[0].own_attrs(node.number)[INLINED] = True
        return inputs, table

    def _check_failures(self, call: Call, calls: Calls, inputs: list[Node]) -> None:
        """A function may raise, but only on labels that can't occur together."""
        if not len(calls.failed):
            if not len(calls.cells):
                raise ModelError("one of its values is undefined in every case")
            return
        cell, doubt = int(calls.failed[0]), ""
        if len(calls.cells):
            question = self.evidence, self._around, [node.number for node in inputs], calls.failed
            if (found := attempt(possible_cell, self.graph, *question)) is None:
                return
            if isinstance(found, TooExpensive):
                doubt = " (the program is too wide to tell whether that can happen)"
            else:
                cell = found
        pairs = zip(call.operands, calls.labels_at(cell), strict=True)
        named = (f"{self.names.of(x)} is {label!r:.60}" for x, label in pairs if type(x) is Node)
        where = " and ".join(dict.fromkeys(named))
        calls.raise_at(cell, where and f", where {where}{doubt}")

    def _function_table(self, calls: Calls) -> tuple[Domain, Contents, Ints]:
        domain, outputs = calls.as_function()
        shape = *outputs.shape, domain.size
        if (key := (shape, outputs.tobytes())) not in self._functions:
            self._functions[key] = Contents.of(Function.of(outputs.ravel(), shape))
        return domain, self._functions[key], outputs

    # ---- the graph

    def _add(
        self,
        inputs: list[Node],
        domain: Domain,
        contents: Contents,
        expression: str,
        name: Name | None,
    ) -> Node:
        domain, variables = self._domains.shared(domain), stores_to_edit(self.graph)[0]
        v = variables.add_one(
            self.names.unused(expression) if name is None else name, domain.states
        )
        scope = [node.number for node in inputs] + [v]
        factor = add_conditional(self.graph, scope, contents, self.names.for_table(name))
        self._link(scope, factor)
        return Node(v, factor, domain)

    def _link(self, scope: list[int], factor: int) -> None:
        for v in scope:
            self._around[v].append(factor)


def _key_of(call: Call) -> Hashable:
    """Equal for pure calls that must give the same table, or None if that can't be told."""
    key: list[Hashable] = [call.function]
    for each in call.operands:
        if type(each) is Node:
            key += each.domain, call.inputs.index(each)
        elif type(each) in _PLAIN:
            key.append(repr(each))
        else:
            return None
    return tuple(key)
