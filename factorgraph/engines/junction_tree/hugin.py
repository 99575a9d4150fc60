"""Hugin: a junction tree that keeps clique tables, and divides out what a separator sent up.

Jensen, Lauritzen and Olesen (1990), "Bayesian updating in causal probabilistic networks by local
computations".
"""

from __future__ import annotations

import numpy as np

from factorgraph.engines.junction_tree.base import JunctionTreeEngine
from factorgraph.engines.junction_tree.join_tree_builder import JoinTreeBuilder
from factorgraph.engines.junction_tree.schedules import Passes
from factorgraph.util.arrays import Flags, Ints


class Hugin(JunctionTreeEngine):
    """A clique's operands are multiplied once; its belief is that table times one ratio."""

    name = "hugin"
    divides = True

    @staticmethod
    def passes(builder: JoinTreeBuilder) -> Passes:
        nodes, spaces, separators = builder.nodes, builder.spaces, builder.separators
        sums = builder.tree.spaces.lengths() > builder.tree.separators.lengths()

        # clique[n] = the product of n's operands; up[n] = its sum down to the separator
        clique = builder.define(spaces, spaces, builder.upward(nodes))
        summed = builder.define(separators, spaces, builder.upward(nodes))
        builder.reads(summed, clique)
        up = np.where(sums, summed, clique)
        operands = builder.operands(up)
        builder.reads(clique[operands.owners()], operands.items)

        # down[c] = the belief of c's parent, summed to c's separator; ratio[c] = down[c] / up[c]
        parent = builder.tree.parent
        sent = builder.define(
            separators[:-1], spaces[parent], builder.downward(parent, sending=True)
        )
        down = np.append(sent, up[-1])
        ratio = builder.define(separators, separators, builder.downward(nodes), divides=True)
        builder.reads(ratio, down)
        builder.reads(ratio, up)

        def read_belief(readers: Ints, at: Ints, inside: Flags) -> None:
            builder.reads(readers, np.where(inside, clique[at], down[at]))
            builder.reads(readers[inside], ratio[at[inside]])

        def beliefs(at: Ints, scopes: Ints, on_separator: Flags) -> Ints:
            result = builder.define(
                scopes, np.where(on_separator, separators[at], spaces[at]), builder.downward(at)
            )
            read_belief(result, at, sums[at] & ~on_separator)
            return result

        read_belief(sent, parent, sums[parent])
        return Passes(up, down, beliefs)
