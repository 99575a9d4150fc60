"""A model written as a program: draws, the values that follow from them, and observations."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np

from factorgraph import FactorGraph, ModelError, Posterior, Table, infer
from factorgraph.graph.factor_graph import frozen_graph, variable_store
from factorgraph.models.programs.builder import Builder
from factorgraph.models.programs.distributions import as_weight, coin, weighted, weighted_by
from factorgraph.models.programs.domains import Node
from factorgraph.models.programs.values import (
    Expression,
    Value,
    call_of,
    called,
    derived,
    node_of,
    written,
)
from factorgraph.util.checks import FUNCTION, Blame, Rule, listing
from factorgraph.util.labels import Label, Name, States
from factorgraph.util.room import bounded_list

_OF_VALUES = Rule(callable, "a function, since values follow it; several labels go in one list")


class Program:
    """Builds a `FactorGraph` from draws, and from the `Value`s that follow from them.

    Each value is a variable, whose states are worked out. A function that you give takes labels,
    and is called at once on each joint state of its values. It may raise on labels that can't
    occur together, given what has been observed so far. A call that raises leaves the program as
    it was.
    """

    def __init__(self) -> None:
        self._builder = Builder()
        self._latest: tuple[object, Posterior] | None = None

    @property
    def graph(self) -> FactorGraph:
        """Its graph, which grows with it. Without `weight`, that is a Bayesian network."""
        return self._builder.graph

    @property
    def evidence(self) -> dict[Name, Label]:
        """What has been observed, for `factorgraph.infer` and the like. The graph lacks it."""
        store, observed = variable_store(self.graph), self._builder.evidence
        return {store.names[v]: store.states[v].labels[state] for v, state in observed.items()}

    # ---- values

    def draw(self, distribution: Any, *values: Any, name: Name | None = None) -> Value:
        """A new random value.

        Args:
            distribution: a list of labels that are equally likely, a dict from labels to weights,
                or a SciPy distribution of finite support. Weights are scaled to sum to 1. Or else
                a function that gives one of those, from the labels of the `values`.
        """
        is_listing = np.iterable(distribution) or hasattr(distribution, "support")
        if values or (callable(distribution) and not is_listing):
            _OF_VALUES.check(distribution=distribution)
            return self._draw(weighted_by(distribution), values, name, False)
        if isinstance(distribution, Mapping) and _has_values(distribution.values()):
            keys = list(distribution)
            return self.draw(
                lambda *weights: dict(zip(keys, weights, strict=True)),
                *distribution.values(),
                name=name,
            )
        if isinstance(distribution, list | tuple) and _has_values(distribution):
            return self.draw(lambda *labels: labels, *distribution, name=name)
        options = list(distribution) if isinstance(distribution, str) else distribution
        return self._draw(weighted, [options], name)

    def flip(self, chance: Any = 0.5, *values: Any, name: Name | None = None) -> Value:
        """A new value that is True with this chance, and else False.

        The chance may be a value too, or a function of the labels of the `values`.
        """
        if not values:
            return self._draw(coin, [chance], name, word="flip")
        _OF_VALUES.check(chance=chance)
        return self._draw(lambda *labels: coin(chance(*labels)), values, name, False, "flip")

    def apply(
        self, function: Callable[..., Label], *values: Any, name: Name | None = None
    ) -> Value:
        """The function of these values' labels. Constants may stand among them."""
        FUNCTION.check(function=function)
        word = getattr(function, "__name__", "f").replace("<lambda>", "f")
        return derived(self._builder, function, values, called(word, values), name, is_pure=False)

    def where(self, condition: Any, a: Any, b: Any, *, name: Name | None = None) -> Value:
        """`a if condition else b`. Both are worked out beforehand, as in NumPy."""
        operands = [condition, a, b]
        return derived(self._builder, _either, operands, called("where", operands), name)

    def sum(self, *values: Any, name: Name | None = None) -> Value:
        """The sum of any number of values, or of a list of them. It makes no large table."""
        return self._fold("sum", operator.add, values, name, 0)

    def max(self, *values: Any, name: Name | None = None) -> Value:
        """The largest of them; see `sum`."""
        return self._fold("max", max, values, name)

    def min(self, *values: Any, name: Name | None = None) -> Value:
        """The smallest of them; see `sum`."""
        return self._fold("min", min, values, name)

    def all(self, *values: Any, name: Name | None = None) -> Value:
        """Whether all of them are true; see `sum`."""
        return self._fold("all", _both, values, name, True)

    def any(self, *values: Any, name: Name | None = None) -> Value:
        """Whether some of them is true; see `sum`."""
        return self._fold("any", _some, values, name, False)

    # ---- conditioning

    def observe(self, condition: Any) -> None:
        """Keep only the runs in which the condition is true. If none is left, queries raise."""
        self._builder.check_idle()
        node = self._condition(condition)
        if True not in node.domain.labels:
            node = self._condition(self.apply(bool, condition))
        self._builder.evidence[node.number] = node.domain.labels.index(True)

    def weight(self, function: Any, *values: Any) -> None:
        """Multiply each run's weight by the function of these values' labels, a number from 0 up.

        A value or a number will do in place of both.
        """
        if values or callable(function):
            FUNCTION.check(function=function)
            call = call_of(self._builder, lambda *x: as_weight(function(*x)), values, is_pure=False)
        else:
            call = call_of(self._builder, as_weight, [function])
        with Blame(lambda: "weight"):
            self._builder.weigh(call)

    # ---- queries

    def infer(self, **options: Any) -> Posterior:
        """`factorgraph.infer` on its graph and evidence. Ask for a value by its `name`."""
        return infer(self.graph, self.evidence, **options)

    def distribution(self, *values: Value) -> Table:
        """A value's distribution given the observations, or the joint one of several."""
        listed = _listed(values)
        if not listed or not all(isinstance(each, Value) for each in listed):
            raise ModelError(f"distribution takes one or more values, not [{listing(listed)}]")
        return self._distribution([node_of(self._builder, each) for each in listed])

    def probability(self, condition: Any) -> float:
        """The probability that the condition is true, given the observations."""
        return dict(self._distribution([self._condition(condition)]).items()).get(True, 0.0)

    def __repr__(self) -> str:
        return f"Program({len(self.graph.variables):,} values, {len(self.evidence):,} observed)"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Program can't be pickled or copied, but its graph and evidence can")

    def _draw(
        self,
        function: Callable[..., Any],
        operands: Iterable[Any],
        name: Name | None,
        is_pure: bool = True,
        word: str = "draw",
    ) -> Value:
        call = call_of(self._builder, function, operands, is_pure)
        return written(self._builder, self._builder.draw, call, Expression(f"{word}#"), name)

    def _fold(
        self, word: str, combine: Any, values: tuple[Any, ...], name: Name | None, *start: Any
    ) -> Value:
        if len(values) == 1 and isinstance(values[0], Value):
            labels = node_of(self._builder, values[0]).domain.labels
            if any(isinstance(label, tuple) for label in labels):  # It lists the operands itself.
                return self.apply(getattr(builtins, word), *values, name=name)
        operands = _listed(values)
        if not operands and not start:
            raise ModelError(f"{word} needs one or more values")
        call = call_of(self._builder, combine, [*start, *operands])
        fold = partial(self._builder.fold, word)
        return written(self._builder, fold, call, called(word, operands), name)

    def _condition(self, condition: Any) -> Node:
        """Its labels must be False and True, or 0 and 1."""
        if isinstance(condition, bool | np.bool_):
            condition = self.apply(bool, condition)
        if not isinstance(condition, Value):
            raise ModelError(f"a condition is a value, such as x == 3, and not {condition!r:.60}")
        node = node_of(self._builder, condition)
        if not {False, True}.issuperset(node.domain.labels):
            raise ModelError(
                f"{condition.name!r} is no condition, since it has the states "
                f"{listing(node.domain.labels)}; compare it with one, as in value == label"
            )
        return node

    def _distribution(self, nodes: list[Node]) -> Table:
        """Without any undefined state. The posterior is kept until the program changes."""
        self._builder.check_idle()
        version = frozen_graph(self.graph), len(self._builder.evidence)
        if self._latest is None or self._latest[0] != version:
            self._latest = version, self.infer()
        posterior, names = self._latest[1], list(map(self._builder.names.of, nodes))
        table = posterior.marginal(names[0]) if len(names) == 1 else posterior.joint(names)
        if not any(node.domain.is_partial for node in nodes):
            return table
        whole = np.asarray(table)
        defined = whole[tuple(slice(len(node.domain.labels)) for node in nodes)]
        if np.count_nonzero(defined) < np.count_nonzero(whole):
            raise ModelError(f"the graph has been edited, so {listing(names)} may be undefined")
        return Table(table.scope, tuple(States(node.domain.labels) for node in nodes), defined)


def _listed(values: tuple[Any, ...]) -> list[Any]:
    """Several arguments, or one that lists them."""
    if len(values) == 1 and isinstance(values[0], Mapping):
        raise ModelError("expected values or a list of them, not a dict; pass its .values()")
    is_list = len(values) == 1 and not isinstance(values[0], Value | str) and np.iterable(values[0])
    return bounded_list(values[0] if is_list else values, "the values")


def _has_values(items: Iterable[Any]) -> bool:
    return any(isinstance(each, Value) for each in items)


def _either(condition: Any, a: Any, b: Any) -> Any:
    return a if condition else b


def _both(a: Any, b: Any) -> bool:
    return bool(a and b)


def _some(a: Any, b: Any) -> bool:
    return bool(a or b)
