"""What `fit_tables` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from factorgraph import ModelError
from factorgraph._pickling import reduced
from factorgraph.graph.factor_graph import factor_store
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.kinds.noisy_max import Graded
from factorgraph.models.dynamic.model import Dynamic
from factorgraph.models.learning.gates import arguments_of
from factorgraph.models.learning.parameters import FittedTable, Parameters
from factorgraph.models.learning.selection import ids_of, look_up
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import listing
from factorgraph.util.labels import Label, Name
from factorgraph.util.sets import unique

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

    def gate(self, key: Any) -> dict[str, Any]:
        """The numbers of a noisy gate, given as a factor, a tied group or a name.

        They are `strengths` and `leak` as `NoisyOr` takes them, or `tables` and `leak` as
        `NoisyMax` does. In a `Dynamic`, a name that both graphs have means the step's.
        """
        model = self.graph
        graphs = [model.first, model.step] if isinstance(model, Dynamic) else [model]
        part, found = look_up(graphs, key).popitem()
        kinds = {factor_store(graphs[part]).kinds.get(f) for f in ids_of(found).tolist()}
        if len(kinds) != 1 or not isinstance(kind := kinds.pop(), Graded):
            raise ModelError(f"{key!r} is not one noisy-OR or noisy-MAX, nor a tied group of them")
        return arguments_of(kind)

    def __repr__(self) -> str:
        text = (
            f"TableFit(method={self.method!r}, log_likelihood={self.log_likelihood:.6g}, "
            f"converged={self.converged}, iterations={len(self.history)}"
        )
        if count := sum(len(rows) for *_, rows in self._unseen):
            children = listing(dict.fromkeys(child for child, *_ in self._unseen), 3)
            text += f", unseen: {count:,} of the parent configurations of {children}"
        return text + ")"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self, state={"method": self.method, "_unseen": self._unseen})


def annotated(fit: TableFit, method: str, parameters: Parameters, counts: Floats) -> TableFit:
    """The fit, with what it holds beside its four items."""
    fit.method, fit._unseen = method, _unseen_rows(parameters, counts)
    return fit


def _unseen_rows(parameters: Parameters, counts: Floats) -> list[UnseenRows]:
    """Those of the conditional tables that have a choice, and no counts."""
    is_unseen = parameters.has_choice & (parameters.row_sums(counts) == 0)
    found: list[UnseenRows] = []
    for table, marks in parameters.spread(is_unseen.astype(float)):
        if table.axis is not None and len(rows := np.flatnonzero(marks.any(axis=table.axis))):
            found += _named(parameters.frozen, table, rows)
    return found


def _named(frozen: FrozenGraph, table: FittedTable, rows: Ints) -> Iterator[UnseenRows]:
    """A gate's row stands for the state of just one parent, and its leak's for that of none."""
    names, states = frozen.variables.names, frozen.variables.states
    scope = frozen.scopes.row(table.factor).tolist()
    child = names[scope.pop(-1 if table.gate else cast(int, table.axis))]
    if table.gate is None:
        yield child, {names[v]: states[v].labels for v in scope}, rows
        return
    firsts = table.gate.firsts
    owners = firsts.searchsorted(rows, "right") - 1
    for i in unique(owners).tolist():
        parent = {names[v]: states[v].labels for v in scope[i : i + 1]}
        yield child, dict(parent), rows[owners == i] - firsts[i]
