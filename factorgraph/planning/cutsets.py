"""Choosing which variable to condition on next."""

from __future__ import annotations

import numpy as np

from factorgraph.planning.buckets import Buckets
from factorgraph.planning.elimination_orders import Strategy, find_order
from factorgraph.planning.problem import Problem


def cut_further(problem: Problem) -> tuple[int, Problem]:
    """The variable with the most table cells around it, and the problem with it sliced out.

    Fixing a variable repeats the work of every table that it is not in, so this one wastes least.
    """
    buckets = problem.buckets
    cells = np.minimum(buckets.rows.products(buckets.sizes), 1e300 / len(buckets.order))
    weight = np.bincount(buckets.rows.items, cells[buckets.rows.owners()], len(buckets.order))
    near_best = (weight >= 0.97 * weight.max()).nonzero()[0]
    fewest_states_first = np.lexsort((-weight[near_best], buckets.sizes[near_best]))
    variable = int(buckets.order[near_best[fewest_states_first[0]]])
    pruned = problem.pruned.slicing(np.array([variable]))
    order = buckets.order[buckets.order != variable]
    if problem.heuristic is not None:
        restarts = 8 if problem.heuristic == "auto" else 0
        fresh = find_order(pruned, Strategy(problem.heuristic, restarts))
        order = min(order, fresh, key=lambda each: Buckets(pruned, each).cells.sum())
    return variable, Problem(pruned, problem.settings, problem.heuristic, order)
