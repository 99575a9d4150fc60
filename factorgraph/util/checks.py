"""Checks on users' arguments, and the pieces of their error messages."""

from __future__ import annotations

import dataclasses
import difflib
import math
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from itertools import islice
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from factorgraph.errors import ModelError
from factorgraph.util.room import bounded_list, check_room


class Rule(NamedTuple):
    """A test of an option's value, and what an error says that the value must be."""

    accepts: Callable[[Any], bool]
    expected: str

    def check(self, **arguments: Any) -> None:
        """Refuse any of these that breaks the rule: `COUNT.check(k=k)`."""
        for name, value in arguments.items():
            if not self.accepts(value):
                raise ModelError(f"{name} must be {self.expected}, not {value!r:.60}")

    def or_none(self) -> Rule:
        return Rule(lambda x: x is None or self.accepts(x), f"None or {self.expected}")


def option(default: Any, rule: Rule) -> Any:
    """A dataclass field that carries its rule."""
    return dataclasses.field(default=default, metadata={"rule": rule})


def rules_of(options: Any) -> dict[str, Rule]:
    """The rules of a dataclass's `option` fields, by name."""
    return {f.name: f.metadata["rule"] for f in dataclasses.fields(options) if f.metadata}


def check_options(values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    """Refuse an unknown option, or a value that breaks its rule."""
    for name, value in values.items():
        if name not in rules:
            raise ModelError(f"there is no option {name!r}{suggestion(name, rules)}")
        rules[name].check(**{name: value})


def is_between(value: Any, least: float, most: float = math.inf) -> bool:
    return isinstance(value, Real) and least <= cast(float, value) <= most


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_count(value: Any, least: int = 0) -> bool:
    return is_whole(value) and int(value) >= least


def is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def is_in_order(values: Any) -> bool:
    """Whether iterating gives the values in order: not a dict's keys or a DataFrame's columns."""
    if isinstance(values, Mapping | Set) or hasattr(values, "columns"):
        return False
    return isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0


def one_of(*words: str) -> Rule:
    expected = " or ".join([listing(words[:-1]), repr(words[-1])])
    return Rule(lambda x: isinstance(x, str) and x in words, expected)


def instance_of(kind: type) -> Rule:
    return Rule(lambda x: isinstance(x, kind), f"a {kind.__name__}")


COUNT = Rule(is_count, "a whole number")
POSITIVE_COUNT = Rule(lambda x: is_count(x, 1), "a positive whole number")
NOT_NEGATIVE = Rule(lambda x: is_between(x, 0), "a number from 0 up")
FINITE = Rule(lambda x: is_between(x, 0) and x < math.inf, "a finite number from 0 up")
SEVERAL = Rule(np.iterable, "a list")
FUNCTION = Rule(callable, "a function")
TEXT = Rule(lambda x: isinstance(x, str), "a str")
PATH = Rule(lambda x: isinstance(x, str | os.PathLike), "a file's path")
FLAG = Rule(
    lambda x: x is None or (isinstance(x, Real | np.bool_) and x in (0, 1)), "True or False"
)


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ModelError(
            f"seed must be None, a whole number or a Generator, not {seed!r}"
        ) from None


def as_array(values: Any) -> NDArray[Any]:
    """For a rule to look at. Rows of unequal length give an array of objects, and no error."""
    try:
        return np.asarray(values)
    except ValueError:
        return np.fromiter(values, object)


def as_list(names: Any, what: str) -> list[Any]:
    """A list of names, refusing what could be a single name or has no order."""
    if type(names) is list:
        return names
    if isinstance(names, str | tuple | int):
        hint = f"[{names!r}] for one variable"
        if isinstance(names, tuple):
            hint = f"{list(names)!r} for several variables, or {hint}"
        raise ModelError(f"{what} must be a list of names: write {hint}")
    if isinstance(names, np.ndarray) and names.ndim > 0:
        check_room(what, items=names.size)
        return list(map(tuple, names.tolist()) if names.ndim == 2 else names.tolist())
    if isinstance(names, set | frozenset | np.ndarray) or not isinstance(names, Iterable):
        raise ModelError(f"{what} must be a list of names in order, not {names!r}")
    return bounded_list(names, what)


def as_mapping(value: Any, what: str, error: type[ModelError] = ModelError) -> Mapping[Any, Any]:
    """A mapping from names, such as a dict, an Assignment or a pandas Series."""
    if type(value) is dict:
        return value
    if not hasattr(value, "items"):
        raise error(f"{what} must be a dict keyed by variable name, not {type(value).__name__}")
    return dict(value.items())


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def repeated(values: Iterable[Hashable]) -> Any:
    """The value that occurs most often."""
    return Counter(values).most_common(1)[0][0]


def listing(values: Iterable[Any], most: int = 12) -> str:
    """The first few values, for a message."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def suggestion(wrong: object, known: Iterable[Any]) -> str:
    """A 'did you mean' to end a message with, or nothing if no known value is close."""
    by_text = {str(value).casefold(): value for value in islice(known, 20_000)}
    close = difflib.get_close_matches(str(wrong).casefold()[:200], by_text, n=1)
    return f" (did you mean {by_text[close[0]]!r}?)" if close else ""


class Blame:
    """Within its `with` block, a ModelError gets a title in front: "factor 3: it is negative".

    The title is made only if there is an error.
    """

    def __init__(self, title: Callable[[], str], kind: type[ModelError] = ModelError) -> None:
        self._title, self._kind = title, kind

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ModelError):
            raise self._kind(f"{self._title()}: {error}") from error.__cause__
