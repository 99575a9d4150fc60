"""The answers to many rows of evidence on one plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from factorgraph._pickling import Picklable
from factorgraph.choice.rows import RowsAsker, RowTablesAsker
from factorgraph.engines.answers import Answer, RowCounts
from factorgraph.engines.junction_tree.side_by_side import SideBySide
from factorgraph.engines.node import Node
from factorgraph.errors import TooExpensive, attempt, warn
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.lookup import Selection
from factorgraph.inference.factor_selection import select
from factorgraph.inference.refusals import planner_of, with_plan
from factorgraph.planning.observed_rows import ObservedRows
from factorgraph.planning.question import (
    COUNTS,
    LOG_Z,
    MAP,
    NO_TABLES,
    Question,
    Request,
    RowTables,
    all_marginals,
)
from factorgraph.util.arrays import Flags, Floats, Ints, offsets, sums_at
from factorgraph.util.checks import FLAG
from factorgraph.util.labels import Name
from factorgraph.util.pandas_index import as_multi_index
from factorgraph.util.parallel import SLICE, cores, in_executor, in_threads
from factorgraph.util.progress import Progress

_TASKS = 16

Take = Callable[[slice, Any], object]
"""Receives some of the distinct rows, and their values."""


class Batch(Picklable):
    """Answers by row, worked out when asked. Make one with `Plan.infer_batch`.

    An impossible row has log Z of -inf, zero marginals and MAP states of -1, and adds nothing to
    the counts. It is marked in `impossible`, and the batch warns once.
    """

    def __init__(
        self,
        plan: Any,
        rows: ObservedRows,
        index: Any,
        executor: Executor | None,
        tables: RowTables = NO_TABLES,
    ) -> None:
        """`index` is that of the DataFrame that the rows came from, or None.

        The plan's graph has zeros in the place of the rows' own `tables`.
        """
        planner = planner_of(plan)
        self._plan, self._rows, self._index, self._executor = plan, rows, index, executor
        self._task = planner.task
        self._frozen, self._settings = self._task.graph, self._task.settings
        self._tables = tables
        # Equal rows are answered once. Marginals are kept for the distinct rows only.
        if tables.layout.size:
            self._distinct, self._firsts, self._places = rows, *[np.arange(len(rows))] * 2
            self._asker: RowsAsker = RowTablesAsker(planner, rows, tables)
        else:
            self._distinct, self._firsts, self._places = rows.distinct()
            self._asker = RowsAsker(planner, self._distinct)
        self._engine: str | None = None
        self._log_z: Floats | None = None
        self._flat: Floats | None = None
        self._singles: dict[int, Floats] = {}  # marginals that came without all the others
        self._impossible: Flags | None = None
        self._warned: set[str] = set()

    def _pickled_fields(self) -> tuple[Any, ...]:
        flat = None if self._flat is None else self._flat[:, self._places]
        answers = self._log_z, flat, self._warned
        tables = tuple(self._tables.layout), self._tables.values
        weights = self._rows.log_weights
        return self._plan, self._rows.matrix(), self._index, *answers, weights, tables

    def _set_pickled_fields(self, *fields: Any) -> None:
        plan, states, index, *answers, log_weights, own = fields
        graph = planner_of(plan).task.graph
        rows = ObservedRows.of(graph, states[:, : len(graph.sizes)], log_weights or {})
        tables = NO_TABLES if own is None else RowTables(Request(*own[0]), own[1])
        Batch.__init__(self, plan, rows, index, None, tables)
        if graph.is_steep:  # Its answers are found again, as an old pickle's may be rounded.
            return
        self._log_z, flat, self._warned = answers
        self._flat = None if flat is None else flat[:, self._firsts]

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Batch({len(self):,} rows, engine={self.engine!r})"

    @property
    def engine(self) -> str:
        """The engine that gave the latest answer, or would give the plan's query.

        Rows that go side by side take a junction tree, on any plan.
        """
        return self._engine or self._asker.tree_for(self._task.question)[1].name

    @property
    def impossible(self) -> Flags:
        """(rows,): True for each row whose evidence no state agrees with."""
        query = self._task.query
        if query is not None and query.is_local and self._log_z is None:
            if self._impossible is None and len(query.subjects):
                self._marginal(int(query.subjects[0]))
            if self._impossible is not None:
                return self._impossible.copy()
        return np.isneginf(self.log_z())

    def log_z(self) -> Floats:
        """(rows,): the log of the total weight that agrees with each row."""
        if self._log_z is None:
            self._log_z = self._run(*self._asker.tree_for(LOG_Z), lambda rows, values: None)
        return self._log_z.copy()

    def marginal(self, name: Name) -> Floats:
        """(rows, states): this variable's marginal, given each row."""
        return (
            self._marginal(self._frozen.variables.find(name)).take(self._places, 1, mode="clip").T
        )

    def marginals(self) -> dict[Name, Floats]:
        """Name -> (rows, states) for every variable."""
        frozen = self._frozen
        self._settings.check("all marginals", 0, self._bytes(frozen.offsets[-1]))
        if self._flat is None:
            self._flat = self._marginals(*self._asker.tree_for(all_marginals(frozen)))
        return {name: self.marginal(name) for name in frozen.variables.index}

    def to_pandas(self) -> Any:
        """The marginals as a DataFrame, with a column for each (variable, state).

        Its rows keep the index of the DataFrame that they came from.
        """
        import pandas as pd

        marginals = self.marginals()
        frozen = self._frozen
        labels = [label for v in frozen.visible for label in frozen.variables.states[v].labels]
        distinct = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        variable_codes = np.arange(len(marginals)).repeat(frozen.sizes[frozen.visible])
        state_codes = np.array([distinct[label] for label in labels], np.int64)
        columns = as_multi_index(
            [list(marginals), list(distinct)], [variable_codes, state_codes], ["variable", "state"]
        )
        values = np.hstack([np.empty((len(self), 0)), *marginals.values()])
        return pd.DataFrame(values, self._index, columns)

    def _bytes(self, states: int) -> float:
        return 16.0 * int(states) * len(self)

    def _marginal(self, v: int) -> Floats:
        """(states, distinct rows). The others that come with it are kept, if there is room."""
        frozen, alone = self._frozen, Question("marginals", np.array([v]))
        if self._flat is None and v not in self._singles:
            question, tree = self._asker.tree_for(alone)
            sizes = frozen.sizes[question.subjects]
            if self._bytes(sizes.sum()) > self._settings.memory_limit:
                return self._marginals(alone, tree)
            if question.is_narrow(frozen):
                found = np.split(self._marginals(question, tree), offsets(sizes)[1:-1])
                self._singles = dict(zip(question.subjects.tolist(), found, strict=True))
            else:
                self._flat = self._marginals(question, tree)
        return self._singles[v] if self._flat is None else self._flat[frozen.span(v)]

    def _marginals(self, question: Question, tree: Node) -> Floats:
        """(the states of a narrow question's subjects or else of all variables, distinct rows)."""
        frozen, subjects = self._frozen, question.subjects
        states, cells = frozen.offsets[-1], frozen.cells_of(subjects)
        if question.is_narrow(frozen):
            states, cells = frozen.sizes[subjects].sum(), slice(None)
        self._settings.check("a marginal", 0, self._bytes(states))
        flat = np.zeros((states, len(self._distinct)))
        self._run(question, tree, lambda rows, values: flat.__setitem__((cells, rows), values))
        return flat

    def map(self) -> Ints:
        """(rows, variables): the index of each variable's state in a most probable assignment."""
        visible = self._frozen.visible
        states = np.empty((len(self._distinct), len(visible)), np.int64)
        log_z = self._run(
            *self._asker.tree_for(MAP),
            lambda rows, found: np.copyto(states[rows], found[:, visible]),
        )
        states = states[self._places]
        states[log_z == -np.inf] = -1
        return states

    def expected_counts(
        self, factors: Selection | Iterable[Selection], *, by_row: bool = False
    ) -> Any:
        """d (the sum of the rows' log Z) / d log table, shaped like the tables given.

        With `by_row`, each row has its own, along one more axis in front.
        """
        FLAG.check(by_row=by_row)
        selected = select(self._frozen, factors)
        request, ones = selected.request, np.ones(len(self))
        if self._frozen.factors.kinds:
            self._settings.check("factor marginals", 0, 16.0 * request.size)
        if by_row:
            return selected.shaped(row_counts(self, request, ones, request.size).by_row)
        return selected.shaped(weighted_counts(self, request, ones))

    def with_log_tables(self, tables: Mapping[Selection, Any]) -> Batch:
        """The same rows on `plan.with_log_tables(tables)`, without reading them again.

        Such a table also replaces any that the rows had of their own.
        """
        plan, own = self._plan.with_log_tables(tables), self._tables
        if own.layout.size:
            given = [select(self._frozen, what).request.factors for what in tables]
            own = own.without(np.concatenate([own.layout.factors[:0], *given]))
        return Batch(plan, self._rows, self._index, self._executor, own)

    def _run(self, question: Question, tree: Node, take: Take) -> Floats:
        """Answer the distinct rows, a slice at a time. Returns each row's log Z, or NaN."""
        log_z = attempt(self._run_slices, question, tree, take)
        if isinstance(log_z, TooExpensive):
            raise with_plan(log_z, self._plan, question)
        log_z = log_z[self._places]
        if self._log_z is None and question.sums and not np.isnan(log_z).any():
            self._log_z = log_z
        self._impossible = log_z == -np.inf
        if len(impossible := self._impossible.nonzero()[0]):
            self._warn_of_impossible(impossible)
        return log_z

    def _warn_of_impossible(self, rows: Ints) -> None:
        self._warn(
            f"{len(rows):,} of {len(self):,} rows are impossible, "
            f"first the one at index {rows[0]}; see .impossible"
        )

    def _run_slices(self, question: Question, tree: Node, take: Take) -> Floats:
        slices, log_z = self._slices(tree), np.empty(len(self._distinct))
        tree.prepare()
        with Progress("rows", len(slices)) as progress:
            answers = self._answers(question._replace(row_numbers=self._firsts), tree, slices)
            for rows, answer in progress.each(zip(slices, answers, strict=True)):
                log_z[rows], self._engine = answer.log_z, answer.engine
                take(rows, answer.values)
                if not answer.converged:
                    self._warn(f"{answer.engine} did not converge on some rows")
        return log_z

    def _slices(self, tree: Node) -> list[slice]:
        """They depend on the plan and the number of rows alone, so threads change no bit."""
        count = len(self._distinct)
        at_once = next((n.batch_size for n in tree.walk() if isinstance(n, SideBySide)), 1)
        calls = -(-count // at_once)
        most_calls = SLICE // (min(tree.operations, SLICE) + self._settings.costs.row_overhead + 1)
        room = self._settings.memory_limit / (256 * max(self._frozen.offsets[-1], 1))
        size = max(1, int(min(-(-calls // _TASKS), most_calls, room // at_once))) * at_once
        return [slice(first, first + size) for first in range(0, count, size)]

    def _answers(self, question: Question, tree: Node, slices: list[slice]) -> Iterator[Answer]:
        def task(rows: slice) -> tuple[Question, Evidence]:
            return question.of_rows(rows), self._distinct[rows]

        settings, engine, answer = self._settings, tree.lead, partial(_answer, tree)
        if engine.uses_executor and settings.executor is not None:  # Its own tasks go there.
            yield from map(answer, map(task, slices))
        elif self._executor is not None or engine.fills_threads:
            yield from in_executor(answer, map(task, slices), self._executor)
        else:
            room = int(min(settings.memory_limit / max(tree.peak_bytes, 1), 1024))
            threads = max(1, min(settings.threads or cores(), room))
            for first in range(0, len(slices), 4 * threads):
                some = slices[first : first + 4 * threads]
                yield from in_threads(lambda rows: answer(task(rows)), some, threads)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)


def _answer(tree: Node, task: tuple[Question, Evidence]) -> Answer:
    return tree.answer(*task)


def weighted_counts(batch: Batch, request: Request, weights: Floats) -> Floats:
    """The batch's expected counts, with each row counted as often as its weight says."""
    return row_counts(batch, request, weights, 0).summed


def row_counts(batch: Batch, request: Request, weights: Floats, by_row: int) -> RowCounts:
    """The same, but that each row has the first `by_row` cells for itself, with no weight."""
    if by_row:
        batch._settings.check("counts by row", 0, batch._bytes(by_row))
    count = len(batch._distinct)
    each, total = np.empty((count, by_row)), np.zeros(request.size - by_row)

    def take(rows: slice, counts: RowCounts) -> None:
        each[rows] = counts.by_row
        total[:] += counts.summed

    question = COUNTS._replace(row_weights=sums_at(batch._places, weights, count), by_row=by_row)
    batch._run(*batch._asker.tree_for(question.counting(request)), take)
    return RowCounts(each if count == len(batch) else each[batch._places], total)
