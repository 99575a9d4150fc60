"""The answers to many rows of evidence on one plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from factorgraph._pickling import Picklable
from factorgraph.errors import warn
from factorgraph.graph.lookup import Selection
from factorgraph.inference.batch_solvers import Answers, OneByOne, SideBySide
from factorgraph.inference.factor_selection import select
from factorgraph.inference.observed_rows import ObservedRows
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.labels import Name
from factorgraph.util.magnitudes import ROUNDING, is_huge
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
        self._rows, self._index = rows, index
        self._frozen, self._settings = plan._frozen, plan._solver.settings
        self._log_z: Floats | None = None
        self._flat: Floats | None = None
        self._warned: set[str] = set()

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._plan, self._rows.matrix(), self._index, self._log_z, self._flat, self._warned

    def _set_pickled_fields(self, *fields: Any) -> None:
        plan, states, index, *answers = fields
        Batch.__init__(self, plan, ObservedRows.of(plan._frozen, states), index, None)
        self._log_z, self._flat, self._warned = answers

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"Batch({len(self):,} rows, engine={self.engine!r})"

    @property
    def engine(self) -> str:
        """The engine that runs. Rows that go side by side take a junction tree, on any plan."""
        return self._solver.engine.name

    @property
    def impossible(self) -> Flags:
        """(rows,)."""
        return np.isneginf(self.log_z())

    def log_z(self) -> Floats:
        """(rows,)."""
        if self._log_z is None:
            self._log_z = self._run(self._solver.log_z, lambda rows, values: None)
        self._mind_rounding()
        return self._log_z.copy()

    def marginal(self, name: Name) -> Floats:
        """(rows, states)."""
        span = self._frozen.span(self._frozen.variables.find(name))
        if self._flat is None:
            if self._bytes(self._frozen.offsets[-1]) > self._settings.memory_limit:
                return self._marginals(span).T  # too many to keep: one variable to a run
            self._flat = self._marginals(slice(0, self._frozen.offsets[-1]))
        self._mind_rounding()
        return self._flat[span].copy().T

    def marginals(self) -> dict[Name, Floats]:
        """Name -> (rows, states) for every variable."""
        self._settings.check("all marginals", 0, self._bytes(self._frozen.offsets[-1]))
        return {name: self.marginal(name) for name in self._frozen.variables.index}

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

    def _marginals(self, span: slice) -> Floats:
        self._settings.check("a marginal", 0, self._bytes(span.stop - span.start))
        flat = np.empty((span.stop - span.start, len(self)))
        self._keep(
            self._run(
                self._solver.marginals, lambda rows, values: np.copyto(flat[:, rows], values[span])
            )
        )
        return flat

    def map(self) -> Ints:
        """(rows, variables): the index of each variable's state in a most probable assignment."""
        visible = self._frozen.visible
        states = np.empty((len(self), len(visible)), np.int64)
        self._run(self._solver.map, lambda rows, found: np.copyto(states[rows], found[:, visible]))
        return states

    def expected_counts(self, factors: Selection | Iterable[Selection]) -> Any:
        """d (the sum of the rows' log Z) / d log table, shaped like the tables given."""
        selected = select(self._frozen, factors)
        total = np.zeros(selected.request.size)
        query = partial(self._solver.expected_counts, request=selected.request)
        self._keep(self._run(query, lambda rows, values: np.add(total, values, out=total)))
        return selected.shaped(total)

    def with_log_tables(self, tables: Mapping[Selection, Any]) -> Batch:
        """The same rows on `plan.with_log_tables(tables)`, without reading them again."""
        return Batch(self._plan.with_log_tables(tables), self._rows, self._index, self._executor)

    @cached_property
    def _solver(self) -> OneByOne | SideBySide:
        """Side by side, rows share their tables, so none can have its steep ones masked."""
        precision = self._plan._precision
        engine = self._plan._solver.side_by_side
        if engine is None or precision.tall:
            return OneByOne(precision)
        together = SideBySide(engine)
        if len(precision.steep):
            log_z = (together.log_z(block).log_z for _, block in self._rows.blocks())
            if any(map(is_huge, log_z)):
                return OneByOne(precision)
        return together

    def _keep(self, log_z: Floats) -> None:
        if self._log_z is None:
            self._log_z = log_z

    def _run(
        self, query: Callable[[Ints], Answers], take: Callable[[slice, Any], object]
    ) -> Floats:
        """Answer the rows in parts, and hand each to `take` in order.

        The parts depend on the plan and the number of rows alone, so threads change no bit.
        """
        solver, count = self._solver, len(self)
        calls = -(-count // solver.rows_at_once)
        calls_per_part = max(
            1, min(-(-calls // _TASKS), int(SLICE // (solver.engine.operations + 1e5)))
        )
        room = self._settings.memory_limit / (256 * max(self._frozen.offsets[-1], 1))
        size = int(min(calls_per_part, max(room // solver.rows_at_once, 1))) * solver.rows_at_once
        parts = [slice(first, first + size) for first in range(0, count, size)]
        log_z = np.empty(count)
        with Progress("rows", len(parts)) as progress:
            for rows, answers in zip(parts, self._answers(query, parts), strict=True):
                log_z[rows] = answers.log_z
                take(rows, answers.values)
                if not answers.converged:
                    self._warn(f"{solver.engine.name} did not converge on some rows")
                if answers.rounds:
                    self._warned.add(ROUNDING)
                progress.advance()
        self._mind_rounding()
        if len(impossible := (log_z == -np.inf).nonzero()[0]):
            self._warn(
                f"{len(impossible):,} of {count:,} rows are impossible, "
                f"first the one at index {impossible[0]}; see .impossible"
            )
        return log_z

    def _answers(self, query: Callable[[Ints], Answers], parts: list[slice]) -> Iterator[Answers]:
        engine = self._solver.engine
        blocks = map(self._rows.__getitem__, parts)
        long_rows = engine.operations > SLICE  # they use threads inside
        if engine.uses_executor and engine.settings.executor is not None:
            yield from map(query, blocks)  # its own tasks go there, and nested tasks could deadlock
        elif self._executor is not None or long_rows:
            yield from in_executor(query, blocks, self._executor)
        else:
            room = int(min(engine.settings.memory_limit // max(engine.peak_bytes, 1), 1024))
            threads = max(1, min(engine.settings.threads or cores(), room))
            for first in range(0, len(parts), 4 * threads):
                some = parts[first : first + 4 * threads]
                yield from in_threads(lambda part: query(self._rows[part]), some, threads)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def _mind_rounding(self) -> None:
        if ROUNDING in self._warned:
            warn(ROUNDING)
