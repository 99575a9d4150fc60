"""The shapes of a diagram, with sizes in points."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from factorgraph.viz.scene.geometry import Box, Point, box_around, union
from factorgraph.viz.scene.style import (
    BLUE,
    FAINT,
    INK,
    LINE,
    ORANGE,
    PAPER,
    RED,
    SHADE,
    TRACK,
    ink_on,
    level_colour,
)

NAME_SIZE, CAPTION_SIZE, SMALL_SIZE = 9.0, 8.0, 7.0
DIAMETER, SQUARE = 26.0, 9.0
BAR_HEIGHT, BAR_PITCH, VALUE_WIDTH, PAD = 6.0, 10.0, 32.0, 3.0


class Bar(NamedTuple):
    """One state of a marginal."""

    label: str
    value: float
    best: bool = False


class Row(NamedTuple):
    """A bar in its place. Its label ends left of the track, and its value ends at `right`."""

    bar: Bar
    track: Point  # its left end
    length: float
    right: float
    colour: str


@dataclass(eq=False)
class Node:
    """A shape, and beside it an annex: a variable's bars or another node's caption.

    A *card* is a variable that has its bars inside, under its name. A *joint* is a factor that is
    not drawn: it stands for the edge between its two variables while they are laid out.
    """

    kind: Literal["variable", "factor", "input", "gap"]
    key: Any = None  # a variable's or an input's name, a factor's id, or a joint's factors' ids
    text: str = ""  # inside the shape
    size: Point = (SQUARE, SQUARE)
    caption: str = ""
    annex: Point = (0.0, 0.0)
    side: tuple[int, int] = (0, -1)  # where the annex is
    x: float = 0.0
    y: float = 0.0
    neighbours: list[Node] = field(default_factory=list, repr=False)
    child: Node | None = field(default=None, repr=False)  # of a conditional table
    bars: Sequence[Bar] = ()
    colour: str = INK  # of a factor, or of a variable's outline
    level: float | None = None  # a probability, shown as a variable's fill
    observed: bool = False
    soft: bool = False  # it was given likelihoods, or a set of states
    marked: bool = False
    dashed: bool = False
    card: bool = False
    joint: bool = False

    @property
    def at(self) -> Point:
        return self.x, self.y

    @property
    def radius(self) -> float:
        """Of its corners."""
        if self.kind in ("factor", "gap"):
            return 0.0
        if self.card:
            return 4.0
        return self.size[0] / 2 if self.size[0] == self.size[1] else min(*self.size, 30) / 2

    @property
    def fill(self) -> str:
        if self.kind == "factor":
            return PAPER if self.dashed else RED if self.marked else self.colour
        if self.level is not None:
            return level_colour(self.level)
        return SHADE if self.observed else TRACK if self.soft else PAPER

    @property
    def outline(self) -> str:
        if self.marked:
            return RED
        return LINE if self.kind == "input" else FAINT if self.colour == TRACK else self.colour

    @property
    def weight(self) -> float:
        """Of its outline."""
        is_coloured = self.kind == "variable" and self.colour != INK
        stands_out = self.marked or is_coloured or (self.observed and self.level is not None)
        return 2.2 if stands_out else 0.7 if self.dashed else 1.0

    @property
    def ink(self) -> str:
        """Of its text."""
        return INK if self.level is None else ink_on(self.fill)

    @property
    def annex_at(self) -> Point:
        gap = 0.5 if all(self.side) else 2.5
        x, y = (
            self.at[i] + self.side[i] * ((self.size[i] + self.annex[i]) / 2 + gap) for i in (0, 1)
        )
        return x, y

    @property
    def text_at(self) -> Point:
        return self.x, self.y + self.card * (len(self.bars) * BAR_PITCH + PAD) / 2

    @property
    def bar_length(self) -> float:
        return 42.0 if self.card else 28.0

    @property
    def panel(self) -> Box:
        """What holds its bars."""
        return self.parts[0 if self.card else -1]

    @property
    def rows(self) -> Iterator[Row]:
        """Its bars from the top down."""
        _, bottom, right, _ = self.panel
        start = right - PAD - VALUE_WIDTH - self.bar_length
        for i, bar in enumerate(self.bars):
            y = bottom + PAD + (len(self.bars) - i - 0.5) * BAR_PITCH
            colour = LINE if self.observed else ORANGE if bar.best else BLUE
            yield Row(bar, (start, y), self.bar_length, right - PAD, colour)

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

    @property
    def dots(self) -> list[Point]:
        """The three of a gap."""
        dx, dy = (4, 0) if self.size[0] > self.size[1] else (0, 4)
        return [(self.x + i * dx, self.y + i * dy) for i in (-1, 0, 1)]

    def turn(self) -> None:
        """Exchange its width and its height."""
        self.size, self.annex = self.size[::-1], self.annex[::-1]

    def holds(self, point: Point) -> bool:
        """Whether the point is inside the shape."""
        radius = self.radius
        dx = abs(point[0] - self.x) - self.size[0] / 2 + radius
        dy = abs(point[1] - self.y) - self.size[1] / 2 + radius
        return math.hypot(max(dx, 0), max(dy, 0)) <= radius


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
