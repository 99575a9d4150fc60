"""A diagram before it is drawn: nodes with sizes in points, which a layout then places."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import networkx as nx

from factorgraph.viz.scene.geometry import Box, Point, box_around, union
from factorgraph.viz.scene.style import INK

NAME_SIZE, SMALL_SIZE = 9.0, 7.0
DIAMETER, SQUARE = 26.0, 9.0
BAR_LENGTH, BAR_PITCH, VALUE_WIDTH, PAD = 28.0, 10.0, 21.0, 3.0


class Measure(Protocol):
    """A painter's width and height of some text, in points."""

    def __call__(self, text: str, size: float, *, math: bool = False) -> Point: ...


class Bar(NamedTuple):
    """One state of a marginal."""

    label: str
    value: float
    best: bool = False


@dataclass(eq=False)
class Node:
    """A shape, and beside it an annex: a variable's bars or a factor's caption."""

    kind: Literal["variable", "factor", "input", "gap"]
    key: Any = None  # a variable's name or a factor's id
    text: str = ""
    size: Point = (SQUARE, SQUARE)
    annex: Point = (0.0, 0.0)
    side: tuple[int, int] = (0, -1)  # where the annex is
    x: float = 0.0
    y: float = 0.0
    neighbours: list[Node] = field(default_factory=list, repr=False)
    child: Node | None = field(default=None, repr=False)  # of a conditional table
    bars: Sequence[Bar] = ()
    colour: Any = INK  # of a factor
    level: float | None = None  # a probability, shown as a variable's fill
    observed: bool = False
    marked: bool = False
    dashed: bool = False

    @property
    def at(self) -> Point:
        return self.x, self.y

    @property
    def radius(self) -> float:
        """Of its corners."""
        if self.kind == "factor":
            return 0.0
        return self.size[0] / 2 if self.size[0] == self.size[1] else min(*self.size, 30) / 2

    @property
    def annex_at(self) -> Point:
        gap = 0.5 if all(self.side) else 2.5
        x, y = (
            self.at[i] + self.side[i] * ((self.size[i] + self.annex[i]) / 2 + gap) for i in (0, 1)
        )
        return x, y

    @property
    def parts(self) -> list[Box]:
        """The bounds of the shape, and of its annex if it has one."""
        shape = box_around(self.at, self.size)
        return [shape, box_around(self.annex_at, self.annex)] if self.annex[0] else [shape]

    @property
    def box(self) -> Box:
        return union(self.parts)

    @property
    def unary(self) -> list[Node]:
        """A variable's factors that touch no other."""
        return [factor for factor in self.neighbours if len(factor.neighbours) == 1]


class Line(NamedTuple):
    """An edge that is not the graph's own, such as the one from a factor to an input."""

    a: Node
    b: Node
    colour: str
    dashed: bool = False


@dataclass
class Scene:
    """Everything in one diagram of a graph."""

    variables: dict[Any, Node]
    factors: dict[int, Node]
    compact: bool  # dots, with names only where there is room
    math: bool
    aspect: float  # the width over the height to aim for
    measure: Measure
    unit: float = 1.0  # points per unit of the caller's `pos`
    extras: list[Node] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    # (factor, variable) -> the pieces of an edge that is not straight, from the variable on
    routes: dict[tuple[Node, Node], list[list[Point]]] = field(default_factory=dict)
    legend: dict[str, Node] = field(default_factory=dict)

    @property
    def nodes(self) -> list[Node]:
        return [*self.variables.values(), *self.factors.values(), *self.extras]

    @property
    def spacing(self) -> float:
        """The least length of an edge."""
        return 5.0 if self.compact else 14.0

    @property
    def box(self) -> Box:
        """The bounds of all nodes and edges."""
        bends = [
            (*p, *p) for pieces in self.routes.values() for piece in pieces for p in piece[::4]
        ]
        return union([*(node.box for node in self.nodes), *bends])

    @property
    def edges(self) -> list[tuple[Node, Node]]:
        return [(factor, v) for factor in self.factors.values() for v in factor.neighbours]

    @property
    def wide(self) -> list[list[Node]]:
        """The scopes of more than two variables."""
        return [f.neighbours for f in self.factors.values() if len(f.neighbours) > 2]

    def route(self, factor: Node, variable: Node) -> list[list[Point]]:
        return self.routes.get((factor, variable)) or [[variable.at, factor.at]]

    def bipartite(self) -> nx.Graph:
        graph = nx.Graph()
        graph.add_nodes_from([*self.variables.values(), *self.factors.values()])
        graph.add_edges_from(self.edges)
        return graph

    def pairs(self) -> nx.Graph:
        """The variables, joined where a factor has just those two."""
        graph = nx.Graph()
        graph.add_nodes_from(self.variables.values())
        graph.add_edges_from(f.neighbours for f in self.factors.values() if len(f.neighbours) == 2)
        return graph

    def interrupt(self, factor: Node, variable: Node, way: Point) -> None:
        """Draw an edge as two stubs with dots: one leaves the factor, one reaches the variable."""
        pieces = []
        for node, sign in ((variable, -1), (factor, 1)):
            reach = abs(way[0]) * node.size[0] / 2 + abs(way[1]) * node.size[1] / 2 + 9
            end, dots = (
                (node.x + sign * way[0] * far, node.y + sign * way[1] * far)
                for far in (reach, reach + 7)
            )
            size = (10.0, 2.0) if way[0] else (2.0, 10.0)
            self.extras.append(Node("gap", size=size, x=dots[0], y=dots[1]))
            pieces.append([node.at, end][::-sign])
        self.routes[factor, variable] = pieces


def fit(scene: Scene, nodes: Iterable[Node]) -> None:
    """Size nodes for their text: equal circles if every text is short, else drawn out sideways."""
    sizes = {node: scene.measure(node.text, NAME_SIZE, math=scene.math) for node in nodes}
    widest = max((max(width, 2.5 * height) for width, height in sizes.values()), default=0)
    diameter = max([DIAMETER, *(width + 7 for width, _ in sizes.values())])
    for node, (width, height) in sizes.items():
        long = width + 0.35 * height + 9 if width > 18 else DIAMETER, max(DIAMETER, height + 9)
        node.size = (diameter, diameter) if widest <= 34 else long


def shrink(scene: Scene) -> None:
    """Make dots of the nodes of a compact scene."""
    for node in scene.nodes:
        node.size = (4.0, 4.0) if node.kind == "factor" else (9.0, 9.0)


def panel(scene: Scene, bars: Sequence[Bar]) -> Point:
    """The size of the box that holds these bars."""
    labels = max(scene.measure(bar.label, SMALL_SIZE)[0] for bar in bars)
    return labels + BAR_LENGTH + VALUE_WIDTH + 3 * PAD, len(bars) * BAR_PITCH + 2 * PAD


def bounds(nodes: Iterable[Node]) -> Box:
    return union(node.box for node in nodes)


def shift(nodes: Iterable[Node], dx: float, dy: float) -> None:
    for node in nodes:
        node.x += dx
        node.y += dy


def line_up(nodes: Sequence[Node], at: Point, *, upright: bool = False) -> None:
    """Put nodes side by side, or one above the other, centred on a point."""
    axis = int(upright)
    end = 0.0
    places = []
    for node in nodes:
        node.x, node.y = at
        places.append(end + at[axis] - node.box[axis])
        end += node.box[axis + 2] - node.box[axis] + 4
    for node, place in zip(nodes, places, strict=True):
        step = place - (places[0] + places[-1]) / 2
        shift([node], step * (not upright), step * upright)
