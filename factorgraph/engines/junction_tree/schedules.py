"""The schedules of one junction-tree method on one problem, each written when it is needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from factorgraph.engines.junction_tree.compiled_schedule import CompiledSchedule
from factorgraph.engines.junction_tree.join_tree import JoinTree, join_tree
from factorgraph.engines.junction_tree.join_tree_builder import JoinTreeBuilder
from factorgraph.engines.junction_tree.schedule import Placement, Schedule
from factorgraph.engines.packed_tables import PackedTables
from factorgraph.planning.plan_sizes import COUNTS, graph_bytes, schedule_bytes
from factorgraph.planning.problem import Problem
from factorgraph.util.arrays import Flags, Ints
from factorgraph.util.sets import unique

_STEP_OVERHEAD = 200.0  # what starting a step costs, in cells
_SMALLEST_VARYING = 5000.0
"""In a smaller clique, a partial product costs more than it saves. It would spread a shared table
over the rows, and push the messages out of the cache."""
_BYTES_PER_STATE = 192.0  # of the largest variable, which is a block: sixteen of scratch, and lists


class Passes(NamedTuple):
    """A method's tables at each node, and how it gets beliefs.

    `beliefs(nodes, scopes, on_separator)` defines the belief of each node's space, or of its
    separator, summed down to a scope.
    """

    up: Ints
    down: Ints
    beliefs: Callable[[Ints, Ints, Flags], Ints]


class Trace(NamedTuple):
    """A schedule whose outputs are the messages on `tree`, and the node of each message."""

    schedule: Schedule
    tree: JoinTree
    nodes: Ints


class Schedules:
    """They hold no numbers, so engines that differ only in those share one of these."""

    def __init__(
        self,
        problem: Problem,
        passes: Callable[[JoinTreeBuilder], Passes],
        merges: bool,
        batch_size: int,
        varying: Ints,
    ) -> None:
        """`varying` lists the graph's factors whose tables differ by row."""
        self._problem, self._passes = problem, passes
        self._merges, self._batch_size = merges, batch_size
        self.varying = unique(problem.pruned.merged[varying]) if len(varying) else varying
        """The merged factors that they are in."""
        self._size = schedule_bytes(problem.pruned, problem.buckets)

    def plan_bytes(self, schedules: float = 1) -> float:
        return graph_bytes(self._problem.pruned.frozen) + schedules * self._size

    @cached_property
    def packed(self) -> PackedTables:
        return PackedTables(self._problem.pruned, self._problem.buckets.order)

    @cached_property
    def for_marginals(self) -> Schedule:
        """Its outputs are the free variables' marginals."""
        self._problem.check_room(self._size)
        builder = self._builder()
        nodes, on_separator = builder.smallest_separators()
        return self._finish(builder, nodes, builder.variables, on_separator)

    @cached_property
    def for_counts(self) -> Schedule:
        """Its outputs are the merged factors' beliefs."""
        self._problem.check_room((1 + COUNTS) * self._size)
        builder = self._builder()
        on_separator = np.zeros(len(builder.factors), bool)
        return self._finish(builder, builder.tree.factor_node, builder.factors, on_separator)

    def for_rows(self, each: Ints, summed: Ints) -> CompiledSchedule:
        """For a batch. Its outputs are some merged factors' beliefs, and others' sums over rows."""
        self._problem.check_room((1 + COUNTS) * self._size)
        builder = self._builder()
        passes, scopes = self._passes(builder), np.append(builder.factors[each], summed)
        nodes, on_separator = builder.smallest_places(np.append(each, summed))
        beliefs = passes.beliefs(nodes, scopes, on_separator)
        builder.weigh_rows(beliefs[len(each) :], passes.up[-1])
        return self._compiled_counts(builder.finish(passes.up[-1], beliefs))

    @cached_property
    def for_trace(self) -> Trace:
        """On the plain tree, without partial products. Only cliques have a way down."""
        self._problem.check_room(2 * self._size)
        tree = self._join_tree(smallest=0.0)
        builder = JoinTreeBuilder(self._problem.buckets, tree)
        passes = self._passes(builder)
        messages, nodes = passes.up, builder.nodes
        if self._merges:
            messages = np.append(messages, passes.down[-2::-1])
            nodes = np.append(nodes, nodes[-2::-1])
        return Trace(builder.finish(passes.up[-1], messages), tree, nodes)

    @cached_property
    def compiled_marginals(self) -> CompiledSchedule:
        return CompiledSchedule(self.for_marginals)

    @cached_property
    def has_room_for_counts(self) -> bool:
        """Factor beliefs take a schedule of their own, and more room than marginals."""
        excess, plan_bytes = self._problem.settings.excess, self.plan_bytes(1 + COUNTS)
        if excess(0, 0, plan_bytes):
            return False
        return not excess(0, self.peak_bytes(self.for_counts), plan_bytes)

    @cached_property
    def compiled_counts(self) -> CompiledSchedule:
        return self._compiled_counts(self.for_counts)

    def _compiled_counts(self, schedule: Schedule) -> CompiledSchedule:
        needed = self.peak_bytes(schedule), self.plan_bytes(1 + COUNTS)
        self._problem.settings.check("factor marginals", 0, *needed)
        return CompiledSchedule(schedule)

    @cached_property
    def compiled_trace(self) -> CompiledSchedule:
        schedule = self.for_trace.schedule
        self._problem.settings.check("a trace", 0, 2 * self.peak_bytes(schedule))
        return CompiledSchedule(schedule)

    def save_memory(self) -> None:
        for name in ("for_counts", "compiled_counts", "for_trace", "compiled_trace"):
            vars(self).pop(name, None)
        if "compiled_marginals" in vars(self):
            self.compiled_marginals.save_memory()

    def peak_bytes(self, schedule: Schedule, placement: Placement | None = None) -> float:
        problem = self._problem
        results = 48.0 * problem.pruned.frozen.offsets[-1] * self._batch_size
        results += (
            8.0
            * schedule.cells[schedule.factors + len(problem.buckets.sizes) : schedule.given].sum()
        )
        long_rows = _BYTES_PER_STATE * max(0, problem.buckets.sizes.max(initial=0) - 2048)
        return schedule.peak_bytes(results + long_rows + problem.copied_bytes, placement)

    def _join_tree(self, smallest: float) -> JoinTree:
        made, key = self._problem.join_trees, (self._merges, smallest)
        tree: JoinTree = made.get(key) or join_tree(self._problem.buckets, *key)
        made[key] = tree
        return tree

    def _builder(self) -> JoinTreeBuilder:
        smallest = _SMALLEST_VARYING if len(self.varying) else _STEP_OVERHEAD / self._batch_size
        tree = self._join_tree(smallest)
        return JoinTreeBuilder(self._problem.buckets, tree, self._batch_size, self.varying)

    def _finish(
        self, builder: JoinTreeBuilder, nodes: Ints, scopes: Ints, on_separator: Flags
    ) -> Schedule:
        passes = self._passes(builder)
        return builder.finish(passes.up[-1], passes.beliefs(nodes, scopes, on_separator))
