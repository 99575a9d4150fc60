"""The columns of a DataFrame, among which are the levels of its index that name variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from factorgraph.errors import EvidenceError
from factorgraph.graph.spelling import Spellings
from factorgraph.graph.variable_store import VariableStore
from factorgraph.util.checks import suggestion
from factorgraph.util.labels import Name, States
from factorgraph.util.missing import is_missing


def frame_columns(
    frame: Any, stores: Sequence[VariableStore], chosen: list[Any] | None
) -> dict[Any, Any]:
    """Key -> Series or Index, for the columns and for some levels of the index.

    Those are the `chosen` ones, or by default the ones that name a variable of the `stores`.
    """
    counts = Counter(list(frame.columns))
    found = {}
    for key, count in counts.items():
        if count == 1:
            found[key] = frame[key]
        elif chosen is None or key in chosen:
            raise EvidenceError(f"there are two columns {key!r}")
    levels = _levels(frame)
    if not levels:
        return found
    variables = {name: store.states[v] for store in stores for name, v in store.index.items()}
    names = Spellings(variables)
    others = []
    for level in levels:
        key = level.name
        if key is None or not (names.matches(key) if chosen is None else key in chosen):
            others.append(level)
        elif not _agree(found.setdefault(key, level), level):
            raise EvidenceError(
                f"the index has a level {key!r} that differs from the column or level of that "
                "name; drop one of them, as frame.reset_index(drop=True) drops the index"
            )
    if chosen is None:
        given = {name for key in found for name in names.matches(key)}
        for level in others:
            _refuse_misnamed(level, {k: v for k, v in variables.items() if k not in given})
    return found


def _levels(frame: Any) -> list[Any]:
    """Those that have a name, or that may hold text. Frames other than pandas' have no index."""
    index: Any = getattr(frame, "index", None)
    levels = [index.get_level_values(i) for i in range(getattr(index, "nlevels", 0))]
    return [level for level in levels if level.name is not None or level.dtype.kind == "O"]


def _agree(column: Any, level: Any) -> bool:
    return column is level or level.astype(object).array.equals(column.astype(object).array)


def _refuse_misnamed(level: Any, hidden: dict[Name, States]) -> None:
    """A level may hold the rows' ids, or the states of a variable that no column gives.

    Ids such as 0 and 1 are often states by chance, so numbers count only under a similar name.
    """
    values = [value for value in level.unique().tolist() if not is_missing(value)]
    for name, states in hidden.items():
        labels = Spellings(states.index)
        if not values or not all(map(labels.matches, values)):
            continue
        if isinstance(values[0], str) or suggestion(level.name, [name]):
            title = "has no name" if level.name is None else f"is named {level.name!r}"
            raise EvidenceError(
                f"the index {title}, but holds states of {name!r}, which has no column; name it "
                f"{name!r} to have it read, or list the columns in columns= to skip it"
            )
