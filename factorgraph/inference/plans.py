"""Plans: the work of choosing how to infer, done once for many queries."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import cached_property
from typing import Any

import numpy as np

from factorgraph.display.html import plan_html
from factorgraph.engines.auto import choose, fits
from factorgraph.engines.base import Engine
from factorgraph.engines.exact.conditioning import Conditioning
from factorgraph.engines.exact.elimination import Elimination
from factorgraph.engines.families.junction_tree import Junction
from factorgraph.errors import EvidenceError, ModelError, TooExpensive
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.evidence import NO_WEIGHTS, Case, as_evidence
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.frozen_graph import Model
from factorgraph.graph.helper_variables import order_with_helpers
from factorgraph.graph.lookup import Selection
from factorgraph.inference.batch import Batch
from factorgraph.inference.batch_solvers import Laned, RowByRow, laned
from factorgraph.inference.evidence_rows import read_rows
from factorgraph.inference.factor_selection import with_log_tables
from factorgraph.inference.posterior import Posterior
from factorgraph.planning.problem import Outline
from factorgraph.planning.pruning import Structure, allowed_states
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.checks import listing
from factorgraph.util.formatting import columns, show_bytes, show_count
from factorgraph.util.labels import Label, Name


def planned(
    model: Model,
    engine: str,
    sliced: Flags,
    case: Case | None,
    order: str | Ints,
    settings: Settings,
) -> Plan:
    """A plan that is ready to run. Given a case, it holds for that evidence and any more."""
    outline = Outline(Structure(model, allowed_states(model, case), sliced), settings, order)
    if not isinstance(order, str):
        listed = np.zeros(len(sliced), bool)
        listed[order] = True
        missing = (outline.structure.free & ~listed).nonzero()[0]
        if model.named(missing):
            raise ModelError(f"the order leaves out {listing(model.named(missing))}")
        outline.order = order_with_helpers(model.factors, len(sliced), order)
    return Plan(ready(choose(engine, outline)), engine, order, case)


def ready(engine: Engine) -> Engine:
    """Load an engine's numbers, if it keeps to the limits."""
    excess = engine.settings.excess(engine.effort, engine.peak_bytes)
    if excess:
        advice = (
            "observe more variables, search longer for an order (restarts=), raise the limit, "
            "or approximate with engine='loopy'"
        )
        if engine.effort <= engine.settings.work_limit and engine.name != "conditioning":
            advice = "use engine='auto' or 'conditioning', or raise the limit"
        raise TooExpensive(
            f"{engine.name} at width {engine.width} would need {excess}; {advice}",
            Plan(engine, engine.name, "auto"),
        )
    engine.load(engine.model)
    return engine


