"""Light vertex separators that split a graph evenly, for nested dissection.

George (1973), Nested Dissection of a Regular Finite Element Mesh. As in the multisection of
Ashcraft and Liu (1998), only the first few separators are found, and a greedy heuristic does the
rest.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from factorgraph.kernels.ragged import grouped, transposed
from factorgraph.kernels.structure.breadth_first import components
from factorgraph.kernels.structure.flow_cutter import (
    TOO_HEAVY,
    UNLIMITED,
    UNREACHED,
    ResidualGraph,
    Sides,
    next_cut,
)
from factorgraph.util.arrays import Flags, Floats, Ints, Ragged, places, ranges, uniform

_UNITS_PER_BIT = 8  # of a vertex's weight, since flows are whole numbers
_HEAVIEST = 60 * _UNITS_PER_BIT  # a table over a heavier separator is beyond reach
_SMALLEST_PART = 8  # variables


class Cut(NamedTuple):
    """A separator, its weight, and the number of vertices on its smaller side."""

    vertices: Ints
    weight: int
    smaller: int


class Dissection:
    """Separators of one graph. A variable weighs the log of its size.

    `steps` counts the work. Once that passes `most_steps`, the best cut so far is the last.
    """

    def __init__(self, couplings: Ragged, sizes: Floats, most_steps: float) -> None:
        self._edges = edges_of(couplings, len(sizes))
        self._weights = np.rint(_UNITS_PER_BIT * np.log2(sizes)).astype(np.int64)
        self._most_steps = most_steps
        self.steps = 0.0

    def multisectors(self, late: Flags, rng: np.random.Generator) -> Iterator[Flags]:
        """The `late` variables with one more separator each time, of the largest part left."""
        taken = late.copy()
        while self.steps <= self._most_steps:
            part, edges = _largest_component(self._edges, ~taken)
            self.steps += len(self._edges) + len(taken)
            if len(part) < _SMALLEST_PART:
                return
            separator = self._separator(edges, self._weights[part], rng)
            if not len(separator):
                return
            taken[part[separator]] = True
            yield taken.copy()

    def _separator(self, edges: Ints, weights: Ints, rng: np.random.Generator) -> Ints:
        """The cut of least weight for each vertex that it cuts off; none if there is no cut."""
        count = len(weights)
        cutter = Cutter(edges, weights, _HEAVIEST)
        best = Cut(np.empty(0, np.int64), 1, 0)
        for cut in cutter.cuts(*_far_apart(edges, count, rng)):
            if cut.weight * best.smaller < best.weight * cut.smaller:
                best = cut
            if cut.weight * best.smaller >= best.weight * count / 2:
                break  # later cuts are no lighter, so even a perfect split would lose
            if self.steps + cutter.steps > self._most_steps:
                break
        self.steps += cutter.steps
        return best.vertices


class Cutter:
    """One run of FlowCutter on a connected graph, whose edges are the rows of a matrix."""

    def __init__(self, edges: Ints, weights: Ints, heaviest: int) -> None:
        self._weights = weights
        self._residual = _residual_graph(edges, weights, heaviest)
        shape = 2, 2 * len(weights)
        self._sides = Sides(
            terminal=np.zeros(shape, bool),
            via=np.zeros(shape, np.int64),
            queue=np.zeros(shape, np.int64),
            reached=np.zeros(2, np.int64),
            passed=np.zeros(2, np.int64),
            steps=np.zeros(1, np.int64),
        )

    @property
    def steps(self) -> int:
        return int(self._sides.steps[0])

    def cuts(self, source: int, sink: int, lean: Ints) -> Iterator[Cut]:
        """Ever heavier cuts between two vertices, from a minimum one on; none if they are joined.

        The source's side grows towards vertices of low `lean`, and the sink's towards the high.
        It ends where the sides meet, or the next cut would weigh more than `heaviest`.
        """
        residual, count = self._residual, len(self._weights)
        around = residual.head[residual.leaving.row(count + source)]
        if sink in around:
            return
        self._sides.terminal[0, np.append(around, count + source)] = True
        side, vertex = 1, sink
        while vertex >= 0:
            side, vertex = next_cut(residual, self._sides, side, int(vertex), lean)
            if side == TOO_HEAVY:
                return
            yield self._cut(side)

    def _cut(self, side: int) -> Cut:
        reached = (self._sides.via[side] != UNREACHED).reshape(2, -1)
        entered, left = reached[side], reached[1 - side]
        vertices = (entered & ~left).nonzero()[0]
        inside = int(np.count_nonzero(left))
        outside = len(left) - inside - len(vertices)
        return Cut(vertices, int(self._weights[vertices].sum()), min(inside, outside))


def edges_of(couplings: Ragged, count: int) -> Ints:
    """Each pair of variables that share a coupling, once, as the rows of a matrix."""
    after = np.arange(1, len(couplings.items) + 1)
    partners = couplings.ptr[couplings.owners() + 1] - after
    a, b = couplings.items.repeat(partners), couplings.items[ranges(after, partners)]
    codes = np.sort(np.minimum(a, b) * count + np.maximum(a, b))
    return np.column_stack(np.divmod(codes[np.diff(codes, prepend=-1) > 0], count))


def _far_apart(edges: Ints, count: int, rng: np.random.Generator) -> tuple[int, int, Ints]:
    """A source on the outskirts, the sink furthest from it, and how each vertex leans to that."""
    from_anywhere = _search(edges, count, rng.integers(count, size=1))[0]
    source = int(from_anywhere[rng.integers(count // 2, count)])
    from_source = _search(edges, count, np.array([source]))[0]
    sink = int(from_source[-1])
    from_sink = _search(edges, count, np.array([sink]))[0]
    return source, sink, places(from_source, count) - places(from_sink, count)


def _residual_graph(edges: Ints, weights: Ints, heaviest: int) -> ResidualGraph:
    """Split each vertex in two, as `kernels/structure/flow_cutter.py` describes."""
    count = len(weights)
    tails = np.concatenate([np.arange(count), count + edges.ravel()])
    heads = np.concatenate([count + np.arange(count), edges[:, ::-1].ravel()])
    spare = np.zeros(2 * len(tails), np.int64)
    spare[::2] = np.append(weights, np.full(edges.size, UNLIMITED))
    leaving = grouped(np.column_stack([tails, heads]).ravel(), np.arange(len(spare)), 2 * count)
    return ResidualGraph(
        leaving, np.column_stack([heads, tails]).ravel(), spare, np.array([heaviest])
    )


def _largest_component(edges: Ints, kept: Flags) -> tuple[Ints, Ints]:
    """Return the component's vertices, and its edges over their places in that list."""
    edges = edges[kept[edges[:, 0]] & kept[edges[:, 1]]]
    order, labels = _search(edges, len(kept), kept.nonzero()[0])
    part = order[labels[order] == np.bincount(labels[order], minlength=1).argmax()]
    edges = places(part, len(kept))[edges]
    return part, edges[edges[:, 0] >= 0]


def _search(edges: Ints, count: int, seeds: Ints) -> tuple[Ints, Ints]:
    scopes = uniform(edges)
    return components(scopes, transposed(scopes, count), seeds)
