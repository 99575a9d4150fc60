"""The values that stand for "not observed" in users' data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from factorgraph.errors import EvidenceError
from factorgraph.util.checks import is_hashable

# What pandas.read_csv turns into NaN by default. Letter case counts: "none" is safe.
_READ_AS_MISSING = {
    *("", "None", "null", "NULL", "nan", "-nan", "NaN", "-NaN", "NA", "<NA>", "n/a", "N/A"),
    *("#NA", "#N/A", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}


def is_nan(value: Any) -> bool:
    """NaN, NaT or pandas' NA, none of which can be a label."""
    differs = value != value
    return type(value).__name__ == "NAType" or differs is True or differs is np.True_


def is_missing(value: Any) -> bool:
    """For a value that is known to be no label."""
    return value is None or is_nan(value)


def mind_lost_states(name: object, labels: Iterable[Any], cells: Iterable[Any] = ()) -> None:
    """Refuse a NaN that may stand for one of the labels.

    If the `cells` beside it show that label letter for letter, then pandas has left it alone.
    """
    doubtful = [label for label in labels if str(label) in _READ_AS_MISSING]
    shown = set(filter(is_hashable, cells)) if doubtful else ()
    for label in doubtful:
        if label not in shown:
            raise EvidenceError(
                f"{name!r} has a NaN, which may be a missing value or the state {label!r}, since "
                f"pandas turns that into NaN. {_remedy(label)}"
            )


def _remedy(label: Any) -> str:
    if label is None:
        return "For the state, write None; for a missing value, leave the key out of a dict"
    blanks = ", na_values=['']" if label else ""
    return (
        f"Read the file with keep_default_na=False{blanks}, which keeps the state. Then write None "
        "for any value that is still missing, as frame.replace({np.nan: None}) does"
    )
