"""Shafer-Shenoy: a junction tree that keeps messages only, and never divides."""

from __future__ import annotations

import numpy as np

from factorgraph.engines.families.junction_tree import Junction, Passes
from factorgraph.planning.schedule_builder import Draft
from factorgraph.util.arrays import Flags, Ints


class ShaferShenoy(Junction):
    """A message is the product of all else that a node has, summed block by block as it is made."""

    name = "shafer-shenoy"

    @staticmethod
    def passes(draft: Draft) -> Passes:
        nodes, spaces, separators = draft.nodes, draft.spaces, draft.separators
        children, parent = nodes[:-1], draft.tree.parent

        # up[n] = the sum, down to n's separator, of the product of n's operands
        up = draft.define(separators, spaces, draft.upward(nodes))
        operands = draft.operands(up)
        draft.reads(up[operands.owners()], operands.items)

        # down[c] = the same at c's parent p, with down[p] in place of up[c]; the root's is ones
        sent = draft.define(
            separators[children], spaces[parent], draft.downward(parent, sending=True)
        )
        down = np.append(
            sent, draft.define(separators[-1:], spaces[-1:], draft.downward(nodes[-1:]))
        )
        beside = operands.take(parent)
        beside = beside.where(beside.items != up[beside.owners()])
        draft.reads(down[beside.owners()], beside.items)
        draft.reads(down[children], down[parent])

        def beliefs(at: Ints, scopes: Ints, on_separator: Flags) -> Ints:
            result = draft.define(
                scopes, np.where(on_separator, separators[at], spaces[at]), draft.downward(at)
            )
            inside = operands.take(at[~on_separator])
            draft.reads(result[~on_separator][inside.owners()], inside.items)
            draft.reads(result[on_separator], up[at[on_separator]])
            draft.reads(result, down[at])
            return result

        return Passes(up, down, beliefs)
