"""Models of costs under which small graphs take the branches of large ones."""

import dataclasses

from factorgraph.inference.refusals import planner_of
from factorgraph.planning.costs import COSTS

# Each sends small graphs down one branch.
BY_PARTS = {"cheap_whole": -1e200, "planning_base": 0, "planning_per_edge": 0}
CHANGES = [
    BY_PARTS,
    {"per_rough_cell": 1e-3, "plan_cells": -3},  # groups of subjects, and lean elimination
    {"direct_cells": -1},  # a schedule for every part
    {"cache_cells": 0, "second_plan": 0, "hugin_operation": 0.5},  # Shafer-Shenoy for log Z; Hugin
    {"warm_bytes": 0, "per_fresh_byte": 1e3},  # log Z in slices
    {"few_answers": 0},  # all subjects after one
    {"long_wait": 0},  # rounded rows count as 1
    {"tiny_bits": 0, "worth_a_search": -1},  # a search first
    {"search_opening": 0, "opening_per_start": 0, "search_share": 0},  # tables take over at once
    {"very_wide": -1},  # a brief search before tables, for any sum
    {"row_planning": 0},  # a tree for each row
    {"row_overhead": 0},  # rows in turn
]
JOINS = {
    "per_join": 0,
    "joined_entry": 1e-9,
}  # buckets that list their cells
LARGE_FORMS = [
    {"small_kinds": 0},
    {"cheap_constraints": 0, "subset_chain_gain": 0},
    {"sparse_entry": 0},
    JOINS,
]


def costs_with(*changes, base=COSTS):
    return dataclasses.replace(base, **{k: x for each in changes for k, x in each.items()})


def any_costs(rng, changes=CHANGES, chance=0.6, base=COSTS):
    return costs_with(*(each for each in changes if rng.random() < chance), base=base)


def tree_of(plan):
    return planner_of(plan).own
