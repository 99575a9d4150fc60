"""Improving an elimination order by simulated annealing of its contraction tree.

Kalachev, Panteleev and Yung (2021), Multi-Tensor Contraction for XEB Verification of Quantum
Circuits. A move is judged by the ratio of the cells that it touches, so one temperature suits the
tables of all sizes.
"""

from __future__ import annotations

import numpy as np

from factorgraph.kernels.structure.tree_rotations import rotate
from factorgraph.planning.orders.contraction_tree import ContractionTree

_HEAVY_EXPONENT = 0.25  # a node is visited if its cells pass the largest's, raised to this power
_LAST_TEMPERATURE = 0.05
_MOST_VISITS = 20_000  # in one call of the kernel, unless one round of all nodes is more
_FEWEST_STAGES = 20  # of cooling


def anneal(tree: ContractionTree, rounds: float, heat: float, rng: np.random.Generator) -> float:
    """Visit each heavy node about `rounds` times, cooling from `heat`. Returns the operations.

    At temperature T, a rotation that makes its cells r times as many has the chance r ** (-1 / T).
    """
    nodes = tree.nodes
    done, visited = 0, 0
    while done < rounds:
        heavy = (nodes.cells >= nodes.cells.max(initial=1) ** _HEAVY_EXPONENT).nonzero()[0]
        repeats = 1 + int(min(rounds / _FEWEST_STAGES, _MOST_VISITS / (1 + len(heavy))))
        visits = np.tile(heavy, repeats)
        temperature = heat + (_LAST_TEMPERATURE - heat) * min((done + repeats) / rounds, 1)
        tolerances = np.exp(temperature * rng.standard_exponential(len(visits)))
        rotate(nodes, visits, rng.integers(4, size=len(visits)), tolerances)
        done += repeats
        visited += len(visits)
    return visited * _visit_operations(tree)


def round_operations(tree: ContractionTree) -> float:
    """The most that one round can take."""
    return (1 + len(tree.nodes.cells) / 2) * _visit_operations(tree)


def _visit_operations(tree: ContractionTree) -> float:
    return 45.0 + 2.0 * len(tree.nodes.powers)
