"""Writing a schedule on a join tree. An engine states its method here, for all nodes at once."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.junction_tree.join_tree import JoinTree
from factorgraph.engines.junction_tree.schedule import Schedule
from factorgraph.engines.junction_tree.schedule_builder import ScheduleBuilder
from factorgraph.kernels.ragged import grouped
from factorgraph.kernels.simd import WIDTH
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.util.arrays import Flags, Ints, Ragged, offsets, stack, uniform

_TRIED = 4
_LONG_SUM = 8  # terms; from so many on, it pays to take factors out of a sum
_NONE = np.empty(0, np.int64)


class JoinTreeBuilder(ScheduleBuilder):
    """`variables`, `spaces`, `separators` and `factors` name the scopes of those, for `define`.

    In a batch, each of those scopes ends in the row. That is two variables, a vector and a lane in
    it, so that a step can be a product of matrices with a column for each vector. The factors' own
    tables lack the row, since all rows share them. But the `varying` factors differ by row. Each of
    those is read from a table that has the row, and is given after the evidence weights. The last
    given table then holds the rows' own weights.
    """

    def __init__(
        self, buckets: Buckets, tree: JoinTree, batch_size: int = 1, varying: Ints = _NONE
    ) -> None:
        count, factors = len(buckets.sizes), buckets.scopes.size
        row_weights = uniform(np.empty((int(batch_size > 1), 0), np.int64))
        given = uniform(np.arange(count)[:, None]), buckets.scopes.take(varying), row_weights
        parts = [*given, tree.spaces, tree.separators, buckets.scopes]
        named, row = stack(*parts), [1]
        if batch_size > 1:
            named = _ending_in(_ending_in(named, count), count + 1)
            row = [batch_size // WIDTH, WIDTH]
        ends = factors + offsets(np.array([part.size for part in parts]))
        sizes = np.append(buckets.sizes, row)
        super().__init__(sizes, stack(buckets.scopes, named), factors, int(ends[3]))
        self.variables, _, self._row_weights, self.spaces, self.separators, self.factors = map(
            np.arange, ends, ends[1:]
        )
        self._given_tables = np.arange(factors + count)
        self._given_tables[varying] = np.arange(ends[1], ends[2])
        self.tree = tree
        self.nodes = np.arange(tree.spaces.size)

    def upward(self, nodes: Ints) -> Ints:
        """When the upward pass is at these nodes."""
        return nodes

    def downward(self, nodes: Ints, sending: bool = False) -> Ints:
        """When the downward pass is at these nodes. Each reads its beliefs before it sends.

        It starts after the upward pass, at the root, and takes two ticks a node. With three nodes:

            node              0   1   2, the root
            upward            0   1   2
            downward          9   7   5
            ... and sending   10  8   6
        """
        return 3 * len(self.nodes) - 2 * nodes + sending

    def operands(self, messages: Ints) -> Ragged:
        """Each node's factors, evidence weights and children's `messages`."""
        tree = self.tree
        nodes = np.concatenate([tree.factor_node, tree.variable_node, tree.parent])
        return grouped(nodes, np.append(self._given_tables, messages[:-1]), len(self.nodes))

    def weigh_rows(self, beliefs: Ints, total: int) -> None:
        """In these beliefs, whose scopes lack the row, each counts its weight over its `total`."""
        row, between = self._row_weights, np.array([len(self.nodes)])
        shares = self.define(row, row, between, divides=True)
        self.reads(shares.repeat(2), np.append(row, total))
        self.reads(beliefs, shares.repeat(len(beliefs)))

    def finish(self, total: int, outputs: Ints) -> Schedule:
        """Only in a batch are tables large enough for one more step to pay."""
        if len(self._row_weights):
            self.factor_out(_LONG_SUM)
        return super().finish(total, outputs)

    def smallest_places(self, factors: Ints) -> tuple[Ints, Flags]:
        """The node to read each of these factors' beliefs at, and whether from its separator.

        That is its own node's or a child's, if one has all of the factor's variables.
        """
        tree, nodes = self.tree, self.nodes
        home = tree.factor_node[factors]
        # Beside a node with very many children, only the first few are tried.
        ptr, near = grouped(np.append(nodes, tree.parent), np.append(nodes, nodes[:-1]), len(nodes))
        at = near[np.minimum(ptr[home, None] + np.arange(_TRIED), ptr[home + 1, None] - 1)]
        fits = self._within(factors.repeat(_TRIED), self.separators[at].ravel()).reshape(at.shape)
        cells = np.where(fits & tree.live[at], self.cells[self.separators[at]], np.inf)
        found = cells.min(axis=1) < self.cells[self.spaces[home]]
        return np.where(found, at[np.arange(len(at)), cells.argmin(axis=1)], home), found

    def smallest_separators(self) -> tuple[Ints, Flags]:
        """The node to read each variable's marginal at, and whether from its separator."""
        tree = self.tree
        cells = self.cells[self.separators]
        by_size = tree.live.nonzero()[0]
        by_size = by_size[cells[by_size].argsort(kind="stable")]
        rows = tree.separators.take(by_size)
        best = np.full(len(self.variables), len(by_size) - 1)  # any node: checked below
        np.minimum.at(best, rows.items, rows.owners())
        found = np.zeros(len(best), bool)
        found[rows.items] = True
        found &= cells[by_size[best]] < self.cells[self.spaces[tree.variable_node]]
        return np.where(found, by_size[best], tree.variable_node), found


def _ending_in(scopes: Ragged, variable: int) -> Ragged:
    """With 9, the scopes [0, 1] and [2] become [0, 1, 9] and [2, 9]."""
    ptr = scopes.ptr + np.arange(len(scopes.ptr))
    return Ragged(ptr, np.insert(scopes.items, scopes.ptr[1:], variable))
