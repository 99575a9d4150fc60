"""Passes over the AND/OR graph of a search, as over an arithmetic circuit (Darwiche, 2003).

A node is a sum of branches, and a branch is a product of states and of earlier nodes. All branches
of a node cover the same variables, each once. The last node is the root.
"""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from factorgraph.kernels.counting.state import BRANCH, NONE
from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints, Records


class AndOrNodes(NamedTuple):
    last_branches: Ints  # of each node; the others follow by `previous`
    branches: Annotated[Records, BRANCH]
    items: Ints


@kernel
def normalize(graph: AndOrNodes, first: int, pause: int) -> tuple[int, int]:
    """Turn the log weight of each branch into its probability, given its node.

    Like `descend`, it stops when the work passes `pause`, and returns the nodes and the work done.
    """
    branches, work = graph.branches, 0
    for node in range(first, len(graph.last_branches)):
        if work > pause:
            return node, work
        peak, mass, b = -np.inf, 0.0, graph.last_branches[node]
        while b != NONE:
            peak, b = max(peak, branches[b].weight), branches[b].previous
        b = graph.last_branches[node]
        while b != NONE:
            branches[b].weight = np.exp(branches[b].weight - peak)
            mass, b = mass + branches[b].weight, branches[b].previous
        b = graph.last_branches[node]
        while b != NONE:
            branches[b].weight /= mass
            work, b = work + 20, branches[b].previous
    return len(graph.last_branches), work


@kernel
def descend(
    graph: AndOrNodes, flows: Floats, marginals: Floats, first: int, pause: int
) -> tuple[int, int]:
    """From the root down, add up the probability of passing each node, and each state."""
    count, work = len(flows), 0
    for done in range(first, count):
        if work > pause:
            return done, work
        node = count - 1 - done
        b = graph.last_branches[node]
        while b != NONE:
            branch = graph.branches[b]
            flow = flows[node] * branch.weight
            for item in graph.items[branch.first : branch.end]:
                if item < 0:
                    flows[~item] += flow
                else:
                    marginals[item] += flow
            work, b = work + 10 + 2 * (branch.end - branch.first), branch.previous
    return count, work


@kernel
def draw(
    graph: AndOrNodes,
    owners: Ints,
    offsets: Ints,
    uniforms: FloatMatrix,
    stack: Ints,
    out: IntMatrix,
) -> None:
    """One sample for each row of `uniforms`, which has a number for each variable and one more."""
    for row in range(len(out)):
        stack[0], height, used = len(graph.last_branches) - 1, 1, 0
        while height:
            height -= 1
            b, rest = graph.last_branches[stack[height]], uniforms[row, used]
            chosen, used = b, used + 1
            while b != NONE and rest >= 0:
                if graph.branches[b].weight > 0:
                    chosen = b
                rest, b = rest - graph.branches[b].weight, graph.branches[b].previous
            branch = graph.branches[chosen]
            for item in graph.items[branch.first : branch.end]:
                if item < 0:
                    stack[height] = ~item
                    height += 1
                else:
                    out[row, owners[item]] = item - offsets[owners[item]]


@kernel
def find_nodes(graph: AndOrNodes, nodes: Ints, first: int, pause: int) -> tuple[int, int]:
    """Note the node of each branch."""
    work = 0
    for node in range(first, len(graph.last_branches)):
        if work > pause:
            return node, work
        b = graph.last_branches[node]
        while b != NONE:
            nodes[b] = node
            work, b = work + 5, graph.branches[b].previous
    return len(graph.last_branches), work
