"""How objects are pickled: as a call of `load`, which must stay at this address.

A pickle holds a version, the name of a kind, and that kind's fields, which are plain data or other
kinds. So it names no other module of ours, and classes may move or change their attributes. To
change a kind's fields, raise `VERSION` and have `load` convert the earlier ones.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterable
from typing import Any

import numpy as np

from factorgraph._pickling.kinds import kind_of, resolve

VERSION = 6
_FIRST_RELEASED = 5
_ADDED_IN_6 = ("Plan", "Posterior", "Batch")  # Each gained a last field, which may be None.


def load(version: int, kind: str | type, *fields: Any) -> Any:
    """The object with these fields. For a user's subclass, `kind` is that class."""
    if version > VERSION:
        raise pickle.UnpicklingError(
            f"this pickle has version {version}, and this release reads up to {VERSION}; "
            "upgrade factorgraph"
        )
    if version < _FIRST_RELEASED:
        raise pickle.UnpicklingError(
            f"this pickle has version {version}, which only an unreleased commit of factorgraph "
            "wrote; open it with that commit, and save its graph with factorgraph.write as JSON"
        )
    cls = resolve(kind) if isinstance(kind, str) else kind
    if not issubclass(cls, Picklable):
        return cls(*fields)
    if version < 6 and next(filter(None, map(kind_of, cls.__mro__))) in _ADDED_IN_6:
        fields = *fields, None
    thing = object.__new__(cls)
    thing._set_pickled_fields(*map(_writable, fields))
    return thing


def _writable(field: Any) -> Any:
    """joblib's memory maps and out-of-band buffers can be read-only, and we write to fields."""
    if isinstance(field, np.ndarray):
        return np.require(field, requirements=["WRITEABLE", "ENSUREARRAY"])
    return field


def reduced(thing: object, *fields: Any, state: Any = None) -> tuple[Any, ...]:
    """What a `__reduce__` returns. `state` is set afterwards, so it may refer back to the thing."""
    return load, (VERSION, kind_of(type(thing)) or type(thing), *fields), state


class Picklable:
    """Is pickled as its fields, and by name the public attributes that a user may have set."""

    __slots__ = ()

    def _pickled_fields(self) -> tuple[Any, ...]:
        raise NotImplementedError

    def _set_pickled_fields(self, *fields: Any) -> None:
        """Fill a blank object. By default the fields are the constructor's arguments."""
        type(self).__init__(self, *fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self._pickled_fields(), state=self.__getstate__() or None)

    def __getstate__(self) -> Any:
        return {name: value for name, value in attributes(self).items() if name[0] != "_"}

    def __setstate__(self, state: Any) -> None:
        state = _joined(state)
        if not attributes(self):  # blank, so it was not made by `load`
            from factorgraph._pickling import release_0_1

            fields, state = release_0_1.upgrade(type(self), state)
            if fields is not None:
                self._set_pickled_fields(*map(_writable, fields))
        for name, value in state.items():
            object.__setattr__(self, name, value)


def attributes(thing: object, but: Iterable[str] = ()) -> dict[str, Any]:
    """What is in an object's `__dict__` and slots."""
    found = _joined(object.__getstate__(thing))
    return {name: value for name, value in found.items() if name not in but}


def _joined(state: Any) -> dict[str, Any]:
    """Python gives the state of an object with slots as a pair of dicts, and none as None."""
    own, slots = state if isinstance(state, tuple) else (state, None)
    return {**(own or {}), **(slots or {})}


def publish(module: str, things: Iterable[Any]) -> None:
    """Make pickles of these functions name the public module that offers them."""
    for thing in things:
        if callable(thing) and not isinstance(thing, type):
            thing.__module__ = module
