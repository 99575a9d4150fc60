"""Shafer-Shenoy: a junction tree that keeps messages only, and never divides.

Shafer and Shenoy (1990), "Probability propagation".
"""

from __future__ import annotations

import numpy as np

from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.junction_tree.join_tree_builder import JoinTreeBuilder
from factorgraph.engines.junction_tree.schedules import Passes
from factorgraph.util.arrays import Flags, Ints


class ShaferShenoy(JunctionTreeEngine):
    """A message is the product of all else that a node has, summed block by block as it is made."""

    name = "shafer-shenoy"

    @staticmethod
    def passes(builder: JoinTreeBuilder) -> Passes:
        nodes, spaces, separators = builder.nodes, builder.spaces, builder.separators
        children = nodes[:-1]
        parent = builder.tree.parent

        # up[n] = the sum, down to n's separator, of the product of n's operands
        up = builder.define(separators, spaces, builder.upward(nodes))
        operands = builder.operands(up)
        builder.reads(up[operands.owners()], operands.items)

        # down[c] = the same at c's parent p, with down[p] in place of up[c]; the root's is ones
        sent = builder.define(
            separators[children], spaces[parent], builder.downward(parent, sending=True)
        )
        down = np.append(
            sent, builder.define(separators[-1:], spaces[-1:], builder.downward(nodes[-1:]))
        )
        beside = operands.take(parent)
        beside = beside.where(beside.items != up[beside.owners()])
        builder.reads(down[beside.owners()], beside.items)
        builder.reads(down[children], down[parent])

        def beliefs(at: Ints, scopes: Ints, on_separator: Flags) -> Ints:
            result = builder.define(
                scopes, np.where(on_separator, separators[at], spaces[at]), builder.downward(at)
            )
            inside = operands.take(at[~on_separator])
            builder.reads(result[~on_separator][inside.owners()], inside.items)
            builder.reads(result[on_separator], up[at[on_separator]])
            builder.reads(result, down[at])
            return result

        return Passes(up, down, beliefs)
