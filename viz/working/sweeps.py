"""Loopy belief propagation, stopped after one sweep, then two, and so on."""

from __future__ import annotations

import bisect
import contextlib
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from factorgraph import EngineError, FactorGraphWarning, Posterior

_EVERY_ONE = 12  # sweeps; later ones are shown ever more seldom
_GROWTH = 1.3


class Sweep(NamedTuple):
    """The engine's own result after so many sweeps.

    `best` is what max-product decodes then. It is empty for sum-product, and where the decoded
    states are impossible. `moves` has how far each belief, or state, went in the last sweep.
    """

    number: int
    posterior: Posterior
    best: Mapping[Any, Any]
    moves: dict[Any, float]


def sweeps(run: Callable[[int], Posterior], most: int, decodes: bool) -> list[Sweep]:
    """Until the messages settle, or for `most` sweeps. `run` takes the number of sweeps."""
    run = cache(run)

    def state(number: int) -> Sweep:
        posterior = run(number)
        best, now = _answers(posterior, decodes)
        before = _answers(run(number - 1), decodes)[1] if number > 1 else {}
        moves = {x: float(np.abs(now[x] - before[x]).max()) for x in now if x in before}
        return Sweep(number, posterior, best, moves)

    def has_converged(number: int) -> bool:
        _answers(posterior := run(number), decodes)
        return posterior.converged

    with warnings.catch_warnings(action="ignore", category=FactorGraphWarning):  # It is not done.
        last = bisect.bisect_left(range(most), True, lo=1, key=has_converged)
        return list(map(state, _numbers(last)))


def _numbers(most: int) -> Iterator[int]:
    number = 1
    while number < most:
        yield number
        number = number + 1 if number < _EVERY_ONE else math.ceil(number * _GROWTH)
    yield most


def _answers(posterior: Posterior, decodes: bool) -> tuple[Mapping[Any, Any], dict[Any, Any]]:
    """The decoded labels, and an array for each variable that changes when its answer does."""
    if not decodes:
        return {}, {name: np.asarray(table) for name, table in posterior.marginals().items()}
    with contextlib.suppress(EngineError):
        best, variables = posterior.map(), posterior.graph.variables
        return best, {name: np.array(variables[name].states.index(best[name])) for name in best}
    return {}, {}
