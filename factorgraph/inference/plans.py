"""Plans: the work of choosing how to infer, done once for many queries."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from factorgraph._pickling import Picklable
from factorgraph.display.html import plan_html
from factorgraph.display.plans import plan_lines
from factorgraph.engines.auto import choose
from factorgraph.engines.catalogue import engine_named
from factorgraph.errors import EvidenceError, ModelError, TooExpensive
from factorgraph.graph.evidence import NO_WEIGHTS, Evidence, as_evidence
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import order_with_helpers
from factorgraph.graph.lookup import Selection
from factorgraph.inference.batch import Batch
from factorgraph.inference.evidence_rows import read_rows
from factorgraph.inference.factor_selection import with_log_tables
from factorgraph.inference.posterior import Posterior
from factorgraph.inference.precision import Precision
from factorgraph.inference.solver import Solver
from factorgraph.planning.plan_sizes import graph_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph, pruned_by
from factorgraph.planning.settings import RULES, Settings
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.checks import check_options, listing
from factorgraph.util.formatting import columns, show_bytes, show_count
from factorgraph.util.labels import Label, Name


class Asked(NamedTuple):
    """What the user asked for, which new tables may need to have planned again."""

    engine: str
    order: str | Ints
    assumed: Evidence | None  # a plan that `infer` made holds for this evidence and any more


def planned(frozen: FrozenGraph, asked: Asked, sliced: Flags, settings: Settings) -> Plan:
    """A plan that is ready to run."""
    settings.check("this graph", 0, 0, graph_bytes(frozen))
    pruned = pruned_by(frozen, asked.assumed, sliced)
    if isinstance(asked.order, str):
        problem = Problem(pruned, settings, asked.order)
    else:
        problem = Problem(pruned, settings, None, _completed(pruned, asked.order))
    return Plan(Solver(choose(asked.engine, problem), frozen, _refused).checked(), asked)


def _completed(pruned: PrunedGraph, order: Ints) -> Ints:
    """A user's order, with the helpers of constraints put in."""
    frozen = pruned.frozen
    missing = pruned.free.copy()
    missing[order] = False
    if names := frozen.named(missing.nonzero()[0]):
        raise ModelError(f"the order leaves out {listing(names)}")
    return order_with_helpers(frozen.factors, len(missing), order)


def _refused(solver: Solver) -> Plan:
    return Plan(solver, Asked(solver.engine.name, "auto", None))


