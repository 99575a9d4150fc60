"""What `fit_tables` returns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from factorgraph._pickling import reduced
from factorgraph.models.learning.parameters import Parameters
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import listing
from factorgraph.util.labels import Label, Name

UnseenRows = tuple[Name, dict[Name, Sequence[Label]], Ints]
"""A child, its parents' labels, and some rows of its table, with the last parent fastest."""


class _Four(NamedTuple):
    graph: Any
    log_likelihood: float
    converged: bool
    history: list[float]


class TableFit(_Four):
    """The fitted `graph`, the rows' total `log_likelihood` in it, and each iteration's loss.

    It unpacks as those three, with `converged` before the last. `method` is "counts", "em" or
    "gradients".
    """

    method = "gradients"
    _unseen: Sequence[UnseenRows] = ()

    @cached_property
    def unseen(self) -> dict[Name, list[dict[Name, Label]]]:
        """Child -> the states of its parents for which the rows say nothing about it."""
        found: dict[Name, list[dict[Name, Label]]] = {}
        for child, parents, rows in self._unseen:
            shape = [1, *map(len, parents.values())]
            found.setdefault(child, []).extend(
                {name: parents[name][s] for name, s in zip(parents, states[1:], strict=True)}
                for states in np.transpose(np.unravel_index(rows, shape)).tolist()
            )
        return found

    def __repr__(self) -> str:
        text = (
            f"TableFit(method={self.method!r}, log_likelihood={self.log_likelihood:.6g}, "
            f"converged={self.converged}, iterations={len(self.history)}"
        )
        if count := sum(len(rows) for *_, rows in self._unseen):
            children = listing((child for child, *_ in self._unseen), 3)
            text += f", unseen: {count:,} of the parent configurations of {children}"
        return text + ")"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self, state={"method": self.method, "_unseen": self._unseen})


def annotated(fit: TableFit, method: str, parameters: Parameters, counts: Floats) -> TableFit:
    """The fit, with what it holds beside its four items."""
    fit.method, fit._unseen = method, _unseen_rows(parameters, counts)
    return fit


def _unseen_rows(parameters: Parameters, counts: Floats) -> list[UnseenRows]:
    """Those of the conditional tables that have no counts."""
    frozen, found = parameters.frozen, []
    names, states = frozen.variables.names, frozen.variables.states
    for table, own in parameters.spread(counts):
        if table.axis is not None and len(rows := np.flatnonzero(~own.any(axis=table.axis))):
            scope = frozen.scopes.row(table.factor).tolist()
            child = names[scope.pop(table.axis)]
            parents: dict[Name, Sequence[Label]] = {names[v]: states[v].labels for v in scope}
            found.append((child, parents, rows))
    return found
