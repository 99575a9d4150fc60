"""Choosing which variable to condition on next."""

from __future__ import annotations

import numpy as np

from factorgraph.planning.elimination_orders import Strategy, find_order
from factorgraph.planning.join_tree import Buckets
from factorgraph.planning.problem import Outline


def cut_further(outline: Outline) -> tuple[int, Outline]:
    """The variable with the most table cells around it, and the outline with it sliced out.

    Fixing a variable repeats the work of every table that it is not in, so this one wastes least.
    """
    buckets = outline.buckets
    cells = np.minimum(buckets.rows.products(buckets.sizes), 1e300 / len(buckets.order))
    weight = np.bincount(buckets.rows.items, cells[buckets.rows.owners()], len(buckets.order))
    near_best = (weight >= 0.97 * weight.max()).nonzero()[0]
    variable = int(
        buckets.order[near_best[np.lexsort((-weight[near_best], buckets.sizes[near_best]))[0]]]
    )
    structure = outline.structure.slicing(np.array([variable]))
    order = buckets.order[buckets.order != variable]
    if isinstance(outline.order, str):
        fresh = find_order(
            structure, Strategy(outline.order, restarts=8 * (outline.order == "auto"))
        )
        order = min(order, fresh, key=lambda each: Buckets(structure, each).cells.sum())
    result = Outline(structure, outline.settings, outline.order)
    result.buckets = Buckets(structure, order)
    return variable, result
