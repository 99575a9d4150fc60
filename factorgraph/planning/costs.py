"""The estimates and thresholds by which engines are chosen.

Only `long_wait` can change an answer, and only by the rounding of a file's printed digits.

Unless a field says otherwise, it is in operations: see `meter.OPERATIONS_PER_SECOND`. Tests pass in
other values, so that small graphs take every branch that large ones do.
"""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Costs:
    # ---- predicting work

    per_rough_cell: float = 6.0
    """What a junction tree takes for each cell that `rough_cells` counts."""
    order_search_gain: float = 30.0
    """The factor by which a search for an order may beat that rough estimate."""
    planning_base: float = 3e6
    planning_per_edge: float = 3e3
    """An engine takes the base to plan, and this for each axis of a factor."""
    wide_planning: float = 3e8
    """The least that the search for a wide graph's order takes."""
    brief_planning: float = 1e9
    """What dividing a question may take before it is refused, unless the user gave a `query`."""
    costly_tables: float = 3e9
    """Past this, dividing a question is tried."""

    # ---- the whole graph, or the part that a question needs

    cheap_whole: float = 2e7
    """Below this, the engine for the whole graph answers everything."""
    part_gain: float = 5.0
    """A part is looked for only if the whole costs this many times as much as looking does."""
    few_answers: float = 1e8
    """Once narrow answers have cost this much, one answer for all subjects is tried."""
    narrow_weight: float = 5.0
    """Narrow answers count this many times, so that a loop over all subjects soon stops them."""
    long_wait: float = 1e10
    """Past this, rows that sum to 1 as printed digits do are taken as 1, even with no query."""

    # ---- engines on a part, in cells

    direct_cells: float = 6e5
    """Up to here, one pass at once is faster than writing a schedule; for two, up to a quarter."""
    plan_cells: float = 3e5
    """Filling this many takes about as long as making a plan."""
    cache_cells: float = 2e6
    """Messages with more no longer fit in the processor's caches."""

    # ---- engines for a graph

    second_plan: float = 2e8
    """Below this, Hugin saves too seldom to be worth planning."""
    hugin_operation: float = 1.7
    """What one of Hugin's operations takes, since it writes whole cliques to memory."""
    warm_bytes: float = 2**28
    """Tables that take more are slow to reach, so conditioning looks for smaller slices."""
    per_fresh_byte: float = 2.0
    """What it may add to the work, for each byte that this saves."""
    sparse_entry: float = 16.0
    """The cells that a dense kernel covers while a sparse one reads one entry."""
    joined_entry: float = 150.0
    per_join: float = 3e5
    """A bucket that lists its cells takes the first for each entry of each operand, and this."""

    # ---- searching

    tiny_bits: float = 24.0
    """With no more joint states than this many bits can count, tables are sure to be quick."""
    worth_a_search: float = 1e9
    """Tables that cost less, and would be planned anyway, are not raced by a search."""
    very_wide: float = 1e12
    """Past this rough work, a brief search of a model with zeros comes before planning tables."""
    search_opening: float = 1e7
    """What a search gets before tables are even estimated."""
    opening_per_start: float = 10.0
    """It also gets this many times what it needs to begin."""
    search_share: float = 1 / 6
    """The share of the tables' work that a search gets before they take over."""
    pruning_bits: float = 10.0
    """A search for log Z gets all of that share if zeros halve the joint states so many times.

    For each time fewer it gets half as much, since a branch costs far more than a cell.
    """
    brief_search: float = 1.5e9
    """What a search gets before a refusal, unless the plan was made for its query."""
    share_without_zeros: float = 0.1
    """The share of that for a sum with no zeros, which seldom gains from a search."""
    search_alone: float = 2e8
    """What branch and bound gets before other methods help it to find the MAP."""
    bounding: float = 3e9
    """What bounds on log Z get, unless there is a time limit."""
    brief_bounding: float = 1e8
    """What a call with a time limit is tried for, before a refusal names it."""
    instant: float = 1e7
    """Tables that cost less run whatever the time limit."""

    # ---- batches

    row_overhead: float = 1e5
    """What a row costs when it is taken by itself, however small the graph."""
    row_planning: float = 1e6
    """What planning a small part for one row costs."""

    # ---- the forms of factors, in cells

    small_kinds: float = 2048
    """If all sparse factors and gates together have no more, each is simply its table."""
    wide_gate: float = 2**17
    """For maxima, a gate with more is bounded before its table is tried."""
    cheap_constraints: float = 1e6
    """For a graph that takes no more, no other form of `all_different` is tried."""
    subset_chain_gain: float = 30.0
    """The factor by which that other form must be cheaper."""

    def planning(self, edges: int) -> float:
        return self.planning_base + self.planning_per_edge * edges


COSTS = Costs()
