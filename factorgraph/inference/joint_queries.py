"""Queries that need a plan of their own: joints and marginal MAP."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from factorgraph.engines import auto
from factorgraph.engines.answers import Beliefs, Request
from factorgraph.engines.search.engine import Search
from factorgraph.errors import ModelError, TooExpensive
from factorgraph.graph.evidence import Evidence
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.helper_variables import with_determined
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.inference.solver import Solver
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.plan_sizes import schedule_bytes
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import pruned_by
from factorgraph.planning.settings import Settings
from factorgraph.util.arrays import Ints


def joint_cells(frozen: FrozenGraph, settings: Settings, variables: Ints) -> int:
    """The size of a table over these variables, which must keep to the limits."""
    what = f"a joint over {len(variables)} variables"
    cells: int = math.prod(frozen.sizes[variables].tolist())
    settings.check(what, 0, 48.0 * min(cells, 10**300))
    if len(variables) > MAX_SCOPE:
        raise ModelError(f"a table has at most {MAX_SCOPE} axes, so there can't be {what}")
    return cells


def joint(solver: Solver, evidence: Evidence, variables: Ints) -> Beliefs:
    """A factor of ones over the variables changes nothing, and its belief is their joint."""
    frozen, settings = solver.frozen, solver.engine.settings_beside()
    cells = joint_cells(frozen, settings, variables)
    solver.make_room("joint")
    store = frozen.factors.copy()
    store.add(variables.tolist(), np.zeros(cells))
    wider = frozen.like(store)
    problem = Problem(pruned_by(wider, evidence), settings)
    engine = auto.choose("auto", problem)
    if engine.excess() and isinstance(solver.engine, Search):
        engine = Search(problem, solver.engine.patience)
    request = Request(np.array([len(store) - 1]), np.zeros(1, np.int64), cells)
    return solver.beside(engine).expected_counts(evidence, request)


def marginal_map(
    solver: Solver, evidence: Evidence, variables: Ints, determined: Ints | None = None
) -> tuple[float, Ints]:
    """Eliminate the others first, by sums, and then these, by maxima."""
    frozen, settings = solver.frozen, solver.engine.settings_beside()
    solver.make_room("marginal_map")
    pruned = pruned_by(frozen, evidence).arc_consistent()
    late = np.zeros(len(frozen.sizes), bool)
    late[variables if determined is None else determined] = True
    late = with_determined(frozen.factors, late, ~pruned.free)
    problem = Problem(pruned, settings, None)
    problem.check_room(schedule_bytes(pruned))
    problem.order = find_order(pruned, Strategy(), late)
    engine = auto.general("marginal_map")(problem)
    if engine.excess():
        # The joint can be had by conditioning, where these tables don't fit.
        with contextlib.suppress(TooExpensive, ModelError):
            return _from_joint(solver, evidence, variables)
    settings.check("this marginal MAP", engine.effort, engine.peak_bytes, engine.plan_bytes)
    return engine.marginal_map(evidence, int((late & pruned.free).sum()))


def _from_joint(solver: Solver, evidence: Evidence, variables: Ints) -> tuple[float, Ints]:
    log_z, table, _ = joint(solver, evidence, variables)
    states = np.zeros_like(evidence.states)
    states[variables] = np.unravel_index(table.argmax(), solver.frozen.sizes[variables])
    return (log_z + math.log(table.max()) if log_z > -np.inf else log_z), states
