"""Choosing which variables to condition on next.

The choice is greedy, and the order is improved again after each cut, so that it comes to suit the
cutset. For tensor networks this is dynamic slicing: Huang et al. (2020), Classical Simulation of
Quantum Supremacy Circuits.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.orders.refinement import Allowance, may_refine, refined
from factorgraph.planning.problem import Problem
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.util.arrays import Floats, Ints

_LARGE = 5000  # variables and couplings; past this, ordering again after each cut takes too long
_RESTARTS = 8
_PART = 0.25  # of what the slices are worth, for the search after one cut
_CHEAP_CUTS, _MOST_REPEATED = 4, 0.5  # how many are tried, and the share of the cells that they add


def cut_further(
    problem: Problem, share: float, growth: float, slices: float
) -> tuple[list[int], Problem]:
    """Some variables to fix, and the problem with them sliced out, given the `slices` so far.

    A small graph loses one, and is ordered afresh. A large one keeps its order, and loses variables
    until its tables are down to this `share`, or the work of all slices is past this `growth`.
    """
    pruned, buckets = problem.pruned, problem.buckets
    if len(buckets.order) + pruned.couplings.size <= _LARGE:
        variable = _heaviest(buckets)
        sliced = pruned.slicing(np.array([variable]))
        order = _ordered_afresh(problem, sliced, slices * float(pruned.sizes[variable]))
        return [variable], Problem(sliced, problem.settings, problem.heuristic, order)

    cut = _futile_cut(buckets, share, growth)
    cells = float(buckets.cells.sum())
    if not cut:
        left, repeats = cells, 1.0
        while len(buckets.order) and (not cut or share < left / cells <= growth / repeats):
            cut.append(_heaviest(buckets))
            repeats *= float(pruned.sizes[cut[-1]])
            order = buckets.order[buckets.order != cut[-1]]
            buckets = Buckets(pruned.slicing(np.array(cut)), order)
            left = float(buckets.cells.sum())
    sliced = pruned.slicing(np.array(cut))
    return cut, Problem(sliced, problem.settings, problem.heuristic, buckets.order)


def cheap_cuts(problem: Problem) -> Iterator[tuple[int, Problem]]:
    """A few variables that are in nearly all large tables, each with the problem without it.

    Fixing one repeats little work, so the order can stay.
    """
    buckets = problem.buckets
    repeated = (buckets.sizes - 1) * (1 - _weights(buckets) / buckets.cells.sum())
    best = repeated.argsort(kind="stable")[:_CHEAP_CUTS]
    for variable in buckets.order[best[repeated[best] <= _MOST_REPEATED]].tolist():
        sliced = problem.pruned.slicing(np.array([variable]))
        yield variable, Problem(sliced, problem.settings, problem.heuristic, buckets.order)


def _ordered_afresh(problem: Problem, sliced: PrunedGraph, slices: float) -> Ints:
    """The better of the problem's order and a new greedy one, refined if the slices are costly."""
    order, settings = problem.buckets.order, problem.settings
    order = order[sliced.free[order]]
    if problem.heuristic is None:
        return order
    automatic = problem.heuristic == "auto"
    greedy_only = Strategy(problem.heuristic, _RESTARTS if automatic else 0, refines=False)
    candidates = Buckets(sliced, order), Buckets(sliced, find_order(sliced, greedy_only))
    best = min(candidates, key=lambda each: each.cells.sum())
    if automatic and settings.restarts != 0 and may_refine(sliced, slices * best.cells.sum()):
        allowance = Allowance(slices, settings.work_limit, _PART)
        best = refined(sliced, best, np.zeros_like(sliced.free), allowance, settings.seed)
    return best.order


def _weights(buckets: Buckets) -> Floats:
    """The cells of the tables that each variable is in."""
    cells = np.minimum(buckets.rows.products(buckets.sizes), 1e300 / len(buckets.order))
    weights = np.bincount(buckets.rows.items, cells[buckets.rows.owners()], len(buckets.order))
    return np.asarray(weights, np.float64)


def _heaviest(buckets: Buckets) -> int:
    """Fixing a variable repeats the work of every table that it is not in. This wastes least."""
    weight = _weights(buckets)
    near_best = (weight >= 0.97 * weight.max()).nonzero()[0]
    fewest_states_first = np.lexsort((-weight[near_best], buckets.sizes[near_best]))
    return int(buckets.order[near_best[fewest_states_first[0]]])


def _futile_cut(buckets: Buckets, share: float, growth: float) -> list[int]:
    """As many variables as pass the growth, if even those leave most tables whole; else none."""
    count = 2 + int(math.log2(max(growth, 1)))
    weights = _weights(buckets)
    heaviest = (-weights).argsort(kind="stable")[:count]
    futile = share < 1 and weights[heaviest].sum() < min(1 - share, 0.5) * buckets.cells.sum()
    return buckets.order[heaviest].tolist() if futile else []
