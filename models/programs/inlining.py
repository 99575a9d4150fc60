"""Writing a function of several derived values as one of the fewer values that they come from.

In `where(x >= 20, x, x + roll)`, all three operands follow from x and the roll. A table on those
two is far smaller, and has only the results that can occur.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from factorgraph.models.programs.domains import Node
from factorgraph.util.arrays import Ints

_FEWEST_CELLS = 2_000  # A smaller table stays as it is written.
_MOST_INLINED = 16
_MOST_SOURCES = 32


class Derivation(NamedTuple):
    """A derived value has the state `outputs[the states of its inputs]`."""

    inputs: list[Node]
    outputs: Ints


def sources_of(
    inputs: list[Node], derivations: Mapping[Node, Derivation]
) -> tuple[list[Node], list[Node]]:
    """The values to make a table on, and those inlined on the way there, latest first.

    It looks a few steps back for a table of at most half the size. Else it keeps the inputs.
    """
    best: tuple[list[Node], list[Node]] = inputs, []
    if (least := _cells(inputs)) < _FEWEST_CELLS:
        return best
    sources, inlined = set(inputs), list[Node]()
    while len(inlined) < _MOST_INLINED and (derived := sources & derivations.keys()):
        inlined.append(latest := max(derived))
        sources = (sources - {latest}).union(derivations[latest].inputs)
        if 2 * (cells := _cells(sources)) <= least and len(sources) <= _MOST_SOURCES:
            best, least = (sorted(sources), inlined.copy()), cells
    return best


def states_on(
    sources: list[Node], inlined: list[Node], derivations: Mapping[Node, Derivation]
) -> dict[Node, Ints]:
    """The state of each of them in each cell of the table, as arrays that broadcast to it."""
    axes = np.indices([node.domain.size for node in sources], sparse=True)
    states = dict(zip(sources, axes, strict=True))
    for node in reversed(inlined):
        inputs, outputs = derivations[node]
        states[node] = outputs[tuple(states[each] for each in inputs)]
    return states


def _cells(nodes: Iterable[Node]) -> int:
    return math.prod([node.domain.size for node in nodes])
