"""A program's graph as it grows: a variable and its table for each value."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from factorgraph import FactorGraph, ModelError
from factorgraph.errors import TooExpensive, attempt
from factorgraph.graph.conditionals import add_conditional
from factorgraph.graph.factor_graph import factor_store, stores_to_edit, variable_store
from factorgraph.graph.kind_input import Contents
from factorgraph.graph.kinds.fold import Fold, check_entries
from factorgraph.graph.kinds.sparse import Function
from factorgraph.graph.network import INLINED
from factorgraph.models.programs.distributions import conditional_table, soft_table
from factorgraph.models.programs.domains import Calls, Domain, Node, check_labels, shape_of
from factorgraph.models.programs.inlining import Derivation, sources_of, states_on
from factorgraph.models.programs.possibility import possible_cell
from factorgraph.util.arrays import Ints
from factorgraph.util.checks import listing
from factorgraph.util.labels import Name, as_name

T = TypeVar("T")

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
        self.evidence: dict[int, int] = {}
        """The observed state of each variable that has one, both by number."""
        self._around: dict[int, list[int]] = defaultdict(list)
        self._derivations: dict[Node, Derivation] = {}  # of the values that may be inlined
        self._domains: dict[Hashable, Domain] = {}
        self._tables: dict[Hashable, Any] = {}
        self._steps: dict[Hashable, tuple[Domain, Ints]] = {}
        self._folds: dict[Hashable, Contents] = {}
        self._uses: Counter[str] = Counter()
        self._taken: set[Name] = set()
        self._noted = 0  # how many of the graph's names are in `_taken`
        self._is_calling = False

    def derive(self, call: Call, expression: str, name: Name | None) -> Node:
        """A variable that has the function's result."""
        name = self._checked(name)
        inputs, (domain, contents, outputs) = self._table(call, self._function_table)
        node = self._add(inputs, domain, contents, expression, name)
        if name is None:
            self._derivations[node] = Derivation(inputs, outputs)
        return node

    def draw(self, call: Call, expression: str, name: Name | None) -> Node:
        """A variable that is drawn from the `Weighted` labels that the function gives."""
        name = self._checked(name)
        inputs, (domain, contents) = self._table(call, conditional_table)
        return self._add(inputs, domain, contents, expression, name)

    def weigh(self, call: Call) -> None:
        inputs, contents = self._table(call, soft_table)
        factors, scope = stores_to_edit(self.graph)[1], [node.number for node in inputs]
        factors.add_or_share(scope, *contents)
        self._link(scope, len(factors) - 1)

    def fold(self, caption: str, call: Call, expression: str, name: Name | None) -> Node:
        """Combine the operands two at a time, the constants first.

        Folds read their inputs in the order of the graph, which keeps it narrow where they share
        some. Only floats keep the order given, since it decides how they round.
        """
        self.check_idle()
        name, combine, inputs = self._checked(name), call.function, call.inputs
        constants = [each for each in call.operands if type(each) is not Node]
        start = Call(functools.reduce, [combine, constants], [], is_pure=False)
        if not inputs:
            return self.derive(start, expression, name)
        if not any(node.domain.has_floats for node in inputs):
            inputs = sorted(inputs)
        if len(constants) > 1:
            constants = self._table(start, lambda calls: calls.results)[1]
        check_labels(constants)
        so_far = self._interned(Domain(constants)) if constants else None
        counts = Counter(x for x in call.operands if type(x) is Node)
        reads = [(node.domain, counts[node]) for node in inputs]
        key, steps, entries = (combine, so_far, *reads), [], 0
        for read, times in reads:
            so_far, step = self._step(combine, so_far, read, times)
            steps.append(step)
            check_entries(f"a {caption} of {len(inputs):,} values", entries := entries + step.size)
        assert so_far is not None
        if key not in self._folds:
            self._folds[key] = Contents.of(Fold.of(caption, steps, so_far.size))
        return self._add(inputs, so_far, self._folds[key], expression, name)

    def rename(self, node: Node, name: Name) -> None:
        if (name := as_name(name)) != self.name_of(node):
            self._checked(name)
        self._taken.discard(self.name_of(node))
        self._taken.add(name)
        self._derivations.pop(node, None)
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

    def _table(self, call: Call, make: Callable[[Calls], T]) -> tuple[list[Node], T]:
        """The values that the table is on, and what `make` makes of the function's results there.

        For a pure call, that is done only once.
        """
        self.check_idle()
        inputs, inlined = sources_of(call.inputs, self._derivations)
        key = None if inlined else _key_of(call)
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
        labels = calls.labels_at(cell)
        pairs = zip(call.operands, labels, strict=True)
        named = (f"{self.name_of(x)} is {label!r:.60}" for x, label in pairs if type(x) is Node)
        where = " and ".join(dict.fromkeys(named))
        _raise_again(call.function, labels, where and f", where {where}{doubt}")

    def _function_table(self, calls: Calls) -> tuple[Domain, Contents, Ints]:
        domain, outputs = calls.as_function()
        kind = Function.of(outputs.ravel(), (*outputs.shape, domain.size))
        return domain, Contents.of(kind), outputs

    def _step(
        self, combine: Callable[[Any, Any], Any], so_far: Domain | None, read: Domain, times: int
    ) -> tuple[Domain, Ints]:
        """One step of a fold, for an input that is listed so many times."""
        if so_far is None:  # This begins a maximum or a minimum.
            return read, np.arange(read.size)[None]
        if (key := (combine, so_far, read, times)) not in self._steps:

            def repeatedly(total: Any, label: Any) -> Any:
                return functools.reduce(combine, [label] * times, total)

            function, shape = combine if times == 1 else repeatedly, shape_of([so_far, read])
            arguments = [(so_far, np.arange(so_far.size)[:, None]), (read, np.arange(read.size))]
            calls = Calls(function, shape, arguments)
            if len(calls.failed):
                labels = calls.labels_at(calls.failed[0])
                _raise_again(function, labels, f" on {listing(labels)}")
            domain, step = calls.as_function()
            self._steps[key] = self._interned(domain), step
        return self._steps[key]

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
        domain, variables = self._interned(domain), stores_to_edit(self.graph)[0]
        v = variables.add_one(self._unused(expression) if name is None else name, domain.states)
        scope = [node.number for node in inputs] + [v]
        factor = add_conditional(self.graph, scope, contents, self._table_name(name))
        self._link(scope, factor)
        return Node(v, factor, domain)

    def _link(self, scope: list[int], factor: int) -> None:
        for v in scope:
            self._around[v].append(factor)

    def _checked(self, name: Name | None) -> Name | None:
        if name is not None and self._is_taken(name := as_name(name)):
            raise ModelError(f"there is already a value named {name!r}")
        return name

    def _is_taken(self, name: Name) -> bool:
        """The graph's own index would have to be made again after each renaming."""
        names = variable_store(self.graph).names
        self._taken.update(names[self._noted :])
        self._noted = len(names)
        return name in self._taken

    def _table_name(self, name: Name | None) -> str | None:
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
            if not self._is_taken(name):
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


def _raise_again(function: Callable[..., Any], labels: list[Any], where: str) -> NoReturn:
    """Call it where it failed, so that the error comes with its traceback."""
    try:
        function(*labels)
    except ModelError as error:
        raise ModelError(f"{error}{where}") from None
    except Exception as error:
        raise ModelError(f"it raised {error!r:.200}{where}") from error
    raise ModelError(f"the function raised on one call and not on the next{where}")
