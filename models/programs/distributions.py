"""From what a program draws from, or weighs by, to a table."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Set, Sized
from typing import Any, NamedTuple

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.decompositions import check_entries
from factorgraph.graph.kind_input import Contents
from factorgraph.graph.kinds.sparse import Sparse
from factorgraph.graph.lowering import is_worth_listing
from factorgraph.graph.table_input import as_logs, is_number
from factorgraph.models.programs.domains import MOST_STATES, Calls, Domain, check_states, numbered
from factorgraph.util.arrays import sums_at
from factorgraph.util.checks import is_between
from factorgraph.util.room import length_of

_NO_CHANCE = np.array([-np.inf])


class Weighted(NamedTuple):
    labels: list[Any]
    weights: list[Any]
    total: float


def weighted(options: Any) -> Weighted:
    """From a dict of weights, a SciPy distribution, or labels that are equally likely."""
    if isinstance(options, dict):
        labels, weights = list(options), list(options.values())
    elif hasattr(options, "items"):  # A Table or a Series iterates over its numbers.
        pairs = list(options.items())
        labels, weights = [label for label, _ in pairs], [weight for _, weight in pairs]
    elif hasattr(options, "support"):
        labels, weights = _from_scipy(options)
    elif isinstance(options, str | bytes) or not np.iterable(options):
        raise ModelError(
            "a distribution is a list of labels, a dict of weights or one of SciPy's, "
            f"not {options!r:.60}"
        )
    else:
        check_states(length_of(options) if isinstance(options, Sized) else 0)
        in_order = sorted(options, key=repr) if isinstance(options, Set) else options
        labels = list(itertools.islice(in_order, MOST_STATES + 1))
        weights = [1] * len(labels)
        check_states(len(labels))
    return Weighted(labels, weights, _total(labels, weights))


def weighted_by(function: Callable[..., Any]) -> Callable[..., Weighted]:
    """For one draw. It counts the entries as they come, since all at once might fill the memory."""
    entries = 0

    def row(*labels: Any) -> Weighted:
        nonlocal entries
        found = weighted(function(*labels))
        check_entries("this draw", entries := entries + len(found.labels))
        return found

    return row


def _total(labels: list[Any], weights: list[Any]) -> float:
    try:
        if 0 < (total := math.fsum(weights)) < math.inf and min(weights) >= 0:
            return total
    except (TypeError, ValueError, OverflowError):
        pass
    for label, weight in zip(labels, weights, strict=True):
        as_weight(weight, f"the weight of {label!r:.60}")
    if any(weights):
        raise ModelError("the weights add up to more than a float holds")
    raise ModelError("the distribution is empty" + ": all its weights are 0" * bool(labels))


def _from_scipy(distribution: Any) -> tuple[list[Any], list[float]]:
    try:
        low, high = map(float, distribution.support())
    except TypeError:
        raise ModelError("a SciPy distribution needs one number for each parameter") from None
    if not math.isfinite(high - low):
        raise ModelError(
            f"the distribution's support, {low:g} to {high:g}, is not finite; choose where to cut "
            "it off, as in {k: distribution.pmf(k) for k in range(50)}"
        )
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "xk"):  # It was made from a list of values, which may have been shifted.
        shift = distribution.support()[0] - family.xk[0]
        return (family.xk + shift).tolist(), family.pk.tolist()
    check_states(int(high - low) + 1)
    labels = np.arange(int(low), int(high) + 1)
    weights = distribution.pmf(labels) if hasattr(distribution, "pmf") else np.zeros(1)
    if not abs(weights.sum() - 1) < 1e-6:
        raise ModelError("a SciPy distribution must be a discrete one, on whole numbers")
    return labels.tolist(), weights.tolist()


def coin(chance: Any) -> Weighted:
    if not is_number(chance) or not 0 <= float(chance) <= 1:
        raise ModelError(f"the chance must be a number from 0 to 1, not {chance!r:.60}")
    return Weighted([False, True], [1 - chance, chance], 1.0)


def as_weight(weight: Any, what: str = "a weight") -> Any:
    number = float(weight) if is_number(weight) and not isinstance(weight, int) else weight
    if not is_between(number, 0, 1e308):
        is_negative = is_between(number, -math.inf, 0)
        cause = "is negative" if is_negative else "must be a finite number"
        raise ModelError(f"{what} {cause}: {weight!r:.60}")
    return number


def conditional_table(calls: Calls) -> tuple[Domain, Contents]:
    """From a `Weighted` for each cell of the parents. A label that is listed twice counts twice."""
    rows: list[Weighted] = calls.results
    lengths = np.array([len(row.labels) for row in rows])
    is_alike = all(row.labels == rows[0].labels for row in rows)
    listed = [label for row in rows[: 1 if is_alike else None] for label in row.labels]
    labels, states = numbered(listed, keeps_order=is_alike)
    domain = Domain(labels, not calls.is_total)

    weights = itertools.chain.from_iterable([row.weights for row in rows])
    shares = np.fromiter(weights, np.float64, lengths.sum())
    shares /= np.array([row.total for row in rows]).repeat(lengths)
    cells = calls.cells.repeat(lengths) * domain.size + np.resize(states, len(shares))
    shape = *calls.shape, domain.size
    if domain.is_partial:
        others = np.delete(np.arange(math.prod(calls.shape)), calls.cells)
        cells = np.append(cells, (others + 1) * domain.size - 1)
        shares = np.append(shares, np.ones(len(others)))

    if not is_worth_listing(shape, len(cells)):
        logs = as_logs(sums_at(cells, shares, math.prod(shape)), logs=False)
        return domain, Contents(logs.reshape(shape))
    cells, place = np.unique(cells, return_inverse=True)
    logs = as_logs(sums_at(place, shares, len(cells)), logs=False)
    entries = np.column_stack(np.unravel_index(cells, shape)).ravel()
    return domain, Contents.of(Sparse(shape, entries, logs, _NO_CHANCE))


def soft_table(calls: Calls) -> Contents:
    """From a weight for each cell. Those that can't occur get the weight 1."""
    weights = np.ones(calls.shape)
    weights.reshape(-1)[calls.cells] = calls.results
    return Contents(as_logs(weights, logs=False).reshape(calls.shape))
