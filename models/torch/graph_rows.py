"""What `GraphCRF` computes, on arrays.

`given` has the key to the layer's `LayerPlan`, then each table's place and whether it has the
batch axis, and last any states.
"""

from __future__ import annotations

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factorgraph import Batch, FactorGroup, ModelError, Plan
from factorgraph.choice.planner import Planner
from factorgraph.engines.answers import RowCounts
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import complete
from factorgraph.graph.lookup import Selection
from factorgraph.graph.table_input import as_logs
from factorgraph.inference.batch import row_counts
from factorgraph.inference.factor_selection import Several, select_all, with_log_tables
from factorgraph.inference.plans import ready
from factorgraph.inference.refusals import planner_of
from factorgraph.inference.rows.tables import log_rows
from factorgraph.models.torch.tensors import Arrays, held_by
from factorgraph.planning.observed_rows import ObservedRows
from factorgraph.planning.question import NO_TABLES, Request, RowTables
from factorgraph.util.arrays import Floats, Ints, sums_at
from factorgraph.util.checks import Blame
from factorgraph.util.levelling import levelled
from factorgraph.util.magnitudes import is_huge, is_steep


def log_z(tables: Arrays, given: Arrays, weights: Floats | None) -> tuple[Floats, Arrays]:
    rows = _Rows(tables, given)
    totals, counts = rows.summed(None, weights)
    return totals + rows.levels, [] if weights is None else rows.gradients(counts, weights)


def log_prob(tables: Arrays, given: Arrays, weights: Floats | None) -> tuple[Floats, Arrays]:
    """The gradient is the counts that are expected given the states, less those without them."""
    rows = _Rows(tables, given)
    states = rows.checked(given[2])
    is_plain = given[2].min(initial=0) >= 0 and not rows.is_bounded
    scores, seen = (rows.scored if is_plain else rows.summed)(states, weights)
    if scores.min(initial=0) == -np.inf:
        raise ModelError(f"the states of row {scores.argmin()} have weight zero")
    totals, expected = rows.summed(None, weights)
    logs = rows.log_prob_in_turn(given[2]) if is_huge(totals) else scores - totals
    if weights is None:
        return logs, []
    return logs, rows.gradients(RowCounts(*map(np.subtract, seen, expected)), weights)


def marginals(tables: Arrays, given: Arrays) -> Floats:
    rows = _Rows(tables, given)
    found = rows.batch(None).marginals().values()
    out = np.zeros((rows.count, len(found), max((each.shape[1] for each in found), default=0)))
    for v, each in enumerate(found):
        out[:, v, : each.shape[1]] = each
    return out


def best_states(tables: Arrays, given: Arrays) -> Ints:
    return _Rows(tables, given).batch(None).map()


class _Layout(NamedTuple):
    """How a call's tables lie in flat arrays: those `by_row`, the `shared` ones, and `both`.

    The planner's graph has logs of 0 for the former. For the latter it has finite logs, so that
    the plan holds whatever they forbid. Their `cells` pair with that graph's values.
    """

    planner: Planner
    by_row: Several
    shared: Several
    both: Several
    cells: tuple[Ints, Ints]


