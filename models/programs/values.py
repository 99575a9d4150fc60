"""The values of a program, with Python's operators."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from factorgraph.errors import ModelError, NoSingleLabel
from factorgraph.models.programs.builder import Builder, Call
from factorgraph.models.programs.domains import Node
from factorgraph.util.checks import Blame, is_hashable, listing, plain
from factorgraph.util.labels import Label, Name

_LONGEST_OPERAND = 30  # characters of an expression within another, which else is "(...)"


class Expression(NamedTuple):
    """How a value reads if it has no name. One that ends in # takes a number, as in "draw#3"."""

    text: str
    is_operation: bool = False
    """Whether it needs parentheses beside an operator."""


def _operator(function: Callable[..., Any], pattern: str) -> Callable[..., Value]:
    """A method of Value. The pattern has a {} for each operand."""
    return lambda *operands: _operation(operands[0]._builder, function, operands, pattern)


def _both_ways(function: Callable[[Any, Any], Any], sign: str) -> tuple[Any, Any]:
    """The method, and the reflected one."""
    pattern = f"{{}} {sign} {{}}"

    def reflected(self: Value, other: Any) -> Value:
        return _operation(self._builder, function, [other, self], pattern)

    return _operator(function, pattern), reflected


def _equality(function: Callable[[Any, Any], bool], pattern: str) -> Callable[[Value, Any], Value]:
    """No label equals a list or a set, so comparing with one is a mistake."""

    def compare(self: Value, other: Any) -> Value:
        if not isinstance(other, Value) and not is_hashable(other):
            raise ModelError(
                f"{other!r:.60} is no label; for one of several, use value.isin(labels)"
            )
        return _operation(self._builder, function, [self, other], pattern)

    return compare


def _inverted(label: Any) -> Any:
    return not label if isinstance(label, bool) else ~label


class Value:
    """A random variable of a `Program`, which gives others by Python's operators.

    It takes `+ - * / // % **`, `abs`, `round`, comparisons, `& | ^ ~ << >>` and `value[i]`, with
    other values and with constants. Each does to the labels what it does in Python, except that
    `~True` is False. A value whose labels are tuples can be unpacked.
    """

    __array_ufunc__ = None  # so that NumPy's numbers leave their operators to ours

    def __init__(self, builder: Builder, node: Node, expression: Expression | None) -> None:
        self._builder, self._node, self._expression = builder, node, expression

    @property
    def name(self) -> Name:
        """Its variable in the program's graph: the name that you gave, or else its expression."""
        return self._builder.names.of(self._node)

    def named(self, name: Name) -> Value:
        """Give it this name, and return it."""
        self._builder.rename(self._node, name)
        self._expression = None
        return self

    def isin(self, labels: Iterable[Label]) -> Value:
        """Whether it is one of these labels."""
        try:
            members = labels if isinstance(labels, range) else frozenset(labels)
        except TypeError as error:
            raise ModelError(f"isin takes a list of labels: {error}") from None
        if isinstance(labels, str):
            raise ModelError(f"isin takes a list of labels: write [{labels!r}]")
        text = Expression(f"{_shown(self, True)} in {_shown(labels)}", is_operation=True)
        return derived(self._builder, members.__contains__, [self], text, is_pure=False)

    __add__, __radd__ = _both_ways(operator.add, "+")
    __sub__, __rsub__ = _both_ways(operator.sub, "-")
    __mul__, __rmul__ = _both_ways(operator.mul, "*")
    __truediv__, __rtruediv__ = _both_ways(operator.truediv, "/")
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv, "//")
    __mod__, __rmod__ = _both_ways(operator.mod, "%")
    __pow__, __rpow__ = _both_ways(operator.pow, "**")
    __and__, __rand__ = _both_ways(operator.and_, "&")
    __or__, __ror__ = _both_ways(operator.or_, "|")
    __xor__, __rxor__ = _both_ways(operator.xor, "^")
    __lshift__, __rlshift__ = _both_ways(operator.lshift, "<<")
    __rshift__, __rrshift__ = _both_ways(operator.rshift, ">>")
    __eq__: Any = _equality(operator.eq, "{} == {}")
    __ne__: Any = _equality(operator.ne, "{} != {}")
    __lt__, __le__ = _operator(operator.lt, "{} < {}"), _operator(operator.le, "{} <= {}")
    __gt__, __ge__ = _operator(operator.gt, "{} > {}"), _operator(operator.ge, "{} >= {}")
    __neg__, __pos__ = _operator(operator.neg, "-{}"), _operator(operator.pos, "+{}")
    __invert__ = _operator(_inverted, "~{}")
    __getitem__ = _operator(operator.getitem, "{}[{}]")

    def __abs__(self) -> Value:
        return derived(self._builder, abs, [self], called("abs", [self]))

    def __round__(self, digits: int | None = None) -> Value:
        operands = [self] if digits is None else [self, digits]
        return derived(self._builder, round, operands, called("round", operands))

    def __iter__(self) -> Iterator[Value]:
        labels = self._node.domain.labels
        lengths = {len(label) if isinstance(label, tuple) else -1 for label in labels}
        if len(lengths) > 1 or -1 in lengths:
            self._refuse("be iterated over, unless its labels are tuples of one length")
        return map(self.__getitem__, range(lengths.pop()))

    # ---- what needs one label, and so can't be done

    def __bool__(self) -> NoReturn:
        self._refuse(
            "be true or false. For `if`, use m.where(condition, a, b). For `and`, `or` and `not`, "
            "use & | ~, with each comparison in parentheses. For `in`, use value.isin(labels). For "
            "Python's max, min, all and any, use m.max, m.min, m.all and m.any"
        )

    def __hash__(self) -> NoReturn:
        self._refuse(
            "be a label, a key or a member of a set. Use m.apply(table.get, value) to look it up, "
            "value.isin(labels) to test it, or value.name as a key"
        )

    def __index__(self) -> NoReturn:
        self._refuse("be a number or an index; use m.apply(function, value)")

    def __contains__(self, label: Any) -> NoReturn:
        self._refuse("be searched with `in`; use m.apply(lambda labels: x in labels, value)")

    def _refuse(self, what: str) -> NoReturn:
        raise NoSingleLabel(f"{self.name!r} is a random value, so it can't {what}")

    def __repr__(self) -> str:
        return f"Value({self.name!r}, [{listing(self._node.domain.labels)}])"