class Plan:
    """How inference will run, and what it will cost. Make one with `factorgraph.plan`."""

    def __init__(
        self, engine: Engine, asked: str, order: str | Ints, assumed: Case | None = None
    ) -> None:
        self._engine, self._asked, self._asked_order = engine, asked, order
        self._model, self._settings = engine.model, engine.settings
        self._sliced = engine.outline.structure.sliced.nonzero()[0]
        self._fits, self._assumed = fits(engine), assumed
        self._laned: list[Junction | None] = []  # made when needed; `with_log_tables` shares it

    @property
    def engine(self) -> str:
        return self._engine.name

    @property
    def exact(self) -> bool:
        return self._engine.exact

    @property
    def graph(self) -> FactorGraph:
        """The graph as it was when planned. Editing it changes no plan."""
        return FactorGraph._thaw(self._model)

    @property
    def observed(self) -> list[Name]:
        """The variables that every call must observe."""
        return list(self._model.named(self._sliced))

    @property
    def order(self) -> list[Name]:
        """The variables in the order of elimination. Those that have one state left come first."""
        structure = self._engine.outline.structure
        fixed = (~structure.free & ~structure.sliced).nonzero()[0]
        return list(self._model.named(np.append(fixed, self._engine.order)))

    @property
    def cliques(self) -> list[tuple[Name, ...]]:
        """The sets of variables that the engine works on at once."""
        rows = self._engine.cliques()
        return [self._model.named(rows.row(r)) for r in range(rows.size)]

    @property
    def clique_cells(self) -> list[int]:
        """The size of each clique's table, without the states that were pruned."""
        cells = self._engine.cliques().products(self._engine.outline.structure.sizes)
        return [int(count) for count in np.minimum(cells, 1e300)]

    @property
    def clique_edges(self) -> list[tuple[int, int]]:
        """The junction tree: (child, parent) pairs of indices into `cliques`."""
        return [(child, parent) for child, parent in self._engine.clique_edges().tolist()]

    @property
    def cutset(self) -> list[Name]:
        """The variables that "conditioning" fixes in turn."""
        engine = self._engine
        return list(self._model.named(engine.cutset)) if isinstance(engine, Conditioning) else []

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
        case = as_evidence(self._model, evidence, likelihoods)
        self._check(*case)
        return Posterior(self, case)

    def infer_batch(
        self, rows: Any, *, columns: Iterable[Name] | None = None, executor: Executor | None = None
    ) -> Batch:
        """Many cases at once: a list of evidence dicts, or a DataFrame with a column per variable.

        None or NaN means unobserved. `columns` picks the columns to read, to skip an id, say.
        """
        Settings.of(executor=executor)
        states = read_rows(self._model, rows, columns)
        self._check(states)
        return Batch(self, states, executor or self._settings.executor)

    def with_log_tables(self, tables: Mapping[Selection, Any]) -> Plan:
        """The same plan with new log tables for some factors or groups, in the same shapes."""
        old, structure = self._model, self._engine.outline.structure
        model = with_log_tables(old, tables)
        same_ties = np.array_equal(model.starts, old.starts)
        if (
            self._fits
            and same_ties
            and (structure.alive.all() or (model.values[old.values == -np.inf] == -np.inf).all())
        ):
            twin = Plan(
                self._engine.with_model(model), self._asked, self._asked_order, self._assumed
            )
            twin._laned = self._laned
            return twin
        return planned(
            model, self._asked, structure.sliced, self._assumed, self._asked_order, self._settings
        )

    def _check(self, states: Ints, log_weights: Floats = NO_WEIGHTS) -> None:
        """Refuse a case, or rows of them, that this plan can't run."""
        if not self._fits:
            ready(copy.copy(self._engine))
        if self._assumed is not None and not self._assumed.is_implied_by(states, log_weights):
            raise EvidenceError(
                "this plan came from infer, which pruned it for its own evidence; give that "
                "evidence too, or make a reusable plan with factorgraph.plan"
            )
        if len(self._sliced) and states.take(self._sliced, axis=-1).min(initial=0) < 0:
            rows = np.atleast_2d(states)[:, self._sliced] < 0
            row = int(rows.any(axis=1).argmax())
            missing, where = (
                self._model.named(self._sliced[rows[row]]),
                f"row {row}" if states.ndim > 1 else "the evidence",
            )
            raise EvidenceError(
                f"this plan was made with {listing(missing)} observed, but {where} has no state "
                "for that"
            )

    @cached_property
    def _ranker(self) -> Engine:
        """The engine for `top_k` and `sample`: elimination in this plan's order, cut to fit."""
        if self._engine.ranks:
            return self._engine
        outline = Outline(self._structure(), self._settings, self._engine.order)
        engine: Engine = Elimination(outline)
        return ready(engine if fits(engine) else Conditioning(outline, Elimination))

    def _counts(self, case: Case, request: Request) -> Beliefs:
        """Factor beliefs take more room than marginals, so they may need a longer cutset."""
        try:
            return self._engine.counts(case, request)
        except TooExpensive:
            return self._counter.counts(case, request)

    @cached_property
    def _counter(self) -> Engine:
        outline = Outline(self._structure(), self._settings, self._engine.order)
        return ready(Conditioning(outline, for_counts=True))

    @cached_property
    def _batcher(self) -> RowByRow | Laned:
        if not self._laned:
            self._laned.append(laned(self._engine, self._structure()))
        engine = self._laned[0]
        if engine is None:
            return RowByRow(self._engine, self._counts)
        return Laned(engine if engine.model is self._model else engine.with_model(self._model))

    def _structure(self) -> Structure:
        """The planned structure, on this plan's own numbers."""
        structure = copy.copy(self._engine.outline.structure)
        structure.model = self._model
        return structure

    def _rows(self) -> list[list[str]]:
        engine, model = self._engine, self._model
        cliques = engine.cliques()
        largest = cliques.products(engine.outline.structure.sizes).max(initial=1)
        observed = len(self._sliced) if self._assumed is None else (self._assumed.states >= 0).sum()
        rows = [
            ["engine", self.engine + ("" if self.exact else " (approximate)")],
            [
                "variables",
                f"{len(model.variables.index):,} ({observed:,} observed, "
                f"{len(model.named(engine.order)):,} left to infer)",
            ],
            ["width", str(self.width)],
            ["cliques", f"{cliques.size:,} (the largest has {show_count(largest)} cells)"],
            ["operations", show_count(engine.operations)],
            ["peak memory", show_bytes(engine.peak_bytes)],
        ]
        if isinstance(engine, Conditioning):
            rows.insert(
                2, ["cutset", f"{listing(self.cutset)} ({show_count(engine.slices)} slices)"]
            )
        return rows

    def _repr_html_(self) -> str:
        return plan_html(self)

    def __str__(self) -> str:
        return columns(self._rows())

    def __repr__(self) -> str:
        return (
            f"Plan(engine={self.engine!r}, width={self.width}, "
            f"operations={show_count(self.operations)}, peak={show_bytes(self.peak_bytes)})"
        )
