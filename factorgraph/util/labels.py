"""Names of variables and labels of states: checking them, and looking them up."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from factorgraph.errors import ModelError

Name: TypeAlias = "str | int | tuple[Name, ...]"
Label: TypeAlias = Any

MAX_STATES = 10_000_000


class States:
    """The states of a variable. Variables that were given the same labels may share one."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels = labels
        self.size = len(labels)

    @property
    def counted(self) -> bool:
        """Whether they were given as a count."""
        return isinstance(self._labels, range)

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        return tuple(self._labels)

    @cached_property
    def index(self) -> dict[Label, int]:
        return dict(zip(self._labels, range(self.size), strict=True))

    def find(self, label: Label, name: Name, error: type[ModelError] = ModelError) -> int:
        """The position of `label` among the states of the variable `name`."""
        try:
            return self.index[label]
        except (KeyError, TypeError):
            raise error(
                f"{name!r} has no state {plain(label)!r}; its states are {listing(self._labels)}"
                + suggestion(label, self._labels)
            ) from None


def as_states(states: int | Iterable[Label], owner: str) -> States:
    """Check a count or a list of labels. `owner` names the variable in errors."""
    if isinstance(states, int | np.integer) and not isinstance(states, bool):
        if not 1 <= states <= MAX_STATES:
            raise ModelError(f"{owner} needs from 1 to {MAX_STATES:,} states, not {states}")
        return _counted(int(states))
    if isinstance(states, str | bytes | Set) or not isinstance(states, Iterable):
        raise ModelError(f"the states of {owner} must be a count or a list, not {states!r}")
    labels = tuple(map(plain, islice(states, MAX_STATES + 1)))
    if not 1 <= len(labels) <= MAX_STATES:
        raise ModelError(f"{owner} needs from 1 to {MAX_STATES:,} states")
    result = States(labels)
    try:
        distinct = len(result.index)
    except TypeError:
        raise ModelError(f"the states of {owner} must be hashable: {listing(labels)}") from None
    if distinct < len(labels):
        raise ModelError(f"{owner} has the state {repeated(labels)!r} twice")
    if any(label != label for label in labels):
        raise ModelError(f"{owner} has NaN as a state, which no evidence could name")
    return result


@lru_cache(maxsize=256)
def _counted(count: int) -> States:
    return States(range(count))


def as_name(name: object) -> Name:
    """Check a variable's name, and turn NumPy scalars into Python's."""
    name = plain(name)
    if isinstance(name, tuple):
        return tuple(map(as_name, name))
    if isinstance(name, str | int) and not isinstance(name, bool):
        return name
    raise ModelError(f"a variable's name is a str, an int or a tuple of those, not {name!r}")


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
        return list(map(tuple, names.tolist()) if names.ndim == 2 else names.tolist())
    if isinstance(names, set | frozenset | np.ndarray) or not isinstance(names, Iterable):
        raise ModelError(f"{what} must be a list of names in order, not {names!r}")
    return list(names)


def as_mapping(value: Any, what: str, error: type[ModelError] = ModelError) -> Mapping[Any, Any]:
    """A mapping from names, such as a dict, an Assignment or a pandas Series."""
    if type(value) is dict:
        return value
    if not hasattr(value, "items"):
        raise error(f"{what} must be a dict keyed by variable name, not {type(value).__name__}")
    return dict(value.items())


def check_order(given: Iterable[Any], needed: Sequence[Any], what: str) -> None:
    """Refuse a labelled axis that holds just the needed labels, but in another order."""
    if list(given) != list(needed) and set(given) == set(needed):
        raise ModelError(
            f"the table's {what} are in the order {listing(given)}, not {listing(needed)}; "
            "reorder it, or pass np.asarray(table) to go by position"
        )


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