class LayerPlan:
    """A plan, and its layouts for the choices of tables that calls have made.

    A table's place is its factor's id, or -1 - i for the graph's group i.
    """

    def __init__(self, plan: Plan) -> None:
        self._planner, self._groups = planner_of(plan), list(plan.graph.groups)
        self._layouts: dict[tuple[Any, ...], _Layout] = {}

    def layout(self, by_row: list[int], shared: list[int]) -> _Layout:
        key = tuple(by_row), tuple(shared)
        if (known := self._layouts.get(key)) is None:
            known = self._layouts[key] = self._new_layout(by_row, shared)
        return known

    def _new_layout(self, by_row: list[int], shared: list[int]) -> _Layout:
        task, chosen = self._planner.task, list(map(self._selection, by_row + shared))
        parts = chosen[: len(by_row)], chosen[len(by_row) :], chosen
        each, common, both = (select_all(task.graph, part) for part in parts)
        # A tree's plan counts on any pattern in the tables, so it is made again with none.
        numbers, is_tree = np.zeros(both.request.size), self._planner.own.name == "tree"
        if is_tree:
            numbers[each.request.size :] = np.cos(np.arange(common.request.size))
        graph = with_log_tables(task.graph, dict(zip(chosen, both.shaped(numbers), strict=True)))
        planner = self._planner.with_graph(graph)
        if is_tree:
            planner = Planner(dataclasses.replace(task, graph=graph))
        ready(Plan(planner))
        return _Layout(planner, each, common, both, common.request.cells_in(graph))

    def title(self, place: int) -> str:
        what = self._selection(place)
        if isinstance(what, FactorGroup):
            return f"the tables of {what.name or what!r}"
        return f"the table of {self._planner.task.graph.title(place)}"

    def _selection(self, place: int) -> Selection:
        return place if place >= 0 else self._groups[-1 - place]


class _LayerBatch(Batch):
    def _warn_of_impossible(self, rows: Ints) -> None:
        if not self._rows.matrix()[rows].max(initial=-1) >= 0:
            self._warn(
                f"the tables leave no possible state in {len(rows):,} of {len(self):,} rows, "
                f"first in row {rows[0]}"
            )