def node_of(builder: Builder, value: Value) -> Node:
    if value._builder is not builder:
        raise ModelError(f"{value.name!r} is a value from another program")
    return value._node


def call_of(
    builder: Builder, function: Callable[..., Any], operands: Iterable[Any], is_pure: bool = True
) -> Call:
    nodes = [node_of(builder, x) if isinstance(x, Value) else plain(x) for x in operands]
    inputs = dict.fromkeys([each for each in nodes if type(each) is Node])
    return Call(function, nodes, list(inputs), is_pure)


def written(
    builder: Builder,
    add: Callable[[Call, str, Name | None], Node],
    call: Call,
    expression: Expression,
    name: Name | None,
) -> Value:
    """The value that one of the builder's methods adds. Its errors name it."""
    with Blame(lambda: expression.text.rstrip("#") if name is None else repr(name)):
        node = add(call, expression.text, name)
    goes_by_name = name is not None or expression.text.endswith("#")
    return Value(builder, node, None if goes_by_name else expression)


def derived(
    builder: Builder,
    function: Callable[..., Any],
    operands: Sequence[Any],
    expression: Expression,
    name: Name | None = None,
    is_pure: bool = True,
) -> Value:
    call = call_of(builder, function, operands, is_pure)
    return written(builder, builder.derive, call, expression, name)


def _operation(
    builder: Builder, function: Callable[..., Any], operands: Sequence[Any], pattern: str
) -> Value:
    text = pattern.format(*[_shown(each, True) for each in operands])
    return derived(builder, function, operands, Expression(text, not pattern.endswith("]")))


def called(word: str, operands: Sequence[Any]) -> Expression:
    """As in "max(a, b)", or for many operands "max(a, ..., z)"."""
    if len(operands) > 3:
        return Expression(f"{word}({_shown(operands[0])}, ..., {_shown(operands[-1])})")
    return Expression(f"{word}({', '.join(map(_shown, operands))})")


def _shown(operand: Any, is_beside_operator: bool = False) -> str:
    """How an operand reads within an expression."""
    if not isinstance(operand, Value):
        return reprlib.repr(plain(operand))
    if operand._expression is None:
        return str(operand.name)
    text, is_operation = operand._expression
    if len(text) > _LONGEST_OPERAND:
        return "(...)"
    return f"({text})" if is_operation and is_beside_operator else text
