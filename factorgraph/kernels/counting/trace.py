"""Passes over the trace of a search, which is an arithmetic circuit (Darwiche, 2003).

A node is a sum of branches, and a branch is a product of states and of earlier nodes. All branches
of a node cover the same variables, each once. The last node is the root.
"""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from factorgraph.kernels.counting.state import BRANCH, NONE
from factorgraph.kernels.jit import kernel
from factorgraph.util.arrays import FloatMatrix, Floats, IntMatrix, Ints, Records


class Circuit(NamedTuple):
    last_branches: Ints  # of each node; the others follow by `previous`
    branches: Annotated[Records, BRANCH]
    items: Ints


@kernel
def normalize(circuit: Circuit, first: int, pause: int) -> tuple[int, int]:
    """Turn the log weight of each branch into its probability, given its node.

    Like `descend`, it stops when the work passes `pause`, and returns the nodes and the work done.
    """
    branches, work = circuit.branches, 0
    for node in range(first, len(circuit.last_branches)):
        if work > pause:
            return node, work
        peak, mass, b = -np.inf, 0.0, circuit.last_branches[node]
        while b != NONE:
            peak, b = max(peak, branches[b].weight), branches[b].previous
        b = circuit.last_branches[node]
        while b != NONE:
            branches[b].weight = np.exp(branches[b].weight - peak)
            mass, b = mass + branches[b].weight, branches[b].previous
        b = circuit.last_branches[node]
        while b != NONE:
            branches[b].weight /= mass
            work, b = work + 20, branches[b].previous
    return len(circuit.last_branches), work


@kernel
def descend(
    circuit: Circuit, flows: Floats, marginals: Floats, first: int, pause: int
) -> tuple[int, int]:
    """From the root down, add up the probability of passing each node, and each state."""
    count, work = len(flows), 0
    for done in range(first, count):
        if work > pause:
            return done, work
        node = count - 1 - done
        b = circuit.last_branches[node]
        while b != NONE:
            branch = circuit.branches[b]
            flow = flows[node] * branch.weight
            for item in circuit.items[branch.first : branch.end]:
                if item < 0:
                    flows[~item] += flow
                else:
                    marginals[item] += flow
            work, b = work + 10 + 2 * (branch.end - branch.first), branch.previous
    return count, work


@kernel
def draw(
    circuit: Circuit,
    owners: Ints,
    offsets: Ints,
    uniforms: FloatMatrix,
    stack: Ints,
    out: IntMatrix,
) -> None:
    """One sample for each row of `uniforms`, which has a number for each variable and one more."""
    for row in range(len(out)):
        stack[0], height, used = len(circuit.last_branches) - 1, 1, 0
        while height:
            height -= 1
            b, rest = circuit.last_branches[stack[height]], uniforms[row, used]
            chosen, used = b, used + 1
            while b != NONE and rest >= 0:
                if circuit.branches[b].weight > 0:
                    chosen = b
                rest, b = rest - circuit.branches[b].weight, circuit.branches[b].previous
            branch = circuit.branches[chosen]
            for item in circuit.items[branch.first : branch.end]:
                if item < 0:
                    stack[height] = ~item
                    height += 1
                else:
                    out[row, owners[item]] = item - offsets[owners[item]]


@kernel
def find_nodes(circuit: Circuit, nodes: Ints, first: int, pause: int) -> tuple[int, int]:
    """Note the node of each branch."""
    work = 0
    for node in range(first, len(circuit.last_branches)):
        if work > pause:
            return node, work
        b = circuit.last_branches[node]
        while b != NONE:
            nodes[b] = node
            work, b = work + 5, circuit.branches[b].previous
    return len(circuit.last_branches), work
