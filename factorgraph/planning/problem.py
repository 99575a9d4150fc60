"""What engines plan from, each part worked out once and only if some engine asks for it."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from factorgraph.errors import EngineError
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.orders.elimination_orders import Strategy, find_order
from factorgraph.planning.plan_sizes import graph_bytes, schedule_bytes
from factorgraph.planning.pruning import PrunedGraph
from factorgraph.planning.settings import Settings
from factorgraph.planning.spanning_forest import SpanningForest, may_be_forest, spanning_forest
from factorgraph.planning.table_forms import message_work
from factorgraph.util.arrays import Flags, Floats, Ints


class Problem:
    """A pruned graph and the settings, with an elimination order or a heuristic that finds one.

    `heuristic` is None where the order was given and must be kept. `order` is None until it is
    known, and may list variables that are not free. For a marginal MAP, `late` marks the variables
    that it maximises over, which end the order.
    """

    def __init__(
        self,
        pruned: PrunedGraph,
        settings: Settings,
        heuristic: str | None = "auto",
        order: Ints | None = None,
        late: Flags | None = None,
    ) -> None:
        self.pruned, self.settings = pruned, settings
        self.heuristic, self.order, self.late = heuristic, order, late
        self.join_trees: dict[tuple[bool, float], Any] = {}
        """The engines of one problem share their join trees through this."""

    def on(self, pruned: PrunedGraph) -> Problem:
        """The same problem on a graph with other numbers, or with fewer states."""
        return Problem(pruned, self.settings, self.heuristic, self.order, self.late)

    def arc_consistent(self) -> Problem:
        pruned = self.pruned.arc_consistent()
        return self if pruned is self.pruned else self.on(pruned)

    def with_lists_unsliced(self) -> Problem | None:
        """Slicing makes a list dense, so its variables may be better free. None if they are."""
        pruned, frozen = self.pruned, self.pruned.frozen
        if not frozen.factors.listed or self.heuristic is None:
            return None
        sliced = pruned.sliced.copy()
        sliced[frozen.variables_of_lists] = False
        if np.array_equal(sliced, pruned.sliced):
            return None
        return Problem(PrunedGraph(frozen, pruned.alive, sliced), self.settings, self.heuristic)

    @cached_property
    def spanning_forest(self) -> SpanningForest:
        return spanning_forest(self.pruned)

    def is_forest(self) -> bool:
        return may_be_forest(self.pruned) and self.spanning_forest.closing is None

    def forest(self, engine: str) -> SpanningForest:
        """The spanning forest, for an engine that can't have cycles."""
        if self.spanning_forest.closing is None:
            return self.spanning_forest
        around = self.spanning_forest.cycle(self.pruned.couplings)
        if 1 < len(around) <= 12:
            around = _with_children(self.pruned.frozen, around)
        names = [repr(name) for name in self.pruned.frozen.named(np.array(around))]
        if len(names) < 2:
            raise EngineError(
                f"{engine} needs a graph without cycles, but this one has a cycle through the "
                f"factors{''.join(f' on {name}' for name in names)}; use auto"
            )
        shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
        cycle = " - ".join([*shown, names[0]])
        raise EngineError(
            f"{engine} needs a graph without cycles, but this one has the cycle {cycle}; use auto"
        )

    @cached_property
    def buckets(self) -> Buckets:
        self.check_room(schedule_bytes(self.pruned))
        if self.order is None:
            settings = self.settings
            strategy = Strategy(
                self.heuristic or "auto",
                settings.restarts,
                settings.seed,
                share=0.2 if settings.once and settings.one_pass else 1.0,
                work_limit=settings.work_limit,
                hurries_below=settings.roomy_cells if settings.once else 0.0,
            )
            self.order = find_order(self.pruned, strategy)
        return Buckets(self.pruned, self.order[self.pruned.free[self.order]])

    def check_room(self, more: float) -> None:
        """Refuse to plan further, by this many bytes, unless some room would be left."""
        self.settings.check("this graph", 0, 0, graph_bytes(self.pruned.frozen) + more)

    @cached_property
    def message_work(self) -> tuple[Floats, Ints]:
        """See `planning.table_forms.message_work`."""
        return message_work(self.pruned)

    @cached_property
    def copied_bytes(self) -> float:
        """A bound on the memory for dense copies: of lists, and of tied tables that change."""
        pruned, frozen = self.pruned, self.pruned.frozen
        if not len(frozen.tied) and not frozen.factors.listed:
            return 0.0
        lost_states = (pruned.sizes < frozen.sizes)[frozen.scopes.items]
        changed = np.bincount(pruned.merged) > 1
        changed[pruned.merged[frozen.scopes.owners()[lost_states]]] = True
        copied = changed & (np.bincount(pruned.merged[frozen.tied], minlength=len(changed)) > 0)
        listed = frozen.is_listed.nonzero()[0]
        listed = listed[~copied[pruned.merged[listed]]]
        copied[pruned.merged[listed[np.unique(frozen.starts[listed], return_index=True)[1]]]] = True
        sizes = np.where(pruned.sliced, frozen.sizes, pruned.sizes)
        return 16.0 * float(pruned.full_scopes.products(sizes)[copied].sum())

    def save_memory(self) -> None:
        """Let go of what is quick to make again."""
        vars(self).pop("spanning_forest", None)
        vars(self).pop("message_work", None)
        self.pruned.save_memory()


def _with_children(frozen: FrozenGraph, cycle: list[int]) -> list[int]:
    """The cycle along a network's arrows, which join two parents only through their child."""
    children, result = dict(frozen.children), []
    for a, b in zip(cycle, cycle[1:] + cycle[:1], strict=True):
        tables = [f for f in children if {a, b}.issubset(frozen.scopes.row(f).tolist())]
        child = children.pop(min(tables, key=lambda f: children[f] not in (a, b))) if tables else a
        result += [a] if child in (a, b) else [a, child]
    return result
