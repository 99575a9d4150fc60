"""The numbers behind one chart: a variable's marginal in each of several posteriors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from factorgraph import Posterior
from factorgraph.engines import ENGINES
from factorgraph.util.arrays import Floats
from factorgraph.viz.scene.beliefs import shares_of
from factorgraph.viz.scene.style import HUES, LINE


class Series(NamedTuple):
    """Each array has a row for each posterior, and a column for each bar."""

    states: Sequence[Any]
    shares: Floats
    errors: Floats
    """Standard errors, which are 0 unless the marginal comes from samples."""
    observed: list[bool]
    marked: dict[int, int]
    """The column of the MAP state, for each posterior that marks it."""
    is_merged: bool = False
    """Whether some column stands for several states."""

    def grouped(self, groups: Sequence[Sequence[int]]) -> Series:
        """With a column for each group of states.

        The error of a sum depends on covariances that are not kept, but is at most the errors' sum.
        """
        shares, errors = (
            np.column_stack([array[:, group].sum(axis=1) for group in groups])
            for array in (self.shares, self.errors)
        )
        column_of = {state: j for j, group in enumerate(groups) for state in group}
        marked = {i: column_of[state] for i, state in self.marked.items() if state in column_of}
        is_merged = len(column_of) > sum(len(group) > 0 for group in groups)
        return self._replace(shares=shares, errors=errors, marked=marked, is_merged=is_merged)

    def interval(self, row: int) -> tuple[Floats, Floats]:
        """The ends of one posterior's error bars, which hold the truth about 95 times in 100."""
        shares, reach = self.shares[row], 2 * self.errors[row]
        return np.maximum(shares - reach, 0), np.minimum(shares + reach, 1)

    def hue(self, row: int) -> str:
        return LINE if self.observed == [True] else HUES[row]


def series_of(posteriors: list[Posterior], name: Any, mark_map: bool) -> Series:
    """With a column for each state."""
    tables = [p.marginal(name) for p in posteriors]
    (states,) = tables[0].states
    shares, errors = np.array(list(map(shares_of, tables))), np.zeros((len(tables), len(states)))
    observed, marked = [name in p.evidence for p in posteriors], {}
    for i, p in enumerate(posteriors):
        if not p.exact and ENGINES[p.engine].can("standard_error"):
            errors[i] = p.standard_error(name)
        if mark_map and not observed[i]:
            marked[i] = states.index(p.map()[name])
    return Series(states, shares, errors, observed, marked)
