"""A token's features by name, and the names of a DataFrame's columns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from factorgraph import ModelError
from factorgraph.util.checks import listing, plain

MAX_FEATURE = 1e15  # its square still fits the float32 numbers of the trainers

ColumnNames: TypeAlias = tuple[str | int, ...]

_KEY_END = re.compile("[:=]")


def features_of(token: Any, prefix: str = "") -> list[tuple[str, float]]:
    """Names and values, by python-crfsuite's rules: {"a": "b"} is "a:b" with the value 1."""
    if type(token) is not dict and not isinstance(token, Mapping):
        is_listed = isinstance(token, list | tuple | set | frozenset)
        if is_listed and all(isinstance(s, str) for s in token):
            names = token if isinstance(token, list | tuple) else sorted(token)
            return [(prefix + name, 1.0) for name in names]
        owner = f"the feature {prefix[:-1]!r}" if prefix else "a token"
        kinds = "a number, a vector, a str, a dict" if prefix else "a feature dict"
        raise ModelError(f"{owner} must be {kinds} or a list of str, not {token!r:.40}")
    pairs = []
    for key, value in token.items():
        if isinstance(value, str):
            pairs.append((f"{prefix}{key}:{value}", 1.0))
        elif isinstance(value, float | int | np.bool_ | Real):
            if not -MAX_FEATURE <= plain(value) <= MAX_FEATURE:
                raise ModelError(bad_value(f"{prefix}{key}", value))
            pairs.append((f"{prefix}{key}", float(value)))
        elif hasattr(value, "tolist") and not isinstance(value, np.generic):
            own = value.to_dict() if hasattr(value, "to_dict") else value.tolist()
            pairs += features_of({key: own}, prefix)
        else:
            pairs += features_of(_by_index(value), f"{prefix}{key}:")
    return pairs


def _by_index(value: Any) -> Any:
    """A vector is the dict from 0, 1, ... to its numbers."""
    is_vector = isinstance(value, list | tuple) and not any(isinstance(x, str) for x in value)
    return dict(enumerate(value)) if is_vector else value


def key_of(feature: str) -> str:
    """The key "word" of the feature "word:dog", or of CRFsuite's "word=dog"."""
    return _KEY_END.split(feature, 1)[0]


def bad_value(feature: object, value: Any) -> str:
    cause = "NaN" if value != value else f"{value}, past the limit of {MAX_FEATURE:g}"
    return f"the feature {feature!r} is {cause}"


def column_names(x: Any) -> ColumnNames | None:
    """Those of a DataFrame, in a form that a model file can hold."""
    if not hasattr(x, "columns"):
        return None
    return tuple(name if type(name) is int else str(name) for name in map(plain, x.columns))


def in_order(matrix: Any, given: ColumnNames, due: ColumnNames, source: str) -> Any:
    """The matrix with its `given` columns in the order that is `due`, if they are the same ones."""
    if given == due:
        return matrix
    place = {name: i for i, name in enumerate(given)}
    if len(place) == len(due) and place.keys() == set(due):
        return matrix[:, [place[name] for name in due]]
    expected = set(due)
    missing = [name for name in due if name not in place]
    unknown = [name for name in given if name not in expected]
    cause = (
        f"it has the columns {listing(unknown or given)}, but {source} {listing(missing or due)}"
    )
    raise ModelError(f"{cause}; rename them, or pass frame.to_numpy() to go by position")
