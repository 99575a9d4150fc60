"""Everything in one diagram. `build` fills it, a layout places it, and any painter draws it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import networkx as nx

from factorgraph.viz.scene.edges import Edge, outside
from factorgraph.viz.scene.geometry import Box, Point, union
from factorgraph.viz.scene.nodes import Node
from factorgraph.viz.scene.style import LINE, OFFSET_HUES, PAPER, RED


class Measure(Protocol):
    """A painter's width and height of some text, in points."""

    def __call__(self, text: str, size: float, *, math: bool = False) -> Point: ...


class Medium(NamedTuple):
    """What a scene must know of where it will be shown."""

    measure: Measure
    aspect: float = 1.5  # the width over the height to aim for
    zooms: bool = False  # so there is room for every name and every bar
    cards: bool = False  # it can put bars only inside a node


class Tag(NamedTuple):
    """A name beside a dot."""

    node: Node
    text: str
    box: Box

    @property
    def leader(self) -> list[Point]:
        """A line from the dot's outline to the name, which tells whose name it is."""
        left, bottom, right, top = self.box
        nearest = min(max(self.node.x, left), right), min(max(self.node.y, bottom), top)
        return outside([self.node.at, nearest], self.node)


@dataclass
class Scene:
    variables: dict[Any, Node]
    factors: dict[int, Node]
    medium: Medium
    math: bool = False
    compact: bool = False  # dots, with names only where there is room
    network: bool = False  # joints stand for most factors
    legend: dict[str, Node] = field(default_factory=dict)

    # For a layout:
    wrap: bool = True
    ghosts: bool = False
    input_words: dict[str, str] = field(default_factory=dict)  # by the input's name
    turned: bool = False

    # From a layout:
    unit: float = 1.0  # points per unit of the caller's `pos`
    extras: list[Node] = field(default_factory=list)  # inputs, ghosts and gaps
    lines: list[Edge] = field(default_factory=list)  # to inputs and ghosts
    # (factor, variable) -> the pieces of an edge that is not straight, from the variable on
    routes: dict[tuple[Node, Node], list[list[Point]]] = field(default_factory=dict)

    # Once it is finished:
    edges: list[Edge] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    note_scale: float = 1.0  # tags and the legend grow with a large diagram, to stay legible
    frame: Box = (0.0, 0.0, 0.0, 0.0)

    @property
    def nodes(self) -> list[Node]:
        return [*self.variables.values(), *self.factors.values(), *self.extras]

    @property
    def drawn(self) -> list[Node]:
        return [node for node in self.nodes if not node.joint]

    @property
    def aspect(self) -> float:
        return 1 / self.medium.aspect if self.turned else self.medium.aspect

    @property
    def spacing(self) -> float:
        """The least length of an edge."""
        return 5.0 if self.compact else 14.0

    @property
    def outline_width(self) -> float:
        return 0.6 if self.compact else 1.1

    @property
    def edge_width(self) -> float:
        return 0.5 if self.compact or len(self.factors) > 400 else 0.9

    @property
    def head_length(self) -> float:
        return 3.0 if self.compact else 7.0 if self.network else 6.0

    @property
    def box(self) -> Box:
        """The bounds of all nodes and edges."""
        boxes = [node.box for node in self.drawn]
        if points := [point for edge in self.edges for piece in edge.pieces for point in piece]:
            xs, ys = zip(*points, strict=True)
            boxes.append((min(xs), min(ys), max(xs), max(ys)))
        return union(boxes)

    @property
    def wide(self) -> list[list[Node]]:
        """The scopes of more than two variables."""
        return [f.neighbours for f in self.factors.values() if len(f.neighbours) > 2]

    def measure(self, text: str, size: float) -> Point:
        return self.medium.measure(text, size, math=self.math)

    def remark(self, text: str) -> None:
        """Add words to the legend, with no sample beside them."""
        self.legend[text] = Node("factor", colour=PAPER)

    def edges_by_ends(self) -> dict[frozenset[Node], Edge]:
        return {frozenset((edge.a, edge.b)): edge for edge in self.edges}

    def bipartite(self) -> nx.Graph:
        graph = nx.Graph()
        graph.add_nodes_from([*self.variables.values(), *self.factors.values()])
        graph.add_edges_from((f, v) for f in self.factors.values() for v in f.neighbours)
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
            if not any(other.at == dots for other in self.extras):  # of a factor alongside
                self.extras.append(Node("gap", size=size, x=dots[0], y=dots[1]))
            pieces.append([node.at, end][::-sign])
        self.routes[factor, variable] = pieces

    def turn(self) -> None:
        """Exchange widths and heights, for a layout whose result will be transposed."""
        self.turned = not self.turned
        for node in self.nodes:
            node.turn()

    def transform(self, change: Callable[[Any, Any], Any]) -> None:
        """Mirror or transpose all places."""
        for node in self.nodes:
            node.x, node.y = change(node.x, node.y)
            node.side = change(*node.side)
        for pieces in self.routes.values():
            pieces[:] = [[change(*point) for point in piece] for piece in pieces]

    def connect(self) -> None:
        """Make the edges, along the layout's routes or else straight."""
        self.edges = []
        for factor in self.factors.values():
            hue = factor.colour if factor.colour in OFFSET_HUES else LINE
            colour = RED if factor.marked else hue
            if factor.joint:
                a, b = factor.neighbours
                self.edges.append(Edge(a, b, colour, False, b is factor.child, self._via(factor)))
                continue
            for v in factor.neighbours:
                pieces = _reversed(self._route(factor, v))
                self.edges.append(Edge(factor, v, colour, False, v is factor.child, pieces))
        for line in self.lines:
            line.pieces = _reversed(self._route(line.a, line.b))
        self.edges += self.lines

    def _route(self, factor: Node, variable: Node) -> list[list[Point]]:
        return self.routes.get((factor, variable)) or [[variable.at, factor.at]]

    def _via(self, joint: Node) -> list[list[Point]]:
        a, b = joint.neighbours
        if (joint, a) not in self.routes and (joint, b) not in self.routes:
            return [[a.at, b.at]]
        *before, inward = self._route(joint, a)
        outward, *after = _reversed(self._route(joint, b))
        return [*before, inward + outward[1:], *after]


def _reversed(pieces: list[list[Point]]) -> list[list[Point]]:
    return [piece[::-1] for piece in pieces[::-1]]
