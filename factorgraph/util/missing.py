"""The values that stand for "not observed" in users' data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from factorgraph.errors import warn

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


def mind_lost_states(name: object, unseen: Iterable[Any]) -> None:
    """Warn if a NaN may stand for one of these labels, which the data show nowhere."""
    for label in unseen:
        if str(label) in _READ_AS_MISSING:
            warn(
                f"{name!r} has missing values, which count as unobserved, and also the state "
                f"{label!r}, which pandas reads as missing; read the table with "
                "keep_default_na=False, na_values=['']"
            )
            return
