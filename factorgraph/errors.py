"""Every error and warning that the package raises on purpose."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from factorgraph._pickling import reduced

T = TypeVar("T")
_Explanation = tuple[dict[Any, Any], bool]

_MOST_SHOWN = 40


class FactorGraphError(Exception):
    """The base of all errors of this package."""

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self.args, state=vars(self))


class ModelError(FactorGraphError, ValueError):
    """A bad table, name, state or option."""


class EvidenceError(ModelError):
    """Evidence or likelihoods that don't fit the graph."""


class EngineError(ModelError):
    """The engine doesn't fit the graph or the query."""


class UnknownKey(ModelError, KeyError):
    """A failed look-up in one of our mappings, which `in` and `.get` expect to be a KeyError."""

    __str__ = Exception.__str__


class NoSingleLabel(ModelError, TypeError):
    """A program's random value, where Python needs one label of it, as `if` does."""


class FormatError(FactorGraphError):
    """A file that can't be read or written: its `path`, the `line` if known, and the `cause`."""

    def __init__(self, path: object, line: int | None, cause: str) -> None:
        super().__init__(str(path), line, cause)
        self.path = str(path)
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{place}: {self.cause}"


class ImpossibleEvidence(FactorGraphError):
    """No joint state that agrees with the evidence has any weight."""

    def __init__(self, explain: Callable[[bool], _Explanation] | None = None) -> None:
        """`explain(brief)` gives a conflict, and whether all of it was shown to be needed."""
        super().__init__(explain)

    @cached_property
    def _explanation(self) -> _Explanation:
        return ({}, True) if self.args[0] is None else self.args[0](False)

    @cached_property
    def _brief(self) -> _Explanation:
        return ({}, True) if self.args[0] is None else self.args[0](True)

    @property
    def conflict(self) -> dict[Any, Any]:
        """Observations that can't hold together, of which none can be left out.

        Maps a name to its observed label, or to its likelihoods. It is empty when the model alone
        has no possible state. Finding it takes a few more inferences, so it waits until asked.
        If those are too expensive it may hold more than is needed, and the message says so.
        """
        return dict(self._explanation[0])

    def __str__(self) -> str:
        """Its search stops after about a second."""
        searched = "_explanation" in vars(self)
        conflict, minimal = self._explanation if searched else self._brief
        if not conflict:
            return "the model alone has no possible state: its factors rule out every assignment"
        shown = [f"{name} = {value}" for name, value in islice(conflict.items(), _MOST_SHOWN)]
        text = f"the evidence is impossible: the model rules out {', '.join(shown)}"
        if len(conflict) > len(shown):
            text += f" and {len(conflict) - len(shown):,} more"
        if not minimal:
            hint = "" if searched else "; .conflict searches for longer"
            text += f" (it is too expensive to check that each of these is needed{hint})"
        return text

    def __repr__(self) -> str:
        return "ImpossibleEvidence()"

    def __reduce__(self) -> tuple[Any, ...]:
        """With the conflict itself, in place of the means to find it."""
        state = {name: value for name, value in vars(self).items() if name != "_brief"}
        return reduced(self, state=state | {"_explanation": self._explanation})


def brief_conflict(error: ImpossibleEvidence) -> dict[Any, Any]:
    """The observations that the error's message names, found within about a second."""
    return error._brief[0]


class TooExpensive(FactorGraphError):
    """The work would pass a limit. `plan` is the refused `Plan`, where there is one."""

    def __init__(self, message: str, plan: Any = None) -> None:
        super().__init__(message)
        self.plan = plan

    _advise: Callable[[], str] | None = None

    @cached_property
    def _advice(self) -> str:
        return "" if self._advise is None else self._advise()

    def __str__(self) -> str:
        return super().__str__() + self._advice

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: value for name, value in vars(self).items() if name != "_advise"}
        return reduced(self, *self.args, state=state | {"_advice": self._advice})


def attempt(function: Callable[..., T], *arguments: Any) -> T | TooExpensive:
    """The function's result, or its refusal as a value, for a caller that has another way."""
    try:
        return function(*arguments)
    except TooExpensive as refusal:
        return refusal.with_traceback(None)  # The traceback would keep half-made plans in memory.


def advise(error: TooExpensive, advice: Callable[[], str]) -> None:
    """End the error's message with the calls that work, which are found only if it is read."""
    error._advise = advice


class FactorGraphWarning(UserWarning):
    """A result that needs a second look: an impossible row, or messages that didn't converge."""


def warn(message: str) -> None:
    """Give a FactorGraphWarning at the line that called into the package."""
    frame, level = sys._getframe(), 1
    inside = "factorgraph.", "functools", "torch."  # Properties and operators have frames there.
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(inside):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FactorGraphWarning, stacklevel=level)
