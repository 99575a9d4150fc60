"""What the stores of variables and of factors share."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterable
from typing import Any, Self

from factorgraph._pickling import Picklable

_NESTED = (dict, list)
_IMMUTABLE = frozenset([str, int, float, bool, type(None)])


class Store(Picklable):
    """Columns, lists and dicts that are copied together."""

    attrs: dict[int, dict[str, Any]]
    """The users' notes, by number."""
    _lent: dict[int, dict[str, Any]] | None = None
    """A frozen graph's notes, of which `attrs` holds those that no one has asked for yet."""

    def copy(self) -> Self:
        """A store that can be edited without changing this one. The attrs dicts stay shared."""
        twin = object.__new__(type(self))
        vars(twin).update({key: copy.copy(value) for key, value in vars(self).items()})
        return twin

    def snapshot(self) -> Self:
        """A store that shares all with this one but the notes, which users edit in place."""
        return self.sharing(attrs=self.copied_attrs(snapshot), _lent=None)

    def copied_attrs(self, copier: Callable[[Any], Any]) -> dict[int, dict[str, Any]]:
        """All notes. The `copier` is slow, so it gets only those with values that may change."""
        notes = dict(zip(self.attrs, map(dict.copy, self.attrs.values()), strict=True))
        values = itertools.chain.from_iterable(map(dict.values, notes.values()))
        if not _IMMUTABLE.issuperset(map(type, values)):
            nested = {n: each for n, each in self.attrs.items() if _may_change(each.values())}
            notes |= copier(nested)
        return notes

    def borrowed(self) -> Self:
        """As `snapshot`, of a store whose notes never change. Each is copied when asked for."""
        return self.sharing(attrs=dict(self.attrs), _lent=self.attrs)

    def own_attrs(self, number: int) -> dict[str, Any]:
        """The notes that a user may edit."""
        found = self.attrs.setdefault(number, {})
        if self._lent and found is self._lent.get(number):
            found = self.attrs[number] = snapshot(found)
        return found

    def sharing(self, **own: Any) -> Self:
        """A store with these attributes of its own, and all others in common."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **own)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {"attrs": self.attrs}


def _may_change(values: Iterable[Any]) -> bool:
    """Whether any is other than text, a number, or a flat tuple of those such as a name."""
    for value in values:
        is_flat = type(value) is tuple and _IMMUTABLE.issuperset(map(type, value))
        if not is_flat and type(value) not in _IMMUTABLE:
            return True
    return False


def snapshot(notes: Any, copies: dict[int, Any] | None = None) -> Any:
    """A copy of nested dicts and lists. Unlike `copy.deepcopy`, it shares all else."""
    copies = {} if copies is None else copies
    if id(notes) not in copies:  # a note may hold itself
        twin = copies[id(notes)] = notes.copy()
        for key, value in twin.items() if isinstance(twin, dict) else enumerate(twin):
            if type(value) in _NESTED:
                twin[key] = snapshot(value, copies)
    return copies[id(notes)]
