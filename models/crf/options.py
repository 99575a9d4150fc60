"""The estimator's parameters, and their checks."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

from factorgraph import ModelError
from factorgraph.util.checks import is_count
from factorgraph.util.labels import Label

MAX_RADIUS = 1000


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    """Kept as given, which scikit-learn's `clone` relies on. `WindowCRF` describes them."""

    radius: int = 1
    form: str = "offsets"
    hidden: Collection[int] = ()
    pad: Any = None
    l2: float = 1.0
    seed: int | None = 0
    bio: bool = False
    forbidden_transitions: Collection[tuple[Label, Label]] = ()
    forbidden_first: Collection[Label] = ()
    forbidden_last: Collection[Label] = ()
    max_iter: int = 1000
    tol: float = 1e-5
    epochs: int | None = None
    batch_size: int = 32
    learning_rate: float = 0.003
    dropout: float = 0.2
    input_dropout: float = 0.0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    patience: int = 5
    progress: bool | None = None


def _whole(value: Any) -> bool:
    return is_count(value, 1)


def _real(value: Any, below: float = math.inf) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < below


def _several(values: Any) -> bool:
    return isinstance(values, Collection) and not isinstance(values, str | bytes)


def _labels(values: Any) -> bool:
    return _several(values) and all(type(value).__hash__ is not None for value in values)


def _pairs(values: Any) -> bool:
    return _several(values) and all(_labels(pair) and len(pair) == 2 for pair in values)


_COUNT = (_whole, "a whole number from 1 up")
_SHARE = (lambda v: _real(v, 1), "at least 0 and below 1")
_SWITCH = (lambda v: v in (True, False), "True or False")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "radius": (lambda v: is_count(v) and v <= MAX_RADIUS, f"a whole number in 0..{MAX_RADIUS}"),
    "form": (lambda v: v in ("offsets", "window"), "'offsets' or 'window'"),
    "hidden": (lambda v: _several(v) and all(map(_whole, v)), "layer sizes, such as (64,)"),
    "pad": (lambda v: v is None or (_several(v) and len(v) == 2), "None or (start, end)"),
    "l2": (_real, "a number from 0 up"),
    "seed": (lambda v: v is None or is_count(v), "None or a whole number from 0 up"),
    "bio": _SWITCH,
    "forbidden_transitions": (_pairs, "a list of (label, next label) pairs"),
    "forbidden_first": (_labels, "a list of labels"),
    "forbidden_last": (_labels, "a list of labels"),
    "max_iter": _COUNT,
    "tol": (_real, "a number from 0 up"),
    "epochs": (lambda v: v is None or _whole(v), "None or a whole number from 1 up"),
    "batch_size": _COUNT,
    "learning_rate": (lambda v: _real(v) and v > 0, "a number above 0"),
    "dropout": _SHARE,
    "input_dropout": _SHARE,
    "early_stopping": _SWITCH,
    "validation_fraction": (lambda v: _real(v, 1) and v > 0, "between 0 and 1"),
    "patience": _COUNT,
    "progress": (lambda v: v in (None, True, False), "None, True or False"),
}


def check(options: Options) -> None:
    for name, (is_good, due) in _RULES.items():
        if not is_good(value := getattr(options, name)):
            raise ModelError(f"{name} must be {due}, not {value!r:.60}")
    if options.pad is not None and options.form == "offsets":
        raise ModelError("pad goes with form='window'; an offset beyond the ends is left out")
