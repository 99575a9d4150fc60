"""The estimator's parameters, and their checks."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from factorgraph import ModelError
from factorgraph.util.checks import (
    FLAG,
    Rule,
    check_options,
    is_count,
    is_in_order,
    one_of,
    option,
    rules_of,
    suggestion,
)
from factorgraph.util.labels import Label

MAX_RADIUS = 1000


def _whole(value: Any) -> bool:
    return is_count(value, 1)


def _real(value: Any, below: float = math.inf) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < below


def _several(values: Any) -> bool:
    return (
        isinstance(values, Collection)
        and np.iterable(values)
        and not isinstance(values, str | bytes)
    )


def _labels(values: Any) -> bool:
    return _several(values) and all(type(value).__hash__ is not None for value in values)


def _pairs(values: Any) -> bool:
    return _several(values) and all(
        _labels(pair) and is_in_order(pair) and len(pair) == 2 for pair in values
    )


_COUNT = Rule(_whole, "a whole number from 1 up")
_SHARE = Rule(lambda v: _real(v, 1), "at least 0 and below 1")
_SWITCH = Rule(lambda v: v is not None and FLAG.accepts(v), FLAG.expected)


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """Kept as given, which scikit-learn's `clone` relies on. `WindowCRF` describes them."""

    radius: int = option(
        1, Rule(lambda v: is_count(v) and v <= MAX_RADIUS, f"a whole number in 0..{MAX_RADIUS}")
    )
    form: str = option("offsets", one_of("offsets", "window"))
    hidden: Collection[int] = option(
        (), Rule(lambda v: _several(v) and all(map(_whole, v)), "layer sizes, such as (64,)")
    )
    pad: Any = option(
        None, Rule(lambda v: v is None or (_several(v) and len(v) == 2), "None or (start, end)")
    )
    l2: float = option(1.0, Rule(_real, "a number from 0 up"))
    seed: int | None = option(
        0, Rule(lambda v: v is None or is_count(v), "None or a whole number from 0 up")
    )
    bio: bool = option(False, _SWITCH)
    forbidden_transitions: Collection[tuple[Label, Label]] = option(
        (), Rule(_pairs, "a list of (label, next label) pairs")
    )
    forbidden_first: Collection[Label] = option((), Rule(_labels, "a list of labels"))
    forbidden_last: Collection[Label] = option((), Rule(_labels, "a list of labels"))
    max_iter: int = option(1000, _COUNT)
    tol: float = option(1e-5, Rule(_real, "a number from 0 up"))
    epochs: int | None = option(
        None, Rule(lambda v: v is None or _whole(v), "None or a whole number from 1 up")
    )
    batch_size: int = option(32, _COUNT)
    learning_rate: float = option(0.003, Rule(lambda v: _real(v) and v > 0, "a number above 0"))
    dropout: float = option(0.2, _SHARE)
    input_dropout: float = option(0.0, _SHARE)
    early_stopping: bool = option(False, _SWITCH)
    validation_fraction: float = option(
        0.1, Rule(lambda v: _real(v, 1) and v > 0, "between 0 and 1")
    )
    patience: int = option(5, _COUNT)
    progress: bool | None = option(None, _SWITCH.or_none())
    l1: float = option(0.0, Rule(_real, "a number from 0 up"))
    min_count: int = option(1, _COUNT)
    labels: Collection[Label] | None = option(None, Rule(_labels, "a list of labels").or_none())


class UnknownParameter(ModelError, TypeError):
    """A wrong keyword is a TypeError to Python, and a ValueError to scikit-learn."""


_FROM_CRFSUITE = {
    "c1": "l1 and l2 are CRFsuite's c1 and c2",
    "c2": "l1 and l2 are CRFsuite's c1 and c2",
    "max_iterations": "write max_iter",
    "min_freq": "min_count leaves out rare features",
    "delta": "write tol",
    "verbose": "write progress",
    "algorithm": "a linear model is always trained by L-BFGS",
    "all_possible_states": "every feature always has a weight for every label",
    "all_possible_transitions": "every transition always has a weight",
}


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            hint = (
                f"; {_FROM_CRFSUITE[name]}" if name in _FROM_CRFSUITE else suggestion(name, known)
            )
            raise UnknownParameter(f"WindowCRF has no parameter {name!r}{hint}")


def check(options: Options) -> None:
    rules = rules_of(Options)
    check_options({name: getattr(options, name) for name in rules}, rules)
    if options.pad is not None and options.form == "offsets":
        raise ModelError("pad goes with form='window'; an offset beyond the ends is left out")
