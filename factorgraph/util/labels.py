"""Names of variables and labels of states: checking them, and looking them up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set, Sized
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from factorgraph._pickling import Picklable
from factorgraph.errors import ModelError
from factorgraph.util.checks import listing, plain, repeated, suggestion
from factorgraph.util.room import length_of

Name: TypeAlias = "str | int | tuple[Name, ...]"
Label: TypeAlias = Any

MAX_STATES = 10_000_000
HELPER = "(helper)"  # the name of a hidden variable, in a trace that release 0.1.0 stored


class States(Picklable):
    """The states of a variable. Variables that were given the same labels may share one."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels = labels
        self.size = len(labels)

    def _pickled_fields(self) -> tuple[Any, ...]:
        return (self._labels,)

    def __getstate__(self) -> None:
        """Its other attributes follow from the labels."""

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
    if isinstance(states, str | bytes | Set) or not np.iterable(states):
        raise ModelError(f"the states of {owner} must be a count or a list, not {states!r}")
    is_too_long = isinstance(states, Sized) and length_of(states) > MAX_STATES
    labels = () if is_too_long else tuple(map(plain, islice(states, MAX_STATES + 1)))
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


def label_array(states: States) -> NDArray[Any]:
    """The labels in an array: of their own type if they share a simple one, else of objects."""
    types = {*map(type, states.labels)}
    if len(types) == 1 and types <= {bool, int, float, str}:
        return np.array(states.labels)
    return np.fromiter(states.labels, object, states.size)


def as_tuples(value: Any) -> Any:
    """JSON has lists for the tuples in a name or a label."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value