class Plan(Picklable):
    """How inference will run, and what it will cost. Make one with `factorgraph.plan`."""

    def __init__(self, solver: Solver, asked: Asked) -> None:
        self._solver, self._asked = solver, asked
        self._engine, self._frozen = solver.engine, solver.frozen
        self._pruned = solver.engine.problem.pruned
        self._sliced = self._pruned.sliced.nonzero()[0]

    @property
    def engine(self) -> str:
        return self._engine.name

    @property
    def exact(self) -> bool:
        return self._engine.exact

    @property
    def graph(self) -> FactorGraph:
        """The graph as it was when planned. Editing it changes no plan."""
        return FactorGraph._thaw(self._frozen)

    @property
    def observed(self) -> list[Name]:
        """The variables that every call must observe."""
        return list(self._frozen.named(self._sliced))

    @property
    def order(self) -> list[Name]:
        """The variables in the order of elimination. Those that have one state left come first."""
        fixed = (~self._pruned.free & ~self._pruned.sliced).nonzero()[0]
        return list(self._frozen.named(np.append(fixed, self._engine.order)))

    @property
    def cliques(self) -> list[tuple[Name, ...]]:
        """The sets of variables that the engine works on at once."""
        rows = self._engine.cliques()
        return [self._frozen.named(rows.row(r)) for r in range(rows.size)]

    @property
    def clique_cells(self) -> list[int]:
        """The size of each clique's table, without the states that were pruned."""
        cells = self._engine.cliques().products(self._pruned.sizes)
        return [int(count) for count in np.minimum(cells, 1e300)]

    @property
    def clique_edges(self) -> list[tuple[int, int]]:
        """The junction tree: (child, parent) pairs of indices into `cliques`."""
        return [(child, parent) for child, parent in self._engine.clique_edges().tolist()]

    @property
    def cutset(self) -> list[Name]:
        """The variables that "conditioning" fixes in turn."""
        return list(self._frozen.named(self._engine.cutset()))

    @property
    def width(self) -> int:
        """The number of variables in the largest clique, less one."""
        return self._engine.width

    @property
    def operations(self) -> int:
        """The table cells read and written for log Z and all marginals."""
        return int(min(self._engine.operations, 1e300))

    @property
    def peak_bytes(self) -> int:
        """A bound on the working memory of `log_z`, `marginals` and `map`."""
        return int(min(self._engine.peak_bytes, 1e300))

    def infer(
        self,
        evidence: Mapping[Any, Label] | None = None,
        *,
        likelihoods: Mapping[Any, Any] | None = None,
    ) -> Posterior:
        """The distribution given this evidence, with no planning repeated."""
        given = as_evidence(self._frozen, evidence, likelihoods)
        self._check(*given)
        return Posterior(self, given)

    def infer_batch(
        self, rows: Any, *, columns: Iterable[Name] | None = None, executor: Executor | None = None
    ) -> Batch:
        """Many cases at once: a list of evidence dicts, or a DataFrame with a column per variable.

        None or NaN means unobserved. `columns` picks the columns to read, to skip an id, say.
        """
        check_options({"executor": executor}, RULES)
        self._solver.checked()
        observed = read_rows(self._frozen, rows, columns)
        if self._asked.assumed is not None or len(self._sliced):
            for first, block in observed.blocks():
                self._check(block, first_row=first)
        index = rows.index if hasattr(rows, "columns") and hasattr(rows, "index") else None
        return Batch(self, observed, index, executor or self._solver.settings.executor)

    def with_log_tables(self, tables: Mapping[Selection, Any]) -> Plan:
        """The same plan with new log tables for some factors or groups, in the same shapes."""
        frozen = with_log_tables(self._frozen, tables)
        if self._holds_for(frozen):
            return Plan(self._solver.with_graph(frozen), self._asked)
        return planned(frozen, self._asked, self._pruned.sliced, self._solver.settings)

    @cached_property
    def _precision(self) -> Precision:
        return Precision(self._solver)

    def _holds_for(self, new: FrozenGraph) -> bool:
        """Whether a graph with other numbers keeps the ties, and any zeros that pruning used."""
        old = self._frozen
        if self._solver.refusal or not np.array_equal(new.starts, old.starts):
            return False
        return bool(
            self._pruned.alive.all() or (new.values[old.values == -np.inf] == -np.inf).all()
        )

    def _check(self, states: Ints, log_weights: Floats = NO_WEIGHTS, first_row: int = 0) -> None:
        """Refuse evidence, or rows of it, that this plan can't run."""
        self._solver.checked()
        assumed = self._asked.assumed
        if assumed is not None and not assumed.is_implied_by(states, log_weights):
            raise EvidenceError(
                "this plan came from infer, which pruned it for its own evidence; give that "
                "evidence too, or make a reusable plan with factorgraph.plan"
            )
        if len(self._sliced) and states.take(self._sliced, axis=-1).min(initial=0) < 0:
            unobserved = np.atleast_2d(states)[:, self._sliced] < 0
            row = int(unobserved.any(axis=1).argmax())
            missing = self._frozen.named(self._sliced[unobserved[row]])
            where = f"row {first_row + row}" if states.ndim > 1 else "the evidence"
            raise EvidenceError(
                f"this plan was made with {listing(missing)} observed, but {where} has no state "
                "for that"
            )

    def _pickled_fields(self) -> tuple[Any, ...]:
        """What was asked, and what planning chose, so that loading repeats no search."""
        engine, order, assumed = self._asked
        asked = engine, order, None if assumed is None else tuple(assumed)
        problem = self._engine.problem
        pruning = self._pruned.alive, self._pruned.sliced
        chosen = self.engine, *pruning, problem.heuristic, problem.order
        return self._frozen, self._solver.settings.options(), *asked, *chosen

    def _set_pickled_fields(self, *fields: Any) -> None:
        frozen, options, asked_engine, asked_order, assumed, *chosen = fields
        name, alive, sliced, heuristic, order = chosen
        asked = Asked(asked_engine, asked_order, None if assumed is None else Evidence(*assumed))
        pruned, settings = PrunedGraph(frozen, alive, sliced), Settings.of(options)

        def solver(settings: Settings) -> Solver:
            engine = engine_named(name)(Problem(pruned, settings, heuristic, order))
            return Solver(engine, frozen, _refused)

        try:
            loaded = solver(settings).checked()
        except TooExpensive:  # it may come from a release that didn't count the plan's own memory
            loaded = solver(dataclasses.replace(settings, held=-np.inf))
        Plan.__init__(self, loaded, asked)

    def __copy__(self) -> Plan:
        """Without planning again."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def _repr_html_(self) -> str:
        return plan_html(self)

    def __str__(self) -> str:
        return columns(plan_lines(self))

    def __repr__(self) -> str:
        return (
            f"Plan(engine={self.engine!r}, width={self.width}, "
            f"operations={show_count(self.operations)}, peak={show_bytes(self.peak_bytes)})"
        )
