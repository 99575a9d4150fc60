"""Queries that need a plan of their own: joints and marginal MAP."""

from __future__ import annotations

import math

import numpy as np

from factorgraph.engines.auto import fits
from factorgraph.engines.exact.elimination import Elimination
from factorgraph.errors import ModelError, TooExpensive
from factorgraph.execution.requests import Beliefs, Request
from factorgraph.graph.evidence import Case
from factorgraph.graph.frozen_graph import Model
from factorgraph.graph.helper_variables import with_determined
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.inference.plans import Plan, planned
from factorgraph.planning.elimination_orders import Strategy, find_order
from factorgraph.planning.problem import Outline
from factorgraph.planning.pruning import Structure, allowed_states
from factorgraph.util.arrays import Ints


def plan_for(plan: Plan, model: Model, case: Case) -> Plan:
    return planned(model, "auto", np.zeros(len(model.sizes), bool), case, "auto", plan._settings)


def joint(plan: Plan, case: Case, variables: Ints) -> Beliefs:
    """A factor of ones over the variables changes nothing, and its belief is their joint."""
    model, what = plan._model, f"a joint over {len(variables)} variables"
    cells = math.prod(model.sizes[variables].tolist())
    plan._settings.check(what, 0, 48.0 * min(cells, 10**300))
    if len(variables) > MAX_SCOPE:
        raise ModelError(f"a table has at most {MAX_SCOPE} axes, so there can't be {what}")
    store = model.factors.copy()
    store.add(variables.tolist(), np.zeros(cells))
    wider = plan_for(plan, Model(model.variables, store, model.attrs), case)
    return wider._counts(case, Request(np.array([len(store) - 1]), np.zeros(1, np.int64), cells))


def marginal_map(plan: Plan, case: Case, variables: Ints) -> tuple[float, Ints]:
    """Eliminate the others first, by sums, and then these, by maxima."""
    model, late = plan._model, np.zeros(len(case.states), bool)
    structure = Structure(model, allowed_states(model, case), late.copy()).pruned()
    late[variables] = True
    late = with_determined(model.factors, late, ~structure.free)
    engine = Elimination(
        Outline(structure, plan._settings, find_order(structure, Strategy(), late))
    )
    if not fits(engine):
        try:  # the joint can be had by conditioning, where these tables don't fit
            return _from_joint(plan, case, variables)
        except (TooExpensive, ModelError):
            pass
    plan._settings.check("this marginal MAP", engine.effort, engine.peak_bytes)
    engine.load(model)
    return engine.best_of_last(case, int((late & structure.free).sum()))


def _from_joint(plan: Plan, case: Case, variables: Ints) -> tuple[float, Ints]:
    log_z, table, _ = joint(plan, case, variables)
    states = np.zeros_like(case.states)
    states[variables] = np.unravel_index(table.argmax(), plan._model.sizes[variables])
    return (log_z + math.log(table.max()) if log_z > -np.inf else log_z), states