class _Rows:
    """One call's rows: a plan with the shared tables, and each row's own, less its `levels`."""

    def __init__(self, tables: Arrays, given: Arrays) -> None:
        layer: LayerPlan = held_by(given[0])
        places, has_rows = given[1].reshape(-1, 2).T.tolist()
        own = [i for i, flag in enumerate(has_rows) if flag]
        shared = [i for i, flag in enumerate(has_rows) if not flag]
        self._order = own + shared
        self.count = len(tables[own[0]]) if own else len(given[2]) if len(given) > 2 else 1
        self._layout = layout = layer.layout([places[i] for i in own], [places[i] for i in shared])
        logs = []
        for i, part in zip(self._order, layout.both.parts, strict=True):
            with Blame(partial(layer.title, places[i])):
                if has_rows[i]:
                    logs.append(log_rows(tables[i], part.shapes[0], self.count))
                else:
                    logs.append(as_logs(tables[i].astype(np.float64), logs=True))
        self._tables, planner, self.levels = NO_TABLES, layout.planner, np.zeros(self.count)
        self.is_bounded = planner.task.graph.cost_bound < np.inf
        if own:
            values = np.hstack(logs[: len(own)])
            if is_steep(values) and not self.is_bounded:
                values, self.levels = _levelled(values, layout.by_row.request)
            self._tables = RowTables(layout.by_row.request, values)
        if shared:
            values, (theirs, ours) = planner.task.graph.values.copy(), layout.cells
            values[ours] = np.concatenate(logs[len(own) :])[theirs]
            planner = planner.with_graph(planner.task.graph.with_values(values))
        self._planner = planner
        self._frozen: FrozenGraph = planner.task.graph

    def checked(self, states: NDArray[Any]) -> Ints:
        """With -1 for the helpers of constraints."""
        frozen = self._frozen
        if states.dtype.kind not in "iu":
            raise ModelError(f"the states must be integers, not {states.dtype}")
        sizes = frozen.sizes[frozen.visible]
        if (wrong := (states < -1) | (states >= sizes)).any():
            row, v = np.argwhere(wrong)[0]
            name = frozen.named(frozen.visible)[v]
            raise ModelError(
                f"row {row} has the state {states[row, v]} for {name!r}; "
                f"it must be from 0 to {sizes[v] - 1}, or -1 for any"
            )
        matrix = np.full((self.count, len(frozen.sizes)), -1)
        matrix[:, frozen.visible] = states
        return matrix

    def batch(self, states: Ints | None) -> Batch:
        frozen, executor = self._frozen, self._planner.task.settings.executor
        if states is None:
            rows = ObservedRows(frozen, self.count, [], {})
        else:
            rows = ObservedRows.of(frozen, states, {})
        return _LayerBatch(Plan(self._planner), rows, None, executor, self._tables)

    def summed(self, states: Ints | None, weights: Floats | None) -> tuple[Floats, Any]:
        """The log of the weight that agrees with each row's states; given weights, the counts."""
        batch, counts, layout = self.batch(states), None, self._layout
        if weights is not None:
            counts = row_counts(batch, layout.both.request, weights, layout.by_row.request.size)
        return batch.log_z(), counts

    def scored(self, states: Ints, weights: Floats | None) -> tuple[Floats, Any]:
        """The same for rows that have every state, and so need no inference."""
        frozen, layout, columns = self._frozen, self._layout, states.T.copy()
        by_row, shared = layout.by_row.request, layout.shared.request
        complete(frozen.factors, frozen.sizes, columns)
        cells = frozen.cells_at(columns)
        own = cells[by_row.factors] + by_row.targets[:, None] + by_row.size * np.arange(self.count)
        terms = frozen.logs_at(columns, cells)
        terms[by_row.factors] = self._tables.values.take(own)
        if (scores := terms.sum(axis=0)).min(initial=0) == -np.inf:
            row = scores.argmin()
            title = self._title(int(terms[:, row].argmin()))
            raise ModelError(f"the states of row {row} have weight zero in {title}")
        if weights is None:
            return scores, None
        each = np.bincount(own.ravel(), minlength=self.count * by_row.size).astype(np.float64)
        common = cells[shared.factors] + shared.targets[:, None]
        summed = sums_at(common.ravel(), np.tile(weights, len(common)), shared.size)
        return scores, RowCounts(each.reshape(self.count, by_row.size), summed)

    def _title(self, f: int) -> str:
        """A factor is named by its group, if that has a name."""
        factors = self._frozen.factors
        names = [each.name for each in factors.groups if f in each.ids and each.name is not None]
        title = factors.caption(f) or self._frozen.title(f)
        return f"{title}, of {names[0]!r}" if names else title

    def log_prob_in_turn(self, states: NDArray[Any]) -> Floats:
        """Huge log weights would cancel in a difference, which a posterior knows how to avoid."""
        frozen, logs = self._frozen, np.empty(self.count)
        variables = [
            (name, frozen.variables.states[v]) for name, v in frozen.variables.index.items()
        ]
        for r, row in enumerate(states.tolist()):
            layout, values = self._tables
            graph = RowTables(layout, values[r]).on(frozen) if layout.size else frozen
            labels = {
                n: own.labels[s] for (n, own), s in zip(variables, row, strict=True) if s >= 0
            }
            with Blame(partial("row {}".format, r)):
                logs[r] = Plan(self._planner.with_graph(graph)).infer().log_prob(labels)
        return logs

    def gradients(self, counts: RowCounts, weights: Floats) -> Arrays:
        """Of the weighted sum of the rows, in each table as it was given."""
        found = self._layout.by_row.shaped(counts.by_row * weights[:, None])
        found += self._layout.shared.shaped(counts.summed)
        return [each for _, each in sorted(zip(self._order, found, strict=True))]


def _levelled(values: Floats, layout: Request) -> tuple[Floats, Floats]:
    """Each row's tables with peaks of 0, and what its log Z loses by that.

    A padded position often has a huge mask on every label, which would send the rows in turn.
    """
    firsts, readers = np.unique(np.append(0, layout.targets), return_counts=True)
    readers[0] -= 1
    starts = firsts + layout.size * np.arange(len(values))[:, None]
    flat, levels = levelled(values.ravel(), np.append(starts, values.size))
    with np.errstate(over="ignore"):
        return flat.reshape(values.shape), (levels.reshape(starts.shape) * readers).sum(axis=1)
