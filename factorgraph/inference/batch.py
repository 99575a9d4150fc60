"""The answers to many rows of evidence on one plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from factorgraph._pickling import Picklable
from factorgraph.engines.answers import Request
from factorgraph.errors import TooExpensive, warn
from factorgraph.graph.lookup import Selection
from factorgraph.inference.batch_routes import BatchRoutes
from factorgraph.inference.batch_solvers import Answers, RowSolver
from factorgraph.inference.factor_selection import select
from factorgraph.inference.listed_counts import dense_counts
from factorgraph.inference.posterior import Posterior
from factorgraph.inference.rows.observed import ObservedRows
from factorgraph.planning.forms import Needs, keeps_maxima
from factorgraph.planning.question import LOG_Z, MAP, Question
from factorgraph.util.arrays import Flags, Floats, Ints, offsets, sums_at
from factorgraph.util.labels import Name
from factorgraph.util.magnitudes import ROUNDING
from factorgraph.util.pandas_index import as_multi_index
from factorgraph.util.parallel import SLICE, cores, in_executor, in_threads
from factorgraph.util.progress import Progress

if TYPE_CHECKING:
    from factorgraph.inference.plans import Plan

_TASKS = 16


class Batch(Picklable):
    """Answers by row, worked out when asked. Make one with `Plan.infer_batch`.

    An impossible row has log Z of -inf, zero marginals and MAP states of -1, and adds nothing to
    the counts. It is marked in `impossible`, and the batch warns once.
    """

    def __init__(
        self, plan: Plan, rows: ObservedRows, index: Any, executor: Executor | None
    ) -> None:
        """`index` is that of the DataFrame that the rows came from, or None."""
        self._plan, self._executor = plan, executor
        self._rows, self._index = rows.on(plan._frozen), index
        self._frozen, self._settings = plan._frozen, plan._settings
        # Equal rows are answered once. Marginals are kept for the distinct rows only.
        self._distinct, self._firsts, self._places = self._rows.distinct()
        self._routes = BatchRoutes(plan._router, self._distinct)
        self._log_z: Floats | None = None
        self._flat: Floats | None = None
        self._singles: dict[int, Floats] = {}  # marginals that came without all the others
        self._impossible: Flags | None = None
        self._warned: set[str] = set()

    def _pickled_fields(self) -> tuple[Any, ...]:
        flat = None if self._flat is None else self._flat[:, self._places]
        answers = self._log_z, flat, self._warned
        return self._plan, self._rows.matrix(), self._index, *answers, self._rows.log_weights

    def _set_pickled_fields(self, *fields: Any) -> None:
        plan, states, index, *answers, log_weights = fields
        Batch.__init__(
            self, plan, ObservedRows.of(plan._frozen, states, log_weights or {}), index, None
        )
        self._log_z, flat, self._warned = answers
        self._flat = None if flat is None else flat[:, self._firsts]

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Batch({len(self):,} rows, engine={self.engine!r})"

    @property
    def engine(self) -> str:
        """The engine that runs. Rows that go side by side take a junction tree, on any plan."""
        return self._routes.solver(self._query)[0].engine.name

    @property
    def impossible(self) -> Flags:
        """(rows,): True for each row whose evidence no state agrees with."""
        if self._query.is_local and self._plan._asked.query and self._log_z is None:
            if self._impossible is None:
                self._marginal(int(self._query.subjects[0]))
            if self._impossible is not None:
                return self._impossible.copy()
        return np.isneginf(self.log_z())

    def log_z(self) -> Floats:
        """(rows,): the log of the total weight that agrees with each row."""
        if self._log_z is None:
            solver, _ = self._routes.solver(LOG_Z)
            self._log_z = self._run(solver, solver.log_z, lambda rows, values: None)
        self._mind_rounding()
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
            solver, _ = self._routes.solver(Question.about_all("marginals", frozen))
            self._flat = self._marginals(solver, None)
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

    @property
    def _query(self) -> Question:
        return self._plan._asked.query or Question.about_all("marginals", self._frozen)

    def _marginal(self, v: int) -> Floats:
        """(states, distinct rows). The others that come with it are kept, if there is room."""
        frozen = self._frozen
        if self._flat is None and v not in self._singles:
            solver, subjects = self._routes.solver(Question("marginals", np.array([v])))
            if self._bytes(frozen.sizes[subjects].sum()) > self._settings.memory_limit:
                return self._marginals(solver, np.array([v]))
            if len(subjects) == len(frozen.visible):
                self._flat = self._marginals(solver, None)
            else:
                ends = offsets(frozen.sizes[subjects])[1:-1]
                found = np.split(self._marginals(solver, subjects), ends)
                self._singles = dict(zip(subjects.tolist(), found, strict=True))
        self._mind_rounding()
        return self._singles[v] if self._flat is None else self._flat[frozen.span(v)]

    def _marginals(self, solver: RowSolver, variables: Ints | None) -> Floats:
        """(the states of these variables or else of all, distinct rows)."""
        states = len(self._frozen.spans(variables))
        self._settings.check("a marginal", 0, self._bytes(states))
        flat = np.empty((states, len(self._distinct)))
        query = partial(solver.marginals, variables=variables)
        self._keep(self._run(solver, query, lambda rows, values: np.copyto(flat[:, rows], values)))
        return flat

    def map(self) -> Ints:
        """(rows, variables): the index of each variable's state in a most probable assignment."""
        if self._frozen.factors.soft and not keeps_maxima(self._frozen, self._rows.common().states):
            try:
                return self._in_another_form(Needs(maxima=True)).map()
            except TooExpensive:
                return self._map_row_by_row()
        visible = self._frozen.visible
        states = np.empty((len(self._distinct), len(visible)), np.int64)
        solver, _ = self._routes.solver(MAP)
        self._run(
            solver, solver.map, lambda rows, found: np.copyto(states[rows], found[:, visible])
        )
        return states[self._places]

    def _map_row_by_row(self) -> Ints:
        """Each row's own evidence may leave the gates small enough, or let bounds settle it."""
        visible = self._frozen.visible
        states = np.full((len(self), len(visible)), -1)
        with Progress("rows", len(self)) as progress:
            for row in progress.each((~self.impossible).nonzero()[0].tolist()):
                (evidence,) = self._rows[row : row + 1].rows()
                states[row] = Posterior(self._plan, evidence).map()._states[visible]
        return states

    def expected_counts(self, factors: Selection | Iterable[Selection]) -> Any:
        """d (the sum of the rows' log Z) / d log table, shaped like the tables given."""
        selected, batch = select(self._frozen.source, factors), self
        if self._frozen.lowered_from is not None:
            self._settings.check("factor marginals", 0, 16.0 * selected.request.size)
        if tables := self._frozen.indirect_among(selected.request.factors):
            batch = self._in_another_form(Needs(tables=tables))
        return selected.shaped(dense_counts(batch._frozen, selected.request, batch._counts))

    def _counts(self, request: Request, weights: Floats | None = None) -> Floats:
        """Each row counts once, or as often as its weight says."""
        total = np.zeros(request.size)
        times = sums_at(
            self._places, np.ones(len(self)) if weights is None else weights, len(self._distinct)
        )
        solver, _ = self._routes.solver(Question("expected_counts", request.factors))
        query = partial(solver.expected_counts, request=request)
        log_z = self._run(
            solver,
            query,
            lambda rows, values: np.add(total, values, out=total),
            lambda rows: (self._distinct[rows], times[rows]),
        )
        self._keep(log_z)
        return total

    def _in_another_form(self, needs: Needs) -> Batch:
        """The same rows, which warn of each thing once between them."""
        plan = self._plan._in_another_form(needs, self._rows.common())
        other = Batch(plan, self._rows, self._index, self._executor)
        other._warned = self._warned
        return other

    def with_log_tables(self, tables: Mapping[Selection, Any]) -> Batch:
        """The same rows on `plan.with_log_tables(tables)`, without reading them again."""
        return Batch(self._plan.with_log_tables(tables), self._rows, self._index, self._executor)

    def _keep(self, log_z: Floats) -> None:
        if self._log_z is None and not np.isnan(log_z).any():
            self._log_z = log_z

    def _run(
        self,
        solver: RowSolver,
        query: Callable[[Any], Answers],
        take: Callable[[slice, Any], object],
        block: Callable[[slice], Any] | None = None,
    ) -> Floats:
        """Answer the distinct rows in parts, and hand each to `take` in order. Returns all log Z.

        `block` makes what the query takes for a part, which by default is its evidence.
        The parts depend on the plan and the number of rows alone, so threads change no bit.
        """
        count = len(self._distinct)
        calls = -(-count // solver.rows_at_once)
        calls_per_part = max(
            1, min(-(-calls // _TASKS), int(SLICE // (solver.engine.operations + 1e5)))
        )
        room = self._settings.memory_limit / (256 * max(self._frozen.offsets[-1], 1))
        size = int(min(calls_per_part, max(room // solver.rows_at_once, 1))) * solver.rows_at_once
        parts = [slice(first, first + size) for first in range(0, count, size)]
        log_z = np.empty(count)
        with Progress("rows", len(parts)) as progress:
            answered = self._answers(solver, query, block or self._distinct.__getitem__, parts)
            for rows, answers in zip(parts, answered, strict=True):
                log_z[rows] = answers.log_z
                take(rows, answers.values)
                if not answers.converged:
                    self._warn(f"{solver.engine.name} did not converge on some rows")
                if answers.rounds:
                    self._warned.add(ROUNDING)
                progress.advance()
        self._mind_rounding()
        log_z = log_z[self._places]
        self._impossible = log_z == -np.inf
        if len(impossible := self._impossible.nonzero()[0]):
            self._warn(
                f"{len(impossible):,} of {len(self):,} rows are impossible, "
                f"first the one at index {impossible[0]}; see .impossible"
            )
        return log_z

    def _answers(
        self,
        solver: RowSolver,
        query: Callable[[Any], Answers],
        block: Callable[[slice], Any],
        parts: list[slice],
    ) -> Iterator[Answers]:
        engine = solver.engine
        blocks = map(block, parts)
        if engine.uses_executor and engine.settings.executor is not None:
            yield from map(query, blocks)  # its own tasks go there, and nested tasks could deadlock
        elif self._executor is not None or engine.fills_threads:
            yield from in_executor(query, blocks, self._executor)
        else:
            room = int(min(engine.settings.memory_limit // max(engine.peak_bytes, 1), 1024))
            threads = max(1, min(engine.settings.threads or cores(), room))
            for first in range(0, len(parts), 4 * threads):
                some = parts[first : first + 4 * threads]
                yield from in_threads(lambda part: query(block(part)), some, threads)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def _mind_rounding(self) -> None:
        if ROUNDING in self._warned:
            warn(ROUNDING)
