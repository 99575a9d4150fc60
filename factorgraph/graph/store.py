"""What the stores of variables and of factors share."""

from __future__ import annotations

import copy
from typing import Any, Self

from factorgraph._pickling import Picklable


class Store(Picklable):
    """Columns, lists and dicts that are copied together."""

    attrs: dict[int, dict[str, Any]]
    """The users' notes, by number."""

    def copy(self) -> Self:
        """A store that can be edited without changing this one. The attrs dicts stay shared."""
        twin = object.__new__(type(self))
        vars(twin).update({key: copy.copy(value) for key, value in vars(self).items()})
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {"attrs": self.attrs}
