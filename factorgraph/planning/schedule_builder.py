"""Writing a schedule."""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.contraction.arena import mark_needed
from factorgraph.kernels.ragged import grouped
from factorgraph.planning.join_tree import Buckets, JoinTree
from factorgraph.planning.schedule import Schedule
from factorgraph.util.arrays import Flags, Ints, Rows, offsets, stack, uniform


class Draft:
    """A schedule being written.

    `spaces`, `separators`, `variables` and `factors` hold ids of scopes, for `define`. With
    several lanes, each of those scopes ends in one more variable, the row of a batch.
    """

    def __init__(self, buckets: Buckets, tree: JoinTree, lanes: int = 1) -> None:
        self.tree, self.lanes, count = tree, lanes, len(buckets.sizes)
        self.sizes = np.append(buckets.sizes, lanes)
        parts = [uniform(np.arange(count)[:, None]), tree.spaces, tree.separators, buckets.scopes]
        laned = stack(*parts)
        if lanes > 1:
            laned = Rows(
                laned.ptr + np.arange(len(laned.ptr)), np.insert(laned.items, laned.ptr[1:], count)
            )
        self.scopes = stack(buckets.scopes, laned)
        ends = offsets(np.array([part.size for part in parts])) + buckets.scopes.size
        self.variables, self.spaces, self.separators, self.factors = map(np.arange, ends, ends[1:])
        self.cells = self.scopes.products(self.sizes)
        self.given = self._count = int(ends[1])
        self.nodes = np.arange(tree.spaces.size)
        self._steps: list[tuple[Ints, Ints, Ints, Flags]] = []
        self._reads: list[tuple[Ints, Ints]] = []

    def upward(self, nodes: Ints) -> Ints:
        """When the upward pass is at these nodes."""
        return nodes

    def downward(self, nodes: Ints, sending: bool = False) -> Ints:
        """When the downward pass is at these nodes. Each reads its beliefs before it sends."""
        return 3 * len(self.nodes) - 2 * nodes + sending

    def define(self, scopes: Ints, spaces: Ints, times: Ints, divides: bool = False) -> Ints:
        """New tables, each the product of what it `reads`, summed from its space to its scope.

        Steps of equal time run in the order defined.
        """
        self._steps.append((scopes, spaces, times, np.full(len(scopes), divides)))
        self._count += len(scopes)
        return np.arange(self._count - len(scopes), self._count)

    def reads(self, readers: Ints, sources: Ints) -> None:
        self._reads.append((readers, sources))

    def operands(self, messages: Ints) -> Rows:
        """Each node's factors, evidence weights and children's `messages`."""
        tree = self.tree
        nodes = np.concatenate([tree.factor_node, tree.variable_node, tree.parent])
        return grouped(nodes, np.append(np.arange(self.given), messages[:-1]), len(self.nodes))

    def smallest_separators(self) -> tuple[Ints, Flags]:
        """The node to read each variable's marginal at, and whether from its separator."""
        tree, cells = self.tree, self.cells[self.separators]
        by_size = tree.live.nonzero()[0]
        by_size = by_size[cells[by_size].argsort(kind="stable")]
        rows = tree.separators.take(by_size)
        best = np.full(len(self.variables), len(by_size) - 1)  # any node: checked below
        np.minimum.at(best, rows.items, rows.owners())
        found = np.zeros(len(best), bool)
        found[rows.items] = True
        found &= cells[by_size[best]] < self.cells[self.spaces[tree.variable_node]]
        return np.where(found, by_size[best], tree.variable_node), found

    def finish(self, total: int, outputs: Ints) -> Schedule:
        """Put the steps in order, and drop those that neither `total` nor `outputs` need."""
        scope, space, time, divides = map(np.concatenate, zip(*self._steps, strict=True))
        readers, sources = map(np.concatenate, zip(*self._reads, strict=True))
        given, sequence = self.given, time.argsort(kind="stable")
        number = np.arange(self._count)
        number[given + sequence] = np.arange(given, self._count)
        inputs = grouped(number[readers] - given, number[sources], len(sequence))
        needed = np.arange(self._count) < given
        needed[number[outputs]] = needed[number[total]] = True
        mark_needed(inputs, given, needed)
        kept, renumber = needed[given:].nonzero()[0], needed.cumsum() - 1
        inputs, sequence = inputs.take(kept), sequence[kept]
        return Schedule(
            self,
            scope=np.append(np.arange(given), scope[sequence]),
            space=space[sequence],
            divides=divides[sequence],
            inputs=Rows(inputs.ptr, renumber[inputs.items]),
            total=int(renumber[number[total]]),
            outputs=renumber[number[outputs]],
        )
