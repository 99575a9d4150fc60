"""The labels and axis names that a Table, or an object of pandas or xarray, carries.

Tables are read by position. So labels that are not those expected, in their order, are refused.
The labels 0, 1, 2... are what pandas gives a table that has none, and count only where they are
the expected ones in another order.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.util.checks import listing
from factorgraph.util.likeness import likeness

BY_POSITION = "pass np.asarray(table) to go by position"

_BARE = {list, tuple, np.ndarray}


class Axis(NamedTuple):
    name: Any
    labels: Sequence[Any]


def carried(table: Any, ndim: int) -> Iterator[list[Axis]]:
    """The last axes of a table with `ndim` of them, for each labelled object that it is made of."""
    level = [table]
    for depth in range(ndim):
        if not {*map(type, level)} <= _BARE:
            yield from filter(None, map(_axes_of, level))
        if depth < ndim - 1:
            level = list(chain.from_iterable(x for x in level if isinstance(x, list | tuple)))


def _axes_of(table: Any) -> list[Axis]:
    if isinstance(getattr(table, "scope", None), tuple):
        return list(map(Axis, table.scope, table.states))
    if hasattr(table, "dims") and hasattr(table, "indexes"):
        labels = {name: index.tolist() for name, index in table.indexes.items()}
        return [Axis(name, labels.get(name, ())) for name in table.dims]
    return [Axis(index.name, index.tolist()) for index in getattr(table, "axes", ())]


def labels_along(table: Any, axis: int, what: str) -> list[tuple[str, Sequence[Any]]]:
    """For `check_agreement`. `axis` counts from the end, as -1 or -2."""
    if type(table) is np.ndarray or callable(table):
        return []
    pieces = carried(table, np.ndim(table) if isinstance(table, list | tuple) else 1)
    return [(what, axes[axis].labels) for axes in pieces if len(axes) >= -axis]


def is_count_up(labels: Sequence[Any]) -> bool:
    return all(type(label) is int and label == i for i, label in enumerate(labels))


def check_order(given: Sequence[Any], needed: Sequence[Any], what: str) -> bool:
    """Refuse labels that stand where others are needed. Returns whether they are those needed."""
    if len(given) != len(needed) or list(given) == list(needed):
        return True  # a wrong shape gets its own error
    ours, theirs = list(given), list(needed)
    if set(ours) != set(theirs):
        ours, theirs = list(map(likeness, given)), list(map(likeness, needed))
    if ours == theirs:
        return True
    known = set(theirs)
    misplaced = any(a != b and a in known for a, b in zip(ours, theirs, strict=True))
    if set(ours) == known or (misplaced and not is_count_up(given) and not is_count_up(needed)):
        raise ModelError(
            f"{what} are in the order {listing(given)}, not {listing(needed)}; "
            f"reorder them, or {BY_POSITION}"
        )
    return False


def check_labels(given: Sequence[Any], needed: Sequence[Any], what: str) -> None:
    if not check_order(given, needed, what) and not is_count_up(given):
        raise ModelError(
            f"{what} are {listing(given)}, not {listing(needed)}; rename them, or {BY_POSITION}"
        )


def check_agreement(axes: Iterable[tuple[str, Sequence[Any]]]) -> None:
    """Axes of several tables, each with its title, that must list the same things in one order."""
    listed = sorted(axes, key=lambda axis: is_count_up(axis[1]))
    for what, labels in listed[1:]:
        check_labels(labels, listed[0][1], f"compared with {listed[0][0]}, {what}")


def check_chain_labels(unary: Any, pairwise: Any) -> None:
    check_agreement(
        labels_along(unary, -1, "the columns of unary")
        + labels_along(pairwise, -2, "the rows of pairwise")
        + labels_along(pairwise, -1, "the columns of pairwise")
    )
