"""Hugin: a junction tree that keeps clique tables, and divides out what a separator sent up."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.families.junction_tree import Junction, Passes
from factorgraph.planning.schedule_builder import Draft
from factorgraph.util.arrays import Flags, Ints


class Hugin(Junction):
    """A clique's operands are multiplied once; its belief is that table times one ratio."""

    name = "hugin"

    @staticmethod
    def passes(draft: Draft) -> Passes:
        nodes, spaces, separators = draft.nodes, draft.spaces, draft.separators
        sums = draft.tree.spaces.lengths() > draft.tree.separators.lengths()

        # clique[n] = the product of n's operands; up[n] = its sum down to the separator
        clique = draft.define(spaces, spaces, draft.upward(nodes))
        summed = draft.define(separators, spaces, draft.upward(nodes))
        draft.reads(summed, clique)
        up = np.where(sums, summed, clique)
        operands = draft.operands(up)
        draft.reads(clique[operands.owners()], operands.items)

        # down[c] = the belief of c's parent, summed to c's separator; ratio[c] = down[c] / up[c]
        parent = draft.tree.parent
        sent = draft.define(separators[:-1], spaces[parent], draft.downward(parent, sending=True))
        down = np.append(sent, up[-1])
        ratio = draft.define(separators, separators, draft.downward(nodes), divides=True)
        draft.reads(ratio, down)
        draft.reads(ratio, up)

        def read_belief(readers: Ints, at: Ints, inside: Flags) -> None:
            draft.reads(readers, np.where(inside, clique[at], down[at]))
            draft.reads(readers[inside], ratio[at[inside]])

        def beliefs(at: Ints, scopes: Ints, on_separator: Flags) -> Ints:
            result = draft.define(
                scopes, np.where(on_separator, separators[at], spaces[at]), draft.downward(at)
            )
            read_belief(result, at, sums[at] & ~on_separator)
            return result

        read_belief(sent, parent, sums[parent])
        return Passes(up, down, beliefs)
