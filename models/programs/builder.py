"""A program's graph as it grows: a variable and its table for each value."""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.conditionals import add_conditional
from factorgraph.graph.factor_graph import factor_store, stores_to_edit, variable_store
from factorgraph.graph.kind_input import Contents
from factorgraph.graph.kinds.fold import Fold, check_entries
from factorgraph.graph.kinds.sparse import Function
from factorgraph.models.programs.distributions import conditional_table, soft_table
from factorgraph.models.programs.domains import Calls, Domain, shape_of
from factorgraph.models.programs.possibility import Derivation, possible_cell, reachable_cells
from factorgraph.util.arrays import Ints
from factorgraph.util.labels import Name, as_name

T = TypeVar("T")

_FEWEST_NARROWED_CELLS = 10_000  # A smaller table keeps all states, which `do` may bring about.
_PLAIN = (bool, int, float, str, range)  # constants that their repr tells apart


class Node(NamedTuple):
    """A variable of the graph, with the id of its table."""

    number: int
    factor: int
    domain: Domain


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
        self.evidence: dict[int, int] = {}
        """The observed state of each variable that has one, both by number."""
        self._around: dict[int, list[int]] = defaultdict(list)
        self._derivations: dict[int, Derivation] = {}
        self._domains: dict[Hashable, Domain] = {}
        self._tables: dict[Hashable, Any] = {}
        self._uses: Counter[str] = Counter()
        self._is_calling = False

    def derive(self, call: Call, expression: str, name: Name | None) -> Node:
        """A variable that has the function's result."""
        domain, contents, outputs = self._table(call, self._function_table)
        node = self._add(call.inputs, domain, contents, expression, name)
        self._derivations[node.number] = Derivation([n.number for n in call.inputs], outputs)
        return node

    def draw(self, call: Call, expression: str, name: Name | None) -> Node:
        """A variable that is drawn from the `Weighted` labels that the function gives."""
        return self._add(call.inputs, *self._table(call, conditional_table), expression, name)

    def weigh(self, call: Call) -> None:
        contents, scope = self._table(call, soft_table), [node.number for node in call.inputs]
        factors = stores_to_edit(self.graph)[1]
        factors.add_or_share(scope, *contents)
        self._link(scope, len(factors) - 1)

    def fold(self, caption: str, call: Call, expression: str, name: Name | None) -> Node:
        """Combine the operands two at a time, by a function to which their order is all one.

        All folds read their inputs in the order of the graph, which keeps it narrow where they
        share some.
        """
        combine, counts = call.function, Counter(x for x in call.operands if type(x) is Node)
        constants = [each for each in call.operands if type(each) is not Node]
        inputs = sorted(call.inputs, key=operator.attrgetter("number"))
        if constants:
            start = Call(lambda: functools.reduce(combine, constants), [], [], is_pure=False)
            if not inputs:
                return self.derive(start, expression, name)
            so_far = Domain(self._table(start, lambda calls: calls.results))
        steps: list[Ints] = []
        entries = 0
        for node in inputs:
            if steps or constants:
                so_far, step = self._step(combine, so_far, node.domain, counts[node])
            else:
                so_far, step = node.domain, np.arange(node.domain.size)[None]
            steps.append(step)
            check_entries(f"a {caption} of {len(inputs):,} values", entries := entries + step.size)
        contents = Contents.of(Fold.of(caption, steps, so_far.size))
        return self._add(inputs, so_far, contents, expression, name)

    def rename(self, node: Node, name: Name) -> None:
        if (name := as_name(name)) == self.name_of(node):
            return
        self._check_name(name)
        variables, factors = stores_to_edit(self.graph)
        variables.rename(node.number, name)
        factors.index.pop(factors.names.pop(node.factor, ""), None)
        factors.set_name(node.factor, self._table_name(name))
        factors.own_attrs(node.factor)["child"] = name

    def name_of(self, node: Node) -> Name:
        name: Name = variable_store(self.graph).names[node.number]
        return name

    def check_idle(self) -> None:
        if self._is_calling:
            raise ModelError(
                "a function of labels can't use the program or its values; make each value that it "
                "needs beforehand, and pass it as an argument"
            )

    # ---- tables

    def _table(self, call: Call, make: Callable[[Calls], T]) -> T:
        """What `make` makes of the function's results. For a pure call, that is done only once."""
        self.check_idle()
        inputs = call.inputs
        numbers, domains = [n.number for n in inputs], [n.domain for n in inputs]
        key, can_occur = _key_of(call), None
        if math.prod([each.size for each in domains]) >= _FEWEST_NARROWED_CELLS:
            shape_of(domains)
            sizes = variable_store(self.graph).sizes.array
            can_occur = reachable_cells(numbers, sizes, self._derivations)
            key = key if can_occur is None else None
        if (known := self._tables.get(key)) is not None:
            return known  # type: ignore[no-any-return]
        arguments = [
            (x.domain, inputs.index(x)) if type(x) is Node else (Domain([x]), None)
            for x in call.operands
        ]
        self._is_calling = True
        try:
            calls = Calls(call.function, domains, arguments, can_occur)
            self._check_failures(call, calls, numbers)
        finally:
            self._is_calling = False
        table = make(calls)
        if key is not None and not len(calls.failed):
            self._tables[key] = table
        return table

    def _check_failures(self, call: Call, calls: Calls, numbers: list[int]) -> None:
        """A function may raise, but only on labels that can't occur together."""
        if not len(calls.failed):
            return
        cell: int | None = int(calls.failed[0])
        if len(calls.cells):
            cell = possible_cell(self.graph, self.evidence, self._around, numbers, calls.failed)
        if cell is not None:
            labels = calls.labels_at(cell)
            pairs = zip(call.operands, labels, strict=True)
            named = {self.name_of(x): label for x, label in pairs if type(x) is Node}
            _raise_again(call.function, labels, named)

    def _function_table(self, calls: Calls) -> tuple[Domain, Contents, Ints]:
        domain, outputs = calls.as_function()
        kind = Function.of(outputs.ravel(), (*outputs.shape, domain.size))
        return domain, Contents.of(kind), outputs

    def _step(
        self, combine: Callable[[Any, Any], Any], so_far: Domain, read: Domain, times: int
    ) -> tuple[Domain, Ints]:
        """One step of a fold, for an input that is listed so many times."""
        if (key := (combine, so_far, read, times)) not in self._tables:

            def repeatedly(total: Any, label: Any) -> Any:
                return functools.reduce(combine, [label] * times, total)

            function = combine if times == 1 else repeatedly
            calls = Calls(function, [so_far, read], [(so_far, 0), (read, 1)])
            if len(calls.failed):
                _raise_again(function, calls.labels_at(calls.failed[0]), {})
            domain, step = calls.as_function()
            self._tables[key] = self._interned(domain), step
        return self._tables[key]  # type: ignore[no-any-return]

    def _interned(self, domain: Domain) -> Domain:
        """The one Domain with these labels, by which earlier tables are found."""
        return self._domains.setdefault(domain.key, domain)

    # ---- the graph

    def _add(
        self,
        inputs: list[Node],
        domain: Domain,
        contents: Contents,
        expression: str,
        name: Name | None,
    ) -> Node:
        self.check_idle()
        domain, table_name = self._interned(domain), None
        states = domain.states
        if name is None:
            name = self._unused(expression)
        else:
            self._check_name(name := as_name(name))
            table_name = self._table_name(name)
        variables = stores_to_edit(self.graph)[0]
        scope = [node.number for node in inputs] + [variables.add_one(name, states)]
        factor = add_conditional(self.graph, scope, contents, table_name)
        self._link(scope, factor)
        return Node(scope[-1], factor, domain)

    def _link(self, scope: list[int], factor: int) -> None:
        for v in scope:
            self._around[v].append(factor)

    def _check_name(self, name: Name) -> None:
        if name in variable_store(self.graph).index:
            raise ModelError(f"there is already a value named {name!r}")

    def _table_name(self, name: Name) -> str | None:
        """A table is named after its child, as in `bayesian_network`."""
        return (
            name if isinstance(name, str) and name not in factor_store(self.graph).index else None
        )

    def _unused(self, expression: str) -> str:
        """Draws are "draw#1", "draw#2"... An expression gets a number from its second use on."""
        while True:
            self._uses[expression] += 1
            count, name = self._uses[expression], expression
            if expression.endswith("#"):
                name += str(count)
            elif count > 1:
                name += f" #{count}"
            if name not in variable_store(self.graph).index:
                return name


def _key_of(call: Call) -> Hashable:
    """Equal for calls that must give the same table, or None if that can't be told."""
    key: list[Hashable] = [call.function]
    for each in call.operands:
        if type(each) is Node:
            key += each.domain, call.inputs.index(each)
        elif type(each) in _PLAIN:
            key.append(repr(each))
        else:
            return None
    return tuple(key) if call.is_pure else None


def _raise_again(function: Callable[..., Any], labels: list[Any], named: dict[Name, Any]) -> None:
    """Call it where it failed, so that the error comes with its traceback."""
    where = " and ".join(f"{name} is {label!r:.60}" for name, label in named.items())
    where = where and f", where {where}"
    try:
        function(*labels)
    except ModelError as error:
        raise ModelError(f"{error}{where}") from None
    except Exception as error:
        raise ModelError(f"it raised {error!r:.200}{where or f' on {tuple(labels)}'}") from error
    raise ModelError(f"the function raised on one call and not on the next{where}")
