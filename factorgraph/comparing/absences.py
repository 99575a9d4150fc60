"""Why an engine of a comparison gave no answer, in a few words. `Row.skipped` has all of them."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable


class Absence(enum.Enum):
    """Each value is how a row's `skipped` begins. The first that matches holds."""

    FAILED = "failed: "
    SLOW = "too expensive by default: "
    EXPENSIVE = "too expensive: "
    UNSUITED = ""

    @classmethod
    def of(cls, skipped: str) -> Absence:
        return next(kind for kind in cls if skipped.startswith(kind.value))


HOW_TO_RUN = "list it in `engines`, or give a `work_limit`"

OPENINGS = {
    Absence.UNSUITED: "Not applicable",
    Absence.EXPENSIVE: "Past memory_limit or work_limit",
    Absence.SLOW: "Left out as slow",
}
"""How the sentence on each kind begins. A failure gets a sentence to itself."""

_HINDRANCES = {
    "needs a graph without cycles": "a cycle",
    "needs a graph without branches": "a branch",
    "needs factors over at most two variables": "a wide factor",
    "needs factors on two variables at most": "a wide factor",
    "needs two states": "more than two states",
    "needs dense tables": "a sparse table",
    "needs attractive pairs": "a pair that repels",
    "has no log Z or marginals": "MAP only",
    "has no MAP": "no MAP",
    "map needs an exact engine": "no MAP",
}
_FILLER = re.compile(r"^.*?(would need|stopped with) | of memory| \(\w+_limit is .*?\)|; .*")


def in_brief(skipped: str) -> str:
    """What stood in the way, such as "a cycle" or "876 TiB, 2.81e+15 operations"."""
    kind = Absence.of(skipped)
    reason = skipped.removeprefix(kind.value)
    if kind is Absence.FAILED:
        return reason
    if kind is Absence.UNSUITED:
        return next((brief for need, brief in _HINDRANCES.items() if need in reason), reason)
    costs = _FILLER.sub("", reason).replace(" and ", ", ")
    return re.sub(r"\binf\b", "over 1e+300", costs)


def sentence(kind: Absence, remarks: Iterable[tuple[str, str]]) -> str:
    """It lists pairs of an engine's name and a remark. Engines with the same remark share it."""
    names: dict[str, list[str]] = {}
    for name, remark in remarks:
        names.setdefault(remark, []).append(f"'{name}'" if "," in name else name)
    listed = "; ".join(f"{_together(each)} ({remark})" for remark, each in names.items())
    return f"{OPENINGS[kind]}: {listed}."


def _together(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
